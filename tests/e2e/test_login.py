"""`paddock login` and `logout`, and the build that has only the client."""

import json
import os
import pty
import re
import shutil
import subprocess
import sys

import pytest

from harness import REPO


@pytest.fixture
def laptop(cluster, tmp_path):
    """Runs `paddock` with no settings, where no local cluster can be found."""
    env = cluster.base_env | {"HOME": str(tmp_path)}
    hide = 'mount -t tmpfs tmpfs /run/paddock && exec "$@"'

    def run(*arguments, program=cluster.bin / "paddock", **options):
        command = ["unshare", "--mount", "sh", "-c", hide, "sh", program, *arguments]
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


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.timeout(900)
def test_the_client_builds_alone_and_for_macos(cluster, laptop, tmp_path):
    # Whatever else the build asks pkg-config for is missing.
    packages = tmp_path / "pkgconfig"
    packages.mkdir()
    for name, library in [("libcurl", "curl"), ("jansson", "jansson")]:
        (packages / f"{name}.pc").write_text(
            f"Name: {name}\nDescription:\nVersion: 99\nLibs: -l{library}\n"
        )
    build = tmp_path / "build"
    env = os.environ | {"PKG_CONFIG_LIBDIR": str(packages)}
    run("cmake", "-S", REPO, "--preset", "client", "-B", build, env=env)
    run("cmake", "--build", build, "--parallel", "2")

    client = build / "bin/paddock"
    needed = [
        line.split()[1] for line in run("objdump", "-p", client).splitlines() if "NEEDED" in line
    ]
    libraries = {name.split(".")[0].removesuffix("-gnutls") for name in needed}
    assert libraries == {"libcurl", "libjansson", "libc"}
    assert laptop("login", cluster.url, input=cluster.key, program=client).returncode == 0
    sandbox = laptop("create", program=client).stdout.strip()
    assert laptop("exec", "-n", sandbox, "echo hi", program=client).stdout == "hi\n"
    assert "unknown verb" in laptop("up", program=client).stderr

    # zig brings macOS's headers and libSystem's symbols. The two libraries' headers are portable.
    headers = tmp_path / "include"
    shutil.copytree("/usr/include/x86_64-linux-gnu/curl", headers / "curl")
    for name in ("jansson.h", "jansson_config.h"):
        shutil.copy(f"/usr/include/{name}", headers)
    commands = json.loads((build / "compile_commands.json").read_text())
    flags = {word for entry in commands for word in entry["command"].split() if word[:2] == "-I"}
    sources = [entry["file"] for entry in commands]
    defined = ["PADDOCK_CLIENT_ONLY", 'PADDOCK_VERSION="0"', 'RECIPE_NAMES=""']
    run(
        *(sys.executable, "-m", "ziglang", "cc", "-target", "aarch64-macos", "-g0", "-O0"),
        *("-Werror", f"-I{headers}", *flags, *(f"-D{name}" for name in defined), *sources),
        *("-Wl,-undefined,dynamic_lookup", "-o", tmp_path / "paddock-macos"),
        env=os.environ | {"ZIG_GLOBAL_CACHE_DIR": str(tmp_path / "zig")},
    )
    # Only glibc's printf knows %m. In a date, it is strftime's month.
    assert [name for name in sources if re.search("%m(?![-/])", (REPO / name).read_text())] == []
