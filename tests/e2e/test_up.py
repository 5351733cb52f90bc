"""`ops/up` and `paddock up`."""

import os
import pwd
import shlex
import shutil
import socket
import stat
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest
from e2b import Sandbox

from harness import REPO, processes

NOBODY = pwd.getpwnam("nobody")
AS_NOBODY = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []}


def runs_a_sandbox():
    return Sandbox.create().commands.run("echo ok").stdout == "ok\n"


@pytest.mark.unsanitized
def test_ops_up_needs_no_network_and_builds_nothing_the_second_time(new_cluster, use_cluster):
    cluster = new_cluster()
    cluster.launcher = [str(REPO / "ops/up")]
    cluster.base_env |= {"SUDO_UID": str(NOBODY.pw_uid), "SUDO_GID": str(NOBODY.pw_gid)}
    use_cluster(cluster.start())
    assert runs_a_sandbox()
    assert "==>" not in (cluster.home / "up.log").read_text()

    env_file = (cluster.dir / "env").stat()
    assert (stat.S_IMODE(env_file.st_mode), env_file.st_uid) == (0o600, NOBODY.pw_uid)
    subprocess.run(["test", "-r", cluster.dir / "env"], check=True, **AS_NOBODY)


def test_the_env_file_points_every_client_at_this_cluster(cluster):
    urls = ("PADDOCK_URL", "E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL")
    assert {cluster.settings[name] for name in urls} == {cluster.url}
    assert cluster.settings["E2B_DOMAIN"].startswith("paddock.localhost")
    assert cluster.settings["E2B_API_KEY"] == cluster.key


def test_the_printed_next_steps_work(cluster):
    printed = (cluster.home / "up.log").read_text()
    assert str(cluster.dir / "env") in printed
    assert str(cluster.bin) in printed

    # The line is run as printed, with a stand-in that shows what `claude` would be given.
    [line] = [line for line in printed.splitlines() if "claude mcp add" in line]
    script = f'. "$1"; claude() {{ printf "%s\\n" "$@"; }}; {line}'
    shown = subprocess.check_output(["sh", "-c", script, "sh", cluster.dir / "env"], text=True)
    arguments = shown.splitlines()
    [url] = [argument for argument in arguments if argument.startswith("http://")]
    header = arguments[arguments.index("--header") + 1].split(": ")
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    assert cluster.client(None).post(url, json=message, headers=[header]).json()["result"]["tools"]


@pytest.mark.parametrize("service", ["postgres", "api", "scheduler"])
def test_only_the_node_runs_as_root(cluster, service):
    status = processes.status(cluster.pid(service))
    assert "0" not in status["Uid"] + status["Gid"] + status["Groups"]
    assert int(status["CapPrm"][0], 16) == 0


@pytest.mark.parametrize("program", ["paddock-api", "paddock-scheduler"])
def test_a_service_refuses_root(cluster, program):
    settings = {"PADDOCK_DATABASE_URL": cluster.database_url, "PADDOCK_SECRET": "0" * 64}
    env = cluster.base_env | settings
    done = subprocess.run([program], env=env, capture_output=True, text=True, timeout=30)
    assert done.returncode != 0
    assert "refusing to run as root" in done.stderr


def test_the_private_postgres_is_durable_and_off_the_network(cluster):
    names = ["fsync", "synchronous_commit", "full_page_writes", "listen_addresses"]
    values = [cluster.sql(f"SHOW {name}")[0][name] for name in names]
    assert values == ["on", "on", "on", ""]


def test_every_row_has_a_tenant_and_a_region(cluster):
    without = cluster.sql("""
        SELECT table_name FROM information_schema.columns
        JOIN information_schema.tables USING (table_schema, table_name)
        WHERE table_schema = 'public' AND table_type = 'BASE TABLE'
        GROUP BY table_name
        HAVING count(*) FILTER (WHERE column_name IN ('tenant_id', 'region')) < 2
    """)
    exempt = {"cluster", "tenants", "schema_migrations", "request_counts"}
    assert {row["table_name"] for row in without} == exempt


def test_clusters_run_side_by_side(cluster, new_cluster, use_cluster, internet, tmp_path):
    (tmp_path / "page").write_text("hello")
    fetch = f"curl -sS {internet.host('site.test').serve_folder(tmp_path)}/page"
    ours = Sandbox.create()

    # A folder that only root may enter, with a path too long for a Unix socket.
    neighbour = new_cluster()
    (neighbour.home / "closed").mkdir(mode=0o700)
    neighbour.dir = neighbour.home / "closed" / ("it's a long name " * 7).strip()
    use_cluster(neighbour.start())
    theirs = Sandbox.create()

    assert [sandbox.commands.run(fetch).stdout for sandbox in (ours, theirs)] == ["hello"] * 2
    assert cluster.sandbox_ids() == [ours.sandbox_id]
    assert neighbour.sandbox_ids() == [theirs.sandbox_id]
    assert neighbour.client(cluster.key).get("/v2/sandboxes").status_code == 401
    neighbour.down()
    assert ours.commands.run(fetch).stdout == "hello"


@pytest.fixture
def existing_database():
    """The URL of a Postgres that Paddock did not start."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY.pw_uid, NOBODY.pw_gid)

        def pg_ctl(*arguments):
            command = [programs / "pg_ctl", "--silent", "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, cwd=folder, env={"LANG": "C.UTF-8"}, **AS_NOBODY)

        pg_ctl("initdb", "-o", "--no-sync --auth=trust --username=owner")
        pg_ctl("start", "-o", "-p 5544 -k ''")
        try:
            yield "postgresql://owner@127.0.0.1:5544/postgres"
        finally:
            pg_ctl("stop", "-m", "immediate")


def test_an_existing_database(existing_database, new_cluster, use_cluster):
    cluster = use_cluster(new_cluster("--database-url", existing_database).start())
    assert runs_a_sandbox()
    assert cluster.pid("postgres") is None
    cluster.down()
    with psycopg.connect(existing_database) as database:
        assert database.execute(
            "SELECT count(*) FROM tenants WHERE name = 'default'"
        ).fetchone() == (1,)


def refusal(cluster, before="", **options):
    """Returns the one line with which `paddock up` fails, after a script in its own mounts."""
    command = cluster.up_command()
    if before:
        command = ["unshare", "--mount", "sh", "-ec", f'{before}; exec "$@"', "sh", *command]
    done = subprocess.run(
        command, env=cluster.base_env, capture_output=True, text=True, timeout=60, **options
    )
    assert done.returncode == 1, done.stderr
    assert not (cluster.dir / "env").exists()
    [line] = done.stderr.splitlines()
    return line


def test_not_root(new_cluster):
    cluster = new_cluster()
    cluster.launcher = [shutil.copy(cluster.bin / "paddock", cluster.home), "up"]
    assert "sudo" in refusal(cluster, **AS_NOBODY)


@pytest.mark.parametrize("offset", [0, 1], ids=["http", "https"])
def test_a_taken_port(new_cluster, offset):
    cluster = new_cluster()
    with socket.create_server(("127.0.0.1", cluster.port + offset)):
        line = refusal(cluster)
    assert str(cluster.port + offset) in line
    assert "--port" in line


@pytest.mark.parametrize(("offset", "service"), [(0, "scheduler"), (1, "node")])
def test_a_taken_metrics_port(new_cluster, offset, service):
    port = new_cluster().port
    with socket.create_server(("127.0.0.1", port + offset)):
        line = refusal(new_cluster("--metrics-port", str(port)))
    assert f"port {port + offset} (for the {service}'s metrics) is in use" in line
    assert "--metrics-port" in line


@pytest.mark.parametrize("offset", [-1, 0, 1])
def test_a_metrics_port_that_the_api_takes(new_cluster, offset):
    cluster = new_cluster()
    command = [*cluster.up_command(), "--metrics-port", str(cluster.port + offset)]
    done = subprocess.run(command, env=cluster.base_env, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "two apart" in done.stderr) == (2, True), done.stderr


def test_no_cgroups(new_cluster):
    assert "cgroup" in refusal(new_cluster(), before="umount --lazy /sys/fs/cgroup")


def test_no_disk_space(new_cluster):
    cluster = new_cluster()
    line = refusal(
        cluster, before=f"mount -t tmpfs -o size=8m tmpfs {shlex.quote(str(cluster.home))}"
    )
    assert "free" in line
    assert "--dir" in line


@pytest.mark.parametrize("which", ["state", "."], ids=["the folder", "its parent"])
@pytest.mark.parametrize(
    ("owner", "mode", "why"), [(NOBODY.pw_uid, 0o755, "another user"), (0, 0o777, "every user")]
)
def test_a_folder_that_others_could_have_filled(cluster, which, owner, mode, why):
    with tempfile.TemporaryDirectory() as home:
        state = Path(home, "state")
        state.mkdir()
        os.chown(Path(home, which), owner, 0)
        Path(home, which).chmod(mode)
        for verb in ("up", "down"):
            done = cluster.cli(verb, "--dir", str(state), env=cluster.base_env, timeout=60)
            assert done.returncode == 1
            assert why in done.stderr
        assert not any(state.iterdir())


def test_no_template(new_cluster, tmp_path):
    assert "ops/up" in refusal(new_cluster("--cache-dir", str(tmp_path)))


def test_a_folder_in_use(cluster, new_cluster):
    second = new_cluster()
    command = [*second.up_command(), "--dir", str(cluster.dir)]
    done = subprocess.run(command, env=second.base_env, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert "already" in done.stderr
    assert (cluster.dir / "env").exists()
    assert runs_a_sandbox()


def test_up_gives_each_service_only_its_own_secrets(new_cluster):
    cluster = new_cluster()
    cluster.base_env |= {"PADDOCK_API_KEY": "stale", "PADDOCK_VERBOSE": "1", "OTHER_TOKEN": "x"}
    cluster.start()
    names = ["secret", "api-key", "node-credential"]
    secrets = {name: (cluster.dir / "secrets" / name).read_text() for name in names}
    secrets["database-url"] = cluster.database_url

    needs = {
        "node": {"node-credential"},
        "scheduler": {"database-url"},
        "api": {"database-url", "secret"},
    }
    for service, needed in needs.items():
        process = Path(f"/proc/{cluster.pid(service)}")
        arguments, variables = ((process / name).read_text() for name in ("cmdline", "environ"))
        assert {name for name, value in secrets.items() if value in variables} == needed
        assert not any(value in arguments for value in secrets.values())
        assert "PADDOCK_VERBOSE=1" in variables
        assert "stale" not in variables
        assert "OTHER_TOKEN" not in variables


def test_up_says_why_a_service_cannot_start(new_cluster):
    cluster = new_cluster("--database-url", "postgresql://127.0.0.1:1/none")
    done = cluster.cli(*cluster.up_command()[1:])
    [line] = done.stderr.splitlines()
    assert "Connection refused" in line
    assert done.returncode == 1
    assert not list(cluster.dir.glob("run/*.pid"))


def test_up_and_down_leave_a_strangers_env_file(new_cluster):
    cluster = new_cluster()
    cluster.dir.mkdir()
    (cluster.dir / "env").write_text("mine")
    assert "--dir" in cluster.cli(*cluster.up_command()[1:]).stderr
    cluster.down()
    assert (cluster.dir / "env").read_text() == "mine"
