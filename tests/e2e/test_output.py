"""Output arrives byte for byte, or the reader is told what was cut."""

import hashlib
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from harness.envd import output, shell

START = "/process.Process/Start"
ENDED_WELL = [{"end": {"exitCode": 0, "exited": True, "status": "exit status 0"}}, {"closed": {}}]


def noise_script(size):
    program = f"import random, sys; sys.stdout.buffer.write(random.Random(1).randbytes({size}))"
    return f"python3 -c '{program}'"


def noise(size):
    return random.Random(1).randbytes(size)


def digest(data):
    return len(data), hashlib.sha256(data).hexdigest()


def take(pieces, size):
    """At least `size` bytes."""
    taken = bytearray()
    while len(taken) < size:
        taken += next(pieces)
    return taken


def take_output(events, size):
    return take((output([event]) for event in events), size)


def test_quick_commands(envd, runtime):
    def check(n):
        events = envd.run(rf"printf '{n}\n\000\377 no newline'; printf {n} >&2")
        assert output(events) == b"%d\n\0\xff no newline" % n
        assert output(events, "stderr") == b"%d" % n
        assert "start" in events[0]
        assert events[-2:] == ENDED_WELL

    # The path is the same on every runtime, but starting a process costs far less on this one.
    count = 1000 if runtime == "container" else 100
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(count)))


@pytest.mark.sanitize
def test_fifty_megabytes_of_binary_output(envd, runtime):
    events = envd.run(noise_script(50_000_000))
    assert digest(output(events)) == digest(noise(50_000_000))
    assert output(events, "stderr") == b""
    assert events[-2:] == ENDED_WELL


@pytest.mark.sanitize
def test_a_stalled_reader_blocks_no_other_and_is_told_what_it_missed(sandbox, envd):
    size = 40_000_000
    script = f"until [ -e /tmp/go ]; do sleep 0.02; done; {noise_script(size)}"
    with envd.stream(START, shell(script)) as stalled:
        selector = {"process": next(stalled)["start"]}
        with envd.stream("/process.Process/Connect", selector) as quick:
            next(quick)
            sandbox.files.write("/tmp/go", "")
            assert digest(output(quick)) == digest(noise(size))

        whole, at, cuts = noise(size), 0, 0
        for event in stalled:
            if notice := output([event], "stderr"):
                at += int(
                    re.fullmatch(rb"\[paddock: (\d+) bytes of stdout were cut\]\n", notice)[1]
                )
                cuts += 1
            data = output([event])
            assert data == whole[at : at + len(data)]
            at += len(data)
        assert (at, cuts > 0) == (size, True)


@pytest.mark.sanitize
def test_streams_are_exact_across_kill_9_of_node_agent_and_database(private_cluster, sandbox, envd):
    size = 60_000_000
    sandbox.commands.run(f"{noise_script(size)} > /tmp/noise")
    with (
        envd.stream(START, shell("cat /tmp/noise")) as events,
        envd.http.stream("GET", "/files", params={"path": "/tmp/noise"}) as download,
    ):
        chunks, printed, downloaded = download.iter_raw(), b"", b""
        for service in ("node", "postgres", "node"):
            printed += take_output(events, 10_000_000)
            downloaded += take(chunks, 10_000_000)
            private_cluster.kill(service)
        rest = list(events)
        assert digest(printed + output(rest)) == digest(noise(size))
        assert output(rest, "stderr") == b""
        assert rest[-2:] == ENDED_WELL
        assert digest(downloaded + b"".join(chunks)) == digest(noise(size))


@pytest.mark.runtimes("gvisor")
def test_a_stream_is_exact_across_a_snapshot(sandbox, envd, runtime):
    size = 30_000_000
    with envd.stream(START, shell(noise_script(size))) as events:
        printed = take_output(events, 1_000_000)
        snapshot = sandbox.create_snapshot()
        rest = list(events)
    sandbox.delete_snapshot(snapshot.snapshot_id)
    assert digest(printed + output(rest)) == digest(noise(size))
    assert rest[-2:] == ENDED_WELL


@pytest.mark.sanitize
def test_a_reader_that_hangs_up_neither_kills_nor_holds_the_command(sandbox, envd):
    with envd.stream(START, shell("seq 5000000 && touch /tmp/done")) as events:
        next(events)
        assert take_output(events, 2).startswith(b"1\n")
    wait_until(lambda: sandbox.files.exists("/tmp/done"), "the command to run on")
