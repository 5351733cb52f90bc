"""The HTTP side of the code interpreter. The API starts it, and checks every request first."""

import errno
import json
import socket
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from contexts import Contexts
from events import Event
from refusal import RefusalError

ADDRESS = ("127.0.0.1", 49999)

contexts = Contexts()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    connection: socket.socket

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """The API keeps the audit trail."""

    def reply(self, status: HTTPStatus, content_type: str, text: str) -> None:
        body = text.encode(errors="replace")
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def reply_json(self, value: object) -> None:
        self.reply(HTTPStatus.OK, "application/json", json.dumps(value))

    def send_chunk(self, data: bytes) -> None:
        # A caller that has left shows on the socket too, which is where an execution looks.
        try:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
        except ConnectionError:
            self.close_connection = True

    def send_event(self, event: Event) -> None:
        self.send_chunk(json.dumps(event).encode() + b"\n")

    def execute(self, request: dict[str, Any]) -> None:
        context = contexts.choose(request.get("context_id"), request.get("language"))
        variables = request.get("env_vars") or {}
        context.check_variables(variables)

        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "application/x-ndjson")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        context.execute(request["code"], variables, request.get("sandbox_env", {}), self)
        self.send_event({"type": "end_of_execution"})
        self.send_chunk(b"")

    def route(self, request: dict[str, Any]) -> None:
        match self.command, *self.path.split("/")[1:]:
            case "POST", "execute":
                self.execute(request)
            case "GET", "contexts":
                self.reply_json([context.describe() for context in contexts.all()])
            case "POST", "contexts":
                context = contexts.create(request.get("language"), request.get("cwd"))
                self.reply_json(context.describe())
            case "POST", "contexts", identifier, "restart":
                contexts.find(identifier).restart()
                self.reply_json(None)
            case "DELETE", "contexts", identifier:
                contexts.remove(identifier)
                self.reply_json(None)
            case _:
                raise RefusalError(f"there is no route {self.path}", HTTPStatus.NOT_FOUND)

    def answer(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            self.route(json.loads(body or "{}"))
        except RefusalError as refusal:
            self.reply(refusal.status, "text/plain; charset=utf-8", str(refusal))

    do_GET = do_POST = do_DELETE = answer


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def main() -> None:
    """The first line of output tells the API that the port is open."""
    try:
        server = Server(ADDRESS, Handler)
    except OSError as error:
        # Several first requests may each have started one.
        sys.exit(0 if error.errno == errno.EADDRINUSE else str(error))
    print("listening", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
