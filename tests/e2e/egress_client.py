"""Runs in a sandbox: makes each attempt in its argument, and prints what came of them as JSON."""

import http.client
import json
import socket
import ssl
import sys

PATIENCE_S = 60


def connect(address, port):
    return socket.create_connection((address, port), timeout=PATIENCE_S)


def tcp(address, port):
    connect(address, port).close()
    return "open"


def ask(stream, host):
    stream.sendall(f"GET /{host} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
    response = http.client.HTTPResponse(stream)
    response.begin()
    return response.read().decode()


def web(address, *hosts):
    """One request for each host, all on one connection. Servers answer with their own names."""
    with connect(address, 80) as stream:
        return [outcome(ask, stream, host) for host in hosts or [address]]


def tls(address, name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    with context.wrap_socket(connect(address, 443), server_hostname=name) as stream:
        return ask(stream, name or address)


def dns(name):
    return socket.gethostbyname(name)


def udp(address, port):
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.settimeout(PATIENCE_S)
        sock.connect((address, port))
        sock.send(b"\0\1\1\0\0\1\0\0\0\0\0\0\6direct\4test\0\0\1\0\1")
        sock.recv(512)
    return "open"


def outcome(attempt, *arguments):
    try:
        return attempt(*arguments)
    except socket.gaierror:
        return "unresolved"
    except ConnectionRefusedError:
        return "refused"
    except (ConnectionError, ssl.SSLEOFError):
        return "cut"


ATTEMPTS = {attempt.__name__: attempt for attempt in (tcp, web, tls, dns, udp)}
print(json.dumps([outcome(ATTEMPTS[kind], *rest) for kind, *rest in json.loads(sys.argv[1])]))
