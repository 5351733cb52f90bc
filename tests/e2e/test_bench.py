"""The benchmarks still run. What they measure is not judged here."""

import json
import os
import subprocess
import sys

import pytest

from bench.rows import Row
from harness import REPO


def test_a_row_is_judged_by_its_medians():
    row = Row("r", "ms", [1, 2, 900], "other", [8, 10, 12], at_most=0.25)
    assert row.as_markdown() == "| r | 2 / 900 ms | 10 / 12 ms, other | 0.20x | ≤ 0.25x |"
    assert Row("r", "ms", [3], "other", [10], at_most=0.25).is_reached is False
    assert Row("r", "MiB/s", [3], "other", [10], at_least=0.5).is_reached is False
    assert Row("r", "MiB", [12], "other", [10], at_most=1.5, by_difference=True).is_reached is False


@pytest.mark.unsanitized
def test_both_sides_of_a_short_run_are_measured():
    options = ["--json", "--scale=0.02", "--runtime=gvisor,container", "miss", "pause", "transfer"]
    env = os.environ | {"PYTHONPATH": f"{REPO}/tests:{REPO}/tests/e2e"}
    printed = subprocess.check_output([sys.executable, "-m", "bench", *options], env=env)

    compared = [row for row in map(json.loads, printed.splitlines()) if row["baseline"]]
    assert len(compared) == 7
    for row in compared:
        assert row["ratio"] == row["paddock"]["p50"] / row["baseline"]["p50"]
