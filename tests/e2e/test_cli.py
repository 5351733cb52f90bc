"""The verbs of `paddock`. test_cli_streams.py has exec, shell, cp and forward."""

import json
import pwd
import re
import shutil
import signal
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest

from harness import wait_until


@pytest.fixture
def paddock(cluster):
    """Runs `paddock`, which must succeed in silence, and returns its output."""

    def run(*arguments):
        done = cluster.cli(*arguments)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout) if "--json" in arguments else done.stdout.strip()

    return run


def seconds_left(sandbox):
    return (datetime.fromisoformat(sandbox["endAt"]) - datetime.now(UTC)).total_seconds()


def rows(table):
    titles, *lines = (re.split(r"  +", line) for line in table.splitlines())
    return [dict(zip(titles, line, strict=True)) for line in lines]


def test_every_verb_has_help_and_is_in_the_manual(paddock, pytestconfig):
    manual = (pytestconfig.rootpath / "../../docs/cli.md").read_text()
    verbs = re.findall(r"^  (\S+(?: \S+)?)  ", paddock("--help"), re.MULTILINE)
    assert {"up", "create", "exec", "snapshot list"} <= set(verbs)
    local = {"up", "down", "prepare", "backup", "restore", "login", "logout"}
    for verb in verbs:
        usage = paddock(*verb.split(), "--help")
        assert usage.startswith(f"Usage: paddock {verb} ")
        assert ("--json" in usage) == (verb not in local)
        assert f"`{verb}" in manual
    assert re.fullmatch(r"paddock \d+\.\d+\.\d+", paddock("--version"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["frobnicate"], "frobnicate"),
        (["snapshot"], "snapshot create"),
        (["list", "--colour"], "--colour"),
        (["list", "extra"], "extra"),
        (["exec", "only-an-id"], "COMMAND"),
        (["kill", ""], "empty"),
        (["create", "--timeout", "soon"], "--timeout"),
        (["create", "-m", "owner"], "KEY=VALUE"),
        (["create", "-m", "a=1", "-m", "a=2"], "twice"),
        (["create", "-e", b"A=\xff"], "UTF-8"),
        (["exec", "id\r\nX-Other: 1", "true"], "id or name"),
        (["forward", "id", "80:http"], "LOCAL:REMOTE"),
        (["expose", "id", "70000"], "65535"),
        (["cp", "here", "there"], "SANDBOX:PATH"),
        (["list", "--url", "ftp://127.0.0.1"], "URL"),
        (["list", "--api-key", "two\nlines"], "API key"),
    ],
)
def test_bad_usage(cluster, arguments, cause):
    done = cluster.cli(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert cluster.sandbox_ids() == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["create", "nosuch"], "nosuch"),
        (["create", "--type", "nosuch"], "nosuch"),
        (["forward", "nosuch", "0:80"], "nosuch"),
        (["get", "../templates"], "../templates"),
        (["get", "\x1b[2J"], "\\x1b[2J"),
        (["list", "--api-key", "e2b_0"], "PADDOCK_API_KEY"),
        (["list", "--url", "127.0.0.1:1"], "cannot connect to http://127.0.0.1:1"),
    ],
)
def test_a_refusal_is_one_line(cluster, arguments, cause):
    done = cluster.cli(*arguments)
    assert (done.returncode, done.stdout) == (1, "")
    [line] = done.stderr.splitlines()
    assert cause in line


@pytest.mark.sanitize
def test_create_list_get_and_kill(cluster, paddock):
    assert (paddock("list"), paddock("list", "--json")) == ("no sandboxes", [])
    owner = "a b&c=d%20+ü"
    first = paddock("create", "-m", f"owner={owner}", "-e", "A=1=2", "--timeout", "30m")
    second = paddock("create", "base", "--type", "small", "--name", "second", "--json")["sandboxID"]

    assert [(row["ID"], row["NAME"], row["STATE"]) for row in rows(paddock("list"))] == [
        (second, "second", "running"),
        (first, "-", "running"),
    ]
    [found] = paddock("list", "--metadata", f"owner={owner}", "--json")
    assert (found["sandboxID"], found["metadata"]) == (first, {"owner": owner})
    assert 1700 < seconds_left(found) <= 1800
    assert paddock("exec", first, "echo $A") == "1=2"
    assert re.search(r"^type +small$", paddock("get", "second"), re.MULTILINE)
    assert paddock("get", first, "--json")["envdAccessToken"] not in paddock("get", first)

    done = cluster.cli("kill", "--json", first, "nosuch", "second")
    assert done.returncode == 1
    assert [result["ok"] for result in json.loads(done.stdout)] == [True, False, True]
    assert cluster.sandbox_ids() == []
    assert "killed" in paddock("list", "--state", "ended", "-m", f"owner={owner}")


def test_list_follows_every_page(cluster, paddock):
    box = paddock("create", "-m", "test=pages")
    paddock("kill", box)
    cluster.sql(
        """INSERT INTO ended_sandboxes
           SELECT copy.* FROM ended_sandboxes one, generate_series(1, 250) n,
                  jsonb_populate_record(one, jsonb_build_object('id', one.id || n)) copy
           WHERE one.id = %s""",
        box,
    )
    listed = paddock("list", "--state", "ended", "-m", "test=pages", "--json")
    made = [box, *(f"{box}{n}" for n in range(1, 251))]
    assert sorted(sandbox["sandboxID"] for sandbox in listed) == sorted(made)


def test_text_from_the_server_cannot_steer_the_terminal(cluster, paddock):
    note = "\x1b]0;title\x07\r\n\x9b2J\u202e"
    sandbox_id = cluster.create(metadata={"note": note})["sandboxID"]
    for shown in paddock("list"), paddock("get", sandbox_id):
        assert r"note=\x1b]0;title\x07\x0d\n\u009b2J\u202e" in shown
    printed = cluster.cli("list", "--json").stdout
    assert printed.isascii()
    assert json.loads(printed)[0]["metadata"] == {"note": note}


def test_templates_and_types(paddock):
    assert "base" in [row["NAME"] for row in rows(paddock("templates"))]
    assert ["base"] in [template["names"] for template in paddock("templates", "--json")]
    ids = [template["templateID"] for template in paddock("templates", "--json")]
    assert [row["ID"] for row in rows(paddock("templates"))] == ids
    assert {"small", "default", "large"} <= {row["NAME"] for row in rows(paddock("types"))}


def test_settings_are_forgiven_small_slips(cluster, tmp_path):
    (tmp_path / "key").write_text(f"{cluster.key}\n")
    for url, key in [
        (f"{cluster.url}/", f"{cluster.key}\n"),
        (f"localhost:{cluster.port}", f"@{tmp_path}/key"),
    ]:
        settings = {"PADDOCK_URL": url, "PADDOCK_API_KEY": key, "http_proxy": "127.0.0.1:1"}
        assert cluster.cli("list", env=cluster.base_env | settings).stdout == "no sandboxes\n"


def test_a_local_cluster_is_found_without_any_setting(cluster, new_cluster, tmp_path):
    def listing(of, **options):
        done = of.cli("list", **{"env": of.base_env} | options)
        return done.stdout + done.stderr

    def as_user(name):
        user = pwd.getpwnam(name)
        return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}

    sandbox_id = cluster.create()["sandboxID"]
    assert sandbox_id in listing(cluster)

    # Started by `nobody` through sudo, in a folder that only root may enter.
    other = new_cluster()
    other.dir = tmp_path / "state"
    caller = as_user("nobody")
    other.base_env |= {"SUDO_UID": str(caller["user"]), "SUDO_GID": str(caller["group"])}
    other.start()
    program = shutil.copy(other.bin / "paddock", other.home)
    assert listing(other, executable=program, **caller) == "no sandboxes\n"
    assert "another user" in listing(other, executable=program, **as_user("daemon"))
    assert "2 clusters" in listing(cluster)
    assert sandbox_id in listing(cluster, env=cluster.base_env | {"PADDOCK_URL": cluster.url})

    other.stop(signal.SIGKILL)
    assert sandbox_id in listing(cluster)


@pytest.mark.sanitize
def test_timers_pause_and_resume(paddock):
    policy = ["--on-timeout", "pause", "--idle-timeout", "1h", "--on-idle", "kill"]
    box = paddock("create", *policy, "--timeout", "10m", "--max-lifetime", "2d", "--auto-resume")
    expected = {"onTimeout": "pause", "idleTimeoutSeconds": 3600, "onIdle": "kill"}
    expected |= {"maxLifetimeSeconds": 2 * 86400, "autoResume": True}
    assert paddock("get", box, "--json")["lifecycle"].items() >= expected.items()

    changes = ["--no-auto-resume", "--idle-timeout", "never", "--keep-paused", "3h"]
    changed = paddock("lifecycle", box, *changes, "--on-idle", "pause-disk", "--json")
    expected |= {"autoResume": False, "idleTimeoutSeconds": 0, "onIdle": "pause_disk"}
    assert changed["lifecycle"].items() >= expected.items()
    assert changed["pausedRetentionSeconds"] == 3 * 3600

    assert 1700 < seconds_left(paddock("timeout", box, "1800", "--json")) <= 1800
    assert 3500 < seconds_left(paddock("keepalive", box, "1h", "--json")) <= 3600
    assert 3400 < seconds_left(paddock("keepalive", box, "--json")) <= 3600

    pid = paddock("exec", box, "touch kept; sleep 1000 >/dev/null 2>&1 & echo $!")
    assert paddock("pause", box, "--json")["pauseMode"] == "full"
    assert 7100 < seconds_left(paddock("resume", box, "--timeout", "2h", "--json")) <= 7200
    assert paddock("exec", box, "pgrep sleep") == pid
    assert paddock("pause", box, "--disk-only", "--json")["pauseMode"] == "filesystem"
    paddock("resume", box)
    assert paddock("exec", box, "pgrep sleep || ls kept") == "kept"


@pytest.mark.sanitize
def test_snapshot_fork_and_rollback(paddock):
    box = paddock("create")
    paddock("exec", box, "echo first >note")
    snapshot = paddock("snapshot", "create", box, "--name", "from-the-cli")
    paddock("exec", box, "echo second >note")
    assert [row["ID"] for row in rows(paddock("snapshot", "list", box))] == [snapshot]

    forks = paddock("fork", box, "--count", "2").split()
    assert [paddock("exec", fork, "cat note") for fork in forks] == ["second"] * 2
    assert paddock("exec", paddock("create", snapshot), "cat note") == "first"
    assert paddock("rollback", box, "from-the-cli", "--json")["sandboxID"] == box
    assert paddock("exec", box, "cat note") == "first"

    paddock("snapshot", "delete", snapshot)
    assert paddock("snapshot", "list", box) == "no snapshots"


@pytest.mark.sanitize
def test_metrics_and_logs(paddock):
    box = paddock("create")
    sample, *_ = wait_until(lambda: paddock("metrics", box, "--json"), "a sample")
    assert 0 < sample["memUsed"] < sample["memTotal"]
    assert rows(paddock("metrics", box, "--since", "1h"))[0]["MEMORY"].endswith("iB")

    paddock("kill", box)
    lines = paddock("logs", box).splitlines()
    assert "killed" in lines[-1]
    assert len(paddock("logs", box, "--json")) == len(lines) > 1


@pytest.mark.sanitize
def test_expose_list_and_revoke(cluster, paddock):
    def fetch(url):
        curl = ["curl", "--silent", "--fail", "--location", "--cookie", "", url]
        trust = ["--cacert", cluster.dir / "tls/ca.pem"]
        return subprocess.run(curl + trust, capture_output=True, text=True).stdout

    box = paddock("create")
    assert paddock("ports", box) == "no exposed ports"
    paddock("exec", box, "echo hi >index.html; python3 -m http.server 8000 >/dev/null 2>&1 &")
    url = paddock("expose", box, "8000")
    assert wait_until(lambda: fetch(url), "the server") == "hi\n"
    assert fetch(url.split("?")[0]) == ""

    url = paddock("expose", box, "8000", "--access", "slug", "--json")["url"]
    assert rows(paddock("ports", box)) == [{"PORT": "8000", "ACCESS": "slug", "URL": url}]
    assert (url[:8], fetch(url)) == ("https://", "hi\n")
    paddock("unexpose", box, "8000")
    assert fetch(url) == ""


def test_logs_follow_every_page(cluster, paddock):
    box = paddock("create")
    cluster.sql(
        """INSERT INTO sandbox_events (tenant_id, region, sandbox_id, at, level, kind, message)
           SELECT tenant_id, region, id, now() + n / 7 * interval '1 ms',
                  'info', 'test', 'line ' || n
           FROM sandboxes, generate_series(1, 2500) n WHERE id = %s ORDER BY n""",
        box,
    )
    assert re.findall(r"line (\d+)", paddock("logs", box)) == [str(n) for n in range(1, 2501)]


def test_output_that_cannot_be_written_is_a_failure(cluster):
    with Path("/dev/full").open("w") as full:
        assert cluster.cli("list", capture_output=False, stdout=full).returncode == 1


def test_doctor(paddock):
    assert "gvisor" in paddock("doctor")
    assert "gvisor" in json.dumps(paddock("doctor", "--json"))
