"""What `cmake --install` and the package put where."""

import gzip
import json
import os
import re
import subprocess

import pytest
from common import SERVICES, help_of

from harness import REPO, Cluster
from harness.installed import IMAGE, PACKAGE, PREFIX, SLIM_CACHE
from harness.namespaces import run


def tree(folder):
    """Each file's bytes, and whether it can be run."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(p.relative_to(folder)): (p.read_bytes(), os.access(p, os.X_OK)) for p in files}


@pytest.mark.parametrize("prefix", [PREFIX, IMAGE / "usr"], ids=["prefix", "package"])
def test_recipes_are_installed_as_they_are_committed(prefix, tmp_path):
    git = ["git", "-c", f"safe.directory={REPO}", "-C", REPO]
    archive = subprocess.check_output([*git, "archive", "HEAD:ops/templates"])
    subprocess.run(["tar", "-x", "-C", tmp_path, "--exclude=relock"], input=archive, check=True)
    assert tree(prefix / "lib/paddock/ops/templates") == tree(tmp_path)


def test_the_package_has_what_a_prefix_has_and_nothing_that_others_may_write():
    entries = [line.split() for line in run("dpkg-deb", "--contents", PACKAGE).splitlines()]
    assert {entry[1] for entry in entries} == {"root/root"}
    modes = {"drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx"}
    assert {entry[0] for entry in entries} == modes

    packed = {entry[5].removeprefix("./usr/") for entry in entries if entry[0][0] != "d"}
    assert packed ^ set(tree(PREFIX)) == {
        "share/zsh/vendor-completions/_paddock",
        "share/zsh/site-functions/_paddock",
    }
    assert "/usr/share/zsh/vendor-completions" in run("zsh", "-fc", "print $fpath").split()
    assert {
        "share/bash-completion/completions/paddock",
        "share/fish/vendor_completions.d/paddock.fish",
        "share/paddock/kubernetes/kustomization.yaml",
        "share/paddock/monitoring/alerts.yml",
        "share/doc/paddock/docs/install.md",
    } <= packed


def pages():
    verbs = re.findall(r"^  (\S+(?: \S+)?)  ", help_of("paddock"), re.MULTILINE)
    yield "paddock", [verb.split() for verb in verbs]
    yield "paddock-api", [[], ["bootstrap"], ["restored"]]
    yield "paddock-scheduler", [[]]
    yield "paddock-node", [[], ["purge"], ["export"], ["doctor"]]


def test_man_pages_hold_every_verb_flag_and_variable():
    assert {program for program, _ in pages()} == {"paddock", *SERVICES}
    for program, commands in pages():
        [page] = PREFIX.glob(f"share/man/man?/{program}.?.gz")
        shown = subprocess.run(
            ["groff", "-man", "-Tascii", "-ww", "-P-cbou", "-rLL=500n"],
            input=gzip.decompress(page.read_bytes()),
            capture_output=True,
            check=True,
        )
        assert shown.stderr == b""
        text = " ".join(shown.stdout.decode().split())
        for words in commands:
            said = help_of(program, *words).partition("  -h, --help")[0]
            wanted = said.removeprefix("Usage:").replace("\nFlags:\n", "\n")
            assert " ".join(wanted.split()) in text


def test_what_the_package_prepared_with_its_dependencies_alone_runs_sandboxes(fleet):
    assert {link.name for link in (SLIM_CACHE / "templates").iterdir()} == {"base", "gpu"}
    flags = ["--cache-dir", str(SLIM_CACHE), "--runtime", "gvisor"]
    with Cluster(PREFIX / "bin", fleet.home / "cluster", *flags) as cluster:
        cluster.start()
        report = json.loads(cluster.cli("doctor", "--json", "--cache-dir", str(SLIM_CACHE)).stdout)
        assert {"gvisor", "microvm"} <= {each["name"] for each in report["checks"] if each["ok"]}
        sandbox = cluster.create()["sandboxID"]
        assert cluster.cli("exec", sandbox, "id -un; ! type python3").stdout == "user\n"
