"""A lone paddock-node, with the test in the roles of scheduler and API.

It reaches what a whole cluster does only by chance: repeated, late and crossing orders.
"""

import hashlib
import itertools
import signal
import socket
import struct
import subprocess
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from google.protobuf import descriptor_pb2, message_factory  # type: ignore[import-untyped]

from .paths import REPO
from .site import Site
from .waiting import PATIENCE_S, wait_until

CREDENTIAL = "the credential of a test node"
RESOURCES = {"cpu_count": 1, "memory_mib": 256, "disk_mib": 512, "max_processes": 256}

# enum error_code, and control.State.
INTERNAL, INVALID, UNAUTHENTICATED, FORBIDDEN, NOT_FOUND, EXISTS, CONFLICT = range(1, 8)
LIMIT, GONE, IS_PAUSED, PORT_CLOSED = 9, 16, 17, 18
STARTING, RUNNING, PAUSED, ENDED = range(4)


@cache
def message_types() -> Any:
    protos = ["control.proto", "stream.proto", "guest.proto"]
    command = ["protoc-c", "--include_imports", "--descriptor_set_out=/dev/stdout", *protos]
    described = subprocess.run(command, cwd=REPO / "proto", capture_output=True, check=True).stdout
    return message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(described).file)


def read_exactly(connection: socket.socket, length: int) -> bytes:
    data = connection.recv(length, socket.MSG_WAITALL) if length else b""
    while len(data) < length:
        if not (more := connection.recv(length - len(data))):
            raise ConnectionResetError("the node hung up")
        data += more
    return data


def send_frame(connection: socket.socket, kind: str, **fields: Any) -> None:
    packed = message_types()[kind](**fields).SerializeToString()
    connection.sendall(struct.pack(">I", len(packed)) + packed)


def receive_frame(connection: socket.socket, kind: str) -> Any:
    (length,) = struct.unpack(">I", read_exactly(connection, 4))
    return message_types()[kind].FromString(read_exactly(connection, length))


def stored(node_dir: Path, folder: str) -> list[str]:
    """Lists a node's `instances` or `artifacts`, unfinished ones included."""
    paths = [*node_dir.glob(f"{folder}/[!.]*"), *node_dir.glob(f"{folder}/.drafts/*")]
    return sorted(path.name for path in paths)


class Node(Site):
    """Made stopped. `home` is a new folder."""

    def __init__(self, binaries: Path, home: Path, runtime: str) -> None:
        super().__init__(binaries, home)
        self.program = binaries / "paddock-node"
        self.dir = home / "node"
        self.runtime = runtime
        self.epoch = 1
        self.signer = Ed25519PrivateKey.generate()
        self.process: subprocess.Popen[bytes] | None = None
        self._numbers = itertools.count(1)

    # The process

    def start(self) -> Any:
        """Returns the inventory."""
        command = [str(self.program), "--dir", str(self.dir), "--id", "lone", "--verbose"]
        command += [
            "--control",
            f"ipc://{self.home}/control",
            "--stream",
            f"unix:{self.home}/stream",
        ]
        command += ["--credential", CREDENTIAL, "--runtime", self.runtime]
        with (self.home / "node.log").open("ab") as log:
            self.process = process = subprocess.Popen(
                command, env=self.base_env, stdout=log, stderr=log
            )

        def greet() -> Any:
            assert process.poll() is None, self.logs()
            with suppress(FileNotFoundError, ConnectionError):
                return self.hello()
            return None

        inventory = wait_until(greet, "the node", PATIENCE_S)
        self.template = next(
            each.artifact.id for each in inventory.templates if each.name == "base"
        )
        return inventory

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        if self.process:
            self.process.send_signal(how)
            status = self.process.wait(PATIENCE_S)
            self.process = None
            assert status == (0 if how == signal.SIGTERM else -how), self.logs()

    def purge(self) -> None:
        subprocess.run([self.program, "purge", "--dir", self.dir], env=self.base_env, check=True)

    def close(self) -> None:
        try:
            self.stop()
        finally:
            self.purge()
        self.check_sanitizers()

    def stored(self, folder: str) -> list[str]:
        return stored(self.dir, folder)

    def connect(self, name: str) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(str(self.home / name))
        except OSError:
            connection.close()
            raise
        connection.settimeout(PATIENCE_S)
        return connection

    # As the scheduler

    def call(self, **fields: Any) -> Any:
        """One request, in the framing of NNG's request/reply protocol over IPC."""
        defaults = {
            "version": 1,
            "credential_hash": hashlib.sha256(CREDENTIAL.encode()).digest(),
            "cluster_id": "test",
            "epoch": self.epoch,
        }
        body = (
            b"\x80\0\0\1"
            + message_types()["control.Request"](**defaults | fields).SerializeToString()
        )
        with self.connect("control") as connection:
            connection.sendall(b"\0SP\0\0\x30\0\0" + struct.pack(">BQ", 1, len(body)) + body)
            (length,) = struct.unpack(">9xQ", read_exactly(connection, 17))
            return message_types()["control.Reply"].FromString(read_exactly(connection, length)[4:])

    def hello(self, cursor: int = 0) -> Any:
        key = self.signer.public_key().public_bytes_raw()
        reply = self.call(hello={"ticket_key": key, "cursor": cursor})
        assert not reply.HasField("fault"), reply.fault
        return reply.inventory

    def states(self) -> dict[str, int]:
        return {status.sandbox_id: status.state for status in self.hello().sandboxes}

    def order(self, sandbox_id: str, number: int = 0, generation: int = 1, **operation: Any) -> Any:
        """Sends one operation, by default under the next number, and returns the reply."""
        order = {"sandbox_id": sandbox_id, "generation": generation, "operation": operation}
        return self.call(order={"operation_id": number or next(self._numbers), **order})

    def do(self, sandbox_id: str, **operation: Any) -> Any:
        """The same for one that must succeed. Returns the status."""
        reply = self.order(sandbox_id, **operation)
        assert not reply.HasField("fault"), reply.fault
        return reply.status

    def start_of(self, **fields: Any) -> dict[str, Any]:
        return {"artifact_id": self.template, "resources": RESOURCES, "timeout_s": 600, **fields}

    def create(self, **fields: Any) -> str:
        sandbox_id = f"s{next(self._numbers)}"
        self.do(sandbox_id, start=self.start_of(**fields))
        return sandbox_id

    def await_entry(self, is_wanted: Any, what: str) -> Any:
        """Commits none, so that each search sees them all."""

        def find() -> Any:
            entries = self.call(poll={"wait_ms": 1000}).journal.entries
            return next(filter(is_wanted, entries), None)

        return wait_until(find, what, PATIENCE_S)

    def await_status(self, sandbox_id: str, state: int) -> Any:
        def is_wanted(entry: Any) -> bool:
            return (entry.status.sandbox_id, entry.status.state) == (sandbox_id, state)

        return self.await_entry(is_wanted, f"{sandbox_id} to be journaled in state {state}").status

    # As the API

    def open(
        self, sandbox_id: str, purpose: str = "GUEST", **claims: Any
    ) -> tuple[socket.socket, Any]:
        """Returns the connection and the node's Opened."""
        defaults = {"node_id": "lone", "generation": 1, "expires_ms": int(time.time() + 60) * 1000}
        kind = message_types()["stream.Ticket"]
        ticket = kind(
            sandbox_id=sandbox_id, purpose=purpose, **defaults | claims
        ).SerializeToString()
        connection = self.connect("stream")
        signature = self.signer.sign(ticket)
        send_frame(connection, "stream.Open", version=1, ticket=ticket, signature=signature)
        return connection, receive_frame(connection, "stream.Opened")

    def knock(self, sandbox_id: str, purpose: str = "GUEST", **claims: Any) -> Any:
        """Returns the node's Opened, and hangs up."""
        connection, opened = self.open(sandbox_id, purpose, **claims)
        connection.close()
        return opened

    def run(self, sandbox_id: str, script: str) -> str:
        """Runs a script that must succeed, as root, and returns its short output."""
        connection, opened = self.open(sandbox_id)
        with connection:
            assert not opened.HasField("fault"), opened.fault
            job = {"id": f"j{next(self._numbers)}", "argv": ["sh", "-c", script], "attach": True}
            send_frame(connection, "guest.Request", start=job)
            output = b""
            while (reply := receive_frame(connection, "guest.Reply")).more:
                output += reply.output.data
        assert reply.job.HasField("exit"), reply
        assert reply.job.exit.code == 0, (reply, output)
        return output.decode()
