"""The verbs of `paddock` that carry bytes: exec, shell, cp and forward."""

import base64
import fcntl
import json
import os
import random
import signal
import socket
import stat
import struct
import subprocess
import termios
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from harness import wait_until

NOISE = random.Random(1).randbytes(2 << 20)


@pytest.fixture
def box(cluster):
    return cluster.create()["sandboxID"]


@pytest.fixture
def spawn(cluster):
    """Starts `paddock` with pipes, and ends it after the test."""
    with ExitStack() as cleanup:

        def start(*arguments, **options):
            pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
            # A signal that is ignored is not passed on, and background jobs ignore SIGINT.
            command = ["env", "--default-signal", cluster.bin / "paddock", *arguments]
            process = subprocess.Popen(command, env=cluster.env, bufsize=0, **pipes | options)
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
            return process

        yield start


def outcome(done):
    return done.returncode, done.stdout, done.stderr


def is_running(cluster, box, program):
    return cluster.cli("exec", box, "pgrep", "-x", program).returncode == 0


@pytest.mark.sanitize
def test_exec_is_like_running_it_here(cluster, box):
    def run(*arguments):
        return outcome(cluster.cli("exec", box, *arguments))

    assert run("printf out; echo err >&2; exit 7") == (7, "out", "err\n")
    words = ["two words", "it's", "$HOME", "", "--json", "*", "a\nb"]
    assert run("printf", "[%s]", *words) == (0, "".join(f"[{word}]" for word in words), "")
    assert run("--", "sh", "-c", "exit 3")[0] == 3
    assert run("-u", "root", "-w", "/tmp", "-e", "A=b", "echo $USER $PWD $A")[1] == "root /tmp b\n"
    assert run("kill -KILL $$") == (137, "", "")
    assert run("nosuch")[0] == 127
    assert run("--timeout", "1", "sleep 100")[0] == 124


def test_exec_that_cannot_run(cluster, box):
    for arguments in ["nosuch", "true"], [box, "-u", "nosuch", "true"], [box, "-w", "/nosuch", ":"]:
        done = cluster.cli("exec", *arguments)
        assert (done.returncode, done.stdout) == (125, "")
        assert "nosuch" in done.stderr


@pytest.mark.sanitize
def test_exec_passes_stdin(cluster, box):
    def run(*arguments):
        return outcome(cluster.cli("exec", box, *arguments, input=NOISE, text=False))

    assert run("cat") == (0, NOISE, b"")
    assert run("head -c 5") == (0, NOISE[:5], b"")
    assert run("exec <&-; sleep 0.2; echo done") == (0, b"done\n", b"")
    assert run("--no-stdin", "cat") == (0, b"", b"")


def test_exec_streams_both_ways(spawn, box):
    process = spawn("exec", box, "while read -r line; do echo got $line; done")
    for line in b"one\n", b"two\n":
        process.stdin.write(line)
        assert process.stdout.readline() == b"got " + line
    process.stdin.close()
    assert process.wait() == 0


def test_stdin_is_not_a_call_per_chunk(cluster, box):
    assert cluster.cli("exec", box, "wc -c", input=NOISE, text=False).stdout == b"2097152\n"
    assert 1 <= cluster.cli("logs", box).stdout.count("command.input") < 10


def test_exec_as_json(cluster, box):
    done = cluster.cli("exec", "--json", box, r"printf 'a\xff\0'; echo ü >&2; exit 4")
    result = json.loads(done.stdout)
    assert base64.b64decode(result.pop("stdoutBase64")) == b"a\xff\0"
    assert result == {"exitCode": 4, "stdout": "a\ufffd\0", "stderr": "ü\n"}
    assert done.returncode == 4


@pytest.mark.sanitize
def test_exec_forwards_ctrl_c(spawn, box):
    def interrupted(script):
        process = spawn("exec", box, script)
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(signal.SIGINT)
        return process.stdout.read(), process.wait()

    assert interrupted("trap 'echo caught; exit 9' INT; echo ready; read") == (b"caught\n", 9)
    assert interrupted("echo ready; read") == (b"", 130)


def test_repeated_ctrl_c_kills_a_command_that_goes_on(cluster, spawn, box):
    process = spawn("exec", box, "trap '' INT; echo ready; exec sleep 1000")
    assert process.stdout.readline() == b"ready\n"
    wait_until(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None, "its end")
    assert process.returncode in (130, -signal.SIGINT)  # the same to a shell
    wait_until(lambda: not is_running(cluster, box, "sleep"), "the command's end")


def test_a_command_ends_when_nobody_reads_it(cluster, spawn, box):
    process = spawn("exec", box, "yes")
    assert process.stdout.read(2) == b"y\n"
    process.stdout.close()
    assert (process.wait(), process.stderr.read()) == (141, b"")
    wait_until(lambda: not is_running(cluster, box, "yes"), "the command's end")


def test_exec_says_when_its_sandbox_is_killed(cluster, spawn, box):
    process = spawn("exec", box, "echo ready; sleep 1000")
    assert process.stdout.readline() == b"ready\n"
    cluster.cli("kill", box)
    assert process.wait() == 125
    assert b"killed" in process.stderr.read()


@pytest.mark.sanitize
def test_a_shell_ends_with_its_input_though_another_reader_used_that_up(spawn, box):
    process = spawn("shell", box)
    output, _ = process.communicate(b"cat; echo $((6 * 7))\n", timeout=60)
    assert (process.returncode, b"42" in output) == (0, True)


def test_shell_is_a_terminal(spawn, box):
    def resize(rows, columns):
        fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def expect(text):
        seen = b""
        while text not in seen:
            seen += os.read(ours, 1)

    ours, theirs = os.openpty()
    resize(30, 100)
    cooked = termios.tcgetattr(theirs)
    process = spawn(
        "shell",
        box,
        **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    expect(b"$ ")
    os.write(ours, b"stty size\r")
    expect(b"30 100")
    resize(40, 120)
    os.write(ours, b"until stty size | grep '^40 '; do sleep 0.1; done\r")
    expect(b"40 120")

    os.write(ours, b"sh -c 'echo $((6 * 7))nd; exec sleep 1000'\r")
    expect(b"42nd")
    os.write(ours, b"\x03")
    expect(b"$ ")
    os.write(ours, b"exit 5\r")
    assert process.wait() == 5
    assert termios.tcgetattr(theirs) == cooked
    os.close(ours)
    os.close(theirs)


@pytest.fixture
def cp(cluster, tmp_path):
    """Runs `paddock cp` in tmp_path."""
    return lambda *arguments, **options: cluster.cli("cp", *arguments, cwd=tmp_path, **options)


def contents(folder):
    def describe(path):
        if path.is_symlink():
            return path.readlink()
        return path.stat().st_mode, path.is_file() and path.read_bytes()

    return {path.relative_to(folder): describe(path) for path in folder.rglob("*")}


@pytest.mark.sanitize
def test_cp_of_files(cluster, box, cp, tmp_path):
    (tmp_path / "a:b c").write_bytes(NOISE)
    (tmp_path / "tool").write_text("#!/bin/sh\necho ran")
    (tmp_path / "tool").chmod(0o755)
    assert outcome(cp("./a:b c", f"{box}:/tmp")) == (0, "", "")
    assert json.loads(cp("--json", "tool", f"{box}:bin/").stdout)["destination"] == "bin/tool"
    assert cluster.cli("exec", box, "~/bin/tool").stdout == "ran\n"

    assert outcome(cp(f"{box}:/tmp/a:b c", "back")) == (0, "", "")
    assert (tmp_path / "back").read_bytes() == NOISE
    cp(f"{box}:bin/tool", "new/")
    assert stat.S_IMODE((tmp_path / "new/tool").stat().st_mode) == 0o755
    for text in "piped", "":
        cp("-", f"{box}:note", input=text)
        assert outcome(cp(f"{box}:note", "-")) == (0, text, "")

    before = contents(tmp_path)
    for arguments in [f"{box}:nosuch", "back"], ["nosuch", f"{box}:"]:
        done = cp(*arguments)
        assert done.returncode == 1
        assert "nosuch" in done.stderr
    assert contents(tmp_path) == before


@pytest.mark.sanitize
def test_cp_of_folders(cluster, box, cp, tmp_path):
    project = tmp_path / "project"
    (project / "empty").mkdir(parents=True)
    (project / ("long" * 50)).mkdir()
    (project / ("long" * 50) / "link").symlink_to("../-rf")
    (project / "-rf").write_bytes(NOISE[:300_001])
    (project / os.fsdecode(b"line\nbreak \xff \xc3\xbc")).write_text("")
    (project / "run").touch(0o755)
    with (project / "holes").open("wb") as holes:
        holes.seek(1 << 17)
        holes.write(b"middle")
        holes.truncate(2 << 17)

    assert outcome(cp("project", f"{box}:/workspace")) == (0, "", "")
    assert cluster.cli("exec", box, "stat -c %U /workspace/project/run").stdout == "user\n"
    assert outcome(cp(f"{box}:/workspace/project", "back")) == (0, "", "")
    assert contents(tmp_path / "back") == contents(project)

    # Again over what is there, and the contents alone.
    (project / "run").write_text("changed")
    assert outcome(cp("project/.", f"{box}:/workspace/project")) == (0, "", "")
    assert outcome(cp(f"{box}:/workspace/project/.", "back")) == (0, "", "")
    assert contents(tmp_path / "back") == contents(project)

    refused = cp("project/.", f"{box}:/etc")
    assert refused.returncode == 1
    assert "Permission denied" in refused.stderr


def test_cp_names_what_it_leaves_out(cluster, box, cp, tmp_path):
    script = "mkdir d; cd d; echo hi >file; ln file twin; ln -s ../up $'out\\e[2J'; mkfifo pipe"
    cluster.cli("exec", box, script, check=True)
    done = cp(f"{box}:d", "safe")
    assert done.returncode == 1
    assert "./pipe" in done.stderr
    assert r"./out\x1b[2J" in done.stderr
    assert {path.name: path.read_text() for path in (tmp_path / "safe").iterdir()} == {
        "file": "hi\n",
        "twin": "hi\n",
    }
    cp("--all-links", f"{box}:d", "all")
    assert str((tmp_path / "all/out\x1b[2J").readlink()) == "../up"


ECHO_SERVER = """
import socketserver
class Echo(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"hello\\n")
        while data := self.rfile.read1():
            self.wfile.write(data)
        self.wfile.write(b"bye\\n")
server = socketserver.ThreadingTCPServer(("127.0.0.1", 7000), Echo)
print("listening", flush=True)
server.serve_forever()
"""


@pytest.mark.sanitize
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_forward(cluster, spawn, box, scheme):
    def echoed(data):
        with socket.create_connection(("127.0.0.1", ports["7000"])) as peer:
            replies = peer.makefile("rb")
            assert replies.readline() == b"hello\n"
            pool.submit(lambda: (peer.sendall(data), peer.shutdown(socket.SHUT_WR)))
            return replies.read()

    assert spawn("exec", box, "python3", "-c", ECHO_SERVER).stdout.readline() == b"listening\n"
    url = f"{scheme}://127.0.0.1:{cluster.port + (scheme == 'https')}"
    server = ["--url", url, "--api-key", cluster.key, "--ca-file", cluster.dir / "tls/ca.pem"]
    forward = spawn("forward", box, "0:7000", "0:7001", *server)
    lines = [forward.stdout.readline().decode().split() for _ in range(2)]
    ports = {remote.split(":")[1]: int(local.split(":")[1]) for local, _, remote in lines}

    with socket.create_connection(("127.0.0.1", ports["7001"])) as peer:
        assert peer.recv(1) == b""
    assert b"port 7001" in forward.stderr.readline()

    messages = [NOISE, b"short", b""]
    with ThreadPoolExecutor(2 * len(messages)) as pool:
        assert list(pool.map(echoed, messages)) == [message + b"bye\n" for message in messages]
