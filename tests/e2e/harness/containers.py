"""Runs, with runc on the root that has the package, what a kubelet or Docker would be told to."""

import json
import secrets
import shutil
import subprocess
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import processes
from .cgroups import CgroupBranch
from .installed import IMAGE, SLIM_BASE, SLIM_CACHE, writable_copy
from .namespaces import RESOLVER, run
from .waiting import PATIENCE_S


@dataclass
class Mount:
    source: Path
    target: str
    options: list[str]


@dataclass
class Description:
    command: list[str]
    env: dict[str, str]
    mounts: list[Mount] = field(default_factory=list)
    uid: int = 0
    gid: int = 0
    is_privileged: bool = False  # otherwise it has no capability at all
    is_read_only: bool = False
    shares_pids: bool = False


def _own_capabilities() -> list[str]:
    dump = run("setpriv", "--dump").partition("Capability bounding set: ")[2]
    return [f"CAP_{name.upper()}" for name in dump.split()[0].split(",")]


def _config(what: Description, root: Path, name: str) -> dict[str, Any]:
    capabilities = _own_capabilities() if what.is_privileged else []
    kinds = ["mount", "ipc", "uts", *([] if what.shares_pids else ["pid"])]
    mounts: list[dict[str, Any]] = [
        {"destination": "/proc", "type": "proc", "source": "proc"},
        {"destination": "/sys", "type": "sysfs", "source": "sysfs", "options": ["ro"]},
    ]
    if all(mount.target != "/dev" for mount in what.mounts):
        mounts.append({"destination": "/dev", "type": "tmpfs", "source": "tmpfs"})
    for mount in what.mounts:
        bind = {"type": "bind", "source": str(mount.source), "options": ["rbind", *mount.options]}
        mounts.append({"destination": mount.target, **bind})
    env = {"PATH": "/usr/sbin:/usr/bin", **what.env}
    shares_mounts = any("rshared" in mount.options for mount in what.mounts)
    return {
        "ociVersion": "1.0.2",
        "root": {"path": str(root), "readonly": what.is_read_only},
        "mounts": mounts,
        "process": {
            "args": what.command,
            "env": [f"{variable}={value}" for variable, value in env.items()],
            "cwd": "/",
            "user": {"uid": what.uid, "gid": what.gid},
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), capabilities),
            "noNewPrivileges": not what.is_privileged,
        },
        "linux": {
            "namespaces": [{"type": kind} for kind in kinds],
            "cgroupsPath": name,
            "rootfsPropagation": "rshared" if shares_mounts else "rprivate",
            "resources": {"devices": [{"allow": what.is_privileged, "access": "rwm"}]},
        },
    }


class Container:
    """Starts at once, on the network of whoever makes it. Its `base` is the slim one."""

    def __init__(self, what: Description, home: Path, log: Path) -> None:
        self._name = f"container-{secrets.token_hex(4)}"
        self._runc = ["runc", "--root", str(home / "runc")]
        self._cleanup = ExitStack()
        self.log = log
        bundle = home / self._name
        root = writable_copy(IMAGE, bundle, self._cleanup)
        (root / "etc/resolv.conf").write_text(f"nameserver {RESOLVER}\n")
        shutil.copy(SLIM_BASE, root / "usr/lib/paddock/ops/templates/base/packages.txt")
        (bundle / "config.json").write_text(json.dumps(_config(what, root, self._name)))
        self._pid_file = bundle / "pid"
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [*self._runc, "run", "-b", bundle, "--pid-file", self._pid_file, self._name],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def assert_running(self) -> bool:
        assert self._process.poll() is None, self.log.read_text()
        return True

    def wait(self) -> None:
        """Until it has ended well, and runc has killed what it left in its cgroup."""
        assert self._process.wait(PATIENCE_S) == 0, self.log.read_text()
        self._cleanup.close()

    def stop(self) -> None:
        run(*self._runc, "kill", self._name, "TERM")
        self.wait()

    def kill(self) -> None:
        """Kills every process in its cgroup."""
        if self._process.poll() is None:
            subprocess.run([*self._runc, "kill", "--all", self._name, "KILL"], check=False)
            with suppress(FileNotFoundError):
                processes.kill(int(self._pid_file.read_text()))
            self._process.wait(PATIENCE_S)
        self._cleanup.close()


class Engine:
    """A host of containers. Its folders are below `home`, but for /dev and the cache."""

    def __init__(self, home: Path, cleanup: ExitStack) -> None:
        self.home = home
        # A mount of its own, which takes with it whatever containers mount below.
        (home / "root").mkdir(parents=True)
        run("mount", "--bind", "--make-private", home / "root", home / "root")
        run("mount", "--make-shared", home / "root")
        cleanup.callback(run, "umount", "--lazy", home / "root")
        self.cgroups = CgroupBranch(home / "cgroups", cleanup)
        self._cleanup = cleanup

    def path(self, on_host: str) -> Path:
        real = {"/dev": Path("/dev"), "/var/cache/paddock": SLIM_CACHE}
        path = (real | {"/sys/fs/cgroup": self.cgroups.view}).get(on_host)
        if not path:
            path = self.home / "root" / on_host.lstrip("/")
            path.mkdir(parents=True, exist_ok=True)
        return path

    def start(self, what: Description) -> Container:
        container = Container(what, self.home, self.home.with_suffix(".log"))
        self._cleanup.callback(container.kill)
        return container
