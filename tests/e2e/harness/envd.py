"""A bare client of the envd front, for what the SDKs hide: bytes, frames, statuses, headers."""

import base64
import json
import socket
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from .cluster import Cluster


def frame(message: Any) -> bytes:
    text = json.dumps(message).encode()
    return struct.pack(">BI", 0, len(text)) + text


def messages(chunks: Iterable[bytes]) -> Iterator[Any]:
    """Yields a stream's messages. The closing one comes as {"closed": ...}."""
    held = bytearray()
    for chunk in chunks:
        held += chunk
        while len(held) >= 5 and len(held) >= (end := 5 + int.from_bytes(held[1:5], "big")):
            message = json.loads(held[5:end])
            yield {"closed": message} if held[0] == 2 else message.get("event", message)
            del held[:end]
    assert not held, "the stream ended in the middle of a frame"


def output(events: Iterable[Any], channel: str = "stdout") -> bytes:
    return b"".join(base64.b64decode(event.get("data", {}).get(channel, "")) for event in events)


def shell(script: str) -> dict[str, Any]:
    """The request that starts a script."""
    return {"process": {"cmd": "/bin/sh", "args": ["-c", script]}, "stdin": False}


class Envd:
    def __init__(self, cluster: Cluster, sandbox_id: str, key: str | None = None) -> None:
        """Uses the token that `key`, or else the first key, is given."""
        api = cluster.client(key) if key else cluster.api
        self.port = cluster.port
        self.token = api.get(f"/sandboxes/{sandbox_id}").json().get("envdAccessToken", "")
        self.headers = {"E2b-Sandbox-Id": sandbox_id, "X-Access-Token": self.token}
        self.http = cluster.client(None)
        self.http.headers.update(self.headers)

    @contextmanager
    def stream(self, path: str, request: Any, **headers: str) -> Iterator[Iterator[Any]]:
        """Header names are written with underscores."""
        sent = {name.replace("_", "-"): value for name, value in headers.items()}
        sent["Content-Type"] = "application/connect+json"
        body = request if isinstance(request, bytes) else frame(request)
        with self.http.stream("POST", path, content=body, headers=sent) as response:
            assert response.status_code == 200, response.read()
            yield messages(response.iter_raw())

    def run(self, script: str) -> list[Any]:
        with self.stream("/process.Process/Start", shell(script)) as events:
            return list(events)

    def begin_post(self, target: str, length: int) -> socket.socket:
        """Sends only a request's head. The caller sends the body, or part of it."""
        headers = self.headers | {"Host": "localhost", "Content-Length": str(length)}
        lines = [f"POST {target} HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items()), "", ""]
        connection = socket.create_connection(("127.0.0.1", self.port))
        connection.sendall("\r\n".join(lines).encode())
        return connection
