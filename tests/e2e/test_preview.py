"""Preview URLs: what they carry, and who gets through."""

import http.client
import json
import os
import socket
import ssl
import subprocess
from pathlib import Path

import httpx
import pytest
from e2b import Sandbox
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from harness import run_js
from harness.envd import shell

SERVER = (Path(__file__).parent / "preview_server.py").read_text()
PAGE = {"Accept": "text/html"}
TOKEN_HEADER = "e2b-traffic-access-token"


def serve(sandbox, port=8000, *arguments):
    """Returns the app's URL the moment that it listens."""
    sandbox.files.write("/tmp/app.py", SERVER)
    command = " ".join(["python3 /tmp/app.py", str(port), *arguments])
    app = sandbox.commands.run(command, background=True, timeout=0)
    assert "listening" in next(iter(app))[0]
    app.disconnect()
    return f"https://{sandbox.get_host(port)}"


@pytest.fixture(autouse=True)
def resolve_localhost(monkeypatch):
    """As browsers and curl do."""
    resolve = socket.getaddrinfo

    def to_loopback(host, *rest, **options):
        return resolve("127.0.0.1" if str(host).endswith(".localhost") else host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", to_loopback)


def trusting(cluster):
    return ssl.create_default_context(cafile=cluster.dir / "tls/ca.pem")


@pytest.fixture
def web(cluster):
    with httpx.Client(verify=trusting(cluster), timeout=60) as client:
        yield client


@pytest.fixture
def expose(api):
    def put(sandbox, access, port=8000):
        response = api.put(f"/sandboxes/{sandbox.sandbox_id}/ports/{port}", json={"access": access})
        assert response.status_code == 200, response.text
        return response.json()

    return put


def plain(cluster, url):
    return url.replace("https", "http").replace(f":{cluster.port + 1}", f":{cluster.port}")


def websocket(cluster, url, **options):
    context = trusting(cluster) if url.startswith("https") else None
    return connect(url.replace("http", "ws", 1), ssl=context, max_size=None, proxy=None, **options)


def test_a_server_answers_wherever_it_listens(sandbox, runtime, web):
    for port, address in enumerate(["127.0.0.1", "::1", "::", "0.0.0.0"], 8000):
        assert web.get(serve(sandbox, port, address) + "/a").json()["target"] == "/a"


@pytest.mark.sanitize
def test_requests_pass_unchanged_but_for_paddocks_tokens(cluster, sandbox, expose, web):
    url = serve(sandbox)
    token = expose(sandbox, "token")["token"]
    headers = {
        "Authorization": "Bearer apps-own",
        "Cookie": f"x=1; __Host-paddock={token}; y=2",
        "Referer": f"{url}/?paddock_token={token}",
        "X-API-Key": cluster.key,
        "X-Access-Token": sandbox._envd_access_token,
        "X-Forwarded-For": "forged",
        TOKEN_HEADER: token,
    }
    response = web.get(f"{url}/a%2Fb//c?q=%20+%00&paddock_token={token}&z", headers=headers)
    seen = response.json()
    assert seen["target"] == "/a%2Fb//c?q=%20+%00&z"
    assert seen["headers"].items() >= {
        ("authorization", "Bearer apps-own"),
        ("cookie", "x=1; y=2"),
        ("host", sandbox.get_host(8000)),
        ("x-forwarded-for", "127.0.0.1"),
        ("x-forwarded-proto", "https"),
    }
    for secret in (token, cluster.key, sandbox._envd_access_token):
        assert secret not in response.text
    assert response.headers.get_list("Set-Cookie") == ["a=1", "b=2"]
    for ours in (cluster.key, "pdk_access_0"):
        keyed = web.get(url, headers={TOKEN_HEADER: token, "Authorization": f"Bearer {ours}"})
        assert "authorization" not in keyed.json()["headers"]

    # Paths that mean something to the API belong to the app, all on one kept connection.
    for method, path in [("GET", "/files"), ("GET", "/sandboxes"), ("OPTIONS", "/mcp")]:
        again = web.request(method, url + path, headers={TOKEN_HEADER: token}).json()
        assert (again["method"], again["target"], again["peer"]) == (method, path, seen["peer"])
    head = web.head(url, headers={TOKEN_HEADER: token})
    assert (head.content, int(head.headers["Content-Length"]) > 0) == (b"", True)
    assert web.get(url).status_code == 403


@pytest.mark.sanitize
def test_large_bodies_events_and_early_refusals(cluster, sandbox, web):
    secure = serve(sandbox)
    data = os.urandom(20 << 20)
    assert web.post(f"{secure}/echo", content=data).content == data
    pieces = iter([data[:70000], data[70000:]])
    assert web.post(f"{plain(cluster, secure)}/echo", content=pieces).content == data
    refused = web.post(f"{secure}/refuse", content=data)
    assert (refused.status_code, refused.text) == (413, "too much")

    with web.stream("GET", f"{secure}/events") as response:
        events = response.iter_text()
        for number in range(2):
            sandbox.files.write(f"/tmp/event{number}", "")
            assert next(events) == f"data: {number}\n\n"


def test_a_reply_may_be_silent_for_longer_than_a_connection_may_idle(new_cluster, use_cluster):
    cluster = new_cluster()
    cluster.base_env["PADDOCK_PREVIEW_KEEPALIVE"] = "1"
    use_cluster(cluster.start())
    sandbox = Sandbox.create()
    host = httpx.URL(serve(sandbox)).host
    connection = http.client.HTTPConnection(host, cluster.port, timeout=60)
    connection.request("GET", "/events")
    response = connection.getresponse()
    sandbox.commands.run("sleep 3; touch /tmp/event0 /tmp/event1")
    assert response.read() == b"data: 0\n\ndata: 1\n\n"
    assert connection.sock.recv(1) == b""
    connection.close()


@pytest.mark.sanitize
def test_odd_and_broken_replies(sandbox, web):
    url = serve(sandbox) + "/raw"
    web.headers["Connection"] = "close"  # the app hangs up after each reply, without saying so
    ok = b"HTTP/1.1 200 OK\r\n"
    for reply in [
        b"HTTP/1.1 103 Early Hints\r\n\r\n" + ok + b"Content-Length: 2\r\n\r\nhi",
        b"HTTP/1.0 200 OK\nEmpty:\n\nhi",
        ok + b"Transfer-Encoding: chunked\r\n\r\n1\r\nh\r\n1;x\r\ni\r\n0\r\nA: b\r\n\r\nmore",
    ]:
        assert web.post(url, content=reply).text == "hi", reply
    assert "256 headers" in web.post(url, content=ok + b"A: b\r\n" * 257 + b"\r\n").text
    assert web.post(url, content=b"HTTP/1.1 304 Not Modified\r\n\r\n").status_code == 304

    for reply in [
        b"",
        b"SSH-2.0-OpenSSH\r\n",
        ok + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nhi",
        ok + b"A: " + b"x" * 70000 + b"\r\n\r\n",
        b"HTTP/1.1 101 Unasked\r\nUpgrade: x\r\nConnection: upgrade\r\n\r\n",
    ]:
        assert web.post(url, content=reply).json()["error_code"] == "bad_reply", reply[:40]
    for cut in [b"Content-Length: 9\r\n\r\nhi", b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n"]:
        with pytest.raises(httpx.TransportError):
            web.post(url, content=ok + cut)


@pytest.mark.sanitize
def test_websockets_open_carry_and_close_again_and_again(cluster, sandbox):
    secure = serve(sandbox)
    for url in (secure, plain(cluster, secure)):
        with websocket(cluster, url) as peer:
            data = os.urandom(3 << 20)
            peer.send(data)
            assert peer.recv(60) == data
        for number in range(15):
            with websocket(cluster, url) as peer:
                peer.send(str(number))
                assert peer.recv(60) == str(number)
            assert peer.close_code == 1000


@pytest.mark.sanitize
def test_a_token_in_the_url_becomes_a_cookie(cluster, sandbox, expose, web):
    url = serve(sandbox)
    exposed = expose(sandbox, "token")
    assert expose(sandbox, "token") == exposed
    assert web.get(f"{url}/?paddock_token=wrong").status_code == 403
    assert "private" in web.get(url, headers=PAGE).text
    with pytest.raises(InvalidStatus, match="403"), websocket(cluster, url):
        pass
    with websocket(cluster, exposed["url"]) as peer:
        assert peer.ping().wait(60)

    moved = web.get(f"{url}//elsewhere.test/?a=1&paddock_token={exposed['token']}", headers=PAGE)
    assert (moved.status_code, moved.headers["Location"]) == (302, "/elsewhere.test/?a=1")
    assert web.get(url, headers={"Origin": url}).status_code == 200
    assert (
        web.post(url, headers={"Origin": "https://80-other.paddock.localhost"}).status_code == 403
    )


@pytest.mark.sanitize
def test_slugs_and_revoking(cluster, api, sandbox, expose, web):
    by_id = serve(sandbox)
    ports = f"/sandboxes/{sandbox.sandbox_id}/ports"
    with websocket(cluster, by_id) as unexposed:
        exposed = expose(sandbox, "slug")
        with pytest.raises(ConnectionClosed):
            unexposed.recv(30)
    slug = exposed["url"]
    assert sandbox.sandbox_id not in slug
    assert api.get(ports).json() == [exposed]
    assert web.get(slug + "files").json()["target"] == "/files"
    assert web.get(exposed["localUrl"]).status_code == 200
    assert web.get(by_id).status_code == 403

    with websocket(cluster, slug) as peer, web.stream("GET", slug + "events") as events:
        assert api.delete(f"{ports}/8000").status_code == 204
        with pytest.raises(ConnectionClosed):
            peer.recv(30)
        with pytest.raises(httpx.TransportError):
            events.read()
    assert (web.get(slug).status_code, web.get(by_id).status_code) == (502, 403)
    assert api.get(ports).json() == [{"port": 8000, "access": "closed"}]
    assert expose(sandbox, "slug")["url"] != slug
    assert api.put(f"{ports}/49983").status_code == 400


def test_a_revocation_by_another_replica_ends_connections_too(cluster, sandbox):
    with websocket(cluster, serve(sandbox)) as peer:
        subject = f"port:{sandbox.sandbox_id}:8000:"
        cluster.sql("INSERT INTO revocations VALUES (%s, 'system', 'local')", subject)
        with pytest.raises(ConnectionClosed):
            peer.recv(30)


def test_the_sandboxs_own_network_settings(cluster, create_sandbox, web):
    network = {
        "allow_public_traffic": False,
        "mask_request_host": "app.test:${PORT}",
        "https_ports": [8443],
    }
    sandbox = create_sandbox(network=network)
    sandbox.commands.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=x"
        " -keyout /tmp/key -out /tmp/cert && cat /tmp/key >> /tmp/cert"
    )
    url = serve(sandbox, 8443, "127.0.0.1", "/tmp/cert")
    assert web.get(url).status_code == 403
    token = {TOKEN_HEADER: sandbox.traffic_access_token}
    assert web.get(url, headers=token).json()["headers"]["host"] == "app.test:8443"
    data = os.urandom(1 << 20)
    assert web.post(f"{url}/echo", headers=token, content=data).content == data

    routed = {"E2b-Sandbox-Id": sandbox.sandbox_id, "E2b-Sandbox-Port": "8443"}
    response = web.get(cluster.url, headers=token | routed)
    assert response.json()["target"] == "/"
    assert response.headers["Content-Security-Policy"] == "sandbox"


@pytest.mark.sanitize
def test_closed_ports_and_dead_sandboxes_are_explained(sandbox, web):
    url = f"https://{sandbox.get_host(9)}"
    closed = web.get(url).json()
    assert (closed["code"], closed["port"], closed["sandboxId"]) == (502, 9, sandbox.sandbox_id)
    assert "port is not open" in closed["message"]
    assert "Nothing is listening" in web.get(url, headers=PAGE).text
    sandbox.pause()
    assert "is paused" in web.get(url, headers=PAGE).text
    sandbox.kill()
    assert web.get(url).json()["message"] == "The sandbox was not found"
    gone = web.get(url, headers=PAGE)
    assert (gone.status_code, gone.headers["Content-Type"]) == (502, "text/html; charset=utf-8")


def test_only_a_request_with_the_token_wakes_a_sandbox(create_sandbox, expose, web):
    sandbox = create_sandbox(lifecycle={"on_timeout": "pause", "auto_resume": True})
    url = serve(sandbox)
    exposed = expose(sandbox, "token")
    sandbox.pause()
    assert web.get(url).status_code == 403
    assert sandbox.get_info().state == "paused"
    assert web.get(exposed["url"]).json()["target"] == "/"
    assert sandbox.get_info().state == "running"


def test_a_new_certificate_is_served_without_a_restart(private_cluster, tmp_path):
    def served():
        return ssl.get_server_certificate(("127.0.0.1", private_cluster.port + 1))

    environment = Path(f"/proc/{private_cluster.pid('api')}/environ").read_text().split("\0")
    paths = dict(entry.split("=", 1) for entry in environment if entry.startswith("PADDOCK_TLS"))
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=new"
    subprocess.run(f"{request} -keyout key -out cert".split(), cwd=tmp_path, check=True)

    old = served()
    Path(paths["PADDOCK_TLS_CERT"]).write_text((tmp_path / "cert").read_text())
    assert served() == old, "half a renewal must not be served"
    Path(paths["PADDOCK_TLS_KEY"]).write_text((tmp_path / "key").read_text())
    assert served() == (tmp_path / "cert").read_text()


def test_an_open_preview_outlasts_the_database(private_cluster, sandbox):
    url = serve(sandbox)
    with httpx.Client(verify=trusting(private_cluster)) as web:
        peer = web.get(url).json()["peer"]
        private_cluster.kill("postgres")
        assert web.get(url).json()["peer"] == peer


def test_vite_reloads_in_chromium(cluster, sandbox, tmp_path):
    modules = (Path(__file__).parents[1] / "node_modules").resolve()
    query = [
        "npm",
        "query",
        "#vite, #vite > .prod, #vite > .prod .prod",
        "--prefix",
        modules.parent,
    ]
    found = subprocess.run(query, capture_output=True, check=True).stdout
    paths = [package["location"] for package in json.loads(found)]
    subprocess.run(["tar", "cf", tmp_path / "vite.tar", *paths], cwd=modules.parent, check=True)
    with (tmp_path / "vite.tar").open("rb") as archive:
        sandbox.files.write("/tmp/vite.tar", archive)
    sandbox.commands.run("tar xf /tmp/vite.tar -C /workspace")
    run_js("hot-reload.test.js", cluster.env | {"SANDBOX_ID": sandbox.sandbox_id})


def test_an_answered_kill_ends_all_access_before_the_node_knows(private_cluster, sandbox, envd):
    kept = http.client.HTTPConnection(httpx.URL(serve(sandbox)).host, private_cluster.port)
    kept.request("GET", "/")
    assert json.load(kept.getresponse())["target"] == "/"
    with envd.stream("/process.Process/Start", shell("sleep 300")) as events:
        assert "start" in next(events)
        with private_cluster.frozen("scheduler"):
            assert sandbox.kill()
            kept.request("GET", "/")
            assert json.load(kept.getresponse())["error_code"] == "sandbox_not_found"
            with pytest.raises(httpx.RemoteProtocolError):
                next(events)
    kept.close()
