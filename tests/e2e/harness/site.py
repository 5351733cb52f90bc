"""What a cluster, a fleet and a lone node have in common: a home, an environment and logs."""

import os
import secrets
from pathlib import Path

from . import processes, sanitizer


class Site:
    """`home` is a new folder."""

    def __init__(self, binaries: Path, home: Path) -> None:
        home.mkdir()
        self.bin = binaries
        self.home = home
        # All that our programs inherit. Add PADDOCK_* settings before they start.
        self.base_env = {
            "PATH": f"{binaries}:{os.environ['PATH']}",
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "PADDOCK_POOL": "0",  # so that every instance is a sandbox's
            **{name: os.environ[name] for name in ["PADDOCK_CACHE_DIR"] if name in os.environ},
            **sanitizer.environment(home / "sanitizer"),
        }
        self._mark = 10**15 + secrets.randbelow(10**15)
        # For before a command. Its descendants inherit the limit, which binds only real-time tasks.
        self.marking = ["prlimit", f"--rttime={self._mark}:"]

    def pids(self) -> list[int]:
        """Returns every live process that descends from a marked one, sandboxes included."""
        marked = (p for p in processes.all_pids() if str(self._mark) in processes.read(p, "limits"))
        return [pid for pid in marked if processes.is_alive(pid)]

    def assert_nothing_runs(self) -> None:
        left = [processes.read(pid, "cmdline") for pid in self.pids()]
        assert not left, f"still running: {left}"

    def kill_all(self) -> None:
        for pid in self.pids():
            processes.kill(pid)

    def log_files(self) -> list[Path]:
        return sorted(self.home.glob("*.log"))

    def logs(self, lines: int = 25) -> str:
        tails = (
            (file.name, file.read_text(errors="replace").splitlines()[-lines:])
            for file in self.log_files()
        )
        return "\n".join("\n".join([f"--- {name}", *tail]) for name, tail in tails if tail)

    def check_sanitizers(self) -> None:
        # A program that was started with a clean environment reports to its log instead.
        found = sanitizer.reports([*self.home.glob("sanitizer/*"), *self.log_files()])
        assert not found, "\n\n".join(found)
