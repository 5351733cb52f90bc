"""The envd front on the wire: access, routing, framing, headers and bad input."""

import gzip
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import REPO, run_js, wait_until
from harness.envd import frame, output, shell

START, LIST = "/process.Process/Start", "/process.Process/List"
sanitize = pytest.mark.sanitize


@sanitize
def test_who_may_call(cluster, other_tenant):
    mine = cluster.create(name="mine")
    token, other_token = mine["envdAccessToken"], cluster.create()["envdAccessToken"]
    anyone = cluster.client(None)

    def status(client, sandbox=mine["sandboxID"], **headers):
        sent = {"E2b-Sandbox-Id": sandbox} | {k.replace("_", "-"): v for k, v in headers.items()}
        return client.post(LIST, json={}, headers=sent).status_code

    assert status(anyone, X_Access_Token=token) == 200
    assert status(anyone) == status(anyone, X_Access_Token=other_token) == 401
    assert status(anyone, X_API_Key="e2b_00") == 401
    assert status(cluster.api) == status(cluster.api, "mine") == 200
    assert status(anyone, "mine", X_Access_Token=token) == 502
    assert status(other_tenant) == status(other_tenant, "mine") == status(anyone, "none") == 502
    assert cluster.client(token).get("/v2/sandboxes").status_code == 401

    host = {"Host": f"49983-{mine['sandboxID']}.{mine['domain']}"}
    assert anyone.get("/health", headers=host).status_code == 204
    assert anyone.get("/envs", headers=host).status_code == 401
    assert anyone.get("/files?path=/etc/passwd", headers=host).status_code == 401
    envs = anyone.get("/envs", headers=host | {"X-Access-Token": token}).json()
    assert envs["E2B_SANDBOX_ID"] == mine["sandboxID"]
    assert cluster.api.get("/v2/sandboxes", headers=host).status_code == 404

    cluster.api.delete(f"/sandboxes/{mine['sandboxID']}")
    dead = anyone.get("/health", headers=host)
    assert dead.status_code == dead.json()["code"] == 502
    assert dead.json()["message"] == "The sandbox was not found"
    assert dead.json()["sandboxId"] == mine["sandboxID"]


@sanitize
def test_a_guests_bytes_are_served_as_a_download_to_any_origin(sandbox, envd):
    sandbox.files.write('x"\r\n.html', "<script>1</script>")
    headers = envd.http.get("/files", params={"path": 'x"\r\n.html'}).headers
    assert headers["Content-Type"] == "application/octet-stream"
    assert headers["Content-Disposition"] == "attachment; filename*=UTF-8''x%22%0D%0A.html"
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert headers["Content-Security-Policy"].startswith("sandbox")
    assert headers["Access-Control-Allow-Origin"] == "*"

    envd.http.headers.clear()
    asked = {"Access-Control-Request-Headers": "authorization,x-access-token"}
    preflight = envd.http.options(START, headers=asked)
    assert preflight.status_code == 204
    assert preflight.headers["Access-Control-Allow-Headers"] == "authorization,x-access-token"
    assert envd.http.get("/files").headers["Access-Control-Allow-Origin"] == "*"


@sanitize
def test_a_base_url_may_end_in_a_slash(cluster, sandbox, envd):
    stranger = cluster.client(None)
    sandbox.files.write("f", "signed")
    query = sandbox.download_url("f").split("?")[1]
    assert stranger.get(f"{cluster.url}//files?{query}").text == "signed"
    assert stranger.options(f"{cluster.url}/{START}").status_code == 204
    missing = envd.http.post(f"{cluster.url}//filesystem.Filesystem/Stat", json={"path": "none"})
    assert missing.json()["code"] == "not_found"


@sanitize
def test_ranges(sandbox, envd):
    sandbox.files.write("digits", "0123456789")

    def get(wanted):
        reply = envd.http.get("/files?path=digits", headers={"Range": wanted})
        return reply.status_code, reply.headers.get("Content-Range"), reply.text

    assert get("bytes=2-4") == (206, "bytes 2-4/10", "234")
    assert get("bytes=7-") == get("bytes=-3") == get("bytes=7-99") == (206, "bytes 7-9/10", "789")
    assert get("bytes=-99") == (206, "bytes 0-9/10", "0123456789")
    assert get("bytes=10-")[:2] == get("bytes=-0")[:2] == (416, "bytes */10")
    assert get("bytes=0-1,4-5") == (200, None, "0123456789")
    assert envd.http.head("/files?path=digits").headers["Content-Length"] == "10"


@sanitize
def test_a_bad_upload_names_its_fault_and_keeps_the_old_file(sandbox, envd):
    sandbox.files.write("f", "old")
    form = {"Content-Type": "multipart/form-data; boundary=b"}
    part = b'--b\r\nContent-Disposition: form-data; name="%s"; filename="f"\r\n\r\nnew'
    packed = {"Content-Encoding": "gzip"}
    for query, headers, body, word in [
        ("", {}, b"new", "path is required"),
        ("", form, part % b"file", "cut short"),
        ("", form, part % b"other" + b"\r\n--b--", "named 'file'"),
        ("", form, b"--b--", "no part"),
        ("", {"Content-Type": "multipart/form-data"}, b"new", "boundary"),
        ("path=f", packed, gzip.compress(b"new")[:-3], "cut short"),
        ("path=f", packed, b"not packed", "not valid gzip"),
        ("path=f", {"Content-Encoding": "br"}, b"new", "must be gzip"),
        ("path=f&mode=600", {}, b"new", "mode"),
    ]:
        reply = envd.http.post(f"/files?{query}", headers=headers, content=body)
        assert (reply.status_code, word in reply.json()["message"]) == (400, True), reply.text
    assert sandbox.files.read("f") == "old"


@sanitize
def test_a_bad_call_names_its_fault(envd):
    for body, word in [
        (b"", "one framed message"),
        (b'{"process": {}}', "zero byte"),
        (frame(shell("true")) * 2, "one framed message"),
        (frame([]), "JSON object"),
        (frame({}), "no program"),
        (frame({"process": {"cmd": 1}}), "process.cmd"),
        (frame({"process": {"cmd": "no-such-program"}}), "no-such-program"),
    ]:
        with envd.stream(START, body) as events:
            [error] = [event["closed"]["error"] for event in events]
        assert (error["code"], word in error["message"]) == ("invalid_argument", True), error

    for method, request, word in [
        ("SendSignal", {"process": {"pid": 1}}, "signal"),
        ("SendSignal", {"process": {"pid": 1}, "signal": "SIGNAL_UNSPECIFIED"}, "signal"),
        ("SendSignal", {"signal": 9}, "pid or a tag"),
        ("SendInput", {"process": {"pid": 1}, "input": {"stdin": "!"}}, "base64"),
        ("Update", {"process": {"pid": 1}}, "pty.size"),
    ]:
        reply = envd.http.post(f"/process.Process/{method}", json=request)
        assert (reply.status_code, reply.json()["code"]) == (400, "invalid_argument")
        assert word in reply.json()["message"]
    assert envd.http.post("/process.Process/Unknown").json()["code"] == "unimplemented"
    binary = envd.http.post(LIST, headers={"Content-Type": "application/proto"})
    assert (binary.status_code, binary.json()["code"]) == (501, "unimplemented")


@sanitize
def test_keepalives_tags_and_signals(envd):
    request = shell("exec sleep 300") | {"tag": "sleeper"}
    selector = {"process": {"tag": "sleeper"}}
    with envd.stream(START, request, Keepalive_Ping_Interval="1") as events:
        start = next(events)
        with envd.stream("/process.Process/Connect", selector, Connect_Timeout_Ms="50") as other:
            assert next(other) == start
            assert list(other)[-1]["closed"]["error"]["code"] == "deadline_exceeded"
        assert next(events) == {"keepalive": {}}
        envd.http.post("/process.Process/SendSignal", json=selector | {"signal": "SIGNAL_SIGTERM"})
        assert list(events)[-2]["end"]["status"] == "signal: terminated"


@sanitize
def test_a_terminal_of_no_size_is_still_a_terminal(envd):
    with envd.stream(START, shell("tty") | {"pty": {"size": {}}}) as events:
        assert output(events, "pty").startswith(b"/dev/pts/")


@sanitize
def test_the_audit_trail_has_programs_and_paths_but_no_contents(cluster, sandbox):
    sandbox.commands.run("echo hush", envs={"KEY": "hush"})
    sandbox.commands.run("KEY='hush hush' true")
    sandbox.files.write_files([{"path": name, "data": "hush"} for name in ("a", "b")])
    sandbox.files.read("a")
    sandbox.files.exists("c")

    def finished():
        rows = cluster.sql(
            "SELECT action, subject, outcome FROM audit"
            " WHERE sandbox_id = %s AND action NOT LIKE 'sandbox.%%' ORDER BY id",
            sandbox.sandbox_id,
        )
        return all(row["outcome"] for row in rows) and [tuple(row.values()) for row in rows]

    assert wait_until(finished, "the outcomes") == [
        ("command.start", "echo", "ok"),
        ("command.start", "/bin/bash", "ok"),
        ("file.write", "a", "ok"),
        ("file.write", "b", "ok"),
        ("file.read", "a", "ok"),
        ("file.stat", "c", "not_found"),
    ]


def test_a_command_keeps_a_sandbox_from_idling_but_a_pooled_link_does_not(cluster, create_sandbox):
    sandbox = create_sandbox(
        metadata={"paddock.idle_timeout_seconds": "2", "paddock.on_idle": "kill"}
    )
    assert sandbox.commands.run("sleep 2.5; echo alive").stdout == "alive\n"
    wait_until(lambda: not cluster.sandbox_ids(), "the idle timeout")


@sanitize
def test_metrics(api, sandbox):
    latest = wait_until(sandbox.get_metrics, "a sample")[-1]
    info = sandbox.get_info()
    assert (latest.cpu_count, latest.mem_total) == (info.cpu_count, info.memory_mb << 20)
    assert 0 < latest.mem_used < latest.mem_total
    assert latest.disk_used < latest.disk_total
    path = f"/sandboxes/{sandbox.sandbox_id}/metrics"
    assert api.get(path, params={"end": 1}).json() == []
    assert api.get(path, params={"start": 2, "end": 1}).status_code == 400


@sanitize
def test_twenty_concurrent_creates_with_one_key_make_one_sandbox(cluster, create_sandbox):
    with ThreadPoolExecutor(20) as pool:
        made = list(pool.map(lambda _: create_sandbox(idempotency_key="once"), range(20)))
    assert list({sandbox.sandbox_id for sandbox in made}) == cluster.sandbox_ids()
    assert made[-1].commands.run("echo hi").stdout == "hi\n"
    other = cluster.api.post(
        "/v2/sandboxes",
        json={"templateID": "base", "timeout": 7},
        headers={"Idempotency-Key": "once"},
    )
    assert (other.status_code, other.json()["error_code"]) == (409, "idempotency_request_mismatch")


@sanitize
def test_the_javascript_sdk(cluster):
    run_js("commands-and-files.test.js", cluster.env)


def test_the_e2b_cli(cluster):
    def e2b(*arguments, status=0, **options):
        done = subprocess.run(
            [REPO / "tests/node_modules/.bin/e2b", "sandbox", *arguments],
            env=cluster.env | {"NO_UPDATE_NOTIFIER": "1"},
            capture_output=True,
            text=True,
            **{"input": ""} | options,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    created = e2b("create", "base", "--detach")
    [sandbox_id] = cluster.sandbox_ids()
    assert sandbox_id in created
    assert sandbox_id in e2b("list")
    assert sandbox_id in e2b("info", sandbox_id)
    assert e2b("exec", sandbox_id, "tr a-z A-Z; exit 5", input="piped\n", status=5) == "PIPED\n"
    assert "Memory" in e2b("metrics", sandbox_id)
    assert sandbox_id in e2b("logs", sandbox_id)
    e2b("pause", sandbox_id)
    e2b("resume", sandbox_id)
    e2b("kill", sandbox_id)
    assert cluster.sandbox_ids() == []


@sanitize
def test_a_stream_that_is_not_let_in_gets_a_plain_status(envd):
    headers = {"Content-Type": "application/connect+json", "X-Access-Token": "wrong"}
    response = envd.http.post(START, content=b"", headers=headers)
    assert (response.status_code, response.json()["code"]) == (401, "unauthenticated")
