"""The bound toolset, used as an agent that cannot be trusted would use it."""

import json
import secrets

import pytest

from harness import Mcp, wait_until
from harness.lifecycle import detail

pytestmark = pytest.mark.sanitize


@pytest.fixture
def key(cluster):
    return cluster.new_key("bound", sandboxName="mine")["key"]


@pytest.fixture
def agent(cluster, key):
    return Mcp(cluster.client(key), x_sandbox_name="mine")


def shell(agent, script):
    return agent.call("exec", program="sh", args=["-c", script])["stdout"]


def test_the_header_or_the_path_chooses_these_tools_and_the_name(cluster, api):
    tools = Mcp(api, "/mcp/sandbox").tools()
    assert len(tools) == 22
    for path in ("/mcp", "/mcp/v1", "/mcp/named"):
        assert Mcp(api, path, x_sandbox_name="a").tools() == tools
    assert "sandbox_id" not in json.dumps(tools)

    unnamed = Mcp(api, "/mcp/sandbox")
    assert "Call create_sandbox" in unnamed.refusal("exec", program="ls")
    assert "bound to the name 'default'" in unnamed.refusal("create_sandbox", name="other")
    assert unnamed.call("create_sandbox")["name"] == "default"
    assert "Use it as it is" in unnamed.refusal("create_sandbox")
    [sandbox_id] = cluster.sandbox_ids()
    assert "does not exist" in Mcp(api, x_sandbox_name=sandbox_id).refusal("get_sandbox")


def test_a_bound_key_is_good_for_nothing_else(cluster, key):
    cluster.create(name="theirs")
    client = cluster.client(key)
    assert Mcp(client).tools() == Mcp(client, "/mcp/named").tools() == {}
    assert client.post("/sandboxes", json={"name": "mine"}).status_code == 403
    refusals = {
        Mcp(client, x_sandbox_name=name).refusal("get_sandbox") for name in ("theirs", "no")
    }
    assert len(refusals) == 1
    assert Mcp(client, "/mcp/sandbox").call("create_sandbox")["name"] == "mine"


@pytest.mark.parametrize("how", ["its own pause", "a pause of only the disk", "no auto-resume"])
def test_any_work_wakes_a_paused_sandbox(cluster, agent, how):
    cluster.create(name="mine", autoResume={"enabled": how != "no auto-resume"})
    agent.call("fs_write", path="a", content="kept")
    if how == "a pause of only the disk":
        cluster.api.post("/sandboxes/mine/pause", json={"memory": False})
    else:
        agent.call("pause_sandbox")
    assert [agent.call("get_sandbox")["phase"] for _ in range(2)] == ["Paused"] * 2
    assert shell(agent, "cat a") == "kept"
    assert agent.call("get_sandbox")["phase"] == "Ready"


def test_files_are_confined_to_the_workspace(cluster, agent, runtime):
    cluster.create(name="mine", runtime=runtime)
    shell(agent, "mkdir d; echo in >d/f; ln -s d/f in; ln -s /etc out; ln -s ../tmp/new dangling")
    for path in ("in", "/workspace/d/f", "d/../in"):
        assert agent.call("fs_read", path=path)["content"] == "in\n"
    for path in ("/etc/passwd", "../etc/passwd", "out/passwd", "/workspace/../etc/passwd"):
        assert "/workspace" in agent.refusal("fs_read", path=path)
    for path in ("/tmp/new", "dangling", "out/new", "d/../../tmp/new", "/workspace-2/new"):
        assert "/workspace" in agent.refusal("fs_write", path=path, content="x")
    for path in ("/", "..", "out"):
        assert "/workspace" in agent.refusal("fs_list", path=path)
    assert "with a command" in agent.refusal("fs_read", path="/etc/passwd")
    names = [entry["name"] for entry in agent.call("fs_list", recursive=True)["entries"]]
    assert names == ["d", "f", "dangling", "in", "out"]
    assert shell(agent, "ls /tmp/new /etc/new /workspace-2") == ""


def test_programs_run_without_a_shell_in_the_workspace(agent):
    agent.call("create_sandbox")
    assert agent.call("exec", program="echo", args=["$HOME", 1, ""])["stdout"] == "$HOME 1 \n"
    assert "Put the arguments in args" in agent.refusal("exec", program="ls -l")
    assert "args must be an array" in agent.refusal("exec", program="echo", args="a, b")
    shell(agent, "sudo rmdir /workspace")
    assert shell(agent, "mkdir sub; pwd") == "/workspace\n"
    assert agent.call("exec", program="pwd", cwd="sub")["stdout"] == "/workspace/sub\n"
    assert agent.call("exec", program="sleep", args=["600"], timeout_ms=50)["killed_because"]

    process = {
        "process_id": agent.call("process_start", program="seq", args=[400000])["process_id"]
    }
    agent.call("process_get", **process, wait_seconds=45)
    page = agent.call("process_logs", **process, cursor=0)
    assert (page["dropped"], page["state"]) == (True, "exited")
    text = page["entries"][0]["data"].split("no longer kept]\n")[1]
    while page["truncated"]:
        page = agent.call("process_logs", **process, cursor=page["cursor"])
        text += "".join(entry["data"] for entry in page["entries"])
    assert len(text) >= 1 << 20
    assert "".join(f"{n}\n" for n in range(1, 400001)).endswith(text)


@pytest.mark.parametrize("maker", ["agent", "operator"])
def test_only_exposed_ports_are_reachable_and_only_by_slug(cluster, agent, maker):
    if maker == "agent":
        agent.call("create_sandbox")
    else:
        cluster.create(name="mine")
    agent.call("process_start", program="python3", args=["-m", "http.server", "8000"])
    sandbox_id = shell(agent, "printf $E2B_SANDBOX_ID")
    guessed = f"http://8000-{sandbox_id}.paddock.localhost/"
    assert cluster.visit(guessed).status_code == 403

    exposed = agent.call("expose_port", port=8000)
    assert sandbox_id not in exposed["preview_url"]
    wait_until(lambda: cluster.visit(exposed["preview_url"]).status_code == 200, "the server")
    assert cluster.visit(guessed).status_code == 403
    cluster.api.put("/sandboxes/mine/ports/9000", json={"access": "token"})
    assert agent.call("list_ports") == {"ports": [exposed]}

    agent.call("revoke_port", port=8000)
    assert agent.call("expose_port", port=8000) != exposed
    assert cluster.visit(exposed["preview_url"]).status_code == 502


def test_it_cannot_change_the_urls_that_the_operator_gave(cluster, api, agent):
    cluster.create(name="mine")
    for port, access in {8000: "token", 8001: "public"}.items():
        api.put(f"/sandboxes/mine/ports/{port}", json={"access": access}).raise_for_status()
    before = api.get("/sandboxes/mine/ports").json()
    for tool in ("expose_port", "revoke_port"):
        for port in (8000, 8001):
            assert "owner chose" in agent.refusal(tool, port=port)
    assert api.get("/sandboxes/mine/ports").json() == before

    named = Mcp(api, "/mcp/named")
    tunnel = named.call("enable_tunnel", sandbox="mine", port=8002)["tunnel_url"]
    agent.call("revoke_port", port=8002)
    assert named.call("get_tunnel_url", sandbox="mine")["tunnel_url"] == tunnel


def test_a_bound_key_cannot_choose_its_size(cluster, api):
    name = f"sized-{secrets.token_hex(4)}"
    key = cluster.new_key("bound", sandboxName=name)["key"]
    agent = Mcp(cluster.client(key), x_sandbox_name=name, x_paddock_default_type="large")
    assert "cannot choose the type 'large'" in agent.refusal("create_sandbox")

    Mcp(api, x_sandbox_name=name, x_paddock_default_type="small").call("create_sandbox")
    agent.call("delete_sandbox")
    agent.call("create_sandbox")
    assert detail(cluster, name)["type"] == "small"


def test_deleting_and_creating_sheds_nothing_that_the_operator_chose(cluster, agent):
    network = {"allowOut": ["allowed.test"], "denyOut": ["0.0.0.0/0"]}
    cluster.create(
        name="mine", type="small", memoryMB=200, network=network, metadata={"owner": "a"}
    )
    chosen = ("memoryMB", "cpuCount", "diskSizeMB", "metadata", "templateID", "runtime")
    before = detail(cluster, "mine")
    said = [agent.call("get_sandbox"), agent.call("delete_sandbox")]
    assert "has ended (killed), and its files are gone" in agent.refusal("fs_list")
    said.append(agent.call("create_sandbox"))
    after = detail(cluster, "mine")
    assert after["sandboxID"] != before["sandboxID"]
    assert [after[name] for name in chosen] == [before[name] for name in chosen]
    assert {name: after["network"][name] for name in network} == network
    assert "allowed.test" not in json.dumps(said)
    for argument in ("allow_internet_access", "type", "template", "metadata"):
        assert "no argument" in agent.refusal("create_sandbox", **{argument: "1"})


def test_it_is_made_again_at_a_size_that_is_no_longer_offered(cluster, api, agent):
    size = {"cpuCount": 1, "memoryMB": 200, "diskSizeMB": 300}
    api.put("/types/withdrawn", json=size).raise_for_status()
    cluster.create(name="mine", type="withdrawn")
    api.delete("/types/withdrawn").raise_for_status()
    agent.call("delete_sandbox")
    agent.call("create_sandbox")
    assert detail(cluster, "mine").items() >= size.items()


@pytest.mark.parametrize("source", ["snapshot", "build"])
def test_it_is_made_again_from_the_operators_own_template(cluster, agent, tmp_path, source):
    name = f"chosen-{source}"
    if source == "snapshot":
        original = cluster.create()["sandboxID"]
        cluster.mcp.call("sandbox_exec", sandbox_id=original, command="printf v1 >~/mark")
        cluster.mcp.call("sandbox_snapshot", sandbox_id=original, name=f"{name}:v1")
    for tag in ("v1", "default") if source == "build" else ():
        (tmp_path / "Dockerfile").write_text(f"FROM base\nRUN printf {tag} >/home/user/mark")
        assert cluster.cli("template", "build", f"{name}:{tag}", tmp_path).returncode == 0
    template = cluster.create(name="mine", templateID=f"{name}:v1")["templateID"]

    agent.call("delete_sandbox")
    agent.call("create_sandbox")
    assert shell(agent, "cat ~/mark") == "v1"
    cluster.api.delete(f"/templates/{template}").raise_for_status()


def test_snapshots_are_its_own_and_displace_none(cluster, api):
    agent = Mcp(api, x_sandbox_name="mine")
    agent.call("create_sandbox")
    other = cluster.create()["sandboxID"]
    theirs = api.post(f"/sandboxes/{other}/snapshots", json={"name": "saved"}).json()

    saved = []
    names = ["saved", "base", "before: a/b", "saved", "修复前", "修复后", "_41%", "default"]
    for name in names:
        agent.call("fs_write", path="a", content=str(len(saved)))
        saved.insert(0, agent.call("create_snapshot", name=name))
    assert agent.call("list_snapshots") == {"items": saved, "page": 1, "total": 8}
    assert [snapshot["name"] for snapshot in reversed(saved)] == names
    assert "too long" in agent.refusal("create_snapshot", name="é" * 60)
    assert api.get("/snapshots", params={"sandboxID": other}).json()[0] == theirs
    assert cluster.create()["alias"] == "base"

    assert "has no snapshot" in agent.refusal("rollback_sandbox", snapshot_id=theirs["snapshotID"])
    for snapshot, content in [(saved[-1]["id"], "0"), ("saved", "3"), ("修复前", "4")]:
        agent.call("pause_sandbox")
        assert agent.call("rollback_sandbox", snapshot_id=snapshot)["phase"] == "Ready"
        assert agent.call("fs_read", path="a")["content"] == content
    for snapshot in api.get("/snapshots").json():
        api.delete("/templates/" + snapshot["snapshotID"].replace("/", "%2F")).raise_for_status()


def test_without_an_idle_timeout_it_still_has_a_deadline(agent):
    made = agent.call("create_sandbox", idle_timeout_seconds="120", on_idle="delete")
    assert (made["idle_timeout_seconds"], made["on_idle"]) == (120, "delete")
    assert "deadline_at" not in made
    assert "deadline_at" in agent.call("update_sandbox_timeout", idle_timeout_seconds=0)
