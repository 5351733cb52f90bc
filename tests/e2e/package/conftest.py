"""These tests need what `ops/test package` installs, so pytest comes here only if told to."""

from contextlib import ExitStack

import pytest

from harness.kubernetes import Kubernetes


@pytest.fixture
def cleanup(fleet):
    """Unwinds before the fleet and its hosts do."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="session")
def kubernetes(tmp_path_factory):
    with ExitStack() as stack:
        yield Kubernetes(tmp_path_factory.mktemp("kubernetes") / "home", stack)
