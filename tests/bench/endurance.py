"""Whether anything grows as sandboxes come and go, once the retention times have been reached."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Cluster

from .client import Client
from .rig import Rig, pss_mib
from .rows import Row

CYCLES = 10000
AT_ONCE = 4
RETENTION = dict.fromkeys(("history", "audit_retention", "keep_ended"), "5s")
COLLECTION_S = 30
PROGRAMS = ("api", "scheduler", "node")
# Usage is left out: it is dropped by the week.
TABLES = "sandboxes ended_sandboxes sandbox_events operations audit token_holders revocations"


def cycle(cluster: Cluster, count: int) -> None:
    with Client(cluster) as client:
        for _ in range(count):
            client.kill(client.create(type="small"))


def holdings(cluster: Cluster) -> dict[str, tuple[float, str]]:
    time.sleep(COLLECTION_S)
    pids = [pid for program in PROGRAMS if (pid := cluster.pid(program))]
    descriptors = sum(len(list(Path(f"/proc/{pid}/fd").iterdir())) for pid in pids)
    rows = sum(cluster.sql(f"SELECT count(*) FROM {table}")[0]["count"] for table in TABLES.split())
    return {
        "Memory of API, scheduler and node": (pss_mib(pids), "MiB"),
        "Their descriptors": (descriptors, "open"),
        "Rows in the database": (rows, "rows"),
        "Files of the node": (len(list((cluster.dir / "node/sandboxes").iterdir())), "records"),
    }


def endurance(rig: Rig) -> Iterator[Row]:
    tenth = rig.scaled(CYCLES // 10)
    for runtime in rig.among("container"):
        with (
            rig.cluster(runtime, pool=0, **RETENTION) as cluster,
            ThreadPoolExecutor(AT_ONCE) as threads,
        ):
            held = []
            for cycles in (tenth, 9 * tenth):
                list(threads.map(cycle, [cluster] * AT_ONCE, [cycles // AT_ONCE] * AT_ONCE))
                held.append(holdings(cluster))
        for name, (late, unit) in held[1].items():
            title = f"{name} after {10 * tenth:,} creates and kills"
            early = held[0][name][0]
            yield Row(title, unit, [late], f"after {tenth:,}", [early], 5, by_difference=True)
