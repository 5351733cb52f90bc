"""Templates, snapshots and paused sandboxes in an object store, and the moves that it allows."""

import hashlib
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from e2b import Sandbox

from harness import wait_until
from harness.images import write_layout
from harness.lifecycle import Counter, await_pause, detail
from harness.slim_cache import slim_cache
from harness.waiting import PATIENCE_S

pytestmark = pytest.mark.timeout(400)

SERVER = """socat TCP-LISTEN:8000,fork,reuseaddr SYSTEM:'cat /tmp/reply; sleep 1' 2>/dev/null"""
REPLY = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nhi"


@pytest.fixture
def start(fleet, use_cluster):
    """Two nodes that share a store. Only the first has a template of its own."""

    def start(*scheduler_flags, s3=False, runtime="gvisor", node_flags=()):
        fleet.runtime = runtime
        fleet.start()
        fleet.add_api()
        fleet.add_scheduler(*scheduler_flags)
        store = fleet.add_object_store() if s3 else fleet.home / "shared"
        if not s3:
            store.mkdir()
        flags = [*(store.flags if s3 else ["--storage", f"{store}/"]), *node_flags]
        for index in range(2):
            cache = slim_cache(fleet.home / f"cache{index}", with_base=index == 0)
            fleet.add_node(*flags, *cache, wait=False)
        for node in fleet.nodes:
            node.await_up()
        use_cluster(fleet)
        return store

    return start


def create_on(fleet, node, **fields):
    return Sandbox.connect(fleet.create_on(node, **fields))


def await_safety(fleet, sandbox):
    def is_safe():
        return detail(fleet, sandbox.sandbox_id)["safeFromNodeLoss"]

    wait_until(is_safe, "the upload", PATIENCE_S)


def drain(fleet, node):
    done = fleet.cli("node", "drain", node.name)
    assert (done.returncode, done.stdout) == (0, f"{node.name} is drained\n"), done


def failed_drain(fleet, node):
    done = fleet.cli("node", "drain", node.name)
    assert done.returncode == 1
    return done.stdout


def pause_images(node):
    return list((node.dir / "artifacts").glob("pause-*"))


@pytest.mark.sanitize
@pytest.mark.runtimes("gvisor", "microvm")
def test_a_drain_moves_memory_ids_urls_and_open_commands(fleet, start, runtime):
    start(s3=True, runtime=runtime)
    first, second = fleet.nodes
    running = create_on(fleet, first, network={"denyOut": ["203.0.113.7"]})
    paused = create_on(fleet, first)
    counters = {each: Counter(each) for each in (running, paused)}
    assert [counter.next(each) for each, counter in counters.items()] == [1, 1]
    paused.pause()

    running.files.write("/tmp/reply", REPLY)
    running.commands.run(SERVER, background=True, timeout=0).disconnect()
    digest = running.commands.run("head -c 20M /dev/urandom >big; sha256sum big", timeout=0).stdout
    script = "seq 1000; until [ -e go ]; do sleep 0.2; done; seq 1001 2000"
    followed = running.commands.run(script, background=True, timeout=0)

    def visit():
        host = {"Host": running.get_host(8000)}
        return httpx.get(fleet.apis[0].url, headers=host, timeout=PATIENCE_S).text

    wait_until(lambda: visit() == "hi", "the server")
    before = detail(fleet, running.sandbox_id)
    with ThreadPoolExecutor() as pool:
        draining = pool.submit(drain, fleet, first)
        while not draining.done():
            assert detail(fleet, running.sandbox_id)["state"] == "running"
            assert running.files.exists("big", request_timeout=PATIENCE_S)
        draining.result()

    assert [fleet.node_of(each.sandbox_id) for each in counters] == [second] * 2
    assert visit() == "hi"
    running.files.write("go", "")
    assert followed.wait().stdout.split() == [str(n) for n in range(1, 2001)]
    assert running.commands.run("sha256sum big", timeout=0).stdout == digest
    after = detail(fleet, running.sandbox_id)
    kept = ("endAt", "startedAt", "network", "lifecycle", "memoryMB", "envdAccessToken")
    assert [after[name] for name in kept] == [before[name] for name in kept]
    assert detail(fleet, paused.sandbox_id)["state"] == "paused"
    wait_until(lambda: not first.instances and not pause_images(first), "the old node to be empty")

    fleet.cli("node", "uncordon", first.name)
    paused.connect()
    drain(fleet, second)
    assert [counter.next(each) for each, counter in counters.items()] == [2, 2]


@pytest.mark.sanitize
def test_a_paused_sandbox_outlives_its_node_and_a_running_one_does_not(fleet, start):
    start("--node-grace", "15s")
    first, second = fleet.nodes
    wanted = create_on(fleet, first, autoPause=True, autoResume={"enabled": True})
    forgotten, running = create_on(fleet, first), create_on(fleet, first)
    counter = Counter(wanted)
    assert counter.next(wanted) == 1
    forgotten.files.write("a", "kept")
    wanted.pause()
    fleet.api.post(f"/sandboxes/{forgotten.sandbox_id}/pause", json={"memory": False})
    for each in (wanted, forgotten):
        await_safety(fleet, each)

    with fleet.partitioned(first.host):
        fleet.await_health(first, "unreachable")
        assert counter.next(wanted) == 2
        assert fleet.node_of(wanted.sandbox_id) is second
        fleet.await_health(first, "lost")
        wait_until(lambda: fleet.node_of(forgotten.sandbox_id) is second, "the rescue")
        assert forgotten.connect().files.read("a") == "kept"
        assert "lost" in fleet.api.get(f"/sandboxes/{running.sandbox_id}").text

    wait_until(
        lambda: not first.instances and not pause_images(first), "the strays' end", PATIENCE_S
    )
    assert counter.next(wanted) == 3


def test_a_sandbox_that_may_have_woken_never_restarts_from_its_image(fleet, start):
    start("--node-grace", "10s")
    first, _ = fleet.nodes
    sandbox = create_on(fleet, first)
    sandbox.pause()
    await_safety(fleet, sandbox)

    with ThreadPoolExecutor() as pool, first.frozen():
        resumed = pool.submit(fleet.api.post, f"/sandboxes/{sandbox.sandbox_id}/connect", json={})
        wait_until(lambda: not detail(fleet, sandbox.sandbox_id)["safeFromNodeLoss"], "the order")
        assert resumed.result().status_code == 404
    assert "lost" in resumed.result().text


@pytest.mark.sanitize
def test_it_resumes_elsewhere_when_its_node_is_full(fleet, start):
    start("--memory-overcommit", "100", node_flags=["--memory", "512"])
    first, second = fleet.nodes
    sandbox = create_on(fleet, first)
    counter = Counter(sandbox)
    sandbox.pause()
    await_safety(fleet, sandbox)
    fleet.create_on(first)
    assert counter.next(sandbox.connect()) == 1
    assert fleet.node_of(sandbox.sandbox_id) is second


@pytest.mark.sanitize
def test_templates_and_snapshots_start_anywhere_and_are_collected(fleet, start):
    store = start("--artifact-grace", "2s", s3=True, node_flags=["--keep-fetched", "1s"])
    first, second = fleet.nodes
    source = create_on(fleet, first)
    source.files.write("a", "saved")
    snapshot = source.create_snapshot().snapshot_id
    source.kill()
    drain(fleet, first)
    assert fleet.cli("node", "remove", first.name).returncode == 0

    plain, copy = (create_on(fleet, second, templateID=name) for name in ("base", snapshot))
    assert (plain.files.exists("a"), copy.files.read("a")) == (False, "saved")
    copy.pause()
    await_safety(fleet, copy)

    def bundles():
        return {key.split("/")[-2] for key in store.names()}

    assert len(bundles()) == 3
    for each in (plain, copy):
        each.kill()
    assert Sandbox.delete_snapshot(snapshot)
    wait_until(lambda: len(bundles()) == 1, "all but the template to be erased", PATIENCE_S)
    wait_until(lambda: not list((second.dir / "artifacts").glob("[!.]*")), "the copies to go")
    assert create_on(fleet, second).commands.run("echo again").stdout == "again\n"


@pytest.mark.sanitize
def test_without_its_store_a_fleet_goes_on_and_says_what_is_unsafe(fleet, start):
    store = start(s3=True)
    first, second = fleet.nodes
    running, paused = create_on(fleet, first), create_on(fleet, first)
    counter = Counter(running)
    store.kill()

    paused.pause()
    said = failed_drain(fleet, first)
    assert said.count("the object store does not answer") == 2
    assert counter.next(running) == 1
    assert fleet.node_of(running.sandbox_id) is first
    assert detail(fleet, paused.sandbox_id)["safeFromNodeLoss"] is False

    store.start()
    await_safety(fleet, paused)
    drain(fleet, first)
    assert (counter.next(running), fleet.node_of(running.sandbox_id)) == (2, second)


@pytest.mark.parametrize("step", ["upload", "fetch"])
def test_a_drain_rides_out_a_short_absence_of_the_store(fleet, start, step):
    folder = start()
    first, second = fleet.nodes
    sandbox = create_on(fleet, first)
    counter = Counter(sandbox)
    if step == "fetch":
        sandbox.pause()
        await_safety(fleet, sandbox)
    else:
        wait_until(lambda: fleet.sql("SELECT id FROM whole_artifacts"), "the template", PATIENCE_S)

    away = folder.rename(folder.with_name("away"))
    with ThreadPoolExecutor() as pool:
        draining = pool.submit(drain, fleet, first)
        wait_until(lambda: "could not transfer pause-" in fleet.logs(), "a failure", PATIENCE_S)
        away.rename(folder)
        draining.result()
    assert (counter.next(sandbox.connect()), fleet.node_of(sandbox.sandbox_id)) == (1, second)


def test_a_node_with_the_only_copy_of_a_snapshot_is_not_removed(fleet, start):
    folder = start()
    first, second = fleet.nodes
    source = create_on(fleet, first)
    source.files.write("a", "saved")
    away = folder.rename(folder.with_name("away"))
    snapshot = source.create_snapshot().snapshot_id
    source.kill()
    assert "the only copy of 1 " in fleet.cli("node", "remove", first.name).stderr

    away.rename(folder)
    drain(fleet, first)
    assert fleet.cli("node", "remove", first.name).returncode == 0
    assert create_on(fleet, second, templateID=snapshot).files.read("a") == "saved"


def test_the_marks_of_kept_and_recovered_work_move_with_a_sandbox(fleet, start):
    start()
    first, second = fleet.nodes
    owner = {"owner_lane": "ci", "task_status": "finished"}
    running, paused = (create_on(fleet, first, metadata=owner) for _ in range(2))
    for each in (running, paused):
        path = f"/sandboxes/{each.sandbox_id}"
        each.files.write("notes", "work")
        fleet.api.put(f"{path}/metadata", json={"kept_reason": "no push"}).raise_for_status()
        digest = fleet.api.post(f"{path}/survey").json()["digest"]
        fleet.api.put(f"{path}/recovered", json={"digest": digest}).raise_for_status()
    paused.pause()
    drain(fleet, first)
    assert fleet.node_of(running.sandbox_id) is second
    assert "recoveredAt" in detail(fleet, running.sandbox_id)

    running.files.write("notes", "more work")
    running.set_timeout(1)
    await_pause(fleet, running.sandbox_id)
    report = fleet.api.post("/sandboxes/cleanup", json={"metadata": owner, "apply": True}).json()
    killed = {each["sandboxID"]: each["killed"] for each in report["sandboxes"]}
    assert killed == {running.sandbox_id: False, paused.sandbox_id: True}


@pytest.mark.sanitize
def test_damage_in_the_store_is_noticed_and_mended(fleet, start):
    folder = start()
    first, _ = fleet.nodes
    sandbox = create_on(fleet, first)
    sandbox.files.write("a", "kept")
    sandbox.pause()
    await_safety(fleet, sandbox)
    part = max(folder.glob("*/eu/pause-*/*"), key=lambda path: path.stat().st_size)
    whole = part.read_bytes()
    plain = bytearray(subprocess.run(["zstd", "-d"], input=whole, capture_output=True).stdout)
    assert hashlib.blake2b(plain, digest_size=32).hexdigest() == part.name
    plain[len(plain) // 2] ^= 1
    part.write_bytes(subprocess.run(["zstd", "-1"], input=plain, capture_output=True).stdout)

    assert "damaged" in failed_drain(fleet, first)
    assert fleet.node_of(sandbox.sandbox_id) is first
    wait_until(lambda: part.read_bytes() == whole, "the repair")
    drain(fleet, first)
    assert sandbox.connect().files.read("a") == "kept"


def test_what_cannot_move_is_named_and_left_running(fleet, start):
    start()
    first, second = fleet.nodes
    container = create_on(fleet, first, runtime="container")
    container.files.write("a", "kept")
    fleet.cli("node", "cordon", second.name)
    assert "no other active node" in failed_drain(fleet, first)
    fleet.cli("node", "uncordon", second.name)
    said = failed_drain(fleet, first)
    assert (container.sandbox_id in said, "cannot save memory" in said) == (True, True)
    assert container.files.read("a") == "kept"

    assert fleet.cli("pause", container.sandbox_id, "--disk-only").returncode == 0
    wait_until(lambda: fleet.node_of(container.sandbox_id) is second, "the move")
    assert container.connect().files.read("a") == "kept"


@pytest.mark.parametrize("victim", ["scheduler", "old node", "new node"])
def test_a_move_survives_the_death_of_any_part(fleet, start, victim):
    start()
    first, second = fleet.nodes
    sandbox = create_on(fleet, first)
    counter = Counter(sandbox)
    service = {"scheduler": fleet.schedulers[0], "old node": first, "new node": second}[victim]

    fleet.api.post(f"/nodes/{first.name}/drain")
    wait_until(
        lambda: fleet.sql("SELECT id FROM sandboxes WHERE in_transit OR generation > 1"),
        "the departure",
    )
    service.kill()
    service.start()
    assert counter.next(sandbox) == 1
    drain(fleet, first)
    assert (counter.next(sandbox), fleet.node_of(sandbox.sandbox_id)) == (2, second)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--storage", "relative"], "neither an absolute path nor s3://"),
        (["--storage", "s3://Bucket"], "small letters"),
        (["--storage", "s3://bucket"], "access key"),
        (["--storage", "s3://b", "--storage-endpoint", "s3.test"], "https://"),
        (["--storage-region", "eu-west-1"], "need --storage"),
    ],
)
def test_bad_settings_are_refused(cluster, tmp_path, flags, cause):
    places = ["--control", f"ipc://{tmp_path}/c", "--stream", f"unix:{tmp_path}/s"]
    identity = ["--dir", tmp_path, "--id", "a", "--credential", "b" * 64, *places]
    command = [cluster.bin / "paddock-node", *identity, *flags]
    done = subprocess.run(command, env=cluster.base_env, capture_output=True, text=True, timeout=60)
    assert (done.returncode != 0, cause in done.stderr) == (True, True), done.stderr


def test_a_built_template_starts_and_is_built_on_anywhere(fleet, start, tmp_path):
    start()
    first, second = fleet.nodes
    write_layout(tmp_path / "image")

    def build(node, other, name, dockerfile):
        (tmp_path / "Dockerfile").write_text(dockerfile)
        fleet.api.post(f"/nodes/{other.name}/cordon").raise_for_status()
        fleet.api.post(f"/nodes/{node.name}/uncordon").raise_for_status()
        done = fleet.cli("template", "build", "--type=small", name, str(tmp_path))
        assert done.returncode == 0, done.stderr
        fleet.api.post(f"/nodes/{other.name}/uncordon").raise_for_status()
        stored = "SELECT name FROM templates JOIN whole_artifacts a ON a.id = artifact_id"
        wait_until(lambda: {"name": name} in fleet.sql(stored), "the upload", PATIENCE_S)

    server = "CMD httpd -f -p 8080 -h /srv\nHEALTHCHECK CMD wget -qO- 127.0.0.1:8080"
    build(
        first, second, "one", f"FROM oci:image\nRUN mkdir /srv; echo 1 >/srv/index.html\n{server}"
    )
    build(second, first, "two", "FROM one\nRUN echo 2 >>/srv/index.html")
    sandbox_id = fleet.create_on(first, templateID="two")
    assert fleet.run(sandbox_id, "wget -qO- 127.0.0.1:8080") == "1\n2\n"
