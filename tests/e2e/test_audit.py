"""The audit trail, and what must never be written down."""

import json
import secrets

import pytest
from e2b import Sandbox
from psycopg import sql

from harness import Mcp, ToolError, wait_until

sanitize = pytest.mark.sanitize


def trail(client, path, **params):
    """Waits for the outcomes, which are written after each reply."""

    def settled():
        rows = client.get(path, params=params).json()
        return all(row["outcome"] for row in rows) and rows

    return wait_until(settled, "every outcome")


@sanitize
def test_every_front_is_recorded_and_the_trail_outlives_the_sandbox(cluster):
    first = cluster.new_tenant()
    key = cluster.new_key("sandbox", by=first, name="agent")
    client, admin = cluster.client(key["key"]), cluster.client(first)
    viewer = cluster.client(cluster.new_key("read-only", by=first)["key"])

    sandbox = Sandbox.create(api_key=key["key"])
    path = f"/sandboxes/{sandbox.sandbox_id}"
    sandbox.commands.run("echo one")
    sandbox.files.write("/tmp/a", "contents")
    assert not sandbox.files.exists("/tmp/none")
    admin.patch("/tenant", json={"auditCommands": True})
    Mcp(client).call("sandbox_exec", sandbox_id=sandbox.sandbox_id, command="echo two")
    client.put(f"{path}/ports/8000")
    viewer.delete(path)
    wait_until(lambda: client.get(f"{path}/audit?action=sandbox.kill").json(), "the refusal")
    client.delete(path)

    rows = trail(client, f"{path}/audit")
    assert [(r["keyName"], r["via"], r["action"], r["subject"], r["outcome"]) for r in rows] == [
        ("agent", "key", "sandbox.create", "base", "ok"),
        ("agent", "token", "command.start", "echo", "ok"),
        ("agent", "token", "file.write", "/tmp/a", "ok"),
        ("agent", "token", "file.stat", "/tmp/none", "not_found"),
        ("agent", "key", "command.start", "echo", "ok"),
        ("agent", "key", "port.expose", "8000", "ok"),
        ("read-only", "key", "sandbox.kill", "", "forbidden"),
        ("agent", "key", "sandbox.kill", "", "ok"),
    ]
    assert all(row["durationMs"] >= 0 for row in rows)
    [line] = [row["command"] for row in rows if "command" in row]
    assert line.endswith("-c 'echo two'")
    assert "echo two" not in viewer.get(f"{path}/audit").text + viewer.get(f"{path}/logs").text

    paged, params = [], {"limit": 3, "order": "desc", "nextToken": ""}
    while params["nextToken"] is not None:
        page = client.get(f"{path}/audit", params=params)
        paged += page.json()
        params["nextToken"] = page.headers.get("X-Next-Token")
    assert paged == rows[::-1]
    assert client.get(f"{path}/audit?nextToken=1-x").status_code == 400

    cluster.sql("DELETE FROM ended_sandboxes WHERE id = %s", sandbox.sandbox_id)
    env = cluster.env | {"PADDOCK_API_KEY": first}
    assert json.loads(cluster.cli("audit", sandbox.sandbox_id, "--json", env=env).stdout) == rows
    assert cluster.api.get(f"{path}/audit").status_code == 404
    assert cluster.cli("audit", "--action", "key", env=env).stdout.count("key.create") == 2
    assert len(trail(admin, "/audit", keyID=key["keyID"], action="file")) == 2


def test_secrets_are_in_no_table_or_log(cluster):
    first = cluster.new_tenant()
    cluster.client(first).patch("/tenant", json={"auditCommands": True})
    key = cluster.new_key("sandbox", by=first)["key"]
    of_sandbox, of_command, contents = (secrets.token_hex(16) for _ in range(3))

    private = {"allow_public_traffic": False}
    sandbox = Sandbox.create(api_key=key, envs={"A": of_sandbox}, network=private)
    printed = sandbox.commands.run("echo $A $B", envs={"B": of_command}).stdout
    assert printed.split() == [of_sandbox, of_command]
    sandbox.files.write("/tmp/a", contents)
    client, path = cluster.client(key), f"/sandboxes/{sandbox.sandbox_id}"
    port_token = client.put(f"{path}/ports/8000").json()["token"]
    assert client.post(f"{path}/snapshots", json={"memory": False}).status_code == 201

    tables = cluster.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    names = [sql.Identifier(table["tablename"]) for table in tables]
    queries = [sql.SQL("SELECT t::text FROM {} t").format(name) for name in names]
    written = str(cluster.sql(sql.SQL(" UNION ALL ").join(queries).as_string()))
    written += "".join(file.read_text(errors="replace") for file in cluster.log_files())
    assert "echo $A $B" in written
    tokens = [key[4:], sandbox._envd_access_token, sandbox.traffic_access_token, port_token]
    for secret in [of_sandbox, of_command, contents, *tokens]:
        assert secret not in written
        assert secret.encode().hex() not in written


def test_the_scheduler_keeps_partitions_and_forgets_old_rows(new_cluster):
    cluster = new_cluster()
    cluster.base_env |= {"PADDOCK_AUDIT_RETENTION": "1h", "PADDOCK_ARTIFACT_GRACE": "1s"}
    cluster.start()

    def partitions():
        query = "SELECT inhrelid::regclass::text FROM pg_inherits WHERE inhparent = %s::regclass"
        return sorted(row["inhrelid"] for row in cluster.sql(query, "audit"))

    usual = partitions()
    assert len(usual) == 4
    for name in ("old", "new"):
        cluster.new_key("ci", name=name)
    trail(cluster.api, "/audit")
    cluster.sql("UPDATE audit SET at = at - interval '2 hours' WHERE subject LIKE '%(old)'")
    cluster.sql(f"DROP TABLE {usual[2]}")
    cluster.sql(
        "CREATE TABLE audit_20010101 PARTITION OF audit"
        " FOR VALUES FROM ('2001-01-01') TO ('2001-01-08')"
    )

    wait_until(lambda: partitions() == usual, "the partitions to be put right")
    wait_until(lambda: len(cluster.api.get("/audit").json()) == 1, "the old row to go")
    assert cluster.api.get("/audit").json()[0]["subject"].endswith("(new)")


def test_another_tenants_refusal_stays_out_of_a_sandboxs_log(cluster, api, other_tenant):
    route = f"/sandboxes/{cluster.create()['sandboxID']}"
    reader = other_tenant.post("/keys", json={"name": "reader", "scopes": ["sandbox.read"]})
    assert cluster.client(reader.json()["key"]).delete(route).status_code == 403
    refusals = "SELECT id FROM audit WHERE outcome = 'forbidden' AND sandbox_id = %s"
    wait_until(lambda: cluster.sql(refusals, route.split("/")[-1]), "the refusal's row")
    assert "forbidden" not in api.get(f"{route}/logs").text


@sanitize
def test_a_refusal_is_in_the_sandboxs_trail_however_that_was_named(cluster, api):
    route = f"/sandboxes/{cluster.create(name='watched')['sandboxID']}/audit"
    viewer = cluster.client(cluster.new_key("read-only")["key"])
    assert viewer.delete("/sandboxes/watched").status_code == 403
    with pytest.raises(ToolError, match="needs the scope 'exec'"):
        Mcp(viewer).call("sandbox_exec", sandbox_id="watched", command="true")

    def refused():
        return {row["action"] for row in api.get(route).json() if row["outcome"] == "forbidden"}

    wait_until(lambda: refused() == {"sandbox.kill", "command.start"}, "both refusals")
