"""Snapshots, forks and rollbacks, and the collection of what nothing refers to."""

import json
import time

import pytest
from e2b import Sandbox, SandboxException

from harness import wait_until
from harness.lifecycle import Counter, await_end, detail
from harness.node import stored

saves_memory = pytest.mark.runtimes("microvm", "gvisor")

RANDOM = "od -An -N16 -tx1 /dev/urandom"
# More of them than one sweep takes on.
SNAPSHOTS_ON_A_SILENT_NODE = """
WITH node AS (INSERT INTO nodes (id, region, credential_hash, control_url, stream_address)
  VALUES ('silent', 'local', '', %s, '')),
snapshot AS (INSERT INTO artifacts (id, tenant_id, region, kind, state)
  SELECT '0' || n, id, 'local', 'snapshot', 'ready' FROM tenants, generate_series(1, 150) n
  WHERE id <> 'system' RETURNING id, tenant_id, region)
INSERT INTO artifact_copies (artifact_id, tenant_id, region, node_id)
SELECT *, 'silent' FROM snapshot
"""


def roll_back(cluster, sandbox, snapshot_id):
    path = f"/sandboxes/{sandbox.sandbox_id}/rollback"
    return cluster.api.post(path, json={"snapshotID": snapshot_id})


def newest_manifest(cluster):
    manifests = cluster.dir.glob("node/artifacts/*/manifest.json")
    return max(manifests, key=lambda path: path.stat().st_mtime_ns)


@saves_memory
@pytest.mark.sanitize
def test_forks_begin_as_their_parent_and_then_diverge(cluster, sandbox, runtime):
    counter = Counter(sandbox)
    assert counter.next(sandbox) == 1
    sandbox.files.write("note", "parent")
    family = [sandbox, *sandbox.fork(count=2, timeout=300)]

    assert len({member.commands.run(RANDOM).stdout for member in family}) == 3
    details = [detail(cluster, member.sandbox_id) for member in family]
    assert len({each["envdAccessToken"] for each in details}) == 3
    for member in family:
        assert counter.next(member) == 2
        assert member.files.read("note") == "parent"
        member.files.write("note", member.sandbox_id)

        before = time.time()
        clock, own_id = member.commands.run("echo $EPOCHREALTIME $E2B_SANDBOX_ID").stdout.split()
        assert before - 1 < float(clock) < time.time() + 1
        assert own_id == member.sandbox_id
    assert [member.files.read("note") for member in family] == [
        each["sandboxID"] for each in details
    ]

    sandbox.kill()
    assert counter.next(family[1]) == 3


def test_a_streaming_command_goes_on_unbroken_through_snapshots(sandbox, runtime):
    def await_output():
        sandbox.files.remove("printed")
        wait_until(lambda: sandbox.files.exists("printed"), "the command to print")

    loop = "until [ -e stop ]; do echo $((++n)); >printed; read -t 0.005 <> <(:); done"
    command = sandbox.commands.run(f"{loop}; echo end $n", background=True, timeout=0)
    await_output()
    for mode in (None, "filesystem"):
        sandbox.create_snapshot(mode=mode)
        await_output()
    sandbox.files.write("stop", "")

    *lines, last = command.wait().stdout.splitlines()
    assert lines == [str(number) for number in range(1, len(lines) + 1)]
    assert last == f"end {len(lines)}"


def test_a_named_snapshot_outlives_its_sandbox_and_serves_as_a_template(cluster, sandbox, runtime):
    counter = Counter(sandbox)
    assert counter.next(sandbox) == 1
    snapshot = sandbox.create_snapshot(f"prepared-{runtime}")
    assert [each.snapshot_id for each in sandbox.list_snapshots().next_items()] == [
        snapshot.snapshot_id
    ]
    sandbox.kill()

    copy = Sandbox.create(f"prepared-{runtime}")
    assert detail(cluster, copy.sandbox_id)["runtime"] == runtime
    assert counter.is_in(copy) == (runtime != "container")

    assert Sandbox.delete_snapshot(snapshot.snapshot_id)
    assert not Sandbox.delete_snapshot(snapshot.snapshot_id)
    assert copy.files.exists("ask")
    with pytest.raises(SandboxException, match=f"prepared-{runtime}"):
        Sandbox.create(f"prepared-{runtime}")


def test_a_snapshot_of_a_paused_sandbox_leaves_it_paused(cluster, sandbox, runtime):
    counter = Counter(sandbox)
    assert counter.next(sandbox) == 1
    sandbox.pause()
    copy = Sandbox.create(sandbox.create_snapshot(mode="filesystem").snapshot_id)
    assert copy.files.exists("ask")
    assert not counter.is_in(copy)

    assert detail(cluster, sandbox.sandbox_id)["state"] == "paused"
    assert counter.next(sandbox.connect()) == 2


@pytest.mark.sanitize
def test_a_rollback_restores_the_snapshot_under_the_same_id_and_token(cluster, sandbox, runtime):
    counter = Counter(sandbox)
    assert counter.next(sandbox) == 1
    sandbox.files.write("note", "early")
    snapshot = sandbox.create_snapshot()

    for is_paused in (False, True):
        sandbox.commands.run("echo late >note; >extra")
        if is_paused:
            sandbox.pause()
        response = roll_back(cluster, sandbox, snapshot.snapshot_id)
        assert response.status_code == 200, response.text
        assert response.json()["state"] == "running"
        assert sandbox.files.read("note") == "early"
        assert not sandbox.files.exists("extra")
        assert runtime == "container" or counter.next(sandbox) == 2
    assert len(cluster.instances()) == 1


def test_a_damaged_snapshot_fails_clearly_and_harms_nothing(
    cluster, sandbox, other_tenant, runtime
):
    counter = Counter(sandbox)
    snapshot_id = sandbox.create_snapshot().snapshot_id
    manifest = newest_manifest(cluster)
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    files = sorted(manifest.parent.iterdir())
    assert counter.next(sandbox) == 1

    assert "format" in roll_back(cluster, sandbox, snapshot_id).json()["message"]
    assert roll_back(cluster, sandbox, "missing").status_code == 404
    assert counter.next(sandbox) == 2

    with pytest.raises(SandboxException, match="format"):
        Sandbox.create(snapshot_id)
    failed = cluster.api.get("/v2/sandboxes", params={"state": "ended"}).json()[0]
    assert await_end(cluster, failed["sandboxID"])["endReason"] == "failed"
    assert sorted(manifest.parent.iterdir()) == files
    assert other_tenant.post("/v2/sandboxes", json={"templateID": snapshot_id}).status_code == 404


def test_storage_is_collected_once_nothing_refers_to_it(new_cluster, use_cluster):
    cluster = new_cluster()
    cluster.base_env["PADDOCK_ARTIFACT_GRACE"] = "1s"
    use_cluster(cluster.start())
    cluster.sql(SNAPSHOTS_ON_A_SILENT_NODE, f"unix:{cluster.dir}/nobody")

    def artifacts():
        return set(stored(cluster.dir / "node", "artifacts"))

    sandbox = Sandbox.create()
    sandbox.files.write("note", "first")
    sandbox.create_snapshot("kept")
    kept = artifacts()
    sandbox.create_snapshot("moved")
    replaced = artifacts() - kept
    sandbox.files.write("note", "second")
    moved = sandbox.create_snapshot("moved")
    wait_until(lambda: not artifacts() & replaced, "the replaced snapshot to go")

    copy = Sandbox.create("moved")
    (fork,) = sandbox.fork(timeout=300)
    Sandbox.delete_snapshot(moved.snapshot_id)
    copy.pause()
    sandbox.kill()
    fork.kill()
    assert copy.connect().files.read("note") == "second"

    copy.kill()
    wait_until(lambda: artifacts() == kept, "all but the named snapshot to go")
    assert Sandbox.create("kept").files.read("note") == "first"
