"""Two regions on one database, by their host names."""

import json
import statistics
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from harness import Mcp, wait_until
from harness.distance import relay_slowly
from harness.oauth import App
from harness.slim_cache import slim_cache

SMALL = {"templateID": "base", "type": "small"}

WITH_THE_SDK = """
import json
from e2b import Sandbox
made = Sandbox.create(metadata={"owner": "ana"})
made.commands.run("echo far > index.html")
made.commands.run("python3 -m http.server 8000", background=True).disconnect()
print(json.dumps([made.sandbox_id, made.get_host(8000)]))
"""


def url_of(region, service="api"):
    return f"https://{service}.{region}.fleet.test:7443"


@pytest.fixture
def regions(fleet):
    fleet.start()
    for region in ("eu", "us"):
        fleet.add_api(region=region)
        fleet.add_scheduler("--node-grace", "1s", region=region)
    for node in [fleet.add_node(region=region, wait=False) for region in ("eu", "us")]:
        node.await_up()
    return [fleet.client(fleet.key, url_of(region)) for region in ("eu", "us")]


def region_of(client, made):
    assert made.status_code == 201, made.text
    return client.get(f"/sandboxes/{made.json()['sandboxID']}").json()["region"]


@pytest.mark.sanitize
def test_the_host_name_decides_and_every_region_serves_all(fleet, regions):
    eu, us = regions
    settings = {
        "E2B_DOMAIN": "us.fleet.test:7443",
        "E2B_API_KEY": fleet.key,
        "SSL_CERT_FILE": str(fleet.authority.certificate),
    }
    printed = subprocess.check_output([sys.executable, "-c", WITH_THE_SDK], env=settings)
    far, host = json.loads(printed)
    assert (fleet.node_of(far).region, host) == ("us", f"8000-{far}.us.fleet.test:7443")
    assert f"49983-{far}.us.fleet.test" in fleet.internet.dns.queries

    # Through the wrong region.
    assert eu.post(f"/sandboxes/{far}/connect").json()["domain"] == "us.fleet.test:7443"
    assert fleet.run(far, "cat index.html") == "far\n"
    browser = fleet.client(None, f"https://8000-{far}.eu.fleet.test:7443")
    wait_until(lambda: browser.get("/").text == "far\n", "the preview")
    assert fleet.cli("expose", far, "8000").stdout.startswith(f"https://{host}/")
    assert fleet.node_of(fleet.cli("fork", far).stdout.strip()).region == "us"

    # The name counts, not the machine that it leads to.
    plain = fleet.apis[0].client
    misled = plain.post("/sandboxes", json=SMALL, headers={"Host": "API.us.fleet.test"})
    assert region_of(eu, misled) == "us"
    assert region_of(eu, us.post("/sandboxes", json=SMALL | {"region": "eu"})) == "eu"
    for unknown in (
        plain.get("/sandboxes", headers={"Host": "api.mars.fleet.test"}),
        eu.post("/sandboxes", json=SMALL | {"metadata": {"paddock.region": "mars"}}),
    ):
        assert unknown.status_code == 404
        assert "use api.eu.fleet.test:7443, api.us.fleet.test:7443" in unknown.text

    def listed(client, **filters):
        return sorted(each["region"] for each in client.get("/v2/sandboxes", params=filters).json())

    assert listed(eu) == listed(us) == ["eu", "us", "us", "us"]
    assert listed(us, region="eu") == ["eu"]
    near = fleet.create(metadata={"owner": "ana"})["sandboxID"]

    def judged(**fields):
        reply = us.post("/sandboxes/cleanup", json={"metadata": {"owner": "ana"}, **fields})
        return {each["sandboxID"] for each in reply.json()["sandboxes"]} & {near, far}

    assert (judged(), judged(region="eu")) == ({near, far}, {near})


def test_keys_templates_and_sign_in_work_through_each_host(fleet, regions):
    eu, us = regions
    key = eu.post("/keys", json={"name": "roaming", "preset": "admin"}).json()
    visitor = fleet.client(key["key"], url_of("us", "mcp"))
    made = Mcp(visitor).call("sandbox_create", type="small")["sandbox_id"]
    assert fleet.node_of(made).region == "us"

    snapshot = fleet.cli("snapshot", "create", made, "--name", "saved").stdout.strip()
    for client in regions:
        assert "base" in client.get("/templates").text
        assert "saved" in client.get("/snapshots").text
    assert region_of(us, us.post("/sandboxes", json={"templateID": snapshot})) == "us"
    wrong = eu.post("/sandboxes", json={"templateID": snapshot})
    assert (wrong.status_code, "use api.us.fleet.test:7443" in wrong.text) == (409, True)
    near = eu.post("/sandboxes", json=SMALL).json()["sandboxID"]
    wrong = eu.post(f"/sandboxes/{near}/rollback", json={"snapshotID": snapshot})
    assert (wrong.status_code, "kept in region us" in wrong.text) == (409, True), wrong.text
    assert fleet.cli("snapshot", "delete", snapshot).returncode == 0
    assert us.get("/snapshots").json() == []

    client_id = None
    for url in (url_of("eu", "mcp"), url_of("us", "mcp")):
        http = fleet.client(None, url)
        app = App(SimpleNamespace(url=url, key=key["key"], client={None: http}.get), client_id)
        client_id, tokens = app.id, app.sign_in()
        assert made in app.call(tokens).text
    assert eu.delete(f"/keys/{key['keyID']}").status_code == 204
    assert (visitor.get("/sandboxes").status_code, app.call(tokens).status_code) == (401, 401)


def test_a_snapshot_starts_in_every_region_that_shares_its_store(fleet):
    fleet.start_small("--artifact-grace", "1s", nodes=0)
    fleet.add_scheduler("--artifact-grace", "1s", "--capacity-wait", "1m", region="us")
    shared = fleet.home / "shared"
    shared.mkdir()
    near, far, farther = [
        fleet.add_node(f"--storage={shared}", *slim_cache(fleet.home / f"cache{n}"), region=region)
        for n, region in enumerate(["eu", "us", "us"])
    ]
    source = fleet.create_on(near)
    fleet.run(source, "echo travelled > note")
    snapshot = fleet.cli("snapshot", "create", source).stdout.strip()
    copy = fleet.create_on(far, templateID=snapshot)
    assert fleet.run(copy, "cat note") == "travelled\n"
    fleet.api.post(f"/sandboxes/{copy}/rollback", json={"snapshotID": snapshot}).raise_for_status()

    # From then on it needs nothing of the region that it came from.
    fleet.cli("kill", source)
    fleet.cli("snapshot", "delete", snapshot)
    near.kill()
    assert fleet.cli("node", "drain", far.name).returncode == 0
    assert (fleet.run(copy, "cat note"), fleet.node_of(copy)) == ("travelled\n", farther)


def test_a_dead_region_does_not_touch_another(fleet, regions):
    eu, us = regions
    near, far = (fleet.create(region=region)["sandboxID"] for region in ("eu", "us"))
    for service in (fleet.schedulers[1], fleet.nodes[1]):
        service.kill()
    assert "region us has no scheduler" in us.get("/readyz").text
    assert eu.get("/readyz").status_code == 200
    assert region_of(eu, eu.post("/sandboxes", json=SMALL)) == "eu"

    fleet.schedulers[1].start()
    fleet.await_health(fleet.nodes[1], "lost")
    assert eu.get(f"/sandboxes/{far}").status_code == 404
    assert fleet.run(near, "echo untouched") == "untouched\n"
    assert fleet.describe(fleet.nodes[0])["running"] == 2


def median_ms(times):
    return f"{statistics.median(times) * 1000:.0f}"


def test_a_region_works_with_its_database_80_ms_away(fleet):
    """With -s it prints the table in docs/fleet.md."""
    fleet.start_small()
    primary, relay = fleet.database.primary, fleet.host("ocean")
    with relay_slowly(relay, (primary.host.address, 5432), 0.08):
        env = {"PADDOCK_DATABASE_URL": f"{primary.url} hostaddr={relay.address}"}
        fleet.add_api(region="us", env=env)
        fleet.add_scheduler(region="us", env=env, wait=False)
        fleet.add_node(region="us")

        taken = {}
        for api in fleet.apis * 3:

            def send(name, method, path, api=api, **options):
                began = time.monotonic()
                reply = api.client.request(method, path, **options).raise_for_status()
                taken.setdefault(name, {}).setdefault(api, []).append(time.monotonic() - began)
                return reply

            made = send("Create", "POST", "/v2/sandboxes", json=SMALL).json()
            path = f"/sandboxes/{made['sandboxID']}"
            inside = {
                "E2b-Sandbox-Id": made["sandboxID"],
                "X-Access-Token": made["envdAccessToken"],
            }
            send("Describe", "GET", path)
            read = send("Read a file", "GET", "/files?path=/etc/passwd", headers=inside)
            assert read.text.startswith("root:")
            send("Kill", "DELETE", path)
        # The first of each also prepares its statements.
        for name, times in taken.items():
            print(f"| {name} | {' | '.join(median_ms(each[1:]) for each in times.values())} |")
        assert fleet.schedulers[1].log.read_text().count("leading region") == 1
