"""Slow, silent and greedy clients of the API and of a node starve nobody else."""

import resource
import select
import socket
import ssl
import subprocess
import time
from contextlib import ExitStack, suppress

import pytest

from harness import Envd, processes, wait_until
from harness.envd import frame
from harness.fleet import NODE_PORT
from harness.node import LIMIT as ERR_LIMIT
from harness.node import RESOURCES, receive_frame, send_frame

LIMIT, SERVED = 64, 56
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"
FOLLOW = frame({"process": {"tag": "idle"}})
NNG_GREETING = b"\0SP\0\0\x30\0\0"


@pytest.fixture(scope="module")
def shared_cluster(module_cluster):
    return module_cluster(PADDOCK_MAX_CONNECTIONS=str(LIMIT), PADDOCK_HEAD_TIMEOUT="1h")


@pytest.fixture
def held():
    """Closes the test's sockets, which may be many."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with ExitStack() as stack:
        yield stack.enter_context


def dial(port, host="127.0.0.1", source=None):
    return socket.create_connection((host, port), 60, source and (source, 0))


def is_closed(connection):
    watcher = select.poll()
    watcher.register(connection, select.POLLRDHUP)
    return bool(watcher.poll(0))


def count_open(connections):
    return sum(not is_closed(connection) for connection in connections)


def idle_command(cluster, key=None, **fields):
    """A client for a new sandbox in which the command tagged `idle` waits."""
    made = cluster.client(key or cluster.key).post("/v2/sandboxes", json={"timeout": 900} | fields)
    envd = Envd(cluster, made.json()["sandboxID"], key)
    request = {"process": {"cmd": "/bin/sleep", "args": ["infinity"]}, "tag": "idle"}
    with envd.stream("/process.Process/Start", request) as events:
        next(events)
    return envd


def follow(envd):
    connection = envd.begin_post("/process.Process/Connect", len(FOLLOW))
    connection.sendall(FOLLOW)
    return connection


def status_of(connection):
    return int(connection.recv(4096).split()[1])


# ---- The API ----


@pytest.mark.sanitize
@pytest.mark.threads
@pytest.mark.parametrize(
    "words",
    [
        b"",
        b"GET /healthz HTTP/1.1\r\nHost",
        HEALTH,
        b"POST /register HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\n{",
    ],
    ids=["silent", "slow head", "kept alive", "slow body"],
)
def test_strangers_give_way_even_to_their_own_address(cluster, held, words):
    stream = held(follow(idle_command(cluster)))
    assert status_of(stream) == 200
    neighbour = held(dial(cluster.port, source="127.0.0.2"))

    crowd = []
    for number in range(3 * LIMIT):
        crowd.append(held(dial(cluster.port + (number % 2 if not words else 0))))  # HTTPS too
        crowd[-1].sendall(words)
    wait_until(lambda: count_open(crowd) <= LIMIT - 2, "the oldest to be closed")

    assert cluster.client(cluster.key).get("/v2/sandboxes").status_code == 200
    assert not is_closed(stream)
    neighbour.sendall(HEALTH)
    assert status_of(neighbour) == 200


@pytest.mark.sanitize
@pytest.mark.threads
def test_a_tenant_may_fill_the_api_until_another_needs_it(cluster, held):
    modest, greedy = idle_command(cluster), idle_command(cluster, cluster.new_tenant())
    streams = []
    for _ in range(SERVED):
        streams.append(held(follow(greedy)))
        assert status_of(streams[-1]) == 200
    refused = greedy.http.get("/envs")
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
    assert f"{SERVED} requests at once" in refused.json()["message"]
    assert count_open(streams) == SERVED

    for _ in range(10):
        assert status_of(held(follow(modest))) == 200
    wait_until(lambda: count_open(streams) == SERVED - 10, "as many to be closed")
    assert count_open(streams[:10]) == 0


def test_those_without_a_credential_give_way_to_the_sandboxs_owner(cluster, held):
    unguarded = idle_command(cluster, secure=False)
    assert not unguarded.token
    for _ in range(SERVED):
        assert status_of(held(follow(unguarded))) == 200
    assert cluster.client(cluster.key).get("/v2/sandboxes").status_code == 200


def test_the_visitors_of_one_preview_give_way_too(cluster, sandbox, held):
    deaf = "import socket, time; s = socket.create_server(('', 8000)); print(1); time.sleep(900)"
    next(iter(sandbox.commands.run(f'python3 -uc "{deaf}"', background=True)))
    request = f"GET / HTTP/1.1\r\nHost: {sandbox.get_host(8000)}\r\n\r\n".encode()
    visitors = []

    def first_answer():
        visitors.append(held(dial(cluster.port)))
        visitors[-1].sendall(request)
        answered = select.select([each for each in visitors if not is_closed(each)], [], [], 0)[0]
        return answered and answered[0].recv(12)

    assert wait_until(first_answer, "a visitor to be refused") == b"HTTP/1.1 429"
    assert len(visitors) > SERVED
    assert cluster.client(cluster.key).get("/v2/sandboxes").status_code == 200


def test_the_time_for_a_head_and_for_silence(new_cluster, held):
    cluster = new_cluster()
    cluster.base_env |= {"PADDOCK_HEAD_TIMEOUT": "2s", "PADDOCK_CLIENT_TIMEOUT": "4"}
    envd = idle_command(cluster.start())
    stream = held(follow(envd))
    assert status_of(stream) == 200

    began = time.monotonic()
    silent, secure, kept = (held(dial(cluster.port + offset)) for offset in (0, 1, 0))
    kept.sendall(HEALTH)
    stalled, steady = (held(envd.begin_post(f"/files?path={name}", 10**6)) for name in "ab")
    dripping = held(dial(cluster.port))
    dripping.sendall(b"GET /healthz HTTP/1.1\r\nX: ")
    waiting = {silent: 2, secure: 2, dripping: 2, kept: 4, stalled: 4}
    sent = 0

    def all_are_closed():
        nonlocal sent
        sent += steady.send(b"x")
        with suppress(ConnectionError):
            dripping.send(b"x")
        for connection in [each for each in waiting if is_closed(each)]:
            assert time.monotonic() - began >= waiting.pop(connection) - 0.01
        return not waiting

    wait_until(all_are_closed, "the API to hang up")
    steady.sendall(bytes(10**6 - sent))
    assert status_of(steady) == 200
    assert not is_closed(stream), "there it is the client that waits"


@pytest.mark.unsanitized
def test_five_thousand_idle_streams_from_one_address(new_cluster, held):
    cluster = new_cluster("--runtime", "container").start()
    sandboxes = [idle_command(cluster) for _ in range(10)]
    streams = []
    for envd in sandboxes:
        streams += [held(follow(envd)) for _ in range(500)]
        assert {status_of(stream) for stream in streams[-500:]} == {200}
    assert sandboxes[0].run("true")[-1] == {"closed": {}}
    assert count_open(streams) == 5000


# ---- The node ----


@pytest.mark.sanitize
@pytest.mark.threads
def test_strangers_at_a_nodes_ports_give_way(fleet, held):
    fleet.start_small()
    (node,) = fleet.nodes
    sandbox = fleet.create_on(node)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE

    def threads():
        return int(processes.status(node.pid)["Threads"][0])

    before = threads()
    with fleet.host("stranger").entered():
        callers = [held(tls.wrap_socket(dial(NODE_PORT, node.host.address))) for _ in range(100)]
        for caller in callers[-50:]:
            caller.sendall(NNG_GREETING)
        wait_until(lambda: count_open(callers) <= 63, "the oldest callers to be closed")
        streams = [held(dial(NODE_PORT + 1, node.host.address)) for _ in range(1200)]
    wait_until(lambda: is_closed(streams[1200 - 1024 - 1]), "the oldest streams to be closed")
    wait_until(lambda: threads() < before + 64 + 1024 + 10, "their threads to end")

    assert fleet.run(sandbox, "echo through") == "through\n"
    assert fleet.run(fleet.create_on(node), "echo obeyed") == "obeyed\n"
    wait_until(lambda: count_open(streams) == 0, "the time for a ticket to run out")


def test_a_nodes_streams_without_a_ticket_are_bounded(node, held):
    sandbox_id = node.create()
    joined = held(node.open(sandbox_id)[0])
    silent = []
    for _ in range(1024):
        silent.append(held(node.connect("stream")))
        silent[-1].sendall(b"\0\0\0\0")  # refused, after which it may linger
    assert all(connection.recv(1) for connection in silent)
    assert all(connection.send(b"x") for connection in silent)

    assert node.run(sandbox_id, "echo through") == "through\n"
    with pytest.raises(BrokenPipeError):
        silent[0].send(b"x")
    assert silent[1].send(b"x")
    assert not is_closed(joined)


@pytest.mark.unsanitized
@pytest.mark.runtimes("container")
def test_a_sandbox_takes_8192_streams_and_no_more(node, held, runtime):
    full, other = node.create(resources=RESOURCES | {"memory_mib": 1024}), node.create()
    streams = []
    for _ in range(8192):
        connection, opened = node.open(full)
        streams.append(held(connection))
        assert not opened.HasField("fault"), (len(streams), opened.fault)

    for refusal in node.knock(full).fault, node.knock(full, "PORT", port=80).fault:
        assert refusal.code == ERR_LIMIT
        assert "8192 open streams" in refusal.message
    assert node.run(other, "echo through") == "through\n"
    for connection in streams[0], streams[-1]:
        send_frame(connection, "guest.Request", stat={"path": "/tmp"})
        assert receive_frame(connection, "guest.Reply").entry.path == "/tmp"

    streams[0].close()
    wait_until(lambda: not node.knock(full).HasField("fault"), "the place to be free")


def test_only_the_node_itself_may_use_its_inner_control_socket(node):
    listed = subprocess.run(["ss", "-Hxlp"], capture_output=True, text=True, check=True).stdout
    own = (line for line in listed.splitlines() if f"pid={node.process.pid}," in line)
    (name,) = (word for line in own for word in line.split() if word.startswith("@paddock-"))

    def connect(_):
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(60)
        connection.connect("\0" + name[1:])
        return connection

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(node, "connect", connect)
        with pytest.raises(ConnectionError):
            node.hello()
    assert node.hello().templates
