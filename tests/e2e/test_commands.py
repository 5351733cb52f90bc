"""Commands and terminals through the Python SDK."""

import asyncio

import pytest
from e2b import (
    AsyncSandbox,
    AuthenticationException,
    CommandExitException,
    InvalidArgumentException,
    NotFoundException,
    PtySize,
    SandboxException,
    TimeoutException,
)
from e2b.exceptions import SandboxNotRunningException

from harness import wait_until

pytestmark = pytest.mark.sanitize

# Three generations, one of them in a session of its own, and the last holds a port.
SERVER = "import socket; server = socket.create_server(('', 8123)); server.accept()"
TREE = f'(setsid python3 -Sc "{SERVER}" & wait) & wait'


def listens(sandbox):
    return ":8123" in sandbox.commands.run("ss -ltn").stdout


def test_output_exit_code_user_folder_and_environment(create_sandbox):
    sandbox = create_sandbox(envs={"A": "sandbox", "B": "it's $B\n"})
    run = sandbox.commands.run

    with pytest.raises(CommandExitException) as failure:
        run("echo out; printf 'é' >&2; exit 3")
    assert (failure.value.exit_code, failure.value.error) == (3, "exit status 3")
    assert (failure.value.stdout, failure.value.stderr) == ("out\n", "é")

    assert run("whoami; pwd").stdout == "user\n/home/user\n"
    assert run("whoami; pwd", user="root").stdout == "root\n/root\n"
    assert run("pwd", cwd="/tmp").stdout == "/tmp\n"
    assert run('printf %s "$A $B"', envs={"A": "own"}).stdout == "own it's $B\n"
    template_id = sandbox.get_info().template_id
    told = run("echo $A $E2B_SANDBOX $E2B_SANDBOX_ID $E2B_TEMPLATE_ID").stdout.split()
    assert told == ["sandbox", "true", sandbox.sandbox_id, template_id]
    assert run("cat").stdout == ""


def test_each_mistake_has_its_exception(sandbox):
    with pytest.raises(AuthenticationException, match="invalid username: 'nobody-here'"):
        sandbox.commands.run("true", user="nobody-here")
    with pytest.raises(InvalidArgumentException, match="/missing"):
        sandbox.commands.run("true", cwd="/missing")
    with pytest.raises(InvalidArgumentException, match="A=B"):
        sandbox.commands.run("true", envs={"A=B": "c"})
    with pytest.raises(NotFoundException):
        sandbox.commands.connect(999999)
    with pytest.raises(NotFoundException):
        sandbox.commands.send_stdin(999999, "x")
    with pytest.raises(NotFoundException):
        sandbox.commands.stream_input(999999, ["x"])
    with pytest.raises(SandboxException, match=r"input|stdin"):
        sandbox.commands.run("sleep 300", background=True).send_stdin("x")
    assert sandbox.commands.kill(999999) is False


def test_a_background_command_is_listed_fed_and_followed_again(sandbox):
    first = sandbox.commands.run("cat", background=True, stdin=True, envs={"K": "v"}, cwd="/tmp")
    first.disconnect()
    [listed] = sandbox.commands.list()
    assert (listed.pid, listed.cmd, listed.args) == (first.pid, "/bin/bash", ["-l", "-c", "cat"])
    assert (listed.envs, listed.cwd) == ({"K": "v"}, "/tmp")

    second = sandbox.commands.connect(first.pid)
    second.send_stdin("one\n")
    second.send_stdin("")
    sandbox.commands.stream_input(first.pid, (f"{n}\n" for n in range(500)))
    second.close_stdin()
    assert second.wait().stdout == "one\n" + "".join(f"{n}\n" for n in range(500))
    assert sandbox.commands.list() == []


def test_large_input_waits_for_a_slow_reader(sandbox):
    handle = sandbox.commands.run("sleep 0.3; wc -c", background=True, stdin=True)
    handle.send_stdin(bytes(range(256)) * 20000)
    handle.close_stdin()
    assert handle.wait().stdout == "5120000\n"


def test_a_child_left_behind_does_not_hold_the_command_and_can_still_write(sandbox, runtime):
    child = "until [ -e /tmp/go ]; do sleep 0.02; done; seq 500000 && touch /tmp/wrote; sleep 300"
    assert sandbox.commands.run(f"({child}) & echo ok").stdout == "ok\n"
    sandbox.files.write("/tmp/go", "")
    wait_until(lambda: sandbox.files.exists("/tmp/wrote"), "the child's output to be taken")


def test_a_kill_takes_the_whole_tree(sandbox, runtime):
    handle = sandbox.commands.run(TREE, background=True)
    wait_until(lambda: listens(sandbox), "the server")
    assert handle.kill()
    assert not listens(sandbox)
    with pytest.raises(CommandExitException) as failure:
        handle.wait()
    assert (failure.value.exit_code, failure.value.error) == (-1, "signal: killed")


def test_a_timeout_takes_the_whole_tree(sandbox):
    with pytest.raises(TimeoutException):
        sandbox.commands.run("sh -c 'setsid sleep 301 & wait' & wait", timeout=1)
    wait_until(lambda: "sleep 301" not in sandbox.commands.run("ps -eo args").stdout, "its end")


def test_a_finished_command_still_gives_its_exit_code_and_recent_output(sandbox):
    def finished(script):
        handle = sandbox.commands.run(script, background=True)
        handle.disconnect()
        wait_until(lambda: not sandbox.commands.list(), "the command's end")
        return sandbox.commands.connect(handle.pid)

    with pytest.raises(CommandExitException) as failure:
        finished("echo out; echo err >&2; exit 7").wait()
    assert (failure.value.exit_code, failure.value.stdout) == (7, "out\n")
    assert failure.value.stderr == "err\n"

    whole = "".join(f"{n}\n" for n in range(1, 1000001))
    result = finished("seq 1000000").wait()
    cut = len(whole) - len(result.stdout)
    assert 0 < cut < len(whole)
    assert result.stdout == whole[cut:]
    assert result.stderr == f"[paddock: {cut} bytes of stdout were cut]\n"


def test_a_terminal_has_a_size_that_can_change(sandbox, runtime):
    terminal = sandbox.pty.create(PtySize(rows=24, cols=80), envs={"K": "v"})
    shown = bytearray()
    # At a prompt, readline could write the old size back.
    line = b"echo $K $(stty size) $(tty); touch /tmp/asked; read; stty size; exit 0\n"
    sandbox.pty.send_stdin(terminal.pid, line)
    wait_until(lambda: sandbox.files.exists("/tmp/asked"), "the first answer")
    sandbox.pty.resize(terminal.pid, PtySize(rows=50, cols=132))
    with pytest.raises(InvalidArgumentException):
        sandbox.commands.close_stdin(terminal.pid)
    sandbox.pty.stream_input(terminal.pid, [b"go on", b"\n"])
    terminal.wait(on_pty=shown.extend)
    assert b"v 24 80 /dev/pts/" in shown
    assert b"50 132" in shown


@pytest.mark.parametrize("end", ["kill", "pause"])
def test_a_sandbox_that_stops_under_a_command_is_reported_as_such(sandbox, end):
    handle = sandbox.commands.run("sleep 300", background=True)
    getattr(sandbox, end)()
    with pytest.raises(SandboxNotRunningException):
        handle.wait()
    assert sandbox.is_running() is False
    with pytest.raises(SandboxNotRunningException):
        sandbox.commands.run("true")
    with pytest.raises(SandboxNotRunningException):
        sandbox.files.read("/etc/passwd")
    with pytest.raises(SandboxNotRunningException):
        sandbox.files.list("/")


def test_a_call_wakes_a_sandbox_with_auto_resume_but_an_open_stream_does_not(create_sandbox):
    sandbox = create_sandbox(lifecycle={"on_timeout": "pause", "auto_resume": True})
    handle = sandbox.commands.run("sleep 300", background=True)
    sandbox.pause()
    with pytest.raises(SandboxNotRunningException):
        handle.wait()
    assert sandbox.get_info().state == "paused"
    assert [process.pid for process in sandbox.commands.list()] == [handle.pid]


def test_the_async_sdk(cluster):
    async def scenario():
        sandbox = await AsyncSandbox.create()
        results = await asyncio.gather(*(sandbox.commands.run(f"echo {n}") for n in range(20)))
        assert [result.stdout for result in results] == [f"{n}\n" for n in range(20)]

        # Each piece must arrive while the request that carries it is still open.
        echoed = asyncio.Queue()
        handle = await sandbox.commands.run(
            "cat", background=True, stdin=True, on_stdout=echoed.put_nowait
        )
        stream = sandbox.commands.stream_input(handle.pid)
        for word in ("one", "two"):
            await stream.send(word)
            assert await echoed.get() == word
        await stream.close()
        await handle.close_stdin()
        assert (await handle.wait()).stdout == "onetwo"

        shown = bytearray()
        terminal = await sandbox.pty.create(PtySize(rows=10, cols=40), shown.extend)
        await sandbox.pty.send_stdin(terminal.pid, b"stty size; exit\n")
        await terminal.wait()
        assert b"10 40" in shown

        with pytest.raises(TimeoutException):
            await sandbox.commands.run("sleep 300", timeout=0.2)

    asyncio.run(scenario())


def test_the_git_helpers(sandbox):
    git, work, copy = sandbox.git, "/home/user/work", "/home/user/copy"
    git.configure_user("Test", "test@example.test")
    git.init("/home/user/origin.git", bare=True, initial_branch="main")
    git.init(work, initial_branch="main")
    sandbox.files.write(f"{work}/a file", "first")
    assert [file.status for file in git.status(work).file_status] == ["untracked"]
    git.add(work)
    git.commit(work, "It's the first")
    git.remote_add(work, "origin", "/home/user/origin.git")
    git.push(work, remote="origin", branch="main")
    git.clone("/home/user/origin.git", copy)
    git.create_branch(copy, "topic")
    assert git.branches(copy).current_branch == "topic"
    assert git.status(copy).is_clean
    assert sandbox.files.read(f"{copy}/a file") == "first"
