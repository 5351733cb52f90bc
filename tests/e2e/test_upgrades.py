"""What earlier releases have stored is opened; what a later one has is refused, and left alone.

Other files have the rest of the second half: manifests in test_pause.py and test_snapshot.py,
bundles in test_recover.py, backups in test_backup.py and logins in test_login.py.
"""

import hashlib
import json
import shutil
import struct
import subprocess
from contextlib import contextmanager

import pytest

from harness import belongings, wait_until
from harness.belongings import succeed
from harness.fixtures import RELEASES, VERSION, is_ready, migration_checksums, second_node
from harness.namespaces import run
from harness.node import RUNNING, stored
from harness.paths import CACHE
from harness.slim_cache import slim_cache

FOR_EVER = "36500d"
PROTOBUF_FORMAT_99 = b"\x08\x63"  # field 1, of which the last counts

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def add_template(cache, name, manifest):
    """On the root of `base`. Its manifest is all that the API reads."""
    folder = cache / "artifacts" / json.loads(manifest)["id"]
    folder.mkdir()
    (folder / "root.erofs").hardlink_to(cache / "templates/base/root.erofs")
    (folder / "manifest.json").write_text(manifest)
    (cache / "templates" / name).symlink_to(folder)


# Earlier releases


def test_this_release_has_its_fixtures():
    assert VERSION in [folder.name for folder in RELEASES], "see docs/upgrades.md"


@each_release
def test_released_migrations_never_change(release):
    released = (release / "migrations.sha256").read_text().splitlines()
    assert len(released) >= 13
    assert migration_checksums()[: len(released)] == released


def test_migrations_are_numbered_without_gap_or_repeat():
    numbers = [int(line.split()[1][:4]) for line in migration_checksums()]
    assert numbers == list(range(1, len(numbers) + 1))


@each_release
@pytest.mark.sanitize
def test_the_cluster_of_a_release_is_restored_migrated_and_used(release, new_cluster):
    things = json.loads((release / "belongings.json").read_text())
    cluster = new_cluster("--runtime", "container")
    cache = cluster.home / "cache"
    slim_cache(cache, image_id=things["image"])
    add_template(cache, "code", (release / "code-manifest.json").read_text())
    cluster.base_env["PADDOCK_CACHE_DIR"] = str(cache)
    for setting in ("HISTORY", "AUDIT_RETENTION", "USAGE_RETENTION"):
        cluster.base_env[f"PADDOCK_{setting}"] = FOR_EVER
    succeed(cluster, "restore", str(release / "backup.tar.zst"), "--dir", str(cluster.dir))
    cluster.start()

    applied = cluster.sql("SELECT name FROM schema_migrations ORDER BY version")
    assert [f"{row['name']}.sql" for row in applied] == [
        x.split()[1] for x in migration_checksums()
    ]
    assert "owner=nobody" in succeed(cluster, "policy", "list")
    assert "python" in succeed(cluster, "languages")
    belongings.check(cluster, things)

    login = json.loads((release / "login.json").read_text())
    saved = cluster.home / ".config/paddock/login.json"
    saved.parent.mkdir(parents=True)
    saved.write_text((release / "login.json").read_text().replace(login["url"], cluster.url))
    # With the reader's key in place of the first, which `up` would supply by itself.
    saved.write_text(saved.read_text().replace(login["apiKey"], things["keys"]["reader"]))
    assert things["paused"] in cluster.cli("list", env=cluster.base_env).stdout
    assert "lacks" in cluster.cli("kill", "kept", env=cluster.base_env).stderr

    folder = cluster.home / "second"
    folder.mkdir()
    shutil.copy(release / "enrolment.json", folder)
    with second_node(cluster, folder) as node:
        try:
            wait_until(lambda: is_ready(cluster, "second"), "its node to be known again", 120)
        finally:
            node.terminate()
    run(cluster.bin / "paddock-node", "purge", "--dir", folder)


@each_release
def test_the_bundle_of_a_release_is_restored(release, new_cluster, tmp_path):
    succeed(
        new_cluster(), "recover", "--restore", str(release / "work.bundle"), str(tmp_path / "out")
    )
    app = tmp_path / "out/workspace/app"
    shown = subprocess.check_output(
        ["git", "-C", app, "show", "main:file", "stash:file"], text=True
    )
    assert shown == "one\nstashed\n"
    assert [(app / name).read_text() for name in ("file", "../loose")] == ["dirty\n", "loose\n"]


# Later releases


def test_a_newer_schema_is_refused_and_left_alone(fleet):
    fleet.start()
    fleet.sql("INSERT INTO schema_migrations (version, name) VALUES (9999, 'of a later release')")
    words = "the database has schema 9999 but this release knows only up to"

    def dump():
        text = subprocess.check_output(["pg_dump", "--dbname", fleet.database.url], text=True)
        return [line for line in text.splitlines() if "restrict " not in line]  # a random key

    before = dump()
    api, scheduler = fleet.add_api(wait=False), fleet.add_scheduler(wait=False)
    assert api.process.wait(60) == 1
    assert words in api.log.read_text()
    wait_until(lambda: words in scheduler.log.read_text(), "the scheduler to refuse")
    env = fleet.base_env | {
        "PADDOCK_DATABASE_URL": fleet.database.url,
        "PADDOCK_SECRET": fleet.secret,
    }
    for verb in (["bootstrap", "--api-key", "e2b_" + "7" * 40], ["restored"]):
        done = subprocess.run(["paddock-api", *verb], env=env, text=True, capture_output=True)
        assert (done.returncode, words in done.stderr) == (1, True)
    assert dump() == before


def with_newer_json(text):
    return json.dumps(json.loads(text) | {"format": 99}).encode()


def with_newer_slots(content):
    """See node/agent/slots.c and seal.c."""
    size = len(content) // 2
    number, length = struct.unpack_from(">QI", content, 16)
    value = content[28 : 28 + length] + PROTOBUF_FORMAT_99
    sealed = struct.pack(">QI", number + 2, len(value)) + value
    slot = hashlib.blake2b(sealed, digest_size=16).digest() + sealed
    return slot.ljust(size, b"\0") + content[size:]


@contextmanager
def replaced(path, content):
    original = path.read_bytes() if path.exists() else None
    path.write_bytes(content)
    try:
        yield
    finally:
        path.write_bytes(original) if original else path.unlink()


@pytest.mark.sanitize
def test_a_node_refuses_each_newer_record_and_its_sandbox_runs_on(node, tmp_path):
    sandbox_id = node.create()
    node.run(sandbox_id, "echo here >/tmp/mark")
    node.stop()
    (machine,) = node.dir.glob("instances/*/record.json")
    record, identity = node.dir / "sandboxes" / sandbox_id, node.dir / "identity"

    def contents():
        patterns = ["format", "identity", "*.json", "journal*", "sandboxes/*", "builds/*"]
        return {path: path.read_bytes() for each in patterns for path in node.dir.glob(each)} | {
            machine: machine.read_bytes()
        }

    def expect_refusal(path, content, *arguments):
        with replaced(path, content):
            before = contents()
            command = [node.program, *arguments, "--dir", node.dir]
            done = subprocess.run(
                command, env=node.base_env, text=True, capture_output=True, timeout=60
            )
            assert done.returncode == 1, done.stderr
            named = node.dir.name if path.name == "format" else path.name
            assert f"{named} has format 99, and this version reads up to 1" in done.stderr
            assert contents() == before

    serve = ["--id", "lone", "--credential", "x", "--runtime", node.runtime]
    serve += ["--control", f"ipc://{node.home}/control", "--stream", f"unix:{node.home}/stream"]
    for arguments in (serve, ["purge"], ["export", "--to", tmp_path / "copy"]):
        expect_refusal(node.dir / "format", b"99\n", *arguments)
    expect_refusal(identity, with_newer_slots(identity.read_bytes()), *serve)
    expect_refusal(record, with_newer_slots(record.read_bytes()), *serve)
    expect_refusal(machine, with_newer_json(machine.read_text()), *serve)
    expect_refusal(node.dir / "builds/later", PROTOBUF_FORMAT_99, *serve)
    expect_refusal(node.dir / "enrolment.json", b'{"format": 99}', "--join", "http://127.0.0.1:9")

    node.start()
    assert node.states() == {sandbox_id: RUNNING}
    assert node.run(sandbox_id, "cat /tmp/mark") == "here\n"


def test_a_newer_index_and_a_newer_table_of_languages_are_refused(new_cluster, tmp_path):
    cluster, cache = new_cluster("--runtime", "container"), tmp_path / "cache"
    slim_cache(cache)
    code = json.loads((CACHE / "templates/code/manifest.json").read_text())
    code["env"] = ['PADDOCK_LANGUAGES={"format": 99}']
    add_template(cache, "code", json.dumps(code))
    store = tmp_path / "store"
    store.mkdir()
    cluster.base_env |= {"PADDOCK_CACHE_DIR": str(cache), "PADDOCK_STORAGE": str(store)}
    cluster.start()
    assert "newer than this API: upgrade" in cluster.cli("languages").stderr

    snapshot = succeed(cluster, "snapshot", "create", cluster.create(type="small")["sandboxID"])
    (artifact,) = stored(cluster.dir / "node", "artifacts")
    whole = "SELECT is_damaged FROM whole_artifacts WHERE id = %s"
    wait_until(lambda: cluster.sql(whole, artifact), "the upload", 120)
    shutil.rmtree(cluster.dir / "node/artifacts" / artifact)
    (index,) = store.glob(f"*/local/{artifact}/index")
    body = with_newer_json(index.read_text().partition("\n")[2])
    newer = hashlib.blake2b(body, digest_size=32).hexdigest().encode() + b"\n" + body

    with replaced(index, newer):
        assert "format 99 and this node reads up to 1" in cluster.cli("create", snapshot).stderr
        assert (cluster.sql(whole, artifact), index.read_bytes()) == (
            [{"is_damaged": False}],
            newer,
        )
    succeed(cluster, "create", snapshot)
