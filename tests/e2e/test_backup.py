"""Backups of `paddock up` and of a fleet, by the commands of docs/backup.md."""

import json
import os
import re
import shutil
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2b import Sandbox

from harness import belongings, wait_until
from harness.belongings import succeed
from harness.lifecycle import Counter, await_end, detail
from harness.manual import blocks
from harness.node import stored
from harness.slim_cache import slim_cache

pytestmark = pytest.mark.timeout(400)

PAGE = [block.text for block in blocks("docs/backup.md") if block.language == "sh"]
BACK_UP, RESTORE, BACK_UP_FLEET, EXPORT_NODE, RESTORE_FLEET = PAGE
FILE = "paddock.tar.zst"
ANOTHER_SECRET = "5" * 64


def shell(script, folder, env):
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=env, text=True, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def machine(new_cluster):
    """Makes a stopped cluster with a cache of its own, whose `base` is like no other's."""

    def make(*flags):
        cluster = new_cluster(*flags)
        _, cache = slim_cache(cluster.home / "cache")
        cluster.base_env |= {"PADDOCK_CACHE_DIR": cache, "PADDOCK_DIR": str(cluster.dir)}
        return cluster

    return make


def refusal(cluster, *arguments):
    done = cluster.cli(*arguments, env=cluster.base_env)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done
    return done.stderr


@pytest.mark.sanitize
def test_a_backup_works_on_another_machine(machine, use_cluster, runtime, tmp_path):
    old = use_cluster(machine("--runtime", runtime).start())
    has_memory = runtime != "container"
    things = belongings.acquire(old, tmp_path, *([] if has_memory else ["--disk-only"]))
    running = Sandbox.connect(old.create(type="small")["sandboxID"])
    counter = Counter(running)
    assert counter.next(running) == 1
    snapshot = running.create_snapshot().snapshot_id

    shell(BACK_UP, tmp_path, old.base_env)
    assert stat.S_IMODE((tmp_path / FILE).stat().st_mode) == 0o600
    assert not [*old.dir.glob("backup*"), *old.dir.glob("node/export"), *tmp_path.glob(f"{FILE}.*")]
    dump = shell(
        f"tar -xOf {FILE} ./database.dump | pg_restore -f -", tmp_path, old.base_env
    ).stdout
    assert things["paused"] in dump
    assert things["private"] not in dump
    assert things["private"].encode().hex() not in dump

    new = machine("--runtime", runtime)
    shell(RESTORE, tmp_path, new.base_env)
    new.start()
    assert (new.dir / "tls/ca.pem").read_text() == (old.dir / "tls/ca.pem").read_text()
    lost = await_end(new, running.sandbox_id)
    assert (lost["endReason"], "when the backup was made" in json.dumps(lost)) == ("lost", True)
    assert counter.next(running) == 2  # the copy has left the original's machines alone

    old.down()
    shutil.rmtree(old.dir)
    shutil.rmtree(old.home / "cache")
    belongings.check(use_cluster(new), things)
    if has_memory:
        assert counter.next(Sandbox.create(snapshot)) == 2


def test_a_node_that_is_ahead_of_the_restored_database_destroys_nothing(machine, tmp_path):
    cluster = machine("--runtime", "container").start()
    resumed, doomed = (cluster.create(type="small")["sandboxID"] for _ in range(2))
    unwanted = succeed(cluster, "snapshot", "create", doomed)
    succeed(cluster, "pause", resumed, "--disk-only")

    # The backup catches a start on its way, and is restored long after its deadline.
    with ThreadPoolExecutor() as threads:
        with cluster.frozen("node"):
            late = threads.submit(cluster.create, type="small")
            sent = "SELECT id FROM operations WHERE kind = 'start' AND state = 'sent'"
            (operation,) = wait_until(lambda: cluster.sql(sent), "the start to be sent")
            move = "UPDATE operations SET deadline_at = deadline_at + %s::interval WHERE id = %s"
            with cluster.frozen("scheduler"):
                cluster.sql(move, "-1 day", operation["id"])
                shell(BACK_UP, tmp_path, cluster.base_env)
                cluster.sql(move, "1 day", operation["id"])
        caught = late.result()["sandboxID"]

    succeed(cluster, "resume", resumed)
    for each in (resumed, caught):
        succeed(cluster, "exec", each, "echo later >/workspace/note")
    newer, newer_paused = (cluster.create(type="small")["sandboxID"] for _ in range(2))
    succeed(cluster, "snapshot", "create", newer)
    succeed(cluster, "pause", newer_paused, "--disk-only")
    succeed(cluster, "kill", doomed)
    wait_until(lambda: len(cluster.instances()) == 3, "the spent machines to go")
    machines, artifacts = cluster.instances(), stored(cluster.dir / "node", "artifacts")
    assert len(artifacts) == 3

    assert "already running" in refusal(cluster, "restore", str(tmp_path / FILE))
    assert cluster.stop() == 0
    assert "never replaces" in refusal(cluster, "restore", str(tmp_path / FILE))
    shutil.rmtree(cluster.dir / "postgres")
    assert "node stays as it is" in shell(RESTORE, tmp_path, cluster.base_env).stderr
    cluster.base_env["PADDOCK_ARTIFACT_GRACE"] = "1s"
    cluster.start()

    for each in (resumed, caught):
        assert succeed(cluster, "exec", each, "cat /workspace/note") == "later"
    assert await_end(cluster, doomed)["endReason"] in ("lost", "killed")
    (node,) = cluster.api.get("/nodes").json()
    listed = succeed(cluster, "node", "get", node["name"])
    assert (node["quarantined"], newer in listed, newer_paused in listed) == (2, True, True)
    assert (
        '\npaddock_region_quarantined_sandboxes{region="local"} 2\n'
        in cluster.api.get("/metrics").text
    )

    # Once this is gone, collection has had its chance at the rest.
    succeed(cluster, "snapshot", "delete", unwanted)
    wait_until(lambda: len(stored(cluster.dir / "node", "artifacts")) == 2, "a collection")
    assert set(stored(cluster.dir / "node", "artifacts")) < set(artifacts)
    assert cluster.instances() == machines


def test_a_lost_nodes_folder_comes_back_beside_the_present_database(machine, tmp_path):
    cluster = machine("--runtime", "container").start()

    def paused():
        sandbox_id = cluster.create(type="small")["sandboxID"]
        succeed(cluster, "exec", sandbox_id, "echo saved >/workspace/note")
        snapshot = succeed(cluster, "snapshot", "create", sandbox_id)
        succeed(cluster, "pause", sandbox_id, "--disk-only")
        return sandbox_id, snapshot

    saved, saved_snapshot = paused()
    shell(BACK_UP, tmp_path, cluster.base_env)
    later, later_snapshot = paused()
    await_end(cluster, cluster.create(type="small", timeout=1)["sandboxID"])
    succeed(cluster, "key", "create", "--name", "later", "--preset", "sandbox")
    assert cluster.stop() == 0
    node = cluster.dir / "node"
    shell(f"paddock-node purge --dir {node}; rm -r {node}", tmp_path, cluster.base_env)

    shell(f"tar -xf {FILE} -C {cluster.dir} ./node", tmp_path, cluster.base_env)
    cluster.start()
    assert await_end(cluster, later)["endReason"] == "lost"
    assert cluster.cli("create", later_snapshot).returncode == 1
    assert "later" in succeed(cluster, "key", "list")
    succeed(cluster, "resume", saved)
    for each in (saved, succeed(cluster, "create", saved_snapshot)):
        assert succeed(cluster, "exec", each, "cat /workspace/note") == "saved"

    # The node's reports arrive, though the database has seen later ones of its journal.
    succeed(cluster, "lifecycle", saved, "--timeout", "1", "--on-timeout", "kill")
    assert await_end(cluster, saved)["endReason"] == "timeout"


@pytest.mark.sanitize
def test_a_wrong_or_missing_key_and_a_bad_file_are_refused(machine, tmp_path):
    old = machine().start()
    assert old.stop() == 0
    shell(BACK_UP, tmp_path, old.base_env)
    assert "is no cluster's folder" in refusal(old, "backup", "x", "--dir", str(tmp_path))
    assert "give the --dir" in refusal(old, "backup", "x", "--dir", str(tmp_path / "missing"))
    assert "No such file" in refusal(old, "backup", str(tmp_path / "missing/x"))

    new = machine()
    changed = tmp_path / "changed"

    def refusal_of(change):
        repack = (
            f"mkdir x; cd x; tar -xf ../{FILE}; {change}; tar --zstd -cf ../changed .; rm -r ../x"
        )
        shell(repack, tmp_path, old.base_env)
        return refusal(new, "restore", str(changed))

    assert "lacks secrets/secret" in refusal_of("rm secrets/secret")
    assert "--secret is not the one" in refusal_of(f"echo {ANOTHER_SECRET} >secrets/secret")
    assert "is no backup" in refusal_of("rm backup.json")
    newer = refusal_of("""echo '{"format": 2, "version": "9.0"}' >backup.json""")
    assert "has format 2, from Paddock 9.0" in newer
    whole = (tmp_path / FILE).read_bytes()
    for damaged in (whole[:-9], whole[:999] + bytes([whole[999] ^ 1]) + whole[1000:], b"text"):
        changed.write_bytes(damaged)
        assert "damaged, or is none" in refusal(new, "restore", str(changed))
    assert sorted(path.name for path in new.dir.iterdir()) == ["log", "run", "secrets", "tls"]
    assert not any((new.dir / "secrets").iterdir())
    (new.dir / "secrets/secret").write_text(ANOTHER_SECRET)
    assert "another secret than the backup" in refusal(new, "restore", str(tmp_path / FILE))

    secret = old.dir / "secrets/secret"
    secret.write_text(ANOTHER_SECRET)
    assert "--secret is not the one" in refusal(old, *old.up_command()[1:])
    secret.unlink()
    assert "secret is missing" in refusal(old, *old.up_command()[1:])
    assert not secret.exists()
    shell(f"tar -xf {FILE} -C {old.dir} ./secrets/secret", tmp_path, old.base_env)
    assert old.start().api.get("/keys").status_code == 200


def test_a_sandbox_that_pauses_and_resumes_meanwhile_is_saved_whole_or_not_at_all(
    machine, tmp_path
):
    cluster = machine("--runtime", "container").start()
    sandbox_id = cluster.create(type="small")["sandboxID"]
    copy = tmp_path / "copy"

    def export():
        """Returns how many pause images the copy has."""
        shell(
            f"paddock-node export --to {copy}",
            tmp_path,
            cluster.base_env | {"PADDOCK_DIR": f"{cluster.dir}/node"},
        )
        named = re.findall(rb"pause-[a-z0-9]{20}", (copy / "sandboxes" / sandbox_id).read_bytes())
        images = {path.name: sorted(os.listdir(path)) for path in copy.glob("artifacts/pause-*")}
        assert images == {name.decode(): ["disk.img", "manifest.json"] for name in named}
        shutil.rmtree(copy)
        return len(images)

    def churn():
        for _ in range(8):
            succeed(cluster, "pause", sandbox_id, "--disk-only")
            succeed(cluster, "resume", sandbox_id)
        succeed(cluster, "pause", sandbox_id, "--disk-only")

    assert export() == 0
    with ThreadPoolExecutor() as threads:
        churning = threads.submit(churn)
        while not churning.done():
            export()
        churning.result()
    assert export() == 1


def test_a_database_that_is_not_ours_is_left_out(machine, fleet, tmp_path):
    fleet.start_database()
    flags = ("--database-url", fleet.database.url, "--runtime", "container")
    old = machine(*flags).start()
    snapshot = succeed(old, "snapshot", "create", old.create(type="small")["sandboxID"])
    assert "holds no database" in shell(BACK_UP, tmp_path, old.base_env).stderr
    old.down()

    # Only a node's folder is spared: not one that was made ready for it.
    new = machine(*flags)
    (new.dir / "node/lost+found").mkdir(parents=True)
    assert "is no node's folder" in refusal(new, "restore", str(tmp_path / FILE))
    (new.dir / "node/lost+found").rmdir()
    assert "holds no database" in shell(RESTORE, tmp_path, new.base_env).stderr
    succeed(new.start(), "create", snapshot)
    assert not (new.dir / "postgres").exists()
    new.down()


def test_a_database_that_the_cluster_has_left_is_not_taken_for_its_own(machine, fleet, tmp_path):
    fleet.start_database()
    cluster = machine("--runtime", "container").start()
    assert "holds no database" not in shell(BACK_UP, tmp_path, cluster.base_env).stderr
    cluster.down()
    moved = machine("--database-url", fleet.database.url, "--runtime", "container")
    moved.dir.mkdir(exist_ok=True)
    for kept in ("postgres", "secrets"):
        (cluster.dir / kept).rename(moved.dir / kept)
    moved.start().down()
    assert "holds no database" in shell(BACK_UP, tmp_path, moved.base_env).stderr


def test_a_fleet_comes_back_from_a_backup_alone(fleet, tmp_path):
    etc, store = tmp_path / "etc", fleet.home / "store"
    etc.mkdir()
    store.mkdir()
    fleet.runtime = "gvisor"  # whose memory can be stored
    fleet.start()
    fleet.add_api()
    fleet.add_scheduler()
    sharing = fleet.add_node("--storage", str(store), *slim_cache(fleet.home / "cache0"))
    things = belongings.acquire(fleet, tmp_path)
    lone = fleet.add_node(*slim_cache(fleet.home / "cache1"))
    of_lone = fleet.create_on(lone)
    fleet.run(of_lone, "echo alone >/workspace/note")
    succeed(fleet, "pause", of_lone)
    succeed(fleet, "node", "cordon", lone.name)
    wait_until(lambda: detail(fleet, things["paused"])["safeFromNodeLoss"], "the upload", 120)
    whole = "SELECT name FROM templates JOIN whole_artifacts a ON a.id = artifact_id"
    wanted = {"tools", "before"}
    wait_until(lambda: wanted <= {row["name"] for row in fleet.sql(whole)}, "the uploads", 120)

    def run(script):
        paths = {"/etc/paddock": etc, "/srv": fleet.home, "/var/lib/paddock/node": lone.dir}
        for shown, real in paths.items():
            script = script.replace(shown, str(real))
        shell(script, tmp_path, fleet.base_env | {"PADDOCK_CACHE_DIR": f"{fleet.home}/cache1"})

    (etc / "database").write_text(f"{fleet.database.url}\n")
    (etc / "secret").write_text(f"{fleet.secret}\n")
    run(BACK_UP_FLEET)
    run(EXPORT_NODE)
    survivor = fleet.add_node(*slim_cache(fleet.home / "own-cache"))
    newer = fleet.create_on(survivor)

    for service in (*fleet.apis, *fleet.schedulers, sharing, lone, fleet.database.primary):
        assert service.stop() == 0
    for node in (sharing, lone):
        assert node.spawn("purge", "--dir", str(node.dir)).wait() == 0
    for lost in (
        store,
        sharing.dir,
        lone.dir,
        *fleet.home.glob("cache*"),
        fleet.home / "postgres0",
    ):
        shutil.rmtree(lost)
    (etc / "secret").unlink()

    fleet.start_database(first=1)
    (etc / "database").write_text(f"{fleet.database.url}\n")

    def refusal(*flags):
        command = ["paddock-api", "restored", "--database-url", f"@{etc}/database", *flags]
        done = subprocess.run(command, env=fleet.base_env, text=True, capture_output=True)
        assert done.returncode != 0
        return done.stderr

    assert "load the backup into it first" in refusal("--secret", fleet.secret)
    run(RESTORE_FLEET)
    assert "--secret or PADDOCK_SECRET is required" in refusal()
    assert "--secret is not the one" in refusal("--secret", ANOTHER_SECRET)
    mistyped = ("--secret", fleet.secret, "--old-storage", "/a", "--new-storage", "/b")
    assert f"they had {fleet.home}/new-store" in refusal(*mistyped)

    fleet.secret = (etc / "secret").read_text()
    fleet.apis.clear()
    fleet.add_api(name="new-api")
    fleet.add_scheduler(name="new-scheduler")
    empty_cache = slim_cache(fleet.home / "cache2", with_base=False)
    fleet.add_node("--storage", f"{fleet.home}/new-store", *empty_cache)
    succeed(fleet, "node", "remove", "--force", sharing.name)
    belongings.check(fleet, things)

    (tmp_path / "backup/node").rename(lone.dir)
    lone.arguments += ["--join", fleet.apis[0].secure_url, *empty_cache]
    lone.start()
    succeed(fleet, "resume", of_lone)
    assert fleet.run(of_lone, "cat /workspace/note") == "alone\n"

    # This one joined after the backup, and has run all along.
    machines = survivor.instances
    survivor.arguments += ["--join", fleet.apis[0].secure_url, "--join-token", fleet.token()]
    survivor.restart()
    assert newer in succeed(fleet, "node", "get", survivor.name)
    assert (fleet.describe(survivor)["quarantined"], survivor.instances) == (1, machines)
