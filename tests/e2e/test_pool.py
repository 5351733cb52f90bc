"""The warm pool: its machines are as new as any, and it leaves nothing behind."""

import json
import os
import signal
import time
from contextlib import suppress

import pytest
from e2b import Sandbox

from harness import processes, wait_until
from harness.lifecycle import detail

SIZE = 2


@pytest.fixture
def pooling(new_cluster, use_cluster):
    def start(**settings):
        cluster = new_cluster()
        cluster.base_env |= {"PADDOCK_POOL": str(SIZE), **settings}
        return use_cluster(cluster.start())

    return start


def create(runtime="gvisor", size="small", **options):
    return Sandbox.create(metadata={"paddock.runtime": runtime, "paddock.type": size}, **options)


def was_warm(cluster, sandbox):
    return detail(cluster, sandbox.sandbox_id).get("warmStart", False)


def pooled_pids(cluster):
    with suppress(FileNotFoundError):
        records = [(each / "record.json").read_text() for each in cluster.instances(pooled=True)]
        return [pid for record in records if (pid := json.loads(record)["pid"])]
    return []


def await_refill(cluster, kinds=1):
    """They are started one by one, so all but the last are then ready."""
    wait_until(lambda: len(pooled_pids(cluster)) == kinds * SIZE, "a full pool", 120)


@pytest.mark.sanitize
def test_a_warm_sandbox_is_new_and_its_own(pooling, runtime):
    cluster = pooling()
    first = create(runtime)
    first.commands.run("echo secret >~/left")
    await_refill(cluster)
    assert not was_warm(cluster, first)
    first.kill()

    second = create(runtime, envs={"MINE": "yes"})
    assert was_warm(cluster, second)
    said = second.commands.run("echo $MINE $E2B_SANDBOX_ID; ls ~; cat /etc/resolv.conf").stdout
    assert said == f"yes {second.sandbox_id}\nnameserver 169.254.0.53\n"

    second.files.write("kept", "through a restart and a pause")
    cluster.kill("node")
    second.pause()
    assert second.connect().files.read("kept") == "through a restart and a pause"


def test_gvisor_waits_frozen_and_wakes_with_the_right_time(pooling):
    cluster = pooling()
    create().kill()
    await_refill(cluster)

    wait_until(lambda: processes.is_still(pooled_pids(cluster), 2), "the pool to use no CPU")
    sandbox, before = create(), time.time()
    assert was_warm(cluster, sandbox)
    assert before - 0.5 < float(sandbox.commands.run("date +%s.%N").stdout) < time.time() + 0.5


def test_a_machine_serves_only_its_own_kind(pooling):
    cluster = pooling()
    create()
    await_refill(cluster)

    others = [create(size="default"), create("container"), create(allow_internet_access=False)]
    assert [was_warm(cluster, sandbox) for sandbox in others] == [False] * 3
    assert was_warm(cluster, create())


@pytest.mark.sanitize
def test_a_warm_sandbox_has_its_egress_policy_from_the_start(pooling, internet, tmp_path):
    allowed, denied = (internet.host(f"{name}.test") for name in ("allowed", "denied"))
    urls = [host.serve_folder(tmp_path) for host in (allowed, denied)]
    script = "; ".join(f"curl -so /dev/null -w '%{{http_code}} ' {url}" for url in urls) + "; :"
    cluster = pooling()
    create(), create(allow_internet_access=False)

    for options, statuses in [
        ({}, "200 200 "),
        ({"network": {"deny_out": [denied.address]}}, "200 000 "),
        ({"allow_internet_access": False}, "000 000 "),
    ]:
        await_refill(cluster, kinds=2)
        sandbox = create(**options)
        assert was_warm(cluster, sandbox)
        assert sandbox.commands.run(script).stdout == statuses


@pytest.mark.sanitize
def test_a_machine_that_died_in_the_pool_is_not_handed_out(pooling):
    cluster = pooling()
    create("container")
    await_refill(cluster)
    dead = cluster.instances(pooled=True)
    for pid in pooled_pids(cluster):
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda pid=pid: pid not in cluster.pids(), "its death")

    assert create("container").commands.run("echo alive").stdout == "alive\n"
    wait_until(lambda: not any(folder.exists() for folder in dead), "their removal")


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_the_pool_ends_with_its_agent(pooling, how):
    cluster = pooling()
    create()
    await_refill(cluster)

    cluster.kill("node", how)
    wait_until(lambda: not cluster.instances(pooled=True), "the pool's machines to be removed")
    assert len(cluster.instances()) == 1


def test_a_kind_that_nobody_asks_for_is_given_up(pooling):
    cluster = pooling(PADDOCK_POOL_IDLE="8s")
    create("container")
    await_refill(cluster)
    wait_until(lambda: not cluster.instances(pooled=True), "an empty pool")


def test_the_pool_stays_empty_while_memory_is_short(pooling):
    cluster = pooling(PADDOCK_POOL_SPARE_MEMORY="100")
    create()
    wait_until(lambda: "memory is short" in cluster.logs(), "the pool to notice")
    assert cluster.instances(pooled=True) == []
    assert not was_warm(cluster, create())
