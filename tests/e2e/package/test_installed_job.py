"""Every test of the main job: on the package under systemd, and on `cmake --install`."""

from contextlib import ExitStack

import pytest
from common import commands_under

from harness import Cluster
from harness.installed import PREFIX
from harness.machine import Machine
from test_main_job import *  # noqa: F403

SETTINGS = "PADDOCK_RUNTIME=gvisor\nPADDOCK_EXTRA_RUNTIMES=container\nPADDOCK_PORT={}\n"


@pytest.fixture(scope="module", params=["package", "prefix"], autouse=True)
def shared_cluster(request, tmp_path_factory):
    home = tmp_path_factory.mktemp(request.param)
    cluster = Cluster(PREFIX / "bin", home / "cluster", "--runtime", "gvisor")
    with ExitStack() as cleanup:
        if request.param == "prefix":
            yield cleanup.enter_context(cluster).start()
            return
        machine = Machine(home / "machine", cleanup)
        (machine.root / "etc/default/paddock").write_text(SETTINGS.format(cluster.port))
        assert "Linux" in machine.run(commands_under("docs/deployment.md", "One machine"))
        cluster.dir = machine.root / "var/lib/paddock"
        cluster.connect().kill_sandboxes()
        yield cluster


def test_the_installed_recipes_are_found_and_need_no_second_build(cluster):
    for arguments in (["prepare"], ["template", "build", "base"]):
        done = cluster.cli(*arguments)
        assert (done.returncode, done.stderr) == (0, "")
