"""MCP's envelope in both eras."""

import base64
import json
import re

import pytest

from harness import Mcp, run_js, wait_until
from harness.mcp import TOOLSETS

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
            message("ping\0pong"),
        ):
            assert refusal(api.post("/mcp", json=body)) == (400, -32600), body
        assert refusal(api.post("/mcp", json=message("server/discover"))) == (200, -32601)
        assert refusal(api.post("/mcp", json=message("tools/call", name="nope"))) == (200, -32602)
        disguised = message("tools/call", name="sandboxes_list\0")
        assert refusal(api.post("/mcp", json=disguised)) == (200, -32602)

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

    @pytest.mark.parametrize("path", TOOLSETS.values())
    def test_tools_fit_every_clients_limits(self, api, path):
        tools = list(Mcp(api, path).tools().values())
        assert len(tools) <= 24  # the local server adds one
        assert tools[0]["annotations"]["readOnlyHint"]
        for described in tools:
            assert re.fullmatch(r"[a-z][a-z0-9_]{0,31}", described["name"])
            assert len(described["description"]) < 1000
            assert len(described["annotations"]) == 5
            assert len(json.dumps(described["inputSchema"], separators=(",", ":"))) < 4000
            for schema in described["inputSchema"]["properties"].values():
                assert set(schema) <= {"type", "description", "items", "enum", "minimum", "maximum"}
                assert schema["description"]


def test_the_answer_to_a_batch_is_bounded(api, sandbox):
    sandbox.commands.run("truncate -s 1M zeros")
    page = {"sandbox_id": sandbox.sandbox_id, "path": "zeros", "max_bytes": 1 << 20}
    call = message("tools/call", name="sandbox_files_read", arguments=page | {"encoding": "utf8"})
    answers = api.post("/mcp", json=[call] * 100).json()
    assert ["result" in answer for answer in answers] == [True] * 2 + [False] * 98
    assert "not run" in answers[-1]["error"]["message"]


@pytest.mark.sanitize
@pytest.mark.timeout(600)
def test_the_official_sdks_call_every_tool_on_alternating_replicas(cluster):
    with cluster.replica() as url:
        run_js("toolsets.test.js", cluster.env | {"REPLICA_URL": url})


@pytest.mark.sanitize
@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_a_long_call_reports_progress_and_cancelling_it_kills_the_command(cluster, sandbox, era):
    def is_sleeping():
        return sandbox.commands.run("pgrep -x sleep || true").stdout != ""

    meta = {"progressToken": 7}
    headers = {"Accept": "application/json, text/event-stream"}
    if era == "modern":
        meta |= {META + "protocolVersion": MODERN, META + "clientCapabilities": {}}
        headers |= {"MCP-Protocol-Version": MODERN, "Mcp-Method": "tools/call"}
        headers |= {"Mcp-Name": "exec_command"}
    arguments = {"sandbox": sandbox.sandbox_id, "command": "echo hi; sleep 600", "timeout": 600}
    call = message("tools/call", "a", name="exec_command", arguments=arguments, _meta=meta)

    with cluster.api.stream("POST", "/mcp/named", json=call, headers=headers) as response:
        lines = response.iter_lines()
        events = (json.loads(line[5:]) for line in lines if line.startswith("data:"))
        progress = [next(events)["params"]]
        while progress[-1].get("message") != "running, with 3 bytes of output" or len(progress) < 2:
            progress.append(next(events)["params"])
        counts = [step["progress"] for step in progress]
        assert counts == sorted(set(counts))
        assert {step["progressToken"] for step in progress} == {7}
        wait_until(is_sleeping, "the command")
        if era == "legacy":
            notice = {"jsonrpc": "2.0", "method": "notifications/cancelled"}
            with cluster.replica() as url:
                other = cluster.client(cluster.key, url)
                other.post("/mcp/named", json=notice | {"params": {"requestId": "a"}})
            assert not any("result" in event for event in events)
    wait_until(lambda: not is_sleeping(), "the command's end")
