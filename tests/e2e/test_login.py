"""`paddock login` and `logout`."""

import json
import os
import pty
import subprocess

import pytest


@pytest.fixture
def laptop(cluster, tmp_path):
    """Runs `paddock` with no settings, where no local cluster can be found."""
    env = cluster.base_env | {"HOME": str(tmp_path)}
    hide = 'mount -t tmpfs tmpfs /run/paddock && exec "$@"'

    def run(*arguments, **options):
        command = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            hide,
            "sh",
            cluster.bin / "paddock",
            *arguments,
        ]
        given = {"env": env, "text": True, "capture_output": True} | options
        return subprocess.run(command, **given)

    return run


@pytest.fixture
def saved(tmp_path):
    return tmp_path / ".config/paddock/login.json"


@pytest.mark.sanitize
def test_a_login_serves_later_verbs_until_logout(cluster, laptop, saved):
    assert "paddock login" in laptop("list").stderr
    assert laptop("login", f"{cluster.url}/", input=f" {cluster.key}\r\n").returncode == 0
    assert saved.stat().st_mode & 0o777 == 0o600
    made = laptop("create")
    assert cluster.sandbox_ids() == [made.stdout.strip()]
    assert laptop("list", "--url", f"{cluster.url}/").returncode == 0

    assert laptop("logout").returncode == 0
    assert not saved.exists()
    assert laptop("list").returncode != 0
    assert laptop("logout").returncode == 0


def test_a_refused_key_leaves_the_earlier_login(cluster, laptop, saved):
    laptop("login", cluster.url, input=cluster.key)
    before = saved.read_bytes()
    for key, status in [("e2b_" + "0" * 40, 1), ("", 2)]:
        assert laptop("login", cluster.url, input=key).returncode == status
    assert saved.read_bytes() == before


def test_the_saved_key_goes_to_no_other_url(cluster, laptop):
    laptop("login", cluster.url, input=cluster.key)
    done = laptop("list", "--url", f"http://localhost:{cluster.port}")
    assert done.returncode != 0
    assert "PADDOCK_API_KEY" in done.stderr


def test_a_login_remembers_its_authority(cluster, laptop):
    url = f"https://api.paddock.localhost:{cluster.port + 1}"
    assert laptop("login", url, input=cluster.key).returncode == 1
    done = laptop("login", url, "--ca-file", "ca.pem", input=cluster.key, cwd=cluster.dir / "tls")
    assert done.returncode == 0, done.stderr
    assert laptop("list", "--json").stdout.strip() == "[]"


def test_a_typed_key_is_not_echoed(cluster, saved, tmp_path):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [cluster.bin / "paddock", "login", cluster.url],
        env=cluster.base_env | {"HOME": str(tmp_path)},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    ) as login:
        shown = b""
        while b"API key: " not in shown:
            shown += os.read(ours, 4096)
        os.write(ours, cluster.key.encode() + b"x\x7f\r")
        while b"logged in" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert login.returncode == 0
    assert cluster.key.encode() not in shown
    assert json.loads(saved.read_text())["apiKey"] == cluster.key


@pytest.mark.parametrize(("text", "cause"), [("{", "damaged"), ('{"format": 99}', "newer")])
def test_an_unreadable_login_is_named_and_can_be_replaced(cluster, laptop, saved, text, cause):
    saved.parent.mkdir(parents=True)
    saved.write_text(text)
    assert cause in laptop("list").stderr
    assert laptop("login", cluster.url, input=cluster.key).returncode == 0
    assert laptop("list").returncode == 0
