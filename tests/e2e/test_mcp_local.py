"""`paddock mcp`, the server on the user's own machine."""

import json
import socket
import subprocess
from contextlib import ExitStack
from datetime import UTC, datetime

import httpx
import pytest

from harness import run_js, wait_until

MODERN = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


class Stdio:
    def __init__(self, process):
        self.process = process
        self.calls = 0

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, method, id=None, **params):
        message = {"jsonrpc": "2.0", "method": method, "params": params}
        self.write(json.dumps(message if id is None else message | {"id": id}).encode() + b"\n")

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, method, **params):
        self.calls += 1
        self.send(method, f"call-{self.calls}", **params)
        answer = self.receive()
        assert answer["id"] == f"call-{self.calls}"
        return answer

    def call(self, tool, **arguments):
        result = self.ask("tools/call", name=tool, arguments=arguments)["result"]
        assert not result.get("isError"), result
        return result["structuredContent"]

    def refusal(self, tool, **arguments):
        result = self.ask("tools/call", name=tool, arguments=arguments)["result"]
        assert result["isError"]
        assert "structuredContent" not in result
        return result["content"][0]["text"]

    def tools(self):
        return [tool["name"] for tool in self.ask("tools/list")["result"]["tools"]]


@pytest.fixture
def start(cluster):
    with ExitStack() as cleanup:

        def start(*flags):
            command = [cluster.bin / "paddock", "mcp", *flags]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            process = subprocess.Popen(command, env=cluster.env, cwd=cluster.home, **pipes)
            cleanup.enter_context(process)
            cleanup.callback(process.terminate)
            return process

        yield start


@pytest.fixture
def stdio(start):
    return lambda *flags: Stdio(start(*flags))


@pytest.fixture
def http_url(start):
    return start("serve", "--transport", "http", "--port", "0").stdout.readline().decode().strip()


@pytest.mark.sanitize
def test_the_official_sdks_over_both_transports(cluster, http_url):
    run_js("local-server.test.js", cluster.env | {"LOCAL_URL": http_url})


@pytest.mark.parametrize(
    ("flags", "path", "added"),
    [
        ([], "/mcp", ["handoff_session"]),
        (["--toolset", "named"], "/mcp/named", ["handoff_session"]),
        (["--toolset", "code"], "/mcp/code", []),
        (["--toolset", "bound"], "/mcp/sandbox", []),
        (["--sandbox", "mine"], "/mcp/sandbox", []),
    ],
)
def test_each_toolset_is_the_apis(cluster, stdio, flags, path, added):
    theirs = [tool["name"] for tool in cluster.api.post(path, json=LIST).json()["result"]["tools"]]
    assert stdio(*flags).tools() == theirs + added
    assert len(theirs + added) <= 25


def test_type_and_ttl_are_defaults(cluster, stdio):
    server = stdio("--type", "small", "--ttl", "10m")
    small, default = (cluster.create(metadata=m) for m in ({"paddock.type": "small"}, {}))

    def size_and_minutes(sandbox_id):
        sandbox = cluster.api.get(f"/sandboxes/{sandbox_id}").json()
        left = datetime.fromisoformat(sandbox["endAt"]) - datetime.now(UTC)
        return sandbox["memoryMB"], left.total_seconds() / 60

    small_mb, default_mb = (size_and_minutes(made["sandboxID"])[0] for made in (small, default))
    assert small_mb != default_mb
    made = server.call("sandbox_create")
    assert size_and_minutes(made["sandbox_id"]) == (small_mb, pytest.approx(9, abs=1))
    made = server.call("sandbox_create", type="default", ttl_seconds=1800)
    assert size_and_minutes(made["sandbox_id"]) == (default_mb, pytest.approx(29, abs=1))


def test_each_bound_server_has_its_own_sandbox(cluster, stdio):
    first, second = stdio("--sandbox", "first"), stdio("--sandbox", "second")
    first.call("create_sandbox")
    assert "create_sandbox" in second.refusal("get_sandbox")
    assert cluster.api.get("/sandboxes/first").status_code == 200


@pytest.mark.sanitize
@pytest.mark.parametrize("meta", [{}, MODERN], ids=["legacy", "modern"])
def test_a_long_call_reports_progress_blocks_nothing_and_can_be_cancelled(cluster, stdio, meta):
    server = stdio()
    sandbox = server.call("sandbox_create")["sandbox_id"]

    def is_sleeping():
        return cluster.cli("exec", sandbox, "pgrep -x sleep").returncode == 0

    arguments = {"sandbox_id": sandbox, "command": "sleep 600", "wait_seconds": 45}
    meta = meta | {"progressToken": "token"}
    server.send("tools/call", 0, name="sandbox_exec", arguments=arguments, _meta=meta)
    progress = server.receive()
    assert progress["method"] == "notifications/progress"
    assert progress["params"]["progressToken"] == "token"
    wait_until(is_sleeping, "the command")

    server.send("tools/list", 1)
    while "id" not in (answer := server.receive()):
        pass
    assert answer["id"] == 1
    server.send("notifications/cancelled", requestId=0)
    wait_until(lambda: not is_sleeping(), "the command's end")
    rest, _ = server.process.communicate()
    assert [line for line in rest.splitlines() if "id" in json.loads(line)] == []
    assert server.process.returncode == 0


@pytest.mark.sanitize
def test_bad_lines_are_refused_and_the_server_goes_on(stdio):
    server = stdio()
    for line, code in [
        (b"{", -32700),
        (b'"\xff"', -32700),
        (b"[]", -32600),
        (b'{"jsonrpc": "2.0", "id": 7, "method": "nosuch"}', -32601),
        (b" " * (17 << 20) + b"{}", -32600),
    ]:
        server.write(line + b"\n")
        assert server.receive()["error"]["code"] == code, line[:60]

    # A byte-order mark, blank lines, CRLF, a batch, and a last line without its end.
    batch = [LIST, {"jsonrpc": "2.0", "method": "notifications/initialized"}]
    server.write(b"\xef\xbb\xbf\r\n\n" + json.dumps(batch).encode() + b"\r\n")
    [answer] = server.receive()
    assert answer["result"]["tools"][-1]["name"] == "handoff_session"
    last, _ = server.process.communicate(b'{"jsonrpc": "2.0", "id": 0, "method": "ping"}')
    assert json.loads(last) == {"jsonrpc": "2.0", "id": 0, "result": {}}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--url", "127.0.0.1:1"], "cannot connect"), (["--api-key", "e2b_0"], "key")],
)
def test_trouble_with_the_api_is_an_error_for_that_call(stdio, flags, cause):
    server = stdio(*flags)
    for _ in range(2):
        assert cause in server.ask("tools/list")["error"]["message"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--toolset", "all"], "fleet, bound, code and named"),
        (["--toolset", "code", "--sandbox", "a"], "--toolset bound"),
        (["--sandbox", "A b"], "lower-case"),
        (["--port", "1"], "--transport http"),
        (["--transport", "sse"], "stdio"),
        (["--transport", "http", "--port", "70000"], "not a port"),
        (["--ttl", "soon"], "--ttl"),
    ],
)
def test_bad_flags(cluster, flags, cause):
    done = cluster.cli("mcp", *flags)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


@pytest.mark.sanitize
def test_http_admits_only_its_own_key_host_and_origin(cluster, http_url):
    origin = http_url.removesuffix("/mcp")
    bearer = {"Authorization": f"Bearer {cluster.key}"}
    for headers, status in [
        (bearer, 200),
        ({"X-API-Key": cluster.key}, 200),
        (bearer | {"Origin": origin}, 200),
        ({}, 401),
        ({"X-API-Key": cluster.new_tenant()}, 401),
        (bearer | {"Origin": "http://evil.test"}, 403),
        (bearer | {"Origin": "http://127.0.0.1:1"}, 403),
        (bearer | {"Origin": "null"}, 403),
        (bearer | {"Host": "localhost.evil.test"}, 403),
        (bearer | {"X-Sandbox-Name": "other"}, 400),
    ]:
        assert httpx.post(http_url, json=LIST, headers=headers).status_code == status, headers
    assert httpx.get(http_url, headers=bearer).status_code == 405
    assert httpx.post(http_url, content=b" " * (17 << 20), headers=bearer).status_code == 413
    chunks = iter([b'{"jsonrpc": "2.0", ', b'"id": 1, "method": "ping"}'])
    assert httpx.post(http_url, content=chunks, headers=bearer).json()["result"] == {}

    port = httpx.URL(http_url).port
    listening = subprocess.check_output(["ss", "-Hltn", f"sport = :{port}"], text=True)
    assert [line.split()[3] for line in listening.splitlines()] == [f"127.0.0.1:{port}"]


@pytest.mark.sanitize
def test_port_mappings_are_forwards_on_this_machine(stdio):
    server = stdio("--toolset", "named")
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        port = squatter.getsockname()[1]
        ports = [f"{port}:8000"]
        refusal = server.refusal("create_sandbox", name="web", agent="base", ports=ports)
    assert "not forwarded" in refusal
    server.call("start_sandbox", sandbox="web")
    serve = "echo hi >/tmp/a; cd /tmp; python3 -m http.server 8000 >/dev/null 2>&1 &"
    server.call("exec_command", sandbox="web", command=serve)

    def fetch():
        try:
            return httpx.get(f"http://127.0.0.1:{port}/a", timeout=60).text
        except httpx.TransportError:
            return None

    assert wait_until(fetch, "the page") == "hi\n"
    server.call("delete_sandbox", sandbox="web")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"model_url": "http://evil.test"}, "no argument 'model_url'"),
        ({"prompt": 3}, "string"),
        ({"agent": "--help"}, "--help"),
    ],
)
def test_the_handoff_tool_refuses_bad_arguments(cluster, stdio, arguments, cause):
    assert cause in stdio().refusal("handoff_session", **arguments)
    assert cluster.sandbox_ids() == []
