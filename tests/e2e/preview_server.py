"""The web app that the preview tests run in a sandbox: python3 - PORT [ADDRESS [CERTIFICATE]]."""

import base64
import hashlib
import json
import os
import socket
import ssl
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class App(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def reply(self, status, body=b"", *headers):
        self.send_response(status)
        for header in (("Content-Length", len(body)), *headers):
            self.send_header(*header)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def body(self):
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        chunks = []
        while "Transfer-Encoding" in self.headers and (size := int(self.rfile.readline(), 16)):
            chunks.append(self.rfile.read(size + 2)[:size])
        if "Transfer-Encoding" in self.headers:
            self.rfile.readline()
        return b"".join(chunks)

    def describe(self):
        seen = {
            "method": self.command,
            "target": self.path,
            "headers": {name.lower(): value for name, value in self.headers.items()},
            "peer": self.client_address[1],
        }
        self.reply(200, json.dumps(seen).encode(), ("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"))

    def events(self):
        """Each event waits for a file, so a test knows that the one before came on its own."""
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
        for number in range(2):
            while not os.path.exists(f"/tmp/event{number}"):
                time.sleep(0.02)
            self.wfile.write(b"data: %d\n\n" % number)
        self.close_connection = True

    def websocket(self):
        """Echoes every frame, unmasked."""
        digest = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID).encode())
        self.wfile.write(
            b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Accept: " + base64.b64encode(digest.digest()) + b"\r\n\r\n"
        )
        while start := self.rfile.read(2):
            short = start[1] & 127
            longer = self.rfile.read({126: 2, 127: 8}.get(short, 0))
            size = int.from_bytes(longer) if longer else short
            mask = (self.rfile.read(4) * (size // 4 + 1))[:size]
            data = (int.from_bytes(self.rfile.read(size)) ^ int.from_bytes(mask)).to_bytes(size)
            self.wfile.write(bytes([start[0], short]) + longer + data)
            if start[0] & 15 == 8:
                break
        self.close_connection = True

    def serve(self):
        if self.headers["Upgrade"]:
            self.websocket()
        elif self.path == "/echo":
            self.reply(200, self.body())
        elif self.path == "/events":
            self.events()
        elif self.path == "/refuse":
            self.reply(413, b"too much", ("Connection", "close"))
        elif self.path == "/raw":
            self.wfile.write(self.body())
            self.close_connection = True
        else:
            self.describe()

    do_GET = do_HEAD = do_POST = do_OPTIONS = serve

    def log_message(self, *_):
        pass


port, address, certificate = [*sys.argv[1:], "", ""][:3]
ThreadingHTTPServer.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
server = ThreadingHTTPServer((address, int(port)), App)
if certificate:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    server.socket = context.wrap_socket(server.socket, server_side=True)
print("listening", flush=True)
server.serve_forever()
