"""MCP's envelope in both eras, and what the tools give a model."""

import base64
import json
import re

import pytest

from harness import ToolError

META = "io.modelcontextprotocol/"
MODERN = "2026-07-28"


def message(method, request_id=1, **params):
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


def modern(api, method, headers=None, meta=None, **params):
    meta = {META + "protocolVersion": MODERN, META + "clientCapabilities": {}} | (meta or {})
    usual = {"MCP-Protocol-Version": MODERN, "Mcp-Method": method}
    return api.post(
        "/mcp", json=message(method, _meta=meta, **params), headers=usual | (headers or {})
    )


def refusal(response):
    return response.status_code, response.json()["error"]["code"]


@pytest.fixture
def tool(cluster):
    """Calls tools on one new sandbox."""
    sandbox_id = cluster.mcp.call("sandbox_create")["sandbox_id"]
    return lambda name, **arguments: cluster.mcp.call(name, sandbox_id=sandbox_id, **arguments)


@pytest.mark.sanitize
class TestEnvelope:
    @pytest.mark.parametrize(
        ("asked", "agreed"), [("2024-11-05", "2024-11-05"), ("1999-01-01", "2025-11-25")]
    )
    def test_initialize_agrees_on_a_version_and_keeps_no_session(self, api, asked, agreed):
        response = api.post("/mcp/v1", json=message("initialize", protocolVersion=asked))
        assert response.json()["result"]["protocolVersion"] == agreed
        assert "mcp-session-id" not in response.headers

    @pytest.mark.parametrize("request_id", [0, -1, 2**63 - 1, "", "é"])
    def test_ids_come_back_exactly(self, api, request_id):
        reply = api.post("/mcp", json=message("ping", request_id)).json()
        assert reply == {"jsonrpc": "2.0", "id": request_id, "result": {}}

    def test_malformed_messages(self, api):
        assert refusal(api.post("/mcp", content="{")) == (400, -32700)
        for body in (
            [],
            7,
            {"id": 1, "method": "ping"},
            message("ping", None),
            message("ping", 1.5),
        ):
            assert refusal(api.post("/mcp", json=body)) == (400, -32600), body
        assert refusal(api.post("/mcp", json=message("server/discover"))) == (200, -32601)
        assert refusal(api.post("/mcp", json=message("tools/call", name="nope"))) == (200, -32602)

    def test_notifications_and_batches(self, api):
        notice = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        for body in (notice, [notice]):
            response = api.post("/mcp", json=body)
            assert (response.status_code, response.content) == (202, b"")
        batch = [message("ping", 1), notice, message("ping", 2)]
        assert [reply["id"] for reply in api.post("/mcp", json=batch).json()] == [1, 2]
        newer = {"MCP-Protocol-Version": "2025-06-18"}
        assert refusal(api.post("/mcp", json=batch, headers=newer)) == (400, -32600)

    def test_modern_requests(self, api):
        result = modern(api, "server/discover").json()["result"]
        assert MODERN in result["supportedVersions"]
        assert (result["resultType"], result["cacheScope"]) == ("complete", "private")
        name = {"Mcp-Name": f"=?base64?{base64.b64encode(b'sandboxes_list').decode()}?="}
        result = modern(api, "tools/call", name, name="sandboxes_list").json()["result"]
        assert result["structuredContent"] == {"sandboxes": []}

    def test_modern_mistakes(self, api):
        future = {"MCP-Protocol-Version": "2099-01-01"}
        assert refusal(modern(api, "ping")) == (404, -32601)
        assert refusal(modern(api, "tools/list", meta={META + "clientCapabilities": None})) == (
            400,
            -32602,
        )
        assert refusal(modern(api, "tools/list", future)) == (400, -32020)
        assert refusal(modern(api, "tools/list", {"Mcp-Method": "ping"})) == (400, -32020)
        assert refusal(modern(api, "tools/call", name="sandboxes_list")) == (400, -32020)
        response = api.post("/mcp", json=message("tools/list"), headers=future)
        assert refusal(response) == (400, -32022)
        assert response.json()["error"]["data"]["requested"] == "2099-01-01"

    def test_credentials_come_before_methods(self, cluster, api):
        anonymous = cluster.client(None)
        for method in ("GET", "DELETE", "POST"):
            response = anonymous.request(method, "/mcp")
            assert response.status_code == 401
            assert response.headers["WWW-Authenticate"].startswith("Bearer")
        assert (api.get("/mcp").status_code, api.get("/mcp").headers["Allow"]) == (405, "POST")
        assert anonymous.options("/mcp").status_code == 204

    def test_other_sites_are_kept_out(self, cluster, api):
        def status(**headers):
            return api.post("/mcp", json=message("ping"), headers=headers).status_code

        assert status(Origin=cluster.url) == 200
        assert status(Host="mcp.paddock.localhost") == 200
        assert status(Origin="https://80-abc.paddock.localhost") == 403
        assert status(Origin="null") == 403
        assert status(Host="rebound.test", Origin="http://rebound.test") == 403

    def test_tools_fit_every_clients_limits(self, cluster):
        tools = cluster.mcp.request("tools/list")["result"]["tools"]
        assert len(tools) <= 25
        for described in tools:
            assert re.fullmatch(r"[a-z][a-z0-9_]{0,31}", described["name"])
            assert len(described["description"]) < 1000
            assert len(described["annotations"]) == 5
            assert len(json.dumps(described["inputSchema"], separators=(",", ":"))) < 4000
            for schema in described["inputSchema"]["properties"].values():
                assert set(schema) <= {"type", "description", "items", "enum", "minimum", "maximum"}
                assert schema["description"]


@pytest.mark.sanitize
def test_arguments_as_models_send_them(cluster):
    made = cluster.mcp.call(
        "sandbox_create", ttlSeconds="600", template=None, metadata={"n": 1}, env='["A=b=c"]'
    )
    assert (made["metadata"], made["on_timeout"]) == ({"n": "1"}, "pause")
    ran = cluster.mcp.call("sandbox_exec", sandboxId=made["sandbox_id"], command="echo $A; exit 3")
    assert (ran["status"], ran["exit_code"], ran["stdout"]) == ("exited", 3, "b=c\n")
    again = cluster.mcp.call(
        "sandbox_exec_output", sandboxID=made["sandbox_id"], jobId=ran["job_id"]
    )
    assert again == ran


def test_mistakes_are_results_that_name_the_cause(cluster, tool):
    for call, words in [
        (lambda: cluster.mcp.call("sandbox_create", template="nope"), "'nope' was not found"),
        (lambda: cluster.mcp.call("sandbox_create", ttl=5), "no argument 'ttl'.*ttl_seconds"),
        (lambda: cluster.mcp.call("sandbox_kill", sandbox_id="nope"), "'nope' was not found"),
        (lambda: tool("sandbox_exec"), "command is required"),
        (lambda: tool("sandbox_exec", command=["ls"]), "command must be a string"),
        (lambda: tool("sandbox_exec", command="ls", cwd="/nope"), "/nope"),
        (lambda: tool("sandbox_exec_output", job_id="nope"), "nope"),
        (lambda: tool("sandbox_files_read", path="/nope"), "/nope"),
        (lambda: tool("sandbox_files_write", path="x", content="?", encoding="base64"), "base64"),
    ]:
        with pytest.raises(ToolError, match=words):
            call()


def test_a_long_command_is_followed_by_its_job_id(tool):
    command = "echo one; until [ -e /tmp/go ]; do sleep 0.05; done; echo two"
    started = tool("sandbox_exec", command=command, wait_seconds=0)
    assert (started["status"], started["exit_code"]) == ("running", None)
    tool("sandbox_files_write", path="/tmp/go", content="")
    rest = tool("sandbox_exec_output", job_id=started["job_id"], cursor=started["cursor"])
    assert (rest["exit_code"], started["stdout"] + rest["stdout"]) == (0, "one\ntwo\n")

    killed = tool("sandbox_exec", command="sleep 300", timeout_seconds=1)
    assert (killed["status"], killed["exit_code"]) == ("exited", 137)
    assert killed["killed_because"]


@pytest.mark.sanitize
def test_long_output_shows_both_ends_and_pages_exactly(tool):
    whole = "".join(f"é{n}\n" for n in range(1, 20001))
    ran = tool("sandbox_exec", command="seq -f é%g 20000; head -c 99999 /dev/urandom >&2")
    assert ran["truncated"]
    assert len(json.dumps(ran, ensure_ascii=False).encode()) < 32 * 1024
    head, left_out, tail = re.split(r"\n\[(\d+) bytes left out\]\n", ran["stdout"])
    assert whole.startswith(head)
    assert whole.endswith(tail)
    assert len((head + tail).encode()) + int(left_out) == len(whole.encode())

    page = ran
    while page["truncated"]:
        page = tool("sandbox_exec_output", job_id=ran["job_id"], cursor=page["cursor"])
        head += page["stdout"]
    assert head == whole


@pytest.mark.sanitize
@pytest.mark.parametrize("data", [b"", "€\r\n".encode() * 30000, bytes(range(256)) * 300], ids=len)
def test_files_come_back_exactly_in_pages(tool, data):
    tool(
        "sandbox_files_write",
        path="a/b",
        content=base64.b64encode(data).decode(),
        encoding="base64",
    )
    read, page = b"", {"next_offset": 0}
    while "next_offset" in page:
        page = tool("sandbox_files_read", path="/home/user/a/b", offset=page["next_offset"])
        content = page["content"]
        read += base64.b64decode(content) if page["encoding"] == "base64" else content.encode()
    assert read == data


def test_the_answer_to_a_batch_is_bounded(api, sandbox):
    sandbox.commands.run("truncate -s 1M zeros")
    page = {"sandbox_id": sandbox.sandbox_id, "path": "zeros", "max_bytes": 1 << 20}
    call = message("tools/call", name="sandbox_files_read", arguments=page | {"encoding": "utf8"})
    answers = api.post("/mcp", json=[call] * 100).json()
    assert ["result" in answer for answer in answers] == [True] * 2 + [False] * 98
    assert "not run" in answers[-1]["error"]["message"]
