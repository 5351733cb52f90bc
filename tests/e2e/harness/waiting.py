import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

PATIENCE_S = 120  # for what starts programs or machines, on a busy host


def wait_until(probe: Callable[[], T | None], what: str, timeout: float = 30) -> T:
    """Returns the probe's first true value. `what` completes "waited for ..."."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}")
        time.sleep(0.02)
    return value
