"""What agents expect to find in the `base` template, and to be able to add to it."""

import base64
import hashlib
import io
import json
import subprocess
import tarfile
import zipfile

import pytest


def run(sandbox, script):
    return sandbox.commands.run(f"set -e\n{script}", timeout=150).stdout.splitlines()


def test_the_default_user_has_a_quiet_shell_and_a_workspace(sandbox, runtime):
    quiet = sandbox.commands.run(":")
    assert (quiet.stdout, quiet.stderr) == ("", "")
    facts = run(sandbox, "id -un; id -gn; pwd; umask; stat -c %U /workspace; sudo id -u")
    assert facts == ["user", "user", "/home/user", "0022", "user", "0"]


@pytest.mark.parametrize("user", ["user", "root"])
def test_login_scripts_start_no_program(sandbox, user):
    # With nothing on PATH, any program that a script called would be reported missing.
    login = sandbox.commands.run("PATH=/none /bin/bash -l -c 'echo $PATH; exit'", user=user)
    assert (login.stdout, login.stderr) == ("/none\n", "")


def test_the_tools_work(sandbox):
    script = """
        cd /workspace
        python -c 'import ssl, sqlite3, venv; print("python")'
        node -p '"node"'
        echo 'int puts(const char *); int main(void) { puts("cc"); }' | cc -x c - && ./a.out
        git init -q repo && git -C repo rev-parse --is-inside-work-tree
        curl -s file:///etc/os-release | grep CODENAME
        command -v ss pgrep make >/dev/null
    """
    assert run(sandbox, script) == ["python", "node", "cc", "true", "VERSION_CODENAME=trixie"]


def publish_wheel(folder):
    files = {
        "greeter.py": "def main():\n    print('hello from pip')\n",
        "greeter-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeter\nVersion: 1.0\n",
        "greeter-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "greeter-1.0.dist-info/entry_points.txt": "[console_scripts]\ngreet = greeter:main\n",
        "greeter-1.0.dist-info/RECORD": "",
    }
    (folder / "greeter").mkdir()
    with zipfile.ZipFile(folder / "greeter/greeter-1.0-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)


def test_plain_pip_install(create_sandbox, internet, tmp_path):
    publish_wheel(tmp_path)
    url = internet.host("pypi.test").serve_folder(tmp_path)
    sandbox = create_sandbox(envs={"PIP_INDEX_URL": url, "PIP_TRUSTED_HOST": "pypi.test"})
    script = "pip install -q greeter; greet; python -c 'import greeter; greeter.main()'"
    assert run(sandbox, script) == ["hello from pip"] * 2


def publish_npm_package(folder, url):
    manifest = {"name": "greeter", "version": "1.0.0", "bin": {"greet": "index.js"}}
    files = {
        "package/package.json": json.dumps(manifest),
        "package/index.js": "#!/usr/bin/env node\nconsole.log('hello from npm')\n",
    }
    with tarfile.open(folder / "greeter.tgz", "w:gz") as tarball:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            tarball.addfile(entry, io.BytesIO(text.encode()))
    digest = base64.b64encode(hashlib.sha512((folder / "greeter.tgz").read_bytes()).digest())
    dist = {"tarball": f"{url}/greeter.tgz", "integrity": f"sha512-{digest.decode()}"}
    versions = {"1.0.0": manifest | {"dist": dist}}
    packument = {"name": "greeter", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
    (folder / "greeter").write_text(json.dumps(packument))


def test_plain_npm_install(create_sandbox, internet, tmp_path):
    url = internet.host("npm.test").serve_folder(tmp_path)
    publish_npm_package(tmp_path, url)
    sandbox = create_sandbox(envs={"NPM_CONFIG_REGISTRY": url})
    script = """
        cd /workspace
        npm install greeter >&2; node -e 'require("greeter")'
        npm install -g greeter >&2; greet
    """
    assert run(sandbox, script) == ["hello from npm"] * 2


def publish_deb(folder):
    control = "Package: greeter\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: x\n"
    tree = folder / "tree"
    (tree / "DEBIAN").mkdir(parents=True)
    (tree / "DEBIAN/control").write_text(control)
    (tree / "usr/bin").mkdir(parents=True)
    (tree / "usr/bin/greet").write_text("#!/bin/sh\necho hello from apt\n")
    (tree / "usr/bin/greet").chmod(0o755)
    subprocess.run(["dpkg-deb", "--build", tree, folder / "greeter.deb"], check=True)
    deb = (folder / "greeter.deb").read_bytes()
    location = (
        f"Filename: greeter.deb\nSize: {len(deb)}\nSHA256: {hashlib.sha256(deb).hexdigest()}\n"
    )
    (folder / "Packages").write_text(control + location)


def test_sudo_apt_get_install(sandbox, internet, tmp_path):
    publish_deb(tmp_path)
    url = internet.host("apt.test").serve_folder(tmp_path)
    sandbox.files.write("/etc/apt/sources.list", f"deb [trusted=yes] {url} ./\n", user="root")
    script = "sudo apt-get update >&2; sudo apt-get install -y greeter >&2; greet"
    assert run(sandbox, script) == ["hello from apt"]
