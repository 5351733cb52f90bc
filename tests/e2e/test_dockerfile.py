"""`paddock template …`. The parser's cases are in tests/unit/cli/dockerfile.c."""

import json
import os
import secrets
import signal
import subprocess

import pytest
from e2b import Sandbox

from harness import wait_until
from harness.images import write_layout

pytestmark = pytest.mark.sanitize

APP = """\ufeff# A server of one page.
ARG BASE=base
FROM $BASE
ARG GREETING=hello
ENV SITE=/srv/site PORT=8080
WORKDIR $SITE
COPY --chown=user --chmod=640 pages/*.html ./
COPY . /srv/all
RUN printf '%s ' "$GREETING" >>index.html && \\
    id -un >>index.html
RUN <<EOF
echo one >/srv/lines
echo two >>/srv/lines
EOF
EXPOSE 8080
HEALTHCHECK --interval=1s CMD curl -sf localhost:$PORT
CMD ["python3", "-m", "http.server", "8080"]
"""


@pytest.fixture
def name(cluster):
    """Of a template that is deleted afterwards."""
    yield (name := f"t{secrets.token_hex(4)}")
    cluster.api.delete(f"/templates/{name}")


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def build(cluster, name, folder, *flags):
    done = cluster.cli("template", "build", name, *flags, cwd=folder)
    assert done.returncode == 0, done.stderr
    return done


def output(template, command):
    with Sandbox.create(template) as sandbox:
        return sandbox.commands.run(command).stdout


def test_a_dockerfile_becomes_a_template_that_serves(cluster, name, tmp_path):
    files = {
        "Dockerfile": APP.replace("\n", "\r\n"),
        ".dockerignore": "**/*.secret\nlogs\n!logs/keep\n.*\nDockerfile\n",
        "pages/index.html": "Zoë: ",
        "pages/deep/key.secret": "",
        "logs/old": "",
        "logs/keep": "",
    }
    write(tmp_path, files)
    argument = '--build-arg=GREETING=$(it\'s) "é"'
    done = build(cluster, name, tmp_path, argument)
    assert done.stdout == f"{name}\n"
    assert "Dockerfile:15: EXPOSE has no effect" in done.stderr

    script = "curl -s localhost:8080; pwd; id -un; stat -c '%U %a' index.html; cat /srv/lines"
    assert output(name, f"{script}; echo ${{GREETING-unset}}; find /srv/all -type f | sort") == (
        'Zoë: $(it\'s) "é" root\n/srv/site\nuser\nuser 640\none\ntwo\nunset\n'
        "/srv/all/logs/keep\n/srv/all/pages/index.html\n"
    )

    os.utime(tmp_path / "pages/index.html", (1, 1))
    write(tmp_path, {"logs/old": "changed, but ignored"})
    assert "CACHED RUN export" in build(cluster, name, tmp_path, argument).stderr
    write(tmp_path, {"pages/index.html": "Ana: "})
    build(cluster, name, tmp_path)
    assert output(name, "curl -s localhost:8080") == "Ana: hello root\n"


@pytest.mark.parametrize("transport", ["oci", "oci-archive", "docker-archive"])
def test_an_image_on_this_machine_is_a_base(cluster, name, tmp_path, transport):
    layout = write_layout(tmp_path / "oci")
    if transport != "oci":
        zstd = ["--dest-compress-format=zstd"] * (transport == "oci-archive")
        archive = f"{transport}:{tmp_path / transport}"
        subprocess.run(["skopeo", "copy", "--quiet", *zstd, f"oci:{layout}", archive], check=True)
    dockerfile = f"FROM {transport}:{transport}\nCOPY note .\nRUN cat note >/copied\n"
    write(tmp_path, {"Dockerfile": dockerfile, "note": "noted\n"})
    build(cluster, name, tmp_path)
    sandbox = Sandbox.create(name)
    done = cluster.cli("exec", sandbox.sandbox_id, "cat /note /copied; pwd; echo $OF_IMAGE")
    assert done.stdout == "noted\nnoted\n/home/user\nset\n"


def test_a_pattern_may_match_nothing_or_one_file(cluster, name, tmp_path):
    dockerfile = """FROM base
COPY package.json yarn.lock* /app/
COPY target/app-*.jar /app/app.jar
COPY target* /app/all
"""
    write(tmp_path, {"Dockerfile": dockerfile, "package.json": "", "target/app-1.jar": ""})
    write(tmp_path, {".dockerignore": "target/*\n!target/app-1.jar", "target/app-0.jar": ""})
    assert "Dockerfile:2: nothing matches 'yarn.lock*'" in build(cluster, name, tmp_path).stderr
    assert output(name, "find /app -type f | sort") == (
        "/app/all/app-1.jar\n/app/app.jar\n/app/package.json\n"
    )
    write(tmp_path, {"Dockerfile": dockerfile + "RUN false"})
    assert "Dockerfile:5: step" in cluster.cli("template", "build", name, cwd=tmp_path).stderr


def test_a_failure_names_the_line_of_the_dockerfile(cluster, name, tmp_path):
    def complaint(dockerfile):
        write(tmp_path, {"context/Dockerfile": dockerfile})
        done = cluster.cli("template", "build", name, "context", cwd=tmp_path)
        assert (done.returncode != 0, done.stdout) == (True, "")
        return done.stderr

    failed = complaint("FROM base\n\nRUN printf '\\033[31m%s\\n' $((6 * 7)); exit 3\n")
    assert "\n42\n" in failed
    assert "context/Dockerfile:3: step 2 failed: RUN printf" in failed
    assert "Dockerfile:2: nothing in context matches 'none'" in complaint("FROM base\nCOPY none /")

    write(tmp_path, {"outside": ""})
    (tmp_path / "context/link").symlink_to("../outside")
    for source in ("../outside", "link"):
        assert "leads out of the build's folder" in complaint(f"FROM base\nCOPY {source} /")


def test_a_build_is_followed_through_a_rate_limit_until_ctrl_c_cancels_it(cluster, name, tmp_path):
    key = cluster.new_key("admin")

    def limit(per_minute):
        cluster.api.patch(
            f"/keys/{key['keyID']}", json={"rateLimit": per_minute}
        ).raise_for_status()

    def refusals():
        return [line for line in cluster.api.get("/metrics").iter_lines() if 'code="429"' in line]

    write(tmp_path, {"Dockerfile": f"FROM base\nRUN echo {name}-began; sleep 600"})
    command = [cluster.bin / "paddock", "template", "build", name, tmp_path]
    env = cluster.env | {"PADDOCK_API_KEY": key["key"]}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as cli:
        assert f"{name}-began\n" in cli.stderr
        before = refusals()
        limit(1)
        wait_until(lambda: refusals() != before, "a refusal")
        limit(0)
        wait_until(lambda: cluster.client(key["key"]).get("/whoami").is_success, "the limit to go")
        cli.send_signal(signal.SIGINT)
        assert "the build was cancelled" in cli.stderr.read()
    builds = f"/templates/{name}/builds"
    wait_until(lambda: cluster.api.get(builds).json()[0]["status"] == "error", "its end")


def test_tags_are_given_moved_and_removed(cluster, name, tmp_path):
    def tags():
        builds = json.loads(cluster.cli("template", "builds", name, "--json").stdout)
        return [one["tags"] for one in builds]

    assert build(cluster, name, tmp_path, "--from=base", "-t", "v1").stdout == f"{name}:v1\n"
    build(cluster, name, tmp_path, f"--from={name}:v1")
    assert cluster.cli("template", "tag", f"{name}:v1", "old", "stable").returncode == 0
    assert cluster.cli("template", "untag", name, "v1").returncode == 0
    assert tags() == [["default"], ["old", "stable"]]
    assert cluster.cli("template", "delete", name).returncode == 0
    assert name not in cluster.cli("templates").stdout


def test_e2bs_own_command_line_builds_a_dockerfile(cluster, name, tmp_path):
    write(tmp_path, {"Dockerfile": "FROM e2bdev/base\nRUN echo built >/made\n"})
    command = ["e2b", "template", "create", name]
    done = subprocess.run(command, env=cluster.env, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert output(name, "cat /made") == "built\n"


def test_a_tenants_own_code_template_serves_its_executions(cluster, tmp_path):
    own = cluster.env | {"PADDOCK_API_KEY": cluster.new_tenant()}
    files = {
        "Dockerfile": "FROM code\nENV PYTHONPATH=/opt/mine\nCOPY mine.py /opt/mine/",
        "mine.py": "print('imported')",
    }
    write(tmp_path, files)
    assert cluster.cli("template", "build", "code", tmp_path, env=own).returncode == 0
    run = ["run", "-l", "py", "-"]
    assert cluster.cli(*run, input="import mine", env=own).stdout == "imported\n"
    assert "No module named 'mine'" in cluster.cli(*run, input="import mine").stderr
