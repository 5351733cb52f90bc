"""Metrics, what ops/monitoring makes of them, and logs."""

import json
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack, suppress
from urllib.parse import quote

import httpx
import psycopg
import pytest
from e2b import Sandbox

from harness import REPO, ToolError, wait_until
from harness.lifecycle import await_end
from harness.metrics import PROGRAMS, Scrape, promtool
from harness.paths import E2E
from harness.slim_cache import slim_cache

MONITORING = REPO / "ops/monitoring"
PORTS = {"scheduler": 9471, "node": 9472}
PROMETHEUS = "127.0.0.1:9090"
SERVICES = ["api", *PORTS]
SELECTOR = re.compile(r"\b(?:paddock_\w+|process_\w+|up\b)(?:\{[^}]*\})?")
SMALL = {"templateID": "base", "type": "small"}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture(scope="module")
def shared_cluster(module_cluster, store, tmp_path_factory):
    _, cache = slim_cache(tmp_path_factory.mktemp("monitoring") / "cache")
    return module_cluster(
        PADDOCK_CACHE_DIR=cache,
        PADDOCK_METRICS_PORT=str(PORTS["scheduler"]),
        PADDOCK_STORAGE=str(store),
        PADDOCK_CAPACITY_WAIT="0",
        PADDOCK_POOL="1",
        PADDOCK_VERBOSE="1",
    )


def scrape(cluster, service):
    if service == "api":
        return Scrape(cluster.api.get("/metrics"))
    return Scrape(httpx.get(f"http://127.0.0.1:{PORTS[service]}/metrics", timeout=60))


def await_figure(cluster, service, wanted, name, /, **labels):
    def is_there():
        return scrape(cluster, service)(name, **labels) == wanted

    wait_until(is_there, f"{name} {labels} to be {wanted}", 60)


class Rises:
    """Waits for counters to have risen by exactly so much since it was made."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.before = {service: scrape(cluster, service) for service in SERVICES}

    def __call__(self, by, name, /, **labels):
        service = name.split("_")[1]
        await_figure(
            self.cluster, service, self.before[service](name, **labels) + by, name, **labels
        )


def refuse_a_start(cluster):
    node = cluster.api.get("/nodes").json()[0]["name"]
    cluster.api.post(f"/nodes/{node}/cordon").raise_for_status()
    try:
        refused = cluster.api.post("/sandboxes", json=SMALL)
    finally:
        cluster.api.post(f"/nodes/{node}/uncordon").raise_for_status()
    assert refused.status_code == 503
    return refused


# Metrics


@pytest.mark.sanitize
def test_the_figures_follow_a_sandbox_through_its_life(cluster):
    await_figure(cluster, "node", 0, "paddock_node_sandboxes")
    rose = Rises(cluster)
    sandbox = Sandbox.connect(cluster.create(type="small")["sandboxID"])
    rose(1, "paddock_api_requests_total", action="sandbox.create", code="2xx")
    rose(1, "paddock_api_request_duration_seconds_count", action="sandbox.create")
    rose(1, "paddock_scheduler_operations_total", kind="start", outcome="ok")
    rose(1, "paddock_scheduler_operation_duration_seconds_count", kind="start")
    rose(1, "paddock_node_orders_total", kind="start", outcome="ok")
    rose(1, "paddock_node_starts_total")
    fleet = scrape(cluster, "api")
    assert fleet("paddock_region_sandboxes", region="local", state="running") == 1
    assert fleet("paddock_region_promised_memory_bytes") == 512 << 20
    assert fleet("paddock_region_promised_cpus") == 1
    assert scrape(cluster, "node")("paddock_node_sandboxes", state="running") == 1

    # Each layer's time lies within that of the layer above, give or take the rounding.
    def took(name, **labels):
        service = name.split("_")[1]
        return scrape(cluster, service)(name, **labels) - rose.before[service](name, **labels)

    on_node = took("paddock_node_order_duration_seconds_sum", kind="start")
    queued = took("paddock_scheduler_operation_duration_seconds_sum", kind="start")
    assert 0 < on_node <= queued + 0.005
    assert on_node <= took("paddock_api_request_duration_seconds_sum", action="sandbox.create")

    command = sandbox.commands.run("sleep 600", background=True)
    rose(1, "paddock_node_streams_total", outcome="ok")
    assert scrape(cluster, "node")("paddock_node_open_streams") == 1
    await_figure(cluster, "api", 2, "paddock_api_requests_in_flight")  # with the scrape
    await_figure(cluster, "api", 2, "paddock_api_connections", state="served")
    command.kill()
    await_figure(cluster, "node", 0, "paddock_node_open_streams")

    sandbox.pause()
    rose(1, "paddock_node_orders_total", kind="pause", outcome="ok")
    assert scrape(cluster, "api")("paddock_region_sandboxes", state="paused") == 1
    assert scrape(cluster, "node")("paddock_node_sandboxes", state="paused") == 1

    sandbox.kill()
    rose(1, "paddock_node_ends_total", reason="killed")
    rose(1, "paddock_scheduler_operations_total", kind="kill", outcome="ok")
    assert scrape(cluster, "api")("paddock_region_sandboxes") == 0
    assert scrape(cluster, "node")("paddock_node_sandboxes") == 0


def test_the_figures_show_the_pool_timeouts_refusals_and_tools(cluster):
    cluster.create(type="small")
    wait_until(lambda: cluster.instances(pooled=True), "a machine for the pool")
    await_figure(cluster, "node", 1, "paddock_node_pool_machines")
    rose = Rises(cluster)
    await_end(cluster, cluster.create(type="small", timeout=1)["sandboxID"])
    rose(1, "paddock_node_starts_total", machine="warm")
    rose(1, "paddock_node_ends_total", reason="timeout")

    refuse_a_start(cluster)
    rose(1, "paddock_api_requests_total", action="sandbox.create", code="503")
    rose(1, "paddock_scheduler_operations_total", kind="start", outcome="unavailable")

    cluster.mcp.call("sandboxes_list")
    with pytest.raises(ToolError):
        cluster.mcp.call("sandbox_get", sandbox_id="missing")
    rose(1, "paddock_api_tool_calls_total", tool="sandboxes_list", outcome="ok")
    rose(1, "paddock_api_tool_calls_total", tool="sandbox_get", outcome="not_found")


@pytest.mark.sanitize
def test_no_caller_chooses_a_label(cluster):
    rose = Rises(cluster)
    for number in range(20):
        assert cluster.api.get(f"/odd{number}").status_code == 404
        assert cluster.api.get(f"/sandboxes/odd{number}").status_code == 404
        call = {"method": "tools/call", "params": {"name": f"odd{number}"}}
        cluster.api.post("/mcp", json={"jsonrpc": "2.0", "id": 1, **call})
    rose(20, "paddock_api_requests_total", action="none", code="404")
    rose(20, "paddock_api_requests_total", action="sandbox.get", code="404")
    assert "odd" not in scrape(cluster, "api").text


def test_the_figures_show_a_silent_node_and_a_missing_leader(cluster):
    def await_fleet(wanted, name, **labels):
        await_figure(cluster, "api", wanted, name, region="local", **labels)

    await_fleet(1, "paddock_region_nodes", health="ready")
    assert scrape(cluster, "scheduler")("paddock_scheduler_leader", region="local") == 1
    with cluster.frozen("scheduler"):
        await_fleet(0, "paddock_region_has_leader")
        assert scrape(cluster, "node")("paddock_node_scheduler_silence_seconds") > 1
    await_fleet(1, "paddock_region_has_leader")
    with cluster.frozen("node"):
        await_fleet(1, "paddock_region_nodes", health="unreachable")
    await_fleet(1, "paddock_region_nodes", health="ready")


def test_a_standby_and_a_scheduler_without_a_database_are_healthy(fleet):
    fleet.start()
    schedulers = [fleet.add_scheduler("--metrics-listen", "0.0.0.0:9471") for _ in range(2)]

    def standings():
        with suppress(httpx.TransportError):
            urls = [f"http://{each.host.address}:9471" for each in schedulers]
            assert [httpx.get(f"{url}/healthz").status_code for url in urls] == [200, 200]
            found = (Scrape(httpx.get(f"{url}/metrics")) for url in urls)
            names = ("paddock_scheduler_leader", "paddock_scheduler_database_up")
            return [tuple(map(each, names)) for each in found]
        return None

    wait_until(lambda: standings() == [(1, 1), (0, 1)], "a leader and a standby")
    fleet.database.primary.stop()
    wait_until(lambda: standings() == [(0, 0), (0, 0)], "both to miss the database")

    late = fleet.add_scheduler("--metrics-listen=0.0.0.0:9471", host=schedulers[0].host, wait=False)
    assert late.process.wait(60) != 0
    last_words = json.loads(late.log.read_text().splitlines()[-1])
    assert (last_words["level"], "--metrics-listen" in last_words["message"]) == ("error", True)


def test_a_scheduler_is_unhealthy_while_its_round_is_stuck(cluster):
    def health(status):
        response = httpx.get(f"http://127.0.0.1:{PORTS['scheduler']}/healthz", timeout=60)
        return response.text if response.status_code == status else None

    with psycopg.connect(cluster.database_url) as holder:
        holder.execute("SELECT FROM nodes FOR UPDATE")  # which a round's heartbeat writes
        assert "a round has been stuck" in wait_until(lambda: health(503), "a complaint", 120)
    assert wait_until(lambda: health(200), "the round to end") == "ok\n"
    wait_until(cluster.is_ready, "the node to be heard again", 60)


@pytest.mark.sanitize
@pytest.mark.parametrize("port", PORTS.values(), ids=PORTS)
def test_the_listener_serves_two_paths_whatever_other_clients_do(cluster, port):
    with ExitStack() as cleanup:
        for _ in range(300):
            silent = socket.create_connection(("127.0.0.1", port), source_address=("127.0.0.2", 0))
            cleanup.enter_context(silent)
        client = cleanup.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}"))
        assert client.get("/healthz").text == "ok\n"
        assert client.head("/metrics").status_code == 200
        assert client.get("/").status_code == 404
        assert client.post("/metrics").status_code == 405


# Prometheus


def test_each_alert_fires_when_it_should_and_not_before():
    cases = E2E / "alert_cases.yml"
    promtool("test", "rules", str(cases))
    alerts = re.findall(r"- alert: (\w+)", (MONITORING / "alerts.yml").read_text())
    assert re.findall(r"- alertname: (\w+)", cases.read_text()) == alerts
    assert re.findall(r"`(Paddock\w+)`", (REPO / "docs/monitoring.md").read_text()) == alerts


@pytest.fixture
def prometheus(cluster, tmp_path):
    """A client of a real one, with the shipped settings but for the API's port and the pace."""
    shutil.copy(MONITORING / "alerts.yml", tmp_path)
    settings = (MONITORING / "prometheus.yml").read_text()
    settings = settings.replace(":7070", f":{cluster.port}").replace(": 15s", ": 1s")
    (tmp_path / "prometheus.yml").write_text(settings)
    made = cluster.cli("key", "create", "--name", "prometheus", "--scope", "fleet")
    assert made.returncode == 0, made.stderr
    (tmp_path / "paddock-key").write_text(made.stdout)
    promtool("check", "config", str(tmp_path / "prometheus.yml"))

    command = [PROGRAMS / "prometheus", "--config.file=prometheus.yml", "--log.level=warn"]
    command += [f"--web.listen-address={PROMETHEUS}", "--storage.tsdb.path=data"]
    with (
        subprocess.Popen(command, cwd=tmp_path, env={}) as server,
        httpx.Client(base_url=f"http://{PROMETHEUS}/api/v1", timeout=60) as client,
    ):
        try:
            yield client
        finally:
            server.kill()


def query(prometheus, expression):
    with suppress(httpx.ConnectError):
        response = prometheus.get("/query", params={"query": expression})
        assert response.status_code in (200, 503), f"{expression}: {response.text}"
        return response.json()["data"]["result"] if response.is_success else []
    return []


def do_a_bit_of_everything(cluster, store):
    sandbox = Sandbox.connect(cluster.create(type="small")["sandboxID"])
    sandbox.commands.run("true")
    cluster.mcp.call("sandboxes_list")
    away = store.rename(f"{store}.away")
    try:
        sandbox.create_snapshot()
        failed = 'paddock_node_transfers_total{action="upload",outcome="unavailable"}'
        wait_until(lambda: failed in scrape(cluster, "node").text, "an upload to fail", 90)
    finally:
        away.rename(store)


def test_prometheus_finds_all_that_the_rules_the_dashboard_and_the_manual_name(
    cluster, prometheus, store
):
    wait_until(lambda: len(query(prometheus, "up == 1")) == 3, "all three to be scraped", 90)
    refuse_a_start(cluster)
    do_a_bit_of_everything(cluster, store)

    scrapes = [scrape(cluster, service) for service in SERVICES]
    for each in scrapes:
        promtool("check", "metrics", text=each.text)
    manual = (REPO / "docs/monitoring.md").read_text()
    assert set(re.findall(r"`((?:paddock|process)_(?!limit`)\w+)`", manual)) == set().union(
        *(each.families for each in scrapes)
    )

    (group,) = prometheus.get("/rules").json()["data"]["groups"]
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    graphs = [target for panel in panels for target in panel.get("targets", [])]
    selectors = {each for rule in group["rules"] for each in SELECTOR.findall(rule["query"])}
    assert min(len(graphs), len(selectors)) > 15
    for selector in selectors:
        wait_until(lambda found=selector: query(prometheus, found), f"a series of {selector}")
    for graph in graphs:
        expression = graph["expr"].replace("$__rate_interval", "5m")
        series = wait_until(lambda found=expression: query(prometheus, found), expression)
        assert set(re.findall(r"{{(\w+)}}", graph["legendFormat"])) <= set(series[0]["metric"])

    def firing():
        return {each["metric"]["alertname"] for each in query(prometheus, "ALERTS")}

    wait_until(lambda: "PaddockNoRoom" in firing(), "the alert about the refused start")
    assert not firing() & {"PaddockServiceDown", "PaddockSandboxesLost", "PaddockNodeUnreachable"}


# Logs


def lines(cluster, service):
    """Every line must be a JSON object."""
    text = (cluster.dir / f"log/{service}.log").read_bytes().rpartition(b"\n")[0]
    return [json.loads(line) for line in text.split(b"\n")]


def await_line(cluster, service, **members):
    def find():
        return next((x for x in lines(cluster, service) if members.items() <= x.items()), None)

    return wait_until(find, f"a line of the {service} with {members}")


@pytest.mark.sanitize
def test_one_id_leads_from_the_reply_through_api_and_scheduler_to_the_node(cluster):
    made = cluster.api.post("/sandboxes", json=SMALL)
    sandbox_id = made.json()["sandboxID"]
    paused = cluster.api.post(f"/sandboxes/{sandbox_id}/pause")
    killed = cluster.api.delete(f"/sandboxes/{sandbox_id}")
    ids = [reply.headers["X-Request-Id"] for reply in (made, paused, killed)]
    assert len(set(ids)) == 3

    for request_id, kind in zip(ids, ("start", "pause", "kill"), strict=True):
        # At this level they are logged without --verbose.
        members = {"request_id": request_id, "sandbox_id": sandbox_id, "level": "info"}
        asked, done, _ = (await_line(cluster, service, **members) for service in SERVICES)
        assert (asked["message"], done["message"]) == (f"{kind} is asked for", f"{kind} is done")
        assert (asked["operation_id"], asked["tenant"]) == (done["operation_id"], "default")
    audit = cluster.api.get(f"/sandboxes/{sandbox_id}/audit").text
    assert all(request_id in audit for request_id in ids)

    refused = refuse_a_start(cluster).headers["X-Request-Id"]
    assert await_line(cluster, "api", request_id=refused, level="warn")["status"] == 503
    assert "start failed" in await_line(cluster, "scheduler", request_id=refused)["message"]


@pytest.mark.sanitize
def test_the_id_also_follows_files_and_previews(cluster):
    made = cluster.create(type="small")
    sandbox_id = made["sandboxID"]
    headers = {"E2b-Sandbox-Id": sandbox_id, "E2b-Sandbox-Port": "49983"}

    def read_a_file():
        reply = cluster.api.get("/files", params={"path": "/etc/passwd"}, headers=headers)
        assert reply.status_code == 200, reply.text
        await_line(cluster, "api", request_id=reply.headers["X-Request-Id"], status=200)
        return reply.headers["X-Request-Id"]

    def reuse_a_stream():
        own = read_a_file()
        mine = (line for line in lines(cluster, "api") if line.get("request_id") == own)
        return next((x["stream_request_id"] for x in mine if "stream_request_id" in x), None)

    for request_id in (read_a_file(), wait_until(reuse_a_stream, "a stream to be used again")):
        opened = await_line(cluster, "node", request_id=request_id)
        assert (opened["message"], opened["sandbox_id"]) == ("opened a stream", sandbox_id)

    closed = cluster.visit(f"http://8000-{sandbox_id}.paddock.localhost/")
    refusal = await_line(cluster, "node", request_id=closed.headers["X-Request-Id"])
    assert refusal["message"] == "refused a stream: nothing listens on port 8000"


@pytest.mark.sanitize
def test_what_a_client_sends_stays_text_and_no_secret_is_logged(cluster):
    odd = 'x"}\n{"level":"error","message":"forged\x1b[2J\\'
    theirs = b'a","level":"error\xff' + b"y" * 500
    reply = cluster.api.get(f"/sandboxes/{quote(odd)}", headers=[(b"X-Request-Id", theirs)])
    assert re.fullmatch("[a-z0-9]{20}", reply.headers["X-Request-Id"])
    line = await_line(cluster, "api", request_id=reply.headers["X-Request-Id"])
    assert (line["level"], line["status"], line["sandbox_id"]) == ("debug", 404, odd)
    assert line["client_request_id"] == theirs[:128].decode(errors="replace")

    made = cluster.create(type="small", envVars={"TOKEN": "hush-hush"}, secure=True)
    assert Sandbox.connect(made["sandboxID"]).commands.run("echo $TOKEN").stdout == "hush-hush\n"
    secret = (cluster.dir / "secrets/secret").read_text()
    for service in SERVICES:
        for line in lines(cluster, service):
            assert {"time", "level", "message"} < line.keys()
            assert line["program"] == f"paddock-{service}"
        text = (cluster.dir / f"log/{service}.log").read_text()
        hidden = ["\x1b", "hush-hush", cluster.key, secret, made["envdAccessToken"]]
        assert not [each for each in hidden if each in text]
