"""Pause and resume: what they keep, what they free, and what happens when they fail."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from e2b import Sandbox, SandboxException

from harness import namespaces, processes, wait_until
from harness.lifecycle import Counter, await_end, await_log, await_pause, detail, retime
from harness.node import stored

saves_memory = pytest.mark.runtimes("microvm", "gvisor")

BOOT_ID = "read id </proc/sys/kernel/random/boot_id; echo $id"


def node_has(cluster, folder):
    return stored(cluster.dir / "node", folder)


@saves_memory
@pytest.mark.timeout(600)
def test_memory_and_files_are_right_after_each_of_twenty_pauses(cluster, sandbox, runtime):
    counter = Counter(sandbox)
    files = {}
    for cycle in range(1, 21):
        files[name := f"file{cycle % 7}"] = os.urandom(8).hex()
        sandbox.files.write(f"work/{name}", files[name])
        if cycle % 3 == 0:
            sandbox.files.remove(f"work/{(victim := min(files))}")
            del files[victim]

        assert sandbox.pause()
        sandbox.connect()
        assert counter.next(sandbox) == cycle
        found = sandbox.files.list("work")
        assert {entry.name: sandbox.files.read(entry.path) for entry in found} == files
    assert not [name for name in node_has(cluster, "artifacts") if name.startswith("pause-")]


@saves_memory
def test_a_paused_sandbox_holds_no_process_and_outlasts_every_service(
    private_cluster, create_sandbox, runtime
):
    sandbox = create_sandbox()
    counter = Counter(sandbox)
    assert counter.next(sandbox) == 1
    sandbox.commands.run("echo kept >note; rm .bashrc")
    (record,) = private_cluster.dir.glob("node/instances/*/record.json")
    machine = json.loads(record.read_text())["pid"]

    sandbox.pause()
    wait_until(lambda: not node_has(private_cluster, "instances"), "the machine's removal")
    assert not processes.is_alive(machine)
    for service in ("node", "scheduler", "api", "postgres"):
        private_cluster.kill(service)

    sandbox.connect()
    assert counter.next(sandbox) == 2
    assert sandbox.files.read("note") == "kept\n"
    assert not sandbox.files.exists(".bashrc")


@pytest.mark.sanitize
def test_a_pause_keeps_listeners_and_shuts_out_clients(cluster, sandbox, runtime):
    fetch = "curl -s --retry 100 --retry-connrefused --retry-delay 1 localhost:8000/note"
    sandbox.files.write("note", "served")
    sandbox.commands.run("python3 -m http.server 8000", background=True, timeout=0).disconnect()
    assert sandbox.commands.run(fetch).stdout == "served"

    assert sandbox.pause()
    assert not sandbox.pause()
    paused = detail(cluster, sandbox.sandbox_id)
    assert (paused["state"], paused["pauseMode"]) == ("paused", "full")
    assert paused.get("frozen", False) == (runtime == "container")
    assert not sandbox.is_running()
    with pytest.raises(SandboxException):
        sandbox.commands.run("true")

    sandbox.connect()
    assert sandbox.commands.run(fetch).stdout == "served"


@pytest.mark.parametrize(("mode", "on_resume"), [("filesystem", "restore"), ("full", "reboot")])
def test_without_its_memory_a_sandbox_boots_anew_with_its_files(
    cluster, sandbox, runtime, mode, on_resume
):
    counter = Counter(sandbox)
    first_boot = sandbox.commands.run(f"echo unsynced >note; {BOOT_ID}").stdout
    sandbox.pause(mode=mode)
    assert detail(cluster, sandbox.sandbox_id)["pauseMode"] == mode

    sandbox.connect(on_resume=on_resume)
    assert not counter.is_in(sandbox)
    assert sandbox.files.read("note") == "unsynced\n"
    assert sandbox.commands.run(BOOT_ID).stdout != first_boot


@pytest.mark.parametrize("by", ["connect", "command"])
def test_twenty_callers_wake_one_sandbox_together(create_sandbox, runtime, by):
    sandbox = create_sandbox(lifecycle={"on_timeout": "pause", "auto_resume": True})
    counter = Counter(sandbox)
    assert counter.next(sandbox) == 1
    sandbox.pause()

    def call(number):
        caller = Sandbox.connect(sandbox.sandbox_id) if by == "connect" else sandbox
        return caller.commands.run(f"echo {number}").stdout

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(call, range(20))) == [f"{number}\n" for number in range(20)]
    assert counter.next(sandbox) == 2


@pytest.mark.parametrize("state", ["starting", "pausing", "paused"])
def test_kill_works_in_every_state(private_cluster, runtime, state):
    cluster = private_cluster

    def on_node():
        return node_has(cluster, "instances") + node_has(cluster, "artifacts")

    before = set(on_node())
    metadata = {"paddock.runtime": runtime, "paddock.name": "victim"}
    with ThreadPoolExecutor(1) as pool:
        body = {"templateID": "base", "metadata": metadata}
        pending = pool.submit(cluster.api.post, "/v2/sandboxes", json=body)
        wait_until(lambda: set(on_node()) - before, "the start to begin")
        if state != "starting":
            assert pending.result().status_code == 201
            started = set(on_node())
            pending = pool.submit(
                cluster.api.post, "/sandboxes/victim/pause", json={"memory": False}
            )
            wait_until(lambda: set(on_node()) - started, "the pause to begin")
        if state == "paused":
            assert pending.result().status_code == 204

        assert cluster.api.delete("/sandboxes/victim").status_code == 204
        assert set(on_node()) <= before
        assert pending.result().status_code in (201, 204, 404), pending.result().text
    assert cluster.sandbox_ids() == []


@contextmanager
def no_room_to_save(cluster):
    drafts = cluster.dir / "node/artifacts/.drafts"
    namespaces.run("mount", "-t", "tmpfs", "-o", "size=4k", "tmpfs", drafts)
    try:
        (drafts / "filler").write_bytes(bytes(4096))
        yield
    finally:
        namespaces.run("umount", "--lazy", drafts)


@pytest.mark.sanitize
def test_on_a_full_disk_a_pause_fails_and_a_deadline_freezes_until_it_can_save(
    cluster, sandbox, runtime
):
    counter = Counter(sandbox)
    keeps_memory = runtime != "container"
    with no_room_to_save(cluster):
        path = f"/sandboxes/{sandbox.sandbox_id}/pause"
        refused = cluster.api.post(path, json={"memory": keeps_memory})
        assert refused.status_code >= 500
        assert "still running" in refused.json()["message"]
        assert counter.next(sandbox) == 1

        action = "pause" if keeps_memory else "pause_disk"
        retime(cluster, sandbox.sandbox_id, timeout=1, on_timeout=action)
        frozen = await_pause(cluster, sandbox.sandbox_id)
        assert frozen["frozen"]
        assert "could not be saved" in frozen["detail"]
        assert "tried again" in await_log(cluster, sandbox.sandbox_id, "pause_failed")

    wait_until(lambda: "frozen" not in detail(cluster, sandbox.sandbox_id), "the retry", 60)
    assert "detail" not in detail(cluster, sandbox.sandbox_id)
    sandbox.connect()
    assert sandbox.files.exists("ask")
    assert not keeps_memory or counter.next(sandbox) == 2


@saves_memory
def test_an_image_that_cannot_be_restored_says_why_and_keeps_its_data(cluster, sandbox, runtime):
    counter = Counter(sandbox)
    assert counter.next(sandbox) == 1
    sandbox.pause()
    (manifest,) = cluster.dir.glob("node/artifacts/pause-*/manifest.json")
    original = manifest.read_text()
    manifest.write_text(json.dumps(json.loads(original) | {"format": 99}))

    with pytest.raises(SandboxException, match=r"cannot be restored.*format"):
        sandbox.connect()
    failed = detail(cluster, sandbox.sandbox_id)
    assert failed["state"] == "paused"
    assert "cannot be restored" in failed["detail"]

    manifest.write_text(original)
    sandbox.connect()
    assert counter.next(sandbox) == 2
    assert "detail" not in detail(cluster, sandbox.sandbox_id)


def reboot(cluster):
    """As near as a test can come: every process dies, and the records are of another boot."""
    cluster.stop()
    while pids := cluster.pids():
        for pid in pids:
            processes.kill(pid)
    for record in cluster.dir.glob("node/instances/*/record.json"):
        record.write_text(json.dumps(json.loads(record.read_text()) | {"boot_id": "earlier"}))
    cluster.start()


def test_after_a_reboot_paused_sandboxes_resume_and_running_ones_keep_their_disks_or_are_lost(
    private_cluster, create_sandbox, runtime
):
    paused, running = create_sandbox(), create_sandbox()
    counter = Counter(paused)
    assert counter.next(paused) == 1
    paused.pause(mode="filesystem" if runtime == "container" else "full")
    running.commands.run("echo kept >note; sync note .")
    reboot(private_cluster)

    paused.connect()
    assert paused.files.exists("ask")
    assert runtime == "container" or counter.next(paused) == 2
    if runtime == "gvisor":
        ended = await_end(private_cluster, running.sandbox_id)
        assert ended["endReason"] == "lost"
        assert "restarted" in ended["detail"]
    else:
        assert await_pause(private_cluster, running.sandbox_id)["pauseMode"] == "filesystem"
        assert running.connect().files.read("note") == "kept\n"
