"""A fleet of separate processes on separate hosts, set up as an operator would set it up."""

import itertools
import os
import secrets
import shutil
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from . import processes
from .certificates import Authority
from .database import Database, Postgres
from .internet import Host, Internet
from .mcp import Mcp
from .namespaces import run
from .node import stored
from .object_store import ObjectStore
from .services import UNPRIVILEGED, Service
from .site import Site
from .waiting import PATIENCE_S, wait_until

DOMAIN = "fleet.test"
HTTPS_PORT = 7443
NODE_PORT = 7171


class Api(Service):
    region: str
    url: str  # plain HTTP, by address
    secure_url: str
    client: httpx.Client  # with the operator's key


class Scheduler(Service):
    region: str


class FleetNode(Service):
    region: str
    dir: Path
    id: str

    @property
    def instances(self) -> list[str]:
        """One for each sandbox that has a disk here, whatever the database says."""
        return stored(self.dir, "instances")


class Fleet(Site):
    """Call start(), then add what the test needs. Each process gets a new host unless given one.

    `flags` go to the program, `env` is added to its environment, and `binaries` is another folder
    to take it from.
    """

    def __init__(self, binaries: Path, home: Path, internet: Internet, runtime: str) -> None:
        super().__init__(binaries, home)
        self.internet = internet
        self.runtime = runtime
        self.authority = Authority(home / "certificates")
        self.apis: list[Api] = []
        self.schedulers: list[Scheduler] = []
        self.nodes: list[FleetNode] = []
        self.object_store: ObjectStore | None = None
        self._ports = itertools.count(0, 2)
        self._cleanup = ExitStack()

    # Building it

    def host(self, name: str) -> Host:
        return self.internet.host(f"{name}.hosts.{DOMAIN}")

    def start_database(self, standby: bool = False, first: int = 0) -> None:
        names = [f"postgres{first + number}" for number in range(2 if standby else 1)]
        servers = [Postgres(name, self.host(name), self.home, self.authority) for name in names]
        for server in servers:
            self._cleanup.callback(server.ensure_ended)
        self.database = Database(servers)
        self.database.start()

    def start(self, standby: bool = False) -> "Fleet":
        """Starts the database and runs `paddock-api bootstrap`."""
        self.start_database(standby)
        self.bootstrap()
        return self

    def start_small(self, *scheduler_flags: str, nodes: int = 1, standby: bool = False) -> "Fleet":
        """start(), then an API, a scheduler and some nodes in one region."""
        self.start(standby)
        self.add_api()
        self.add_scheduler(*scheduler_flags)
        for node in [self.add_node(wait=False) for _ in range(nodes)]:
            node.await_up()
        return self

    def bootstrap(self, *flags: str) -> None:
        folder = self.home / "secrets"
        command = [f"{self.bin}/paddock-api", "bootstrap", "--secrets-dir", str(folder), *flags]
        env = self.base_env | {"PADDOCK_DATABASE_URL": self.database.url}
        done = subprocess.run(command, env=env, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr
        self.key = (folder / "api-key").read_text().strip()
        self.secret = (folder / "secret").read_text().strip()

    def _service(self, kind: Any, stem: str, group: list[Any], options: dict[str, Any]) -> Any:
        name = options.pop("name", None) or f"{stem}{len(group)}"
        host = options.pop("host", None) or self.host(name)
        program = (options.pop("binaries", None) or self.bin) / f"paddock-{stem}"
        env = self.base_env | options.pop("env", {})
        assert not options, f"unknown options: {options}"
        group.append(kind(name, host, program, [], env, self.home / f"{name}.log"))
        return group[-1]

    def add_api(self, *flags: str, region: str = "eu", wait: bool = True, **options: Any) -> Api:
        """The first of a region is where that region's host names lead."""
        api: Api = self._service(Api, "api", self.apis, options)
        address = api.host.address
        shift = next(self._ports) if sum(each.host is api.host for each in self.apis) > 1 else 0
        listen, tls_listen = f"{address}:{7070 + shift}", f"{address}:{HTTPS_PORT + shift}"
        names = [f"*.{each}.{DOMAIN}" for each in {"eu", "us", region}]
        certificate, key = self.authority.issue(api.name, address, *names)
        os.chown(key, UNPRIVILEGED.pw_uid, UNPRIVILEGED.pw_gid)

        api.region, api.url, api.secure_url = region, f"http://{listen}", f"https://{tls_listen}"
        api.client = self.client(self.key, api.url)
        api.env = {
            "PADDOCK_DATABASE_URL": self.database.url,
            "PADDOCK_SECRET": self.secret,
        } | api.env
        api.arguments = [
            *("--region", region, "--domain", f"{DOMAIN}:{HTTPS_PORT}"),
            *("--listen", listen, "--tls-listen", tls_listen),
            *("--tls-cert", str(certificate), "--tls-key", str(key)),
            *flags,
        ]
        api.is_up = lambda: self.answers(api, "/healthz")
        self.internet.dns.records.setdefault(f"*.{region}.{DOMAIN}", address)
        api.start(wait)
        return api

    def add_scheduler(
        self, *flags: str, region: str = "eu", wait: bool = True, **options: Any
    ) -> Scheduler:
        scheduler: Scheduler = self._service(Scheduler, "scheduler", self.schedulers, options)
        scheduler.region = region
        scheduler.env = {"PADDOCK_DATABASE_URL": self.database.url} | scheduler.env
        scheduler.arguments = ["--region", region, *flags]
        scheduler.is_up = lambda: self.leader(region)
        scheduler.start(wait)
        return scheduler

    def add_node(
        self, *flags: str, region: str = "eu", disk_mib: int = 0, wait: bool = True, **options: Any
    ) -> FleetNode:
        """With `disk_mib`, its folder is a file system of that size. Needs an API and a scheduler.

        Without `wait`, call its await_up() later.
        """
        node: FleetNode = self._service(FleetNode, "node", self.nodes, options)
        node.region, node.dir, node.as_root = region, self.home / node.name, True
        node.dir.mkdir(0o700)
        if disk_mib:
            self._mount_disk(node.dir, disk_mib)
        node.prefix = self.marking
        node.arguments = [
            *("--dir", str(node.dir), "--name", node.name, "--advertise", node.host.address),
            *("--join", self.apis[0].secure_url, "--join-ca", str(self.authority.certificate)),
            *("--runtime", self.runtime, "--extra-runtimes", "container"),
            *flags,
        ]
        node.env["PADDOCK_JOIN_TOKEN"] = self.token(region)
        node.is_up = lambda: self._has_joined(node)
        self._cleanup.callback(self._purge, node)
        node.start(wait)
        return node

    def add_object_store(self) -> ObjectStore:
        """Give nodes its `flags`."""
        store = self.object_store = ObjectStore(self.host("s3"), self.home, self.authority)
        self._cleanup.callback(store.ensure_ended)
        store.start()
        return store

    def token(self, region: str = "eu") -> str:
        made = self.cli("node", "token", "--region", region)
        assert made.returncode == 0, made.stderr
        return str(made.stdout.strip())

    def _mount_disk(self, folder: Path, size_mib: int) -> None:
        image = folder.with_suffix(".img")
        run("mkfs.ext4", "-q", "-m0", image, f"{size_mib}M")
        run("mount", "-o", "loop", image, folder)
        self._cleanup.callback(run, "umount", "--lazy", folder)

    def _has_joined(self, node: FleetNode) -> bool:
        rows = self.sql(
            "SELECT id FROM nodes JOIN scheduler_leases USING (region)"
            " WHERE name = %s AND state <> 'removed' AND ready_epoch = epoch",
            node.name,
        )
        # The row may still be that of the process before.
        if rows and f":{NODE_PORT:04X} 00000000:0000 0A" in processes.read(node.pid, "net/tcp"):
            node.id = rows[0]["id"]
            return True
        return False

    # Looking at it

    @property
    def api(self) -> httpx.Client:
        """A client of the first API that runs."""
        return next(api.client for api in self.apis if api.is_running)

    @property
    def mcp(self) -> Mcp:
        return Mcp(self.api)

    def client(self, key: str | None, url: str) -> httpx.Client:
        trust = ssl.create_default_context(cafile=self.authority.certificate)
        headers = {"X-API-Key": key} if key else {}
        client = httpx.Client(base_url=url, headers=headers, timeout=PATIENCE_S, verify=trust)
        self._cleanup.callback(client.close)
        return client

    @property
    def settings(self) -> dict[str, str]:
        """What `use_cluster` needs, to point the SDK at the first API that runs."""
        api = next(api for api in self.apis if api.is_running)
        urls = ("PADDOCK_URL", "E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL")
        return {
            **dict.fromkeys(urls, api.url),
            **dict.fromkeys(("PADDOCK_API_KEY", "E2B_API_KEY"), self.key),
            "E2B_DOMAIN": f"{api.region}.{DOMAIN}:{HTTPS_PORT}",
        }

    @property
    def env(self) -> dict[str, str]:
        return self.base_env | self.settings

    def cli(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [f"{self.bin}/paddock", *arguments]
        return subprocess.run(command, env=self.env, text=True, capture_output=True, input="")

    def sql(self, statement: str, *parameters: Any) -> list[dict[str, Any]]:
        return self.database.primary.sql(statement, *parameters)

    def new_tenant(self) -> str:
        """Returns the key of a new tenant."""
        key = f"e2b_{secrets.token_hex(20)}"
        self.bootstrap("--tenant", f"tenant-{secrets.token_hex(4)}", "--api-key", key)
        return key

    def create(self, api: Api | None = None, **fields: Any) -> Any:
        """Creates a small sandbox over REST and returns the reply."""
        body = {"templateID": "base", "type": "small", "timeout": 600, **fields}
        response = (api.client if api else self.api).post("/v2/sandboxes", json=body)
        assert response.status_code == 201, response.text
        return response.json()

    def create_on(self, node: FleetNode, **fields: Any) -> str:
        """Returns the id. The other nodes are cordoned meanwhile."""
        others = [each for each in self.api.get("/nodes").json() if each["name"] != node.name]
        names = [each["name"] for each in others if each["state"] == "active"]
        for name in names:
            self.api.post(f"/nodes/{name}/cordon").raise_for_status()
        made = self.create(region=node.region, **fields)
        for name in names:
            self.api.post(f"/nodes/{name}/uncordon").raise_for_status()
        return str(made["sandboxID"])

    def run(self, sandbox_id: str, script: str) -> str:
        """Returns the output of a script that must succeed."""
        done = self.cli("exec", sandbox_id, script)
        assert done.returncode == 0, done.stderr
        return str(done.stdout)

    def await_health(self, node: FleetNode, health: str) -> Any:
        def find() -> Any:
            found = self.api.get(f"/nodes/{node.name}").json()
            return found if found.get("health") == health else None

        return wait_until(find, f"{node.name} to be {health}", PATIENCE_S)

    def describe(self, node: FleetNode) -> Any:
        response = self.api.get(f"/nodes/{node.name}")
        assert response.status_code == 200, response.text
        return response.json()

    def node_of(self, sandbox_id: str) -> FleetNode:
        (row,) = self.sql("SELECT node_id FROM sandboxes WHERE id = %s", sandbox_id)
        return next(node for node in self.nodes if node.id == row["node_id"])

    def leader(self, region: str = "eu") -> Scheduler | None:
        """Told by address, so schedulers of one region need hosts of their own."""
        rows = self.sql(
            "SELECT host(client_addr) FROM scheduler_leases JOIN pg_stat_activity"
            " ON pid = backend_pid WHERE region = %s AND expires_at > now()",
            region,
        )
        rivals = (each for each in self.schedulers if each.region == region and each.is_running)
        return next((each for each in rivals if {"host": each.host.address} in rows), None)

    @staticmethod
    def answers(api: Api, path: str = "/readyz") -> bool:
        with suppress(httpx.TransportError):
            return api.client.get(path, timeout=5).status_code == 200
        return False

    # Harming it

    @contextmanager
    def partitioned(self, host: Host, *others: Host) -> Iterator[None]:
        """Drops every packet between the host and the others, or else between it and all."""
        table = f"partition{secrets.token_hex(4)}"
        peers = f"{{ {', '.join(other.address for other in others)} }}" if others else "0.0.0.0/0"
        hook = "type filter hook {} priority -150;"
        rules = f"""table ip {table} {{
            chain arriving {{ {hook.format("prerouting")} iifname "eth0" ip saddr {peers} drop; }}
            chain leaving {{ {hook.format("postrouting")} oifname "eth0" ip daddr {peers} drop; }}
        }}"""
        with host.entered():
            subprocess.run(["nft", "-f", "-"], input=rules, text=True, check=True)
        try:
            yield
        finally:
            with host.entered():
                run("nft", f"delete table ip {table}")

    @contextmanager
    def disk_full(self, node: FleetNode) -> Iterator[None]:
        """Takes all the free space of a node that was given a `disk_mib`."""
        assert node.dir.is_mount(), "that would fill this machine's disk"
        filler = node.dir / "filler"
        with filler.open("wb") as file:
            size = 0
            for step in (2**28, 2**24, 2**20, 2**12):
                with suppress(OSError):
                    while True:
                        os.posix_fallocate(file.fileno(), size, step)
                        size += step
        try:
            yield
        finally:
            filler.unlink()

    # Taking it down

    def _purge(self, node: FleetNode) -> None:
        node.ensure_ended()
        assert node.spawn("purge", "--dir", str(node.dir)).wait(PATIENCE_S) == 0, self.logs()

    def close(self) -> None:
        """Fails on an unclean exit, a process left over or a sanitizer report."""
        try:
            with self._cleanup:
                everyone: list[Service] = [*self.apis, *self.schedulers, *self.nodes]
                for service in everyone:
                    self._cleanup.callback(service.ensure_ended)
                unclean = [each.name for each in everyone if each.is_running and each.stop() != 0]
                assert not unclean, f"{unclean} ended uncleanly\n{self.logs()}"
            self.assert_nothing_runs()
        finally:
            self.kill_all()
        self.check_sanitizers()
        shutil.rmtree(self.home)

    def __enter__(self) -> "Fleet":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
