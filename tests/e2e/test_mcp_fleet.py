"""The fleet toolset, and what its tools give a model."""

import base64
import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Mcp, ToolError, wait_until
from harness.lifecycle import seconds

RESULT_LIMIT = 32 * 1024


@pytest.fixture
def tool(cluster):
    """Calls tools on one new sandbox."""
    sandbox_id = cluster.mcp.call("sandbox_create")["sandbox_id"]
    return lambda name, **arguments: cluster.mcp.call(name, sandbox_id=sandbox_id, **arguments)


def size_of(result):
    return len(json.dumps(result, ensure_ascii=False, separators=(",", ":")).encode())


@pytest.mark.sanitize
def test_arguments_as_models_send_them(cluster):
    made = cluster.mcp.call(
        "sandbox_create", ttlSeconds="600", template=None, metadata={"n": 1}, env='["A=b=c"]'
    )
    assert (made["metadata"], made["on_timeout"]) == ({"n": "1"}, "pause")
    ran = cluster.mcp.call("sandbox_exec", sandboxId=made["sandbox_id"], command="echo $A; exit 3")
    assert (ran["status"], ran["exit_code"], ran["stdout"]) == ("exited", 3, "b=c\n")
    again = cluster.mcp.call(
        "sandbox_exec_output", sandboxID=made["sandbox_id"], jobId=ran["job_id"]
    )
    assert again == ran


def test_a_blank_argument_is_absent(cluster):
    made = cluster.mcp.call("sandbox_create", name="", type="", runtime="", ttl_seconds="")
    listed = cluster.mcp.call("sandboxes_list", template="", created_by="", next_token="")
    assert [one["sandbox_id"] for one in listed["sandboxes"]] == [made["sandbox_id"]]
    file = {"sandbox_id": made["sandbox_id"], "path": "empty"}
    assert cluster.mcp.call("sandbox_files_write", **file, content="")["size"] == 0
    assert cluster.mcp.call("sandbox_files_read", **file, encoding="UTF-8")["encoding"] == "utf8"


def test_mistakes_are_results_that_name_the_cause(cluster, tool):
    for call, words in [
        (lambda: cluster.mcp.call("sandbox_create", template="nope"), "'nope' was not found"),
        (lambda: cluster.mcp.call("sandbox_create", ttl=5), "no argument 'ttl'.*ttl_seconds"),
        (lambda: cluster.mcp.call("sandbox_kill", sandbox_id="nope"), "'nope' was not found"),
        (lambda: tool("sandbox_exec"), "command is required"),
        (lambda: tool("sandbox_exec", command=["ls"]), "command must be a string"),
        (lambda: tool("sandbox_exec", command="env", env="URL=a%40b"), "env must be an object"),
        (lambda: tool("sandbox_exec_output", job_id="nope"), "not found. Use the id"),
        (lambda: tool("sandbox_exec", command="ls", cwd="/nope"), "/nope"),
        (lambda: tool("sandbox_exec_output", job_id="nope"), "nope"),
        (lambda: tool("sandbox_files_read", path="/nope"), "/nope"),
        (lambda: tool("sandbox_files_write", path="x", content="?", encoding="base64"), "base64"),
    ]:
        with pytest.raises(ToolError, match=words):
            call()


def test_a_long_command_is_followed_by_its_job_id(tool):
    command = "echo one; until [ -e /tmp/go ]; do sleep 0.05; done; echo two"
    started = tool("sandbox_exec", command=command, wait_seconds=0)
    assert (started["status"], started["exit_code"]) == ("running", None)
    tool("sandbox_files_write", path="/tmp/go", content="")
    rest = tool("sandbox_exec_output", job_id=started["job_id"], cursor=started["cursor"])
    assert (rest["exit_code"], started["stdout"] + rest["stdout"]) == (0, "one\ntwo\n")

    killed = tool("sandbox_exec", command="sleep 300", timeout_seconds=1)
    assert (killed["status"], killed["exit_code"]) == ("exited", 137)
    assert killed["killed_because"]


@pytest.mark.sanitize
def test_long_output_shows_both_ends_and_pages_exactly(tool):
    whole = "".join(f"é{n}\n" for n in range(1, 20001))
    ran = tool("sandbox_exec", command="seq -f é%g 20000; head -c 99999 /dev/urandom >&2")
    assert ran["truncated"]
    assert len(json.dumps(ran, ensure_ascii=False).encode()) < 32 * 1024
    head, left_out, tail = re.split(r"\n\[(\d+) bytes left out\]\n", ran["stdout"])
    assert whole.startswith(head)
    assert whole.endswith(tail)
    assert len((head + tail).encode()) + int(left_out) == len(whole.encode())

    page = ran
    while page["truncated"]:
        page = tool("sandbox_exec_output", job_id=ran["job_id"], cursor=page["cursor"])
        head += page["stdout"]
    assert head == whole


@pytest.mark.sanitize
@pytest.mark.parametrize("data", [b"", "€\r\n".encode() * 30000, bytes(range(256)) * 300], ids=len)
def test_files_come_back_exactly_in_pages(tool, data):
    tool(
        "sandbox_files_write",
        path="a/b",
        content=base64.b64encode(data).decode(),
        encoding="base64",
    )
    read, page = b"", {"next_offset": 0}
    while "next_offset" in page:
        page = tool("sandbox_files_read", path="/home/user/a/b", offset=page["next_offset"])
        content = page["content"]
        read += base64.b64decode(content) if page["encoding"] == "base64" else content.encode()
    assert read == data


@pytest.mark.sanitize
@pytest.mark.parametrize("size", [100, 200_000])
def test_an_image_comes_back_as_an_image(cluster, sandbox, size):
    png = b"\x89PNG\r\n\x1a\n" + bytes(size)
    sandbox.files.write("chart", png)
    sandbox.files.write("notes.gif", "GIF89a is an old format")
    target = {"sandbox_id": sandbox.sandbox_id, "path": "chart"}
    result = cluster.mcp.request("tools/call", name="sandbox_files_read", arguments=target)[
        "result"
    ]
    image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(png).decode()}
    assert result["content"][1] == image
    assert "structuredContent" not in result

    page = cluster.mcp.call("sandbox_files_read", **target, encoding="base64")
    assert png.startswith(base64.b64decode(page["content"]))
    assert cluster.mcp.call("sandbox_files_read", **target | {"path": "notes.gif"})["eof"]


@pytest.mark.sanitize
def test_a_large_folder_is_listed_in_pages(tool):
    tool("sandbox_exec", command="mkdir -p d/s; cd d; touch {1000..2199} s/$'\\xff'; ln -s s t")
    entries, page = [], {"next_offset": 0}
    while "next_offset" in page:
        page = tool("sandbox_files_list", path="d", recursive=True, offset=page["next_offset"])
        assert size_of(page) < RESULT_LIMIT
        entries += page["entries"]
    assert [entry["name"] for entry in entries] == [
        *map(str, range(1000, 2200)),
        "s",
        "\ufffd",
        "t",
    ]
    assert [entry["type"] for entry in entries[-3:]] == ["directory", "file", "symlink"]


def test_sandboxes_with_much_metadata_are_listed_in_short_pages(cluster):
    made = [
        cluster.create(type="small", metadata={"a": "x" * 12000})["sandboxID"] for _ in range(3)
    ]
    first = cluster.mcp.call("sandboxes_list")
    assert size_of(first) < RESULT_LIMIT
    second = cluster.mcp.call("sandboxes_list", next_token=first["next_token"])
    assert [one["sandbox_id"] for one in first["sandboxes"] + second["sandboxes"]] == made[::-1]
    assert "next_token" not in second


@pytest.mark.sanitize
def test_a_command_takes_input_and_signals(tool):
    assert tool("sandbox_exec", command="wc -c", stdin="é" * 16384)["stdout"] == "32768\n"
    assert tool("sandbox_exec", command="true", stdin="unread")["exit_code"] == 0

    command = "trap 'echo caught; exit 5' TERM; echo up; sleep 600 & wait"
    job = {"job_id": tool("sandbox_exec", command=command, background="true")["job_id"]}
    wait_until(lambda: tool("sandbox_exec_output", **job, wait_seconds=0)["stdout"], "the trap")
    with pytest.raises(ToolError, match="such as TERM"):
        tool("sandbox_exec_kill", **job, signal="STOPIT")
    tool("sandbox_exec_kill", **job, signal="sigterm")
    ended = tool("sandbox_exec_output", **job)
    assert (ended["exit_code"], ended["stdout"]) == (5, "up\ncaught\n")


def test_whatever_starts_running_here_gets_an_hour(cluster, tool):
    def minutes_left(sandbox):
        return round((seconds(sandbox["end_at"]) - time.time()) / 60)

    made = tool("sandbox_get")
    assert (minutes_left(made), made["on_timeout"]) == (pytest.approx(60, abs=2), "pause")
    [fork] = tool("sandbox_fork")["sandbox_ids"]
    assert minutes_left(cluster.mcp.call("sandbox_get", sandbox_id=fork)) == pytest.approx(
        60, abs=2
    )
    assert minutes_left(tool("sandbox_set_timeout", ttl_seconds=600)) == pytest.approx(10, abs=2)
    assert [tool("sandbox_pause")["status"] for _ in range(2)] == ["paused"] * 2
    assert minutes_left(tool("sandbox_resume")) == pytest.approx(60, abs=2)


def test_a_clients_default_size_gives_way_to_a_snapshots(cluster, tool):
    mcp = Mcp(cluster.api, x_paddock_default_type="small")
    snapshot = tool("sandbox_snapshot")["snapshot_id"]
    assert mcp.call("sandbox_create", template=snapshot)["type"] == "default"
    assert "is a template" in mcp.refusal("snapshot_delete", snapshot_id="base")
    mcp.call("snapshot_delete", snapshot_id=snapshot)


@pytest.mark.sanitize
def test_racing_callers_get_one_workspace_and_it_wakes(cluster):
    with ThreadPoolExecutor() as pool:
        opened = list(pool.map(lambda _: cluster.mcp.call("sandbox_workspace", name="w"), range(6)))
    assert {(one["sandbox_id"], one["status"]) for one in opened} == {
        (*cluster.sandbox_ids(), "running")
    }
    assert sum(one["created"] for one in opened) == 1

    cluster.mcp.call("sandbox_files_write", sandbox_id="w", path="/workspace/a", content="kept")
    cluster.mcp.call("sandbox_pause", sandbox_id="w", memory=False)
    assert cluster.mcp.call("sandbox_workspace", name="w")["status"] == "running"
    assert cluster.mcp.call("sandbox_files_read", sandbox_id="w", path="/workspace/a")["size"] == 4


@pytest.mark.sanitize
def test_a_workspace_clones_once_and_never_touches_what_is_there(cluster, internet, tmp_path):
    url = internet.host("git.test").serve_git(tmp_path)
    seed = "git init -q s; cd s; git -c user.name=a -c user.email=a@b commit -q --allow-empty -m a"
    subprocess.run(f"{seed}; git push -q ../repo.git HEAD:refs/heads/dev", shell=True, cwd=tmp_path)

    def run(command):
        return cluster.mcp.call("sandbox_exec", sandbox_id="default", command=command)["stdout"]

    def refusal(**arguments):
        return cluster.mcp.refusal("sandbox_workspace", **arguments)

    assert "needs git_url" in refusal(branch="dev")
    assert "names no repo" in refusal(git_url="git://git.test/..")
    assert "nosuch" in refusal(git_url=url, branch="nosuch")
    assert "clone failed" in refusal(git_url="--upload-pack=touch $(touch hit) hit")
    assert run("ls -A /workspace") == ""

    assert (
        cluster.mcp.call("sandbox_workspace", git_url=url, branch="dev")["path"]
        == "/workspace/repo"
    )
    run("echo mine >/workspace/repo/work")
    for ending in ("/", "/.git"):
        cluster.mcp.call("sandbox_workspace", git_url=url.removesuffix(".git") + ending)
    assert "holds something else" in refusal(git_url="git://git.test/other/repo")
    assert run("cd /workspace/repo; git status -sb") == "## dev...origin/dev\n?? work\n"
