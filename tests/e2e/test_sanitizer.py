"""A leak in a real service fails the sanitizer run."""

import shutil

import pytest

from harness.namespaces import run


@pytest.mark.sanitize_only
@pytest.mark.parametrize("name", ["paddock-scheduler", "paddock-egress"])
def test_a_planted_leak_is_reported(new_cluster, name):
    cluster = new_cluster()
    leak = shutil.copy(cluster.bin / "../unit/libplanted-leak.so", cluster.home)
    asan = run("cc", "-print-file-name=libasan.so").strip()  # insists on being loaded first

    # Our programs run the ones that lie beside them.
    programs = shutil.copytree(cluster.bin, cluster.home / "bin")
    cluster.launcher = [str(programs / "paddock"), "up"]
    program = programs / name
    real = program.rename(programs / f"real-{name}")
    program.write_text(f'#!/bin/sh\nLD_PRELOAD="{asan} {leak}" exec {real} "$@"\n')
    program.chmod(0o755)

    cluster.start().stop()
    cluster.down()
    with pytest.raises(AssertionError, match="leak_plant"):
        cluster.check_sanitizers()
    for report in [*cluster.home.glob("sanitizer/*"), *cluster.home.glob("egress-*.log")]:
        report.unlink()
