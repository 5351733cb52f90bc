"""Postgres on hosts of its own, over TLS, with a synchronous standby if asked."""

import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

import psycopg
from psycopg.rows import dict_row

from . import processes
from .certificates import Authority
from .internet import PUBLIC, Host
from .services import UNPRIVILEGED, Service
from .waiting import PATIENCE_S, wait_until

USER = "paddock"


def query(url: str, statement: str, *parameters: Any) -> list[dict[str, Any]]:
    """Runs one statement, with %s for each parameter, and returns its rows."""
    with psycopg.connect(url, autocommit=True, row_factory=dict_row) as database:
        cursor = database.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description else []


def _binaries() -> Path:
    return max(Path("/usr/lib/postgresql").iterdir(), key=lambda path: int(path.name)) / "bin"


class Postgres(Service):
    """One server. Signals that kill or freeze it reach its backends too."""

    stop_signal = signal.SIGINT

    def __init__(self, name: str, host: Host, home: Path, authority: Authority) -> None:
        self.data = home / name / "data"
        self.data.parent.mkdir()
        certificate, key = authority.issue(name, host.address)
        for path in (self.data.parent, key):
            os.chown(path, UNPRIVILEGED.pw_uid, UNPRIVILEGED.pw_gid)
        self.security = f"user={USER} sslmode=verify-full sslrootcert={authority.certificate}"
        settings = {
            "listen_addresses": host.address,
            "unix_socket_directories": "",
            "dynamic_shared_memory_type": "mmap",
            "shared_buffers": "32MB",
            "max_connections": 200,
            "wal_keep_size": "256MB",
            "wal_retrieve_retry_interval": "200ms",
            "ssl": "on",
            "ssl_cert_file": certificate,
            "ssl_key_file": key,
        }
        arguments = ["-D", str(self.data), *(f"--{k}={v}" for k, v in settings.items())]
        env = {"PATH": "/usr/bin:/bin", "TZ": "UTC"}
        super().__init__(name, host, _binaries() / "postgres", arguments, env, home / f"{name}.log")
        self.is_up = self._answers

    @property
    def url(self) -> str:
        return f"host={self.host.address} dbname=postgres connect_timeout=5 {self.security}"

    def sql(self, statement: str, *parameters: Any) -> list[dict[str, Any]]:
        return query(self.url, statement, *parameters)

    def _answers(self) -> bool:
        with suppress(psycopg.OperationalError):
            return bool(self.sql("SELECT 1"))
        return False

    def _run_tool(self, name: str, *arguments: str) -> None:
        tool = Service(name, self.host, _binaries() / name, [], self.env, self.log)
        assert tool.spawn("-D", str(self.data), *arguments).wait() == 0, self.log.read_text()

    def initialise(self) -> None:
        """Replaces its data with an empty database."""
        shutil.rmtree(self.data, ignore_errors=True)
        self._run_tool("initdb", "-U", USER, "--encoding=UTF8", "--locale=C", "--no-sync")
        rules = (f"hostssl {database} all {PUBLIC} trust\n" for database in ("all", "replication"))
        (self.data / "pg_hba.conf").write_text("".join(rules))

    def copy_from(self, source: "Postgres", *options: str) -> None:
        """Replaces its data with a backup of the other's."""
        shutil.rmtree(self.data, ignore_errors=True)
        self._run_tool("pg_basebackup", "-d", source.url, "-c", "fast", "--no-sync", *options)

    def await_standby(self, wanted: bool) -> None:
        """Sets whether a commit waits for a standby."""
        self.sql(f"ALTER SYSTEM SET synchronous_standby_names = '{'*' if wanted else ''}'")
        self.sql("SELECT pg_reload_conf()")

    def send_signal(self, how: signal.Signals) -> None:
        pid = self.pid
        if how not in (signal.SIGKILL, signal.SIGSTOP, signal.SIGCONT):
            os.kill(pid, how)
            return
        os.kill(pid, signal.SIGSTOP)  # so that it forks no more
        backends = [
            p for p in processes.all_pids() if processes.status(p).get("PPid") == [str(pid)]
        ]
        for each in [*backends, pid]:
            with suppress(ProcessLookupError):
                os.kill(each, how)
        if how == signal.SIGKILL:
            wait_until(lambda: not any(map(processes.is_alive, backends)), "the backends to end")


class Database:
    """`primary`, and a `standby` if it is given two servers. `url` names both."""

    def __init__(self, servers: list[Postgres]) -> None:
        self.servers = servers
        self.primary = servers[0]
        self.standby: Postgres | None = None
        hosts = ",".join(server.host.address for server in servers)
        self.url = f"host={hosts} dbname=postgres {self.primary.security}"

    def start(self) -> None:
        self.primary.initialise()
        self.primary.start()
        if len(self.servers) > 1:
            self.restore_standby()

    def promote(self) -> None:
        """Kills the primary if it still runs, and lets the standby take its place."""
        self.primary.ensure_ended()
        self.promote_unfenced()

    def promote_unfenced(self) -> None:
        """The same, for a primary that the test has frozen or cut off, and will not let back."""
        assert self.standby, "there is no standby"
        self.primary, self.standby = self.standby, None
        self.primary.await_standby(False)
        self.primary.sql("SELECT pg_promote()")

    def restore_standby(self) -> None:
        """Makes the other server a synchronous standby, from a new copy of the primary."""
        (standby,) = (server for server in self.servers if server is not self.primary)
        standby.ensure_ended()
        standby.copy_from(self.primary, "--write-recovery-conf")
        standby.start()
        self.primary.await_standby(True)
        in_step = "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'"
        wait_until(lambda: self.primary.sql(in_step), "a synchronous standby", PATIENCE_S)
        self.standby = standby
