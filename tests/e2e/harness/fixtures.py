"""The samples of each release's stored formats, in tests/fixtures."""

import hashlib
import re
import subprocess
from pathlib import Path

from .cluster import Cluster
from .paths import REPO

FIXTURES = REPO / "tests/fixtures"
RELEASES = sorted(folder for folder in FIXTURES.glob("*") if folder.is_dir())
(VERSION,) = re.findall(r"project\(paddock VERSION (\S+)", (REPO / "CMakeLists.txt").read_text())


def migration_checksums() -> list[str]:
    """As sha256sum prints them."""
    scripts = sorted(REPO.glob("migrations/*.sql"))
    return [f"{hashlib.sha256(each.read_bytes()).hexdigest()}  {each.name}" for each in scripts]


def second_node(cluster: Cluster, folder: Path, *flags: str) -> subprocess.Popen[bytes]:
    """Starts a node that joins `paddock up` over loopback."""
    command = [str(cluster.bin / "paddock-node"), "--dir", str(folder), "--join", cluster.url]
    command += ["--name", "second", "--node-listen", "127.0.0.1:7171", "--runtime", "container"]
    with (cluster.home / "second.log").open("ab") as log:
        return subprocess.Popen([*command, *flags], env=cluster.base_env, stdout=log, stderr=log)


def is_ready(cluster: Cluster, node: str) -> bool:
    ready = "SELECT name FROM nodes JOIN scheduler_leases USING (region) WHERE ready_epoch = epoch"
    return {"name": node} in cluster.sql(ready)
