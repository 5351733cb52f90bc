"""The sizes of docs/limits.md, at each limit and one past it."""

import base64
import hashlib
import json
import os
import socket
from urllib.parse import urlsplit

import pytest

from harness.envd import frame

pytestmark = pytest.mark.sanitize

KIB, MIB, GIB = 2**10, 2**20, 2**30
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
STAT = "/filesystem.Filesystem/Stat"


def assert_refused(response, status, words):
    assert (response.status_code, words in response.text) == (status, True), response.text[:300]


def exchange(cluster, request):
    with socket.create_connection(("127.0.0.1", cluster.port), timeout=60) as connection:
        connection.sendall(request.encode())
        with connection.makefile("rb") as reply:
            return int(reply.readline().split()[1]), reply.read().decode()


def padded(body, size):
    return json.dumps(body).encode().ljust(size)


def head(*headers, target="/healthz"):
    return "\r\n".join([f"GET {target} HTTP/1.1", "Host: a", "Connection: close", *headers, "", ""])


def test_the_size_of_a_head(cluster):
    def of_size(size):
        return head("X: " + "x" * (size - len(head("X: "))))

    assert exchange(cluster, of_size(64 * KIB))[0] == 200
    for request in (of_size(64 * KIB + 1), head(target="/" + "x" * 64 * KIB)):
        status, reply = exchange(cluster, request)
        assert (status, "65536 bytes" in reply) == (431, True)


def test_the_number_of_headers(cluster):
    assert exchange(cluster, head(*["X: x"] * 510))[0] == 200
    status, reply = exchange(cluster, head(*["X: x"] * 511))
    assert (status, "512 headers" in reply) == (431, True)


def test_a_head_beyond_all_memory_is_refused_before_its_end(cluster):
    with socket.create_connection(("127.0.0.1", cluster.port), timeout=60) as connection:
        connection.sendall(head("X: " + "x" * 128 * KIB).encode()[: 128 * KIB])
        assert connection.recv(12) == b"HTTP/1.1 431"


@pytest.mark.parametrize(
    ("route", "body", "limit", "status"),
    [
        ("/v2/sandboxes", {"templateID": "none"}, MIB, 404),
        ("/mcp", PING, 16 * MIB, 200),
        ("/v1/execute/batch", {}, 16 * MIB, 400),
    ],
)
def test_the_size_of_a_body(api, route, body, limit, status):
    assert api.post(route, content=padded(body, limit)).status_code == status
    too_large = padded(body, limit + 1)
    for content in (too_large, iter([too_large])):
        assert_refused(api.post(route, content=content), 413, f"{limit} bytes")


def test_a_body_that_is_announced_too_large_is_refused_unsent(cluster):
    headers = f"X-API-Key: {cluster.key}", f"Content-Length: {2**40}", "Expect: 100-continue"
    request = head(*headers, target="/v2/sandboxes").replace("GET", "POST")
    assert exchange(cluster, request)[0] == 413


def test_the_depth_and_breadth_of_json(api):
    def create(extra):
        return api.post("/v2/sandboxes", content=f'{{"templateID": "none", "extra": {extra}}}')

    assert_refused(create("[" * 127 + "]" * 127), 404, "none")
    assert_refused(create("[" * 128 + "]" * 128), 400, "128 deep")
    assert_refused(create(json.dumps("[{," * 20_000)), 404, "none")
    assert_refused(create([0] * (16384 - 3)), 404, "none")
    assert_refused(create([0] * (16384 - 2)), 400, "16384 values")


@pytest.mark.parametrize(("name", "limit"), [("metadata", 16 * KIB), ("envVars", 256 * KIB)])
def test_the_size_of_metadata_and_variables(cluster, api, name, limit):
    def of_size(size):
        small = {f"K{number:04}": "v" for number in range(1020)}
        rest = size - 6 * len(small) - 4
        return small | {key: "v" * ((rest + i) // 4) for i, key in enumerate("ABCD")}

    cluster.create(**{name: of_size(limit)})
    for value, words in [
        (of_size(limit + 1), f"{name} is larger than {limit} bytes"),
        (of_size(8 * KIB) | {"E": ""}, f"{name} has more than 1024 entries"),
    ]:
        assert_refused(api.post("/v2/sandboxes", json={name: value}), 400, words)


def test_the_length_of_a_path(envd):
    def of_length(length):
        return ("/tmp" + ("/" + "d" * 200) * 21)[:length]

    for path in (of_length(4095), "/tmp/" + "n" * 255):
        assert envd.http.post("/files", params={"path": path}, content=b"x").status_code == 200
        assert envd.http.get("/files", params={"path": path}).content == b"x"
    for path in (of_length(4096), "/tmp/" + "n" * 256):
        assert_refused(envd.http.post("/files", params={"path": path}, content=b"x"), 400, "long")
    assert_refused(envd.http.post(STAT, json={"path": of_length(4097)}), 400, "4096 bytes")


def test_the_size_of_a_command(envd):
    def start(request):
        with envd.stream("/process.Process/Start", request) as events:
            return list(events)[-1]["closed"].get("error", {}).get("message")

    def true(*arguments):
        return {"process": {"cmd": "/bin/true", "args": arguments}}

    assert start(true(*"a" * 4096)) is None
    assert "more than 4096 items" in start(true(*"a" * 4097))
    spare = 3 * MIB - len(frame(true() | {"padding": ""}))
    assert start(true() | {"padding": "x" * spare}) is None
    assert f"{3 * MIB} bytes" in start(true() | {"padding": "x" * (spare + 1)})


def test_the_size_of_a_batch(api):
    def ping(count):
        return api.post("/mcp", json=[PING | {"id": number} for number in range(count)])

    def execute(count):
        return api.post("/v1/execute/batch", json={"executions": [{"language": "none"}] * count})

    assert len(ping(100).json()) == 100
    assert_refused(ping(101), 400, "1 to 100 messages")
    assert len(execute(32).json()["results"]) == 32
    assert_refused(execute(33), 400, "more than 32 items")


def test_the_size_of_a_cell(cluster, api):
    host = f"49999-{cluster.create()['sandboxID']}.paddock.localhost"

    def run(size):
        return api.post("/execute", json={"code": "#" * size}, headers={"Host": host})

    assert_refused(run(8 * MIB), 409, "cannot start a code interpreter")
    assert_refused(run(8 * MIB + 1), 400, f"{8 * MIB} bytes")


@pytest.fixture
def build(other_tenant):
    """The route of a waiting build, and that of an upload for it."""
    made = other_tenant.post("/v3/templates", json={"name": "limits"}).raise_for_status().json()
    template = f"/templates/{made['templateID']}"
    url = other_tenant.get(f"{template}/files/hash").json()["url"]
    return f"/v2{template}/builds/{made['buildID']}", urlsplit(url).path


def test_the_number_of_a_builds_steps(other_tenant, build):
    def start(count):
        """The last step is at fault, so that all are read and none is run."""
        steps = [{"type": "RUN", "args": ["true"]}] * (count - 1) + [{"type": "RUN"}]
        return other_tenant.post(build[0], json={"fromTemplate": "base", "steps": steps})

    assert_refused(start(500), 400, "step 500: RUN takes")
    assert_refused(start(501), 400, "at most 500 steps")


def test_the_size_of_a_builds_upload(cluster, build):
    def announce(size):
        request = head(f"Content-Length: {size}", "Expect: 100-continue", target=build[1])
        with socket.create_connection(("127.0.0.1", cluster.port), timeout=60) as connection:
            connection.sendall(request.replace("GET", "PUT", 1).encode())
            with connection.makefile("rb") as reply:
                return int(reply.readline().split()[1])

    assert [announce(4 * GIB), announce(4 * GIB + 1)] == [100, 413]


def test_the_size_of_a_tenants_uploads(cluster, other_tenant, build):
    other_tenant.put(build[1], content="x").raise_for_status()
    tenant = other_tenant.get("/tenant").json()["tenantID"]
    cluster.sql("UPDATE build_files SET size_bytes = %s WHERE tenant_id = %s", 16 * GIB - 1, tenant)
    assert other_tenant.put(build[1], content="x").status_code == 204
    assert_refused(other_tenant.put(build[1], content="x"), 413, "at most 16 GiB")


def addresses(count):
    return [f"203.0.113.{number % 256}" for number in range(count)]


# A request that depends on a count, the limit, and the status of one that is within it.
COUNTS = {
    "page": (lambda n: ("GET", f"/v2/sandboxes?limit={n}", None), 100, 200),
    "text": (lambda n: ("GET", f"/v2/sandboxes?search={'x' * n}", None), 4096, 200),
    "forks": (lambda n: ("POST", "/sandboxes/none/fork", {"count": n}), 100, 404),
    "egress": (lambda n: ("POST", "/sandboxes", {"network": {"denyOut": addresses(n)}}), 256, 201),
    "cleanup": (
        lambda n: ("POST", "/sandboxes/cleanup", {"metadata": {"a": "b"}, "finished": ["t"] * n}),
        10_000,
        200,
    ),
}


@pytest.mark.parametrize(("request_of", "limit", "status"), COUNTS.values(), ids=COUNTS)
def test_a_count(api, request_of, limit, status):
    def ask(count):
        method, route, body = request_of(count)
        return api.request(method, route, json=body)

    assert ask(limit).status_code == status
    assert_refused(ask(limit + 1), 400, str(limit))


def test_the_metadata_of_an_upload(envd):
    def upload(size):
        headers = {"X-Metadata-K": "v" * (size - len("user.e2b.k"))}
        return envd.http.post("/files?path=f", content=b"x", headers=headers)

    assert "larger than" not in upload(4096).text  # the file system may have less room
    assert_refused(upload(4097), 400, "4096 bytes")


@pytest.mark.parametrize("is_streamed", [False, True])
def test_the_size_of_a_message_of_input(sandbox, envd, is_streamed):
    command = sandbox.commands.run("sha256sum", background=True, stdin=True, timeout=0)
    process = {"process": {"pid": command.pid}}
    data = os.urandom(24 * MIB - KIB)
    given = {"input": {"stdin": base64.b64encode(data).decode()}}

    def send(size):
        if not is_streamed:
            body = padded(process | given, size)
            return envd.http.post("/process.Process/SendInput", content=body).json()
        message = b"\0" + size.to_bytes(4, "big") + padded({"data": given}, size)
        body = frame({"start": process}) + message
        with envd.stream("/process.Process/StreamInput", body) as events:
            return list(events)[-1]["closed"].get("error", {})

    refusal = send(32 * MIB + 1)
    assert refusal["code"] == "invalid_argument"
    assert f"larger than {32 * MIB} bytes" in refusal["message"]
    assert send(32 * MIB) == {}
    sandbox.commands.close_stdin(command.pid)
    assert command.wait().stdout.split()[0] == hashlib.sha256(data).hexdigest()


HEADER_SERVER = """python3 -uc '
import socket
server = socket.create_server(("", 8000))
print("listening")
while True:
    client = server.accept()[0]
    count, size = map(int, client.recv(4096).split()[1].split(b"/")[1:])
    head = b"HTTP/1.1 204 OK\\r\\n" + b"X: x\\r\\n" * (count - 1) + b"Y: y"
    client.sendall(head.ljust(size - 4, b"y") + b"\\r\\n\\r\\n")
    client.close()
'"""


def test_the_head_of_a_previews_reply(cluster, sandbox):
    next(iter(sandbox.commands.run(HEADER_SERVER, background=True)))

    def visit(count, size):
        return cluster.visit(f"http://{sandbox.get_host(8000)}/{count}/{size}")

    assert (visit(256, 0).status_code, visit(1, 64 * KIB).status_code) == (204, 204)
    assert_refused(visit(257, 0), 502, "over 256 headers")
    assert_refused(visit(1, 64 * KIB + 1), 502, "over 64 KiB")


EAGER_SERVER = """python3 -uc '
import socket
server = socket.create_server(("", 8000))
print("listening")
clients = []
while True:
    client = server.accept()[0]
    clients.append(client)
    size = int(client.recv(4096).split()[1][1:])
    head = b"HTTP/1.1 200 OK\\r\\nContent-Length: %d\\r\\n\\r\\n" % (size - 100)
    client.sendall(head.replace(b"OK", b"OK".ljust(102 - len(head))).ljust(size, b"x"))
'"""


def test_what_a_preview_answers_before_the_request_has_ended(cluster, sandbox):
    """The server never reads the body, which is more than the sockets on its way can hold."""
    next(iter(sandbox.commands.run(EAGER_SERVER, background=True, timeout=0)))
    stranger = cluster.client(None)

    def post(size):
        body = (bytes(MIB) for _ in range(64))
        return stranger.post(f"/{size}", content=body, headers={"Host": sandbox.get_host(8000)})

    assert post(16 * MIB).content == b"x" * (16 * MIB - 100)
    assert_refused(post(16 * MIB + 1), 502, "over 16 MiB")
