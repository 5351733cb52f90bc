"""`paddock mcp config` with the real clients, and the pages that are written for models."""

import json
import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import pytest

from harness import REPO

MODULES = REPO / "tests/node_modules"
PLUGIN = REPO / "ops/plugin"
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
WAYS = pytest.mark.parametrize("flags", [[], ["--local"]], ids=["key", "local"])


class Machine:
    """A user's machine: an empty home, and of the cluster only its key."""

    def __init__(self, cluster, home):
        self.cluster, self.home = cluster, home
        # npm's install script, which tests do not run, would put this binary on PATH.
        claude = MODULES / "@anthropic-ai/claude-code-linux-x64"
        self.env = {
            "PATH": f"{claude}:{cluster.base_env['PATH']}",
            "HOME": str(home),
            "PADDOCK_API_KEY": cluster.key,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def set_up(self, client, *flags):
        done = self.cluster.cli("mcp", "config", client, *flags)
        assert done.returncode == 0, done.stderr
        assert self.cluster.key not in done.stdout
        return done.stdout

    def write(self, name, text):
        (self.home / name).parent.mkdir(exist_ok=True)
        (self.home / name).write_text(text)

    def shell(self, script, **env):
        options = {"env": self.env | env, "cwd": self.home, "stdin": subprocess.DEVNULL}
        done = subprocess.run(["sh", "-c", script], capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr


@pytest.fixture
def machine(cluster, tmp_path):
    return Machine(cluster, tmp_path)


@WAYS
def test_claude_code_connects(machine, flags):
    machine.shell(machine.set_up("claude-code", *flags))
    assert machine.cluster.key not in (machine.home / ".claude.json").read_text()
    assert re.search(r"^paddock: .* Connected$", machine.shell("claude mcp list"), re.MULTILINE)
    assert "Connected" not in machine.shell("claude mcp list", PADDOCK_API_KEY="e2b_0")


@WAYS
def test_gemini_connects(machine, flags):
    machine.write(".gemini/settings.json", machine.set_up("gemini", *flags))
    machine.write(".gemini/trustedFolders.json", json.dumps({str(machine.home): "TRUST_FOLDER"}))
    assert re.search(r"paddock: .* - Connected", machine.shell("gemini mcp list"))
    if not flags:  # Gemini hides the variable from a local server, which has a key of its own
        assert " - Connected" not in machine.shell("gemini mcp list", PADDOCK_API_KEY="e2b_0")


@WAYS
def test_codex_lists_the_tools(machine, flags):
    machine.write(".codex/config.toml", machine.set_up("codex", *flags))
    # `codex mcp list` only reads the file. Its app server connects, and needs no model.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        ["codex", "app-server"], env=machine.env, cwd=machine.home, **pipes
    ) as codex:

        def ask(id, method, **params):
            print(json.dumps({"id": id, "method": method, "params": params}), file=codex.stdin)
            codex.stdin.flush()
            return next(m for m in map(json.loads, codex.stdout) if m.get("id") == id)["result"]

        ask(1, "initialize", clientInfo={"name": "test", "version": "1"})
        [server] = ask(2, "mcpServerStatus/list")["data"]
    assert server["name"] == "paddock"
    assert "sandbox_create" in server["tools"]
    assert ("handoff_session" in server["tools"]) == bool(flags)


def test_the_plugin_is_valid_installs_and_connects(machine):
    for path in (PLUGIN / ".claude-plugin").iterdir():
        assert "Validation passed\n" in machine.shell(f"claude plugin validate {path}")
    machine.shell(
        f"claude plugin marketplace add {PLUGIN} && claude plugin install paddock@paddock"
    )
    assert re.search(
        r"^plugin:paddock:.* Connected$", machine.shell("claude mcp list"), re.MULTILINE
    )


def manual_rows():
    """Yields each client of docs/clients.md with the flags of its ways."""
    table = (REPO / "docs/clients.md").read_text().split("| `CLIENT` |")[1].split("\n\n")[0]
    for row in table.splitlines()[2:]:
        _, names, ways, *_ = row.split("|")
        for name in re.findall(r"`(.+?)`", names):
            yield name, re.findall(r"\b(key|OAuth|local)\b", ways), "value is printed" in ways


@pytest.mark.sanitize
@pytest.mark.parametrize(("client", "ways", "prints_key"), list(manual_rows()))
def test_every_set_up_is_well_formed_and_as_the_manual_says(cluster, client, ways, prints_key):
    url = "https://mcp.eu.paddock.test"
    for way, flags in [(ways[0], []), ("OAuth", ["--oauth"]), ("local", ["--local"])]:
        done = cluster.cli("mcp", "config", client, "--url", url, "--toolset", "named", *flags)
        assert done.returncode == (0 if way in ways else 2), done.stderr
        if way not in ways:
            continue
        parse = {"{": json.loads, "[": tomllib.loads}.get(done.stdout[0], shlex.split)
        parsed = json.dumps(parse(done.stdout))
        assert (f"{url}/mcp/named" in parsed) == (way != "local")
        assert ("--toolset" in parsed) == (way == "local")
        assert (cluster.key in parsed) == (way == "key" and prints_key)
        assert way != "key" or prints_key or "PADDOCK_API_KEY" in parsed


def test_the_manual_names_every_client(cluster):
    done = cluster.cli("mcp", "config", "nosuch")
    assert done.returncode == 2
    known = done.stderr.strip().split("none of ")[1].split(", ")
    assert sorted(known) == sorted(name for name, *_ in manual_rows())


def test_a_printed_command_keeps_an_odd_path_whole(cluster, tmp_path):
    program = tmp_path / "it's $(here)" / "paddock"
    program.parent.mkdir()
    program.symlink_to(cluster.bin / "paddock")
    command = [Path(".") / program.parent.name / "paddock", "mcp", "config", "claude", "--local"]
    printed = subprocess.check_output(command, env=cluster.env, cwd=tmp_path, text=True)
    assert str(program) in shlex.split(printed)


def vocabulary(cluster, *paths):
    """The names of tools, of their arguments and of their results' members."""
    words = set()
    for path in paths:
        for tool in cluster.api.post(path, json=LIST).json()["result"]["tools"]:
            words |= {tool["name"], *tool["inputSchema"]["properties"]}
            words |= set(tool.get("outputSchema", {}).get("properties", {}))
    return words


def test_the_skill_names_only_what_exists(cluster):
    named = set(re.findall(r"`([a-z_]+)`", (PLUGIN / "skills/sandboxes/SKILL.md").read_text()))
    metadata = set(re.findall(r"[` ]([a-z_]+)[`=]", (REPO / "docs/cleanup.md").read_text()))
    assert "sandbox_create" in named
    assert named - vocabulary(cluster, "/mcp") - metadata == {"sudo", "handoff_session"}


def test_llms_txt_names_only_what_exists(cluster):
    page = cluster.client(None).get("/llms.txt")
    assert page.headers["Content-Type"] == "text/plain; charset=utf-8"
    entries = re.findall(r"^- \[\w+\]\((\S+)\)(.*?)(?=^\S|\Z)", page.text, re.MULTILINE | re.DOTALL)
    assert len(entries) == page.text.count("](") > 0
    for path, text in entries:
        if path.startswith("/mcp"):
            assert set() < set(re.findall(r"`(\w+)`", text)) <= vocabulary(cluster, path)
        else:
            assert cluster.api.get(path, follow_redirects=True).status_code == 200, path


def test_published_versions_are_the_programs(cluster):
    version = cluster.cli("--version").stdout.split()[1]
    for path in (REPO / "ops/server.json", PLUGIN / ".claude-plugin/plugin.json"):
        assert json.loads(path.read_text())["version"] == version
