"""A small web server for test hosts."""

from http.server import BaseHTTPRequestHandler


class Echo(BaseHTTPRequestHandler):
    """Sends back what is posted. A subclass passes its answer to GET to `answer`."""

    def do_POST(self) -> None:
        self.answer(self.rfile.read(int(self.headers["Content-Length"])))

    def answer(self, body: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass
