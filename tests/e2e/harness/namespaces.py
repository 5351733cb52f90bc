"""Linux namespaces: the one that the whole run lives in, and those of the test hosts."""

import ctypes
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CLONE_NEWNS = 0x00020000
CLONE_NEWNET = 0x40000000
OWN_NETWORK = "/proc/thread-self/ns/net"

# On loopback, as under systemd-resolved, where a sandbox cannot reach it directly.
RESOLVER = "127.0.0.53"

_libc = ctypes.CDLL(None, use_errno=True)


def _call(name: str, *arguments: int) -> None:
    if getattr(_libc, name)(*arguments) < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def run(*command: str | Path) -> str:
    """Returns the output of a command that must succeed."""
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def isolate_run(folder: Path) -> None:
    """Moves this thread, and all that it starts, away from the machine's network and mounts."""
    _call("unshare", CLONE_NEWNET | CLONE_NEWNS)
    run("ip", "link", "set", "lo", "up")
    # Cut off from the machine's mounts, then shared again, which is how systemd leaves them.
    run("mount", "--make-rprivate", "/")
    run("mount", "--make-rshared", "/")

    # Local clusters announce themselves here, and those of other runs must stay unseen.
    run("mount", "--mkdir", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run/paddock")

    resolv_conf = folder / "resolv.conf"
    resolv_conf.write_text(f"nameserver {RESOLVER}\n")
    run("mount", "--bind", resolv_conf, "/etc/resolv.conf")


@contextmanager
def _returning() -> Iterator[None]:
    home = os.open(OWN_NETWORK, os.O_RDONLY)
    try:
        yield
    finally:
        _call("setns", home, CLONE_NEWNET)
        os.close(home)


def new_network() -> int:
    """Returns a descriptor that holds a new network namespace."""
    with _returning():
        _call("unshare", CLONE_NEWNET)
        return os.open(OWN_NETWORK, os.O_RDONLY)


@contextmanager
def in_network(descriptor: int) -> Iterator[None]:
    """Sockets, threads and processes that this thread makes meanwhile belong to that namespace."""
    with _returning():
        _call("setns", descriptor, CLONE_NEWNET)
        yield
