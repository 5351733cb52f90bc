"""A cluster run by the real `paddock up`, and the ways in which tests reach into it."""

import itertools
import os
import secrets
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from .database import query
from .mcp import Mcp
from .site import Site
from .waiting import PATIENCE_S, wait_until

_ports = itertools.count(7070, 2)


class Cluster(Site):
    """Made stopped. `home` is a new folder; `flags` go to `paddock up`."""

    def __init__(self, binaries: Path, home: Path, *flags: str) -> None:
        super().__init__(binaries, home)
        self.base_env["PADDOCK_EXTRA_RUNTIMES"] = "container"
        self.dir = home / "state"
        self.launcher = [str(binaries / "paddock"), "up"]
        self.flags = list(flags)
        self.port = next(_ports)
        self.url = f"http://127.0.0.1:{self.port}"
        self.settings: dict[str, str] = {}  # D/env
        self._up: subprocess.Popen[bytes] | None = None
        self._clients: list[httpx.Client] = []
        self._keys: list[str] = []

    # Starting and stopping

    def up_command(self) -> list[str]:
        return [*self.launcher, "--dir", str(self.dir), "--port", str(self.port), *self.flags]

    def start(self) -> "Cluster":
        """Runs `paddock up` until it is ready."""
        env_file = self.dir / "env"
        env_file.unlink(missing_ok=True)
        with (self.home / "up.log").open("ab") as log:
            self._up = up = subprocess.Popen(
                [*self.marking, *self.up_command()],
                env=self.base_env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        wait_until(lambda: env_file.exists() or up.poll() is not None, "paddock up", PATIENCE_S)
        assert up.poll() is None, f"paddock up exited with {up.returncode}\n{self.logs()}"
        return self.connect()

    def connect(self) -> "Cluster":
        """Makes the clients from D/env, whoever runs `paddock up`."""
        words = shlex.split((self.dir / "env").read_text(), comments=True)
        self.settings = dict(word.split("=", 1) for word in words if word != "export")
        self.key = self.settings["PADDOCK_API_KEY"]
        self.api = self.client(self.key)
        self.mcp = Mcp(self.api)
        return self

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        """Signals `paddock up` and returns its exit status. Sandboxes go on."""
        assert self._up, "not started"
        self._up.send_signal(how)
        return self._up.wait(PATIENCE_S)

    def down(self) -> None:
        # The egress program reports its leaks as it ends, to a log that is then deleted.
        for log in self.dir.glob("node/net/*.log"):
            with suppress(FileExistsError):
                (self.home / f"{log.stem}-{log.stat().st_ino}.log").hardlink_to(log)
        running = self._up if self._up and self._up.poll() is None else None
        done = self.cli("down", "--dir", str(self.dir), env=self.base_env)
        assert done.returncode == 0, f"paddock down: {done.stderr}\n{self.logs()}"
        if running:
            assert running.wait(PATIENCE_S) == 0, f"a service ended uncleanly\n{self.logs()}"

    def close(self) -> None:
        """Takes the cluster down for good. Fails on a process left over or a sanitizer report."""
        for client in self._clients:
            client.close()
        try:
            if self.dir.exists():
                self.down()
            self.assert_nothing_runs()
        finally:
            self.kill_all()
        self.check_sanitizers()
        shutil.rmtree(self.home)

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Clients

    @property
    def env(self) -> dict[str, str]:
        """The whole environment of a client program: an empty home, and D/env."""
        return self.base_env | self.settings

    def client(self, key: str | None, url: str | None = None) -> httpx.Client:
        headers = {"X-API-Key": key} if key else {}
        url = url or self.url
        client = httpx.Client(base_url=url, headers=headers, timeout=PATIENCE_S, verify=False)
        self._clients.append(client)
        return client

    def visit(self, url: str) -> httpx.Response:
        """A stranger's GET of a preview URL, whose name glibc would not resolve."""
        parts = httpx.URL(url)
        target = self.url + parts.raw_path.decode()
        return httpx.get(target, headers={"Host": parts.netloc.decode()}, timeout=PATIENCE_S)

    def cli(self, *arguments: str, **options: Any) -> subprocess.CompletedProcess[Any]:
        """Runs `paddock`. The options go to subprocess.run."""
        defaults: dict[str, Any] = {"env": self.env, "text": True, "capture_output": True}
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        return subprocess.run([self.bin / "paddock", *arguments], **defaults | options)

    def new_tenant(self) -> str:
        """Returns the key of a new tenant. Its sandboxes too are killed after the test."""
        key = f"e2b_{secrets.token_hex(20)}"
        flags = {
            "--database-url": self.database_url,
            "--secret": f"@{self.dir}/secrets/secret",
            "--region": "local",
            "--tenant": f"tenant-{secrets.token_hex(4)}",
            "--api-key": key,
        }
        command = [str(self.bin / "paddock-api"), "bootstrap", *itertools.chain(*flags.items())]
        subprocess.run(command, env=self.base_env, check=True)
        self._keys.append(key)
        return key

    def new_key(self, preset: str, by: str | None = None, **fields: Any) -> Any:
        """Makes a key with the key `by`, or else the first. The reply has its `keyID` and `key`."""
        body = {"name": preset, "preset": preset, **fields}
        response = self.api.post("/keys", json=body, headers={"X-API-Key": by or self.key})
        assert response.status_code == 201, response.text
        return response.json()

    def create(self, **fields: Any) -> Any:
        """Creates a sandbox over REST and returns the reply."""
        response = self.api.post("/v2/sandboxes", json={"templateID": "base", **fields})
        assert response.status_code == 201, response.text
        return response.json()

    def sandbox_ids(self, key: str | None = None) -> list[str]:
        """Returns the first page of a tenant's running and paused sandboxes."""
        response = self.api.get("/v2/sandboxes", headers={"X-API-Key": key or self.key})
        assert response.status_code == 200, response.text
        return [sandbox["sandboxID"] for sandbox in response.json()]

    def kill_sandboxes(self) -> None:
        keys, self._keys = [self.key, *self._keys], []
        for key in keys:
            while ids := self.sandbox_ids(key):
                for sandbox_id in ids:
                    reply = self.api.delete(f"/sandboxes/{sandbox_id}", headers={"X-API-Key": key})
                    assert reply.status_code in (204, 404), reply.text

    # The database

    @property
    def database_url(self) -> str:
        return (self.dir / "run/database-url").read_text().strip()

    def sql(self, statement: str, *parameters: Any) -> list[dict[str, Any]]:
        return query(self.database_url, statement, *parameters)

    # Services: postgres, api, scheduler, node

    def pid(self, service: str) -> int | None:
        with suppress(FileNotFoundError, ValueError):
            return int((self.dir / f"run/{service}.pid").read_text())
        return None

    def send_signal(self, service: str, how: signal.Signals) -> int:
        pid = self.pid(service)
        assert pid, f"{service} is not running"
        os.kill(pid, how)
        return pid

    def kill(self, service: str, how: signal.Signals = signal.SIGKILL) -> None:
        """Ends a service, and waits until it was restarted and the cluster is ready."""
        old = self.send_signal(service, how)
        wait_until(lambda: self.pid(service) not in (old, None), f"a new {service}", PATIENCE_S)
        wait_until(self.is_ready, f"readiness after the end of {service}", PATIENCE_S)

    @contextmanager
    def frozen(self, *services: str) -> Iterator[None]:
        """Holds services with SIGSTOP."""
        pids = [self.send_signal(service, signal.SIGSTOP) for service in services]
        try:
            yield
        finally:
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGCONT)

    @contextmanager
    def replica(self) -> Iterator[str]:
        """Runs a second API as the first is run, but for HTTPS, and yields its URL."""
        first = Path(f"/proc/{self.pid('api')}")
        inherited = (first / "environ").read_text().split("\0")[:-1]
        address = f"127.0.0.1:{next(_ports)}"
        # Its user may be unable to enter the checkout, so the program is passed as a descriptor.
        with (
            (first / "exe").open("rb") as program,
            (self.dir / "log/replica.log").open("ab") as log,
        ):
            api = subprocess.Popen(
                [f"/proc/self/fd/{program.fileno()}", "--listen", address],
                pass_fds=[program.fileno()],
                env=dict(text.split("=", 1) for text in inherited if "PADDOCK_TLS_" not in text),
                user=first.stat().st_uid,
                group=first.stat().st_gid,
                extra_groups=[],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            url = f"http://{address}"
            wait_until(lambda: self.is_ready(url), "the second API", PATIENCE_S)
            yield url
        finally:
            api.terminate()
            assert api.wait(PATIENCE_S) == 0, self.logs()

    def is_ready(self, url: str = "") -> bool:
        with suppress(httpx.TransportError):
            return self.api.get(f"{url}/readyz").status_code == 200
        return False

    def instances(self, pooled: bool = False) -> list[Path]:
        """The folders of the machines that sandboxes have or had; or else of the others."""
        records = b"".join(path.read_bytes() for path in self.dir.glob("node/sandboxes/*"))
        folders = sorted(self.dir.glob("node/instances/*"))
        return [folder for folder in folders if (folder.name.encode() in records) != pooled]

    # Logs

    def log_files(self) -> list[Path]:
        patterns = ("log/*.log", "node/*.log", "node/*/*.log")
        of_services = [file for pattern in patterns for file in sorted(self.dir.glob(pattern))]
        return [*super().log_files(), *of_services]
