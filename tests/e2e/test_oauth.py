"""OAuth for MCP clients: what is granted, and all that must be refused."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness import run_js, wait_until
from harness.certificates import Authority
from harness.oauth import BACK, App


def refusal(response):
    return response.status_code, response.json()["error"]


@pytest.fixture
def app(cluster):
    return App(cluster)


def test_the_official_sdk_in_a_browser(cluster):
    run_js("oauth.test.js", cluster.env)


@pytest.mark.sanitize
class TestFlow:
    def test_a_refusal_leads_to_the_endpoints(self, cluster, app):
        challenge = app.call({"access_token": "pdk_access_0"}).headers["WWW-Authenticate"]
        assert 'error="invalid_token"' in challenge
        resource = app.http.get(challenge.split('resource_metadata="')[1].split('"')[0]).json()
        assert resource["resource"] == f"{cluster.url}/mcp/v1"
        assert resource["authorization_servers"] == [cluster.url]
        well_known = "/.well-known/oauth-authorization-server"
        assert app.http.get(well_known).json()["issuer"] == cluster.url
        assert app.http.get(well_known, headers={"Host": "other.test"}).status_code == 403
        assert "HTTPS" in app.http.get(well_known, headers={"Host": "203.0.113.9"}).text

    def test_the_issuer_is_a_plain_host_in_lower_case(self, app):
        def describe(host):
            return app.http.get("/.well-known/oauth-authorization-server", headers={"Host": host})

        assert describe("LocalHost:1").json()["issuer"] == "http://localhost:1"
        for host in (b"localhost:\xff", b"localhost:1<", b"localhost:1/x"):
            assert "malformed" in describe(host).json()["error_description"]

    def test_a_code_is_good_once_and_for_its_own_request(self, cluster, app):
        code = app.answer()["code"]
        for change in (
            {"code_verifier": "w" * 43},
            {"redirect_uri": "http://localhost:1/back"},
            {"client_id": App(cluster).id},
            {"grant_type": "refresh_token", "refresh_token": code},
        ):
            assert refusal(app.redeem(code, **change)) == (400, "invalid_grant"), change
        assert refusal(app.redeem(code, resource="https://other.test")) == (400, "invalid_target")
        assert refusal(app.redeem(code, client_id="unknown")) == (401, "invalid_client")
        assert refusal(app.redeem(code, grant_type="password")) == (400, "unsupported_grant_type")

        redeemed = app.redeem(code, redirect_uri=BACK)
        assert redeemed.headers["Cache-Control"] == "no-store"
        assert app.call(redeemed.json()).status_code == 200
        assert refusal(app.redeem(code)) == (400, "invalid_grant")
        assert app.call(redeemed.json()).status_code == 401

    def test_bad_authorizations(self, app):
        for response in (
            app.authorize(redirect_uri="https://other.test/back"),
            app.authorize(client_id="unknown"),
            app.authorize(headers={"Origin": "https://other.test"}),
            app.authorize({"key": "e2b_wrong"}),
        ):
            assert response.status_code in (400, 401, 403)
            assert "Location" not in response.headers
            assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
        assert app.answer({"decision": "deny"})["error"] == "access_denied"
        assert app.answer(resource="https://other.test/mcp")["error"] == "invalid_target"
        assert app.answer(code_challenge_method="plain")["error"] == "invalid_request"
        assert app.answer(response_type="token")["error"] == "unsupported_response_type"
        unsafe = app.http.post("/register", json={"redirect_uris": ["http://other.test/"]})
        assert refusal(unsafe) == (400, "invalid_redirect_uri")

    def test_a_token_is_good_only_for_mcp_at_its_own_host(self, cluster, app):
        tokens = app.sign_in()
        assert app.call(tokens, Host=f"localhost:{cluster.port}").status_code == 401
        assert app.call({"access_token": tokens["refresh_token"]}).status_code == 401
        assert cluster.client(tokens["access_token"]).get("/sandboxes").status_code == 401
        stored = str(cluster.sql("SELECT t::text FROM oauth_tokens t"))
        assert tokens["access_token"][-64:] not in stored

    def test_refresh_tokens_rotate_and_late_reuse_disconnects(self, cluster, app):
        first = app.sign_in()
        second = app.refresh(first).json()
        assert refusal(app.refresh(first)) == (400, "invalid_grant")
        assert app.call(second).status_code == 200

        cluster.sql("UPDATE oauth_tokens SET spent_at = spent_at - interval '31 s'")
        assert refusal(app.refresh(first)) == (400, "invalid_grant")
        assert (app.call(second).status_code, app.refresh(second).status_code) == (401, 400)

        expired = app.sign_in()
        cluster.sql("UPDATE oauth_tokens SET expires_at = now() WHERE kind = 'access'")
        assert app.call(expired).status_code == 401
        assert app.call(app.refresh(expired).json()).status_code == 200

    def test_a_grant_is_within_what_was_asked_and_within_its_key(self, cluster, api, app):
        narrow = app.call(app.sign_in(scope="sandbox.read offline_access admin"), "sandbox_create")
        assert narrow.status_code == 403
        challenge = narrow.headers["WWW-Authenticate"]
        assert 'scope="sandbox.read sandbox.create"' in challenge
        assert 'error="insufficient_scope"' in challenge

        def last_create():
            """A refusal is written down after its reply."""
            rows = api.get("/audit?action=sandbox.create&order=desc&limit=1").json()
            return [(row["outcome"], row["via"][:6]) for row in rows]

        wait_until(lambda: last_create() == [("forbidden", "grant:")], "the refusal's row")
        assert cluster.sandbox_ids() == []

        key = api.post("/keys", json={"name": "reader", "preset": "read-only"}).json()
        tokens = app.sign_in({"key": key["key"]})
        assert "exec" not in tokens["scope"]
        assert app.call(tokens, "sandbox_create").json()["result"]["isError"]
        assert [a["keyID"] for a in cluster.client(key["key"]).get("/apps").json()] == [
            key["keyID"]
        ]

        assert api.delete(f"/keys/{key['keyID']}").is_success
        assert app.call(tokens).status_code == 401
        assert refusal(app.refresh(tokens)) == (400, "invalid_grant")
        assert key["keyID"] not in api.get("/apps").text

    def test_a_client_with_a_secret_must_show_it(self, cluster):
        app = App(cluster, token_endpoint_auth_method="client_secret_basic")
        secret = app.registered["client_secret"]
        code = app.answer()["code"]
        assert refusal(app.redeem(code)) == (401, "invalid_client")
        assert "must be Basic" in app.redeem(code, auth=(app.id, secret + "\0")).text
        tokens = app.redeem(code, auth=(app.id, secret)).json()

        form = {"token": tokens["refresh_token"], "client_id": app.id, "client_secret": secret}
        assert app.http.post("/revoke", data=form | {"client_id": App(cluster).id}).is_success
        assert app.call(tokens).status_code == 200
        assert app.http.post("/revoke", data=form).is_success
        assert app.call(tokens).status_code == 401

    def test_apps_are_listed_and_disconnected_by_their_own_tenant(self, cluster, other_tenant):
        app = App(cluster, client_name="Listed")
        tokens = app.sign_in()
        listed = json.loads(cluster.cli("app", "list", "--json").stdout)[0]
        assert (listed["name"], listed["redirectsTo"]) == ("Listed", "localhost:4321")
        assert other_tenant.get("/apps").json() == []
        assert other_tenant.delete(f"/apps/{listed['appID']}").status_code == 404
        assert cluster.cli("app", "disconnect", listed["appID"]).returncode == 0
        assert app.call(tokens).status_code == 401


class Documents(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        named = "/other" if self.path == "/impostor" else self.path
        body = {
            "client_id": f"https://{self.headers['Host']}{named}",
            "client_name": "x" * 20000 if self.path == "/huge" else "Documented",
            "redirect_uris": ["http://localhost/back"],
        }
        self.send_response(302 if self.path == "/moved" else 200)
        self.send_header("Location", "/client.json")
        self.send_header("Content-Length", str(len(json.dumps(body))))
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.mark.sanitize
def test_metadata_documents_come_only_from_public_addresses(new_cluster, internet, request):
    cluster = new_cluster()
    authority = Authority(cluster.home / "authority")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*authority.issue("documents", "app.test", "inside.test"))

    def serve(host):
        with host.entered():
            server = HTTPServer((host.address, 443), Documents)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        request.addfinalizer(server.server_close)
        request.addfinalizer(server.shutdown)
        return server

    public = serve(internet.host("app.test"))
    private = serve(internet.host("inside.test", subnet="10.77.0.0/24"))
    cluster.base_env["PADDOCK_OAUTH_CA"] = str(authority.certificate)
    cluster.start()

    app = App(cluster, "https://app.test/client.json")
    assert "described by <b>app.test</b>" in app.authorize({"key": "wrong"}).text
    assert app.call(app.sign_in()).status_code == 200
    assert public.requests == ["/client.json"]
    for url in (
        "inside.test/client.json",
        "app.test/impostor",
        "app.test/moved",
        "app.test/huge",
        "app.test",
    ):
        assert App(cluster, f"https://{url}").authorize().status_code == 400, url
    assert (private.requests, public.requests[1:]) == ([], ["/impostor", "/moved", "/huge"])
