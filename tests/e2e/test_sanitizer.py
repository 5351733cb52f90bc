"""A leak in a real service fails the sanitizer run."""

import shutil

import pytest

from harness.namespaces import run


@pytest.mark.sanitize_only
def test_a_planted_leak_is_reported(new_cluster):
    cluster = new_cluster()
    leak = shutil.copy(cluster.bin / "../unit/libplanted-leak.so", cluster.home)
    asan = run("cc", "-print-file-name=libasan.so").strip()  # insists on being loaded first

    # `paddock up` runs the programs that lie beside it.
    programs = shutil.copytree(cluster.bin, cluster.home / "bin")
    cluster.launcher = [str(programs / "paddock"), "up"]
    scheduler = programs / "paddock-scheduler"
    real = scheduler.rename(programs / "real-scheduler")
    scheduler.write_text(f'#!/bin/sh\nLD_PRELOAD="{asan} {leak}" exec {real} "$@"\n')
    scheduler.chmod(0o755)

    assert cluster.start().stop() != 0
    with pytest.raises(AssertionError, match="leak_plant"):
        cluster.check_sanitizers()
    for report in cluster.home.glob("sanitizer/*"):
        report.unlink()
