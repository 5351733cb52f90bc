"""The README and the manual are true: their commands run, and what they name exists."""

import os
import re
import signal
import subprocess
import sys
import textwrap
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

import pytest

from harness import REPO
from harness.manual import PAGES, blocks, headings, prose

RUNNABLE = {"sh", "python"}
SHOWN = {"text", "json", "yaml", "ini", "toml", "promql"}  # output and settings
QUOTED = {"c"}  # from the file that the first line names

# A key names all blocks of a page, or with a second member those that hold that text.
RUN_ELSEWHERE = {
    ("README.md", "sudo ops/up"): "test_up.py",
    ("docs/backup.md",): "test_backup.py",
    ("docs/clients.md", "--preset client"): "test_client_build.py",
    ("docs/fleet-guide.md",): "test_fleet_guide.py",
    ("docs/deployment.md", "paddock create"): "package/test_installed_job.py",
    ("docs/deployment.md", "/etc/default"): "package/test_systemd.py",
    ("docs/kubernetes.md",): "package/test_kubernetes.py",
}
NOT_RUN = {
    ("docs/install.md",): "it would install here; ops/lib/package.sh does the same elsewhere",
    ("CONTRIBUTING.md", "ops/test"): "it starts this very suite",
    ("docs/testing.md", "ops/test"): "it starts this very suite",
    ("docs/testing.md", "ops/fuzz"): "it is a stage of its own",
    ("docs/reliability.md", "ops/test"): "it starts this very suite",
    ("docs/performance.md", "ops/bench"): "it needs a quiet hour; test_bench.py runs a short one",
    ("docs/fleet.md", "--join"): "it needs a second host; the fleet guide has the same, and is run",
    ("docs/storage.md", "s3://"): "it needs a bucket; test_storage.py gives these flags SeaweedFS",
    ("docs/gpus.md",): "it needs a GPU; test_gpus.py has a stand-in for the driver",
    ("docs/handoff.md",): "it needs a model's API; test_handoff.py runs these verbs on a stand-in",
    ("docs/host-network.md", "ops/up"): "it starts a cluster that never ends",
    ("docs/host-network.md", "iptables"): "it needs Docker's or ufw's rules to make a difference",
}
EXAMPLE_TESTS = ("docs/testing.md", "def test_")


@dataclass
class Reader:
    """What someone who follows a page has at hand, and then sees."""

    sees: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    replaces: dict[str, str] = field(default_factory=dict)
    types: str = ""


# By page and language. Without a row, it is enough that every command succeeds.
READERS = {
    ("README.md", "sh"): Reader(["Linux", "Added HTTP MCP server"]),
    ("README.md", "python"): Reader(["42"]),
    ("docs/audit.md", "sh"): Reader(["command.start", "search"]),
    ("docs/cleanup.md", "sh"): Reader(["build-42", "kept"]),
    ("docs/cli.md", "sh"): Reader(
        ["all is well"],
        files={"project/Makefile": "all:\ntest:\n\t@echo all is well\n"},
        replaces={"paddock shell": "echo exit | paddock shell"},
    ),
    ("docs/clients.md", "sh"): Reader(
        ["logged in", "claude mcp add", "installed"],
        replaces={"https://api.eu.example.com": "$PADDOCK_URL", "./ops": f"{REPO}/ops"},
        types="$PADDOCK_API_KEY",
    ),
    ("docs/e2b.md", "sh"): Reader(["PRETTY_NAME="]),
    ("docs/execution.md", "sh"): Reader(["Hello, Ana", r'"stdout":"42\n"']),
    ("docs/execution.md", "python"): Reader(["{'n': [1, 2]}"]),
    ("docs/mcp.md", "sh"): Reader(['"name":"sandbox_create"']),
    ("docs/node.md", "sh"): Reader(["uplink", "table "]),
    ("docs/previews.md", "sh"): Reader(["paddock_token=", "Directory listing"]),
    ("docs/recover.md", "sh"): Reader(["draft"]),
    ("docs/settings.md", "sh"): Reader(["1800", "16384"]),
    ("docs/templates.md", "sh"): Reader(files={"project/Dockerfile": "FROM base\nRUN true\n"}),
    ("docs/templates.md", "python"): Reader(
        files={"site/index.html": ""},
        replaces={'from_image("python:3.13-slim")': 'from_template("base")'},  # no internet
    ),
}

ALL_BLOCKS = [block for page in PAGES for block in blocks(page)]


def is_named_by(key, block):
    return block.language in RUNNABLE and block.page == key[0] and "".join(key[1:]) in block.text


def scripts():
    """Returns what is run here, by page and language."""
    found = defaultdict(str)
    for block in ALL_BLOCKS:
        exempt = any(is_named_by(key, block) for key in (*RUN_ELSEWHERE, *NOT_RUN, EXAMPLE_TESTS))
        if block.language in RUNNABLE and not exempt:
            found[block.page, block.language] += block.text
    return found


# The examples of tests become tests of this file.
for example in ALL_BLOCKS:
    if is_named_by(EXAMPLE_TESTS, example):
        exec(compile(example.text, example.page, "exec"))


@pytest.fixture(scope="module")
def shared_cluster(module_cluster):
    """The pages leave keys, tenants and templates behind."""
    return module_cluster()


def run_to_its_end(command, typed, folder, env):
    """Returns the status and the output, and ends what the script left in the background."""
    with (folder.parent / "output").open("w+") as output:
        script = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            cwd=folder,
            env=env,
            start_new_session=True,
        )
        try:
            script.communicate(typed.encode())
        finally:
            with suppress(ProcessLookupError):
                os.killpg(script.pid, signal.SIGKILL)
        output.seek(0)
        return script.returncode, output.read()


@pytest.mark.timeout(400)
@pytest.mark.parametrize(("page", "language"), scripts())
def test_a_page_can_be_followed(cluster, tmp_path, page, language):
    reader = READERS.get((page, language), Reader())
    home, local_bin = tmp_path / "home", tmp_path / "bin"
    for folder in (home / "build", local_bin):
        folder.mkdir(parents=True)
    (home / "build/bin").symlink_to(cluster.bin)
    (local_bin / "sudo").symlink_to("/usr/bin/env")
    (local_bin / "claude").symlink_to(
        REPO / "tests/node_modules/@anthropic-ai/claude-code-linux-x64/claude"
    )
    for name, text in reader.files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)

    script = scripts()[page, language]
    places = {"/var/lib/paddock": str(cluster.dir), "/usr/local/bin": str(local_bin)}
    assert all(old in script for old in reader.replaces)
    for old, new in (places | reader.replaces).items():
        script = script.replace(old, new)

    env = cluster.env | {
        "PATH": f"{local_bin}:{cluster.env['PATH']}",
        "HOME": str(home),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    program = ["bash", "-e", "-o", "pipefail"] if language == "sh" else [sys.executable]
    typed = reader.types.replace("$PADDOCK_API_KEY", cluster.key)
    status, output = run_to_its_end([*program, "-c", script], typed, home, env)
    cluster.api.put("/tenant/network", json={}).raise_for_status()
    assert status == 0, output
    assert [text for text in reader.sees if text not in output] == [], output


def test_every_block_is_accounted_for():
    unknown = [block for block in ALL_BLOCKS if block.language not in RUNNABLE | SHOWN | QUOTED]
    assert unknown == []
    for key in (*RUN_ELSEWHERE, *NOT_RUN, EXAMPLE_TESTS):
        assert any(is_named_by(key, block) for block in ALL_BLOCKS), f"{key} names no block"
    for test in RUN_ELSEWHERE.values():
        assert (REPO / "tests/e2e" / test).is_file()
    assert set(READERS) <= set(scripts())


def test_quoted_code_is_the_trees_own():
    for block in (block for block in ALL_BLOCKS if block.language in QUOTED):
        name, code = re.fullmatch(r"/\* (\S+) \*/\n(.*)", block.text, re.DOTALL).groups()
        source = (REPO / name).read_text()
        assert code in source or textwrap.indent(code, "    ") in source, f"{block.page}:\n{code}"


def anchor_of(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = ((REPO / page).parent / path).resolve() if path else REPO / page
        if not target.exists() or (anchor and anchor not in map(anchor_of, headings(str(target)))):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[[^]]+\]\(([^)]+)\)", prose("README.md"), re.MULTILINE)
    assert sorted(listed) == sorted(set(PAGES) - {"README.md"})


def test_paths_in_the_tree_exist():
    top = "api|cli|cmake|common|docs|migrations|ops|proto|scheduler|tests|node(?=/.)"
    missing = [
        (page, path)
        for page in PAGES
        for path in re.findall(rf"`((?:{top})/[\w./-]*)[` ]", prose(page))
        if not (REPO / path).exists()
    ]
    assert missing == []


FOREIGN_FLAGS = {"--resume", "--cd", "--stage", "--intent-to-add", "--preserve-env"}
FOREIGN_FLAGS |= {"--detach", "--rm"}  # Docker's


def test_flags_and_variables_exist(cluster):
    def help_of(program, *words):
        command = [cluster.bin / program, *words, "--help"]
        return subprocess.run(command, env=cluster.env, capture_output=True, text=True).stdout

    verbs = re.findall(r"^  (\S+(?: \S+)?)  ", help_of("paddock"), re.MULTILINE)
    scripts_and_options = [
        *(path for path in REPO.glob("ops/**/*") if path.is_file()),
        *REPO.glob("cli/dockerfile/*.c"),
        REPO / "tests/e2e/conftest.py",
        REPO / "tests/bench/__main__.py",
    ]
    known = "\n".join(
        [
            *(help_of("paddock", *verb.split()) for verb in verbs),
            *(help_of(f"paddock-{service}") for service in ("api", "scheduler", "node")),
            *(help_of("paddock-api", verb) for verb in ("bootstrap", "restored")),
            help_of("paddock-node", "export"),
            *(path.read_text(errors="replace") for path in scripts_and_options),
        ]
    )
    name = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*[a-z0-9]\b|\bPADDOCK_[A-Z_]*[A-Z]\b")
    exist = {*name.findall(known), *FOREIGN_FLAGS}
    unknown = {(page, word) for page in PAGES for word in name.findall(prose(page))}
    assert {(page, word) for page, word in unknown if word not in exist} == set()
