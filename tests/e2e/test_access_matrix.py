"""Every route in /openapi.json and every MCP tool, crossed with every kind of caller."""

import json
import re
from dataclasses import dataclass, field

import pytest

from harness import Mcp
from harness.envd import frame, shell
from harness.mcp import TOOLSETS

pytestmark = pytest.mark.sanitize

# "ci" created all that is acted on; "other ci" did not. "named" is limited to another sandbox.
# "bound" has only the bound toolset, and only for the "running" sandbox, which is named.
# "outsider" is the admin of another tenant, which must see nothing that is not its own.
OPERATOR = {"operator"}
ADMINS = OPERATOR | {"admin", "outsider"}
OWNERS = ADMINS | {"sandbox", "ci"}
MAKERS = OWNERS | {"other ci", "named"}
FILE_READERS = OWNERS | {"read-only"}
VIEWERS = FILE_READERS | {"other ci"}
ANY_KEY = VIEWERS | {"named"}
SIGNED_IN = ANY_KEY | {"bound"}
ANYBODY = SIGNED_IN | {"nobody"}

MISSING = "a" * 20


@dataclass
class Rule:
    """Who gets past the checks, with arguments that change little once they do."""

    admits: set[str]
    target: str | None = None  # one of `things`, for the id in the path or arguments
    send: dict = field(default_factory=dict)
    hidden_from: tuple[str, ...] = ("outsider",)
    refusal: str = "forbidden"


def on_running(admits, **send):
    return Rule(admits, "running", send)


NO_JOB = {"process": {"tag": "none"}}
PUBLIC = Rule(ANYBODY)
OAUTH_CLIENTS = Rule(set(), refusal="unauthenticated")  # no API key counts here
CREATE = Rule(MAKERS, send={"templateID": MISSING})
CLEANUP = Rule(MAKERS, send={"metadata": {"owner": "nobody"}})
SNAPSHOT = {"target": "snapshot", "hidden_from": ("outsider", "named")}
NO_PROGRAM = {"language": "none", "code": "none"}
CONTEXTS = on_running(OWNERS | {"nobody"})  # the SDKs send no token to these

ROUTES = {
    "GET /healthz": PUBLIC,
    "HEAD /healthz": PUBLIC,
    "GET /readyz": PUBLIC,
    "HEAD /readyz": PUBLIC,
    "GET /openapi.json": PUBLIC,
    "GET /llms.txt": PUBLIC,
    **{f"POST {path}": Rule(SIGNED_IN) for path in ("/mcp/v1", *TOOLSETS.values())},
    # OAuth
    "GET /.well-known/oauth-authorization-server": PUBLIC,
    "GET /.well-known/oauth-protected-resource": PUBLIC,
    "POST /register": PUBLIC,
    "GET /authorize": PUBLIC,
    "POST /authorize": PUBLIC,
    "POST /token": OAUTH_CLIENTS,
    "POST /revoke": OAUTH_CLIENTS,
    "GET /apps": Rule(ANY_KEY),
    "DELETE /apps/{appID}": Rule(ANY_KEY),
    # Sandboxes
    "POST /sandboxes": CREATE,
    "POST /v2/sandboxes": CREATE,
    "GET /sandboxes": Rule(ANY_KEY),
    "GET /sandbox-summary": Rule(ANY_KEY),
    "GET /v2/sandboxes": Rule(ANY_KEY),
    "GET /sandboxes/{sandboxID}": on_running(VIEWERS),
    "GET /sandboxes/{sandboxID}/logs": on_running(VIEWERS),
    "GET /v2/sandboxes/{sandboxID}/logs": on_running(VIEWERS),
    "GET /sandboxes/{sandboxID}/metrics": on_running(VIEWERS),
    "GET /sandboxes/{sandboxID}/processes": on_running(FILE_READERS),
    "GET /sandboxes/{sandboxID}/audit": on_running(VIEWERS),
    "DELETE /sandboxes/{sandboxID}": Rule(OWNERS, "ended"),
    "POST /sandboxes/{sandboxID}/connect": on_running(OWNERS),
    "POST /v2/sandboxes/{sandboxID}/connect": on_running(OWNERS),
    "POST /sandboxes/{sandboxID}/resume": on_running(OWNERS),
    "POST /sandboxes/{sandboxID}/pause": Rule(OWNERS, "paused"),
    "POST /sandboxes/{sandboxID}/timeout": on_running(OWNERS, timeout=600),
    "POST /sandboxes/{sandboxID}/refreshes": on_running(OWNERS),
    "PUT /sandboxes/{sandboxID}/paused-retention": on_running(OWNERS, pausedRetentionSeconds=600),
    "PATCH /sandboxes/{sandboxID}/lifecycle": on_running(OWNERS),
    "PUT /sandboxes/{sandboxID}/network": on_running(ADMINS),
    "POST /sandboxes/{sandboxID}/fork": Rule(OWNERS, "paused"),
    "POST /sandboxes/{sandboxID}/rollback": on_running(OWNERS, snapshotID="base"),
    "POST /sandboxes/{sandboxID}/snapshots": Rule(OWNERS, "ended"),
    "GET /sandboxes/{sandboxID}/ports": on_running(OWNERS),
    "PUT /sandboxes/{sandboxID}/ports/{port}": on_running(OWNERS),
    "DELETE /sandboxes/{sandboxID}/ports/{port}": on_running(OWNERS),
    "GET /sandboxes/{sandboxID}/ports/{port}/tunnel": Rule(OWNERS, "ended"),
    # Ownership and cleanup
    "PUT /sandboxes/{sandboxID}/metadata": on_running(OWNERS, note="a"),
    "POST /sandboxes/{sandboxID}/survey": Rule(OWNERS, "paused"),
    "PUT /sandboxes/{sandboxID}/recovered": Rule(OWNERS, "paused", {"digest": "0"}),
    "POST /sandboxes/cleanup": CLEANUP,
    "GET /cleanup-policies": Rule(ANY_KEY),
    "PUT /cleanup-policies/{name}": Rule(ADMINS | {"sandbox"}),
    "DELETE /cleanup-policies/{name}": Rule(ADMINS | {"sandbox"}),
    # Templates and sizes
    "GET /templates": Rule(ANY_KEY),
    "GET /v2/templates": Rule(ANY_KEY),
    "GET /snapshots": Rule(ANY_KEY),
    "GET /templates/aliases/{templateID}": Rule(ANY_KEY, **SNAPSHOT),
    "DELETE /templates/{templateID}": Rule(OWNERS | {"named"}, **SNAPSHOT),
    "GET /v2/templates/{templateID}": Rule(ANY_KEY, "built"),
    "POST /v3/templates": Rule(MAKERS - {"named"}, send={"name": "no name"}),
    "GET /templates/{templateID}/files/{hash}": Rule(OWNERS, "built"),
    "PUT /template-files/{ticket}": Rule(set(), refusal="unauthenticated"),  # by its ticket alone
    "POST /v2/templates/{templateID}/builds/{buildID}": Rule(OWNERS, "built"),
    "DELETE /templates/{templateID}/builds/{buildID}": Rule(OWNERS, "built"),
    "GET /templates/{templateID}/builds/{buildID}/status": Rule(ANY_KEY, "built"),
    "GET /templates/{templateID}/builds": Rule(ANY_KEY, "built"),
    "GET /templates/{templateID}/tags": Rule(ANY_KEY, "built"),
    "POST /templates/tags": Rule(MAKERS, send={"target": MISSING, "tags": ["a"]}),
    "DELETE /templates/tags": Rule(OWNERS, send={"name": "custom", "tags": "a"}),
    "GET /types": Rule(ANY_KEY),
    "PUT /types/{name}": Rule(OPERATOR),
    "DELETE /types/{name}": Rule(OPERATOR),
    # Commands and files
    "GET /health": Rule(ANYBODY - {"named"}, "running"),
    "GET /envs": on_running(OWNERS),
    "POST /process.Process/Start": on_running(OWNERS, **shell("true")),
    "POST /process.Process/Connect": on_running(OWNERS, **NO_JOB),
    "POST /process.Process/List": on_running(OWNERS),
    "POST /process.Process/Update": on_running(OWNERS, **NO_JOB),
    "POST /process.Process/SendSignal": on_running(OWNERS, **NO_JOB),
    "POST /process.Process/SendInput": on_running(OWNERS, **NO_JOB),
    "POST /process.Process/StreamInput": on_running(OWNERS, start=NO_JOB),
    "POST /process.Process/CloseStdin": on_running(OWNERS, **NO_JOB),
    "GET /files": on_running(FILE_READERS, path="/etc/passwd"),
    "HEAD /files": on_running(FILE_READERS, path="/etc/passwd"),
    "POST /files": on_running(OWNERS),
    "POST /filesystem.Filesystem/Stat": on_running(FILE_READERS, path="/tmp"),
    "POST /filesystem.Filesystem/ListDir": on_running(FILE_READERS, path="/tmp"),
    "POST /filesystem.Filesystem/WatchDir": on_running(FILE_READERS, path="/none"),
    "POST /filesystem.Filesystem/CreateWatcher": on_running(FILE_READERS, path="/tmp"),
    "POST /filesystem.Filesystem/GetWatcherEvents": on_running(FILE_READERS, watcherId="none"),
    "POST /filesystem.Filesystem/RemoveWatcher": on_running(FILE_READERS, watcherId="none"),
    "POST /filesystem.Filesystem/MakeDir": on_running(OWNERS, path="/tmp/a"),
    "POST /filesystem.Filesystem/Move": on_running(OWNERS, source="/tmp/a", destination="/tmp/b"),
    "POST /filesystem.Filesystem/Remove": on_running(OWNERS, path="/tmp/b"),
    # Running code
    "POST /v1/execute": Rule(MAKERS - {"named"}, send=NO_PROGRAM),
    "POST /v1/execute/batch": Rule(MAKERS - {"named"}, send={"executions": [NO_PROGRAM]}),
    "GET /v1/languages": Rule(ANY_KEY),
    "POST /execute": on_running(OWNERS, code=""),
    "GET /contexts": CONTEXTS,
    "POST /contexts": CONTEXTS,
    "POST /contexts/{context_id}/restart": CONTEXTS,
    "DELETE /contexts/{context_id}": CONTEXTS,
    # Administration
    "POST /keys": Rule(ADMINS, send={"name": "made", "preset": "read-only"}),
    "GET /keys": Rule(ADMINS),
    "PATCH /keys/{keyID}": Rule(ADMINS, "key", {"rateLimit": 5}),
    "POST /keys/{keyID}/rotate": Rule(ADMINS, "key"),
    "DELETE /keys/{keyID}": Rule(ADMINS, "key"),
    "GET /whoami": Rule(ANY_KEY),
    "GET /audit": Rule(ADMINS),
    "GET /usage": Rule(ANY_KEY),
    "GET /tenant": Rule(ANY_KEY),
    "PATCH /tenant": Rule(ADMINS),
    "GET /tenant/network": Rule(ANY_KEY),
    "PUT /tenant/network": Rule(ADMINS),
    "POST /tenants": Rule(OPERATOR),
    "GET /tenants": Rule(OPERATOR),
    "GET /tenants/{name}": Rule(OPERATOR),
    "PATCH /tenants/{name}": Rule(OPERATOR),
    "DELETE /tenants/{name}": Rule(OPERATOR),
    # Nodes
    "GET /metrics": Rule(OPERATOR),
    "GET /nodes": Rule(OPERATOR),
    "POST /nodes/tokens": Rule(OPERATOR),
    "POST /nodes/join": PUBLIC,
    "GET /nodes/{nodeID}": Rule(OPERATOR),
    "DELETE /nodes/{nodeID}": Rule(OPERATOR),
    "POST /nodes/{nodeID}/cordon": Rule(OPERATOR),
    "POST /nodes/{nodeID}/uncordon": Rule(OPERATOR),
    "POST /nodes/{nodeID}/drain": Rule(OPERATOR),
    "DELETE /nodes/{nodeID}/quarantined": Rule(OPERATOR),
}

FLEET_TOOLS = {
    "sandboxes_list": Rule(ANY_KEY),
    "sandbox_templates": Rule(ANY_KEY),
    "sandbox_create": Rule(MAKERS, send={"template": MISSING}),
    "sandbox_exec": on_running(OWNERS, command="true"),
    "sandbox_exec_output": on_running(OWNERS, job_id="none"),
    "sandbox_files_read": on_running(FILE_READERS, path="/etc/passwd"),
    "sandbox_files_write": on_running(OWNERS, path="/tmp/c", content=""),
    "sandbox_kill": Rule(OWNERS, "ended"),
    "sandbox_set_metadata": on_running(OWNERS, metadata={"note": "b"}),
    "sandboxes_cleanup": CLEANUP,
    "sandbox_workspace": Rule(MAKERS - {"named"}, send={"name": "new", "template": MISSING}),
    "execute_code": Rule(MAKERS - {"named"}, send=NO_PROGRAM),
    "sandbox_get": on_running(VIEWERS),
    "sandbox_exec_kill": on_running(OWNERS, job_id="none"),
    "sandbox_files_list": on_running(FILE_READERS, path="/tmp"),
    "sandbox_preview_url": on_running(OWNERS, port=8000),
    "sandbox_pause": Rule(OWNERS, "paused"),
    "sandbox_resume": on_running(OWNERS),
    "sandbox_set_timeout": on_running(OWNERS, ttl_seconds=600),
    "sandbox_snapshot": Rule(OWNERS, "ended"),
    "snapshots_list": Rule(ANY_KEY),
    "snapshot_delete": Rule(OWNERS | {"named"}, **SNAPSHOT),
    "sandbox_fork": Rule(OWNERS, "paused"),
    "sandbox_rollback": on_running(OWNERS, snapshot_id="base"),
}

BOUND = {"bound"}
BOUND_TOOLS = {
    "get_sandbox": on_running(VIEWERS | BOUND),
    "create_sandbox": Rule(MAKERS | BOUND, send={"name": "another"}),
    "exec": on_running(OWNERS | BOUND, program="true"),
    "process_start": on_running(OWNERS | BOUND, program="true"),
    "process_get": on_running(OWNERS | BOUND, process_id="none"),
    "process_logs": on_running(OWNERS | BOUND, process_id="none"),
    "process_kill": on_running(OWNERS | BOUND, process_id="none"),
    "fs_read": on_running(FILE_READERS | BOUND, path="none"),
    "fs_list": on_running(FILE_READERS | BOUND),
    "fs_write": on_running(OWNERS | BOUND, path="a", content=""),
    "pause_sandbox": Rule(OWNERS, "paused"),
    "resume_sandbox": on_running(OWNERS | BOUND),
    "keepalive_sandbox": on_running(OWNERS | BOUND),
    "update_sandbox_timeout": on_running(OWNERS | BOUND),
    "create_snapshot": on_running(OWNERS | BOUND),
    "list_snapshots": on_running(VIEWERS | BOUND),
    "rollback_sandbox": on_running(OWNERS | BOUND, snapshot_id="none"),
    "expose_port": on_running(OWNERS | BOUND, port=8001),
    "list_ports": on_running(OWNERS | BOUND),
    "revoke_port": on_running(OWNERS | BOUND, port=8001),
    "get_sandbox_metrics": on_running(VIEWERS | BOUND),
    "delete_sandbox": Rule(OWNERS, "doomed"),
}

CODE_TOOLS = {
    "list_languages": Rule(ANY_KEY),
    "execute_code": FLEET_TOOLS["execute_code"],
    "execute_batch": Rule(MAKERS - {"named"}, send={"executions": [NO_PROGRAM]}),
}

NAMED_TOOLS = {
    "list_sandboxes": Rule(ANY_KEY),
    "create_sandbox": Rule(MAKERS, send={"name": "new", "agent": MISSING}),
    "start_sandbox": on_running(OWNERS),
    "stop_sandbox": Rule(OWNERS, "paused"),
    "delete_sandbox": Rule(OWNERS, "ended"),
    "enable_tunnel": on_running(OWNERS),
    "disable_tunnel": on_running(OWNERS),
    "get_tunnel_url": on_running(OWNERS),
    "exec_command": on_running(OWNERS, command="true"),
    "get_logs": on_running(VIEWERS),
    "get_resource_usage": on_running(VIEWERS),
}

TOOLS = {
    "/mcp": FLEET_TOOLS,
    "/mcp/sandbox": BOUND_TOOLS,
    "/mcp/code": CODE_TOOLS,
    "/mcp/named": NAMED_TOOLS,
}

STREAMS = ("/Start", "/Connect", "/StreamInput", "/WatchDir")
CONNECT_STATUS = {"unauthenticated": 401, "permission_denied": 403, "internal": 500}


class World:
    def __init__(self, cluster):
        self.cluster = cluster
        home, away = cluster.new_tenant(), cluster.new_tenant()
        presets = ["read-only", "sandbox", "ci", "admin", "operator"]
        keys = {preset: cluster.new_key(preset, by=home) for preset in presets}
        keys["other ci"] = cluster.new_key("ci", by=home)
        keys["named"] = cluster.new_key("sandbox", by=home, sandboxName="elsewhere")
        keys["bound"] = cluster.new_key("bound", by=home, sandboxName="running")
        keys["outsider"] = cluster.new_key("admin", by=away)
        self.callers = {name: cluster.client(key["key"]) for name, key in keys.items()}
        self.callers["nobody"] = cluster.client(None)
        assert set(self.callers) == ANYBODY

        self.things = {"key": cluster.new_key("read-only", by=home)["keyID"], "snapshot": "saved"}
        self.things["built"] = self.as_creator("POST", "/v3/templates", name="custom")["aliases"][0]
        for state in ("running", "paused", "ended"):
            self.things[state] = self.create(state)
        self.as_creator("POST", f"/sandboxes/{self.things['paused']}/pause", memory=False)
        self.as_creator("DELETE", f"/sandboxes/{self.things['ended']}")

    def create(self, name):
        made = self.as_creator(
            "POST", "/sandboxes", type="small", name=name, autoResume={"enabled": False}
        )
        return made["sandboxID"]

    def as_creator(self, method, path, **body):
        response = self.callers["ci"].request(method, path, json=body)
        assert response.is_success, response.text
        return response.content and response.json()

    def find(self, target):
        if target == "doomed" and self.callers["ci"].get("/sandboxes/doomed").status_code == 404:
            self.things[target] = self.create(target)
        if target == "snapshot" and not self.as_creator("GET", "/snapshots?name=saved"):
            self.as_creator("POST", f"/sandboxes/{self.things['paused']}/snapshots", name="saved")
        return self.things.get(target, MISSING)


def call_route(client, route, operation, rule, thing):
    method, path = route.split()
    path = re.sub(r"{\w+}", thing, path.replace("{port}", "8000"))
    headers = {"Upgrade": "tcp"} if path.endswith("/tunnel") else {}
    if {"AccessToken": []} in operation["security"]:
        headers["E2b-Sandbox-Id"] = thing
    if path.startswith(("/execute", "/contexts")):
        headers["E2b-Sandbox-Port"] = "49999"

    if path.endswith(STREAMS):
        headers["Content-Type"] = "application/connect+json"
        response = client.post(path, headers=headers, content=frame(rule.send))
        refusals = (status for code, status in CONNECT_STATUS.items() if code in response.text)
        return next(refusals, response.status_code), response.text
    sent = {"params" if method in ("GET", "HEAD", "DELETE") else "json": rule.send}
    response = client.request(method, path, headers=headers, **sent)
    return response.status_code, response.text


def call_tool(client, path, tool, rule, thing):
    arguments, headers = rule.send, {}
    if path == "/mcp/sandbox":
        headers["X-Sandbox-Name"] = thing if rule.target else "running"
    elif rule.target == "snapshot":
        arguments = {"snapshot_id": thing}
    elif rule.target:
        arguments = arguments | {"sandbox" if path == "/mcp/named" else "sandbox_id": thing}
    params = {"name": tool, "arguments": arguments}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    response = client.post(path, json=message, headers=headers)
    is_forbidden = "Ask the user for a key that allows this" in response.text
    return 403 if is_forbidden else response.status_code, response.text


def verdict(call, thing, is_targeted):
    status, text = call(thing)
    if status in (401, 403):
        return {401: "unauthenticated", 403: "forbidden"}[status]
    if is_targeted and call(MISSING) == (status, text.replace(thing, MISSING)):
        return "hidden"
    return "admitted" if status < 500 else f"failed with {status}: {text}"


def expectation(rule, caller):
    if caller not in rule.admits:
        return "unauthenticated" if caller == "nobody" else rule.refusal
    return "hidden" if rule.target and caller in rule.hidden_from else "admitted"


def surprises(world, name, rule, call, by_name=False):
    for caller, client in world.callers.items():
        thing = world.find(rule.target)
        thing = rule.target if by_name and rule.target else thing
        got = verdict(lambda thing, client=client: call(client, thing), thing, rule.target)
        if got != expectation(rule, caller):
            yield f"{name} as {caller}: {got}, not {expectation(rule, caller)}"


def served_routes(cluster):
    paths = cluster.api.get("/openapi.json").json()["paths"]
    return {f"{m.upper()} {path}": item[m] for path, item in paths.items() for m in item}


def test_every_route_and_tool_has_a_rule(cluster):
    assert set(served_routes(cluster)) == set(ROUTES)
    for path in TOOLSETS.values():
        assert set(Mcp(cluster.api, path).tools()) == set(TOOLS[path])

    create = served_routes(cluster)["POST /keys"]["requestBody"]["content"]["application/json"]
    assert set(create["schema"]["properties"]["preset"]["enum"]) < SIGNED_IN


def test_every_caller_is_treated_as_the_rules_say(cluster):
    world, wrong = World(cluster), []
    for route, operation in served_routes(cluster).items():

        def call(client, thing, route=route, operation=operation):
            return call_route(client, route, operation, ROUTES[route], thing)

        wrong += surprises(world, route, ROUTES[route], call)
    for path, rules in TOOLS.items():
        for tool, rule in rules.items():

            def call(client, thing, path=path, tool=tool, rule=rule):
                return call_tool(client, path, tool, rule, thing)

            wrong += surprises(world, f"{path} {tool}", rule, call, by_name=rules is BOUND_TOOLS)
        readable = {tool for tool, rule in rules.items() if "read-only" in rule.admits}
        assert set(Mcp(world.callers["read-only"], path).tools()) == readable
    assert not wrong, json.dumps(wrong, indent=1)

    for caller in ("outsider", "named"):
        for path in ("/v2/sandboxes?state=running,paused,ended", "/snapshots"):
            assert world.callers[caller].get(path).json() == []
