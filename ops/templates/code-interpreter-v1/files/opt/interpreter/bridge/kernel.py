"""One Jupyter kernel: its process, and the messages of one request at a time."""

import contextlib
import json
import os
import secrets
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import zmq
from jupyter_client.session import Session

Message = dict[str, Any]

CHANNELS = ("shell", "iopub", "stdin", "control", "hb")
MAX_QUEUED_MESSAGES = 100_000


class Kernel:
    """Any thread may signal it. The rest is for one thread at a time."""

    def __init__(self, argv: list[str], cwd: str, env: dict[str, str]) -> None:
        # Unix sockets, as a TCP port could be reached as a preview.
        self.folder = tempfile.TemporaryDirectory(prefix=".kernel-")
        address = f"{self.folder.name}/socket"
        key = secrets.token_hex()
        ports = {f"{channel}_port": number for number, channel in enumerate(CHANNELS, 1)}
        connection = Path(self.folder.name, "connection.json")
        settings = {"transport": "ipc", "ip": address, "signature_scheme": "hmac-sha256"}
        connection.write_text(json.dumps({**settings, "key": key, **ports}))

        self.process = subprocess.Popen(
            [word.replace("{connection_file}", str(connection)) for word in argv],
            cwd=cwd,
            env={**env, "JPY_PARENT_PID": str(os.getpid())},
            stdin=subprocess.DEVNULL,
            process_group=0,
        )
        self.session = Session(key=key.encode())
        self.shell = self.connect(zmq.DEALER, f"ipc://{address}-{ports['shell_port']}")
        self.iopub = self.connect(zmq.SUB, f"ipc://{address}-{ports['iopub_port']}")
        self.iopub.subscribe(b"")

    @staticmethod
    def connect(kind: int, endpoint: str) -> "zmq.Socket[bytes]":
        socket: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
        socket.setsockopt(zmq.LINGER, 0)
        socket.setsockopt(zmq.RECONNECT_IVL, 20)
        socket.setsockopt(zmq.RCVHWM, MAX_QUEUED_MESSAGES)
        socket.connect(endpoint)
        return socket

    def send(self, kind: str, content: dict[str, Any]) -> str:
        """Returns the request's id. Replies go unread, as broadcasts say the same."""
        while self.shell.poll(0):
            self.shell.recv_multipart()
        message = self.session.msg(kind, content)
        self.session.send(self.shell, message)
        return str(message["header"]["msg_id"])

    def receive(self, timeout_s: float) -> Message | None:
        """The next broadcast."""
        if not self.iopub.poll(int(timeout_s * 1000)):
            return None
        message: Message | None = self.session.recv(self.iopub)[1]
        return message

    def await_start(self) -> bool:
        """Broadcasts are lost until the subscription has arrived, so it asks until it hears one."""
        while self.is_alive():
            self.send("kernel_info_request", {})
            while self.is_alive() and not self.shell.poll(100):
                pass
            if self.receive(0.05):
                return True
        return False

    def is_alive(self) -> bool:
        return self.process.poll() is None

    def describe_end(self) -> str:
        status = self.process.wait()
        return f"exited with status {status}" if status >= 0 else f"ended by signal {-status}"

    def signal(self, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def close(self) -> None:
        self.signal(signal.SIGKILL)
        self.process.wait()
        self.shell.close()
        self.iopub.close()
        self.folder.cleanup()
