"""Running sandboxes outlive every service."""

import signal
import socket
import time

import pytest
from e2b import Sandbox

from harness import processes, wait_until
from harness.lifecycle import seconds

SERVICES = ("api", "scheduler", "node", "postgres")


class Witness:
    """A sandbox with a file, and a process that counts in memory how often it was asked."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.asked = 0
        sandbox.files.write("/workspace/kept", "as it was")
        sandbox.commands.run("mkfifo question answer")
        counter = "n=0; while read <question; do echo $((++n)) >answer; done"
        sandbox.commands.run(counter, background=True, timeout=0).disconnect()
        self.info = sandbox.get_info()

    def check(self):
        self.asked += 1
        assert self.sandbox.commands.run("echo >question; cat answer").stdout == f"{self.asked}\n"
        assert self.sandbox.files.read("/workspace/kept") == "as it was"
        assert self.sandbox.get_info() == self.info


@pytest.mark.sanitize
def test_kill_9_of_each_service_leaves_a_sandbox_as_it_was(private_cluster, sandbox, runtime):
    witness = Witness(sandbox)
    witness.check()
    for service in SERVICES:
        private_cluster.kill(service)
        witness.check()
        assert Sandbox.create().kill(), f"after the end of {service}"
    assert sandbox.kill()
    assert private_cluster.sandbox_ids() == []


@pytest.mark.sanitize
@pytest.mark.parametrize(
    "how", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL], ids=lambda s: s.name
)
def test_the_next_up_adopts_running_sandboxes(private_cluster, sandbox, how):
    witness = Witness(sandbox)
    settings = private_cluster.settings
    services = [private_cluster.pid(service) for service in SERVICES]

    assert private_cluster.stop(how) == (-how if how == signal.SIGKILL else 0)
    wait_until(lambda: not any(map(processes.is_alive, services)), "the services to end")
    assert private_cluster.start().settings == settings
    witness.check()


def test_a_deadline_that_passes_while_all_is_stopped_holds_at_the_next_up(private_cluster):
    made = private_cluster.create(timeout=2)
    deadline = seconds(made["endAt"])
    private_cluster.stop()
    time.sleep(max(0, deadline - time.time()))
    private_cluster.start()
    wait_until(lambda: not private_cluster.sandbox_ids(), "the sandbox to end")
    assert "timeout" in private_cluster.api.get(f"/sandboxes/{made['sandboxID']}").text


def test_readiness_follows_the_database_and_health_does_not(private_cluster):
    anonymous = private_cluster.client(None)
    assert anonymous.get("/healthz").status_code == 200
    assert anonymous.get("/readyz").status_code == 200

    with private_cluster.frozen("up"):
        postgres = private_cluster.send_signal("postgres", signal.SIGINT)
        wait_until(lambda: not processes.is_alive(postgres), "Postgres to end")
        assert anonymous.get("/healthz").status_code == 200
        assert anonymous.get("/readyz").status_code == 503
        refused = private_cluster.api.post("/v2/sandboxes", json={"templateID": "base"})
        assert refused.status_code == 503
        assert "database" in refused.json()["message"]
    wait_until(private_cluster.is_ready, "readiness")
    assert private_cluster.sandbox_ids() == []


@pytest.mark.sanitize
def test_a_caller_that_hangs_up_at_once_does_not_leave_the_node_deaf(private_cluster):
    cluster = private_cluster
    (node,) = cluster.sql("SELECT control_url FROM nodes")
    with cluster.frozen("node"), socket.socket(socket.AF_UNIX) as caller:
        caller.connect(node["control_url"].removeprefix("ipc://"))

    cluster.kill("scheduler")
    assert cluster.create()["sandboxID"]
