"""Finding sandboxes by their metadata, a page at a time."""

import json
import signal

import pytest
from e2b import Sandbox, SandboxQuery

from harness import wait_until

pytestmark = pytest.mark.sanitize

AWKWARD = {
    "a b": "c&d=e",
    "plus": "1+1",
    "percent": "100% %20 %2541",
    "ключ": "值 🐎",
    "sql": "'); DROP TABLE sandboxes; --",
    "json": '{"a":"\\"}',
    "empty": "",
}


def ids(response):
    assert response.status_code == 200, response.text
    return [sandbox["sandboxID"] for sandbox in response.json()]


def found_by_sdk(metadata):
    return [info.sandbox_id for info in Sandbox.list(SandboxQuery(metadata=metadata)).next_items()]


def test_a_filter_as_typed_for_curl_matches_all_its_pairs(cluster, api):
    def create(lane, job):
        return cluster.create(metadata={"owner_lane": lane, "job": job})["sandboxID"]

    first, second = create("ci@builder-1", "1"), create("ci@builder-1", "2")
    other = create("ci@builder-10", "1")
    expected = {
        "owner_lane%3Dci%40builder-1": {first, second},
        "owner_lane=ci@builder-1": {first, second},
        "owner_lane%3Dci%252540builder-1": {first, second},
        "job%3D1": {first, other},
        "owner_lane%3Dci%40builder-1%26job%3D2": {second},
        "owner_lane%3Dci": set(),
        "missing%3D1": set(),
    }
    for route in ("/sandboxes", "/v2/sandboxes"):
        found = {query: set(ids(api.get(f"{route}?metadata={query}"))) for query in expected}
        assert found == expected


def test_any_text_is_echoed_and_found(cluster):
    cluster.create(metadata=dict.fromkeys(AWKWARD, "other"))
    sandbox = Sandbox.create(metadata=AWKWARD)
    assert sandbox.get_info().metadata == AWKWARD
    for key, value in AWKWARD.items():
        assert found_by_sdk({key: value}) == [sandbox.sandbox_id], key
    assert found_by_sdk(AWKWARD) == [sandbox.sandbox_id]


@pytest.mark.parametrize("route", ["/sandboxes", "/v2/sandboxes"])
def test_pages_neither_skip_nor_repeat_while_the_list_changes(cluster, api, route):
    newest_first = [cluster.create()["sandboxID"] for _ in range(4)][::-1]

    first = api.get(route, params={"limit": 2})
    assert ids(first) == newest_first[:2]
    assert api.delete(f"/sandboxes/{newest_first[1]}").status_code == 204
    cluster.create()
    last = api.get(route, params={"limit": 2, "nextToken": first.headers["X-Next-Token"]})
    assert ids(last) == newest_first[2:]
    assert "X-Next-Token" not in last.headers


def test_the_sdk_pages_through_a_filter_in_either_order(cluster):
    made = [cluster.create(metadata={"wanted": wanted})["sandboxID"] for wanted in "ynyy"]
    del made[1]
    for order, expected in (("asc", made), ("desc", made[::-1])):
        pages = Sandbox.list(SandboxQuery(metadata={"wanted": "y"}), limit=2, order=order)
        found = []
        while pages.has_next:
            found.append([info.sandbox_id for info in pages.next_items()])
        assert found == [expected[:2], expected[2:]]


def test_every_filter(cluster, api):
    key = cluster.new_key("sandbox", name="lister")
    plain = cluster.create(metadata={"lane": "a"})["sandboxID"]
    paused = cluster.create(metadata={"lane": "a", "task": "1"})["sandboxID"]
    assert api.post(f"/sandboxes/{paused}/pause").status_code == 204
    snapshot = api.post(f"/sandboxes/{plain}/snapshots", json={}).json()["snapshotID"]
    theirs = cluster.client(key["key"]).post("/v2/sandboxes", json={"templateID": snapshot})
    bare = theirs.json()["sandboxID"]
    expected = {
        "state=paused": {paused},
        "state=running": {plain, bare},
        "region=local": {plain, paused, bare},
        "region=elsewhere": set(),
        "template=base": {plain, paused},
        f"template={theirs.json()['templateID']}": {bare},
        f"created_by={key['keyID']}": {bare},
        "created_by=lister": {bare},
        "has_metadata=lane": {plain, paused},
        "has_metadata=lane,task": {paused},
        "lacks_metadata=lane,task": {bare},
        "has_metadata=lane&lacks_metadata=task": {plain},
    }
    assert {query: set(ids(api.get(f"/v2/sandboxes?{query}"))) for query in expected} == expected
    listed = cluster.cli("list", "--has", "lane", "--lacks", "task", "--region", "local", "--json")
    assert [each["sandboxID"] for each in json.loads(listed.stdout)] == [plain]
    assert api.delete(f"/templates/{snapshot}").status_code == 204


def test_pages_with_history_show_once_a_sandbox_that_ends_between_them(cluster, api):
    made = [cluster.create(metadata={"paged": "with history"})["sandboxID"] for _ in range(4)]
    query = {"state": "running,ended", "metadata": "paged=with history", "limit": 2}

    first = api.get("/v2/sandboxes", params=query)
    for ending in made[0], made[3]:
        assert api.delete(f"/sandboxes/{ending}").status_code == 204
    last = api.get("/v2/sandboxes", params=query | {"nextToken": first.headers["X-Next-Token"]})
    assert ids(first) + ids(last) == made[::-1]


def test_an_ended_sandbox_is_listed_with_its_killer_until_history_forgets_it(new_cluster):
    cluster = new_cluster()
    cluster.base_env |= {"PADDOCK_HISTORY": "1h", "PADDOCK_ARTIFACT_GRACE": "1s"}
    key = cluster.start().new_key("sandbox")
    old, recent = cluster.create()["sandboxID"], cluster.create()["sandboxID"]
    for each in old, recent:
        assert cluster.client(key["key"]).delete(f"/sandboxes/{each}").status_code == 204

    def ended():
        found = cluster.api.get("/v2/sandboxes?state=ended").json()
        return {each["sandboxID"]: (each["endReason"], each["killedBy"]) for each in found}

    assert ended() == dict.fromkeys((old, recent), ("killed", key["keyID"]))
    cluster.sql("UPDATE ended_sandboxes SET ended_at = now() - interval '2h' WHERE id = %s", old)
    wait_until(lambda: list(ended()) == [recent], "the older one to be forgotten")


def test_a_filter_uses_the_index(private_cluster):
    cluster = private_cluster
    cluster.create()
    queries = 12  # more than Postgres plans afresh before it settles on a generic plan

    with cluster.frozen("scheduler"):
        cluster.sql("""
            INSERT INTO sandboxes
            SELECT copy.* FROM sandboxes, generate_series(1, 5000) n, jsonb_populate_record(
                sandboxes,
                jsonb_build_object('id', 'copy' || n, 'metadata', jsonb_build_object('n', n::text))
            ) copy
        """)
        cluster.sql("VACUUM ANALYZE sandboxes")
        for n in range(1, queries + 1):
            assert ids(cluster.api.get(f"/v2/sandboxes?metadata=n%3D{n}")) == [f"copy{n}"]
        cluster.sql("DELETE FROM sandboxes WHERE id LIKE 'copy%'")

    cluster.kill("api", signal.SIGTERM)  # sessions report their statistics when they end
    scans = "SELECT pg_stat_get_numscans('sandboxes_by_metadata'::regclass) AS count"
    wait_until(lambda: cluster.sql(scans)[0]["count"] >= queries, "an index scan for each query")
