"""What the clients were told, and so what must be true."""

import time
from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum


class Breach(StrEnum):
    LOST = "acknowledged operations lost"
    DUPLICATE = "duplicates"
    GARBLED = "garbled output streams"
    STUCK = "stuck states"
    LEAK = "leaked resources"
    DRIFT = "quota or usage drift"


@dataclass(frozen=True)
class Violation:
    breach: Breach
    detail: str


@dataclass
class Account:
    """One sandbox. A request that failed may still have had its effect, but only once."""

    label: str
    id: str
    token: str
    state: str | None = "running"  # None while a pause or resume is in doubt
    kill_was_sent: bool = False
    is_gone: bool = False
    witness: str | None = None  # the pid of a process that must stay alive
    files: dict[str, str] = field(default_factory=dict)  # acknowledged: each one's SHA-256
    commands: set[str] = field(default_factory=set)  # acknowledged: each one's mark


@dataclass(frozen=True)
class Request:
    kind: str
    ended: float
    is_acknowledged: bool
    id: str | None


@dataclass
class Ledger:
    """Threads only append to it, and each account has one thread."""

    accounts: list[Account] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    violations: list[Violation] = field(default_factory=list)
    # Nodes that a fault keeps away past the grace time. Their sandboxes may end as lost.
    forsaken: list[tuple[str, float, float]] = field(default_factory=list)
    refusals: Counter[tuple[str, str]] = field(default_factory=Counter)

    def note(self, kind: str, is_acknowledged: bool, request_id: str | None = None) -> None:
        self.requests.append(Request(kind, time.monotonic(), is_acknowledged, request_id))

    def charge(self, breach: Breach, detail: str) -> None:
        if Violation(breach, detail) not in self.violations:
            self.violations.append(Violation(breach, detail))

    @property
    def live(self) -> list[Account]:
        return [account for account in self.accounts if not account.is_gone]
