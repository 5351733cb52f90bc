"""With only D/env, the published clients run code in a sandbox."""

import asyncio
import json
import subprocess

import httpx2
import pytest
from e2b import (
    AsyncSandbox,
    CommandExitException,
    FileType,
    Sandbox,
    SandboxNotFoundException,
    SandboxQuery,
)
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from harness import run_js

pytestmark = pytest.mark.sanitize

OWNER = {"owner_lane": "ci@builder-1"}
PROGRAM = "open('/workspace/answer', 'w').write(str(6 * 7))\nprint('done')\n"
TOOLS = {
    "sandboxes_list",
    "sandbox_templates",
    "sandbox_create",
    "sandbox_exec",
    "sandbox_exec_output",
    "sandbox_files_read",
    "sandbox_files_write",
    "sandbox_kill",
    "sandbox_set_metadata",
    "sandboxes_cleanup",
}


@pytest.fixture
def bystander(cluster):
    """The id of a sandbox that no filter may match and no kill may touch."""
    return cluster.create(metadata={"owner_lane": "someone else"})["sandboxID"]


def test_python_sdk(cluster, bystander):
    sandbox = Sandbox.create(metadata=OWNER)
    sandbox.files.write("/workspace/job.py", PROGRAM)
    assert sandbox.commands.run("python3 /workspace/job.py").stdout == "done\n"
    assert sandbox.files.read("/workspace/answer") == "42"
    entries = [(entry.name, entry.type) for entry in sandbox.files.list("/workspace")]
    assert entries == [("answer", FileType.FILE), ("job.py", FileType.FILE)]

    [found] = Sandbox.list(SandboxQuery(metadata=OWNER)).next_items()
    assert (found.sandbox_id, found.metadata) == (sandbox.sandbox_id, OWNER)
    assert Sandbox.connect(found.sandbox_id).files.read("/workspace/answer") == "42"

    assert sandbox.kill()
    assert not sandbox.is_running()
    assert not sandbox.kill()
    with pytest.raises(SandboxNotFoundException):
        sandbox.get_info()
    assert cluster.sandbox_ids() == [bystander]


def test_async_python_sdk(cluster, bystander):
    async def job():
        sandbox = await AsyncSandbox.create(metadata=OWNER)
        await sandbox.files.write("/workspace/job.py", PROGRAM)
        assert (await sandbox.commands.run("python3 /workspace/job.py")).stdout == "done\n"
        assert await sandbox.files.read("/workspace/answer") == "42"
        [found] = await AsyncSandbox.list(SandboxQuery(metadata=OWNER)).next_items()
        assert (found.sandbox_id, found.metadata) == (sandbox.sandbox_id, OWNER)
        assert await sandbox.kill()

    asyncio.run(job())
    assert cluster.sandbox_ids() == [bystander]


def test_javascript_sdks(cluster, bystander):
    run_js("main-job.test.js", cluster.env)
    assert cluster.sandbox_ids() == [bystander]


@pytest.mark.parametrize(("path", "mode"), [("/mcp", "2026-07-28"), ("/mcp/v1", "legacy")])
def test_python_mcp_sdk(cluster, bystander, path, mode):
    async def job(client):
        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result.content
            return result.structured_content

        assert {tool.name for tool in (await client.list_tools()).tools} >= TOOLS
        owner = ["owner_lane=ci@builder-1"]
        at = {"sandbox_id": (await call("sandbox_create", metadata=owner))["sandbox_id"]}
        await call("sandbox_files_write", **at, path="/workspace/job.py", content=PROGRAM)
        ran = await call("sandbox_exec", **at, command="python3 /workspace/job.py")
        assert (ran["exit_code"], ran["stdout"]) == (0, "done\n")
        assert (await call("sandbox_files_read", **at, path="/workspace/answer"))["content"] == "42"
        [found] = (await call("sandboxes_list", metadata=owner))["sandboxes"]
        assert found["sandbox_id"] == at["sandbox_id"]
        await call("sandbox_kill", **at)

    async def connect():
        async with (
            httpx2.AsyncClient(
                headers={"Authorization": f"Bearer {cluster.key}"}, timeout=60
            ) as http,
            Client(
                streamable_http_client(cluster.url + path, http_client=http), mode=mode
            ) as client,
        ):
            await job(client)

    asyncio.run(connect())
    assert cluster.sandbox_ids() == [bystander]


def test_bare_curl_lists_the_tools(cluster):
    script = """
        . "$1/env"
        curl -sSf "$PADDOCK_URL/mcp" -H "X-API-Key: $PADDOCK_API_KEY" -H 'Accept:' \
            -d '{"jsonrpc":"2.0","id":1,"method":"tools/list"}'
    """
    reply = subprocess.check_output(["sh", "-c", script, "sh", cluster.dir], env=cluster.base_env)
    assert {tool["name"] for tool in json.loads(reply)["result"]["tools"]} >= TOOLS


def test_output_arrives_while_the_command_runs(sandbox, runtime):
    command = sandbox.commands.run(
        "echo first; until [ -e /tmp/go ]; do sleep 0.05; done; echo last >&2; exit 3",
        background=True,
    )
    with pytest.raises(CommandExitException) as ended:
        command.wait(on_stdout=lambda _: sandbox.files.write("/tmp/go", ""))
    result = ended.value
    assert (result.exit_code, result.stdout, result.stderr) == (3, "first\n", "last\n")


@pytest.mark.parametrize("version", ["", "/v2"])
def test_both_generations_of_routes(api, version):
    created = api.post(f"{version}/sandboxes", json={"templateID": "base", "metadata": OWNER})
    assert created.status_code == 201, created.text
    sandbox_id = created.json()["sandboxID"]

    connected = api.post(f"{version}/sandboxes/{sandbox_id}/connect", json={"timeout": 60})
    assert (connected.status_code, connected.json()) == (200, created.json())
    [listed] = api.get(f"{version}/sandboxes").json()
    for view in (listed, api.get(f"/sandboxes/{sandbox_id}").json()):
        assert (view["sandboxID"], view["state"], view["metadata"]) == (
            sandbox_id,
            "running",
            OWNER,
        )

    assert api.delete(f"/sandboxes/{sandbox_id}").status_code == 204
    assert api.get(f"{version}/sandboxes").json() == []
    assert "killed" in api.get(f"/sandboxes/{sandbox_id}").json()["message"]
