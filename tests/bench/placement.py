"""How many creates a second the control plane completes, when nodes take no time."""

from collections.abc import Iterator

from harness.simulated_nodes import simulated_nodes

from .rig import Rig
from .rows import Row
from .wrk import requests_per_s

FEW, MANY = 10, 1000
CLIENTS = 64
WARM_UP_S, SECONDS = 3, 6
REQUEST = """wrk.method = "POST"; wrk.body = '{"templateID": "base", "timeout": 3600}'"""


def rate(rig: Rig, nodes: int) -> float:
    script = rig.new_path("script")
    script.write_text(REQUEST)
    with rig.cluster(rig.runtimes[0], pool=0) as cluster, simulated_nodes(cluster, nodes):
        options = (f"--script={script}", f"--header=X-API-Key: {cluster.key}")
        url = f"{cluster.url}/sandboxes"
        requests_per_s(url, rig.scaled(WARM_UP_S), CLIENTS, *options)
        cluster.sql("ANALYZE")  # as autovacuum would within a minute
        return requests_per_s(url, rig.scaled(SECONDS), CLIENTS, *options)


def placement(rig: Rig) -> Iterator[Row]:
    many = rig.scaled(MANY)
    rounds = [(rate(rig, many), rate(rig, FEW)) for _ in range(rig.scaled(3))]
    ours, theirs = map(list, zip(*rounds, strict=True))
    title = f"Placements on {many:,} simulated nodes"
    yield Row(title, "a second", ours, f"on {FEW}", theirs, at_least=0.7)
