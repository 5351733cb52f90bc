"""A branch of this machine's cgroups, which something under test takes for the whole tree."""

import os
import secrets
import signal
from contextlib import ExitStack, suppress
from pathlib import Path

from .namespaces import run
from .waiting import wait_until

ROOT = Path("/sys/fs/cgroup")


def _own_groups() -> dict[Path, Path]:
    """This process's group in each hierarchy. With v2 alone, the top: only it can limit."""
    if (ROOT / "cgroup.procs").exists():
        return {ROOT: ROOT}
    groups = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        top = ROOT / (controllers.removeprefix("name=") or "unified")
        if top.exists():
            groups[top] = top / path.lstrip("/")
    return groups


class CgroupBranch:
    """`view` looks like /sys/fs/cgroup. In the end, whatever runs in the branch is killed."""

    def __init__(self, view: Path, cleanup: ExitStack) -> None:
        self.view = view
        name = f"branch-{secrets.token_hex(4)}"
        self.groups = {top: own / name for top, own in _own_groups().items()}
        view.mkdir()
        run("mount", "-t", "tmpfs", "-o", "mode=755", "--make-private", "tmpfs", view)
        cleanup.callback(self._remove)
        for top, group in self.groups.items():
            group.mkdir()
            if top.name == "cpuset":
                for file in ("cpuset.cpus", "cpuset.mems"):
                    (group / file).write_text((group.parent / file).read_text())
            run("mount", "--mkdir", "--bind", group, view / top.relative_to(ROOT))
        for link in filter(Path.is_symlink, ROOT.iterdir()):
            (view / link.name).symlink_to(link.readlink())

    def pids(self) -> set[int]:
        lists = (file for group in self.groups.values() for file in group.rglob("cgroup.procs"))
        return {int(pid) for file in lists for pid in file.read_text().split()}

    def _kill_and_remove(self) -> bool:
        with suppress(OSError):
            for pid in self.pids():
                os.kill(pid, signal.SIGKILL)
            for group in self.groups.values():
                for file in group.rglob("freezer.state"):
                    file.write_text("THAWED")
            for group in self.groups.values():
                for folder, _, _ in os.walk(group, topdown=False):
                    os.rmdir(folder)
            return True
        return False

    def _remove(self) -> None:
        run("umount", "--lazy", self.view)
        wait_until(self._kill_and_remove, "the cgroups to empty")
