"""Two transactions that want the same rows, each stopped at the worst moment for the other.

A round of the scheduler locks rows in whatever order the nodes' news arrive. If Postgres had to
break a deadlock, a request would fail or the scheduler would lose its term.
"""

import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest
from e2b import Template

from harness import wait_until
from harness.lifecycle import await_end

# A trigger of this name fires after those of foreign keys, and before the schema's own.
GATE = """
CREATE OR REPLACE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END $$;
CREATE TRIGGER a_gate AFTER {event} ON {table} FOR EACH ROW WHEN ({when}) EXECUTE FUNCTION gate()
"""
STOPPED = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
BEHIND = "SELECT pid FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))"
SMALL = {"templateID": "base", "type": "small"}


@pytest.fixture(scope="module")
def shared_cluster(module_cluster):
    return module_cluster(PADDOCK_CLOUDFLARED="/bin/false")


def deadlocks(cluster):
    return sum(file.read_text().count("deadlock detected") for file in cluster.dir.glob("log/*"))


@contextmanager
def gate(cluster, event, table, when="true"):
    """Whoever changes such a row stops, with the row locked, until the block ends."""
    with psycopg.connect(cluster.database_url, autocommit=True) as keeper:
        keeper.execute("SELECT pg_advisory_lock(1)")
        keeper.execute(GATE.format(event=event, table=table, when=when))
        try:
            yield
        finally:
            keeper.execute("SELECT pg_advisory_unlock(1)")
            keeper.execute(f"DROP TRIGGER a_gate ON {table}")


def cross(cluster, at, first, second):
    """Stops what `first` sets off at a gate until `second` waits for it. Returns both results."""
    before = deadlocks(cluster)
    with ThreadPoolExecutor() as pool, gate(cluster, *at):
        one = pool.submit(first)
        stopped = wait_until(lambda: cluster.sql(STOPPED), "the first to reach the gate", 120)
        other = pool.submit(second)
        wait_until(lambda: cluster.sql(BEHIND, stopped[0]["pid"]), "the second to wait for it")
    assert deadlocks(cluster) == before
    return one.result(), other.result()


def time_out(cluster, sandbox_id):
    """Its end comes through the node's journal."""
    cluster.api.post(f"/sandboxes/{sandbox_id}/timeout", json={"timeout": 1})
    return await_end(cluster, sandbox_id)


def node_path(cluster):
    return f"/nodes/{cluster.api.get('/nodes').json()[0]['nodeID']}"


@pytest.fixture
def tenant(cluster):
    """The path of a new tenant that has a quota, and a client with its key."""
    # Else the end of its key would cut a request off in a race with that request's answer.
    cluster.sql("ALTER TABLE key_secrets DISABLE TRIGGER schedule_end")
    name = f"t{secrets.token_hex(4)}"
    cluster.api.post("/tenants", json={"name": name, "quotas": {"running": 9}}).raise_for_status()
    return f"/tenants/{name}", cluster.client(cluster.new_key("admin", tenant=name)["key"])


def test_a_node_is_removed_while_a_round_books_its_load(private_cluster):
    cluster, path = private_cluster, node_path(private_cluster)
    sandbox_id = cluster.create(**SMALL)["sandboxID"]
    cluster.sql(
        "INSERT INTO strays (node_id, sandbox_id, region, generation, is_doomed)"
        " SELECT node_id, id, region, generation, false FROM sandboxes"
    )
    _, removal = cross(
        cluster,
        ("DELETE", "strays"),
        lambda: time_out(cluster, sandbox_id),
        lambda: cluster.api.delete(path, params={"force": "true"}),
    )
    assert removal.status_code == 204, removal.text


def test_a_heartbeat_that_crosses_a_removal_leaves_the_node_unready(private_cluster):
    cluster = private_cluster
    # The rule holds for every write, so a constraint is the way to watch it.
    cluster.sql("ALTER TABLE nodes ADD CHECK (state <> 'removed' OR ready_epoch IS NULL)")
    with psycopg.connect(cluster.database_url) as removal:
        removal.execute("UPDATE nodes SET state = 'removed', ready_epoch = NULL, seen_at = NULL")
        wait_until(lambda: cluster.sql(BEHIND, removal.info.backend_pid), "a heartbeat")
    wait_until(lambda: cluster.sql("SELECT seen_at FROM nodes")[0]["seen_at"], "it to be written")


def test_a_drain_is_called_off_while_a_round_books_the_nodes_load(cluster):
    path, sandbox_id = node_path(cluster), cluster.create(**SMALL)["sandboxID"]
    cluster.api.post(f"{path}/drain").raise_for_status()
    stuck = "SELECT id FROM sandboxes WHERE cannot_move IS NOT NULL"
    wait_until(lambda: cluster.sql(stuck), "the sandbox to have nowhere to go")
    _, uncordon = cross(
        cluster,
        ("UPDATE", "sandboxes", "NEW.state = 'ended'"),
        lambda: time_out(cluster, sandbox_id),
        lambda: cluster.api.post(f"{path}/uncordon"),
    )
    assert uncordon.status_code == 200, uncordon.text


def test_a_template_is_deleted_while_a_round_records_its_build(cluster):
    name = f"t{secrets.token_hex(4)}"
    _, deletion = cross(
        cluster,
        ("UPDATE", "builds", "NEW.status = 'ready'"),
        lambda: Template.build_in_background(Template().from_template("base"), name),
        lambda: cluster.api.delete(f"/templates/{name}"),
    )
    assert deletion.status_code == 204, deletion.text
    assert cluster.sql("SELECT id FROM templates WHERE name = %s", name) == []


def test_a_tenant_is_kept_for_a_sandbox_that_came_first(cluster, tenant):
    path, client = tenant
    made, deletion = cross(
        cluster,
        ("INSERT", "sandboxes"),
        lambda: client.post("/v2/sandboxes", json=SMALL),
        lambda: cluster.api.delete(path),
    )
    assert (made.status_code, deletion.status_code) == (201, 409)
    client.delete(f"/sandboxes/{made.json()['sandboxID']}").raise_for_status()


def test_a_tenant_that_was_deleted_first_gets_no_sandbox(cluster, tenant):
    path, client = tenant
    deletion, made = cross(
        cluster,
        ("UPDATE", "tenants"),
        lambda: cluster.api.delete(path),
        lambda: client.post("/v2/sandboxes", json=SMALL),
    )
    assert (deletion.status_code, made.status_code) == (204, 404)
    orphans = "SELECT s.id FROM sandboxes s JOIN tenants t ON t.id = s.tenant_id WHERE t.name = %s"
    assert cluster.sql(orphans, path.removeprefix("/tenants/")) == []


def test_a_tenant_is_deleted_while_it_asks_for_a_build(cluster, tenant):
    path, client = tenant
    client.post("/v3/templates", json={"name": "again"}).raise_for_status()
    _, deletion = cross(
        cluster,
        ("UPDATE", "template_names"),
        lambda: client.post("/v3/templates", json={"name": "again"}),
        lambda: cluster.api.delete(path),
    )
    assert deletion.status_code == 204, deletion.text
    assert cluster.sql("SELECT id FROM template_names WHERE name = 'again'") == []


def test_the_leases_of_relays_are_renewed_past_one_that_is_locked(cluster):
    held, free = (cluster.create(**SMALL)["sandboxID"] for _ in range(2))
    cluster.sql(
        "INSERT INTO tunnels (sandbox_id, tenant_id, region, port, slug, relayed)"
        " SELECT id, tenant_id, region, 80, id, true FROM sandboxes WHERE id IN (%s, %s)",
        held,
        free,
    )
    # Once the failure of each relay is recorded, nothing but its lease is written any more.
    faults = "SELECT count(relay_fault) FROM tunnels"
    wait_until(lambda: cluster.sql(faults) == [{"count": 2}], "both to be kept")

    def lease():
        return cluster.sql("SELECT leased_until FROM tunnels WHERE slug = %s", free)

    with psycopg.connect(cluster.database_url) as ending:
        ending.execute("SELECT FROM tunnels WHERE slug = %s FOR UPDATE", [held])
        before = lease()
        wait_until(lambda: lease() != before, "a renewal")
