"""ops/compose.yaml, as Docker Compose reads it. The harness's Postgres stands in for its own."""

import json
import shlex
import subprocess

import pytest
from common import Witness, settings_for, unknown_settings

from harness import REPO, wait_until
from harness.containers import Description, Engine, Mount
from harness.installed import TOOLS

COMPOSE = REPO / "ops/compose.yaml"


def read(file):
    command = [TOOLS / "docker-compose", "--file", file, "config", "--format=json"]
    return subprocess.run(command, env={}, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    done = read(COMPOSE)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def test_a_broken_file_is_refused(tmp_path):
    (tmp_path / "compose.yaml").write_text(COMPOSE.read_text().replace("cgroup:", "cgroups:"))
    done = read(tmp_path / "compose.yaml")
    assert (done.returncode, "cgroups" in done.stderr) == (1, True), done.stderr


def test_it_uses_only_settings_that_exist(services):
    ours = [service for service in services.values() if service["image"] == "paddock"]
    assert len(ours) == 2
    for service in ours:
        assert unknown_settings(service["command"], service.get("environment", {})) == set()
    build = services["prepare"]["build"]
    assert build["context"] == str(REPO)
    assert (REPO / build["dockerfile"]).is_file()


def test_sandboxes_outlive_its_container(services, fleet, cleanup, use_cluster):
    fleet.start_database()
    engine = Engine(fleet.home / "docker", cleanup)
    authority = fleet.authority.certificate

    def start(service, **settings):
        mounts = [Mount(authority, str(authority), ["ro"])]
        for volume in service["volumes"]:
            propagation = volume.get("bind", {}).get("propagation", "rprivate")
            mounts.append(Mount(engine.path(volume["source"]), volume["target"], [propagation]))
        what = Description(service["command"], service.get("environment", {}) | settings, mounts)
        what.uid, what.is_privileged = int(service["user"]), service["privileged"]
        what.shares_pids = service.get("pid") == "host"
        return engine.start(what)

    def up():
        container = start(services["paddock"], PADDOCK_DATABASE_URL=fleet.database.url)
        env_file = engine.path("/var/lib/paddock") / "env"
        wait_until(lambda: container.assert_running() and env_file.exists(), "paddock up", 120)
        words = shlex.split(env_file.read_text())
        env = dict(word.split("=", 1) for word in words if word != "export")
        use_cluster(settings_for(env["PADDOCK_URL"], env["PADDOCK_API_KEY"]))
        return container

    start(services["prepare"]).wait()
    container = up()
    witness = Witness("gvisor", fleet.internet.dns)
    container.stop()
    witness.await_progress()
    container = up()
    witness.check()
    container.stop()

    assert engine.cgroups.pids()
    start(services["paddock"] | {"command": ["paddock", "down"]}).wait()
    assert engine.cgroups.pids() == set()
