"""What idle sandboxes and an idle cluster cost."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from harness import Cluster, processes

from .bare.machine import bare_pids
from .client import Client
from .rig import Rig, cpu_s, pss_mib
from .rows import Row
from .starts import BARE, paddock_start

ALIVE = {"container": 500, "gvisor": 200, "microvm": 50}
SETTLE_S = 1
IDLE_S = 15
AT_ONCE, BATCH = 4, 20


def memory_mib(
    starts: list[Callable[[], object]],
    list_pids: Callable[[], list[int]],
    after_batch: Callable[[], None] = lambda: None,
) -> float:
    before = pss_mib(list_pids())
    with ThreadPoolExecutor(AT_ONCE) as threads:
        for first in range(0, len(starts), BATCH):
            list(threads.map(lambda start: start(), starts[first : first + BATCH]))
            time.sleep(SETTLE_S)
            after_batch()
    return (pss_mib(list_pids()) - before) / len(starts)


def signal_bare_sentries(how: signal.Signals) -> None:
    for pid in bare_pids():
        if processes.read(pid, "cmdline").startswith("runsc-sandbox"):
            os.kill(pid, how)


def create(cluster: Cluster) -> None:
    with Client(cluster) as client:
        client.create()


def idle_memory(rig: Rig) -> Iterator[Row]:
    for runtime in rig.runtimes:
        count = rig.scaled(ALIVE[runtime])
        with rig.cluster(runtime, pool=0) as cluster:
            paddock_start(cluster, [])
            ours = memory_mib([partial(create, cluster)] * count, cluster.pids)
        with ExitStack() as cleanup:
            machines = [cleanup.enter_context(BARE[runtime][1](rig)) for _ in range(count)]
            # Idle, a few dozen would take every core. Paddock freezes its own.
            stop = partial(signal_bare_sentries, signal.SIGSTOP)
            cleanup.callback(signal_bare_sentries, signal.SIGKILL)
            theirs = memory_mib([machine.start_idle for machine in machines], bare_pids, stop)
        title = f"Memory for each of {count} idle sandboxes, `{runtime}`"
        yield Row(title, "MiB", [ours], "`sleep`", [theirs], at_most=1.5, by_difference=True)


def cpu_percent(pids: list[int], seconds: int) -> float:
    before = cpu_s(pids)
    time.sleep(seconds)
    return 100 * (cpu_s(pids) - before) / seconds


def idle_cluster(rig: Rig) -> Iterator[Row]:
    unit, seconds = "% of a core", rig.scaled(IDLE_S)
    for runtime in rig.runtimes:
        with rig.cluster(runtime) as cluster:
            paddock_start(cluster, [])
            ours = cpu_percent(cluster.pids(), seconds)
        yield Row(f"An idle cluster with a full pool, `{runtime}`", unit, [ours], at_most=1)

    for runtime in rig.among("gvisor", "microvm"):
        with rig.cluster(runtime, pool=0) as cluster, BARE[runtime][1](rig) as bare:
            services = set(cluster.pids())
            create(cluster)
            bare.start_idle()
            time.sleep(2 * SETTLE_S)
            ours = cpu_percent(
                [pid for pid in cluster.pids() if pid not in services], seconds // 3 + 1
            )
            theirs = cpu_percent(bare_pids(), seconds // 3 + 1)
        yield Row(f"An idle sandbox, `{runtime}`", unit, [ours], "`sleep`", [theirs])
