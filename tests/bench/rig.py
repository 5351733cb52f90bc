"""What the benchmarks share."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import REPO, Cluster, processes
from harness.node import stored

# What the SDKs send for commands.run("true").
TRUE = ["/bin/bash", "-l", "-c", "true"]


@dataclass(frozen=True)
class Size:
    name: str
    cpu_count: int
    memory_mib: int
    disk_mib: int
    max_processes: int


DEFAULT = Size("default", 2, 1024, 8192, 512)
EXECUTION = Size("execution", 2, 512, 128, 128)


class Rig:
    def __init__(self, folder: Path, runtimes: list[str], scale: float) -> None:
        self.folder = folder
        self.runtimes = runtimes
        self._scale = scale
        self._numbers = itertools.count()

    def scaled(self, count: int) -> int:
        return max(2, round(count * self._scale))

    def among(self, *runtimes: str) -> list[str]:
        return [runtime for runtime in runtimes if runtime in self.runtimes]

    def new_path(self, stem: str) -> Path:
        return self.folder / f"{stem}{next(self._numbers)}"

    @contextmanager
    def cluster(self, runtime: str, **settings: object) -> Iterator[Cluster]:
        """As `paddock up` makes it, but for overcommit and for these PADDOCK_* settings."""
        with Cluster(REPO / "build/bin", self.new_path("cluster"), "--runtime", runtime) as cluster:
            del cluster.base_env["PADDOCK_POOL"]
            settings = {"memory_overcommit": 10000, "disk_overcommit": 10000} | settings
            cluster.base_env |= {f"PADDOCK_{k.upper()}": str(v) for k, v in settings.items()}
            yield cluster.start()


def timed_ms(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


def interleave(rounds: int, *sides: Callable[[], float]) -> list[list[float]]:
    """Returns each side's samples. The first round only warms caches."""
    samples = [[side() for side in sides] for _ in range(rounds + 1)]
    return [list(column) for column in zip(*samples[1:], strict=True)]


def instances_of(cluster: Cluster) -> list[str]:
    return stored(cluster.dir / "node", "instances")


def cpu_s(pids: Iterable[int]) -> float:
    """What these processes have used, counting the threads that they still have."""
    tasks = [(pid, task.name) for pid in pids for task in Path(f"/proc/{pid}/task").glob("*")]
    counts = (processes.read(pid, f"task/{task}/schedstat") for pid, task in tasks)
    return sum(int(text.split()[0]) for text in counts if text) / 1e9


def await_rest(cluster: Cluster) -> None:
    """Until the pool is refilled and the last sandbox is gone, which would slow the other side."""
    while True:
        pids = cluster.pids()
        before = cpu_s(pids)
        time.sleep(0.2)
        if cpu_s(pids) - before < 0.02 and cluster.pids() == pids:
            return


def pss_mib(pids: Iterable[int]) -> float:
    lines = (line for pid in pids for line in processes.read(pid, "smaps_rollup").splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024
