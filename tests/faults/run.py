"""One run: a fleet, a workload, a series of faults, and the verdict."""

import itertools
import random
import statistics
import time
from collections import Counter
from dataclasses import dataclass

from harness import Fleet, wait_until
from harness.slim_cache import slim_cache
from harness.waiting import PATIENCE_S

from . import workload
from .catalogue import FAULTS, NODE_GRACE_S, Fault, Scene, deal
from .checker import UNFINISHED, Checker
from .ledger import Breach, Ledger

NODE_DISK_MIB = 8192
CALM_S = 1.5  # between faults, so that each meets work in flight

NOT_READY = """
    SELECT id FROM nodes LEFT JOIN scheduler_leases USING (region)
    WHERE ready_epoch IS DISTINCT FROM epoch
"""


@dataclass(frozen=True)
class Episode:
    fault: Fault
    began: float
    mended: float
    recovered: float
    takeover_s: float | None


def build(fleet: Fleet) -> None:
    fleet.start(standby=True)
    storage = [*fleet.add_object_store().flags, *slim_cache(fleet.home / "cache")]
    for region in ("eu", "us"):
        fleet.add_api(region=region)
        for _ in range(2):
            fleet.add_scheduler("--node-grace", f"{NODE_GRACE_S}s", region=region)
    regions = ("eu", "eu", "us")
    for node in [
        fleet.add_node(*storage, region=r, disk_mib=NODE_DISK_MIB, wait=False) for r in regions
    ]:
        node.await_up()


def prepare(fleet: Fleet) -> str:
    """Has each node set up what it keeps for good. Returns the workload's key."""
    for node in fleet.nodes:
        fleet.api.delete(f"/sandboxes/{fleet.create_on(node)}").raise_for_status()
    wait_until(lambda: not any(node.instances for node in fleet.nodes), "empty nodes")
    wait_until(lambda: not fleet.sql(UNFINISHED), "the template to be stored")
    most = workload.WORKERS * workload.SANDBOXES_EACH
    first = fleet.client(fleet.new_tenant(), fleet.apis[0].url)
    name = first.get("/tenant").json()["name"]
    fleet.api.patch(f"/tenants/{name}", json={"quotas": {"running": most}}).raise_for_status()
    made = first.post("/keys", json={"name": "workload", "preset": "admin", "rateLimit": 0})
    return str(made.raise_for_status().json()["key"])


def has_recovered(fleet: Fleet) -> bool:
    """Every node is ready, and each API can start a sandbox in its region."""
    if not all(map(fleet.answers, fleet.apis)) or fleet.sql(NOT_READY):
        return False
    for api in fleet.apis:
        made = api.client.post("/v2/sandboxes", json={"type": "small", "timeout": 10})
        if not made.is_success:
            return False
        api.client.delete(f"/sandboxes/{made.json()['sandboxID']}")
    return True


def await_recovery(fleet: Fleet) -> None:
    wait_until(lambda: has_recovered(fleet), "the fleet to recover", PATIENCE_S)


def play(fleet: Fleet, ledger: Ledger, fault: Fault, dice: random.Random) -> Episode:
    scene = Scene(fleet, ledger, dice, fault.longest_s * dice.uniform(0.1, 1))
    began = time.monotonic()
    fault.play(scene)
    mended = time.monotonic()
    await_recovery(fleet)
    return Episode(fault, began, mended, time.monotonic(), scene.takeover_s)


def hasten_collection(fleet: Fleet) -> None:
    """Not before the faults are over: the grace time covers writes that a store finishes late."""
    for scheduler in fleet.schedulers:
        scheduler.arguments += ["--artifact-grace", "2s"]
        scheduler.restart()
    await_recovery(fleet)


def run(fleet: Fleet, count: int, seed: int) -> tuple[Ledger, list[Episode]]:
    build(fleet)
    key, ledger, dice, episodes = prepare(fleet), Ledger(), random.Random(seed), []
    checker = Checker(fleet, key, ledger)
    with workload.running(fleet, key, ledger, seed):
        for number, fault in enumerate(itertools.islice(deal(dice), count), 1):
            time.sleep(CALM_S)
            checker.glance()
            print(f"{time.strftime('%T')} fault {number}: {fault.name}", flush=True)
            known = len(ledger.violations)
            episodes.append(play(fleet, ledger, fault, dice))
            for violation in ledger.violations[known:]:
                print(f"  {violation.breach}: {violation.detail}", flush=True)
    hasten_collection(fleet)
    checker.check_all()
    return ledger, episodes


def evidence(fleet: Fleet, ledger: Ledger) -> list[str]:
    """What the logs say of the sandboxes that violations name."""
    named = {a.id for a in ledger.accounts if any(a.id in v.detail for v in ledger.violations)}
    logs = (log.read_text(errors="replace") for log in fleet.home.glob("*.log"))
    return sorted(
        line for log in logs for line in log.splitlines() if any(i in line for i in named)
    )


def spread(seconds: list[float]) -> str:
    return f"{statistics.median(seconds):.1f} / {max(seconds):.1f}" if seconds else ""


def report(ledger: Ledger, episodes: list[Episode]) -> str:
    """The tables of docs/reliability.md."""
    lines = [
        "| Fault | Times | Acknowledged | Failed | Takeover, s | Recovery, s |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    requests = [request for request in ledger.requests if request.kind != "check"]
    for fault in FAULTS:
        own = [episode for episode in episodes if episode.fault is fault]
        met = [r for r in requests if any(e.began <= r.ended <= e.recovered for e in own)]
        acknowledged = sum(request.is_acknowledged for request in met)
        takeovers = [e.takeover_s for e in own if e.takeover_s is not None]
        recoveries = [e.recovered - e.mended for e in own]
        cells = [
            len(own),
            acknowledged,
            len(met) - acknowledged,
            *map(spread, (takeovers, recoveries)),
        ]
        lines.append(f"| {fault.name} | {' | '.join(map(str, cells))} |")

    kinds = Counter(request.kind for request in requests if request.is_acknowledged)
    breaches = Counter(violation.breach for violation in ledger.violations)
    lines += ["", f"Acknowledged in all: {dict(kinds)}", f"Failures: {dict(ledger.refusals)}", ""]
    lines += ["| Found | Count |", "|---|--:|"]
    lines += [f"| {breach.capitalize()} | {breaches[breach]} |" for breach in Breach]
    return "\n".join(lines)
