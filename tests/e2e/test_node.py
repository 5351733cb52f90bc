"""The node's own protocols, under orders that repeat, cross and are cut off."""

import fcntl
import hashlib
import os
import random
import resource
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from harness import wait_until
from harness.node import (
    CONFLICT,
    ENDED,
    FORBIDDEN,
    GONE,
    INVALID,
    IS_PAUSED,
    NOT_FOUND,
    PAUSED,
    PORT_CLOSED,
    RUNNING,
    UNAUTHENTICATED,
    receive_frame,
)
from harness.waiting import PATIENCE_S

pytestmark = pytest.mark.sanitize

# Answers only after the client's half-close, with the hash of all that it sent.
HASH_SERVER = """python3 -c '
import hashlib, os, socket
server = socket.create_server(("127.0.0.1", 8000))
if os.fork(): os._exit(0)
while True:
    client = server.accept()[0]
    client.sendall(hashlib.file_digest(client.makefile("rb"), "sha256").digest())
    client.close()
'"""


@pytest.fixture
def pool():
    with ThreadPoolExecutor(8) as threads:
        yield threads


def test_strangers_and_deposed_schedulers_are_refused_also_after_a_restart(node):
    stranger = node.call(poll={}, credential_hash=bytes(32))
    assert (stranger.fault.code, stranger.credential) == (UNAUTHENTICATED, "")
    assert "version" in node.call(poll={}, version=99).fault.message
    assert node.order("../escape", kill={}).fault.code == INVALID

    node.epoch = 5
    node.hello()
    node.stop(signal.SIGKILL)
    node.start()
    assert node.call(poll={}, epoch=4).fault.code == FORBIDDEN
    assert node.call(poll={}, cluster_id="another").fault.code == FORBIDDEN


@pytest.mark.threads
def test_a_repeat_gets_the_first_outcome_and_a_stale_order_is_refused(node, pool):
    replies = list(pool.map(lambda _: node.order("a", 10, start=node.start_of()), range(4)))
    assert [reply.status for reply in replies] == [replies[0].status] * 4
    assert len(node.stored("instances")) == 1

    saved = node.order("a", 11, snapshot={"artifact_id": "saved"})
    assert saved.artifact.id == "saved"
    assert node.order("a", 11, snapshot={"artifact_id": "saved"}) == saved
    failed = node.order("a", 12, rollback={"artifact_id": "missing"})
    assert failed.fault.code == NOT_FOUND

    node.stop(signal.SIGKILL)
    node.start()
    assert node.order("a", 12, rollback={"artifact_id": "saved"}) == failed
    assert node.order("a", 11, pause={}).fault.code == CONFLICT
    assert node.order("a", 13, generation=2, pause={}).fault.code == CONFLICT
    assert node.states() == {"a": RUNNING}


def test_a_late_start_cannot_follow_its_kill_and_a_refused_one_leaves_no_trace(node):
    assert node.do("late", kill={"reason": "killed"}).state == ENDED
    node.stop(signal.SIGKILL)
    node.start()
    late = node.order("late", start=node.start_of())
    assert (late.fault.code, late.status.end_reason) == (GONE, "killed")

    for fields in ({"artifact_id": "missing"}, {"runtime": "vax"}, {"timeout_s": 0}):
        refused = node.order("refused", 1, start=node.start_of(**fields))
        assert refused.HasField("fault")
        assert not refused.HasField("status")
    assert node.stored("instances") == []
    assert node.order("refused", 1, start=node.start_of()).status.state == RUNNING
    assert node.order("late", generation=2, start=node.start_of()).status.state == RUNNING


def overtaken_operations(node):
    """Yields a sandbox and an operation that takes it a while."""
    node.do(source := node.create(), snapshot={"artifact_id": "earlier"})
    yield "starting", {"start": node.start_of()}
    yield source, {"rollback": {"artifact_id": "earlier"}}
    yield node.create(), {"pause": {}}
    yield node.create(), {"pause": {"disk_only": True}}
    node.do(paused := node.create(), pause={})
    yield paused, {"resume": {}}


@pytest.mark.threads
def test_a_kill_overtakes_every_operation_and_frees_everything(node, pool):
    for sandbox_id, operation in overtaken_operations(node):
        before = node.stored("instances"), node.stored("artifacts")
        pending = pool.submit(node.order, sandbox_id, **operation)
        while not pending.done() and before == (node.stored("instances"), node.stored("artifacts")):
            time.sleep(0.001)

        assert node.do(sandbox_id, kill={}).end_reason == "killed"
        assert pending.result().fault.code in (0, GONE)
        assert node.knock(sandbox_id).fault.code == GONE
    assert (node.states(), node.stored("instances"), node.stored("artifacts")) == (
        {},
        [],
        ["earlier"],
    )


@pytest.mark.runtimes("gvisor")
def test_a_kill_does_not_wait_for_the_pause_of_a_machine_that_hangs(node, pool, runtime):
    sandbox_id = node.create()
    (instance,) = node.dir.glob("instances/*")
    os.kill(int((instance / "pid").read_text()), signal.SIGSTOP)
    pending = pool.submit(node.order, sandbox_id, pause={})
    wait_until((instance / "paused").exists, "the pause to begin")

    assert node.do(sandbox_id, kill={}).end_reason == "killed"

    assert pending.result().fault.code == GONE
    assert "took too long" not in (node.home / "node.log").read_text()
    assert node.stored("instances") == []


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=lambda how: how.name)
def test_an_operation_that_the_agent_died_in_is_repeated_with_nothing_lost(node, pool, how):
    operations = [
        {"start": node.start_of()},
        {"snapshot": {"artifact_id": "saved"}},
        {"pause": {}},
        {"resume": {}},
        {"pause": {"disk_only": True}},
        {"resume": {}},
    ]
    moments = random.Random(how)
    written = ""
    for number, operation in enumerate(operations, 1):
        pending = pool.submit(node.order, "a", number, **operation)
        time.sleep(moments.uniform(0.01, 0.15))
        node.stop(how)
        with suppress(ConnectionError, FileNotFoundError):
            pending.result()
        node.start()

        reply = node.order("a", number, **operation)
        assert not reply.HasField("fault"), (operation, reply.fault)
        if reply.status.state == RUNNING:
            written += f"{number}\n"
            assert node.run("a", f"echo {number} >>/root/log; cat /root/log") == written
    assert len(node.stored("instances")) == 1
    assert node.stored("artifacts") == ["saved"]


@pytest.mark.runtimes("gvisor")
def test_an_agent_that_dies_while_gvisor_is_pausing_leaves_no_sandbox_stuck(node, pool, runtime):
    """A lease holds runsc after it has paused the sandbox, and before it has noted that."""
    sandbox_id = node.create()
    (state,) = node.dir.glob("instances/*/*/*.state")
    with state.open() as held:
        fcntl.fcntl(held, fcntl.F_SETSIG, signal.SIGURG)  # unlike SIGIO, it is ignored
        fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        pool.submit(node.order, sandbox_id, pause={})
        wait_until(lambda: fcntl.fcntl(held, fcntl.F_GETLEASE) == fcntl.F_UNLCK, "runsc to write")
        node.stop(signal.SIGKILL)
    node.start()
    assert node.run(sandbox_id, "echo alive") == "alive\n"


def test_a_timer_keeps_the_machine_until_its_pause_is_recorded(node):
    sandbox_id = node.create(policy={"on_deadline": "PAUSE_DISK"})
    node.do(sandbox_id, retime={"timeout_s": 2})
    record = node.dir / "sandboxes" / sandbox_id
    kept = record.rename(node.home / "record")
    record.mkdir()
    try:
        assert node.await_status(sandbox_id, PAUSED).frozen
        node.stop()
    finally:
        record.rmdir()
        kept.rename(record)

    node.start()
    node.do(sandbox_id, resume={"timeout_s": 600})
    assert node.run(sandbox_id, "echo kept") == "kept\n"


def test_a_rollback_under_way_saves_a_paused_sandbox_from_its_retention(node, pool):
    sandbox_id = node.create(policy={"paused_retention_s": 3})
    node.do(sandbox_id, snapshot={"artifact_id": "saved"})
    paused = node.do(sandbox_id, pause={})
    with (node.dir / "artifacts/saved/manifest.json").open() as held:
        fcntl.fcntl(held, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        pending = pool.submit(node.do, sandbox_id, rollback={"artifact_id": "saved"})
        wait_until(lambda: time.time() > paused.changed_ms / 1000 + 3.3, "the retention to pass")
    assert pending.result().state == RUNNING


def test_deadlines_are_kept_while_every_worker_is_busy(node, pool):
    doomed = node.create()
    napping = [node.create(policy={"on_deadline": "PAUSE_DISK"}) for _ in range(3)]
    node.stop()
    node.base_env["PADDOCK_WORKERS"] = "1"
    node.start()
    deadlines = {
        each: node.do(each, retime={"timeout_s": 1}).deadline_ms for each in (*napping, doomed)
    }
    time.sleep(0.9)
    crowd = [pool.submit(node.create) for _ in range(4)]

    ended = node.await_status(doomed, ENDED)
    assert ended.end_reason == "timeout"
    assert 0 <= ended.changed_ms - deadlines[doomed] < 1000
    # The last finds the one worker saving the first, and so is frozen until its turn comes.
    halted = node.await_status(napping[-1], PAUSED)
    assert halted.frozen
    assert 0 <= halted.changed_ms - deadlines[napping[-1]] < 1000

    started = sorted(each.result() for each in crowd)
    wait_until(lambda: len(node.stored("instances")) == len(started), "all three to be saved")
    node.do(napping[-1], resume={"timeout_s": 600})
    assert node.run(napping[-1], "echo awake") == "awake\n"


def test_what_happened_while_no_agent_ran_is_journaled_and_a_restored_database_ends_nothing(node):
    survivor, overdue = node.create(), node.create()
    deadline_ms = node.do(overdue, retime={"timeout_s": 1}).deadline_ms
    node.stop(signal.SIGKILL)
    time.sleep(max(0, deadline_ms / 1000 - time.time()))
    node.start()
    assert node.await_status(overdue, ENDED).end_reason == "timeout"

    assert not node.call(poll={"cursor": node.hello().journal_end}).journal.entries
    assert [status.sandbox_id for status in node.hello(cursor=0).sandboxes] == [survivor]

    node.stop()
    node.purge()
    assert not node.start().sandboxes
    assert "purged" in node.await_status(survivor, ENDED).detail


def test_a_stream_needs_a_ticket_for_this_node_sandbox_and_generation(node):
    sandbox_id = node.create()
    assert node.knock(sandbox_id).instance_id
    assert "another node" in node.knock(sandbox_id, node_id="other").fault.message
    assert "expired" in node.knock(sandbox_id, expires_ms=1).fault.message
    assert node.knock(sandbox_id, generation=2).fault.code == GONE
    assert node.knock(sandbox_id, "PORT", port=70000).fault.code == INVALID
    assert node.knock(sandbox_id, "PORT", port=8000).fault.code == PORT_CLOSED
    assert node.knock(sandbox_id, "PORT", port=49983).fault.code == PORT_CLOSED
    for garbage in (b"\xff" * 4, b"\0\0\0\2\xff\xff", b"\0\0\0\0"):
        with node.connect("stream") as connection:
            connection.sendall(garbage)
            assert receive_frame(connection, "stream.Opened").HasField("fault")
    node.signer = Ed25519PrivateKey.generate()
    assert "signature" in node.knock(sandbox_id).fault.message


def test_a_port_carries_exact_bytes_and_a_half_close(node):
    node.run(sandbox_id := node.create(), HASH_SERVER)
    data = os.urandom(1 << 20) * 32
    connection, _ = node.open(sandbox_id, "PORT", port=8000)
    with connection, connection.makefile("rb") as answer:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        assert answer.read() == hashlib.sha256(data).digest()


def test_idle_streams_cost_two_descriptors_each_and_all_end_at_a_pause(node):
    def count(things):
        return len(os.listdir(f"/proc/{node.process.pid}/{things}"))

    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    sandbox_id = node.create()
    descriptors, threads = count("fd"), count("task")
    spare = 30  # some of each come and go with the node's other work
    with ExitStack() as held:
        streams = [held.enter_context(node.open(sandbox_id)[0]) for _ in range(500)]
        assert count("fd") == pytest.approx(descriptors + 1000, abs=spare)
        assert count("task") < threads + spare

        node.do(sandbox_id, pause={})
        assert all(stream.recv(1) == b"" for stream in streams)
    assert node.knock(sandbox_id).fault.code == IS_PAUSED
    wait_until(lambda: count("fd") < descriptors + spare, "the descriptors to be closed")


def test_an_open_waits_for_the_operation_under_way(node, pool):
    first_instance = node.knock(sandbox_id := node.create()).instance_id
    node.do(sandbox_id, snapshot={"artifact_id": "saved"})
    assert node.knock(sandbox_id).instance_id == first_instance

    pending = pool.submit(node.do, sandbox_id, rollback={"artifact_id": "saved"})
    wait_until(lambda: node.stored("instances") != [first_instance], "the rollback to begin")
    assert node.knock(sandbox_id).instance_id not in ("", first_instance)
    pending.result()


def test_metrics_follow_the_load_and_outlast_a_pause(node):
    node.run(sandbox_id := node.create(), "head -c 50M /dev/urandom >/root/data; sync")
    node.run(sandbox_id, "while :; do :; done &")

    def is_loaded():
        fresh = node.knock(sandbox_id, "METRICS").samples[-1]
        return fresh.cpu_percent > 5 and fresh.disk_used >= 50 << 20 and fresh.memory_used > 0

    wait_until(is_loaded, "the metrics to show the load")
    wait_until(lambda: len(node.knock(sandbox_id, "METRICS").samples) > 1, "a kept sample")
    node.do(sandbox_id, pause={})
    assert node.knock(sandbox_id, "METRICS").samples[0].disk_total == 512 << 20


def test_the_node_is_unhealthy_for_as_long_as_it_is_stuck(node, pool):
    def health():
        with suppress(httpx.ConnectError):
            reply = httpx.get("http://127.0.0.1:9473/healthz", timeout=PATIENCE_S)
            return reply.status_code, reply.text
        return None

    node.stop()
    node.base_env["PADDOCK_METRICS_LISTEN"] = "127.0.0.1:9473"
    node.start()
    assert wait_until(health, "the listener") == (200, "ok\n")

    # A Hello reads the records of builds, and this one hangs as on a failing disk.
    record = node.dir / "builds/hanging"
    os.mkfifo(record)
    hello = pool.submit(node.hello)
    with record.open("wb"):
        record.unlink()
        assert health() == (503, "the agent is stuck\n")
    hello.result()
    assert health() == (200, "ok\n")
