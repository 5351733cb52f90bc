"""Options and fixtures of the end-to-end tests. docs/testing.md describes them."""

import itertools
import os
import shutil
import signal
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from e2b import Sandbox

pytest.register_assert_rewrite("harness")

from harness import REPO, RUNTIMES, Cluster, Envd, Fleet, Internet, namespaces  # noqa: E402
from harness.node import Node  # noqa: E402

RUN_FOLDER = pytest.StashKey[Path]()
CLUSTERS = pytest.StashKey[list[Cluster]]()

BUILDS = {"sanitize": "build/asan", "sanitize-all": "build/asan", "threads": "build/tsan"}

cluster_numbers = itertools.count()


def pytest_addoption(parser):
    parser.addoption("--runtime", default=",".join(RUNTIMES), help="comma-separated runtimes")
    for flag, summary in [
        ("sanitize", "run the tests marked sanitize on build/asan"),
        ("sanitize-all", "run all tests on build/asan"),
        ("threads", "run the tests marked threads on build/tsan"),
    ]:
        parser.addoption(f"--{flag}", dest="mode", action="store_const", const=flag, help=summary)
    parser.addoption("--faults", type=int, help="how many the fault suite plays; one of each kind")
    parser.addoption("--seed", type=int, default=1, help="of the random tests' choices")


def pytest_configure(config):
    if os.geteuid() != 0:
        raise pytest.UsageError("the end-to-end tests need root: run sudo ops/test e2e")
    os.umask(0o022)
    folder = config.stash[RUN_FOLDER] = Path(tempfile.mkdtemp(prefix="paddock-test-"))
    folder.chmod(0o755)
    namespaces.isolate_run(folder)

    # Clients must find neither the developer's cluster nor a proxy.
    for name in list(os.environ):
        foreign = name.startswith(("PADDOCK_", "E2B_")) or name.lower().endswith("_proxy")
        if foreign and name != "PADDOCK_CACHE_DIR":
            del os.environ[name]
    # Fixtures are torn down after Ctrl-C, so let SIGTERM do the same.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A run in the background has this ignored, which the programs under test would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_unconfigure(config):
    folder = config.stash.get(RUN_FOLDER, None)
    if folder and any(folder.glob("cluster*")):
        print(f"Clusters that did not close cleanly are kept in {folder}")
    elif folder:
        shutil.rmtree(folder)


def chosen_runtimes(config):
    return config.getoption("--runtime").split(",")


def pytest_generate_tests(metafunc):
    if "runtime" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("runtimes")
        metafunc.parametrize("runtime", marker.args if marker else chosen_runtimes(metafunc.config))


def is_wanted(item):
    runtime = item.callspec.params["runtime"] if "runtime" in item.fixturenames else None
    if runtime and runtime not in chosen_runtimes(item.config):
        return False
    marks = {marker.name for marker in item.iter_markers()}
    match item.config.getoption("mode"):
        case None:
            return not marks & {"sanitize_only", "threads_only"}
        case "sanitize-all":
            return not marks & {"unsanitized", "threads_only"}
        case mark:
            return bool(marks & {mark, f"{mark}_only"})


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        for cluster in item.stash.get(CLUSTERS, []):
            report.sections.append((f"logs of {cluster.home.name}", cluster.logs()))
    return report


def binaries_and_home(config):
    binaries = REPO / BUILDS.get(config.getoption("mode"), "build") / "bin"
    return binaries, config.stash[RUN_FOLDER] / f"cluster{next(cluster_numbers)}"


def make_cluster(config, *flags):
    return Cluster(*binaries_and_home(config), "--runtime", chosen_runtimes(config)[0], *flags)


def show_logs_on_failure(request, cluster):
    request.node.stash.setdefault(CLUSTERS, []).append(cluster)


@pytest.fixture(scope="session")
def cluster_site(pytestconfig):
    """Returns the programs under test and a new home, for a file that makes its own `Cluster`."""
    return lambda: binaries_and_home(pytestconfig)


@pytest.fixture(scope="session")
def is_sanitized(pytestconfig):
    return pytestconfig.getoption("mode") is not None


@pytest.fixture(scope="session", autouse=True)
def shared_internet():
    with ExitStack() as cleanup:
        yield Internet(cleanup)


@pytest.fixture
def internet(shared_internet):
    yield shared_internet
    shared_internet.remove_hosts()


@pytest.fixture(scope="session")
def shared_cluster(pytestconfig):
    with make_cluster(pytestconfig) as cluster:
        cluster.base_env["PADDOCK_POOL"] = "1"
        yield cluster.start()


@pytest.fixture(scope="module")
def module_cluster(pytestconfig):
    """Starts a cluster with these PADDOCK_* settings, for a file to have as its shared one."""
    with ExitStack() as cleanup:

        def start(**settings):
            cluster = cleanup.enter_context(make_cluster(pytestconfig))
            cluster.base_env |= settings
            return cluster.start()

        yield start


@pytest.fixture
def use_cluster(monkeypatch):
    """Points the Python SDK at a cluster, as sourcing its D/env would."""

    def use(cluster):
        for name, value in cluster.settings.items():
            monkeypatch.setenv(name, value)
        return cluster

    return use


@pytest.fixture
def cluster(shared_cluster, use_cluster, request):
    """The cluster that all tests share. It has no sandboxes when a test begins."""
    show_logs_on_failure(request, shared_cluster)
    yield use_cluster(shared_cluster)
    shared_cluster.kill_sandboxes()


@pytest.fixture
def new_cluster(request):
    """Makes stopped clusters, given flags of `paddock up`, that are closed after the test."""
    with ExitStack() as cleanup:

        def make(*flags):
            cluster = cleanup.enter_context(make_cluster(request.config, *flags))
            show_logs_on_failure(request, cluster)
            return cluster

        yield make


@pytest.fixture
def private_cluster(new_cluster, use_cluster):
    """A running cluster that the test may harm."""
    return use_cluster(new_cluster().start())


@pytest.fixture
def fleet(request, internet):
    """A `Fleet` with nothing started yet. Pass it to `use_cluster` once it has an API."""
    config = request.config
    with Fleet(*binaries_and_home(config), internet, chosen_runtimes(config)[0]) as fleet:
        show_logs_on_failure(request, fleet)
        yield fleet


@pytest.fixture
def node(request):
    """A lone `Node` that is running, on the test's `runtime` if it takes one."""
    takes_runtime = "runtime" in request.fixturenames
    runtime = request.getfixturevalue("runtime") if takes_runtime else None
    binaries, home = binaries_and_home(request.config)
    node = Node(binaries, home, runtime or chosen_runtimes(request.config)[0])
    try:
        node.start()
        yield node
        print(node.logs())
    finally:
        node.close()
        shutil.rmtree(home)


@pytest.fixture
def api(cluster):
    return cluster.api


@pytest.fixture
def other_tenant(cluster):
    """A REST client with the key of a new tenant."""
    return cluster.client(cluster.new_tenant())


@pytest.fixture
def create_sandbox(request):
    """Sandbox.create, on the test's `runtime` and `private_cluster` if it takes them."""
    taken = request.fixturenames
    request.getfixturevalue("private_cluster" if "private_cluster" in taken else "cluster")
    chosen = {"paddock.runtime": request.getfixturevalue("runtime")} if "runtime" in taken else {}

    def create(*arguments, size=None, metadata=None, **options):
        sized = {"paddock.type": size} if size else {}
        return Sandbox.create(*arguments, metadata=chosen | sized | (metadata or {}), **options)

    return create


@pytest.fixture
def sandbox(create_sandbox):
    return create_sandbox()


@pytest.fixture
def envd(sandbox, request):
    """A bare client for the commands and files of `sandbox`."""
    name = "private_cluster" if "private_cluster" in request.fixturenames else "cluster"
    return Envd(request.getfixturevalue(name), sandbox.sandbox_id)
