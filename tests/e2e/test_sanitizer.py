"""A leak or a race in a real service fails the sanitizer's run."""

import shutil

import pytest

from harness.namespaces import run


@pytest.mark.parametrize(
    ("fault", "library", "name"),
    [
        pytest.param("leak", "libasan.so", "paddock-scheduler", marks=pytest.mark.sanitize_only),
        pytest.param("leak", "libasan.so", "paddock-egress", marks=pytest.mark.sanitize_only),
        pytest.param("race", "libtsan.so", "paddock-scheduler", marks=pytest.mark.threads_only),
    ],
)
def test_a_planted_fault_is_reported(new_cluster, fault, library, name):
    cluster = new_cluster()
    planted = shutil.copy(cluster.bin / f"../unit/libplanted-{fault}.so", cluster.home)
    sanitizer = run("cc", f"-print-file-name={library}").strip()  # insists on being loaded first

    # Our programs run the ones that lie beside them.
    programs = shutil.copytree(cluster.bin, cluster.home / "bin")
    cluster.launcher = [str(programs / "paddock"), "up"]
    program = programs / name
    real = program.rename(programs / f"real-{name}")
    program.write_text(f'#!/bin/sh\nLD_PRELOAD="{sanitizer} {planted}" exec {real} "$@"\n')
    program.chmod(0o755)

    cluster.start().stop()
    cluster.down()
    with pytest.raises(AssertionError, match=f"{fault}_plant"):
        cluster.check_sanitizers()
    for report in [*cluster.home.glob("sanitizer/*"), *cluster.home.glob("egress-*.log")]:
        report.unlink()
