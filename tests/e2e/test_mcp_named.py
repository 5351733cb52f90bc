"""The named toolset, with its tunnels."""

import os
import signal
import tempfile
from pathlib import Path

import pytest

from harness import Mcp, wait_until

pytestmark = pytest.mark.sanitize

SERVE = "echo hi >a; python3 -m http.server 8000 >/dev/null 2>&1 &"

# Says what the real one says, and leaves its process id and arguments for the test.
CLOUDFLARED = """#!/bin/sh
folder=$(dirname "$0")
if [ -e "$folder/offline" ]; then
    echo 'failed to request quick Tunnel: Post "https://api.trycloudflare.com/tunnel": no route'
    exit 1
fi
echo "$$ $*" >"$folder/running"
env >"$folder/environment"
echo "INF |  https://word-$$.trycloudflare.com    |" >&2
exec sleep 600
"""


@pytest.fixture
def named(api):
    return Mcp(api, "/mcp/named")


def create(named, **arguments):
    made = named.call("create_sandbox", name="web", agent="none", **arguments)
    named.call("exec_command", sandbox="web", command=SERVE)
    return made


def await_page(cluster, url):
    page = url.replace("/?", "/a?") if "?" in url else url + "a"
    wait_until(lambda: cluster.visit(page).text == "hi\n", "the page")


def test_mappings_are_preview_urls_and_no_other_port_is_open(cluster, named):
    made = create(named, ports=["3000:8000/tcp", 9000], env={"A": "b"})
    assert [port["sandbox_port"] for port in made["ports"]] == [8000, 9000]
    await_page(cluster, made["ports"][0]["url"])
    assert cluster.visit(f"http://8001-{made['id']}.paddock.localhost/").status_code == 403
    assert named.call("start_sandbox", sandbox="web")["ports"] == made["ports"]
    assert named.call("exec_command", sandbox="web", command="echo $A $PWD") == {
        "exit_code": 0,
        "stdout": "b /workspace\n",
        "stderr": "",
        "timed_out": False,
        "truncated": False,
    }


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"ports": ["80:http"]}, "not '80:http'"),
        ({"ports": ["0:80"]}, "not '0:80'"),
        ({"ports": ["1:2", "1:3"]}, "maps 1 twice"),
        ({"ports": ["1:49983"]}, "Paddock's own"),
        ({"agent": "nosuch"}, "'nosuch' was not found. An agent of none"),
        ({"agent": None}, "agent is required"),
        ({"name": "Web App"}, "name"),
        ({"metadata": {"agent": "a"}}, "cannot hold agent"),
    ],
)
def test_a_bad_create_makes_nothing(cluster, named, arguments, cause):
    assert cause in named.refusal("create_sandbox", **{"name": "a", "agent": "none"} | arguments)
    assert cluster.sandbox_ids() == []


@pytest.mark.parametrize("force", [False, True])
def test_a_stopped_sandbox_stays_so_until_it_is_started(cluster, named, force):
    def listed(status):
        return [one["name"] for one in named.call("list_sandboxes", status=status)["sandboxes"]]

    url = create(named, ports=["8000"], tunnel=True)["tunnel"]["tunnel_url"]
    await_page(cluster, url)
    for _ in range(2):
        assert named.call("stop_sandbox", sandbox="web", force=force)["status"] == "stopped"
    assert cluster.visit(url).status_code != 200
    assert "Call start_sandbox" in named.refusal("exec_command", sandbox="web", command="ls")
    assert [listed(status) for status in ("running", "stopped", "all")] == [[], ["web"], ["web"]]
    assert named.call("get_resource_usage")["stopped"] == 1

    named.call("start_sandbox", sandbox="web")
    after = named.call("exec_command", sandbox="web", command="cat a; pgrep -c python3")
    assert after["stdout"] == ("hi\n0\n" if force else "hi\n1\n")
    cluster.api.post("/sandboxes/web/pause")
    assert named.call("exec_command", sandbox="web", command="true")["exit_code"] == 0


def test_a_command_is_killed_at_its_timeout_with_the_output_so_far(named):
    create(named)
    ran = named.call("exec_command", sandbox="web", command="echo so far; sleep 600", timeout="3")
    assert (ran["timed_out"], ran["exit_code"], ran["stdout"]) == (True, 137, "so far\n")


def test_logs_and_usage(named):
    create(named)
    named.call("create_sandbox", name="other", agent="base")
    named.call("exec_command", sandbox="web", command="dd if=/dev/zero of=b bs=1M count=64; sync")
    assert named.call("get_logs", sandbox="web", tail=1)["logs"].endswith(" command.start dd\n")
    lines = named.call("get_logs", sandbox="web", since="1h")["logs"].splitlines()
    assert len(lines) > 2
    assert lines == sorted(lines, key=lambda line: line.split()[0])
    assert named.call("get_logs", sandbox="web", since="0")["lines"] == 0
    assert "since" in named.refusal("get_logs", sandbox="web", since="lately")

    def usage():
        return named.call("get_resource_usage", sandbox="web")

    wait_until(lambda: usage()["disk_used_mb"] >= 64, "the file to be counted")
    total = named.call("get_resource_usage")
    assert (total["running"], total["unmeasured"]) == (2, 0)
    assert total["memory_limit_mb"] == 2 * usage()["memory_limit_mb"]


def test_a_tunnel_finds_the_port_and_ends(cluster, named):
    create(named)
    inactive = {"status": "inactive", "tunnel_url": None}
    assert named.call("get_tunnel_url", sandbox="web") == inactive
    wait_until(
        lambda: cluster.api.get("/sandboxes/web/processes").json()["listeningPorts"], "the server"
    )
    tunnel = named.call("enable_tunnel", sandbox="web")
    assert (tunnel["status"], tunnel["port"]) == ("active", 8000)
    await_page(cluster, tunnel["tunnel_url"])
    assert named.call("enable_tunnel", sandbox="web") == tunnel
    assert named.call("get_tunnel_url", sandbox="web") == tunnel

    assert named.call("disable_tunnel", sandbox="web") == inactive
    assert cluster.visit(tunnel["tunnel_url"]).status_code == 502
    assert named.call("enable_tunnel", sandbox="web")["tunnel_url"] != tunnel["tunnel_url"]


@pytest.fixture
def stand_in():
    """A folder that the API's user can reach."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        (folder / "cloudflared").write_text(CLOUDFLARED)
        (folder / "cloudflared").chmod(0o755)
        yield folder


def test_with_cloudflared_a_tunnel_is_a_quick_tunnel(new_cluster, stand_in):
    cluster = new_cluster()
    cluster.base_env["PADDOCK_CLOUDFLARED"] = str(stand_in / "cloudflared")
    named = Mcp(cluster.start().api, "/mcp/named")
    url = create(named, ports=["8000"], tunnel=True)["tunnel"]["tunnel_url"]
    pid, *arguments = (stand_in / "running").read_text().split()
    assert url == f"https://word-{pid}.trycloudflare.com"
    assert arguments[arguments.index("--url") + 1] == cluster.url
    await_page(cluster, f"http://{arguments[arguments.index('--http-host-header') + 1]}/")
    assert "PADDOCK" not in (stand_in / "environment").read_text()

    def await_status(status):
        def find():
            tunnel = named.call("get_tunnel_url", sandbox="web")
            return tunnel if tunnel["status"] == status else None

        return wait_until(find, f"the status {status}")

    (stand_in / "offline").touch()
    os.kill(int(pid), signal.SIGKILL)
    wait_until(lambda: "no route" in await_status("failed")["error"], "cloudflared's complaint")
    (stand_in / "offline").unlink()
    assert await_status("active")["tunnel_url"] != url

    pid = (stand_in / "running").read_text().split()[0]
    named.call("delete_sandbox", sandbox="web")
    wait_until(lambda: not Path("/proc", pid).exists(), "cloudflared's end")
