"""Cleanup and kept sandboxes. tests/unit/policy/cleanup.c has the table of every rule."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness import ToolError, wait_until
from harness.lifecycle import await_end, await_pause, detail, retime

OWNER = {"owner_lane": "ci@builder-1"}
FINISHED = OWNER | {"task_status": "finished"}
KEPT = {"kept_reason": "the push failed"}
PAST, FUTURE = "2020-01-01T00:00:00Z", "2090-01-01T00:00:00Z"
# For tests that run many surveys, each of which starts many processes.
QUICKEST = pytest.mark.runtimes("container")


def cleanup(api, **fields):
    response = api.post("/sandboxes/cleanup", json={"metadata": OWNER, **fields})
    assert response.status_code == 200, response.text
    return {each["sandboxID"]: each for each in response.json()["sandboxes"]}


def label(api, sandbox_id, metadata):
    response = api.put(f"/sandboxes/{sandbox_id}/metadata", json=metadata)
    assert response.status_code == 200, response.text


def make(cluster, metadata, **fields):
    return cluster.create(metadata=metadata, **fields)["sandboxID"]


@pytest.fixture
def project(create_sandbox, internet, tmp_path):
    """A finished, kept sandbox whose one repository is pushed."""
    url = internet.host("git.test").serve_git(tmp_path)
    sandbox = create_sandbox(metadata=FINISHED)
    sandbox.commands.run(
        f"""set -e; git config --global user.name T; git config --global user.email t@git.test
        git clone -q {url} /workspace/app; cd /workspace/app; git checkout -q -b main
        echo one >file; echo ignored >.gitignore; git add .; git commit -qm one
        git push -qu origin main; touch ignored""",
        timeout=0,
    )
    return sandbox


@pytest.mark.sanitize
def test_a_dry_run_says_what_apply_then_does(cluster, api, other_tenant):
    key = cluster.new_key("sandbox", name="careless")
    cases = [
        (OWNER | {"task_id": "t1"}, "finished"),
        (FINISHED, "finished"),
        (OWNER | {"expires_at": str(int(time.time() * 1000) - 1)}, "expired"),
        (OWNER | {"task_id": "t2", "expires_at": FUTURE}, "active"),
        (OWNER | {"expires_at": "2020-01-01 00:00"}, "unreadable_time"),
        (OWNER | {"expires_at": PAST, "kept_until": FUTURE}, "postponed"),
        (OWNER | {"expires_at": PAST, "kept_until": PAST}, "kept"),
    ]
    rules = {make(cluster, metadata): rule for metadata, rule in cases}
    paused, *_, overdue = rules
    assert api.post(f"/sandboxes/{paused}/pause").status_code == 204
    base = {"templateID": "base"}
    unowned = cluster.client(key["key"]).post("/v2/sandboxes", json=base).json()["sandboxID"]
    rules[unowned] = "unowned"
    foreign = make(cluster, FINISHED | {"owner_lane": "ci@builder-10"})
    other_tenant.post("/v2/sandboxes", json=base | {"metadata": FINISHED})

    preview = cleanup(api, finished=["t1"])
    assert {each: found["rule"] for each, found in preview.items()} == rules
    assert [each for each, found in preview.items() if found["overdue"]] == [overdue]
    assert preview[unowned]["createdBy"] == key["keyID"]
    assert preview[unowned]["createdByName"] == "careless"
    assert set(cluster.sandbox_ids()) == {*rules, foreign}

    doomed = {each for each, found in preview.items() if found["verdict"] == "kill"}
    assert doomed == {each for each, rule in rules.items() if rule in ("finished", "expired")}
    applied = cleanup(api, finished=["t1"], apply=True)
    assert {each for each, found in applied.items() if found["killed"]} == doomed
    assert set(cluster.sandbox_ids()) == {*rules, foreign} - doomed
    assert len(other_tenant.get("/v2/sandboxes").json()) == 1

    ended = await_end(cluster, paused)
    assert (ended["endReason"], ended["detail"]) == ("cleanup", "task t1 is finished")
    assert ended["killedBy"] == ended["createdBy"]
    audited = "SELECT outcome FROM audit WHERE action = 'sandbox.cleanup' AND sandbox_id = %s"
    assert cluster.sql(audited, paused) == [{"outcome": "ok"}]


def test_a_call_that_could_widen_a_cleanup_is_refused(cluster, api):
    sandbox_id = make(cluster, FINISHED)
    for body, cause in [
        ({}, "empty filter"),
        ({"metadata": {}}, "empty filter"),
        ({"metadata": None}, "empty filter"),
        ({"metadata": OWNER, "regoin": "eu"}, "regoin"),
    ]:
        for response in (
            api.post("/sandboxes/cleanup", json=body | {"apply": True}),
            api.put("/cleanup-policies/all", json=body),
        ):
            assert (response.status_code, cause in response.text) == (400, True), response.text
    assert "empty filter" in cluster.cli("cleanup", "--apply").stderr
    with pytest.raises(ToolError, match="empty filter"):
        cluster.mcp.call("sandboxes_cleanup", apply=True)
    assert cluster.sandbox_ids() == [sandbox_id]


def test_a_cleanup_stays_within_its_key_region_and_list(cluster, api):
    named, other = make(cluster, FINISHED), make(cluster, FINISHED)
    limited = cleanup(cluster.client(cluster.new_key("ci")["key"]), apply=True)
    assert [found["rule"] for found in limited.values()] == ["forbidden"] * 2
    assert cleanup(api, apply=True, region="elsewhere") == {}
    assert list(cleanup(api, apply=True, sandboxIDs=[named])) == [named]
    assert cluster.sandbox_ids() == [other]


@pytest.mark.sanitize
def test_a_sandbox_marked_kept_between_the_verdict_and_the_kill_survives(cluster, api):
    marked, doomed = make(cluster, FINISHED), make(cluster, FINISHED)

    def await_waiters(count):
        waiting = "SELECT pid FROM pg_locks WHERE NOT granted"
        wait_until(lambda: len(cluster.sql(waiting)) >= count, "a waiter")

    # The mark queues for the row first. The cleanup judges by the old metadata, and queues behind.
    with ThreadPoolExecutor() as pool, psycopg.connect(cluster.database_url) as holder:
        holder.execute("SELECT FROM sandboxes WHERE id = %s FOR UPDATE", [marked])
        marking = pool.submit(label, api, marked, KEPT)
        await_waiters(1)
        cleaning = pool.submit(cleanup, api, apply=True)
        await_waiters(2)
        holder.rollback()
        marking.result()
        report = cleaning.result()
    assert (report[marked]["rule"], report[doomed]["killed"]) == ("kept", True)
    assert cluster.sandbox_ids() == [marked]


def test_in_a_free_race_exactly_those_survive_whose_mark_was_acknowledged(cluster, api):
    made = [make(cluster, FINISHED, type="small") for _ in range(8)]
    with ThreadPoolExecutor() as pool:
        cleaning = pool.submit(cleanup, api, apply=True)
        answers = {each: api.put(f"/sandboxes/{each}/metadata", json=KEPT) for each in made[::-1]}
        cleaning.result()
    assert {answer.status_code for answer in answers.values()} <= {200, 404}
    assert set(cluster.sandbox_ids()) == {each for each in made if answers[each].is_success}


@QUICKEST
def test_any_work_that_is_not_pushed_spares_a_kept_sandbox(cluster, api, project, runtime):
    label(api, project.sandbox_id, KEPT)
    for work, cause, undo in [
        ("echo two >file", "uncommitted", "git checkout file"),
        ("touch new", "untracked", "rm new"),
        ("echo two >file; git stash", "stash", "git stash drop"),
        ("git commit --allow-empty -m two", "no remote", "git push"),
        ("git branch b $(git commit-tree -m b @^{tree})", "no remote", "git push origin b"),
        (
            "git clone --bare . /tmp/near; git remote add near /tmp/near\n"
            "git commit --allow-empty -m three; git push near; rm -rf /tmp/near",
            "no remote outside",
            "git push",
        ),
        (
            "mkdir sub; git update-index --add --cacheinfo 160000,$(git rev-parse @),sub\n"
            "git commit -qm sub; git push; touch sub/new",
            "submodule",
            "rm sub/new",
        ),
        (
            "git submodule add $(git remote get-url origin) lib; git -C lib checkout main\n"
            "git -C lib commit --allow-empty -m lib; git rm -f lib .gitmodules",
            ".git/modules/lib has commits that are on no remote",
            "git --git-dir .git/modules/lib --work-tree . push origin main:lib",
        ),
        ("git init /tmp/x; touch /tmp/x/a", "/tmp/x", "rm -rf /tmp/x"),
        ("touch ~/notes", "/home/user/notes", "rm ~/notes"),
    ]:
        project.commands.run(work, cwd="/workspace/app")
        found = cleanup(api, apply=True)[project.sandbox_id]
        assert (found["rule"], cause in found["reason"]) == ("kept", True), found["reason"]
        project.commands.run(undo, cwd="/workspace/app")

    assert cleanup(api)[project.sandbox_id]["verdict"] == "kill"
    assert project.is_running()
    assert cleanup(api, apply=True)[project.sandbox_id]["killed"]
    ended = await_end(cluster, project.sandbox_id)
    assert ended["detail"] == "task_status is finished; its work is pushed"


def test_a_kept_sandbox_pauses_at_its_deadline_and_is_judged_asleep(cluster, api, project, runtime):
    sandbox_id = project.sandbox_id
    project.commands.run("git commit --allow-empty -m two", cwd="/workspace/app", timeout=0)
    label(api, sandbox_id, KEPT)
    retime(cluster, sandbox_id, timeout=1)
    await_pause(cluster, sandbox_id)
    assert "no remote" in cleanup(api, apply=True)[sandbox_id]["reason"]
    assert detail(cluster, sandbox_id)["state"] == "paused"

    project.connect().commands.run("git push", cwd="/workspace/app", timeout=0)
    project.pause()
    assert cleanup(api, apply=True)[sandbox_id]["killed"]
    assert cluster.sandbox_ids() == []


@QUICKEST
def test_one_that_was_kept_only_once_paused_is_spared_unseen(api, project, runtime):
    project.pause()
    label(api, project.sandbox_id, KEPT)
    found = cleanup(api, apply=True)[project.sandbox_id]
    assert (found["rule"], "resume or recover it" in found["reason"]) == ("kept", True)


def test_the_mark_outlasts_retention_and_the_node_but_not_a_kill(private_cluster):
    cluster, api = private_cluster, private_cluster.api
    timers = {"timeout": 600, "paused_retention_seconds": 1}
    born_kept, released = make(cluster, OWNER | KEPT, **timers), make(cluster, OWNER, **timers)
    label(api, released, {"kept_until": PAST})
    cluster.kill("node")
    witness = make(cluster, OWNER, **timers)
    for each in born_kept, released, witness:
        assert api.post(f"/sandboxes/{each}/pause").status_code == 204
    assert await_end(cluster, witness)["endReason"] == "retention"

    spared = detail(cluster, released)
    assert (spared["state"], spared["expiresAt"], spared["overdue"]) == ("paused", None, True)
    api.put(f"/sandboxes/{released}/metadata", json={"kept_until": None})
    assert await_end(cluster, released)["endReason"] == "retention"
    assert api.delete(f"/sandboxes/{born_kept}").status_code == 204
    assert await_end(cluster, born_kept)["endReason"] == "killed"


def test_a_fork_inherits_ownership_but_no_mark(cluster, api):
    parent = make(cluster, OWNER | KEPT)
    label(api, parent, {"kept_until": FUTURE, "task_id": "t1"})
    digest = api.post(f"/sandboxes/{parent}/survey").json()["digest"]
    assert api.put(f"/sandboxes/{parent}/recovered", json={"digest": digest}).is_success
    assert "recoveredAt" in detail(cluster, parent)

    assert api.post(f"/sandboxes/{parent}/fork", json={}).is_success
    [fork] = set(cluster.sandbox_ids()) - {parent}
    found = detail(cluster, fork)
    assert found["metadata"] == OWNER | {"task_id": "t1"}
    assert not {"kept", "recoveredAt"} & set(found)
    label(api, fork, {"task_id": "t2"})
    assert api.put(f"/sandboxes/{fork}/metadata", json={"owner_lane": "x"}).status_code == 409
    retime(cluster, fork, timeout=1)
    assert await_end(cluster, fork)["endReason"] == "timeout"


@pytest.mark.sanitize
def test_the_cli_and_mcp(cluster):
    task = "\x1b[2J\nt1"
    first, second = (make(cluster, OWNER | {"task_id": each}) for each in (task, "t2"))
    command = "cleanup", "--metadata", "owner_lane=ci@builder-1", "--finished", task
    table = cluster.cli(*command).stdout
    assert r"task \x1b[2J\nt1 is finished" in table
    assert "\x1b" not in table
    assert "1 to kill, 1 left" in table
    assert json.loads(cluster.cli(*command, "--apply", "--json").stdout)["counts"]["killed"] == 1
    assert await_end(cluster, first)["endReason"] == "cleanup"

    [found] = cluster.mcp.call("sandboxes_cleanup", metadata=OWNER, finished=["t2"])["sandboxes"]
    assert (found["sandbox_id"], found["verdict"], found["status"]) == (second, "kill", "running")
    cluster.mcp.call("sandboxes_cleanup", metadata=OWNER, finished=["t2"], apply="true")
    assert cluster.sandbox_ids() == []


@pytest.mark.sanitize
@QUICKEST
def test_a_stored_policy_runs_for_as_long_as_its_key_is_valid(cluster, api, project, runtime):
    key = cluster.new_key("sandbox")
    label(api, project.sandbox_id, KEPT)
    project.files.write("/workspace/app/new", "work")
    active, expired = make(cluster, OWNER), make(cluster, OWNER | {"expires_at": PAST})
    flags = "-m", "owner_lane=ci@builder-1", "--every", "1s"
    cluster.cli("policy", "set", "lane", *flags, env=cluster.env | {"PADDOCK_API_KEY": key["key"]})
    assert await_end(cluster, expired)["killedBy"] == "policy:lane"

    def policy():
        [found] = json.loads(cluster.cli("policy", "list", "--json").stdout)
        return found

    surveys = (
        "SELECT id FROM operations WHERE sandbox_id = %s AND kind = 'survey' AND state = 'done'"
    )
    wait_until(lambda: cluster.sql(surveys, project.sandbox_id), "a survey")
    assert policy()["lastRun"]["left"] == 2
    project.files.remove("/workspace/app/new")
    assert await_end(cluster, project.sandbox_id)["killedBy"] == "policy:lane"

    assert api.delete(f"/keys/{key['keyID']}").status_code == 204
    assert not policy()["active"]
    label(api, active, {"task_status": "finished"})
    cluster.cli("policy", "set", "witness", "-m", "lane=witness", "--every", "1s")
    for _ in range(2):
        await_end(cluster, make(cluster, {"lane": "witness", "expires_at": PAST}))
    assert cluster.sandbox_ids() == [active]
    assert cluster.cli("policy", "delete", "lane", "witness").returncode == 0
    assert api.get("/cleanup-policies").json() == []
