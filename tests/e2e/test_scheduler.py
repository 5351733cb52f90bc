"""What the control plane does when there is no room, no node, or more than one request."""

import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness import wait_until
from harness.simulated_nodes import simulated_nodes


@pytest.mark.sanitize
def test_a_repeated_create_makes_one_sandbox(cluster, api):
    def create(body):
        return api.post("/v2/sandboxes", content=body, headers={"Idempotency-Key": "same"})

    with ThreadPoolExecutor(20) as pool:
        replies = list(pool.map(create, ['{"templateID": "base", "timeout": 90}'] * 20))
    assert {reply.status_code for reply in replies} == {201}
    assert len({(r.json()["sandboxID"], r.json()["envdAccessToken"]) for r in replies}) == 1
    assert create('\ufeff{"timeout":90,"templateID":"base"}').json() == replies[0].json()

    other = create('{"templateID": "base", "timeout": 91}')
    assert (other.status_code, other.json()["error_code"]) == (409, "idempotency_request_mismatch")
    assert cluster.sandbox_ids() == [replies[0].json()["sandboxID"]]


def test_operators_define_the_sizes(cluster, api):
    size = {"cpuCount": 1, "memoryMB": 256, "diskSizeMB": 300, "maxProcesses": 64}
    assert api.put("/types/tiny", json=size).status_code == 204
    assert {"name": "tiny", **size} in api.get("/types").json()
    made = cluster.create(type="tiny", memoryMB=300)
    assert api.delete("/types/tiny").status_code == 204

    kept = api.get(f"/sandboxes/{made['sandboxID']}").json()
    assert (kept["type"], kept["memoryMB"], kept["diskSizeMB"]) == ("tiny", 300, 300)
    for body, words in [({"type": "tiny"}, "small, default"), ({"cpuCount": 99}, "at most 8")]:
        assert words in api.post("/sandboxes", json=body).json()["message"]
    assert api.delete("/types/default").status_code == 400


def test_a_full_node_refuses_until_there_is_room(new_cluster):
    cluster = new_cluster()
    cluster.base_env |= {"PADDOCK_MEMORY_OVERCOMMIT": "100", "PADDOCK_CAPACITY_WAIT": "0"}
    cluster.start()
    memory = cluster.sql("SELECT memory_mib FROM nodes")[0]["memory_mib"]
    size = {"cpuCount": 1, "memoryMB": memory // 2 + 1, "diskSizeMB": 300}
    assert cluster.api.put("/types/half", json=size).status_code == 204

    first = cluster.create(type="half")["sandboxID"]
    refused = cluster.api.post("/sandboxes", json={"type": "half"})
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert "memory" in refused.json()["message"]
    assert cluster.sandbox_ids() == [first]
    assert cluster.api.post(f"/sandboxes/{first}/pause").status_code == 204
    cluster.create(type="half")


def test_a_kill_holds_while_the_node_is_away(private_cluster):
    cluster = private_cluster
    route = f"/sandboxes/{cluster.create()['sandboxID']}"
    with cluster.frozen("node"):
        assert cluster.api.delete(route).status_code == 204
        assert cluster.api.get(route).status_code == 404
        assert cluster.sandbox_ids() == []
        wait_until(lambda: cluster.api.get("/readyz").status_code == 503, "the node to be missed")
    wait_until(lambda: not cluster.sql("SELECT id FROM sandboxes"), "the kill to reach the node")
    assert cluster.sql("SELECT end_reason FROM ended_sandboxes") == [{"end_reason": "killed"}]


def test_an_api_that_freezes_in_a_transaction_does_not_hold_up_the_scheduler(private_cluster):
    cluster = private_cluster
    route = f"/sandboxes/{cluster.create(timeout=3600)['sandboxID']}"
    waiting = "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
    with ThreadPoolExecutor() as pool, psycopg.connect(cluster.database_url) as holder:
        holder.execute("SELECT FROM sandboxes FOR UPDATE")
        reply = pool.submit(cluster.api.delete, route)
        wait_until(lambda: cluster.sql(waiting), "the kill to wait for the row")
        with cluster.frozen("api"):
            holder.commit()
            cluster.sql("SET lock_timeout = '60s'; UPDATE sandboxes SET observed_at = now()")
        assert reply.result().status_code == 503
    assert cluster.api.delete(route).status_code == 204


def test_a_start_that_is_never_answered_is_undone(private_cluster):
    cluster = private_cluster
    with ThreadPoolExecutor() as pool, cluster.frozen("node"):
        reply = pool.submit(cluster.api.post, "/sandboxes", json={})
        wait_until(lambda: cluster.sql("SELECT id FROM operations WHERE ever_sent"), "the order")
        cluster.sql("UPDATE operations SET deadline_at = now() RETURNING id")
        cluster.send_signal("scheduler", signal.SIGKILL)
        assert (reply.result().status_code, reply.result().headers["Should-Retry"]) == (
            504,
            "false",
        )
    wait_until(lambda: not cluster.sql("SELECT id FROM sandboxes"), "the start to be undone")
    assert cluster.sql("SELECT end_reason FROM ended_sandboxes") == [{"end_reason": "failed"}]


@pytest.mark.sanitize
def test_a_large_fleet_is_filled_evenly_and_its_last_open_node_is_found(private_cluster):
    cluster, count = private_cluster, 30
    with simulated_nodes(cluster, count):
        for _ in range(2 * count):
            cluster.create()
        loads = cluster.sql("SELECT count(*) FROM sandboxes GROUP BY node_id")
        assert len(loads) == count
        assert max(row["count"] for row in loads) <= 3

        cluster.sql("UPDATE nodes SET state = 'cordoned' WHERE id <> 'simulated17'")
        for _ in range(5):
            made = cluster.create()["sandboxID"]
            (row,) = cluster.sql("SELECT node_id FROM sandboxes WHERE id = %s", made)
            assert row["node_id"] == "simulated17"


@pytest.mark.sanitize
def test_a_scheduler_stops_while_it_dials_many_silent_nodes(fleet):
    fleet.start()
    scheduler = fleet.add_scheduler()
    with scheduler.host.entered(), socket.create_server(("127.0.0.1", 0), backlog=4096) as mute:
        fleet.sql(
            "INSERT INTO nodes (id, region, credential_hash, control_url, stream_address)"
            " SELECT 'mute' || n, 'eu', '', %s, '' FROM generate_series(1, 100) n",
            f"tls:{'0' * 64}@127.0.0.1:{mute.getsockname()[1]}",
        )
        mute.accept()[0].close()
        assert scheduler.stop() == 0


def test_a_reply_that_lacks_its_snapshot_fails_only_that(private_cluster):
    cluster = private_cluster
    with simulated_nodes(cluster, 1):
        scheduler, made = cluster.pid("scheduler"), cluster.create()
        refused = cluster.api.post(f"/sandboxes/{made['sandboxID']}/snapshots", json={})
        assert "did not describe the snapshot" in refused.json()["message"]
        assert cluster.pid("scheduler") == scheduler


def test_a_nodes_load_follows_its_sandboxes(private_cluster):
    def load_after(method, path, **body):
        assert private_cluster.api.request(method, path, json=body).is_success
        return tuple(private_cluster.sql("SELECT held_mib, held_cpus FROM nodes")[0].values())

    small = {"templateID": "base", "type": "small"}
    saved, frozen = ({"paddock.name": "saved"}, {"paddock.name": "frozen"})
    frozen["paddock.runtime"] = "container"
    assert load_after("POST", "/sandboxes", metadata=saved, **small) == (512, 1)
    assert load_after("POST", "/sandboxes", metadata=frozen, **small) == (1024, 2)
    assert load_after("POST", "/sandboxes/saved/pause", memory=False) == (512, 1)
    assert load_after("POST", "/sandboxes/frozen/pause") == (512, 0)
    assert load_after("POST", "/sandboxes/saved/connect") == (1024, 1)
    assert load_after("DELETE", "/sandboxes/frozen") == (512, 1)
    assert load_after("DELETE", "/sandboxes/saved") == (0, 0)


def test_ended_sandboxes_leave_nothing_past_the_retention_times(new_cluster):
    cluster = new_cluster()
    cluster.base_env |= {"PADDOCK_HISTORY": "1s", "PADDOCK_KEEP_ENDED": "1s"}
    cluster.base_env["PADDOCK_ARTIFACT_GRACE"] = "1s"  # which also hastens the collector
    cluster.start().create()
    cluster.api.post("/sandboxes", json={}, headers={"Idempotency-Key": "for a day"})
    cluster.kill_sandboxes()

    wait_until(lambda: not list(cluster.dir.glob("node/sandboxes/*")), "the node to forget")
    left = "SELECT idempotency_key FROM operations UNION ALL SELECT id FROM ended_sandboxes"
    wait_until(lambda: cluster.sql(left) == [{"idempotency_key": "for a day"}], "the collector")
