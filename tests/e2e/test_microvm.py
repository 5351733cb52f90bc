"""What only microvm has: QEMU's confinement, booted templates, and a kernel to crash."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from e2b import Sandbox, SandboxException

from harness import processes
from harness.lifecycle import Counter, await_end
from harness.paths import CACHE

pytestmark = pytest.mark.runtimes("microvm")

MIB = 2**20


def qemu_pids(cluster):
    records = (instance / "record.json" for instance in cluster.instances())
    return [json.loads(record.read_text())["pid"] for record in records]


def open_files(pid):
    """Maps the path of each file that a process has open to whether it may write it."""
    found = {}
    for link in Path(f"/proc/{pid}/fd").iterdir():
        if link.is_file():
            flags = int(processes.read(pid, f"fdinfo/{link.name}").split()[3], 8)
            path = os.readlink(link)
            found[path] = found.get(path, False) or flags & os.O_ACCMODE != os.O_RDONLY
    return {path: writable for path, writable in found.items() if path.startswith("/")}


def test_each_qemu_is_confined_on_its_own(cluster, create_sandbox, runtime):
    create_sandbox(), create_sandbox()
    pids = qemu_pids(cluster)
    node = cluster.pid("node")

    users = {processes.status(pid)["Uid"][0] for pid in pids}
    assert len(users - {"0"}) == 2
    for kind in ("pid", "net", "mnt", "ipc"):
        assert len({os.readlink(f"/proc/{pid}/ns/{kind}") for pid in [*pids, node]}) == 3

    for pid in pids:
        status = processes.status(pid)
        assert (status["Seccomp"], status["NoNewPrivs"]) == (["2"], ["1"])
        assert int(status["CapPrm"][0], 16) == 0
        assert status["Groups"] == []
        assert status["PPid"] != [str(node)]

        mounts = [line.split() for line in processes.read(pid, "mounts").splitlines()]
        assert {mount[1]: mount[3][:2] for mount in mounts} == {"/": "ro", "/memory": "ro"}
        files = {Path(path).name: writable for path, writable in open_files(pid).items()}
        assert files == {"memory": False, "root.erofs": False, "disk.ext4": True}


def test_one_boot_serves_all_and_a_pause_outlasts_it(new_cluster, use_cluster, runtime):
    cluster = new_cluster()
    cache = cluster.home / "cache"
    cache.mkdir()
    for name in ("artifacts", "templates", "tools"):
        (cache / name).symlink_to(CACHE / name)
    cluster.base_env["PADDOCK_CACHE_DIR"] = str(cache)
    use_cluster(cluster.start())

    def create(_=None):
        return Sandbox.create(metadata={"paddock.runtime": runtime, "paddock.type": "small"})

    with ThreadPoolExecutor() as pool:
        sandbox, *others = pool.map(create, range(3))
    bases = [path.stat() for path in cluster.dir.glob("node/instances/*/memory.base")]
    assert len(bases) == 3
    assert len({base.st_ino for base in bases}) == 1
    boot_id = "/proc/sys/kernel/random/boot_id"
    assert len({each.commands.run(f"cat {boot_id}").stdout for each in [sandbox, *others]}) == 3

    sandbox.commands.run("head -c 8M /dev/urandom >/dev/shm/held; md5sum /dev/shm/held >sum")
    sandbox.pause()
    (changed,) = cluster.dir.glob("node/artifacts/*/memory.pages")
    assert 8 * MIB < changed.stat().st_size < 32 * MIB

    for other in others:
        other.kill()
    shutil.rmtree(cache / "booted")
    assert create().commands.run("echo booted again").stdout == "booted again\n"
    assert sandbox.connect().commands.run("md5sum -c sum").stdout == "/dev/shm/held: OK\n"


@pytest.mark.sanitize
def test_saved_memory_that_was_cut_short_is_refused(cluster, sandbox, runtime):
    counter = Counter(sandbox)
    sandbox.pause()
    (changed,) = cluster.dir.glob("node/artifacts/pause-*/memory.pages")
    whole = changed.read_bytes()

    changed.write_bytes(whole[:-1])
    with pytest.raises(SandboxException, match="memory is damaged"):
        sandbox.connect()

    changed.write_bytes(whole)
    assert counter.next(sandbox.connect()) == 1


@pytest.mark.parametrize(("key", "words"), [("c", "Kernel panic"), ("o", "Power Off")])
def test_a_kernel_that_stops_ends_its_sandbox_in_its_own_words(
    cluster, sandbox, runtime, key, words
):
    command = f"sleep 1; echo {key} >/proc/sysrq-trigger"
    sandbox.commands.run(command, user="root", background=True).disconnect()

    ended = await_end(cluster, sandbox.sandbox_id)
    assert ended["endReason"] == "crashed"
    assert words in ended["detail"]


def test_its_kernel_allows_all_the_watches_that_the_guest_does(sandbox, envd, runtime):
    for _ in range(100):
        sandbox.files.watch_dir("/tmp")

    with ExitStack() as stack:
        request = ("/filesystem.Filesystem/WatchDir", {"path": "/tmp"})
        streams = [stack.enter_context(envd.stream(*request)) for _ in range(100)]
        assert [next(events) for events in streams] == [{"start": {}}] * 100


def test_emulation_is_never_the_default(new_cluster, runtime):
    cluster = new_cluster()
    cluster.flags = []
    cluster.start()
    report = cluster.cli("doctor").stdout
    (verdict,) = [line for line in report.splitlines() if "QEMU" in line]

    created = cluster.api.get(f"/sandboxes/{cluster.create()['sandboxID']}").json()
    assert ("emulating" in verdict) != ("with KVM" in verdict)
    assert created["runtime"] == ("gvisor" if "emulating" in verdict else "microvm")


def test_the_nodes_cgroup_code_on_a_kernel_with_version_2(cluster, sandbox, runtime):
    """A host has one version of cgroups, and a machine's own kernel can lend the other."""
    sandbox.files.write("/tmp/probe", (cluster.bin.parent / "probe/cgroup-probe").read_bytes())
    mount = "import ctypes; assert not ctypes.CDLL(None).mount(b'', b'/mnt', b'cgroup2', 0, None)"
    script = f'chmod +x /tmp/probe && python3 -Sc "{mount}" && /tmp/probe /mnt'
    assert sandbox.commands.run(script, user="root").stdout == "version 2\n"
