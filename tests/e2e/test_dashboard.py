"""The dashboard in headless Chromium, and how its files are served."""

import pytest

from harness import REPO, run_js
from harness.oauth import App

WEB = REPO / "api/dashboard/web"


def signed_in(cluster, key):
    return cluster.env | {"PADDOCK_API_KEY": key, "E2B_API_KEY": key}


@pytest.mark.sanitize
def test_each_file_is_served_whole_and_revalidated(cluster):
    anybody = cluster.client(None)
    files = [file for file in WEB.rglob("*") if file.is_file()]
    assert len(files) > 10
    for file in files:
        path = f"/dashboard/assets/{file.relative_to(WEB)}"
        response = anybody.get(path)
        assert response.content == file.read_bytes(), path
        assert response.headers["Content-Type"].startswith(("text/", "image/svg"))
        again = anybody.get(path, headers={"If-None-Match": response.headers["ETag"]})
        assert (again.status_code, again.content) == (304, b"")

    assert anybody.get("/dashboard/assets/none.js").status_code == 404
    for path in ("/dashboard", "/dashboard/", "/dashboard/sandboxes/x/logs?m.a=b"):
        response = anybody.get(path, headers={"If-None-Match": '"older"'})
        assert response.content == (WEB / "index.html").read_bytes()
        policy = response.headers["Content-Security-Policy"]
        sources = {source for rule in policy.split(";") for source in rule.split()[1:]}
        assert "default-src 'none'" in policy
        assert sources == {"'none'", "'self'", "'script'"}


@pytest.mark.timeout(600)
def test_each_task_in_a_browser(cluster):
    key = cluster.new_tenant()
    App(cluster, client_name="<b>Agent</b>").sign_in({"key": key})
    run_js("dashboard-tasks.test.js", signed_in(cluster, key))


@pytest.mark.timeout(400)
def test_ten_thousand_sandboxes_in_a_browser(private_cluster):
    cluster = private_cluster
    key = cluster.new_tenant()
    model = cluster.client(key).post("/v2/sandboxes", json={"templateID": "base"}).json()
    copies = """
        INSERT INTO sandboxes
        SELECT copy.* FROM sandboxes, generate_series(1, 9999) n, jsonb_populate_record(
            sandboxes, jsonb_build_object(
                'id', 'copy' || n, 'name', 'box-' || n, 'created_at', created_at + millis(n),
                'metadata', jsonb_build_object('owner', 'team-' || n %% 100, 'task_id', 'T-' || n))
        ) copy WHERE sandboxes.id = %s
    """
    with cluster.frozen("scheduler"):  # which would find that no node has the copies
        try:
            cluster.sql(copies, model["sandboxID"])
            cluster.sql("ANALYZE sandboxes")
            print(run_js("dashboard-scale.test.js", signed_in(cluster, key)))
        finally:
            cluster.sql("DELETE FROM sandboxes WHERE id LIKE 'copy%'")


@pytest.mark.timeout(400)
def test_the_nodes_of_a_fleet_in_a_browser(fleet):
    fleet.start_small(nodes=2)
    fleet.create_on(fleet.nodes[0], name="resident")
    run_js("dashboard-nodes.test.js", fleet.env)
