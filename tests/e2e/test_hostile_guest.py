"""The real API and node before a guest that lies, floods and stalls: hostile_guest.py."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest
from e2b import BuildException, Template

from harness import Cluster, Envd, processes, wait_until
from harness.envd import frame, shell

pytestmark = pytest.mark.sanitize

STAT, LIST = "/filesystem.Filesystem/Stat", "/filesystem.Filesystem/ListDir"
START = "/process.Process/Start"


@pytest.fixture(scope="module")
def shared_cluster(cluster_site):
    with Cluster(*cluster_site(), "--runtime", "container") as cluster:
        # Our programs run the ones that lie beside them.
        programs = shutil.copytree(cluster.bin, cluster.home / "bin")
        shutil.copy(Path(__file__).with_name("hostile_guest.py"), programs / "paddock-guest")
        cluster.launcher = [str(programs / "paddock"), "up"]
        yield cluster.start()


@pytest.fixture
def guest(cluster):
    """A client for a new hostile sandbox, which no service may die of."""
    pids = {service: cluster.pid(service) for service in ("api", "scheduler", "node")}
    envd = Envd(cluster, cluster.create()["sandboxID"])
    envd.id = envd.headers["E2b-Sandbox-Id"]
    yield envd
    assert envd.http.post(STAT, json={"path": "/do/honest/"}).json()["entry"]["size"] == "7"
    assert {service: cluster.pid(service) for service in pids} == pids


def peak_mib(cluster, service):
    return int(processes.status(cluster.pid(service))["VmHWM"][0]) // 1024


# The call, the answer that it gets, and the status and words that the client must see.
LIES = [
    (STAT, "largest_frame", 200, '"size":"7"'),
    (STAT, "larger_frame", 413, "above the limit of 4194304"),
    (STAT, "boundless_frame", 413, "above the limit of 4194304"),
    (STAT, "garbage", 500, "malformed"),
    (STAT, "other_result", 500, "does not fit"),
    (STAT, "no_result", 500, "does not fit"),
    (STAT, "claims_to_be_gone", 500, "a lie"),
    (STAT, "long_fault", 500, '"internal"'),
    (LIST, "dense_list", 413, "too large"),
    (LIST, "endless_list", 413, "100000 entries"),
    (LIST, "endless_names", 413, "too large"),
]


def test_each_false_or_boundless_answer_is_refused(cluster, guest, is_sanitized):
    for call, answer, status, words in LIES:
        response = guest.http.post(call, json={"path": f"/do/{answer}/"})
        assert (response.status_code, words in response.text) == (status, True), response.text
        assert response.json()
        assert len(response.content) < 4096

    for answer in ("third_stream", "large_output"):
        assert "malformed output" in guest.run(f"/do/{answer}/")[-1]["closed"]["error"]["message"]
    for answer in ("longer_file", "empty_pieces"):
        with pytest.raises(httpx.RemoteProtocolError):
            guest.http.get("/files", params={"path": f"/do/{answer}/"})
    assert "16 MiB" in guest.http.post("/process.Process/List", json={}).json()["message"]
    assert "too large" in cluster.api.get(f"/sandboxes/{guest.id}/processes").json()["message"]

    # A sanitizer holds freed memory back.
    assert is_sanitized or (peak_mib(cluster, "api") < 200 and peak_mib(cluster, "node") < 50)


@pytest.mark.parametrize(
    ("size", "complaint"), [("largest", "lost track"), ("larger", "above the limit of 266240")]
)
def test_a_build_takes_frames_of_up_to_260_kib(cluster, size, complaint):
    """After a frame that is taken, the build goes on to find that no command runs."""
    template = Template().from_template("base").run_cmd(f"/do/{size}_frame_of_a_build/")
    with pytest.raises(BuildException, match=complaint):
        Template.build(template, size)


def test_endless_output_neither_outlasts_a_wait_nor_fills_its_answer(cluster, guest):
    result = cluster.mcp.call(
        "sandbox_exec", sandbox_id=guest.id, command="/do/endless_output/", wait_seconds=1
    )
    assert len(str(result)) < 100_000


def test_a_survey_that_never_pauses_does_not_outlast_a_kill(cluster):
    def node_ticks():
        stat = processes.read(cluster.pid("node"), "stat").rpartition(")")[2].split()
        return int(stat[11]) + int(stat[12])

    labels = {"lane": "hostile", "task_status": "finished", "kept_reason": "review"}
    sandbox_id = cluster.create(metadata=labels)["sandboxID"]
    before = node_ticks()
    with ThreadPoolExecutor() as pool:
        pool.submit(
            cluster.api.post,
            "/sandboxes/cleanup",
            json={"metadata": {"lane": "hostile"}, "apply": True},
        )
        wait_until(lambda: node_ticks() > before + 30, "the node to be flooded")
        assert cluster.api.delete(f"/sandboxes/{sandbox_id}").status_code == 204
    assert cluster.instances() == []


def test_its_log_is_rationed_and_then_forgets_the_oldest(cluster, guest):
    def lines(condition="true"):
        query = f"SELECT message FROM sandbox_events WHERE sandbox_id = %s AND {condition}"
        return [row["message"] for row in cluster.sql(query, guest.id)]

    cluster.sql(
        """INSERT INTO sandbox_events (tenant_id, region, sandbox_id, at, level, kind, message)
           SELECT tenant_id, region, id, now(), 'warn', 'oom', 'old' FROM sandboxes,
           generate_series(1, 1000) WHERE id = %s""",
        guest.id,
    )
    others = lines("kind <> 'oom'")
    wait_until(lambda: lines("strpos(message, 'too often') > 0"), "the log to be rationed", 90)

    claimed = lines("strpos(message, 'xxx') > 0")
    assert 20 <= len(claimed) < 30
    assert all(line.startswith("?[2J?x") and len(line) < 512 for line in claimed)
    assert len(lines("kind = 'oom'")) == 1000
    assert lines("kind <> 'oom'") == others != []


def test_stalled_streams_hold_only_so_many_pipes_and_others_still_flow(cluster, guest):
    def pipes():
        links = set()
        for descriptor in Path(f"/proc/{cluster.pid('node')}/fd").iterdir():
            with suppress(FileNotFoundError):
                links.add(os.readlink(descriptor))
        return sum(link.startswith("pipe:") for link in links)

    before, body = pipes(), frame(shell("/do/endless_output/"))
    with ExitStack() as held:
        for _ in range(100):
            held.enter_context(guest.begin_post(START, len(body))).sendall(body)
        wait_until(lambda: pipes() >= before + 56, "the streams to stall", 120)
        wait_until(lambda: processes.is_still([cluster.pid("node")], 0.3), "all to stall", 120)
        spare = 8
        assert pipes() <= before + 64 + spare
        assert guest.http.post(STAT, json={"path": "/do/largest_frame/"}).status_code == 200
    wait_until(lambda: pipes() <= before + spare, "the pipes to be closed")
