"""Many clients at once through every threaded part, mainly for TSan to watch."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2b import Sandbox

from harness import wait_until
from harness.lifecycle import await_end, await_pause

pytestmark = [pytest.mark.threads, pytest.mark.sanitize]

SERVER = "python3 -um http.server 8000"


def works(cluster, sandbox):
    data = os.urandom(1 << 20)
    sandbox.files.write("data", data)
    assert sandbox.files.read("data", format="bytes") == data
    next(iter(sandbox.commands.run(SERVER, background=True)))
    assert cluster.visit(f"http://{sandbox.get_host(8000)}/data").content == data
    assert sandbox.get_metrics()
    assert "data" in str(
        cluster.mcp.call("sandbox_exec", sandbox_id=sandbox.sandbox_id, command="ls")
    )


def is_saved_and_restored(cluster, sandbox):
    sandbox.files.write("note", "kept")
    snapshot = sandbox.create_snapshot()
    sandbox.pause()
    assert sandbox.connect().files.read("note") == "kept"
    assert Sandbox.create(snapshot.snapshot_id).files.read("note") == "kept"


def runs_out(cluster, sandbox):
    route = f"/sandboxes/{sandbox.sandbox_id}/lifecycle"
    cluster.api.patch(route, json={"timeout": 1, "on_timeout": "pause"}).raise_for_status()
    await_pause(cluster, sandbox.sandbox_id)
    cluster.api.patch(route, json={"paused_retention_seconds": 1}).raise_for_status()
    assert await_end(cluster, sandbox.sandbox_id)["endReason"] == "retention"


def loses_its_key(cluster, sandbox):
    key = cluster.new_key("sandbox")
    command = Sandbox.connect(sandbox.sandbox_id, api_key=key["key"]).commands.run(
        "sleep 900", background=True
    )
    cluster.api.delete(f"/keys/{key['keyID']}").raise_for_status()
    with pytest.raises(Exception, match=r"."):
        command.wait()


def is_shared(cluster, sandbox):
    with ThreadPoolExecutor(4) as pool:
        echoed = pool.map(lambda number: sandbox.commands.run(f"echo {number}").stdout, range(24))
        assert list(map(int, echoed)) == list(range(24))


def test_sandboxes_live_different_lives_at_once(cluster):
    def live(life):
        with Sandbox.create() as sandbox:
            life(cluster, sandbox)

    lives = [works, is_saved_and_restored, runs_out, loses_its_key, is_shared] * 2
    with ThreadPoolExecutor(len(lives)) as pool:
        pending = [pool.submit(live, life) for life in lives]

        def is_over():
            cluster.api.get("/nodes").raise_for_status()
            return cluster.is_ready() and all(each.done() for each in pending)

        wait_until(is_over, "every life to end", 170)
        for each in pending:
            each.result()
