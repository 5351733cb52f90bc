"""From asking for a sandbox to the exit of its first command."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from harness import Cluster

from .bare.machine import Machine
from .bare.oci import Crun, Runc, Runsc
from .bare.qemu import BootingQemu, RestoringQemu
from .client import Client, Sandbox
from .rig import EXECUTION, TRUE, Rig, await_rest, interleave, timed_ms
from .rows import Row

Maker = Callable[[Rig], Machine]

BARE: dict[str, tuple[str, Maker]] = {
    "gvisor": ("`runsc run`", Runsc),
    "container": ("`runc run`", Runc),
    "microvm": ("QEMU's restore", RestoringQemu),
}
ROUNDS = {"gvisor": 20, "container": 20, "microvm": 6}
BURST = 100
PARALLELISMS = (2, 4, 8, 16)


def bare_start(rig: Rig, make: Maker, argv: list[str]) -> float:
    with make(rig) as machine:
        return timed_ms(lambda: machine.run_once(argv))


def create_and_run(client: Client) -> Sandbox:
    sandbox = client.create()
    client.run(sandbox, TRUE)
    return sandbox


def paddock_start(cluster: Cluster, warmth: list[bool]) -> float:
    made: list[Sandbox] = []
    with Client(cluster) as client:
        elapsed = timed_ms(lambda: made.append(create_and_run(client)))
        warmth.append(client.was_warm(made[0].id))
        client.kill(made[0])
    await_rest(cluster)
    return elapsed


def pool_hit(rig: Rig) -> Iterator[Row]:
    for runtime in rig.runtimes:
        is_vm, warmth = runtime == "microvm", list[bool]()
        name, make = ("QEMU's cold boot", BootingQemu) if is_vm else BARE[runtime]
        with rig.cluster(runtime) as cluster:
            ours, theirs = interleave(
                rig.scaled(ROUNDS[runtime]),
                partial(paddock_start, cluster, warmth),
                partial(bare_start, rig, make, TRUE),
            )
        assert all(warmth[1:]), f"the pool was missed: {warmth}"
        title = f"Create to first exit, pool hit, `{runtime}`"
        yield Row(title, "ms", ours, name, theirs, at_most=0.05 if is_vm else 0.25)


def pool_miss(rig: Rig) -> Iterator[Row]:
    for runtime in rig.runtimes:
        baselines = [BARE[runtime], *([("`crun run`", Crun)] if runtime == "container" else [])]
        with rig.cluster(runtime, pool=0) as cluster:
            ours, *others = interleave(
                rig.scaled(ROUNDS[runtime]),
                partial(paddock_start, cluster, []),
                *(partial(bare_start, rig, make, TRUE) for _, make in baselines),
            )
        for (name, _), theirs, goal in zip(baselines, others, (1.5, None), strict=False):
            title = f"Create to first exit, no pool, `{runtime}`"
            yield Row(title, "ms", ours, name, theirs, at_most=goal)


def paddock_burst(cluster: Cluster, count: int, hits: list[int]) -> float:
    made: list[Sandbox] = []
    with ExitStack() as cleanup, ThreadPoolExecutor(count) as threads:
        clients = [cleanup.enter_context(Client(cluster)) for _ in range(count)]
        elapsed = timed_ms(lambda: made.extend(threads.map(create_and_run, clients)))
        hits.append(sum(clients[0].was_warm(sandbox.id) for sandbox in made))
        list(threads.map(Client.kill, clients, made))
    await_rest(cluster)
    return elapsed / 1000


def bare_burst(rig: Rig, make: Maker, count: int, parallelism: int) -> float:
    with ExitStack() as cleanup, ThreadPoolExecutor(parallelism) as threads:
        machines = [cleanup.enter_context(make(rig)) for _ in range(count)]
        return timed_ms(lambda: list(threads.map(lambda m: m.run_once(TRUE), machines))) / 1000


def burst(rig: Rig) -> Iterator[Row]:
    count = rig.scaled(BURST)
    for runtime in rig.runtimes:
        (name, make), hits = BARE[runtime], list[int]()
        trials = {each: bare_burst(rig, make, min(count, 16), each) for each in PARALLELISMS}
        best = min(trials, key=trials.__getitem__)
        with rig.cluster(runtime) as cluster:
            paddock_start(cluster, [])
            rounds = [
                (paddock_burst(cluster, count, hits), bare_burst(rig, make, count, best))
                for _ in range(1 if runtime == "microvm" else 2)
            ]
        ours, theirs = map(list, zip(*rounds, strict=True))
        title, note = f"{count} creates at once, `{runtime}`", f"{max(hits)} pool hits"
        yield Row(title, "s", ours, f"{name}, {best} at a time", theirs, at_most=1.5, note=note)


def execution(rig: Rig) -> Iterator[Row]:
    code = 'print("Hello, world!")'

    def execute(cluster: Cluster) -> float:
        results = []
        with Client(cluster) as client:
            call = partial(client.call, "POST /v1/execute", language="python3", code=code)
            elapsed = timed_ms(lambda: results.append(call()))
        assert results[0]["stdout"] == "Hello, world!\n", results
        await_rest(cluster)
        return elapsed

    for runtime in rig.among("gvisor"):
        make = partial(Runsc, template="code", size=EXECUTION)
        with rig.cluster(runtime) as cluster:
            ours, theirs = interleave(
                rig.scaled(20),
                partial(execute, cluster),
                partial(bare_start, rig, make, ["python3", "-u", "-c", code]),
            )
        yield Row("Python's hello, executed, pool hit", "ms", ours, "`runsc run`", theirs, 0.5)
