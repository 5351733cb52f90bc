"""A Debian machine that has the package and runs systemd, on the network of whoever makes it."""

import secrets
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

from . import processes
from .cgroups import CgroupBranch
from .installed import MACHINE, writable_copy
from .paths import CACHE
from .waiting import PATIENCE_S, wait_until

ENTER_GROUPS = 'while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs"; shift; done; shift; exec "$@"'
UNSHARE = ["unshare", "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--fork", "--kill-child"]
ENV = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "LANG": "C.UTF-8"}


def _start_nothing_but_the_journal(root: Path) -> None:
    for folder in ("etc", "usr/lib"):
        for wants in (root / folder / "systemd/system").glob("*.wants"):
            shutil.rmtree(wants)
    (root / "usr/lib/systemd/system/systemd-journald-audit.socket").unlink()
    (root / "etc/systemd/system/default.target").write_text(
        "[Unit]\nWants=basic.target systemd-journald.service\n"
    )
    (root / "etc/machine-id").write_text(f"{secrets.token_hex(16)}\n")


class Machine:
    def __init__(self, home: Path, cleanup: ExitStack) -> None:
        root = writable_copy(MACHINE, home, cleanup)
        _start_nothing_but_the_journal(root)
        shutil.copy("/etc/resolv.conf", root / "etc")
        (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
        (home / "state").mkdir()
        self.cgroups = CgroupBranch(home / "cgroups", cleanup)

        boot = [str(Path(__file__).with_name("boot")), str(root), str(self.cgroups.view)]
        boot += [f"{CACHE}:/var/cache/paddock", f"{home}/state:/var/lib/paddock"]
        groups = map(str, self.cgroups.groups.values())
        with (home / "boot.log").open("wb") as log:
            launcher = subprocess.Popen(
                ["sh", "-ec", ENTER_GROUPS, "-", *groups, "--", *UNSHARE, *boot],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        cleanup.callback(launcher.wait)
        cleanup.callback(launcher.kill)
        cleanup.callback(self._thaw)

        def booted_pid() -> str | None:
            assert launcher.poll() is None, (home / "boot.log").read_text()
            pid = processes.read(launcher.pid, f"task/{launcher.pid}/children").strip()
            is_systemd = pid and processes.read(int(pid), "comm") == "systemd\n"
            listens = is_systemd and Path(f"/proc/{pid}/root/run/systemd/private").exists()
            return pid if listens else None

        self._pid = wait_until(booted_pid, "systemd", PATIENCE_S)
        self.root = Path(f"/proc/{self._pid}/root")
        self.run("systemctl start default.target")

    def _thaw(self) -> None:
        """The first process ends last, and under v1 a frozen one never does."""
        for file in self.cgroups.view.rglob("freezer.state"):
            file.write_text("THAWED")

    def attempt(self, script: str) -> subprocess.CompletedProcess[str]:
        """Runs it as root, until a command fails."""
        command = ["nsenter", "--all", "--target", self._pid, "bash", "-ec", script]
        return subprocess.run(
            command,
            env=ENV | {"HOME": "/root"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    def run(self, script: str) -> str:
        done = self.attempt(script)
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}\n{self.journal()}"
        return done.stdout

    def journal(self) -> str:
        return self.attempt("journalctl --no-pager --lines 60").stdout

    def show(self, unit: str, name: str) -> str:
        return self.run(f"systemctl show --value --property {name} {unit}").strip()
