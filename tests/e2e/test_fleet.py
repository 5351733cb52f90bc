"""Nodes on hosts of their own: joining, the links to them, the operator's verbs and placement."""

import json
import os
import socket
import ssl
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
from e2b import Sandbox

from harness import wait_until
from harness.node import ENDED, message_types
from harness.paths import CACHE

SMALL = {"templateID": "base", "type": "small"}


def failure_of(fleet, node, *arguments, token=None):
    """Runs a node that must not start, and returns what it says."""
    env = fleet.base_env | ({"PADDOCK_JOIN_TOKEN": token} if token else {})
    with node.host.entered():
        done = subprocess.run(
            [node.program, *arguments], env=env, text=True, capture_output=True, timeout=60
        )
    assert done.returncode != 0
    return done.stderr


def test_a_token_admits_as_many_nodes_as_it_was_made_for_even_at_once(fleet):
    fleet.start().add_api()
    token = fleet.cli("node", "token", "--nodes", "3").stdout.strip()

    def join(name):
        certificate = fleet.authority.self_signed(name)[0].read_text()
        place = {"host": "127.0.0.1", "controlPort": 1, "streamPort": 2}
        node = {"nodeID": name, "name": name, "credential": name * 32, "certificate": certificate}
        return fleet.api.post("/nodes/join", json={"token": token, **node, **place}).status_code

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(join, "abcde")) == [200, 200, 200, 401, 401]
    assert fleet.api.post("/nodes/tokens", json={"nodes": 0}).status_code == 400


@pytest.mark.sanitize
def test_a_token_admits_one_node_which_then_has_a_credential_of_its_own(fleet):
    fleet.start_small()
    (node,) = fleet.nodes
    (listed,) = json.loads(fleet.cli("node", "list", "--json").stdout)
    assert (listed["name"], listed["region"], listed["health"]) == ("node0", "eu", "ready")
    assert listed["cpuCount"] == os.cpu_count()
    assert listed["memoryMB"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") // 2**20
    assert listed["runtimes"][0] == fleet.runtime
    assert "base" in listed["templates"]

    api = fleet.apis[0]
    other = ["--dir", fleet.home / "other", "--name", "other"]
    trust = ["--join-ca", fleet.authority.certificate]
    join = [*other, "--join", api.secure_url, *trust]
    spent, expired = node.env.pop("PADDOCK_JOIN_TOKEN"), fleet.token()
    fleet.sql("UPDATE node_tokens SET expires_at = now()")
    fresh = fleet.token()
    for arguments, token, words in [
        (join, spent, "unknown, used or expired"),
        (join, expired, "unknown, used or expired"),
        (join, None, "needs a token"),
        ([*other, "--join", api.url], fresh, "must be an https:// URL"),
        ([*other, "--join", api.secure_url], fresh, "--join-ca"),
        ([*join, "--name", "node0"], fresh, "'node0' exists already"),
        ([*join, "--advertise", "host:0"], fresh, "--advertise must be"),
    ]:
        assert words in failure_of(fleet, node, *arguments, token=token)
    assert len(fleet.sql("SELECT 1 FROM node_tokens WHERE nodes_left > 0")) == 1, (
        "a refused join spends no token"
    )

    sandbox = fleet.create()["sandboxID"]
    fleet.run(sandbox, "echo kept > note")
    node.arguments += ["--name", "renamed"]
    node.name = "renamed"
    node.restart()
    assert fleet.run(sandbox, "cat note") == "kept\n"
    assert fleet.describe(node)["nodeID"] == listed["nodeID"]
    credential = json.loads((node.dir / "enrolment.json").read_text())["credential"]
    assert credential not in str(fleet.sql("SELECT n::text FROM nodes n"))


@contextmanager
def listening_to(host):
    """Collects every packet that passes the host's link."""
    with host.entered():
        tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3))
    tap.bind(("eth0", 0))
    tap.settimeout(0.1)
    heard, done = bytearray(), threading.Event()

    def collect():
        while True:
            try:
                heard.extend(tap.recv(2**17))
            except TimeoutError:
                if done.is_set():
                    return

    with tap, ThreadPoolExecutor() as pool:
        pool.submit(collect)
        try:
            yield heard
        finally:
            done.set()


@pytest.mark.sanitize
def test_links_to_a_node_are_encrypted_and_lead_to_that_node_alone(fleet, use_cluster):
    use_cluster(fleet.start_small())
    (node,) = fleet.nodes
    with listening_to(node.host) as at_node, listening_to(fleet.apis[0].host) as at_api:
        sandbox = Sandbox.create()
        assert sandbox.commands.run("echo confidential").stdout == "confidential\n"
    for words in (b"confidential", sandbox.sandbox_id.encode()):
        assert words in at_api, "the test's own requests are plain"
        assert words not in at_node
    assert at_node
    data = os.urandom(20 * 2**20)
    sandbox.files.write("large", data)
    assert sandbox.files.read("large", format="bytes") == data

    # The right credential at the right address, under another certificate.
    path = node.dir / "enrolment.json"
    genuine = path.read_text()
    certificate, key = (file.read_text() for file in fleet.authority.self_signed(node.id))
    assert node.stop() == 0
    path.write_text(json.dumps(json.loads(genuine) | {"certificate": certificate, "key": key}))
    node.start(wait=False)
    refused = fleet.cli("exec", sandbox.sandbox_id, "true")
    assert (refused.returncode, "unreachable" in refused.stderr) == (125, True)
    assert "another certificate" in fleet.await_health(node, "unreachable")["problem"]
    assert node.stop() == 0

    path.write_text(genuine)
    node.start()
    assert sandbox.files.exists("large")


class PretendedNode:
    """Joins properly, then answers schedulers with whatever the test has set."""

    def __init__(self, fleet):
        host = fleet.host("pretender")
        certificate, key = fleet.authority.self_signed("pretender")
        self.credential = "c" * 32
        self.sandboxes, self.entries = [], []
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        self.listener = host.listen(7171)
        self.identity = {
            "nodeID": "pretender",
            "name": "pretender",
            "credential": self.credential,
            "certificate": certificate.read_text(),
            "host": host.address,
            "controlPort": 7171,
            "streamPort": 7172,
        }

    def answer(self, request):
        if request.HasField("hello"):
            return {"inventory": {"sandboxes": self.sandboxes, "journal_end": len(self.entries)}}
        time.sleep(request.poll.wait_ms / 10_000)
        return {"journal": {"entries": self.entries[request.poll.cursor :]}}

    def serve(self):
        """One connection, in the framing of NNG's request/reply protocol over IPC."""
        types = message_types()
        with self.listener:
            connection = self.listener.accept()[0]
        with suppress(OSError), self.tls.wrap_socket(connection, server_side=True) as link:
            link.sendall(b"\0SP\0\0\x31\0\0")
            stream = link.makefile("rb")
            stream.read(8)
            while head := stream.read(9):
                body = stream.read(int.from_bytes(head[1:]))
                fields = self.answer(types["control.Request"].FromString(body[4:]))
                reply = types["control.Reply"](credential=self.credential, **fields)
                packed = body[:4] + reply.SerializeToString()
                link.sendall(struct.pack(">BQ", 1, len(packed)) + packed)


def test_a_node_speaks_only_for_its_own_sandboxes(fleet):
    fleet.start_small()
    sandbox = fleet.create()["sandboxID"]
    pretender = PretendedNode(fleet)
    ended = {"sandbox_id": sandbox, "generation": 1, "revision": 99, "state": ENDED}
    notice = {"sandbox_id": sandbox, "level": "error", "kind": "oom", "message": "hearsay"}
    pretender.sandboxes = [ended]
    pretender.entries = [{"number": 1, "status": ended}, {"number": 2, "notice": notice}]
    threading.Thread(target=pretender.serve, daemon=True).start()

    usurper = pretender.identity | {"nodeID": fleet.nodes[0].id, "token": fleet.token()}
    usurper["certificate"] = fleet.authority.self_signed(usurper["nodeID"])[0].read_text()
    assert fleet.api.post("/nodes/join", json=usurper).status_code == 409
    joined = fleet.api.post("/nodes/join", json=pretender.identity | {"token": fleet.token()})
    assert joined.json() == {"region": "eu"}
    heard = "SELECT 1 FROM nodes WHERE id = 'pretender' AND journal_cursor = 2"
    wait_until(lambda: len(fleet.sql(heard)), "its journal to be read")

    assert fleet.run(sandbox, "echo alive") == "alive\n"
    assert "hearsay" not in fleet.cli("logs", sandbox).stdout
    assert fleet.node_of(sandbox) is fleet.nodes[0]


@pytest.mark.sanitize
def test_cordon_drain_and_remove(fleet):
    fleet.start_small("--capacity-wait", "0", nodes=2)
    first, second = fleet.nodes
    made = [fleet.create()["sandboxID"] for _ in range(2)]
    assert {fleet.node_of(each) for each in made} == {first, second}
    resident = next(each for each in made if fleet.node_of(each) is first)

    assert fleet.cli("node", "cordon", "node0").returncode == 0
    assert [fleet.node_of(fleet.create()["sandboxID"]) for _ in range(2)] == [second] * 2
    assert fleet.run(resident, "echo served") == "served\n"
    fleet.cli("node", "cordon", second.id)
    closed = fleet.api.post("/sandboxes", json=SMALL)
    assert (closed.status_code, "cordoned" in closed.text) == (503, True)
    fleet.cli("node", "uncordon", "node1")
    rows = [line.split()[:5] for line in fleet.cli("node", "list").stdout.splitlines()]
    assert rows[1:] == [
        ["node0", "eu", "cordoned", "ready", "1"],
        ["node1", "eu", "active", "ready", "3"],
    ]

    stuck = fleet.cli("node", "drain", "node0")
    assert (stuck.returncode, "cannot move" in stuck.stderr) == (1, True)
    assert resident in stuck.stdout
    assert "drain it" in fleet.cli("node", "remove", "node0").stderr
    assert fleet.describe(first)["state"] == "draining"
    fleet.cli("kill", resident)
    assert fleet.cli("node", "drain", "node0").stdout == "node0 is drained\n"
    assert fleet.cli("node", "remove", "node0").returncode == 0
    assert "not found" in fleet.cli("node", "get", "node0").stderr

    # Its credential went with it, so that only a new token brings it back.
    assert first.stop() == 0
    first.arguments += ["--advertise", f"{first.host.address}:7171", "--name", "again"]
    first.name = "again"
    first.start(wait=False)
    wait_until(lambda: "used or expired" in first.log.read_text(), "its refusal")
    assert [each["name"] for each in fleet.api.get("/nodes").json()] == ["node1"]
    first.kill()
    first.env["PADDOCK_JOIN_TOKEN"] = fleet.token()
    first.start()

    (lost,) = set(made) - {resident}
    assert fleet.cli("node", "remove", "--force", "node1").returncode == 0
    wait_until(lambda: not fleet.sql("SELECT id FROM sandboxes"), "its sandboxes to end")
    assert "lost: its node was removed" in fleet.api.get(f"/sandboxes/{lost}").text
    assert fleet.node_of(fleet.create()["sandboxID"]) is first
    actions = {entry["action"] for entry in json.loads(fleet.cli("audit", "--json").stdout)}
    assert {"node.token", "node.cordon", "node.drain", "node.remove"} <= actions


def cache_with_another_build(fleet):
    """As on a machine that built `base` for itself: the same name for another artifact."""
    base, cache = (CACHE / "templates/base").resolve(), fleet.home / "cache"
    own = cache / "artifacts" / ("0" * len(base.name))
    own.mkdir(parents=True)
    (own / "root.erofs").symlink_to(base / "root.erofs")
    manifest = (base / "manifest.json").read_text()
    (own / "manifest.json").write_text(manifest.replace(base.name, own.name))
    (cache / "templates").mkdir()
    (cache / "templates/base").symlink_to(f"../artifacts/{own.name}")
    (cache / "tools").symlink_to(CACHE / "tools")
    return cache


def test_placement_follows_size_runtime_and_where_the_files_are(fleet):
    fleet.start_small("--memory-overcommit", "100", "--capacity-wait", "0", nodes=0)
    large = fleet.add_node("--memory", "4096", "--runtime", "gvisor", "--extra-runtimes", "")
    cache = str(cache_with_another_build(fleet))
    small = fleet.add_node("--memory", "1024", "--cache-dir", cache)

    def place(**fields):
        sandbox = fleet.create(**fields)["sandboxID"]
        assert fleet.run(sandbox, "echo up") == "up\n"
        return sandbox, fleet.node_of(sandbox)

    contained, node = place(runtime="container")
    assert node is small
    assert place(memoryMB=2048)[1] is large
    snapshot = fleet.cli("snapshot", "create", contained).stdout.strip()
    assert place(templateID=snapshot)[1] is small
    assert fleet.describe(small)["reserved"] == {"cpuCount": 2, "memoryMB": 1024, "gpuCount": 0}

    full = fleet.api.post("/sandboxes", json=SMALL | {"runtime": "container"})
    assert (full.status_code, full.headers["Retry-After"]) == (503, "1")
    never = fleet.api.post("/sandboxes", json=SMALL | {"memoryMB": 5000})
    assert (never.status_code, "no node has 5000 MiB" in never.text) == (400, True)
    assert place()[1] is large


def test_a_full_fleet_lets_tenants_take_turns_and_then_refuses(fleet):
    fleet.start_small("--memory-overcommit", "100", "--capacity-wait", "10m", nodes=0)
    fleet.add_node("--memory", "1024")
    holders = [fleet.create()["sandboxID"] for _ in range(2)]
    modest = fleet.client(fleet.new_tenant(), fleet.apis[0].url)

    def await_queue(length):
        waiting = "SELECT 1 FROM sandboxes WHERE node_id IS NULL"
        wait_until(lambda: len(fleet.sql(waiting)) == length, f"{length} to wait for room")

    with ThreadPoolExecutor(21) as pool:
        burst = [pool.submit(fleet.api.post, "/sandboxes", json=SMALL) for _ in range(20)]
        await_queue(20)
        latecomer = pool.submit(modest.post, "/sandboxes", json=SMALL)
        await_queue(21)
        fleet.cli("kill", holders[0])
        assert latecomer.result().status_code == 201
        assert not any(each.done() for each in burst)

        (scheduler,) = fleet.schedulers
        scheduler.arguments += ["--capacity-wait", "1s"]
        scheduler.restart()
        replies = {(r.status_code, r.headers["Retry-After"]) for r in (f.result() for f in burst)}
    assert replies == {(503, "1")}
    assert len(fleet.sql("SELECT 1 FROM sandboxes")) == 2
