"""The routes that look at sandboxes without disturbing them."""

import pytest

from harness import wait_until

pytestmark = pytest.mark.sanitize


def test_processes_and_listening_ports(api, sandbox, runtime):
    path = f"/sandboxes/{sandbox.sandbox_id}/processes"
    assert api.get(path).json() == {"processes": [], "omitted": 0, "listeningPorts": []}

    script = r"""
        python3 -m http.server 8000 --bind 127.0.0.1 &
        (exec -a $'odd\xff'"$(printf 'é%.0s' {1..600})" sleep 600) &
        exec sh -c 'while :; do :; done'
    """
    spinner = sandbox.commands.run(script, background=True)
    sandbox.commands.run("exec sleep 601", user="root", background=True)

    def settled():
        found = api.get(path).json()
        is_busy = any(p["pid"] == spinner.pid and p["cpuSeconds"] > 0.2 for p in found["processes"])
        return is_busy and found["listeningPorts"] and found

    found = wait_until(settled, "a server and a busy process")
    by_command = {process["command"]: process for process in found["processes"]}
    assert found["listeningPorts"] == [8000]
    assert by_command["sh -c while :; do :; done"]["state"] == "running"
    assert (by_command["sleep 601"]["user"], by_command["sleep 601"]["state"]) == (
        "root",
        "sleeping",
    )
    server = by_command["python3 -m http.server 8000 --bind 127.0.0.1"]
    assert (server["user"], server["parentPid"]) == ("user", spinner.pid)
    assert server["memUsed"] > 2**20
    assert "odd\ufffd" + "é" * 254 in by_command  # cut at 512 bytes, between characters


def test_watching_processes_neither_keeps_a_sandbox_awake_nor_wakes_it(cluster, api):
    idle = {"idle_timeout_seconds": 2, "on_idle": "pause", "autoResume": {"enabled": True}}
    path = f"/sandboxes/{cluster.create(autoPause=True, **idle)['sandboxID']}"

    wait_until(lambda: api.get(f"{path}/processes").status_code != 200, "the idle timeout")
    refusal = api.get(f"{path}/processes")
    assert (refusal.status_code, "paused" in refusal.json()["message"]) == (409, True)
    wait_until(lambda: api.get(path).json()["state"] == "paused", "the pause to be recorded")
    assert api.get(path).json()["lifecycle"]["autoResume"]
    assert [row["action"] for row in api.get(f"{path}/audit").json()] == ["sandbox.create"]


def test_logs_can_be_read_from_their_end(api, sandbox):
    for name in "abc":
        sandbox.files.write(name, "")
    path = f"/v2/sandboxes/{sandbox.sandbox_id}/logs"
    forward = api.get(path).json()["logs"]
    assert len(forward) > 3
    assert api.get(f"{path}?direction=backward").json()["logs"] == forward[::-1]
    assert api.get(f"{path}?direction=backward&limit=2").json()["logs"] == forward[:-3:-1]
    assert api.get(f"{path}?direction=backward&cursor=1").json()["logs"] == []


def test_the_summary_counts_what_the_list_gives(cluster, other_tenant):
    def create(**metadata):
        body = {"templateID": "base", "type": "small", "metadata": metadata}
        return f"/sandboxes/{other_tenant.post('/v2/sandboxes', json=body).json()['sandboxID']}"

    def summary(**query):
        return other_tenant.get("/sandbox-summary", params=query).json()

    def tally(sandboxes=0, running=0, paused=0, ended=0, kept=0):
        counts = {"sandboxes": sandboxes, "running": running, "paused": paused, "ended": ended}
        return counts | {"kept": kept, "cpuCount": running, "memoryMB": 512 * running}

    cluster.create(metadata={"owner": "another tenant's"})
    nothing = {"total": tally(), "groups": [], "groupCount": 0, "metadataKeys": []}
    assert summary() == summary(groupBy="owner") == nothing

    create(owner="ada", kept_reason="work")
    other_tenant.post(create(owner="ada") + "/pause", json={"memory": False}).raise_for_status()
    other_tenant.delete(create(owner="bob", task_id="1")).raise_for_status()
    create()

    assert summary() == nothing | {
        "total": tally(3, running=2, paused=1, kept=1),
        "metadataKeys": ["owner", "kept_reason"],
    }
    grouped = summary(groupBy="owner", state="running,paused,ended")
    assert grouped["groupCount"] == 3
    assert grouped["groups"] == [
        {"value": "ada"} | tally(2, running=1, paused=1, kept=1),
        {"value": "bob"} | tally(1, ended=1),
        {"value": None} | tally(1, running=1),
    ]
    assert summary(lacks_metadata="owner")["total"] == tally(1, running=1)
    assert summary(metadata="owner=ada", state="paused")["total"] == tally(1, paused=1)
    assert other_tenant.get("/sandbox-summary?state=asleep").status_code == 400


def test_a_key_can_ask_what_it_is(cluster):
    key = cluster.new_key("ci", name="builds", expiresInSeconds=600)
    caller = cluster.client(key["key"]).get("/whoami").json()
    assert caller.pop("tenant") == cluster.api.get("/tenant").json()["name"]
    assert caller == {
        name: key[name] for name in ("keyID", "name", "scopes", "ownOnly", "expiresAt")
    }
