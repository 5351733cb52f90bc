"""The round trip of a command in a sandbox that runs."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from harness import Cluster

from .bare.oci import Runc, Runsc
from .client import Client, Sandbox
from .rig import TRUE, Rig, await_rest, timed_ms
from .rows import Row

BLOCK = 20
IDLE_STREAMS = 5000
IDLE_SANDBOXES = 10

INSIDE = f"""
import json, os, time
def once():
    began = time.perf_counter()
    assert os.waitpid(os.posix_spawn({TRUE[0]!r}, {TRUE}, os.environ), 0)[1] == 0
    return (time.perf_counter() - began) * 1000
once()
print(json.dumps([once() for _ in range({BLOCK})]))
"""


def through_api(client: Client, sandbox: Sandbox) -> list[float]:
    client.run(sandbox, TRUE)
    return [timed_ms(lambda: client.run(sandbox, TRUE)) for _ in range(BLOCK)]


def round_trip(rig: Rig) -> Iterator[Row]:
    for runtime in rig.among("gvisor", "container"):
        engine, make, goal = ("runsc", Runsc, 1.25) if runtime == "gvisor" else ("runc", Runc, 2)
        ours, inside, executed = list[float](), list[float](), list[float]()
        with rig.cluster(runtime, pool=0) as cluster, Client(cluster) as client, make(rig) as bare:
            sandbox = client.create()
            bare.start_idle()
            for _ in range(rig.scaled(10)):
                ours += through_api(client, sandbox)
                inside += json.loads(client.run(sandbox, ["python3", "-c", INSIDE]))
                executed += [timed_ms(partial(bare.execute, TRUE)) for _ in range(BLOCK // 4)]
        title = f"Command round trip, `{runtime}`"
        yield Row(title, "ms", ours, "started from inside", inside, at_most=goal)
        yield Row(title, "ms", ours, f"`{engine} exec`", executed)


@contextmanager
def streams_open(cluster: Cluster, sandboxes: list[Sandbox], count: int) -> Iterator[None]:
    with ExitStack() as cleanup:
        for number in range(count):
            client = cleanup.enter_context(Client(cluster))
            sandbox = sandboxes[number % len(sandboxes)]
            client.open_stream(sandbox, "Connect", {"process": {"tag": "idle"}})
            client.read_head()
        yield


def idle_streams(rig: Rig) -> Iterator[Row]:
    count = rig.scaled(IDLE_STREAMS)
    for runtime in rig.among("container"):
        crowded, alone = list[float](), list[float]()
        with rig.cluster(runtime, pool=0) as cluster, Client(cluster) as client:
            sandboxes = [client.create() for _ in range(IDLE_SANDBOXES)]
            for sandbox in sandboxes:
                with Client(cluster) as starter:
                    starter.start(sandbox, ["sleep", "infinity"], tag="idle")
                    starter.read_head()
            for _ in range(2):
                await_rest(cluster)
                for _ in range(rig.scaled(5)):
                    alone += through_api(client, sandboxes[0])
                with streams_open(cluster, sandboxes, count):
                    for _ in range(rig.scaled(5)):
                        crowded += through_api(client, sandboxes[0])
        title = f"Command round trip beside {count:,} idle streams, `{runtime}`"
        yield Row(title, "ms", crowded, "beside none", alone, at_most=1.5)
