"""Compares a fleet at rest with the ledger, and charges to it whatever differs."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from harness import Fleet, processes
from harness.namespaces import run
from harness.node import stored

from .ledger import Breach, Ledger
from .workload import client_of

MEMORY_MIB = 512  # of a small sandbox

UNFINISHED = """
    SELECT format('%s of %s is %s', kind, sandbox_id, state) AS what FROM operations
        WHERE state <> 'done'
    UNION ALL SELECT id || ' is half made or half killed' FROM sandboxes
        WHERE state = 'starting' OR killed_by IS NOT NULL
    UNION ALL SELECT id || ' is half moved' FROM sandboxes
        WHERE in_transit OR is_arriving OR may_be_awake OR moving_to IS NOT NULL
    UNION ALL SELECT format('%s is %s', id, state) FROM stored_artifacts WHERE state <> 'stored'
    UNION ALL SELECT format('%s has a stray copy of %s', node_id, sandbox_id) FROM strays
    UNION ALL SELECT name || ' is not ready' FROM nodes LEFT JOIN scheduler_leases USING (region)
        WHERE ready_epoch IS DISTINCT FROM epoch OR expires_at < now()
"""
EVER_MADE = """
    SELECT id, metadata ->> 'label' AS label, node_id, NULL AS reason, NULL AS ended FROM sandboxes
    UNION ALL SELECT id, metadata ->> 'label', node_id, end_reason, unix_ms(ended_at) / 1e3
        FROM ended_sandboxes
"""
BILLED_TWICE = """
    SELECT DISTINCT sandbox_id FROM (SELECT sandbox_id, since,
        lag(at) OVER (PARTITION BY sandbox_id ORDER BY since, at) AS before FROM usage) u
    WHERE since < before
"""


def footprint(fleet: Fleet) -> Counter[str]:
    """What the nodes hold on their hosts and in the object store."""
    mounts = run("findmnt", "--raw", "--noheadings", "--output", "TARGET").split()
    disks = run("losetup", "--noheadings", "--output", "BACK-FILE").splitlines()
    found = Counter(f"mount {path}" for path in mounts if path.startswith(f"{fleet.home}/"))
    found += Counter(f"loop device {path}" for path in disks if f"{fleet.home}/" in path)
    found += Counter(f"instance {each}" for node in fleet.nodes for each in node.instances)
    found += Counter(f"artifact {it}" for n in fleet.nodes for it in stored(n.dir, "artifacts"))
    found += Counter(
        f"object {it}" for it in (fleet.object_store.names() if fleet.object_store else [])
    )
    links = {}
    for pid in fleet.pids():
        with suppress(FileNotFoundError, ProcessLookupError):
            found[f"process {Path(os.readlink(f'/proc/{pid}/exe')).name.split()[0]}"] += 1
            network = os.readlink(f"/proc/{pid}/ns/net")
            links[network] = processes.read(pid, "net/dev").count(":")
    return found + Counter({"network namespace": len(links), "link": sum(links.values())})


class Checker:
    """Make it while the fleet is empty. `key` is the workload's."""

    def __init__(self, fleet: Fleet, key: str, ledger: Ledger, patience_s: float = 90) -> None:
        self.fleet = fleet
        self.ledger = ledger
        self.patience_s = patience_s
        self.client = client_of(fleet, key, ledger, "checker")
        self.empty = footprint(fleet)
        self.instances: set[str] = set()

    def glance(self) -> None:
        """Notes which instances exist, by which their cgroups are later told from others'."""
        self.instances |= {each for node in self.fleet.nodes for each in node.instances}

    def _charge_lasting(self, breach: Breach, find: Callable[[], Iterable[str]]) -> None:
        deadline = time.monotonic() + self.patience_s
        while (found := list(find())) and time.monotonic() < deadline:
            time.sleep(0.2)
        for detail in found:
            self.ledger.charge(breach, detail)

    def check_at_rest(self) -> None:
        self._charge_lasting(Breach.STUCK, lambda: (r["what"] for r in self.fleet.sql(UNFINISHED)))

    def check_live_sandboxes(self) -> None:
        client = self.client
        for account in self.ledger.live:
            if account.kill_was_sent:
                is_usable = client.kill(account)
            else:
                steps = (client.check_state, client.resume, client.check_contents)
                is_usable = all(step(account) for step in steps)
            if not is_usable and not account.is_gone:
                self.ledger.charge(Breach.STUCK, f"{account.id} cannot be used")

    def _was_forsaken(self, node_id: str, ended: float) -> bool:
        return any(node_id == id and a <= ended <= b for id, a, b in self.ledger.forsaken)

    def check_history(self) -> None:
        """Every acknowledged sandbox exists once, or ended for a reason that it was given."""
        rows = {row["id"]: row for row in self.fleet.sql(EVER_MADE) if row["label"]}
        for account in self.ledger.accounts:
            row = rows.pop(account.id, None)
            if not row:
                self.ledger.charge(Breach.LOST, f"there is no record of {account.id}")
            elif row["reason"] == "lost" and self._was_forsaken(row["node_id"], row["ended"]):
                account.is_gone = True
            elif row["reason"] != ("killed" if account.kill_was_sent else None):
                self.ledger.charge(Breach.LOST, f"{account.id} is {row['reason'] or 'still there'}")
        for row in rows.values():
            was_undone = row["reason"] == "failed"
            if not was_undone and not self._was_forsaken(row["node_id"], row["ended"] or 0):
                self.ledger.charge(Breach.DUPLICATE, f"{row['label']} also made {row['id']}")

    def check_audit_trail(self) -> None:
        recorded = {row["request_id"] for row in self.fleet.sql("SELECT request_id FROM audit")}
        for request in self.ledger.requests:
            # A repeated create is answered from the first one's record.
            if request.is_acknowledged and request.kind != "create" and request.id not in recorded:
                self.ledger.charge(Breach.LOST, f"{request.kind} {request.id} is not audited")

    def check_copies(self) -> None:
        def find() -> Iterable[str]:
            placed = Counter(r["node_id"] for r in self.fleet.sql("SELECT node_id FROM sandboxes"))
            for node in self.fleet.nodes:
                if len(node.instances) > placed[node.id]:
                    yield f"{node.name} has {len(node.instances)} instances of {placed[node.id]}"

        self._charge_lasting(Breach.LEAK, find)

    def check_quota(self) -> None:
        states = Counter(account.state for account in self.ledger.live)
        running = states["running"]
        due = {"running": running, "paused": states["paused"], "cpuCount": running}
        due |= {"memoryMB": running * MEMORY_MIB, "snapshotBytes": 0, "gpuCount": 0}
        used = self.client.apis[0].get("/tenant").json()["used"]
        if used != due:
            self.ledger.charge(Breach.DRIFT, f"the tenant is said to use {used}, not {due}")
        for row in self.fleet.sql(BILLED_TWICE):
            self.ledger.charge(Breach.DRIFT, f"some time of {row['sandbox_id']} is billed twice")

    def check_nothing_is_left(self) -> None:
        def find() -> Iterable[str]:
            yield from (f"{it}: {n} more" for it, n in (footprint(self.fleet) - self.empty).items())
            groups = Path("/sys/fs/cgroup").glob("**/paddock-*/")
            ours = (group for group in groups if group.name.partition("-")[2] in self.instances)
            yield from (f"cgroup {group}" for group in ours)

        self._charge_lasting(Breach.LEAK, find)

    def check_all(self) -> None:
        """Leaves the fleet empty."""
        self.check_at_rest()
        self.check_live_sandboxes()
        self.check_at_rest()
        self.check_history()
        self.check_audit_trail()
        self.check_copies()
        self.check_quota()

        self.glance()
        for account in self.ledger.live:
            self.client.kill(account)
        self.check_at_rest()
        self.check_quota()
        self.check_nothing_is_left()
