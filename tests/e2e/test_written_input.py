"""Files and values as people write them work, or get a message that names the cause."""

import json
import pwd
import ssl
import subprocess
import time
from pathlib import Path

import pytest
from e2b import Sandbox

from harness import REPO, Mcp
from harness.certificates import Authority
from harness.mcp import TOOLSETS

pytestmark = pytest.mark.sanitize

MARK = "\ufeff"
VALUES = ["{}\r", "{}\n", " {} ", '"{}"', "'{}'\r"]
FILES = [*VALUES, MARK + "{}\r\n", "{}\n\n"]


def from_windows(text):
    return (MARK + text.replace("\n", "\r\n")).encode()


def refusal(done):
    assert done.returncode != 0
    return done.stderr


@pytest.mark.parametrize("form", VALUES)
def test_a_clients_variables(cluster, form):
    settings = {
        "PADDOCK_URL": f"https://api.paddock.localhost:{cluster.port + 1}/",
        "PADDOCK_API_KEY": cluster.key,
        "PADDOCK_CA_FILE": cluster.dir / "tls/ca.pem",
    }
    env = cluster.base_env | {name: form.format(value) for name, value in settings.items()}
    done = cluster.cli("list", "--json", env=env)
    assert done.stdout == "[]\n", done.stderr


@pytest.mark.parametrize("form", FILES)
def test_a_key_in_a_file_or_on_stdin(cluster, tmp_path, form):
    env = cluster.env | {"HOME": str(tmp_path), "PADDOCK_API_KEY": "wrong"}
    (tmp_path / "key").write_bytes(form.format(cluster.key).encode())
    done = cluster.cli("list", "--json", "--api-key", "@~/key", env=env)
    assert done.stdout == "[]\n", done.stderr

    cluster.cli("login", cluster.url, input=form.format(cluster.key), env=env, check=True)
    saved = json.loads((tmp_path / ".config/paddock/login.json").read_text())
    assert saved["apiKey"] == cluster.key


@pytest.mark.parametrize("form", VALUES)
def test_the_scripts_variables_and_lists(tmp_path, form):
    (tmp_path / "packages.txt").write_bytes(from_windows("git curl\n# a note\n\njq\n"))
    script = f'source {REPO}/ops/lib/common.sh; echo "$CACHE"; read_list packages.txt'
    env = {"PATH": "/usr/bin", "PADDOCK_CACHE_DIR": form.format("/a cache")}
    said = subprocess.check_output(["bash", "-c", script], env=env, cwd=tmp_path)
    assert said == b"/a cache\ngit\ncurl\njq\n"


def test_the_scripts_find_the_home_folder_as_the_programs_do():
    env = {"PATH": "/usr/bin", "HOME": "/a & b", "PADDOCK_CACHE_DIR": "~/cache~/"}
    script = f'source {REPO}/ops/lib/common.sh; echo "$CACHE"'
    assert subprocess.check_output(["bash", "-c", script], env=env) == b"/a & b/cache~/\n"


def test_scopes_with_commas(cluster, api):
    flags = ["--name", "commas", "--scope", "sandbox.read, exec", "--scope", "file.read"]
    made = json.loads(cluster.cli("key", "create", "--json", *flags, check=True).stdout)
    api.delete(f"/keys/{made['keyID']}")
    assert made["scopes"] == ["sandbox.read", "exec", "file.read"]


def test_a_login_that_was_edited_by_hand(cluster, tmp_path):
    url = f"http://localhost:{cluster.port}"  # under which no local cluster is found
    saved = tmp_path / ".config/paddock/login.json"
    saved.parent.mkdir(parents=True)
    env = cluster.base_env | {"HOME": str(tmp_path)}
    text = json.dumps({"url": f"{url}/", "apiKey": f"{cluster.key}\n"}, indent=2)

    saved.write_bytes(from_windows(text))
    done = cluster.cli("list", "--json", "--url", url, env=env)
    assert done.stdout == "[]\n", done.stderr
    saved.write_text(text.replace("\n}", ",\n}"))
    assert "login.json is damaged (line 4" in refusal(cluster.cli("list", env=env))


def test_utf_16_is_refused_by_name(cluster, api, tmp_path):
    for name, text in {"key": cluster.key, ".dockerignore": "secret"}.items():
        (tmp_path / name).write_bytes(text.encode("utf-16"))
    (tmp_path / "Dockerfile").write_text("FROM base\n")
    for arguments, name in [
        (["list", "--api-key", "@key"], "key"),
        (["list", "--ca-file", "key"], "key"),
        (["template", "build", "t", "-f", "key"], "key"),
        (["template", "build", "t"], ".dockerignore"),
    ]:
        assert f"{name} is UTF-16" in refusal(cluster.cli(*arguments, cwd=tmp_path))

    reply = api.post("/v2/sandboxes", content="{}".encode("utf-16"))
    assert (reply.status_code, "UTF-16" in reply.json()["message"]) == (400, True)


def test_json_from_windows_at_a_url_with_spare_slashes(cluster, api):
    body = json.dumps({"templateID": "base", "metadata": {"by": "Zoë"}}, indent=2)
    made = api.post(f"{cluster.url}//v2/sandboxes/", content=from_windows(body))
    assert made.status_code == 201, made.text

    call = {"name": "sandbox_get", "arguments": {"sandbox_id": made.json()["sandboxID"]}}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}, indent=2)
    reply = api.post(f"{cluster.url}//mcp/", content=from_windows(body))
    assert reply.json()["result"]["structuredContent"]["metadata"] == {"by": "Zoë"}


def test_sizes_and_times_mean_what_they_say(cluster, api):
    flags = ["--max-memory", "1.5 GB", "--max-snapshot-bytes", "2Gi", "--max-timeout", "1 hour"]
    made = cluster.cli("tenant", "create", "written", "--json", *flags, check=True)
    quotas = json.loads(made.stdout)["quotas"]
    api.delete("/tenants/written")
    assert [quotas[name] for name in ("memoryMB", "snapshotBytes", "timeoutSeconds")] == [
        1536,
        2 << 30,
        3600,
    ]
    # Taken for a duration, these Unix seconds would reach back to 1970.
    later = cluster.cli("audit", "--json", "--since", str(int(time.time()) + 3600), check=True)
    assert json.loads(later.stdout) == []


def test_rest_and_mcp_take_durations(cluster, api):
    timers = {"timeout": "30m", "idle_timeout_seconds": "1.5h", "max_lifetime_seconds": "86400"}
    made = cluster.create(**timers, metadata={"paddock.paused_retention_seconds": "2 days"})
    assert made["lifecycle"]["idleTimeoutSeconds"] == 5400
    assert made["lifecycle"]["maxLifetimeSeconds"] == 86400
    assert made["pausedRetentionSeconds"] == 2 * 86400

    cluster.mcp.call("sandbox_set_timeout", sandbox_id=made["sandboxID"], idle_timeout_seconds="5m")
    changed = api.get(f"/sandboxes/{made['sandboxID']}").json()
    assert changed["lifecycle"]["idleTimeoutSeconds"] == 300


def test_every_argument_that_counts_seconds_takes_a_duration(api):
    tried = set()
    for path in TOOLSETS.values():
        tools = Mcp(api, path)
        for tool, described in tools.tools().items():
            for name in described["inputSchema"]["properties"]:
                if name.endswith("seconds") or name in ("timeout", "step"):
                    assert "must be between" in tools.refusal(tool, **{name: "99999 weeks"})
                    tried.add(name)
    assert tried > {"ttl_seconds", "wait_seconds", "timeout", "step"}


def test_a_containerfile_with_its_own_ignore_file(cluster, tmp_path):
    files = {
        "Containerfile": "FROM base\nCOPY *.txt /srv/\nRUN cat << EOF >/srv/made\none\nEOF\n",
        ".dockerignore": "open.txt\n",
        "open.txt": "",
        "secret.txt": "",
    }
    for name, text in files.items():
        (tmp_path / name).write_bytes(from_windows(text))
    (tmp_path / "Containerfile.dockerignore").write_bytes(b"# from an old Mac\rsecret.txt\r")
    done = cluster.cli("template", "build", "written", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    with Sandbox.create("written") as sandbox:
        assert sandbox.commands.run("ls /srv; cat /srv/made").stdout == "made\nopen.txt\none\n"
    cluster.api.delete("/templates/written")


def test_a_fleet_whose_settings_were_all_written_on_windows(fleet):
    def saved(name, text):
        (fleet.home / name).write_bytes(from_windows(text))
        return fleet.home / name

    def variables(**settings):
        return {f"PADDOCK_{name.upper()}": f'"{value}"\r' for name, value in settings.items()}

    fleet.start()
    url = saved("database", f"{fleet.database.url}\n")
    secret = saved("secret", f'"{fleet.secret}"\n')
    hosts = "one.test, https://two.test/"
    settings = variables(database_url=f"@{url}", secret=f"@{secret}", preview_keepalive="2m")
    api = fleet.add_api("--allowed-hosts", hosts, env=settings)
    for flag in ("--tls-cert", "--tls-key"):
        at = api.arguments.index(flag) + 1
        api.arguments[at] = str(saved(flag.strip("-"), Path(api.arguments[at]).read_text()))
    api.restart()
    fleet.add_scheduler(env=variables(memory_overcommit="400%", node_grace="15 min"))

    token = saved("token", f"{fleet.token('eu')}\n")
    authority = saved("authority", fleet.authority.certificate.read_text())
    node = fleet.add_node(
        *("--join", api.secure_url.removeprefix("https://") + "/"),
        *("--join-token", f"@{token}", "--join-ca", str(authority)),
        env=variables(memory="4G", egress_deny="198.51.100.0/24, 203.0.113.7", verbose="No"),
    )
    assert fleet.sql("SELECT memory_mib FROM nodes") == [{"memory_mib": 4096}]
    assert fleet.run(fleet.create_on(node), "echo ok") == "ok\n"
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    for host, status in {"one.test": 200, "two.test": 200, "three.test": 403}.items():
        assert api.client.post("/mcp", json=ping, headers={"Host": host}).status_code == status


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--domain", "https://example.com"], "--domain must be a bare name"),
        (["--domain", "*.example.com"], "--domain must be a bare name"),
        (["--listen", "http://127.0.0.1:1"], "neither host:port"),
        (["--database-url", "jdbc:postgresql://u:hunter2@db.test/p"], "begins with postgresql://"),
        (["--database-url", "postgresql://u:%hunter2@db.test/p"], "invalid percent-encoded"),
        (["--database-url", "postgresql://u:hunter2@[::1/p"], "URL is malformed"),
        (["--database-url", "postgresql://u:hunter2/x@db.test/p"], "as %2F"),
        (["--database-url", "postgresql://u:x@hunter2@db.test/p"], "as %40"),
        (["--database-url", "postgresql://u:hunter2@db.test/p?sslmod=require"], "sslmod"),
        (["--database-url", "@/dev/null"], "--database-url: it is empty"),
        (["--oauth-ca", "missing.pem"], "--oauth-ca: open missing.pem"),
        (["--oauth-ca", "/etc/passwd"], "PEM is needed"),
        (["--tls-cert", "der", "--tls-key", "locked"], "PEM is needed: der"),
        (["--tls-cert", "ca.pem", "--tls-key", "locked"], "locked has a passphrase"),
        (["--shutdown-grace", "1m30"], "--shutdown-grace: '1m30' is not a duration"),
        (["--region", "eu_west"], "--region must be up to 63 of a-z"),
    ],
)
def test_an_api_that_cannot_use_a_setting_says_why(cluster, tmp_path, flags, cause):
    folder = tmp_path / "tls"
    authority = Authority(folder)
    (folder / "der").write_bytes(ssl.PEM_cert_to_DER_cert(authority.certificate.read_text()))
    lock = ["openssl", "pkey", "-in", "ca-key.pem", "-aes256", "-passout", "pass:word"]
    (folder / "locked").write_bytes(subprocess.check_output(lock, cwd=folder))

    env = cluster.base_env | {
        "PADDOCK_DATABASE_URL": cluster.database_url,
        "PADDOCK_SECRET": (cluster.dir / "secrets/secret").read_text(),
        "PADDOCK_LISTEN": "127.0.0.1:0",
        **({"PADDOCK_TLS_LISTEN": "127.0.0.1:0"} if "--tls-cert" in flags else {}),
    }
    user = pwd.getpwnam("paddock")
    # That user may be unable to enter the checkout, so the program is passed as a descriptor.
    with (cluster.bin / "paddock-api").open("rb") as program:
        done = subprocess.run(
            [f"/proc/self/fd/{program.fileno()}", *flags],
            pass_fds=[program.fileno()],
            env=env,
            cwd=folder,
            user=user.pw_uid,
            group=user.pw_gid,
            capture_output=True,
            text=True,
        )
    assert cause in refusal(done)
    assert "hunter2" not in done.stderr
