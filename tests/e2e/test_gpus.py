"""GPU scheduling and pass-through, with a stand-in for the driver and harmless devices as cards."""

import json
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from e2b import Sandbox

from harness import wait_until

pytestmark = pytest.mark.sanitize

UUIDS = [f"GPU-{index:08}-0000-0000-0000-000000000000" for index in range(3)]
# By index: the large card, then two small ones.
DEVICES = [("nvidia2", "/dev/zero"), ("nvidia0", "/dev/full"), ("nvidia1", "/dev/urandom")]
GPU = {"templateID": "gpu", "type": "small"}


@pytest.fixture
def driver():
    """Outside /tmp, which a container's engine does not see."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        root = Path(name)
        root.chmod(0o755)
        for folder in ("lib64", "dev", "bin", "cdi"):
            (root / folder).mkdir()
        for device, harmless in [*DEVICES, ("nvidiactl", "/dev/null"), ("nvidia-uvm", "/dev/null")]:
            (root / "dev" / device).symlink_to(harmless)
        (root / "lib64/libcuda.so.580.1").write_text("the driver\n")
        (root / "lib64/libcuda.so.580.1").chmod(0o666)
        (root / "lib64/libcuda.so.1").symlink_to("libcuda.so.580.1")
        (root / "lib64/libother.so").touch()
        (root / "bin/nvidia-smi").write_text("#!/bin/sh\necho stand-in\n")
        (root / "bin/nvidia-smi").chmod(0o755)
        yield root


@pytest.fixture
def start(new_cluster, use_cluster, driver):
    def start(**settings):
        cluster = new_cluster()
        stand_in = cluster.bin.parent / "probe/libnvml-stand-in.so"
        shutil.copy(stand_in, driver / "lib64/libnvidia-ml.so.1")
        usual = {"gpu_root": driver, "cdi_dirs": driver / "cdi", "capacity_wait": 0}
        for name, value in (usual | {"extra_runtimes": ""} | settings).items():
            cluster.base_env[f"PADDOCK_{name.upper()}"] = str(value)
        return use_cluster(cluster.start())

    return start


def write_cdi(driver):
    """As nvidia-ctk writes it, with each card under two names."""
    devices = "".join(
        f"- name: {name}\n  containerEdits:\n    deviceNodes:\n"
        f"    - path: /dev/{device}\n      hostPath: {harmless}\n"
        for index, (device, harmless) in enumerate(DEVICES)
        for name in (f'"{index}"', UUIDS[index])
    )
    (driver / "cdi/nvidia.yaml").write_text(f"""---
cdiVersion: 0.5.0
kind: nvidia.com/gpu
devices:
{devices}containerEdits:
  env: [NVIDIA_VISIBLE_DEVICES=void]
  deviceNodes:
  - {{path: /dev/nvidiactl, hostPath: /dev/null}}
  mounts:
  - hostPath: {driver}/lib64/libcuda.so.580.1
    containerPath: /usr/lib/libcuda.so.580.1
    options: [ro, nosuid, nodev, rbind, rprivate]
  hooks:
  - hookName: createContainer
    path: /bin/sh
    args: [sh, -c, "cat >/dev/null; ln -sf libcuda.so.580.1 /tmp/rootfs/usr/lib/libcuda.so.1"]
""")
    other = {"kind": "other.test/nic", "devices": [{"name": "0"}]}
    (driver / "cdi/other.json").write_text(json.dumps(other))


def cards_in(cluster, sandbox_id):
    """By index. Each must be the very device that stands for it."""
    listed = cluster.cli("exec", sandbox_id, "stat -c '%n %r' /dev/nvidia[0-9]").stdout
    known = [f"/dev/{device} {os.stat(harmless).st_rdev}" for device, harmless in DEVICES]
    return sorted(known.index(line) for line in listed.splitlines())


def refusal(client, **fields):
    response = client.post("/sandboxes", json=GPU | fields)
    return response.status_code, response.json().get("message")


def test_cards_are_exclusive_chosen_by_memory_and_freed_by_a_kill_alone(start, driver):
    write_cdi(driver)
    cluster = start()
    assert refusal(cluster.api, vramGB=86)[0] == refusal(cluster.api, gpuCount=4)[0] == 400
    assert (
        "need the runtime container"
        in refusal(cluster.api, templateID="base", gpuCount=1, runtime="gvisor")[1]
    )
    assert "no node offers the runtime" in refusal(cluster.api, gpuCount=0)[1]

    small = Sandbox.create("gpu", metadata={"paddock.type": "small", "paddock.vram_gb": "16"})
    large = cluster.mcp.call("sandbox_create", type="small", vram_gb=80)
    assert (large["runtime"], large["gpu_count"]) == ("container", 1)
    assert [cards_in(cluster, each) for each in (small.sandbox_id, large["sandbox_id"])] == [
        [1],
        [0],
    ]
    taken = (503, "the GPUs that would do are taken: kill a sandbox that holds one")
    assert refusal(cluster.api, gpuCount=2) == refusal(cluster.api, vramGB=17) == taken

    cluster.cli("pause", small.sandbox_id, "--disk-only")
    cluster.kill("node")
    assert refusal(cluster.api, gpuCount=2) == taken
    assert cards_in(cluster, small.connect().sandbox_id) == [1]
    [node] = cluster.api.get("/nodes").json()
    assert (node["gpuCount"], node["reserved"]["gpuCount"]) == (3, 2)
    assert small.sandbox_id in cluster.cli("node", "get", node["name"]).stdout.split(UUIDS[1])[1]

    small.kill()
    pair = cluster.cli("create", "gpu", "--type", "small", "--gpu-count", "2").stdout.strip()
    assert cards_in(cluster, pair) == [1, 2]
    said = cluster.cli(
        "exec",
        pair,
        "cat /usr/lib/libcuda.so.1; echo $NVIDIA_VISIBLE_DEVICES; head -c3 /dev/nvidia1 | wc -c",
    )
    assert said.stdout == "the driver\nvoid\n3\n"
    assert cluster.cli("exec", pair, "sudo mknod /tmp/card c 1 5").returncode == 1
    assert "Read-only" in cluster.cli("exec", pair, "sudo touch /usr/lib/libcuda.so.1").stderr
    sample = cluster.api.get(f"/sandboxes/{pair}/metrics").json()[-1]
    assert [sample[name] for name in ("gpuUsedPct", "gpuMemUsed", "gpuMemTotal")] == [
        15,
        200 << 20,
        30720 << 20,
    ]

    cluster.kill_sandboxes()
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: cluster.api.post("/sandboxes", json=GPU), range(5)))
    assert sorted(reply.status_code for reply in replies) == [201] * 3 + [503] * 2
    assert sorted(cards_in(cluster, each) for each in cluster.sandbox_ids()) == [[0], [1], [2]]


def test_without_cdi_the_drivers_own_files_are_passed_in(start):
    cluster = start(gpus=f"0, {UUIDS[2]}")
    assert refusal(cluster.api, gpuCount=3)[0] == 400
    sandbox = cluster.create(**GPU, gpuCount=2)["sandboxID"]
    assert cards_in(cluster, sandbox) == [0, 2]
    script = "nvidia-smi; cd $LD_LIBRARY_PATH; ls /dev/nvidia[!0-9]* *; cat libcuda.so.1"
    assert cluster.cli("exec", sandbox, script).stdout.splitlines() == [
        "stand-in",
        *("/dev/nvidia-uvm", "/dev/nvidiactl"),
        *("libcuda.so.1", "libcuda.so.580.1", "libnvidia-ml.so.1"),
        "the driver",
    ]
    checked = cluster.cli("exec", sandbox, "gpu-check")
    assert (checked.returncode, "the driver is not usable" in checked.stderr) == (1, True)
    plain = cluster.create()["sandboxID"]
    assert cluster.cli("exec", plain, "ls /dev/nvidia*").returncode == 2


def test_gpus_count_in_quota_and_usage_while_paused(start):
    cluster = start()
    key = cluster.new_key("admin", by=cluster.new_tenant())["key"]
    tenant = cluster.client(key)
    cluster.cli("tenant", "update", tenant.get("/tenant").json()["name"], "--max-gpus", "2")
    sandbox = tenant.post("/sandboxes", json=GPU | {"gpuCount": 2}).json()["sandboxID"]
    tenant.post(f"/sandboxes/{sandbox}/pause")
    status, message = refusal(tenant)
    assert (status, "quota is 2 GPUs" in message) == (429, True)
    assert tenant.get("/tenant").json()["used"]["gpuCount"] == 2

    def usage():
        [group] = tenant.get("/usage").json()["groups"]
        return group

    paused = usage()
    wait_until(lambda: usage()["gpuSeconds"] > paused["gpuSeconds"] + 2, "the GPUs to be counted")
    tenant.delete(f"/sandboxes/{sandbox}")
    ended = usage()
    assert ended == usage()
    assert ended["gpuSeconds"] > paused["gpuSeconds"] + 2
    assert ended | {"gpuSeconds": 0} == paused | {"gpuSeconds": 0}
    assert refusal(tenant)[0] == 201


def test_a_machine_without_gpus_says_so(cluster):
    assert refusal(cluster.api) == (400, "no node has 1 GPU(s): lower gpu_count or vram_gb")
