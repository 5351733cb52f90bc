"""A gVisor sandbox in which nothing runs costs no CPU, and nobody can tell."""

import json
import time

import pytest

from harness import processes, wait_until

pytestmark = [pytest.mark.runtimes("gvisor"), pytest.mark.sanitize]


def is_dozing(cluster):
    (instance,) = cluster.instances()
    return processes.is_still([json.loads((instance / "record.json").read_text())["pid"]], 0.5)


def await_doze(cluster):
    wait_until(lambda: is_dozing(cluster), "the sandbox to use no CPU")


def test_every_use_wakes_it(private_cluster, sandbox, runtime):
    cluster = private_cluster
    await_doze(cluster)
    sandbox.files.write("note", "kept")
    await_doze(cluster)
    before = time.time()
    assert before - 0.5 < float(sandbox.commands.run("date +%s.%N").stdout) < time.time() + 0.5
    await_doze(cluster)
    assert sandbox.create_snapshot().snapshot_id
    await_doze(cluster)
    cluster.kill("node")
    assert sandbox.files.read("note") == "kept"
    await_doze(cluster)
    sandbox.pause()
    assert sandbox.connect().files.read("note") == "kept"
    await_doze(cluster)
    sandbox.kill()
    assert cluster.instances() == []


def test_a_process_that_was_left_behind_keeps_it_awake(cluster, sandbox, runtime):
    sandbox.commands.run("(sleep 8; date +%s >woke) >/dev/null 2>&1 &")
    await_doze(cluster)
    dozing = time.time()
    assert int(sandbox.files.read("woke")) <= dozing
