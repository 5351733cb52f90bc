"""Paddock's public API, on one kept connection. An SDK's own work would hide what is measured."""

import json
import socket
from dataclasses import dataclass
from typing import Any

from harness import Cluster
from harness.envd import frame, messages, output


@dataclass(frozen=True)
class Sandbox:
    id: str
    token: str

    @property
    def headers(self) -> dict[str, str]:
        return {"E2b-Sandbox-Id": self.id, "X-Access-Token": self.token}


class Client:
    def __init__(self, cluster: Cluster) -> None:
        self.socket = socket.create_connection(("127.0.0.1", cluster.port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.socket.makefile("rb")
        self._key = {"X-API-Key": cluster.key, "Content-Type": "application/json"}

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.reader.close()
        self.socket.close()

    # HTTP

    def send(self, request: str, headers: dict[str, str], body: bytes = b"") -> None:
        headers = {"Host": "localhost", "Content-Length": str(len(body))} | headers
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self.socket.sendall(f"{request} HTTP/1.1\r\n{lines}\r\n".encode() + body)

    def read_head(self) -> int | None:
        """Of a success. Returns the body's length, or None if it is chunked."""
        status, length = self.reader.readline(), None
        while (line := self.reader.readline().lower()).strip():
            if line.startswith(b"content-length:"):
                length = int(line.partition(b":")[2])
        assert status.startswith(b"HTTP/1.1 2"), (status, self.reader.read(length or 0))
        return 0 if status.startswith(b"HTTP/1.1 204") else length

    def read_reply(self) -> bytes:
        if (length := self.read_head()) is not None:
            return self.reader.read(length)
        body = b""
        while size := int(self.reader.readline(), 16):
            body += self.reader.read(size + 2)[:-2]
        self.reader.readline()
        return body

    def call(self, request: str, **fields: Any) -> Any:
        self.send(request, self._key, json.dumps(fields).encode() if fields else b"")
        return json.loads(self.read_reply() or "null")

    # Sandboxes

    def create(self, **fields: Any) -> Sandbox:
        made = self.call("POST /sandboxes", templateID="base", timeout=3600, **fields)
        return Sandbox(made["sandboxID"], made["envdAccessToken"])

    def kill(self, sandbox: Sandbox) -> None:
        self.call(f"DELETE /sandboxes/{sandbox.id}")

    def was_warm(self, sandbox_id: str) -> bool:
        return bool(self.call(f"GET /sandboxes/{sandbox_id}").get("warmStart"))

    def open_stream(self, sandbox: Sandbox, method: str, request: Any) -> None:
        headers = sandbox.headers | {"Content-Type": "application/connect+json"}
        self.send(f"POST /process.Process/{method}", headers, frame(request))

    def start(self, sandbox: Sandbox, argv: list[str], **fields: Any) -> None:
        process = {"cmd": argv[0], "args": argv[1:]}
        self.open_stream(sandbox, "Start", {"process": process, "stdin": False, **fields})

    def run(self, sandbox: Sandbox, argv: list[str]) -> bytes:
        """Returns the output of a command that must succeed."""
        self.start(sandbox, argv)
        events = list(messages([self.read_reply()]))
        end = events[-2].get("end", {})
        assert end.get("exited"), events
        assert not end.get("exitCode"), events
        return output(events)
