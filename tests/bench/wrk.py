"""The load generator."""

import re

from harness.namespaces import run


def requests_per_s(url: str, seconds: int, connections: int, *options: str) -> float:
    """Fails if any request does."""
    shape = (f"--duration={seconds}s", f"--connections={connections}", "--threads=1")
    report = run("wrk", *shape, "--timeout=60s", *options, url)
    rate = re.search(r"^Requests/sec: *([\d.]+)", report, re.MULTILINE)
    assert rate, report
    assert not re.search("Non-2xx|Socket errors", report), report
    return float(rate[1])
