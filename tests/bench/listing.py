"""A page of sandboxes by metadata, among few and among many."""

from collections.abc import Iterator
from functools import partial

from harness import Cluster

from .client import Client
from .rig import Rig, interleave, timed_ms
from .rows import Row

FEW, MANY = 10_000, 1_000_000
PAGE = 100
FILTERS = {"100 match": "task%3Dt7", "1% match": "owner%3Do7", "25% match": "lane%3Dl3"}

COPIES = """
INSERT INTO sandboxes (id, tenant_id, region, created_by, created_at, template_id, template_name,
    artifact_id, type, cpu_count, memory_mib, resources, sealed_config, state, status, metadata)
SELECT 'copy' || n, tenant_id, region, created_by, created_at - n * interval '1 second',
    template_id, template_name, artifact_id, type, cpu_count, memory_mib, resources, sealed_config,
    state, status, jsonb_build_object(
        'task', 't' || mod(n, %s), 'owner', 'o' || mod(n, 100), 'lane', 'l' || mod(n, 4))
FROM sandboxes, generate_series(1, %s) n
"""


def fill(cluster: Cluster, count: int) -> None:
    with Client(cluster) as client:
        client.create()
    cluster.sql(COPIES, count // PAGE, count)
    cluster.sql("VACUUM ANALYZE sandboxes")


def page(client: Client, metadata: str) -> float:
    def fetch() -> None:
        assert len(client.call(f"GET /v2/sandboxes?limit={PAGE}&metadata={metadata}")) == PAGE

    return timed_ms(fetch)


def listing(rig: Rig) -> Iterator[Row]:
    many = max(FEW, rig.scaled(MANY))
    with (
        rig.cluster(rig.runtimes[0], pool=0) as large,
        rig.cluster(rig.runtimes[0], pool=0) as small,
    ):
        fill(large, many)
        fill(small, FEW)
        with Client(large) as of_large, Client(small) as of_small:
            for name, metadata in FILTERS.items():
                sides = (partial(page, client, metadata) for client in (of_large, of_small))
                ours, theirs = interleave(rig.scaled(100), *sides)
                title = f"A page by metadata among {many:,} sandboxes, of which {name}"
                yield Row(title, "ms", ours, f"among {FEW:,}", theirs, at_most=2)
