"""An image cache whose `base` is a few of this machine's programs, and so is quick to upload."""

import json
import re
import secrets
import shutil
import subprocess
from pathlib import Path

from .namespaces import run
from .paths import CACHE

PROGRAMS = ["bash", "cat", "head", "mkfifo", "seq", "sha256sum", "sleep", "socat", "sync"]
PROGRAMS += ["cut", "find", "sed", "sort", "stat", "tr", "xargs"]  # for a survey
FOLDERS = [".paddock", "bin", "dev", "etc", "home/user", "proc", "root", "sys", "tmp", "workspace"]


def _fill_root(root: Path) -> None:
    for folder in FOLDERS:
        (root / folder).mkdir(parents=True)
    for name in PROGRAMS:
        program = shutil.which(name)
        assert program, f"{name} is not installed"
        shutil.copy(program, root / "bin")
        for library in re.findall(r"/\S+", subprocess.check_output(["ldd", program], text=True)):
            copy = root / library.lstrip("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, copy)
    (root / "bin/sh").symlink_to("bash")
    (root / "tmp").chmod(0o1777)
    (root / "etc/group").write_text("root:x:0:\nuser:x:1000:\n")
    (root / "etc/passwd").write_text(
        "root:x:0:0::/root:/bin/bash\nuser:x:1000:1000::/home/user:/bin/bash\n"
    )
    run("chown", "1000:1000", root / "home/user", root / "workspace")


def slim_cache(folder: Path, with_base: bool = True, image_id: str = "") -> list[str]:
    """Makes one in `folder`, and returns the flags that give it to a node."""
    (folder / "templates").mkdir(parents=True)
    (folder / "tools").symlink_to(CACHE / "tools")
    if with_base:
        image_id = image_id or secrets.token_hex(10)
        image = folder / "artifacts" / image_id
        image.mkdir(parents=True)
        _fill_root(folder / "root")
        run("mkfs.erofs", "--quiet", "-E", "noinline_data", image / "root.erofs", folder / "root")
        manifest = {"format": 1, "id": image_id, "root": "root.erofs", "user": "user"}
        (image / "manifest.json").write_text(json.dumps(manifest | {"env": ["PATH=/bin"]}))
        (folder / "templates/base").symlink_to(image)
    return ["--cache-dir", str(folder)]
