"""Tenants and keys: making, limiting, rotating and revoking them."""

import json
import re
import secrets
import socket
import time
from contextlib import contextmanager

import httpx
import pytest
from e2b import Sandbox

from harness import Envd, wait_until
from harness.envd import shell
from harness.replies import assert_refused

sanitize = pytest.mark.sanitize


def create(client, **fields):
    response = client.post("/sandboxes", json={"type": "small", **fields})
    assert response.status_code == 201, response.text
    return response.json()["sandboxID"]


@contextmanager
def stream_that_gets_cut(envd):
    """Holds a command's stream open, and afterwards waits for it to break."""
    with envd.stream("/process.Process/Start", shell("sleep 600")) as events:
        assert "start" in next(events)
        yield
        with pytest.raises(httpx.TransportError) as caught:
            list(events)
        assert not isinstance(caught.value, httpx.TimeoutException)


def open_tunnel(url, key, sandbox_id, port):
    address = httpx.URL(url)
    tunnel = socket.create_connection((address.host, address.port), timeout=60)
    tunnel.sendall(
        f"GET /sandboxes/{sandbox_id}/ports/{port}/tunnel HTTP/1.1\r\nHost: localhost\r\n"
        f"Connection: Upgrade\r\nUpgrade: tcp\r\nX-API-Key: {key}\r\n\r\n".encode()
    )
    assert tunnel.recv(4096).startswith(b"HTTP/1.1 101")
    return tunnel


@sanitize
def test_a_tenant_from_creation_to_deletion_by_cli(cluster):
    def paddock(*arguments, key=cluster.key, status=0):
        done = cluster.cli(*arguments, env=cluster.env | {"PADDOCK_API_KEY": key})
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout + done.stderr

    team = f"team-{secrets.token_hex(4)}"
    made = paddock("tenant", "create", team, "--max-running", "3", "--max-timeout", "1h", "--json")
    assert (made["quotas"]["running"], made["quotas"]["timeoutSeconds"]) == (3, 3600)
    assert "is taken" in paddock("tenant", "create", team, status=1)
    assert team in paddock("tenant", "list")

    boss = paddock("key", "create", "--tenant", team, "--preset", "admin", "--name", "b", "--json")
    admin = boss["key"]
    assert re.fullmatch("e2b_[0-9a-f]{40}", admin)
    assert (boss["rateLimit"], boss["hint"]) == (600, admin[-4:])
    assert re.search(r"running +0 +3\n", paddock("tenant", "get", key=admin))
    assert "fleet" in paddock("tenant", "update", "--max-running", "9", key=admin, status=1)
    assert "fleet" in paddock("key", "list", "--tenant", "default", key=admin, status=1)
    lifted = paddock("tenant", "update", team, "--max-running", "none", "--json")["quotas"]
    assert (lifted["running"], lifted["timeoutSeconds"]) == (None, 3600)

    flags = ["--name", "bot", "--scope", "sandbox.read", "--expires", "1d"]
    first = paddock("key", "create", *flags, key=admin).split()[0]
    second = paddock("key", "rotate", "bot", key=admin).split()[0]
    assert "rotation" in paddock("list", key=first, status=1)
    assert paddock("list", "--json", key=second) == []
    slowed = paddock("key", "update", "bot", "--rate-limit", "7", "--json", key=admin)
    assert slowed["rateLimit"] == 7
    paddock("key", "revoke", "bot", key=admin)
    assert "revoked" in paddock("list", key=second, status=1)

    listed = paddock("key", "list", "--json", key=admin)
    assert [(key["name"], key["state"]) for key in listed] == [("bot", "revoked"), ("b", "active")]
    assert not any("key" in key for key in listed)

    sandbox_id = create(cluster.client(admin))
    assert "still has sandboxes" in paddock("tenant", "delete", team, status=1)
    paddock("kill", sandbox_id, key=admin)
    paddock("tenant", "delete", team)
    assert "revoked" in paddock("list", key=admin, status=1)
    assert team not in paddock("tenant", "list")


@sanitize
def test_bad_keys_are_refused_by_name(api):
    for fields, words in [
        ({}, "preset"),
        ({"preset": "root"}, "read-only"),
        ({"preset": "ci", "scopes": ["exec"]}, "either"),
        ({"scopes": ["exce"]}, "exce"),
        ({"preset": "ci", "ownOnly": False}, "ownOnly"),
        ({"preset": "ci", "expires": "1d"}, "expires"),
        ({"preset": "ci", "name": ""}, "name"),
        ({"preset": "ci", "expiresAt": "2001-01-01T00:00:00Z"}, "past"),
        ({"preset": "ci", "sandboxName": "No Name"}, "sandboxName"),
        ({"preset": "operator", "sandboxName": "one"}, "fleet"),
    ]:
        assert_refused(api.post("/keys", json={"name": "k"} | fields), 400, words)
    assert_refused(api.patch("/tenant", json={"quotas": {"runing": 1}}), 400, "runing")


@sanitize
def test_no_key_gets_at_more_than_it_has(cluster):
    first = cluster.new_tenant()
    limits = {"sandboxName": "one", "ownOnly": True, "rateLimit": 100, "expiresInSeconds": 3600}
    limited = cluster.client(cluster.new_key("admin", by=first, **limits)["key"])
    lesser = {"name": "k", "preset": "sandbox", **limits, "expiresInSeconds": 60}
    for more, words in [
        ({"sandboxName": None}, "named 'one'"),
        ({"sandboxName": "two"}, "named 'one'"),
        ({"ownOnly": False}, "what it created"),
        ({"rateLimit": 101}, "rate limit"),
        ({"rateLimit": 0}, "rate limit"),
        ({"expiresInSeconds": None}, "expires"),
        ({"expiresInSeconds": 7200}, "expires"),
    ]:
        assert_refused(limited.post("/keys", json=lesser | more), 403, words)
    assert limited.post("/keys", json=lesser | {"rateLimit": None}).json()["rateLimit"] == 100
    assert len(limited.get("/keys").json()) == 2
    assert_refused(limited.get("/audit"), 403, "whole tenant")

    admin = cluster.client(cluster.new_key("admin", by=first, name="boss")["key"])
    fast = cluster.new_key("sandbox", by=first, rateLimit=0)["keyID"]
    assert_refused(limited.delete(f"/keys/{fast}"), 403, "created it")
    assert_refused(admin.post("/keys", json={"name": "k", "preset": "operator"}), 403, "fleet")
    assert_refused(admin.patch("/keys/boss", json={"rateLimit": 601}), 403, "rate limit")
    assert_refused(admin.post(f"/keys/{fast}/rotate"), 403, "rate limit")
    assert_refused(admin.post("/keys/first/rotate"), 403, "fleet")
    assert_refused(admin.delete("/keys/first"), 403, "fleet")
    assert admin.delete(f"/keys/{fast}").status_code == 204

    # A secret on its way out must not renew itself.
    assert admin.post("/keys/boss/rotate", json={"overlapSeconds": 600}).status_code == 200
    assert_refused(admin.post("/keys/boss/rotate"), 403, "expires")


def test_limited_keys_keep_to_their_own(cluster):
    first = cluster.new_tenant()
    named = cluster.client(cluster.new_key("sandbox", by=first, sandboxName="one")["key"])
    ci = cluster.client(cluster.new_key("ci", by=first)["key"])
    for fields in ({}, {"name": "two"}):
        assert_refused(named.post("/sandboxes", json=fields), 403, "named 'one'")

    once = {"json": {"name": "one", "type": "small"}, "headers": {"Idempotency-Key": "k"}}
    one = named.post("/sandboxes", **once).json()["sandboxID"]
    assert_refused(ci.post("/sandboxes", **once), 403, "that it created")
    assert_refused(named.post("/sandboxes/one/fork"), 403, "named 'one'")
    own = create(ci)
    assert [each["sandboxID"] for each in named.get("/sandboxes").json()] == [one]

    def save(client, sandbox_id, name):
        body = {"name": name, "memory": False}
        return client.post(f"/sandboxes/{sandbox_id}/snapshots", json=body)

    assert save(named, one, "golden").status_code == 201
    for taken in ("golden", "base"):
        assert_refused(save(ci, own, taken), 403, "created it")
    assert ci.delete(f"/sandboxes/{own}").status_code == 204


@sanitize
def test_a_sandbox_token_allows_no_more_than_its_key(cluster):
    first = cluster.new_tenant()
    scopes = ["sandbox.read", "sandbox.create", "file.write"]
    writer = cluster.new_key(None, by=first, name="writer", scopes=scopes)["key"]
    assert_refused(cluster.client(writer).post("/sandboxes", json={"secure": False}), 403, "secure")

    sandbox_id = create(cluster.client(writer), network={"allowPublicTraffic": False})
    envd = Envd(cluster, sandbox_id, writer)
    assert envd.token == Envd(cluster, sandbox_id, writer).token
    assert envd.token != Envd(cluster, sandbox_id, first).token
    assert envd.http.post("/filesystem.Filesystem/MakeDir", json={"path": "/tmp/a"}).is_success
    assert envd.http.post("/process.Process/List", json={}).status_code == 403
    assert envd.http.get("/files?path=/etc/passwd").status_code == 403

    for preset in ("read-only", "ci"):
        viewer = cluster.client(cluster.new_key(preset, by=first)["key"])
        seen = viewer.get(f"/sandboxes/{sandbox_id}").json()
        assert seen["state"] == "running"
        assert not {"envdAccessToken", "trafficAccessToken"} & set(seen)


@sanitize
def test_revocation_on_one_replica_ends_everything_on_another(cluster):
    key = cluster.new_key("sandbox")
    sandbox = Sandbox.create(api_key=key["key"])
    signed_url = sandbox.download_url("/etc/passwd")
    sandbox.commands.run("python3 -m http.server 8000", background=True)
    sandbox.commands.run("until curl -so /dev/null localhost:8000; do sleep 0.1; done")
    envd = Envd(cluster, sandbox.sandbox_id, key["key"])
    survivor = Envd(cluster, sandbox.sandbox_id)
    anyone = cluster.client(None)
    assert anyone.get(signed_url).status_code == 200

    with cluster.replica() as url:
        envd.http.base_url = url
        with (
            open_tunnel(url, key["key"], sandbox.sandbox_id, 8000) as tunnel,
            stream_that_gets_cut(envd),
        ):
            assert cluster.api.delete(f"/keys/{key['keyID']}").status_code == 204
            assert_refused(cluster.client(key["key"], url).get("/sandboxes"), 401, "revoked")
            assert_refused(envd.http.get("/envs"), 401, "revoked")
            assert tunnel.recv(1) == b""
    assert anyone.get(signed_url).status_code == 401
    assert survivor.http.get("/envs").status_code == 200


@sanitize
def test_rotation_keeps_ownership_and_ends_the_old_secret_after_the_overlap(cluster):
    old = cluster.new_key("ci")
    sandbox_id = create(cluster.client(old["key"]))

    def rotate(overlap_s):
        new = cluster.api.post(f"/keys/{old['keyID']}/rotate", json={"overlapSeconds": overlap_s})
        assert new.json()["keyID"] == old["keyID"]
        return new.json()["key"]

    with stream_that_gets_cut(Envd(cluster, sandbox_id, old["key"])):
        middle = rotate(600)
        for key in (old["key"], middle):
            assert Envd(cluster, sandbox_id, key).http.get("/envs").status_code == 200
        began = time.monotonic()
        newest = rotate(1)
    assert time.monotonic() - began >= 1
    for key in (old["key"], middle):
        assert_refused(cluster.client(key).get("/sandboxes"), 401, "rotation")
    assert cluster.client(newest).delete(f"/sandboxes/{sandbox_id}").status_code == 204


def test_a_key_expires(cluster):
    key = cluster.new_key("read-only", expiresInSeconds=1, rateLimit=0)

    def state():
        """Asked with another key, since its end would cut off a request of its own."""
        keys = cluster.api.get("/keys").json()
        return next(each["state"] for each in keys if each["keyID"] == key["keyID"])

    wait_until(lambda: state() == "expired", "the key to expire")
    assert_refused(cluster.client(key["key"]).get("/sandboxes"), 401, "expired")
    assert_refused(cluster.api.post(f"/keys/{key['keyID']}/rotate"), 409, "expired")


def test_a_key_that_rotates_itself_is_told_its_new_secret(cluster):
    key = cluster.new_key("admin")
    for _ in range(10):
        key = cluster.client(key["key"]).post(f"/keys/{key['keyID']}/rotate").json()
    assert cluster.client(key["key"]).delete(f"/keys/{key['keyID']}").status_code == 204


def test_a_revoked_first_key_stays_revoked(private_cluster):
    cluster = private_cluster
    [first] = cluster.api.get("/keys").json()
    assert (first["rateLimit"], first["expiresAt"], first["scopes"][-1]) == (None, None, "fleet")
    operator = cluster.client(cluster.new_key("operator")["key"])
    assert operator.delete("/keys/first").status_code == 204

    cluster.stop()
    cluster.start()
    assert_refused(cluster.api.get("/sandboxes"), 401, "revoked")
    assert [key["state"] for key in operator.get("/keys").json()] == ["active", "revoked"]
