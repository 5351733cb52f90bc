"""`paddock handoff`, with the real agents in the sandbox and a stand-in for their models."""

import json
import signal
import subprocess
import threading
import uuid
from pathlib import Path

import pytest
from e2b import Sandbox

from harness import wait_until
from harness.lifecycle import await_pause, detail
from messy_repo import MAKE, VIEW, shell
from model_server import ANSWER, model_handler

pytestmark = pytest.mark.timeout(400)

EARLIER = "The password of the day is marzipan."
SECRETS = {"ANTHROPIC_API_KEY": "sk-ant-made-up", "OPENAI_API_KEY": "sk-made-up"}
WORK = "RUN<echo done >made; git add made; git commit -qm made made; pwd >where>."
# Every step starts many processes, so only one hand-off goes to the default runtime.
QUICKEST = "-m", "paddock.runtime=container"
TIME = "2030-01-31T12:00:00.000Z"


def claude_transcript(session, folder, text):
    common = {"sessionId": session, "cwd": str(folder), "timestamp": TIME, "isSidechain": False}
    first, second = str(uuid.uuid4()), str(uuid.uuid4())
    answer = {"role": "assistant", "id": "msg_0", "content": [{"type": "text", "text": "Noted."}]}
    return f".claude/projects/-made-up/{session}.jsonl", [
        {"type": "summary", "summary": "Made up"},
        common
        | {
            "type": "user",
            "uuid": first,
            "parentUuid": None,
            "message": {"role": "user", "content": text},
        },
        common | {"type": "assistant", "uuid": second, "parentUuid": first, "message": answer},
    ]


def codex_transcript(session, folder, text):
    meta = {"id": session, "timestamp": TIME, "cwd": str(folder), "source": "cli"}
    meta |= {"originator": "codex_cli_rs", "cli_version": "0.177.3", "model_provider": "openai"}
    message = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
    return f".codex/sessions/2030/01/31/rollout-2030-01-31T12-00-00-{session}.jsonl", [
        {"timestamp": TIME, "type": "session_meta", "payload": meta},
        {"timestamp": TIME, "type": "response_item", "payload": message},
    ]


class Laptop:
    """A home folder with a repository, made-up conversations and made-up credentials."""

    def __init__(self, cluster, home):
        self.cluster, self.home, self.repo = cluster, home, home / "my app"
        self.repo.mkdir(parents=True)
        self.env = cluster.env | SECRETS | {"HOME": str(home)}
        self.shell(MAKE)
        self.write(".claude/.credentials.json", '{"claudeAiOauth":{"accessToken":"sk-ant-login"}}')
        self.write(".codex/auth.json", '{"OPENAI_API_KEY":"sk-login"}')

    def write(self, path, text):
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(text)

    def converse(self, agent, folder=None, text=EARLIER):
        session = str(uuid.uuid4())
        make = claude_transcript if agent == "claude" else codex_transcript
        path, lines = make(session, folder or self.repo, text)
        self.write(path, "".join(json.dumps(line) + "\n" for line in lines) + '{"half a li')
        return session

    def shell(self, script):
        return shell(script, self.repo, self.env)

    def everything(self):
        files = (each for each in self.home.rglob("*") if not each.is_symlink() and each.is_file())
        return {each: (each.stat().st_mtime_ns, each.read_bytes()) for each in files}

    def run(self, *arguments, **options):
        return self.cluster.cli(
            "handoff", *arguments, **{"env": self.env, "cwd": self.repo} | options
        )

    def json(self, *arguments, **options):
        done = self.run(*arguments, "--json", **options)
        assert done.returncode == 0, done.stderr + done.stdout
        return json.loads(done.stdout)


class Model:
    def __init__(self, internet):
        self.requests, self.gate = [], threading.Event()
        self.url = internet.host("model.test").serve_http(model_handler(self.requests, self.gate))

    def flags(self, agent):
        return "--model-url", self.url + ("/v1" if agent == "codex" else "")

    def await_request(self, text):
        def find():
            return next((each for each in self.requests if text in each[1]), None)

        return wait_until(find, "the agent to ask its model", 200)


@pytest.fixture
def laptop(cluster, tmp_path):
    return Laptop(cluster, tmp_path / "home")


@pytest.fixture
def model(internet):
    made = Model(internet)
    yield made
    made.gate.set()


@pytest.mark.parametrize(
    ("agent", "key"), [("claude", "ANTHROPIC_API_KEY"), ("codex", "OPENAI_API_KEY")]
)
def test_the_agent_carries_on_and_its_work_comes_back(cluster, laptop, model, tmp_path, agent, key):
    session = laptop.converse(agent, laptop.repo / "src")
    laptop.converse(agent, tmp_path, "A newer one, of another project.")
    before, view = laptop.everything(), laptop.shell(VIEW)
    flags = "--credential", key, *model.flags(agent)

    started = laptop.json(
        *flags,
        "--prompt",
        WORK,
        "--idle-timeout",
        "2s",
        "-m",
        "owner=ada",
        *(QUICKEST if agent == "codex" else ()),
    )
    sandbox_id = started["sandboxID"]
    assert (started["agent"], started["sessionID"], started["state"]) == (agent, session, "working")
    assert "on this machine" in started["warning"]
    assert laptop.everything() == before
    headers, body = model.await_request(EARLIER)
    assert SECRETS[key] in (headers["X-Api-Key"] or headers["Authorization"])
    assert "is now at /workspace/my app" in body

    sandbox = Sandbox.connect(sandbox_id)
    assert sandbox.commands.run(VIEW, cwd="/workspace/my app", timeout=0).stdout == view
    assert not sandbox.files.exists("/workspace/my app/ignored")
    unsent = [secret for name, secret in SECRETS.items() if name != key]
    search = (
        "cat /proc/[0-9]*/environ ~/.claude/.cred* ~/.codex/auth.json 2>/dev/null | tr '\\0' ' '"
    )
    seen = sandbox.commands.run(search).stdout
    assert SECRETS[key] in seen
    assert not any(secret in seen for secret in (*unsent, "-login", cluster.key))

    # A twin that is idle for twice as long shows that the time to pause has come and gone.
    await_pause(cluster, cluster.create(idle_timeout_seconds=4)["sandboxID"])
    found = detail(cluster, sandbox_id)
    assert (found["state"], found["kept"], found["metadata"]["owner"]) == ("running", True, "ada")
    assert "still at work" in laptop.run("prompt", sandbox_id).stderr
    model.gate.set()
    wait_until(lambda: detail(cluster, sandbox_id)["state"] == "paused", "the turn to end", 200)

    attached = laptop.run("attach", sandbox_id)
    assert attached.returncode == 0, attached.stderr
    assert "echo done >made" in attached.stdout
    assert attached.stdout.endswith(ANSWER + "\n")

    pulled = laptop.json("pull", sandbox_id, "--conversation")
    refs = pulled["refs"]
    assert laptop.shell(f"git log --format='%s by %an' ..{refs}/head") == "made by Ada\n"
    assert laptop.shell(f"git show {refs}/files:src/where") == "/workspace/my app/src\n"
    assert [
        line for line in laptop.shell(VIEW).splitlines() if refs not in line
    ] == view.splitlines()
    [transcript] = laptop.home.rglob(f"*{pulled['sessionID']}.jsonl")
    assert all(text in transcript.read_text() for text in (EARLIER, ANSWER))
    assert session not in transcript.read_text()

    laptop.json("pull", sandbox_id, str(tmp_path / "copy"))
    theirs = sandbox.commands.run(VIEW, cwd="/workspace/my app", timeout=0).stdout
    assert shell(VIEW, tmp_path / "copy", laptop.env) == theirs

    # What came back is a transcript of the agent's own writing, and can move again.
    model.requests.clear()
    moved = "--dir", str(tmp_path / "copy"), "--session", pulled["sessionID"]
    again = laptop.json(*flags, *moved, *QUICKEST, "--prompt", "RUN<pwd >here>.")["sandboxID"]
    assert laptop.json("attach", again)["state"] == "finished"
    assert ANSWER in model.await_request(EARLIER)[1]
    assert Sandbox.connect(again).files.read("/workspace/copy/here") == "/workspace/copy\n"


@pytest.mark.sanitize
def test_no_credential_is_sent_unasked_and_a_later_turn_can_bring_one(cluster, laptop, model):
    laptop.converse("claude")
    done = laptop.run(*model.flags("claude"), "--name", "errand", *QUICKEST)
    assert "no model credential is sent" in done.stderr
    failed = laptop.run("attach", "errand")
    assert (failed.returncode, "login" in failed.stdout) == (1, True), failed.stdout
    assert model.requests == []

    laptop.write(
        ".claude/.credentials.json",
        json.dumps(
            {
                "claudeAiOauth": {
                    "accessToken": "sk-ant-login",
                    "expiresAt": 4e12,
                    "scopes": ["user:inference"],
                }
            }
        ),
    )
    laptop.json(
        "prompt", "errand", "RUN<echo again>.", "--credential", "login", *model.flags("claude")
    )
    assert model.await_request(EARLIER)[0]["Authorization"] == "Bearer sk-ant-login"

    # Ctrl-C ends only the looking.
    command = ["env", "--default-signal", cluster.bin / "paddock", "handoff", "attach", "errand"]
    with subprocess.Popen(command, env=laptop.env, stderr=subprocess.PIPE, text=True) as looking:
        sandbox = Sandbox.connect("errand")
        wait_until(lambda: len(sandbox.commands.list()) == 2, "the attach to begin")
        looking.send_signal(signal.SIGINT)
        assert "was not disturbed" in looking.stderr.read()
    model.gate.set()
    result = laptop.json("attach", "errand")
    assert (result["state"], result["output"][-2:]) == ("finished", ["$ echo again", ANSWER])


def test_the_mcp_tool_hands_off_the_conversation_that_calls_it(cluster, laptop):
    calling = laptop.converse("claude")
    laptop.converse("codex")
    laptop.write(f".claude/projects/-made-up/{calling}/tool-results/long.txt", "long")
    call = {
        "name": "handoff_session",
        "arguments": {"name": "errand", "credential": "ANTHROPIC_API_KEY"},
    }
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
    env = laptop.env | {"CLAUDE_CODE_SESSION_ID": calling}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [cluster.bin / "paddock", "mcp"], env=env, cwd=laptop.repo, **pipes
    ) as server:
        print(request, file=server.stdin, flush=True)
        result = json.loads(server.stdout.readline())["result"]
    assert not result.get("isError"), result
    started = result["structuredContent"]
    assert (started["sessionID"], started["attach"]) == (calling, "paddock handoff attach errand")
    annex = Path(".claude/projects/-workspace-my-app", calling, "tool-results/long.txt")
    assert Sandbox.connect(started["sandboxID"]).files.read(str(annex)) == "long"


@pytest.mark.sanitize
def test_a_refusal_names_its_cause_and_leaves_no_sandbox(cluster, laptop, tmp_path):
    assert "no conversation of Claude Code or Codex" in laptop.run().stderr
    laptop.converse("claude")
    laptop.write("my app/big", "x" * 2_000_000)
    for flags, cause in [
        (["--dir", str(tmp_path)], "not a git repository"),
        (["--agent", "codex"], "no conversation of Codex"),
        (["--agent", "eliza"], "claude or codex"),
        (["--session", "none"], "no conversation 'none'"),
        (["--credential", "sk-ant-pasted"], "ANTHROPIC_API_KEY, "),
        (["--credential", "ANTHROPIC_AUTH_TOKEN"], "not set"),
        (["--max-size", "1"], "--max-size"),
        (["--template", "none"], "'none'"),
        (["--timeout", "never"], "needs a timeout"),
    ]:
        done = laptop.run(*flags)
        assert (done.returncode > 0, cause in done.stderr) == (True, True), done.stderr
        assert "sk-ant" not in done.stderr
    assert cluster.sandbox_ids() == []
    assert "not made by" in laptop.run("attach", cluster.create()["sandboxID"]).stderr
