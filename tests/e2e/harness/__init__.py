"""What the end-to-end tests stand on. docs/testing.md describes it."""

from .cluster import Cluster
from .envd import Envd
from .fleet import Fleet
from .internet import Host, Internet
from .javascript import run_js
from .mcp import Mcp, ToolError
from .paths import REPO
from .waiting import wait_until

# Every runtime that the contract tests run on. The first serves tests that name none.
RUNTIMES = ("gvisor", "container", "microvm")

__all__ = [
    "REPO",
    "RUNTIMES",
    "Cluster",
    "Envd",
    "Fleet",
    "Host",
    "Internet",
    "Mcp",
    "ToolError",
    "run_js",
    "wait_until",
]
