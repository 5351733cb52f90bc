"""The node ends a sandbox at its deadline, with or without the control plane."""

import time

import pytest

from harness import wait_until
from harness.lifecycle import await_pause, detail, retime, seconds


def deadline_of(cluster, sandbox_id):
    return seconds(detail(cluster, sandbox_id)["endAt"])


def assert_ended_by_timeout(cluster, sandbox_id):
    wait_until(lambda: sandbox_id not in cluster.sandbox_ids(), "the sandbox to leave the list")
    response = cluster.api.get(f"/sandboxes/{sandbox_id}")
    assert response.status_code == 404
    assert "timeout" in response.json()["message"]


def test_a_sandbox_is_gone_within_a_second_of_its_deadline(cluster, create_sandbox, runtime):
    sandbox = create_sandbox(timeout=3)
    deadline = deadline_of(cluster, sandbox.sandbox_id)
    wait_until(lambda: not cluster.sandbox_ids(), "the sandbox to leave the list")
    assert 0 <= time.time() - deadline < 1
    assert not sandbox.is_running()
    assert_ended_by_timeout(cluster, sandbox.sandbox_id)


def test_the_deadline_holds_while_api_and_scheduler_are_stopped(
    private_cluster, create_sandbox, internet, runtime
):
    """With the API stopped, the sign of life is a stream of bytes to a test host."""
    host = internet.host("witness.test")
    with host.listen(80) as listener:
        sandbox = create_sandbox()
        beat = f"exec >/dev/tcp/{host.address}/80; while echo; do read -t 0.05 <> <(:); done"
        sandbox.commands.run(beat, background=True, timeout=0).disconnect()
        heartbeat, _ = listener.accept()

    sandbox.set_timeout(3)
    deadline = deadline_of(private_cluster, sandbox.sandbox_id)
    with heartbeat, private_cluster.frozen("api", "scheduler"):
        last_beat = last_heard(heartbeat, until=deadline + 2)
    assert abs(last_beat - deadline) < 1
    assert_ended_by_timeout(private_cluster, sandbox.sandbox_id)


def last_heard(connection, until):
    heard = 0.0
    while (left := until - time.time()) > 0:
        connection.settimeout(left)
        try:
            if not connection.recv(4096):
                break
        except (TimeoutError, ConnectionResetError):
            break
        heard = time.time()
    return heard


@pytest.mark.sanitize
def test_set_timeout_moves_the_deadline_both_ways_and_connect_only_extends(cluster, create_sandbox):
    def seconds_left():
        return deadline_of(cluster, sandbox.sandbox_id) - time.time()

    sandbox = create_sandbox(timeout=3)
    first_deadline = deadline_of(cluster, sandbox.sandbox_id)
    sandbox.set_timeout(600)
    sandbox.connect(timeout=60)
    assert 500 < seconds_left() <= 600
    sandbox.connect(timeout=900)
    assert 800 < seconds_left() <= 900

    time.sleep(max(0, first_deadline + 1 - time.time()))
    assert sandbox.commands.run("echo alive").stdout == "alive\n"
    sandbox.set_timeout(1)
    assert_ended_by_timeout(cluster, sandbox.sandbox_id)


@pytest.mark.sanitize
def test_idleness_can_wait_for_a_command_that_nobody_watches(cluster, api, create_sandbox):
    def start(**options):
        sandbox = create_sandbox(metadata={f"paddock.{key}": text for key, text in options.items()})
        sandbox.commands.run("sleep 600", background=True, timeout=0).disconnect()
        return sandbox

    waiting, usual = start(idle_waits_for_commands="true"), start()
    retime(cluster, waiting.sandbox_id, idle_timeout_seconds=1)
    retime(cluster, usual.sandbox_id, idle_timeout_seconds=3)
    await_pause(cluster, usual.sandbox_id)
    assert detail(cluster, waiting.sandbox_id)["state"] == "running"

    endless = api.patch(f"/sandboxes/{waiting.sandbox_id}/lifecycle", json={"timeout": 0})
    assert (endless.status_code, "needs a timeout" in endless.text) == (400, True)
    [command] = waiting.commands.list()
    waiting.commands.kill(command.pid)
    await_pause(cluster, waiting.sandbox_id)
