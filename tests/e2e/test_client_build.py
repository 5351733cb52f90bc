"""The build that has only the client."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from harness import REPO


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.timeout(900)
def test_the_client_builds_alone_and_for_macos(cluster, tmp_path):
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
    sandbox = cluster.cli("create", executable=client).stdout.strip()
    assert cluster.cli("exec", sandbox, "echo hi", executable=client).stdout == "hi\n"
    assert "unknown verb" in cluster.cli("up", executable=client).stderr
    assert cluster.cli("login", "--help", executable=client).returncode == 0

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
