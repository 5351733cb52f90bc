"""A node under random orders, repeats and crashes, beside a model of what it must answer."""

import itertools
import random
import signal
from dataclasses import dataclass, field

import pytest

from harness.node import CONFLICT, ENDED, GONE, NOT_FOUND, PAUSED, RUNNING

STEPS = 80
AT_ONCE = 2


@dataclass
class Model:
    id: str
    state: int = RUNNING
    note: str = ""  # what its file holds
    snapshots: dict[str, str] = field(default_factory=dict)  # and held in each of them
    revision: int = 0
    last_order: tuple = ()  # the number, the operation and the reply


class Walk:
    def __init__(self, node, chance):
        self.node, self.chance = node, chance
        self.numbers = itertools.count(1000)
        self.models = []

    def order(self, model, refusal=0, then=None, **operation):
        """Unless the node is to refuse it, the sandbox is `then` in that state."""
        number = next(self.numbers)
        reply = self.node.order(model.id, number, **operation)
        if model.state == ENDED:
            refusal = 0 if "kill" in operation else GONE
        assert reply.fault.code == refusal, (model, operation, reply)
        if not refusal and then is not None:
            model.state = then
        assert reply.status.state == model.state, (model, operation, reply)
        assert reply.status.revision >= model.revision
        model.revision, model.last_order = reply.status.revision, (number, operation, reply)
        return not refusal

    def start(self):
        self.models.append(model := Model(f"walk{next(self.numbers)}"))
        self.order(model, start=self.node.start_of(timeout_s=3600))
        self.write(model)

    def write(self, model):
        if model.state == RUNNING:
            model.note = str(next(self.numbers))
            self.node.run(model.id, f"printf {model.note} >/root/note")

    def pause(self, model):
        refusal = CONFLICT if model.state == PAUSED else 0
        self.order(model, refusal, PAUSED, pause={"disk_only": self.chance.random() < 0.5})

    def resume(self, model):
        self.order(model, 0, RUNNING, resume={"reboot": self.chance.random() < 0.3})

    def snapshot(self, model):
        name = f"saved{next(self.numbers)}"
        if self.order(model, snapshot={"artifact_id": name}):
            model.snapshots[name] = model.note

    def rollback(self, model):
        name = self.chance.choice([*model.snapshots, *model.snapshots, "missing"])
        refusal = 0 if name in model.snapshots else NOT_FOUND
        if self.order(model, refusal, RUNNING, rollback={"artifact_id": name}):
            model.note = model.snapshots[name]

    def kill(self, model):
        self.order(model, 0, ENDED, kill={"reason": "killed"})

    def repeat(self, model):
        number, operation, first = model.last_order
        again = self.node.order(model.id, number, **operation)
        assert (again.fault.code, again.status.state) == (first.fault.code, model.state), model

    def stale(self, model):
        reply = self.node.order(model.id, 1, pause={})
        assert reply.fault.code == (GONE if model.state == ENDED else CONFLICT), model

    def crash(self, _):
        self.node.stop(signal.SIGKILL)
        self.node.start()

    def living(self):
        return [model for model in self.models if model.state != ENDED]

    def check(self):
        assert self.node.states() == {model.id: model.state for model in self.living()}
        for model in self.living():
            if model.state == RUNNING:
                assert self.node.run(model.id, "cat /root/note") == model.note, model


WEIGHTS = {
    Walk.write: 4,
    Walk.pause: 4,
    Walk.resume: 4,
    Walk.snapshot: 2,
    Walk.rollback: 3,
    Walk.repeat: 3,
    Walk.stale: 1,
    Walk.kill: 1,
    Walk.crash: 1,
}


@pytest.mark.runtimes("gvisor", "container")
def test_any_sequence_of_orders_ends_where_the_model_does(node, runtime, pytestconfig):
    seed = pytestconfig.getoption("--seed")
    print(f"--seed {seed}")
    walk = Walk(node, chance := random.Random(seed))
    for _ in range(STEPS):
        while len(walk.living()) < AT_ONCE:
            walk.start()
        (step,) = chance.choices(list(WEIGHTS), list(WEIGHTS.values()))
        model = chance.choice(walk.living() if chance.random() < 0.85 else walk.models)
        print(step.__name__, model.id)
        step(walk, model)
        walk.check()

    for model in walk.living():
        walk.kill(model)
    assert node.stored("instances") == []
    assert node.stored("artifacts") == sorted(name for m in walk.models for name in m.snapshots)
