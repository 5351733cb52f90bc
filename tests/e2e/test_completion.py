"""Shell completion: the program's answers, and the scripts that bring them to real shells."""

import os
import pty
import re
import select
import subprocess

import pytest

from harness import REPO

SCRIPTS = REPO / "ops/completions"
SHELLS = {
    "bash": (["bash", "--norc", "-i"], f"source {SCRIPTS}/paddock.bash"),
    "zsh": (["zsh", "-fi"], f"bindkey -e; fpath+={SCRIPTS}; autoload compinit; compinit -uD"),
}


def offered(cluster, *words, **options):
    done = cluster.cli("--complete", *words, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return [line.partition("\t")[0] for line in done.stdout.splitlines()]


@pytest.mark.sanitize
def test_every_verb_and_flag_is_offered_once(cluster):
    listed = re.findall(r"^  (\S+(?: \S+)?)  ", cluster.cli("--help").stdout, re.MULTILINE)
    verbs = [verb.split() for verb in listed]
    assert sorted(offered(cluster, "")) == sorted({words[0] for words in verbs})
    for words in verbs:
        assert words[-1] in offered(cluster, *words)
        described = cluster.cli(*words, "--help").stdout
        flags = re.findall(r"^  (?:-\w, )?(--[\w-]+)", described, re.MULTILINE)
        assert [*offered(cluster, *words, "--"), "--version"] == flags


@pytest.mark.sanitize
def test_what_is_offered_follows_from_what_was_typed(cluster):
    sandbox = cluster.create(name="web")["sandboxID"]
    for words, wanted in [
        (["exec", ""], [sandbox, "web"]),
        (["exec", "-u", "root", "--timeout=5", "w"], ["web"]),
        (["rm", "other", "we"], ["web"]),
        (["snapshot", "create", "we"], ["web"]),
        (["handoff", "pull", "web", ""], [":folders"]),
        (["exec", "web", "ls", "--"], []),
        (["exec", "-u", ""], []),
        (["get", "web", ""], []),
        (["exec", "--url", "http://127.0.0.1:1", ""], []),
        (["list", "--ca-file", ""], [":files"]),
        (["up", "--dir", ""], [":folders"]),
        (["lifecycle", "web", "--idle-timeout", ""], ["never"]),
        (["nonsense", "--"], []),
    ]:
        found = offered(cluster, *words)
        assert [word for word in found if word != sandbox or not words[-1]] == wanted, words


def after_tab(shell, line, folder, env):
    """Types the line and a tab on a terminal, and returns what the line has become."""
    command, setup = SHELLS[shell]
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(
        ["setsid", "--ctty", *command], cwd=folder, env=env, **streams
    ) as process:

        def until(pattern):
            seen = b""
            while not (match := re.search(pattern, seen)):
                assert select.select([ours], [], [], 60)[0], seen
                seen += os.read(ours, 4096)
            return match

        try:
            os.write(ours, f"{setup}; PS1=$((6 * 7))'> '\n".encode())
            until(rb"42> ")
            os.write(ours, f"{line}\t\x01echo $((6 * 7)): \n".encode())
            return until(rb"42: (.*)\r\n")[1].decode().rstrip("/")
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_a_shell_completes(cluster, tmp_path, shell):
    cluster.create(name="webserver")
    (tmp_path / "authority.pem").touch()
    (tmp_path / "state").mkdir()
    (tmp_path / "stale").touch()
    env = cluster.env | {"TERM": "dumb", "HOME": str(tmp_path)}
    for start, typed, whole in [
        ("paddock", "snaps", "snapshot"),
        ("paddock snapshot", "cr", "create"),
        ("paddock create -m a=b", "--no-int", "--no-internet"),
        ("paddock exec", "webs", "webserver"),
        ("paddock list --ca-file", "auth", "authority.pem"),
        ("paddock up --dir", "sta", "state"),
    ]:
        if shell != "fish":
            assert after_tab(shell, f"{start} {typed}", tmp_path, env) == f"{start} {whole}"
            continue
        script = f"source {SCRIPTS}/paddock.fish; complete --do-complete '{start} {typed}'"
        said = subprocess.check_output(["fish", "-c", script], cwd=tmp_path, env=env, text=True)
        assert [line.partition("\t")[0].rstrip("/") for line in said.splitlines()] == [whole]
