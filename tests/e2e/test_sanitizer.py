"""A leak in a real service fails the sanitizer run."""

import shutil

import pytest

from harness.namespaces import run

pytestmark = pytest.mark.sanitize_only


@pytest.mark.parametrize("program", ["paddock-api", "paddock-node"])
def test_a_planted_leak_is_reported(new_cluster, program):
    cluster = new_cluster()
    # The copy is within reach of unprivileged services, and ASan insists on being loaded first.
    leak = shutil.copy(cluster.bin / "../unit/libplanted-leak.so", cluster.home)
    asan = run("cc", "-print-file-name=libasan.so").strip()
    cluster.base_env |= {"LD_PRELOAD": f"{asan} {leak}", "PLANT_LEAK_IN": program}
    cluster.start().stop()
    with pytest.raises(AssertionError, match="leak_plant"):
        cluster.check_sanitizers()

    del cluster.base_env["LD_PRELOAD"]
    for report in cluster.home.glob("sanitizer/*"):
        report.unlink()
