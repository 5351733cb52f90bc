"""Bad requests get the right status and a message that names the cause, and change nothing."""

import json

import pytest
from e2b import AuthenticationException, Sandbox, SandboxNotFoundException
from psycopg import sql

from harness.replies import assert_refused

pytestmark = pytest.mark.sanitize


def create_with(**fields):
    return json.dumps({"templateID": "base", **fields})


# The body of a create, the status, and a word of the message.
BAD_CREATES = {
    "cut JSON": ('{"templateID": "ba', 400, "JSON"),
    "trailing text": (create_with() + "x", 400, "JSON"),
    "not UTF-8": (b'{"templateID": "\xff"}', 400, "JSON"),
    "duplicate key": ('{"templateID": "base", "timeout": 9, "timeout": 8}', 400, "duplicate"),
    "deep nesting": ("[" * 10_000, 400, "JSON"),
    "too many values": (create_with(note='\\"', other=[{}] * 20_000), 400, "values"),
    "not an object": ("[]", 400, "object"),
    "template as number": (create_with(templateID=7), 400, "templateID"),
    "unknown template": (create_with(templateID="no-such-thing"), 404, "no-such-thing"),
    "template as path": (create_with(templateID="../templates/base"), 404, "../templates/base"),
    "timeout in words": (create_with(timeout="soon"), 400, "such as 30m"),
    "timeout below a second": (create_with(timeout="250ms"), 400, "whole seconds"),
    "timeout of years": (create_with(timeout="400d"), 400, "not 34560000"),
    "timeout as fraction": (create_with(timeout=1.5), 400, "timeout"),
    "timeout under two names": (create_with(timeout=5, ttl_seconds=500), 400, "twice"),
    "negative timeout": (create_with(timeout=-1), 400, "timeout"),
    "timeout beyond 32 bits": (create_with(timeout=2**32 + 60), 400, "timeout"),
    "metadata as text": (create_with(metadata="x"), 400, "metadata"),
    "metadata value as number": (create_with(metadata={"a": 1}), 400, "metadata"),
    "NUL in metadata": (create_with(metadata={"a": "x\0y"}), 400, "NUL"),
    "variable as list": (create_with(envVars={"A": []}), 400, "envVars"),
    "flag as text": (create_with(autoPause="yes"), 400, "autoPause"),
    "unknown runtime": (create_with(metadata={"paddock.runtime": "chroot"}), 400, "chroot"),
    "unknown type": (create_with(metadata={"paddock.type": "colossal"}), 400, "colossal"),
}

BAD_QUERIES = {
    "limit=0": "limit",
    "limit=101": "limit",
    "limit=ten": "limit",
    "nextToken=nonsense": "nextToken",
    "state=asleep": "state",
    "order=up": "order",
    "startedAfter=yesterday": "startedAfter",
    "metadata=no-equals-sign": "metadata",
    "metadata=a%3D%2500": "metadata",
    "metadata=a%3D%25ff": "metadata",
}

# What can be asked of one sandbox.
SANDBOX_CALLS = [
    ("GET", "/sandboxes/{}", None),
    ("POST", "/sandboxes/{}/connect", {"timeout": 900}),
    ("POST", "/v2/sandboxes/{}/connect", {"timeout": 900}),
    ("POST", "/sandboxes/{}/timeout", {"timeout": 1}),
    ("DELETE", "/sandboxes/{}", None),
]


@pytest.fixture
def leaves_nothing(cluster):
    """Rows of earlier tests may go meanwhile, but none may come."""

    def ids():
        rows = cluster.sql(
            "SELECT id FROM sandboxes UNION SELECT id FROM ended_sandboxes"
            " UNION SELECT sandbox_id FROM operations"
        )
        return {row["id"] for row in rows}

    before = ids()
    yield
    assert ids() <= before


@pytest.mark.usefixtures("leaves_nothing")
@pytest.mark.parametrize(("body", "status", "word"), BAD_CREATES.values(), ids=BAD_CREATES)
def test_a_bad_create(api, body, status, word):
    for route in ("/sandboxes", "/v2/sandboxes"):
        response = api.post(route, content=body, headers={"Content-Type": "application/json"})
        assert_refused(response, status, word)


@pytest.mark.parametrize(("query", "word"), BAD_QUERIES.items(), ids=BAD_QUERIES)
def test_a_bad_list_query(api, query, word):
    assert_refused(api.get(f"/v2/sandboxes?{query}"), 400, word)


def test_a_bad_timeout_keeps_the_old_one(cluster, api):
    route = f"/sandboxes/{cluster.create()['sandboxID']}"
    before = api.get(route).json()
    for body in ({}, {"timeout": "1h30"}, {"timeout": -1}, {"timeout": 2**32 + 1}):
        assert_refused(api.post(f"{route}/timeout", json=body), 400, "timeout")
    assert api.get(route).json() == before


def test_an_unknown_route_or_method(api):
    assert_refused(api.get("/no/such/route"), 404, "/no/such/route")
    assert_refused(api.patch("/v2/sandboxes"), 405, "PATCH")


def test_every_described_route_exists(cluster):
    anonymous = cluster.client(None)
    paths = anonymous.get("/openapi.json").json()["paths"]
    create = paths["/sandboxes"]["post"]["requestBody"]["content"]["application/json"]
    assert "timeout" in create["schema"]["properties"]
    for path, item in paths.items():
        for method in item:
            interpreter = {"E2b-Sandbox-Id": "none", "E2b-Sandbox-Port": "49999"}
            headers = interpreter if path.startswith(("/execute", "/contexts")) else {}
            url = path.replace("{", "").replace("}", "")
            response = anonymous.request(method, url, headers=headers)
            assert response.status_code != 405, (method, path)
            assert "there is no route" not in response.text, (method, path)


@pytest.mark.parametrize(
    ("method", "route", "body", "name"),
    [
        ("POST", "/volumes", {}, "Volumes"),
        ("GET", "/secrets/x", None, "Secrets"),
        ("PATCH", "/v2/templates/base", {}, "Public templates"),
        ("POST", "/sandboxes", {"volumeMounts": [{"name": "v", "path": "/v"}]}, "volumeMounts"),
        (
            "POST",
            "/sandboxes",
            {"network": {"egressProxy": {"address": "x"}}},
            "network.egressProxy",
        ),
    ],
)
def test_what_is_not_built_is_refused_by_name(api, method, route, body, name):
    response = api.request(method, route, json=body)
    assert response.status_code == 501
    assert response.json()["message"].startswith(name)


@pytest.mark.usefixtures("leaves_nothing")
def test_a_missing_or_wrong_key(cluster):
    almost = cluster.key[:-1] + ("1" if cluster.key.endswith("0") else "0")
    anonymous = cluster.client(None)
    for headers in (
        {},
        {"X-API-Key": almost},
        {"X-API-Key": cluster.key[:-1]},
        {"X-API-Key": "' OR ''='"},
        {"Authorization": f"Bearer {almost}"},
    ):
        assert_refused(
            anonymous.post("/v2/sandboxes", content=create_with(), headers=headers), 401, "key"
        )
        assert_refused(anonymous.get("/v2/sandboxes", headers=headers), 401, "key")
    with pytest.raises(AuthenticationException):
        Sandbox.create(api_key=almost)

    bearer = anonymous.get("/v2/sandboxes", headers={"Authorization": f"Bearer {cluster.key}"})
    assert (bearer.status_code, bearer.json()) == (200, [])


def test_no_key_is_stored_or_logged(cluster, sandbox):
    secret = cluster.key.removeprefix("e2b_")
    tables = cluster.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    assert {"tablename": "api_keys"} in tables
    for table in tables:
        query = sql.SQL("SELECT t::text FROM {} t").format(sql.Identifier(table["tablename"]))
        rows = str(cluster.sql(query.as_string()))
        assert secret not in rows
        assert secret.encode().hex() not in rows
    for file in cluster.log_files():
        assert file.name == "up.log" or secret not in file.read_text(errors="replace"), file


def test_another_tenants_sandbox_looks_like_none(cluster, create_sandbox, other_tenant):
    sandbox = create_sandbox(metadata={"owner": "me"})
    before = sandbox.get_info()
    missing = "0" * len(sandbox.sandbox_id)

    for method, route, body in SANDBOX_CALLS:
        theirs = other_tenant.request(method, route.format(sandbox.sandbox_id), json=body)
        assert_refused(theirs, 404, sandbox.sandbox_id)
        none = other_tenant.request(method, route.format(missing), json=body)
        assert theirs.text == none.text.replace(missing, sandbox.sandbox_id)
    for route in ("/sandboxes", "/v2/sandboxes", "/v2/sandboxes?metadata=owner%3Dme"):
        assert other_tenant.get(route).json() == []
    with pytest.raises(SandboxNotFoundException):
        Sandbox.connect(sandbox.sandbox_id, api_key=other_tenant.headers["X-API-Key"])
    assert sandbox.get_info() == before

    sandbox.kill()
    assert "killed" not in other_tenant.get(f"/sandboxes/{sandbox.sandbox_id}").text


@pytest.mark.parametrize(("method", "route"), [("PATCH", "lifecycle"), ("PUT", "ports/8000")])
def test_paddocks_own_routes_refuse_a_mistyped_field(api, method, route):
    response = api.request(method, f"/sandboxes/any/{route}", json={"timout": 5})
    assert (response.status_code, response.json()["message"]) == (400, "there is no field 'timout'")
