"""Pausing a sandbox that has run one command, and resuming it to the exit of the next."""

from collections.abc import Callable, Iterator

from harness import Cluster

from .bare.machine import SavingMachine
from .bare.oci import Runsc
from .bare.qemu import RestoringQemu
from .client import Client
from .rig import TRUE, Rig, await_rest, timed_ms
from .rows import Row

BARE: dict[str, Callable[[Rig], SavingMachine]] = {"gvisor": Runsc, "microvm": RestoringQemu}


def paddock_cycle(cluster: Cluster) -> tuple[float, float]:
    with Client(cluster) as client:
        sandbox = client.create()
        client.run(sandbox, TRUE)
        path = f"POST /sandboxes/{sandbox.id}"
        pause = timed_ms(lambda: client.call(f"{path}/pause"))
        await_rest(cluster)
        resume = timed_ms(lambda: client.call(f"{path}/connect", timeout=600))
        resume += timed_ms(lambda: client.run(sandbox, TRUE))
        client.kill(sandbox)
    await_rest(cluster)
    return pause, resume


def bare_cycle(machine: SavingMachine) -> tuple[float, float]:
    with machine:
        machine.start_idle()
        machine.execute(TRUE)
        pause = timed_ms(machine.checkpoint)
        machine.prepare_restore()
        return pause, timed_ms(machine.restore) + timed_ms(lambda: machine.execute(TRUE))


def pause_and_resume(rig: Rig) -> Iterator[Row]:
    for runtime in rig.among(*BARE):
        with rig.cluster(runtime, pool=0) as cluster:
            rounds = [
                (*paddock_cycle(cluster), *bare_cycle(BARE[runtime](rig)))
                for _ in range(rig.scaled(10 if runtime == "gvisor" else 4))
            ]
        pause, resume, checkpoint, restore = map(list, zip(*rounds, strict=True))
        yield Row(f"Pause, `{runtime}`", "ms", pause, "checkpoint and fsync", checkpoint, 1.5)
        yield Row(f"Resume to first exit, `{runtime}`", "ms", resume, "restore", restore, 1.5)
