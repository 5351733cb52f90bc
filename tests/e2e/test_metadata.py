"""Changing a sandbox's metadata after its create."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ToolError
from harness.lifecycle import detail

pytestmark = pytest.mark.sanitize

OWNER = {"owner_lane": "ci"}


@pytest.fixture
def sandbox_id(cluster):
    return cluster.create(metadata=OWNER)["sandboxID"]


@pytest.fixture
def put(api, sandbox_id):
    return lambda body: api.put(f"/sandboxes/{sandbox_id}/metadata", json=body)


def test_later_keys_are_added_changed_removed_and_filtered_by(api, sandbox_id, put):
    def found(query):
        listed = api.get("/v2/sandboxes", params={"metadata": query}).json()
        return [each["sandboxID"] for each in listed]

    assert put({"a": "1", "b": "é"}).json() == {"metadata": OWNER | {"a": "1", "b": "é"}}
    assert found("owner_lane=ci&a=1") == [sandbox_id]
    assert put({"a": "2", "b": None, "never set": None}).json() == {"metadata": OWNER | {"a": "2"}}
    assert (found("a=1"), found("a=2")) == ([], [sandbox_id])
    assert put({"metadata": {"a": None}}).json() == put({}).json() == {"metadata": OWNER}


def test_a_refusal_names_its_cause_and_changes_nothing(cluster, sandbox_id, put):
    for body, status, cause in [
        ({"new": "1", "owner_lane": "me"}, 409, "'owner_lane'"),
        ({"new": "1", "owner_lane": None}, 409, "'owner_lane'"),
        ({"new": "1", "count": 3}, 400, "'count'"),
        ({"new": "a\0b"}, 400, "NUL"),
        ({"paddock.type": "large"}, 400, "'paddock.type'"),
        ({str(number): "" for number in range(1024)}, 400, "1024"),
        (["new"], 400, "object"),
    ]:
        response = put(body)
        assert (response.status_code, cause in response.text) == (status, True), response.text
    assert detail(cluster, sandbox_id)["metadata"] == OWNER
    assert put(OWNER).status_code == 200  # which is no change


def test_a_paused_sandbox_is_not_woken(cluster, api):
    sandbox_id = cluster.create(name="sleeper")["sandboxID"]
    assert api.post("/sandboxes/sleeper/pause").status_code == 204
    paused_at = detail(cluster, sandbox_id)["endAt"]
    assert api.put("/sandboxes/sleeper/metadata", json={"kept_reason": "x"}).status_code == 200
    after = detail(cluster, sandbox_id)
    assert (after["state"], after["endAt"], after["kept"]) == ("paused", paused_at, True)


def test_concurrent_merges_on_two_replicas_lose_nothing(cluster, sandbox_id):
    wanted = {f"key{number}": str(number) for number in range(40)}
    with cluster.replica() as url, ThreadPoolExecutor(10) as pool:
        clients = cluster.api, cluster.client(cluster.key, url)

        def merge(key):
            client = clients[int(wanted[key]) % 2]
            return client.put(f"/sandboxes/{sandbox_id}/metadata", json={key: wanted[key]})

        assert {response.status_code for response in pool.map(merge, wanted)} == {200}
    assert detail(cluster, sandbox_id)["metadata"] == OWNER | wanted


def test_the_cli_and_mcp(cluster, sandbox_id):
    def paddock(*arguments):
        return json.loads(cluster.cli(*arguments, "--json").stdout)

    assert paddock("metadata", sandbox_id, "a=1=1", "b=2") == OWNER | {"a": "1=1", "b": "2"}
    assert paddock("metadata", sandbox_id, "--remove", "a") == OWNER | {"b": "2"}
    kept = paddock("keep", sandbox_id, "--reason", "why", "--until", "2040-01-01 02:00+02:00")
    assert (kept["kept_reason"], kept["kept_until"]) == ("why", "2040-01-01T00:00:00.000Z")
    assert paddock("keep", sandbox_id, "--release") == OWNER | {"b": "2"}

    at = {"sandbox_id": sandbox_id}
    changed = cluster.mcp.call("sandbox_set_metadata", **at, metadata=["c=3"], remove=["b"])
    assert changed["metadata"] == paddock("metadata", sandbox_id) == OWNER | {"c": "3"}
    with pytest.raises(ToolError, match=r"'owner_lane'.*another key"):
        cluster.mcp.call("sandbox_set_metadata", **at, metadata={"owner_lane": "me"})
