"""A far-away server: a relay that delays what passes through it."""

import queue
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from .internet import Host


def _in_background(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


def _carry(source: socket.socket, sink: socket.socket, delay_s: float) -> None:
    on_its_way: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def deliver() -> None:
        with suppress(OSError):
            while (item := on_its_way.get())[1]:
                time.sleep(max(0, item[0] - time.monotonic()))
                sink.sendall(item[1])
            sink.shutdown(socket.SHUT_WR)

    _in_background(deliver)
    with suppress(OSError):
        while data := source.recv(2**16):
            on_its_way.put((time.monotonic() + delay_s, data))
    on_its_way.put((0, b""))


def relay_slowly(host: Host, target: tuple[str, int], round_trip_s: float) -> socket.socket:
    """Listens on `host`, at the target's port, until the returned socket is closed."""
    listener = host.listen(target[1])
    listener.settimeout(None)

    def accept() -> None:
        with suppress(OSError):
            while True:
                near, far = listener.accept()[0], socket.create_connection(target)
                for source, sink in ((near, far), (far, near)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    _in_background(_carry, source, sink, round_trip_s / 2)

    _in_background(accept)
    return listener
