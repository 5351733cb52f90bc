"""Writes this release's folder in tests/fixtures. It runs only when it is named:

sudo ops/test e2e make_fixtures.py
"""

import json
import shutil
import subprocess

import pytest
from e2b import Sandbox

from harness import belongings, wait_until
from harness.belongings import succeed
from harness.fixtures import FIXTURES, VERSION, is_ready, migration_checksums, second_node
from harness.lifecycle import await_end
from harness.namespaces import run
from harness.paths import CACHE
from harness.slim_cache import slim_cache

REPOSITORY = """set -e
git config --global user.name Ada; git config --global user.email ada@git.test
git init -q -b main /workspace/app; cd /workspace/app; echo one >file; git add .; git commit -qm one
echo stashed >file; git stash -q; echo dirty >file; echo loose >../loose
"""


def make_bundle(cluster, out):
    sandbox = Sandbox.create(metadata={"paddock.runtime": "container"})
    sandbox.commands.run(REPOSITORY)
    succeed(cluster, "recover", sandbox.sandbox_id, "-o", str(out / "work.bundle"))


def make_enrolment(cluster, out):
    folder = cluster.home / "second"
    with second_node(cluster, folder, "--join-token", succeed(cluster, "node", "token")) as node:
        try:
            wait_until(lambda: is_ready(cluster, "second"), "the second node", 120)
        finally:
            node.terminate()
    run(cluster.bin / "paddock-node", "purge", "--dir", folder)
    shutil.copy(folder / "enrolment.json", out)


def make_busy_node(cluster, out, tmp_path):
    """What a backup leaves out, for tests/unit/node/fixtures.c: the records of work under way."""
    await_end(cluster, cluster.create(type="small", timeout=1)["sandboxID"])
    (tmp_path / "Dockerfile").write_text("FROM base\nRUN sleep 600\n")
    node = cluster.dir / "node"
    build = [cluster.bin / "paddock", "template", "build", "--type=small", "slow", tmp_path]
    with subprocess.Popen(build, env=cluster.env) as builder:
        try:
            wait_until(lambda: any(node.glob("builds/*")), "the build to be accepted")
            cluster.create(type="small", timeout=3600, network={"denyOut": ["203.0.113.0/24"]})
            patterns = ["format", "identity", "journal*", "sandboxes/*", "builds/*", "net/rules/*"]
            files = [
                path for each in [*patterns, "instances/*/record.json"] for path in node.glob(each)
            ]
            run(
                "tar",
                "--zstd",
                "-cSf",
                out / "node.tar.zst",
                "-C",
                node,
                *(path.relative_to(node) for path in files),
            )
        finally:
            builder.kill()


@pytest.mark.timeout(600)
def test_make_the_fixtures(cluster, new_cluster, tmp_path):
    assert not (FIXTURES / VERSION).exists(), "a release's fixtures never change"
    out, store = tmp_path / "out", tmp_path / "store"
    out.mkdir()
    store.mkdir()
    make_bundle(cluster, out)
    shutil.copy(CACHE / "templates/code/manifest.json", out / "code-manifest.json")
    (out / "migrations.sha256").write_text("".join(f"{line}\n" for line in migration_checksums()))

    # A container's disk is plain ext4, which depends on no runtime's version.
    small = new_cluster("--runtime", "container")
    _, cache = slim_cache(small.home / "cache")
    small.base_env |= {"PADDOCK_CACHE_DIR": cache, "PADDOCK_STORAGE": str(store)}
    things = belongings.acquire(small.start(), tmp_path, "--disk-only")
    things["image"] = (small.home / "cache/templates/base").resolve().name
    (out / "belongings.json").write_text(json.dumps(things, indent=2) + "\n")

    assert small.cli("login", small.url, input=small.key).returncode == 0
    shutil.copy(small.home / ".config/paddock/login.json", out)
    succeed(small, "policy", "set", "nightly", "-m", "owner=nobody", "--every", "1h")
    make_enrolment(small, out)
    succeed(
        small, "backup", str(out / "backup.tar.zst"), "--dir", str(small.dir), "--without-cache"
    )

    (index,) = wait_until(lambda: list(store.glob("*/local/pause-*/index")), "the upload", 120)
    shutil.copytree(index.parent, out / "store/paused")
    make_busy_node(small, out, tmp_path)
    run("chmod", "-R", "u=rwX,go=rX", out)
    shutil.copytree(out, FIXTURES / VERSION)
    run("chown", "-R", f"--reference={FIXTURES.parent}", FIXTURES)
