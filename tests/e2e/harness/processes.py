"""Reading /proc."""

import os
import re
import signal
import time
from contextlib import suppress
from pathlib import Path


def read(pid: int, name: str) -> str:
    """Returns /proc/PID/NAME, or nothing if the process has gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def status(pid: int) -> dict[str, list[str]]:
    lines = (line.partition(":") for line in read(pid, "status").splitlines())
    return {name: value.split() for name, _, value in lines}


def is_alive(pid: int) -> bool:
    return status(pid).get("State", ["X"])[0] not in "ZX"


def kill(pid: int) -> None:
    """Also one in a frozen v1 cgroup, which dies only when that is thawed."""
    freezer = re.search(r":freezer:(.*/paddock-\w+)$", read(pid, "cgroup"), re.MULTILINE)
    with suppress(ProcessLookupError, FileNotFoundError):
        os.kill(pid, signal.SIGKILL)
        if freezer:
            Path(f"/sys/fs/cgroup/freezer{freezer[1]}/freezer.state").write_text("THAWED")


def is_still(pids: list[int], seconds: float) -> bool:
    """Whether none of their threads runs for this long."""

    def counters() -> list[str]:
        tasks = [(pid, task.name) for pid in pids for task in Path(f"/proc/{pid}/task").iterdir()]
        return [read(pid, f"task/{task}/schedstat") for pid, task in tasks]

    before = counters()
    time.sleep(seconds)
    return counters() == before


def all_pids() -> list[int]:
    return [int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit()]
