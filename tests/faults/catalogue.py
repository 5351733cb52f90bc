"""The faults. Each harms the fleet, lets that last, and mends what an operator would mend."""

import itertools
import random
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

from harness import Fleet, wait_until
from harness.fleet import Scheduler
from harness.services import Service
from harness.waiting import PATIENCE_S

from .ledger import Ledger

NODE_GRACE_S = 45  # longer than any other fault lasts

Harm = Callable[[Service], AbstractContextManager[None]]


@dataclass
class Scene:
    """What one fault is played on."""

    fleet: Fleet
    ledger: Ledger
    dice: random.Random
    lasts_s: float
    takeover_s: float | None = field(default=None, init=False)

    def any_api(self) -> Service:
        return self.dice.choice(self.fleet.apis)

    def any_node(self) -> Service:
        return self.dice.choice(self.fleet.nodes)

    def any_leader(self) -> Scheduler:
        region = self.dice.choice(self.fleet.schedulers).region
        return wait_until(lambda: self.fleet.leader(region), f"a leader of {region}")

    def primary(self) -> Service:
        return self.fleet.database.primary

    def object_store(self) -> Service:
        assert self.fleet.object_store
        return self.fleet.object_store

    def cut_off(self, service: Service) -> AbstractContextManager[None]:
        return self.fleet.partitioned(service.host)

    def hold(self, harm: AbstractContextManager[None]) -> None:
        with harm:
            time.sleep(self.lasts_s)

    def depose(self, harm: Harm) -> None:
        leader = self.any_leader()
        began = time.monotonic()
        with harm(leader):
            heirs = (leader, None)
            wait_until(lambda: self.fleet.leader(leader.region) not in heirs, "a takeover")
            self.takeover_s = time.monotonic() - began
            time.sleep(self.lasts_s)


@contextmanager
def killed(service: Service) -> Iterator[None]:
    service.kill()
    yield
    service.start()


@contextmanager
def stopped(service: Service) -> Iterator[None]:
    assert service.stop() == 0, f"{service.name} ended uncleanly"
    yield
    service.start()


def fail_over(scene: Scene) -> None:
    database = scene.fleet.database
    database.primary.kill()
    time.sleep(scene.lasts_s)
    database.promote()
    database.restore_standby()


def fill_disk(scene: Scene) -> None:
    scene.hold(scene.fleet.disk_full(scene.dice.choice(scene.fleet.nodes)))


def drain_node(scene: Scene) -> None:
    """The drain may be called off while sandboxes are on their way."""
    node = scene.dice.choice([node for node in scene.fleet.nodes if node.region == "eu"])
    scene.fleet.api.post(f"/nodes/{node.name}/drain").raise_for_status()
    time.sleep(scene.lasts_s)
    scene.fleet.api.post(f"/nodes/{node.name}/uncordon").raise_for_status()


def forsake_node(scene: Scene) -> None:
    node, began = scene.dice.choice(scene.fleet.nodes), time.time()
    is_lost = "SELECT id FROM nodes WHERE id = %s AND lost_at IS NOT NULL"
    with scene.cut_off(node):
        wait_until(lambda: scene.fleet.sql(is_lost, node.id), "its loss", PATIENCE_S)
    scene.fleet.await_health(node, "ready")
    scene.ledger.forsaken.append((node.id, began, time.time()))


def upgrade(scene: Scene) -> None:
    """Restarts every program from a new folder, and deletes the one before."""
    fleet = scene.fleet
    old = fleet.apis[0].program.parent
    new = shutil.copytree(fleet.bin, fleet.home / f"release-{scene.dice.getrandbits(32):x}")
    services: list[Service] = [*fleet.apis, *fleet.schedulers, *fleet.nodes]
    for service in scene.dice.sample(services, len(services)):
        service.program = new / service.program.name
        service.restart()
    if old != fleet.bin:
        shutil.rmtree(old)


@dataclass(frozen=True)
class Fault:
    name: str
    play: Callable[[Scene], None]
    longest_s: float = 0  # each time it lasts between a tenth of this and all of it
    every: int = 1  # it is in one deck of this many


FAULTS = [
    Fault("Kill an API", lambda s: s.hold(killed(s.any_api())), 2),
    Fault("Freeze an API", lambda s: s.hold(s.any_api().frozen()), 8),
    Fault("Kill a leading scheduler", lambda s: s.depose(killed), 1),
    Fault("Freeze a leading scheduler", lambda s: s.depose(Service.frozen), 1),
    Fault("Partition a leading scheduler", lambda s: s.depose(s.cut_off), 1),
    Fault("Kill a node's agent", lambda s: s.hold(killed(s.any_node())), 4),
    Fault("Freeze a node's agent", lambda s: s.hold(s.any_node().frozen()), 12),
    Fault("Partition a node", lambda s: s.hold(s.cut_off(s.any_node())), 20),
    Fault("Partition a node past its grace time", forsake_node, every=3),
    Fault("Fill a node's disk", fill_disk, 8),
    Fault("Drain a node", drain_node, 8),
    Fault("Kill the object store", lambda s: s.hold(killed(s.object_store())), 4),
    Fault("Restart Postgres", lambda s: s.hold(stopped(s.primary())), 2),
    Fault("Kill Postgres", lambda s: s.hold(killed(s.primary())), 2),
    Fault("Freeze Postgres", lambda s: s.hold(s.primary().frozen()), 8),
    Fault("Promote the synchronous standby", fail_over, 2),
    Fault("Upgrade every program in turn", upgrade),
]
DECK = sum(fault.every == 1 for fault in FAULTS)


def deal(dice: random.Random) -> Iterator[Fault]:
    """From shuffled decks, so that the first DECK faults are one of each common kind."""
    for number in itertools.count(1):
        deck = [fault for fault in FAULTS if number % fault.every == 0]
        yield from dice.sample(deck, len(deck))
