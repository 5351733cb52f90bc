"""runc, crun and runsc."""

import ctypes
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness.namespaces import CLONE_NEWNS, run
from harness.paths import CACHE

from ..rig import DEFAULT, Rig, Size
from .machine import GATEWAY_ADDRESS, GUEST_ADDRESS, Machine, SavingMachine, sync_folder

USER_ID = 1000


def _suit_engines() -> None:
    """runsc takes a file in /proc/sys/net for the host's network; crun refuses hybrid cgroups."""
    assert ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0
    run("mount", "--make-rslave", "/")
    run("mount", "-t", "tmpfs", "tmpfs", "/proc/sys/net")
    if Path("/sys/fs/cgroup/unified").is_mount():
        run("umount", "/sys/fs/cgroup/unified")


class Launcher:
    """Threads in mount namespaces that suit the engines, so that no start pays for one."""

    THREADS = 16
    threads = ThreadPoolExecutor(THREADS, initializer=_suit_engines)


class OciMachine(Machine):
    engine: tuple[str, ...]

    def __init__(self, rig: Rig, template: str = "base", size: Size = DEFAULT) -> None:
        super().__init__(rig, template, size)
        self.name = f"paddock-bench-{os.getpid()}-{self.dir.name}"
        (self.dir / "root").mkdir()
        self.annotations: dict[str, str] = {}
        self.make_root()
        self.make_network()
        self.cleanup.callback(self.call, "delete", "--force", self.name, check=False)

    def make_root(self) -> None:
        lower, disk = self.rig.folder / f"image-{self.image.parent.name}", self.dir / "disk"
        if not lower.exists():
            run("mount", "--mkdir", "-o", "loop,ro", self.image, lower)
        run("mount", "--mkdir", "-o", "loop,noinit_itable", self.new_disk(), disk)
        self.cleanup.callback(run, "umount", disk)
        for layer in ("upper", "work"):
            (disk / layer).mkdir()
        layers = f"lowerdir={lower},upperdir={disk}/upper,workdir={disk}/work"
        run("mount", "-t", "overlay", "-o", layers, "overlay", self.dir / "root")
        self.cleanup.callback(run, "umount", self.dir / "root")

    def make_network(self) -> None:
        inside, outside = self.new_network(), self.new_network()
        self.network = f"/proc/{os.getpid()}/fd/{inside}"
        self.ip(outside, f"link add outer up type veth peer name eth0 netns {self.network}")
        self.ip(
            inside,
            f"address add {GUEST_ADDRESS}/30 dev eth0",
            "link set eth0 up",
            f"route add default via {GATEWAY_ADDRESS}",
        )

    def describe(self, argv: list[str]) -> None:
        namespaces = [{"type": kind} for kind in ("mount", "pid", "ipc", "uts")]
        config = {
            "ociVersion": "1.0.2",
            "root": {"path": "root"},
            "annotations": self.annotations,
            "process": {
                "args": argv,
                "cwd": "/home/user",
                "user": {"uid": USER_ID, "gid": USER_ID},
                "env": ["PATH=/usr/local/bin:/usr/bin:/bin", "HOME=/home/user"],
            },
            "mounts": [
                {"destination": "/proc", "type": "proc", "source": "proc"},
                {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
            ],
            "linux": {
                "namespaces": [*namespaces, {"type": "network", "path": self.network}],
                "cgroupsPath": self.name,
                "resources": self.limits(),
            },
        }
        (self.dir / "config.json").write_text(json.dumps(config))

    def limits(self) -> dict[str, Any]:
        return {
            "memory": {"limit": self.size.memory_mib << 20},
            "cpu": {"quota": self.size.cpu_count * 100_000, "period": 100_000},
            "pids": {"limit": self.size.max_processes},
        }

    def call(self, *words: str, check: bool = True) -> None:
        command = [*self.engine, "--root", str(self.dir / "state"), *words]
        with (self.dir / "log").open("ab") as log:
            done = Launcher.threads.submit(
                subprocess.call, command, cwd=self.dir, stdin=log, stdout=log, stderr=log
            )
            status = done.result()
        assert status == 0 or not check, (command, (self.dir / "log").read_text())

    def run_once(self, argv: list[str]) -> None:
        self.describe(argv)
        self.call("run", self.name)

    def start_idle(self) -> None:
        self.describe(["sleep", "infinity"])
        self.call("run", "--detach", self.name)

    def execute(self, argv: list[str]) -> None:
        self.call("exec", self.name, *argv)


class Runc(OciMachine):
    engine = ("runc",)


class Crun(OciMachine):
    engine = ("crun",)


class Runsc(OciMachine, SavingMachine):
    engine = (str(CACHE / "tools/runsc"), "--network=sandbox", "--directfs=false")

    def make_root(self) -> None:
        (self.dir / "disk").mkdir()
        self.annotations = {
            "dev.gvisor.spec.rootfs.type": "erofs",
            "dev.gvisor.spec.rootfs.source": str(self.image),
            "dev.gvisor.spec.rootfs.overlay": f"dir={self.dir}/disk",
        }

    def checkpoint(self) -> None:
        saved = self.dir / "saved"
        self.call("checkpoint", "--compression=none", "--image-path", str(saved), self.name)
        sync_folder(saved)

    def prepare_restore(self) -> None:
        self.call("delete", "--force", self.name)
        self.make_network()  # runsc has taken the addresses off the old one

    def restore(self) -> None:
        self.call("restore", "--detach", "--image-path", "saved", self.name)
