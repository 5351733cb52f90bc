"""After `paddock down`, nothing of the cluster remains on the machine."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from e2b import Sandbox

from harness import processes, wait_until
from harness.namespaces import run

pytestmark = pytest.mark.sanitize


def namespace_state(cluster):
    """What the test run's own network and mount namespaces hold."""

    def is_a_neighbours(mount):
        """The shared cluster may be clearing a sandbox away, or filling its pool."""
        return mount.startswith(f"{cluster.home.parent}/") and f"{cluster.home}/" not in mount

    mounts = run("findmnt", "--raw", "--output", "TARGET,SOURCE").splitlines()
    # The kernel notes a little late that the last test host has left the bridge.
    routes = run("ip", "-4", "route", "show", "table", "all").replace("linkdown ", "")
    return {
        "mounts": [mount for mount in mounts if not is_a_neighbours(mount)],
        "links": [line.split()[0] for line in run("ip", "-brief", "link").splitlines()],
        "routes": routes.splitlines(),
        "routing rules": run("ip", "rule").splitlines(),
        # Without elements: a set of the shared cluster's follows the host's links, a little late.
        "nftables": run("nft", "--stateless", "--terse", "list", "ruleset").splitlines(),
        "runtime files": sorted(os.listdir("/run/paddock")),
    }


def loop_devices(cluster):
    files = run("losetup", "--noheadings", "--output", "BACK-FILE").splitlines()
    return [file for file in files if str(cluster.dir) in file]


def cgroups_of(pids):
    """Returns the folders of those processes' groups, and of each parent that we are not in."""

    def with_parents(pid):
        for line in processes.read(pid, "cgroup").splitlines():
            group = Path(line.split(":", 2)[2])
            yield from (group, *group.parents)

    groups = {group for pid in pids for group in with_parents(pid)} - {*with_parents(os.getpid())}
    roots = run("findmnt", "--noheadings", "--raw", "-t", "cgroup,cgroup2", "-o", "TARGET").split()
    return {
        folder for root in roots for group in groups if (folder := Path(f"{root}{group}")).exists()
    }


def networks_of(pids):
    found = set()
    for pid in pids:
        with suppress(FileNotFoundError, ProcessLookupError):
            found.add(os.readlink(f"/proc/{pid}/ns/net"))
    return found


def kill_everything_but_sandboxes(cluster):
    services = [cluster.pid(name) for name in ("postgres", "api", "scheduler", "node")]
    cluster.stop(signal.SIGKILL)
    wait_until(lambda: not any(map(processes.is_alive, services)), "the services to end")


@pytest.mark.parametrize("crashed", [False, True], ids=["running", "crashed"])
def test_down_leaves_nothing(new_cluster, use_cluster, runtime, crashed):
    cluster = new_cluster()
    before = namespace_state(cluster)
    use_cluster(cluster.start())
    for _ in range(2):
        sandbox = Sandbox.create(metadata={"paddock.runtime": runtime})
        sandbox.commands.run("sleep 600", background=True, timeout=0).disconnect()

    # Each probe must see the cluster while it runs, or its silence afterwards proves nothing.
    pids = cluster.pids()
    cgroups = cgroups_of(pids)
    assert cgroups
    assert len(networks_of(pids) - networks_of([os.getpid()])) >= 2
    during = namespace_state(cluster)
    assert all(during[kind] != before[kind] for kind in ("mounts", "links", "nftables"))

    if crashed:
        kill_everything_but_sandboxes(cluster)
    cluster.down()

    # A namespace lives only while a process or a mount holds it.
    assert cluster.pids() == []
    assert namespace_state(cluster) == before
    assert [cgroup for cgroup in cgroups if cgroup.exists()] == []
    wait_until(lambda: not loop_devices(cluster), "the kernel to release the loop devices")

    cluster.down()
    assert cluster.start().sandbox_ids() == []
