"""`paddock recover`: getting work out of a sandbox, and unpacking it."""

import json
import stat

import pytest

from harness import wait_until
from harness.lifecycle import await_end, detail
from messy_repo import MAKE, VIEW, shell

OWNER = {"owner_lane": "ci"}
FINISHED = OWNER | {"task_status": "finished"}
APP = "/workspace/app"
SMALL = """set -e; git config --global user.name Ada; git config --global user.email ada@git.test
git init -q -b main /workspace/app; cd /workspace/app; echo one >file; git add .; git commit -qm one
"""
# A recovery starts hundreds of processes.
QUICKEST = pytest.mark.runtimes("container")


@pytest.fixture
def bundle(tmp_path):
    return tmp_path / "work.bundle"


@pytest.fixture
def recover(cluster, bundle):
    def run(sandbox, *flags):
        return cluster.cli("recover", sandbox.sandbox_id, "-o", str(bundle), *flags)

    return run


@pytest.fixture
def restore(cluster, bundle, tmp_path):
    """Needs no API, and so is given none."""
    return lambda *flags: cluster.cli(
        *("recover", "--restore", str(bundle), str(tmp_path / "out"), *flags), env=cluster.base_env
    )


@pytest.fixture
def small(create_sandbox):
    sandbox = create_sandbox(metadata=FINISHED)
    sandbox.commands.run(SMALL)
    return sandbox


def succeed(done):
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def cleanup(api):
    [found] = api.post("/sandboxes/cleanup", json={"metadata": OWNER, "apply": True}).json()[
        "sandboxes"
    ]
    return found


@pytest.mark.sanitize
@pytest.mark.timeout(400)
@pytest.mark.runtimes("gvisor", "container")
def test_a_messy_repository_is_restored_identically(
    cluster, sandbox, runtime, recover, restore, bundle
):
    sandbox.commands.run(f"mkdir {APP}; cd {APP}; {MAKE}", timeout=0)
    original = sandbox.commands.run(VIEW, cwd=APP, timeout=0).stdout
    assert all(sign in original for sign in ("refs/stash", "notM-^?utf8", "1 MM ", "l 777"))

    result = json.loads(succeed(recover(sandbox, "--json")))
    assert [each["path"] for each in result["folders"]] == [APP + "/"]
    assert detail(cluster, sandbox.sandbox_id)["recoveredAt"] == result["recoveredAt"]
    assert list(bundle.parent.iterdir()) == [bundle]
    assert stat.S_IMODE(bundle.stat().st_mode) == 0o600
    assert sandbox.commands.run(VIEW, cwd=APP, timeout=0).stdout == original

    succeed(restore())
    copy = bundle.parent / f"out{APP}"
    assert shell(VIEW, copy, cluster.base_env) == original
    assert not (copy / "ignored").exists()


@QUICKEST
def test_repositories_of_every_kind_and_the_files_beside_them(
    cluster, small, runtime, recover, restore, tmp_path
):
    small.commands.run(
        """set -e; git clone -q . ~/lib; git clone -q --bare . /tmp/bare.git
        git clone -q --depth 1 file://$PWD ../shallow; git init -q ../unborn; touch ../unborn/new
        git init -q --object-format=sha256 ../modern; git -C ../modern commit -q --allow-empty -m a
        git worktree add -q ../tree; echo tree >../tree/file
        git -c protocol.file.allow=always submodule -q add ~/lib sub; git commit -qm sub
        git -C sub checkout -q --detach; git -C sub commit -q --allow-empty -m detached
        git clone -q . ../hollow; echo unseen >../hollow/sub/file
        echo notes >~/notes; sudo sh -c 'git init -q /root/own; echo root >/root/own/file'
        cd ~/lib; git checkout -qb side; echo a >file; git commit -qam a
        git checkout -q main; echo b >file; git commit -qam b; ! git merge side""",
        cwd=APP,
    )
    succeed(recover(small))
    succeed(restore())
    out = tmp_path / "out"
    for folder in ("app", "app/sub", "shallow", "unborn", "modern", "tree", "../home/user/lib"):
        original = small.commands.run(VIEW, cwd=f"/workspace/{folder}").stdout
        assert shell(VIEW, out / "workspace" / folder, cluster.base_env) == original, folder
    assert shell("git log --format=%s", out / "tmp/bare.git", cluster.base_env) == "one\n"
    assert shell("git merge --abort; cat file", out / "home/user/lib", cluster.base_env) == "b\n"
    assert (out / "workspace/hollow/sub/file").read_text() == "unseen\n"
    assert (out / "home/user/notes").read_text() == "notes\n"
    assert (out / "root/own/file").read_text() == "root\n"


@QUICKEST
def test_submodules_that_are_no_longer_checked_out(
    cluster, small, runtime, recover, restore, tmp_path
):
    small.commands.run(
        """set -e; git config --global protocol.file.allow always; git clone -q . /tmp/lib
        work() { git -C "$1" commit -q --allow-empty -m "in $1"; }
        for name in deinitialised 'a dir/removed' present; do
            git submodule -q add /tmp/lib "$name"; work "$name"
        done
        git -C deinitialised submodule -q add /tmp/lib inner; work deinitialised/inner
        echo two >deinitialised/file; git -C deinitialised stash -q -- file
        git worktree add -q ../tree; git -C ../tree submodule -q add /tmp/lib own; work ../tree/own
        git submodule -q deinit -f deinitialised; git rm -qf 'a dir/removed'
        rm -rf ../tree /tmp/lib""",
        cwd=APP,
    )
    left = {
        "modules/deinitialised": "deinitialised",
        "modules/deinitialised/modules/inner": "deinitialised/inner",
        "modules/a dir/removed": "a dir/removed",
        "worktrees/tree/modules/own": "../tree/own",
    }
    copies = {name: f"/submodules{APP}.git/{name}.git/" for name in left}
    saved = {each["path"] for each in json.loads(succeed(recover(small, "--json")))["folders"]}
    assert saved == {f"{APP}/", f"{APP}/present/", *copies.values()}

    succeed(restore())

    def git(name, command):
        return shell(f"git {command}", tmp_path / f"out{copies[name]}", cluster.base_env)

    for name, folder in left.items():
        assert git(name, "log -1 --format=%s") == f"in {folder}\n"
    assert git("modules/deinitialised", "show stash:file") == "two\n"

    small.commands.run("git -C .git/modules/deinitialised branch later", cwd=APP)
    wait_until(lambda: "recoveredAt" not in detail(cluster, small.sandbox_id), "the mark to go")


@pytest.mark.sanitize
@QUICKEST
def test_cleanup_takes_a_kept_sandbox_once_recovered_and_not_after_more_work(
    cluster, api, small, runtime, recover
):
    api.put(f"/sandboxes/{small.sandbox_id}/metadata", json={"kept_reason": "no remote"})
    assert cleanup(api)["rule"] == "kept"
    for work in (
        "echo two >file",
        "git add file",
        "git commit -qm two",
        "git branch b",
        "touch ~/a",
    ):
        succeed(recover(small))
        small.commands.run(work, cwd=APP)
        assert cleanup(api)["rule"] == "kept", work
        assert "recoveredAt" not in detail(cluster, small.sandbox_id)

    succeed(recover(small))
    small.files.write(f"{APP}/file", "unasked")
    wait_until(lambda: "recoveredAt" not in detail(cluster, small.sandbox_id), "the mark to go")
    succeed(recover(small))
    small.commands.run("git status; git log; touch /tmp/scratch", cwd=APP)
    assert cleanup(api)["killed"]
    assert "its work was recovered" in await_end(cluster, small.sandbox_id)["detail"]


@pytest.mark.timeout(400)
@pytest.mark.runtimes("microvm", "container")
def test_a_paused_sandbox_is_left_paused_and_marked(cluster, api, small, runtime, recover):
    small.pause()
    succeed(recover(small))
    after = detail(cluster, small.sandbox_id)
    assert (after["state"], "kept" in after, "recoveredAt" in after) == ("paused", False, True)
    api.put(f"/sandboxes/{small.sandbox_id}/metadata", json={"kept_reason": "no remote"})
    assert cleanup(api)["killed"]


@QUICKEST
def test_a_paused_sandbox_is_woken_within_its_tenants_longest_timeout(
    cluster, other_tenant, runtime, bundle
):
    name = other_tenant.get("/tenant").json()["name"]
    succeed(cluster.cli("tenant", "update", name, "--max-timeout", "10m"))
    made = other_tenant.post("/v2/sandboxes", json={"templateID": "base", "runtime": runtime})
    sandbox_id, key = made.json()["sandboxID"], other_tenant.headers["X-API-Key"]
    succeed(cluster.cli("pause", sandbox_id, "--api-key", key))
    succeed(cluster.cli("recover", sandbox_id, "-o", str(bundle), "--api-key", key))
    assert "recoveredAt" in other_tenant.get(f"/sandboxes/{sandbox_id}").json()


@QUICKEST
def test_a_failure_sets_no_mark_and_spoils_no_older_bundle(
    cluster, api, small, runtime, recover, bundle
):
    digest = api.post(f"/sandboxes/{small.sandbox_id}/survey").json()["digest"]
    small.commands.run("head -c 2000000 /dev/urandom >big", cwd=APP)
    stale = api.put(f"/sandboxes/{small.sandbox_id}/recovered", json={"digest": digest})
    assert (stale.status_code, "has changed" in stale.text) == (409, True)

    bundle.write_text("older")
    assert "--max-size" in recover(small, "--max-size", "1").stderr
    assert "must name a file" in recover(small, "-o", "/dev/null").stderr
    small.commands.run("rm -f .git/objects/$(git rev-parse @:file | sed 's|..|&/|') file", cwd=APP)
    assert recover(small).returncode == 1
    assert [(each, each.read_text()) for each in bundle.parent.iterdir()] == [(bundle, "older")]
    assert not {"recoveredAt", "kept"} & set(detail(cluster, small.sandbox_id))


@pytest.mark.sanitize
@QUICKEST
def test_a_bad_bundle_writes_nothing(small, runtime, recover, restore, bundle, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    small.commands.run(f"ln -s {outside} door; echo x >zz; head -c 3M /dev/zero >zeros", cwd=APP)
    succeed(recover(small))
    good = bundle.read_bytes()
    magic, length, rest = good.split(b"\n", 2)
    manifest, packs = rest[: int(length.split()[1])], rest[int(length.split()[1]) :]

    def edited(old, new):
        assert old in manifest
        text = manifest.replace(old, new)
        return b"%s\nmanifest %d\n%s%s" % (magic, len(text), text, packs)

    for bad, cause in [
        (b"", "no bundle"),
        (good.replace(b"bundle 1", b"bundle 2", 1), "version 2"),
        (good[:-100], "cut short"),
        (good[:-4], "cut short"),
        (good[:-40] + bytes([good[-40] ^ 1]) + good[-39:], "pack"),
        (edited(b"\tzz\n", b"\t../../../../outside/zz\n"), "unsafe name"),
        (edited(b"\tzz\n", b"\t%s/zz\n" % bytes(outside)), "unsafe name"),
        (edited(b"\tzz\n", b"\t.GIT/hooks/zz\n"), "unsafe name"),
        (edited(b"\tzz\n", b"\tdoor/zz\n"), "leads through the link"),
        (edited(b"repo /workspace/", b"repo /../outside/"), "unsafe name"),
    ]:
        bundle.write_bytes(bad)
        done = restore()
        assert (done.returncode, cause in done.stderr) == (1, True), done.stderr
        assert set(tmp_path.rglob("*")) == {bundle, outside}

    bundle.write_bytes(edited(b"format sha1\n", b"format sha1\nconfig core.fsmonitor\tfalse\n"))
    assert "--max-size" in restore("--max-size", "1").stderr
    succeed(restore())
    assert "fsmonitor" not in (tmp_path / f"out{APP}/.git/config").read_text()
    assert "not empty" in restore().stderr


@QUICKEST
def test_nothing_that_git_would_run_comes_along(
    cluster, small, runtime, recover, restore, tmp_path
):
    small.commands.run(
        """echo true >.git/hooks/post-checkout; git config core.pager cat
        git config alias.st '!true'
        git remote add odd ext::true; git remote add origin https://ada:secret@git.test/app
        git commit -q --allow-empty -m two; git rebase -q -x false -x true @~ || :""",
        cwd=APP,
    )
    succeed(recover(small))
    assert "are now comments" in restore().stderr
    git = tmp_path / f"out{APP}/.git"
    assert list((git / "hooks").iterdir()) == []
    settings = (git / "config").read_text()
    assert "https://git.test/app" in settings
    assert not any(word in settings for word in ("pager", "alias", "ext::", "secret"))
    assert "# exec true" in (git / "rebase-merge/git-rebase-todo").read_text()
    shell("git rebase --continue", git.parent, cluster.base_env)
