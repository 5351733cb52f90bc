"""What every runtime must do alike: limits, isolation, sudo, and saving. See docs/runtimes.md."""

import secrets
import shlex
import subprocess
import time
from pathlib import Path

import pytest
from e2b import CommandExitException, Sandbox

from harness import processes, wait_until

MEMORY_MIB = 256
DISK_MIB = 96
PROCESSES = 64

# Counts in memory, and answers on a port with "pid count". It also holds a deleted file open.
COUNTER = """
import itertools, os, socket
held = os.open("/tmp/held", os.O_RDWR | os.O_CREAT)
os.unlink("/tmp/held")
server = socket.create_server(("127.0.0.1", 5000))
print("listening", flush=True)
for count in itertools.count(1):
    with server.accept()[0] as client:
        client.sendall(f"{os.getpid()} {count}".encode())
"""

AWKWARD_FILES = r"""
mkdir -p /srv/tree/deep/er && cd /srv/tree
echo text > plain && chown user:user plain && chmod 4751 plain && ln plain hard
touch -d @1000000000 plain && ln -s plain soft && mkfifo pipe
echo x > $'not utf-8 \xff' && echo x > 'é ☃'
truncate -s 150M sparse && echo end >> sparse
python3 -c 'import os; os.setxattr("plain", "user.colour", b"red")'
rm /etc/issue && rm -r /etc/apt && mkdir /etc/apt && touch /etc/apt/only
"""

DESCRIBE_FILES = r"""
cd /srv/tree
find . ! -type d -printf '%p %y %m %U:%G %s %n %Ts %l\n' | sort | cat -v
cat plain; tail -c 4 sparse; ls /etc/apt; test -e /etc/issue || echo removed
python3 -c 'import os; print(os.getxattr("plain", "user.colour"))'
"""


@pytest.fixture
def tiny(cluster, create_sandbox):
    """A sandbox whose limits are quick to reach."""
    size = {
        "cpuCount": 1,
        "memoryMB": MEMORY_MIB,
        "diskSizeMB": DISK_MIB,
        "maxProcesses": PROCESSES,
    }
    cluster.api.put("/types/tiny", json=size).raise_for_status()
    return create_sandbox(size="tiny")


@pytest.fixture
def neighbour(create_sandbox):
    """Another sandbox, whose process must come through the test unharmed."""
    sandbox = create_sandbox()
    sleeper = sandbox.commands.run("sleep 600", background=True)
    yield sandbox
    run(sandbox, f"kill -0 {sleeper.pid}")


def run(sandbox, command, **options):
    return sandbox.commands.run(command, **options).stdout.strip()


def failure(sandbox, command, **options):
    with pytest.raises(CommandExitException) as caught:
        sandbox.commands.run(command, **options)
    return caught.value


def python(source):
    return f"python3 -c {shlex.quote(source)}"


def post(api, sandbox, verb, status, **body):
    response = api.post(f"/sandboxes/{sandbox.sandbox_id}/{verb}", json=body)
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def start_counter(sandbox):
    command = sandbox.commands.run(python(COUNTER), background=True, timeout=0)
    assert next(iter(command))[0].startswith("listening")
    command.disconnect()


def count(sandbox):
    pid, number = run(sandbox, "cat </dev/tcp/127.0.0.1/5000").split()
    return int(pid), int(number)


def cgroup_file(cluster, *names):
    """The first of `names`, which differ by cgroup version, of the cluster's only sandbox."""
    (instance,) = cluster.instances()
    groups = Path("/sys/fs/cgroup").rglob(f"paddock-{instance.name}")
    return next(group / name for group in groups for name in names if (group / name).exists())


# Limits


def test_a_memory_hog_is_killed_and_nothing_else(tiny, neighbour, runtime):
    bystander = tiny.commands.run("sleep 600", background=True)

    ended = failure(tiny, python("hoard = []\nwhile True: hoard.append(b'x' * 2**20)"))

    assert "memory" in f"{ended.error} {ended.stderr}".lower()
    assert run(tiny, f"kill -0 {bystander.pid} && echo alive") == "alive"


@pytest.mark.runtimes("container")
def test_a_kill_by_the_kernel_is_blamed_on_memory_only_in_that_container(tiny, neighbour, runtime):
    other = neighbour.commands.run("read; kill -9 $$", background=True, stdin=True)

    # The guest counts only what processes hold, so the kernel comes first.
    hog = python(f"b'x' * ({MEMORY_MIB * 3 // 4} << 20)")
    ended = failure(tiny, f"head -c {MEMORY_MIB // 2}M /dev/zero > /dev/shm/ballast; {hog}")
    other.send_stdin("\n")
    with pytest.raises(CommandExitException) as caught:
        other.wait()

    assert "memory" in f"{ended.error} {ended.stderr}"
    assert "memory" not in f"{caught.value.error} {caught.value.stderr}"


def test_most_of_the_memory_can_be_used(tiny, runtime):
    wanted = MEMORY_MIB * 2 // 3
    source = f"import time; held = b'x' * ({wanted} << 20); time.sleep(0.5); print(len(held) >> 20)"
    assert run(tiny, python(source)) == str(wanted)


@pytest.mark.parametrize(
    "bomb",
    [
        python("import os\nwhile True:\n  try: os.fork()\n  except OSError: pass"),
        "bomb() { bomb | bomb & }; bomb; sleep 600",
    ],
    ids=["spinning", "orphaning"],
)
def test_a_fork_bomb_is_killed_and_the_next_command_works(tiny, neighbour, runtime, bomb):
    ended = failure(tiny, bomb, timeout=150)

    assert "process" in f"{ended.error} {ended.stderr}".lower()
    assert run(tiny, "echo next") == "next"
    wait_until(lambda: int(run(tiny, "pgrep -c -u user || true")) <= 1, "the bomb's end")


def test_a_full_disk_refuses_writes_until_files_are_deleted(tiny, neighbour, runtime):
    size_mib = int(run(tiny, "df --output=size -m / | tail -1"))
    assert DISK_MIB * 0.7 <= size_mib <= DISK_MIB

    ended = failure(tiny, "dd if=/dev/zero of=big bs=1M")

    assert "No space left on device" in ended.stderr
    assert DISK_MIB * 0.6 <= int(run(tiny, "stat -c %s big")) / 2**20 <= DISK_MIB
    assert run(neighbour, "echo room > file && cat file") == "room"
    assert run(tiny, "rm big && echo again > file && cat file") == "again"


@pytest.mark.runtimes("gvisor")
def test_a_sandbox_that_the_host_kills_for_memory_ends_as_oom(cluster, tiny, runtime):
    # With the cgroup's margin taken away, the hog is sure to outrun the guest.
    cgroup_file(cluster, "memory.max", "memory.limit_in_bytes").write_text("96M")

    tiny.commands.run(
        python("input(); b'x' * (200 << 20)"), background=True, stdin=True
    ).send_stdin("\n")

    wait_until(lambda: tiny.sandbox_id not in cluster.sandbox_ids(), "the sandbox's end")
    ended = cluster.api.get("/v2/sandboxes", params={"state": "ended"}).json()
    assert [s["endReason"] for s in ended if s["sandboxID"] == tiny.sandbox_id] == ["oom"]


def test_cpu_time_is_capped(cluster, tiny, runtime):
    quota = cgroup_file(cluster, "cpu.max", "cpu.cfs_quota_us")
    assert quota.read_text().split()[0] == "100000"
    assert (quota.parent / "cgroup.procs").read_text()


@pytest.mark.runtimes("gvisor", "microvm")
def test_nproc_and_free_tell_the_truth(tiny, runtime):
    assert run(tiny, "nproc") == "1"
    total_mib = int(run(tiny, "free -m | awk '/^Mem:/ { print $2 }'"))
    assert MEMORY_MIB * 0.75 <= total_mib <= MEMORY_MIB


# Users and isolation


@pytest.mark.sanitize
def test_sudo_works_for_the_default_user(sandbox, runtime):
    assert run(sandbox, "id -un; sudo id -un; sudo -u nobody id -un").split() == [
        "user",
        "root",
        "nobody",
    ]
    assert run(sandbox, "echo piped | sudo tee /etc/note >/dev/null; cat /etc/note") == "piped"
    assert failure(sandbox, "sudo sh -c 'exit 7'").exit_code == 7
    assert "Permission denied" in failure(sandbox, "echo x >> /etc/note").stderr


def test_root_inside_sees_neither_the_host_nor_a_neighbour(sandbox, neighbour, runtime, tmp_path):
    word = secrets.token_hex(8)
    run(neighbour, f"touch /tmp/{word} /dev/shm/{word} && rm /etc/issue", user="root")
    neighbour.commands.run(f"exec -a {word} sleep 600", background=True)

    with subprocess.Popen([word, "600"], executable="sleep") as on_host:
        listed = run(sandbox, "ps -eo args", user="root")
        on_host.kill()

    assert "paddock-guest" in listed
    assert word not in listed
    assert word not in run(sandbox, "ls /tmp /dev/shm", user="root")
    assert run(sandbox, f"test ! -e {tmp_path} && ls /etc/issue", user="root") == "/etc/issue"
    assert "Read-only" in failure(sandbox, "rm /.paddock/paddock-guest", user="root").stderr


def test_no_process_of_a_sandbox_is_root_on_the_host(cluster, sandbox, runtime):
    sandbox.commands.run("sleep 600", user="root", background=True)
    pids = cgroup_file(cluster, "pids.max").with_name("cgroup.procs").read_text().split()
    users = {user for pid in pids for user in processes.status(int(pid)).get("Uid", [])}
    assert users
    assert "0" not in users


@pytest.mark.runtimes("container")
def test_a_container_is_filtered_and_has_few_capabilities(sandbox, runtime):
    lines = run(sandbox, "cat /proc/self/status", user="root").splitlines()
    status = dict(line.split(":\t", 1) for line in lines)

    assert status["Seccomp"] == "2"
    assert int(status["CapBnd"], 16).bit_count() == 11
    assert "not permitted" in failure(sandbox, "unshare --user true", user="root").stderr
    assert run(sandbox, "find /dev -type b", user="root") == ""


# Saving


@pytest.mark.sanitize
def test_a_pause_keeps_processes_listeners_and_files(api, tiny, runtime):
    start_counter(tiny)
    pid, _ = count(tiny)

    for cycle in (2, 3):
        run(tiny, f"rm -f cycle-*; echo {cycle} > cycle-{cycle}")
        post(api, tiny, "pause", 204)
        post(api, tiny, "connect", 201, timeout=300)

        assert count(tiny) == (pid, cycle)
        assert run(tiny, "cat cycle-*") == str(cycle)


@pytest.mark.runtimes("container")
def test_a_frozen_container_has_its_files_on_the_disk(cluster, api, tiny, runtime):
    text = secrets.token_hex(16)
    run(tiny, f"echo {text} > file")

    post(api, tiny, "pause", 204)

    (instance,) = cluster.instances()
    is_written = text.encode() in (instance / "disk.img").read_bytes()
    assert is_written


def test_files_do_not_count_as_memory_after_a_pause(api, tiny, runtime):
    run(tiny, f"head -c {DISK_MIB * 2 // 3}M /dev/urandom > big")
    post(api, tiny, "pause", 204)
    post(api, tiny, "connect", 201, timeout=300)

    source = f"import time; held = b'x' * ({MEMORY_MIB * 2 // 3} << 20); time.sleep(0.5); print(1)"
    assert run(tiny, python(source)) == "1"


@pytest.mark.sanitize
def test_a_disk_only_snapshot_keeps_every_kind_of_file(api, tiny, create_sandbox, runtime):
    run(tiny, "set -e" + AWKWARD_FILES, user="root")
    files = run(tiny, DESCRIBE_FILES, user="root")
    start_counter(tiny)

    snapshot = post(api, tiny, "snapshots", 201, memory=False)
    copy = create_sandbox(snapshot["snapshotID"])

    assert files.endswith("text\nend\nonly\nremoved\nb'red'")
    assert run(copy, DESCRIBE_FILES, user="root") == files
    assert run(copy, "pgrep -c python3 || true") == "0"
    assert count(tiny)[1] == 1


@pytest.mark.runtimes("gvisor")
def test_a_disk_that_could_not_be_unpacked_is_not_packed(api, tiny, runtime):
    def dig(length):
        """Makes a folder whose path has that many bytes."""
        names = ["d" * 203] * 19 + ["d" * 200, "d" * (length - 4082)]
        run(tiny, f"mkdir -p /tmp/{'/'.join(names)}")

    dig(4094)
    post(api, tiny, "pause", 204, memory=False)
    post(api, tiny, "connect", 201, timeout=300)
    dig(4200)

    assert "cannot be saved" in post(api, tiny, "pause", 500, memory=False)["message"]
    assert run(tiny, "find /tmp/d* | wc -l") == "22"


@pytest.mark.parametrize("dropped_at", ["pause", "resume"])
def test_without_memory_a_resume_is_a_new_boot(api, tiny, runtime, dropped_at):
    start_counter(tiny)
    run(tiny, "echo kept > file; touch /dev/shm/gone")
    boot_id = run(tiny, "cat /proc/sys/kernel/random/boot_id")

    post(api, tiny, "pause", 204, memory=dropped_at != "pause")
    post(api, tiny, "connect", 201, timeout=300, memory=False)

    assert run(tiny, "cat file; ls /dev/shm; pgrep -c python3 || true").split() == ["kept", "0"]
    assert run(tiny, "cat /proc/sys/kernel/random/boot_id") != boot_id


@pytest.mark.runtimes("gvisor", "microvm")
def test_forks_begin_alike_and_diverge(api, tiny, runtime):
    start_counter(tiny)
    pid, _ = count(tiny)
    run(tiny, "echo parent > file")

    replies = post(api, tiny, "fork", 201, count=2, timeout=300)
    family = [tiny, *(Sandbox.connect(reply["sandbox"]["sandboxID"]) for reply in replies)]

    for index, member in enumerate(family):
        assert count(member) == (pid, 2)
        assert run(member, f"echo {index} >> file; cat file").split() == ["parent", str(index)]
        before = time.time()
        assert before - 1 <= float(run(member, "date +%s.%N")) <= time.time() + 1
    assert len({run(member, "head -c 16 /dev/urandom | base64") for member in family}) == 3


@pytest.mark.runtimes("container")
def test_a_container_refuses_to_save_memory_by_name(api, sandbox, runtime):
    response = api.post(f"/sandboxes/{sandbox.sandbox_id}/snapshots", json={"memory": True})

    assert response.is_error
    assert "container" in response.text
    assert "memory" in response.text
    assert run(sandbox, "echo running") == "running"


def test_a_process_with_children_can_start_a_session(sandbox, runtime):
    """gVisor deadlocks on this if the process's group is an orphaned one."""
    script = "(sleep 300 & exec setsid echo detached) & wait"
    assert sandbox.commands.run(script, timeout=20).stdout == "detached\n"
    assert sandbox.commands.run(f"sudo bash -c '{script}'", timeout=20).stdout == "detached\n"
