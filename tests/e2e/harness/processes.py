"""Reading /proc."""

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


def all_pids() -> list[int]:
    return [int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit()]
