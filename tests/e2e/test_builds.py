"""Template builds, through E2B's SDKs and bare HTTP. test_dockerfile.py has the command line."""

import gzip
import os
import secrets
import tarfile
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler

import pytest
from e2b import BuildException, Sandbox, Template, wait_for_port, wait_for_url

from harness import images, run_js, wait_until
from harness.certificates import Authority
from harness.images import Registry, write_layout

IMPORT_SPACE_MIB = 128
SERVER = "httpd -f -p 8080 -h /srv/site"


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("builds") / "ca")


@pytest.fixture(scope="module")
def shared_cluster(module_cluster, authority):
    return module_cluster(
        PADDOCK_INSECURE_REGISTRIES="registry.test:5000,inner.test:5000",
        PADDOCK_REGISTRY_CA=str(authority.certificate),
        PADDOCK_IMPORT_SPACE=str(IMPORT_SPACE_MIB),
        PADDOCK_ARTIFACT_GRACE="1s",
    )


@pytest.fixture
def new_registry(internet, tmp_path):
    with ExitStack() as cleanup:

        def make(name, *subnet, tls=None):
            return Registry(internet.host(name, *subnet), tmp_path / name, cleanup, tls)

        yield make


@pytest.fixture
def registry(new_registry):
    return new_registry("registry.test")


@pytest.fixture
def layout(tmp_path):
    return write_layout(tmp_path / "layout")


@pytest.fixture
def name(cluster):
    return f"t{secrets.token_hex(4)}"


def build(template, name, **options):
    """Returns the lines of the log."""
    log = []
    Template.build(template, name, on_build_logs=lambda line: log.append(line.message), **options)
    return log


def output(template, command, **options):
    with Sandbox.create(template) as sandbox:
        return sandbox.commands.run(command, **options).stdout


def from_base():
    return Template().from_template("base")


class Bare:
    """One build, step by step, as the SDKs would never send it."""

    def __init__(self, client, name, **fields):
        self.client = client
        made = client.post("/v3/templates", json={"name": name, **fields}).raise_for_status().json()
        self.template = f"/templates/{made['templateID']}"
        self.path = f"{self.template}/builds/{made['buildID']}"

    def upload(self, data):
        files_hash = secrets.token_hex(8)
        url = self.client.get(f"{self.template}/files/{files_hash}").json()["url"]
        self.client.put(url, content=data, headers={"X-API-Key": ""}).raise_for_status()
        return files_hash

    def start(self, **recipe):
        return self.client.post(f"/v2{self.path}", json=recipe)

    def status(self):
        return self.client.get(f"{self.path}/status").raise_for_status().json()

    def finish(self):
        def ended():
            return (status := self.status())["status"] != "building" and status

        return wait_until(ended, "the end of the build", 170)

    def run(self, **recipe):
        response = self.start(**recipe)
        assert response.status_code == 202, response.text
        return self.finish()


def run_step(command):
    return {"type": "RUN", "args": [command]}


@pytest.mark.sanitize
def test_a_sandbox_from_an_image_with_a_start_command_serves_at_once(
    cluster, registry, layout, name, tmp_path
):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/index.html").write_text("héllo\n")
    template = (
        Template(file_context_path=tmp_path)
        .from_image(registry.push(layout, "tools/busybox:1"))
        .copy("site", "/srv/site")
        .run_cmd("test ! -e /bin/bash && echo $OF_IMAGE >>/srv/site/index.html")
        .set_start_cmd(f"head -c 8 /dev/urandom >/tmp/boot; {SERVER}", wait_for_port(8080))
    )
    build(template, name)

    sandboxes = [Sandbox.create(name) for _ in range(2)]
    for sandbox in sandboxes:
        page = cluster.client(None).get("/", headers={"Host": sandbox.get_host(8080)})
        assert (page.status_code, page.content.decode()) == (200, "héllo\nset\n")
    first, second = (sandbox.files.read("/tmp/boot", format="bytes") for sandbox in sandboxes)
    assert first == second, "both begin with the state that the build saved"
    account = sandboxes[0].commands.run("grep ^$(id -un): /etc/passwd; echo $PATH").stdout
    assert account == "user:*:1000:1000::/home/user:/bin/sh\n/opt/bin:/bin\n"


def test_the_javascript_sdk(cluster, registry, layout):
    run_js("builds.test.js", cluster.env | {"IMAGE": registry.push(layout, "busybox")})


def test_every_runtime_builds_and_starts_an_uploaded_image(cluster, runtime, layout, name):
    job = Bare(cluster.api, name, runtime=runtime, type="small")
    blobs = (path for path in layout.rglob("*") if path.is_file())
    archive = images.tar(*(images.file(str(p.relative_to(layout)), p.read_bytes()) for p in blobs))
    page = job.upload(images.tar(images.file("index.html", b"served")))
    status = job.run(
        fromImage="oci-archive",
        fromImageHash=job.upload(archive),
        steps=[
            {"type": "COPY", "args": ["index.html", "/srv/site/"], "filesHash": page},
            run_step("echo -n ' by' $(id -un) >>/srv/site/index.html"),
        ],
        startCmd=SERVER,
        readyCmd=wait_for_url("http://localhost:8080/index.html").get_cmd(),
    )
    assert status["status"] == "ready", status
    made = cluster.create(templateID=name)
    host = f"8080-{made['sandboxID']}.{made['domain']}"
    assert cluster.client(None).get("/", headers={"Host": host}).text == "served by user"
    assert made["runtime"] == runtime


@pytest.mark.sanitize
def test_steps_set_files_users_folders_and_variables(name, tmp_path):
    (tmp_path / "src/deep").mkdir(parents=True)
    (tmp_path / "src/deep/größe.txt").write_text("text")
    (tmp_path / "src/link").symlink_to("deep/größe.txt")
    (tmp_path / "big.bin").write_bytes(big := os.urandom(1_500_000))
    template = (
        Template(file_context_path=tmp_path)
        .from_base_image()
        .set_user("deploy")
        .set_workdir("/app")
        .set_envs({"PATH": "/app/bin:$PATH", "QUOTED": "a 'b' \"c\""})
        .copy("src", "lib")
        .copy("big.bin", "/app/renamed", user="root", mode=0o604)
        .run_cmd("id -un >made; sleep 600 &")
        .run_cmd("touch /etc/by-root", user="root")
    )
    build(template, name)
    with Sandbox.create(name) as sandbox:
        script = (
            "pwd; cat made lib/link; echo; echo $QUOTED ${PATH%%:*}; stat -c '%U %a' renamed lib"
        )
        assert sandbox.commands.run(f"{script}; ls /etc/by-root; ! pgrep sleep").stdout == (
            "/app\ndeploy\ntext\na 'b' \"c\" /app/bin\nroot 604\ndeploy 755\n/etc/by-root\n"
        )
        assert sandbox.files.read("/app/renamed", format="bytes") == big


@pytest.mark.sanitize
def test_a_failed_step_reports_its_number_and_log(cluster, name):
    template = from_base().run_cmd("echo fine").run_cmd("echo the $((6 * 7)) reasons >&2; exit 3")
    with pytest.raises(BuildException, match=r"step 2 failed: RUN .*exit status 3\nthe 42 reasons"):
        build(template, name)

    (failed,) = Template.list_builds(name).next_items()
    reason = cluster.api.get(f"/templates/{name}/builds/{failed.build_id}/status").json()["reason"]
    assert reason["step"] == "2"
    assert "the 42 reasons" in [line["message"] for line in reason["logEntries"]]
    assert (Template.exists(name), Template.get_info(name).build_status) == (False, "error")


def test_a_number_past_the_highest_id_names_no_user_or_group(cluster, name):
    def failure(kind, *args):
        job = Bare(cluster.api, name, type="small")
        step = {"type": kind, "args": args, "filesHash": job.upload(images.tar(images.file("a")))}
        status = job.run(fromTemplate="base", steps=[{"type": "USER", "args": ["1234"]}, step])
        assert status["status"] == "error", status
        return status["reason"]["message"]

    assert f"no user '{2**32}'" in failure("USER", str(2**32))
    assert f"no group '{2**32 - 1}'" in failure("COPY", "a", "/a", f"user:{2**32 - 1}")


def test_a_start_command_that_fails_ends_the_build(name):
    template = from_base().set_start_cmd("echo no such port >&2; exit 4", wait_for_port(8080))
    with pytest.raises(BuildException, match=r"(?s)start command ended: exit status 4.*such port"):
        build(template, name)


def test_steps_are_cached_until_one_changes(cluster, name, tmp_path):
    def stamps(content, **options):
        (tmp_path / "input").write_text(content)
        template = (
            Template(file_context_path=tmp_path)
            .from_template("base")
            .run_cmd(f"echo {name} $(date +%N) >first")
            .copy("input", "input")
            .run_cmd("date +%N >second")
        )
        cached = sum("CACHED" in line for line in build(template, name, **options))
        return cached, *output(name, "cat first second").splitlines()

    count, first, second = stamps("a")
    assert (count, stamps("a")) == (0, (3, first, second))
    changed = stamps("b")
    assert (changed[:2], changed[2] != second) == ((1, first), True)
    forced = stamps("b", skip_cache=True)
    assert (forced[0], forced[1] != first) == (0, True)

    stranger = Bare(cluster.client(cluster.new_tenant()), name)
    steps = [run_step(f"echo {name} $(date +%N) >first")]
    assert "CACHED" not in str(stranger.run(fromTemplate="base", steps=steps)["logs"])


def test_a_slower_build_leaves_a_like_ones_cached_step_in_place(cluster, internet, name):
    asked, overtaken = threading.Event(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            is_first = not asked.is_set()
            asked.set()
            if is_first:
                overtaken.wait(170)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"slower" if is_first else b"faster")

    url = internet.host("files.test").serve_http(Handler)
    recipe = {"fromTemplate": "base", "steps": [run_step(f"curl -s {url}/{name} >~/who")]}
    slower = Bare(cluster.api, f"{name}a")
    slower.start(**recipe)
    wait_until(asked.is_set, "the first build's step", 120)
    assert Bare(cluster.api, f"{name}b").run(**recipe)["status"] == "ready"
    overtaken.set()
    assert slower.finish()["status"] == "ready"
    assert "CACHED" in str(Bare(cluster.api, f"{name}c").run(**recipe)["logs"])
    assert [output(name + each, "cat who") for each in "ac"] == ["slower", "faster"]


def test_rebuilding_and_deleting_leave_older_sandboxes_alone(cluster, registry, name, tmp_path):
    def rebuild(version):
        layer = images.tar(images.file("version", version.encode()))
        image = registry.push(write_layout(tmp_path / version, layer), "app:latest")
        build(Template().from_image(image), name)

    def artifacts():
        return {row["id"] for row in cluster.sql("SELECT id FROM artifacts")}

    before = artifacts()
    rebuild("one")
    old, paused = Sandbox.create(name), Sandbox.create(name)
    saved = old.create_snapshot().snapshot_id
    paused.pause()
    of_first = artifacts() - before
    rebuild("two")
    assert output(name, "cat /version") == "two"

    of_second = artifacts() - before - of_first
    assert Template.delete(name)
    wait_until(lambda: not artifacts() & of_second, "the collection of the second build")
    assert (old.files.read("/version"), paused.connect().files.read("/version")) == ("one", "one")
    old.kill()
    paused.kill()
    wait_until(lambda: len(artifacts() & of_first) == 2, "only the snapshot and its image")
    assert output(saved, "cat /version") == "one"

    Sandbox.delete_snapshot(saved)
    wait_until(lambda: not artifacts() & of_first, "the collection of the first image")
    node = cluster.dir / "node"
    left = {path.name for folder in ("artifacts", "roots") for path in node.glob(f"{folder}/*")}
    assert not left & (of_first | of_second)


def test_a_second_try_after_a_failure_finds_the_image_and_its_steps(
    cluster, registry, layout, name
):
    def template(last):
        return Template().from_image(image).run_cmd(f"echo {name}").run_cmd(last)

    def is_known(artifact):
        return cluster.sql("SELECT id FROM artifacts WHERE id = %s", artifact)

    image = registry.push(layout, name)
    with pytest.raises(BuildException):
        build(template("false"), name)
    other = Template.build(from_base(), f"{name}-other")
    (row,) = cluster.sql("SELECT artifact_id FROM templates WHERE build_id = %s", other.build_id)
    Template.delete(other.template_id)
    wait_until(lambda: not is_known(row["artifact_id"]), "a later collection")
    assert {"CACHED image", f"[1/2] CACHED RUN echo {name}"} <= set(build(template("true"), name))


@pytest.mark.sanitize
def test_tags_name_builds(cluster, name):
    first = Template.build(from_base().set_envs({"V": "1"}), f"{name}:v1", tags=["stable"])
    second = Template.build(from_base().set_envs({"V": "2"}), name)
    assert first.template_id == second.template_id
    assert (output(f"{name}:stable", "echo $V"), output(name, "echo $V")) == ("1\n", "2\n")
    assert output(f"{first.template_id}:{first.build_id}", "echo $V") == "1\n"

    Template.assign_tags(name, "stable")
    Template.remove_tags(name, "v1")
    assert {tag.tag: tag.build_id for tag in Template.get_tags(name)} == {
        "default": second.build_id,
        "stable": second.build_id,
    }
    pages = Template.list_builds(name, limit=1)
    assert [pages.next_items()[0].build_id for _ in range(2)] == [second.build_id, first.build_id]
    info = Template.get_info(name)
    assert (info.build_count, info.default_build.build_id) == (2, second.build_id)
    listed = Template.list(limit=1)
    assert [listed.next_items()[0].template_id for _ in range(2)] == [first.template_id] * 2
    assert name not in cluster.api.get("/snapshots").text

    build(Template().from_template(f"{name}:stable").set_envs({"V": "$V+"}), f"{name}-child")
    assert output(f"{name}-child", "echo $V") == "2+\n"


def test_a_private_registry_needs_its_password_each_time(
    cluster, new_registry, authority, layout, name
):
    private = new_registry("private.test", tls=authority.issue("private", "private.test"))
    image = private.push(layout, "secret")
    build(Template().from_image(image, images.USERNAME, images.PASSWORD), name)
    with pytest.raises(BuildException, match=r"authentication required|unauthorized"):
        build(Template().from_image(image, images.USERNAME, "wrong"), name)
    assert output(name, "echo $OF_IMAGE") == "set\n"

    def holds_password():
        sql = "SELECT id FROM operations WHERE position(%s IN operation) > 0"
        return cluster.sql(sql, images.PASSWORD.encode())

    wait_until(lambda: not holds_password(), "the password to be forgotten")


def test_a_registry_without_a_trusted_certificate_is_refused(new_registry, layout, name):
    image = new_registry("plain.test").push(layout, "busybox")
    with pytest.raises(BuildException, match="--insecure-registries"):
        build(Template().from_image(image), name)


def test_pulls_obey_the_rules_of_egress(cluster, new_registry, registry, layout, name):
    def is_refused(client, source):
        image = source.push(layout, "busybox")
        requests = source.request_count()
        status = Bare(client, name).run(fromImage=image)
        assert source.request_count() == requests
        return status["reason"]["step"] == "base" and "egress" in status["reason"]["message"]

    assert is_refused(cluster.api, new_registry("inner.test", "10.99.0.0/24"))
    closed = cluster.client(cluster.new_tenant())
    closed.put("/tenant/network", json={"allow_internet_access": False}).raise_for_status()
    assert is_refused(closed, registry)


def test_a_layer_cannot_write_outside_its_image(registry, name, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    layer = images.tar(
        images.link("door", str(outside)),
        images.file("door/by-link"),
        images.file(f"{'../' * 20}{outside}/by-dots"),
    )
    build(Template().from_image(registry.push(write_layout(tmp_path / "a", layer), "a")), name)
    assert list(outside.iterdir()) == []
    assert output(name, f"ls {outside}") == "by-dots\nby-link\n"


def test_later_layers_replace_and_remove_files_and_make_no_devices(registry, name, tmp_path):
    device, twin = images.file("data/device"), images.link("data/twin", "data/kept")
    device[0].type, twin[0].type = tarfile.CHRTYPE, tarfile.LNKTYPE
    owned = images.file("data/kept", b"first", 0o600)
    owned[0].uid = 1234
    lower = images.tar(owned, twin, device, images.file("data/gone"), images.file("data/new"))
    upper = images.tar(images.file("data/.wh.gone"), images.file("data/new", b"second"))
    image = registry.push(write_layout(tmp_path / "a", lower, upper), "a")
    build(Template().from_image(image), name)
    script = "cd /data; echo *; stat -c '%u %a' twin; test ! -c device && cat twin new"
    assert output(name, script, user="root") == "device kept new twin\n1234 600\nfirstsecond"


def test_an_upload_cannot_outgrow_the_disk(cluster, name):
    size = {"cpuCount": 1, "memoryMB": 256, "diskSizeMB": 64, "maxProcesses": 64}
    cluster.api.put("/types/tiny", json=size).raise_for_status()
    job = Bare(cluster.api, name, type="tiny")
    bomb = gzip.compress(images.tar(images.file("ones", b"\1" * 100 * 2**20)), 1)
    step = {"type": "COPY", "args": ["ones", "/app/"], "filesHash": job.upload(bomb)}
    assert "No space left" in job.run(fromTemplate="base", steps=[step])["reason"]["message"]


def test_an_image_that_is_too_large_or_foreign_is_refused(registry, name, tmp_path):
    zeros = images.tar(images.file("zeros", bytes((IMPORT_SPACE_MIB + 1) * 2**20)))
    for complaint, layout in {
        "--import-space": write_layout(tmp_path / "large", zeros),
        "is for arm64": write_layout(tmp_path / "arm", architecture="arm64"),
    }.items():
        with pytest.raises(BuildException, match=complaint):
            build(Template().from_image(registry.push(layout, layout.name)), name)


@pytest.mark.sanitize
def test_an_upload_cannot_write_outside_its_destination(cluster, name):
    def copy(data):
        job = Bare(cluster.api, name, type="small")
        step = {"type": "COPY", "args": [".", "/app"], "filesHash": job.upload(data)}
        return job.run(fromTemplate="base", steps=[step, run_step("test ! -e /etc/planted")])

    assert "leads out" in copy(images.tar(images.file("../etc/planted")))["reason"]["message"]
    assert "not a tar file" in copy(b"text" * 1000)["reason"]["message"]
    through_link = [images.file("etc/a"), images.link("door", "/etc"), images.file("door/planted")]
    assert copy(images.tar(*through_link))["status"] == "ready"
    assert output(name, "ls /app/etc") == "a\nplanted\n"


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("recipe", "complaint"),
    [
        ({}, "either fromImage or fromTemplate"),
        ({"fromImage": "--help"}, "no image's name"),
        ({"fromImage": "oci-archive:/etc/passwd"}, "is uploaded"),
        ({"fromTemplate": "none"}, "'none' was not found"),
        ({"fromImage": "a", "fromImageRegistry": {"type": "aws"}}, "'aws' is not supported"),
        ({"fromTemplate": "base", "steps": [{"type": "ADD", "args": ["a"]}]}, "step 1: type"),
        ({"fromTemplate": "base", "steps": [{"type": "ENV", "args": ["a"]}]}, "step 1: ENV takes"),
        ({"fromTemplate": "base", "steps": [{"type": "COPY", "args": ["a", "b"]}]}, "uploaded"),
    ],
)
def test_a_bad_recipe_is_refused_by_name(cluster, name, recipe, complaint):
    job = Bare(cluster.api, name)
    response = job.start(**recipe)
    assert (response.is_error, job.status()["status"]) == (True, "waiting")
    assert complaint in response.json()["message"]


def start_waiting(cluster, name, url):
    """A build whose second step runs until `url` answers. Returns once its log says so."""
    job = Bare(cluster.api, name)
    wait = f"echo {name} waits; until curl -sf {url}; do sleep 0.2; done"
    job.start(fromTemplate="base", steps=[run_step(f"echo {name}"), run_step(wait)])
    wait_until(lambda: f"{name} waits" in job.status()["logs"], "the live log", 120)
    return job


@pytest.mark.sanitize
def test_logs_are_live_and_a_build_can_be_cancelled(cluster, name):
    job = start_waiting(cluster, name, "file:///never")
    (running,) = cluster.sql("SELECT id FROM sandboxes")
    sandbox = f"/sandboxes/{running['id']}"
    assert cluster.api.post(f"{sandbox}/timeout", json={"timeout": 60}).status_code == 409
    assert job.start(fromTemplate="base").status_code == 409

    assert cluster.api.delete(job.path).status_code == 204
    assert job.finish()["reason"]["message"] == "the build was cancelled"
    wait_until(lambda: not list(cluster.dir.glob("node/instances/*")), "the end of its sandbox")


@pytest.mark.sanitize
def test_a_build_outlives_every_service(cluster, internet, name, tmp_path):
    url = internet.host("files.test").serve_folder(tmp_path)
    job = start_waiting(cluster, name, f"{url}/go")
    for service in ("api", "scheduler", "node"):
        cluster.kill(service)
    (tmp_path / "go").touch()
    status = job.finish()
    assert status["status"] == "ready", status
    assert f"[1/2] CACHED RUN echo {name}" in status["logs"]
