"""The rate limit, quotas and usage."""

import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from harness import Envd, wait_until
from harness.replies import assert_refused

sanitize = pytest.mark.sanitize
SMALL = {"type": "small"}  # 1 CPU, 512 MiB


def ping(number=1):
    return {"jsonrpc": "2.0", "id": number, "method": "ping"}


def at_once(calls):
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(lambda call: call(), calls))


def statuses(responses):
    return Counter(response.status_code for response in responses)


class Team:
    """A new tenant. `first` is bound by no quota; `api` is."""

    def __init__(self, cluster):
        self.first_key = cluster.new_tenant()
        self.first = cluster.client(self.first_key)
        self.key = cluster.new_key("sandbox", by=self.first_key)
        self.api = cluster.client(self.key["key"])

    def limit(self, **quotas):
        assert self.first.patch("/tenant", json={"quotas": quotas}).status_code == 200

    def create(self, **fields):
        response = self.api.post("/sandboxes", json=SMALL | fields)
        assert response.status_code == 201, response.text
        return f"/sandboxes/{response.json()['sandboxID']}"

    def used(self):
        return self.api.get("/tenant").json()["used"]


@pytest.fixture
def team(cluster):
    return Team(cluster)


@sanitize
def test_two_replicas_together_admit_no_more_than_the_limit(cluster):
    key = cluster.new_key("read-only", rateLimit=50)["key"]
    with cluster.replica() as url:
        clients = [cluster.client(key), cluster.client(key, url)]
        rest = [lambda client=client: client.get("/types") for client in clients]
        mcp = [lambda client=client: client.post("/mcp", json=ping()) for client in clients]
        responses = at_once((rest + mcp) * 30)
    assert statuses(responses) == {200: 50, 429: 70}
    refused = [response for response in responses if response.status_code == 429]
    assert all(1 <= int(response.headers["Retry-After"]) <= 60 for response in refused)


@sanitize
def test_batch_members_count_and_the_window_slides(cluster):
    key = cluster.new_key("read-only", rateLimit=10)
    client = cluster.client(key["key"])

    def batch(size):
        return client.post("/mcp", json=[ping(number) for number in range(size)])

    def let_pass(seconds):
        cluster.sql(
            "UPDATE request_counts SET second = second - %s WHERE key_id = %s",
            seconds,
            key["keyID"],
        )

    assert len(batch(6).json()) == 6
    let_pass(30)
    assert int(batch(5).headers["Retry-After"]) <= 30
    assert [batch(4).status_code, batch(1).status_code] == [200, 429]
    let_pass(30)
    assert [batch(7).status_code, batch(6).status_code] == [429, 200]

    cluster.api.patch(f"/keys/{key['keyID']}", json={"rateLimit": 11})
    assert [client.get("/types").status_code for _ in range(2)] == [200, 429]


def test_traffic_into_a_sandbox_is_not_counted(cluster):
    client = cluster.client(cluster.new_key("sandbox", rateLimit=1)["key"])
    made = client.post("/sandboxes", json=SMALL).json()
    by_key = {"E2b-Sandbox-Id": made["sandboxID"]}
    for headers in [by_key, by_key | {"X-Access-Token": made["envdAccessToken"]}]:
        assert client.get("/files?path=/etc/passwd", headers=headers).status_code == 200
    assert client.get("/sandboxes").status_code == 429


@sanitize
def test_concurrent_creates_forks_and_resumes_stay_within_the_quota(cluster, team):
    team.limit(running=2)
    resting = team.create()
    assert team.api.post(f"{resting}/pause", json={"memory": False}).status_code == 204

    with cluster.replica() as url:
        clients = [team.api, cluster.client(team.key["key"], url)]
        creates = [lambda c=client: c.post("/sandboxes", json=SMALL) for client in clients]
        responses = at_once([*creates, lambda: team.api.post(f"{resting}/resume"), *creates * 4])
    assert statuses(responses) == {201: 2, 429: 9}
    assert team.used()["running"] == 2

    team.limit(running=3)
    parent = team.api.get("/sandboxes?state=running").json()[0]["sandboxID"]
    forks = team.api.post(f"/sandboxes/{parent}/fork", json={"count": 3}).json()
    assert [fork.get("error", {}).get("code") for fork in forks] == [None, 429, 429]
    assert team.used()["running"] == 3


def test_each_quota(cluster, team):
    path = team.create(autoResume={"enabled": True})
    for quota, most, words in [("cpuCount", 1, "1 CPUs"), ("memoryMB", 1023, "1023 MiB")]:
        team.limit(**{quota: most})
        assert_refused(team.api.post("/sandboxes", json=SMALL), 429, words)
        team.limit(**{quota: -1})

    team.limit(running=0, paused=0, snapshotBytes=0)
    assert team.api.post(f"{path}/connect").status_code == 200
    assert_refused(team.api.post(f"{path}/pause"), 429, "0 paused")
    assert_refused(team.api.post(f"{path}/snapshots", json={"memory": False}), 429, "snapshots")
    assert team.api.get("/snapshots").json() == []

    assert team.first.post(f"{path}/pause").status_code == 204
    assert_refused(team.api.post(f"{path}/connect"), 429, "0 running")
    envd = Envd(cluster, path.split("/")[-1], team.key["key"])
    assert_refused(envd.http.get("/files?path=/etc/passwd"), 429, "0 running")
    team.limit(running=1)
    assert_refused(team.api.post("/sandboxes", json=SMALL), 429, "0 paused")
    assert envd.http.get("/files?path=/etc/passwd").status_code == 200
    wakes = f"{path}/audit?action=sandbox.wake"
    assert wait_until(lambda: team.api.get(wakes).json()[0]["outcome"], "its outcome") == "ok"


def test_the_longest_timeout(team):
    team.limit(timeoutSeconds=100)
    path = team.create(idle_timeout_seconds=1000)
    end = datetime.fromisoformat(team.api.get(path).json()["endAt"])
    assert (end - datetime.now(UTC)).total_seconds() <= 100

    for method, route, body in [
        ("POST", "/sandboxes", {"timeout": 101}),
        ("POST", f"{path}/timeout", {"timeout": 101}),
        ("POST", f"{path}/refreshes", {"duration": 101}),
        ("POST", f"{path}/connect", {"timeout": 101}),
        ("POST", f"{path}/fork", {"timeout": 101}),
        ("PATCH", f"{path}/lifecycle", {"timeout": 0}),
    ]:
        response = team.api.request(method, route, json=body)
        assert (response.status_code, "1 to 100 seconds" in response.text) == (400, True), route
    assert team.first.post(f"{path}/timeout", json={"timeout": 101}).status_code == 204

    team.limit(timeoutSeconds=2**32 + 5)
    path = team.create(idle_timeout_seconds=1000)
    end = datetime.fromisoformat(team.api.get(path).json()["endAt"])
    assert (end - datetime.now(UTC)).days == 365


@sanitize
def test_usage_counts_running_time_alone(cluster, team):
    def usage(**params):
        return team.api.get("/usage", params=params).json()["groups"]

    began = time.time()
    path = team.create(cpuCount=2, metadata={"project": "it's"})
    wait_until(lambda: usage()[0]["runningSeconds"] > 0.2, "a running sandbox to count")
    team.api.post(f"{path}/pause", json={"memory": False})
    paused_at = datetime.now(UTC)

    [first] = usage()
    assert (first["keyID"], first["keyName"]) == (team.key["keyID"], "sandbox")
    assert 0.2 < first["runningSeconds"] < paused_at.timestamp() - began
    assert first["vcpuSeconds"] == pytest.approx(2 * first["runningSeconds"])
    assert first["gibSeconds"] == pytest.approx(first["runningSeconds"] / 2, abs=0.001)
    assert usage() == [first]
    assert usage(since=paused_at.isoformat()) == []

    team.api.post(f"{path}/resume")
    team.api.delete(path)
    assert usage(until=paused_at.isoformat()) == [first]
    [later] = usage(since=paused_at.isoformat())
    env = cluster.env | {"PADDOCK_API_KEY": team.key["key"]}
    [both] = json.loads(cluster.cli("usage", "--by", "project", "--json", env=env).stdout)["groups"]
    assert (both["value"], both["sandboxes"]) == ("it's", 1)
    assert both["vcpuSeconds"] == pytest.approx(first["vcpuSeconds"] + later["vcpuSeconds"])
    assert usage(byMetadata="other")[0]["value"] is None
    assert team.key["keyID"] in cluster.cli("usage", "--since", "1h", env=env).stdout
