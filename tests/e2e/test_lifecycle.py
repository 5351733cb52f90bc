"""Timers, names, and the reasons that sandboxes end for."""

import json
import os
import signal
import time

import pytest
from e2b import CommandExitException, Sandbox, SandboxException

from harness.lifecycle import Counter, await_end, await_log, await_pause, detail, retime, seconds

WEEK_S = 7 * 24 * 3600


def test_a_deadline_pauses_and_a_file_call_wakes(cluster, create_sandbox, runtime):
    sandbox = create_sandbox(lifecycle={"on_timeout": "pause", "auto_resume": True})
    counter = Counter(sandbox)
    assert counter.next(sandbox) == 1
    sandbox.set_timeout(1)
    assert await_pause(cluster, sandbox.sandbox_id)["pauseMode"] == "full"

    assert sandbox.files.exists("ask")
    assert counter.next(sandbox) == 2
    assert seconds(detail(cluster, sandbox.sandbox_id)["endAt"]) > time.time() + 200


def test_a_deadline_can_keep_only_the_disk(cluster, create_sandbox, runtime):
    sandbox = create_sandbox(lifecycle={"on_timeout": {"action": "pause", "mode": "filesystem"}})
    counter = Counter(sandbox)
    assert counter.next(sandbox) == 1
    sandbox.set_timeout(1)
    assert await_pause(cluster, sandbox.sandbox_id)["pauseMode"] == "filesystem"

    with pytest.raises(SandboxException):
        sandbox.files.exists("ask")
    assert sandbox.connect().files.exists("ask")
    assert not counter.is_in(sandbox)


@pytest.mark.sanitize
def test_a_foreground_command_and_keepalives_hold_off_the_idle_timeout(cluster, create_sandbox):
    sandbox = create_sandbox(metadata={"paddock.on_idle": "kill"})
    Counter(sandbox)  # nobody is attached to it, so it is no activity
    retime(cluster, sandbox.sandbox_id, idle_timeout_seconds=2)
    assert sandbox.commands.run("sleep 2.5; echo done").stdout == "done\n"

    for _ in range(10):
        time.sleep(0.25)
        last_active = time.time()
        assert cluster.api.post(f"/sandboxes/{sandbox.sandbox_id}/refreshes").status_code == 204
    ended = await_end(cluster, sandbox.sandbox_id)
    assert ended["endReason"] == "idle"
    assert 2 <= seconds(ended["endAt"]) + 0.001 - last_active < 3.5


@pytest.mark.sanitize
def test_the_lifetime_and_the_retention_end_even_a_paused_sandbox(cluster, create_sandbox):
    napping = {"on_timeout": "pause"}
    aged, running, forgotten = (create_sandbox(lifecycle=napping) for _ in range(3))
    aged.pause()
    forgotten.pause()
    assert detail(cluster, forgotten.sandbox_id)["pausedRetentionSeconds"] == WEEK_S

    for sandbox, timer in [
        (aged, "max_lifetime_seconds"),
        (running, "max_lifetime_seconds"),
        (forgotten, "paused_retention_seconds"),
    ]:
        cluster.api.patch(f"/sandboxes/{sandbox.sandbox_id}/lifecycle", json={timer: 1})
    reasons = [
        await_end(cluster, each.sandbox_id)["endReason"] for each in (aged, running, forgotten)
    ]
    assert reasons == ["lifetime", "lifetime", "retention"]


def test_the_policy_survives_connect_resume_and_a_restart_of_the_node(private_cluster):
    cluster = private_cluster
    sandbox_id = cluster.create(
        on_timeout="pause_disk",
        idle_timeout_seconds=500,
        on_idle="kill",
        max_lifetime_seconds=9000,
        paused_retention_seconds=4000,
    )["sandboxID"]
    policy = detail(cluster, sandbox_id)["lifecycle"]
    assert (policy["idleTimeoutSeconds"], policy["maxLifetimeSeconds"]) == (500, 9000)

    Sandbox.connect(sandbox_id).pause()
    cluster.kill("node")
    Sandbox.connect(sandbox_id)
    resumed = detail(cluster, sandbox_id)
    assert (resumed["lifecycle"], resumed["pausedRetentionSeconds"]) == (policy, 4000)

    retime(cluster, sandbox_id, idle_timeout_seconds=1)
    cluster.kill("node")
    assert await_end(cluster, sandbox_id)["endReason"] == "idle"


@pytest.mark.sanitize
def test_a_sandbox_cannot_be_left_without_a_timer(cluster):
    before = cluster.create(timeout=600)
    path = f"/sandboxes/{before['sandboxID']}/lifecycle"
    refused = cluster.api.patch(path, json={"timeout": 0, "on_idle": "kill"})
    assert refused.status_code == 400
    assert "idle timeout" in refused.json()["message"]
    after = detail(cluster, before["sandboxID"])
    assert (after["endAt"], after["lifecycle"]) == (before["endAt"], before["lifecycle"])


@pytest.mark.sanitize
def test_a_name_works_as_an_id_and_its_sandbox_naps_until_deleted(cluster, other_tenant):
    named = {"templateID": "base", "name": "desk"}
    sandbox_id = cluster.create(**named)["sandboxID"]
    assert cluster.api.post("/v2/sandboxes", json=named).status_code == 409
    assert other_tenant.get("/sandboxes/desk").status_code == 404
    assert other_tenant.post("/v2/sandboxes", json=named).status_code == 201

    sandbox = Sandbox.connect("desk")
    assert sandbox.sandbox_id == sandbox_id
    sandbox.files.write("note", "kept")
    retime(cluster, "desk", idle_timeout_seconds=1)
    assert await_pause(cluster, "desk")["expiresAt"] is None
    assert sandbox.files.read("note") == "kept"

    assert Sandbox.kill("desk")
    assert cluster.create(**named)["sandboxID"] != sandbox_id


def test_a_machine_that_dies_ends_its_sandbox_with_a_reason(cluster, sandbox, runtime):
    command = sandbox.commands.run("sleep 600", background=True, timeout=0)
    (instance,) = cluster.instances()
    os.kill(json.loads((instance / "record.json").read_text())["pid"], signal.SIGKILL)

    ended = await_end(cluster, sandbox.sandbox_id)
    assert ended["endReason"] == "crashed"
    assert ended["detail"]
    with pytest.raises(SandboxException):
        command.wait()


def test_limits_that_a_sandbox_survives_are_in_its_log(cluster, create_sandbox, runtime):
    size = {"cpuCount": 1, "memoryMB": 256, "diskSizeMB": 96, "maxProcesses": 64}
    cluster.api.put("/types/cramped", json=size).raise_for_status()
    sandbox = create_sandbox(size="cramped")
    for hog in ("head -c 1G /dev/zero >big", "tail /dev/zero"):
        with pytest.raises(CommandExitException):
            sandbox.commands.run(hog, timeout=150)
    assert "disk" in await_log(cluster, sandbox.sandbox_id, "disk_full")
    assert "memory" in await_log(cluster, sandbox.sandbox_id, "oom")


def test_a_woken_sandbox_gets_its_own_timeout_again(cluster, api):
    sandbox_id = cluster.mcp.call("sandbox_create")["sandbox_id"]
    assert api.post(f"/sandboxes/{sandbox_id}/pause").status_code == 204
    assert cluster.mcp.call("sandbox_exec", sandbox_id=sandbox_id, command="true")["exit_code"] == 0
    assert seconds(detail(cluster, sandbox_id)["endAt"]) > time.time() + 3000

    refused = api.patch(f"/sandboxes/{sandbox_id}/lifecycle", json={"on_idle": "pause_disk"})
    assert (refused.status_code, "autoResume" in refused.text) == (400, True)
