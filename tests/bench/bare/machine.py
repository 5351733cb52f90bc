"""What every bare runtime needs around it. None of this is timed, though Paddock's is."""

import json
import os
import resource
from abc import ABC, abstractmethod
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from harness import processes
from harness.namespaces import in_network, new_network, run
from harness.paths import CACHE

from ..rig import Rig, Size

GUEST_ADDRESS, GATEWAY_ADDRESS = "169.254.0.2", "169.254.0.1"


def image_of(template: str) -> Path:
    folder = (CACHE / "templates" / template).resolve()
    return folder / str(json.loads((folder / "manifest.json").read_text())["root"])


def mark_descendants() -> None:
    """With a limit that binds only real-time tasks. A cluster has a mark of its own."""
    resource.setrlimit(resource.RLIMIT_RTTIME, (10**14 + os.getpid(), resource.RLIM_INFINITY))


def bare_pids() -> list[int]:
    mark = str(resource.getrlimit(resource.RLIMIT_RTTIME)[0])
    others = (pid for pid in processes.all_pids() if pid != os.getpid())
    return [pid for pid in others if mark in processes.read(pid, "limits")]


def sync_folder(folder: Path) -> None:
    for path in [*folder.iterdir(), folder]:
        descriptor = os.open(path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)


class Machine(ABC):
    """Made ready to start. Leaving the `with` block ends it."""

    def __init__(self, rig: Rig, template: str, size: Size) -> None:
        self.rig, self.image, self.size = rig, image_of(template), size
        self.dir = rig.new_path("bare")
        self.dir.mkdir()
        self.cleanup = ExitStack()
        self.cleanup.callback(run, "rm", "-rf", "--one-file-system", self.dir)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()

    def new_network(self) -> int:
        network = new_network()
        self.cleanup.callback(os.close, network)
        return network

    def ip(self, network: int, *commands: str) -> None:
        (self.dir / "ip").write_text("\n".join(["link set lo up", *commands, ""]))
        with in_network(network):
            run("ip", "-batch", self.dir / "ip")

    def new_disk(self) -> Path:
        blank, disk = self.rig.folder / f"blank-{self.size.name}", self.dir / "disk.ext4"
        if not blank.exists():
            lazily = "lazy_itable_init=1,lazy_journal_init=1,num_backup_sb=0"
            features = ("-O", "^resize_inode,sparse_super2", "-E", lazily)
            run("mkfs.ext4", "-qF", *features, blank, f"{self.size.disk_mib}M")
        run("cp", "--sparse=always", blank, disk)
        return disk

    @abstractmethod
    def run_once(self, argv: list[str]) -> None:
        """Starts the machine for this command, and returns at its exit."""

    @abstractmethod
    def start_idle(self) -> None:
        """Leaves the machine running `sleep`."""

    @abstractmethod
    def execute(self, argv: list[str]) -> None:
        """In a machine that runs."""


class SavingMachine(Machine):
    @abstractmethod
    def checkpoint(self) -> None:
        """Saves memory and disk, durably."""

    @abstractmethod
    def prepare_restore(self) -> None:
        """Clears the saved machine away."""

    @abstractmethod
    def restore(self) -> None: ...
