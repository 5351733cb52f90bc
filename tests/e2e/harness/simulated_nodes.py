"""Nodes that speak control.proto over NNG's IPC framing, and start every sandbox at once."""

import asyncio
import struct
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from .cluster import Cluster
from .node import CREDENTIAL, RUNNING, message_types
from .paths import E2E
from .waiting import wait_until

FIRST_PORT = 20000
ENROL = """
INSERT INTO nodes (id, region, credential_hash, control_url, stream_address)
SELECT 'simulated' || n, 'local', sha256(%s), 'tcp://127.0.0.1:' || (%s + n), '127.0.0.1:1'
FROM generate_series(0, %s - 1) n
"""
READY = "SELECT count(*) FROM nodes WHERE state = 'active' AND ready_epoch IS NOT NULL"
GREETING = b"\0SP\0\0\x31\0\0"
INVENTORY = {
    "cpu_count": 64,
    "memory_mib": 1 << 24,
    "runtimes": ["gvisor"],
    "runtime_versions": ["simulated"],
    "templates": [{"name": "base", "user": "user", "artifact": {"id": "simulated", "format": 1}}],
}


class Node(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.transport.write(GREETING)
        self.held, self.skip = b"", len(GREETING)

    def data_received(self, data: bytes) -> None:
        self.held += data
        while len(self.held) >= (start := self.skip + 9):
            end = start + int.from_bytes(self.held[start - 8 : start], "big")
            if len(self.held) < end:
                return
            message, self.held, self.skip = self.held[start:end], self.held[end:], 0
            self.serve(message[:4], message_types()["control.Request"].FromString(message[4:]))

    def serve(self, number: bytes, request: Any) -> None:
        if request.HasField("hello"):
            self.answer(number, inventory=INVENTORY)
        elif request.HasField("poll"):
            wait_s = request.poll.wait_ms / 1000
            asyncio.get_running_loop().call_later(wait_s, lambda: self.answer(number, journal={}))
        else:
            order = request.order
            status = {"sandbox_id": order.sandbox_id, "generation": order.generation, "revision": 1}
            status |= {"state": RUNNING, "runtime": "gvisor", "changed_ms": time.time_ns() // 10**6}
            self.answer(number, status=status | {"policy": order.operation.start.policy})

    def answer(self, number: bytes, **fields: Any) -> None:
        reply = message_types()["control.Reply"](credential=CREDENTIAL, **fields)
        body = number + reply.SerializeToString()
        self.transport.write(struct.pack(">BQ", 1, len(body)) + body)


async def serve(count: int) -> None:
    for port in range(FIRST_PORT, FIRST_PORT + count):
        await asyncio.get_running_loop().create_server(Node, "127.0.0.1", port)
    await asyncio.Event().wait()


@contextmanager
def simulated_nodes(cluster: Cluster, count: int) -> Iterator[None]:
    """Cordons the cluster's own node. The new ones are called simulated0, and so on."""
    program = f"import asyncio, {__name__} as nodes; asyncio.run(nodes.serve({count}))"
    with subprocess.Popen([sys.executable, "-c", program], cwd=E2E) as simulator:
        try:
            cluster.sql("UPDATE nodes SET state = 'cordoned'")
            cluster.sql(ENROL, CREDENTIAL.encode(), FIRST_PORT, count)
            wait_until(lambda: cluster.sql(READY)[0]["count"] == count, "the nodes", 120)
            yield
        finally:
            simulator.kill()
