"""What the stage `package` of ops/test has installed. ops/lib/package.sh describes each part."""

from contextlib import ExitStack
from pathlib import Path

from .namespaces import run
from .paths import CACHE

INSTALLED = CACHE / "test/installed"
PACKAGE = INSTALLED / "paddock.deb"
PREFIX = INSTALLED / "prefix"
IMAGE = INSTALLED / "image"
MACHINE = INSTALLED / "machine"
SLIM_CACHE = INSTALLED / "cache"
SLIM_BASE = INSTALLED / "slim-base.txt"  # the packages of its `base`
TOOLS = CACHE / "test/kubernetes/bin"


def writable_copy(root: Path, folder: Path, cleanup: ExitStack) -> Path:
    """Mounts one in `folder`, and returns its path."""
    for name in ("upper", "work", "root"):
        (folder / name).mkdir(parents=True)
    layers = f"lowerdir={root},upperdir={folder}/upper,workdir={folder}/work"
    run("mount", "-t", "overlay", "-o", layers, "--make-private", "overlay", folder / "root")
    cleanup.callback(run, "umount", "--lazy", folder / "root")
    return folder / "root"
