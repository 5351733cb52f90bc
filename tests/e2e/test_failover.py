"""What a fleet does when an API, a scheduler, the database or a node goes away."""

import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until

SMALL = {"templateID": "base", "type": "small"}
LEASE = "SELECT epoch, millis_in(expires_at - clock_timestamp()) AS left_ms FROM scheduler_leases"


def begin(fleet, sandbox, script, api=None):
    """Returns `paddock exec` once the script has printed its first line."""
    command = [fleet.bin / "paddock", "exec", "-n", "--url", (api or fleet.apis[0]).url, sandbox]
    process = subprocess.Popen([*command, script], env=fleet.env, stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"begun\n"
    return process


def begin_waiting(fleet, sandbox, api=None):
    return begin(fleet, sandbox, "echo begun; until [ -e go ]; do sleep .05; done; echo done", api)


def outcome(process):
    with process:
        return process.stdout.read(), process.wait()


def accepts_connections(api):
    with socket.socket() as probe:
        return probe.connect_ex((api.host.address, 7070)) == 0


@pytest.mark.sanitize
def test_an_api_that_is_told_to_stop_finishes_its_requests(fleet):
    fleet.start_small()
    leaving = fleet.add_api("--shutdown-notice", "2s", "--shutdown-grace", "2m")
    sandbox = fleet.create(leaving)["sandboxID"]
    command = begin_waiting(fleet, sandbox, leaving)

    with ThreadPoolExecutor() as pool, fleet.nodes[0].frozen():
        create = pool.submit(leaving.client.post, "/sandboxes", json=SMALL)
        wait_until(lambda: len(fleet.sql("SELECT id FROM sandboxes")) == 2, "the create to begin")
        leaving.send_signal(signal.SIGTERM)
        wait_until(lambda: "shutting down" in leaving.client.get("/readyz").text, "its notice")
        wait_until(lambda: not accepts_connections(leaving), "it to stop listening")
    assert (create.result().status_code, create.result().headers["Connection"]) == (201, "close")
    assert leaving.is_running
    fleet.run(sandbox, "touch go")
    assert outcome(command) == (b"done\n", 0)
    assert leaving.process.wait(60) == 0

    leaving.arguments += ["--shutdown-notice", "0", "--shutdown-grace", "100ms"]
    leaving.start()
    endless = begin(fleet, sandbox, "echo begun; sleep infinity", leaving)
    assert leaving.stop() == 0
    assert outcome(endless) == (b"", 125)


@pytest.mark.sanitize
def test_a_standby_takes_over_and_the_old_leader_is_fenced(fleet):
    fleet.start_small()
    first, second = fleet.schedulers[0], fleet.add_scheduler()
    assert fleet.leader() is first

    with first.frozen():
        (before,) = fleet.sql(LEASE)
        assert before["left_ms"] <= 3000, "which bounds the takeover"
        sandbox = fleet.create()["sandboxID"]
        assert fleet.leader() is second
    (after,) = fleet.sql(LEASE)
    assert after["epoch"] > before["epoch"]
    wait_until(lambda: "standing by" in first.log.read_text(), "the old leader to learn of it")
    assert (fleet.leader(), fleet.sql(LEASE)[0]["epoch"]) == (second, after["epoch"])

    # A leader dies with an order on its way: the next one sends it again, and it counts once.
    (node,) = fleet.nodes
    with ThreadPoolExecutor() as pool, node.frozen():
        create = pool.submit(fleet.create)
        wait_until(lambda: fleet.sql("SELECT id FROM operations WHERE state = 'sent'"), "the order")
        second.kill()
        wait_until(lambda: fleet.leader() is first, "the takeover")
    assert {fleet.run(each, "echo up") for each in (sandbox, create.result()["sandboxID"])} == {
        "up\n"
    }
    assert len(node.instances) == 2


@pytest.mark.sanitize
def test_everything_finds_the_database_again_after_a_restart_and_a_failover(fleet):
    fleet.start_small(standby=True)
    sandbox = fleet.create()["sandboxID"]
    command = begin_waiting(fleet, sandbox)

    fleet.database.primary.stop()
    refused = fleet.api.post("/sandboxes", json=SMALL)
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    early = fleet.add_api(wait=False)
    wait_until(lambda: "waiting: database" in early.log.read_text(), "an API that starts to wait")
    fleet.database.primary.start()
    early.await_up()
    made = fleet.create(early)["sandboxID"]

    # The old primary says no goodbye: every connection to it just falls silent.
    with fleet.partitioned(fleet.database.primary.host):
        fleet.database.promote()
        wait_until(lambda: fleet.answers(fleet.apis[0]), "the new primary to be found", 90)
        wait_until(lambda: fleet.api.post(f"/sandboxes/{made}/pause").is_success, "a pause", 90)
        wait_until(lambda: fleet.cli("exec", sandbox, "touch go").returncode == 0, "a command", 90)
    assert outcome(command) == (b"done\n", 0)
    assert all(each.is_running for each in (*fleet.apis, *fleet.schedulers, *fleet.nodes))


@pytest.mark.sanitize
def test_output_is_exact_across_restarts_of_the_node(fleet):
    fleet.start_small()
    (node,) = fleet.nodes
    lines = 3_000_000
    command = begin(fleet, fleet.create()["sandboxID"], f"echo begun; seq {lines}")
    received = b""
    for how in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL):
        received += command.stdout.read(2**21)
        node.stop(how)
        node.start()
    rest, status = outcome(command)
    assert status == 0
    is_exact = received + rest == "".join(f"{n}\n" for n in range(1, lines + 1)).encode()
    assert is_exact


@pytest.mark.sanitize
def test_a_silent_node_is_waited_for_and_reconciled(fleet):
    fleet.start_small(nodes=2)
    silent, other = fleet.nodes
    kept, killed = (fleet.create_on(silent) for _ in range(2))
    for _ in range(3):
        fleet.create_on(other)
    fleet.run(kept, "echo kept > note")

    # It has the order for this one, and starts it when it wakes.
    with ThreadPoolExecutor() as pool, silent.frozen():
        create = pool.submit(fleet.create)
        kill = pool.submit(fleet.api.delete, f"/sandboxes/{killed}")
        command = pool.submit(fleet.api.post, f"/sandboxes/{kept}/timeout", json={"timeout": 900})
        fleet.await_health(silent, "unreachable")
        shown = fleet.api.get(f"/sandboxes/{kept}").json()
        assert (shown["state"], "unreachableSince" in shown) == ("running", True)
        assert "UNREACHABLE" in fleet.cli("list").stdout
        assert fleet.mcp.call("sandbox_get", sandbox_id=kept)["unreachable_since"]

        moved = create.result()["sandboxID"]
        assert fleet.node_of(moved) is other
        assert kill.result().status_code == 204
        assert fleet.api.get(f"/sandboxes/{killed}").status_code == 404
    assert command.result().status_code == 204

    wait_until(lambda: not fleet.sql("SELECT node_id FROM strays"), "the stray to be killed")
    wait_until(lambda: len(silent.instances) == 1, "one sandbox to be left")
    assert fleet.run(kept, "cat note") == "kept\n"
    assert fleet.run(moved, "echo up") == "up\n"
    assert "unreachableSince" not in fleet.api.get(f"/sandboxes/{kept}").json()


@pytest.mark.sanitize
def test_after_the_grace_time_its_sandboxes_are_lost_and_stay_so(fleet):
    fleet.start_small("--node-grace", "1s")
    (node,) = fleet.nodes
    sandbox = fleet.create(name="work")["sandboxID"]
    command = begin_waiting(fleet, sandbox)

    with fleet.partitioned(node.host):
        fleet.await_health(node, "lost")
        gone = fleet.api.post(f"/sandboxes/{sandbox}/connect")
        assert (gone.status_code, "lost: its node stopped answering" in gone.text) == (404, True)
        assert outcome(command) == (b"", 125)
        assert fleet.api.get("/tenant").json()["used"]["running"] == 0
        assert len(node.instances) == 1

    fleet.await_health(node, "ready")
    wait_until(lambda: not node.instances, "the copy that nobody can reach to be killed")
    assert fleet.api.get("/v2/sandboxes").json() == []
    assert fleet.api.get("/sandboxes/work").status_code == 404


def test_neither_an_old_nor_an_empty_database_costs_a_sandbox(fleet):
    fleet.start_small(standby=True)
    (node,), (api,), database = fleet.nodes, fleet.apis, fleet.database
    known = fleet.create()["sandboxID"]
    database.primary.await_standby(False)
    database.standby.stop()
    newer = fleet.create()["sandboxID"]
    for seconds in range(900, 940):
        fleet.api.post(f"/sandboxes/{known}/timeout", json={"timeout": seconds}).raise_for_status()

    database.primary.kill()
    database.standby.start()
    database.promote()
    wait_until(lambda: fleet.describe(node)["quarantined"], "the quarantine")
    assert newer in fleet.cli("node", "get", "node0").stdout
    assert fleet.api.get(f"/sandboxes/{newer}").status_code == 404
    # The node has seen higher numbers of operations than this database has given out.
    assert fleet.api.post(f"/sandboxes/{known}/pause").status_code == 204
    assert fleet.api.post(f"/sandboxes/{known}/connect").status_code == 201
    assert len(node.instances) == 2
    assert fleet.cli("node", "release", "node0").returncode == 0
    wait_until(lambda: len(node.instances) == 1, "the released sandbox to end")

    restored = database.primary
    restored.stop()
    database.primary = next(server for server in database.servers if server is not restored)
    database.primary.initialise()
    database.primary.start()
    fleet.bootstrap()
    assert node.stop() == 0
    node.env["PADDOCK_JOIN_TOKEN"] = fleet.token()
    node.start(wait=False)
    assert "belongs to cluster" in fleet.await_health(node, "quarantined")["problem"]
    assert not fleet.answers(api)

    database.primary.stop()
    database.primary = restored
    restored.start()
    wait_until(lambda: fleet.answers(api), "the node to be back")
    assert fleet.run(known, "echo still here") == "still here\n"


def test_a_node_with_a_full_disk_is_passed_over(fleet):
    fleet.start_small("--capacity-wait", "0")
    full = fleet.add_node("--memory", "1000000", disk_mib=1024)
    resident = fleet.create_on(full)
    fleet.create_on(fleet.nodes[0])
    with fleet.disk_full(full):
        assert fleet.node_of(fleet.create()["sandboxID"]) is fleet.nodes[0]
        fleet.cli("node", "cordon", "node0")
        refused = fleet.api.post("/sandboxes", json=SMALL)
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert fleet.api.delete(f"/sandboxes/{resident}").status_code == 204
        wait_until(lambda: not full.instances, "the kill to free its disk")
    assert fleet.node_of(fleet.create()["sandboxID"]) is full
