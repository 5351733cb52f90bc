"""The only "internet" that tests can reach: hosts in network namespaces of their own."""

import functools
import ipaddress
import itertools
import os
import socket
import subprocess
import threading
from contextlib import AbstractContextManager, ExitStack
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import BaseRequestHandler, BaseServer, ThreadingTCPServer
from typing import Any

from dnslib import QTYPE, RCODE, RR, A, DNSRecord  # type: ignore[import-untyped]
from dnslib.server import DNSHandler, TCPServer, UDPServer  # type: ignore[import-untyped]

from .namespaces import RESOLVER, in_network, new_network, run

BRIDGE = "internet"
PUBLIC = "203.0.113.0/24"  # reserved for documentation


def _serve(server: BaseServer, cleanup: ExitStack) -> None:
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    cleanup.callback(server.server_close)
    cleanup.callback(server.shutdown)


class Dns:
    """Answers A queries from `records`, which may have wildcards, and notes them in `queries`."""

    def __init__(self, address: str, cleanup: ExitStack) -> None:
        self.records: dict[str, str] = {}
        self.queries: list[str] = []
        for kind in (UDPServer, TCPServer):
            server = kind((address, 53), DNSHandler)
            server.resolver = self
            server.logger = _Silent()
            _serve(server, cleanup)

    def resolve(self, request: DNSRecord, _handler: DNSHandler) -> DNSRecord:
        name = str(request.q.qname).rstrip(".").lower()
        self.queries.append(name)
        reply = request.reply()
        address = self.records.get(name) or self.records.get(f"*.{name.partition('.')[2]}")
        if not address:
            reply.header.rcode = RCODE.NXDOMAIN
        elif request.q.qtype == QTYPE.A:
            reply.add_answer(RR(request.q.qname, rdata=A(address), ttl=60))
        return reply


class _Silent:
    def __getattr__(self, _name: str) -> Any:
        return lambda *_: None


class Host:
    """A machine beside the cluster's. It knows no route to sandboxes, so they need NAT."""

    def __init__(self, name: str, address: str, link: str, cleanup: ExitStack) -> None:
        self.name = name
        self.address = address.partition("/")[0]
        self._cleanup = cleanup
        self._network = new_network()
        cleanup.callback(os.close, self._network)

        peer = ("peer", "name", "eth0", "netns", f"/proc/{os.getpid()}/fd/{self._network}")
        run("ip", "link", "add", link, "up", "master", BRIDGE, "type", "veth", *peer)
        cleanup.callback(run, "ip", "link", "delete", link)
        with self.entered():
            run("ip", "address", "add", address, "dev", "eth0")
            run("ip", "link", "set", "eth0", "up")
            run("ip", "link", "set", "lo", "up")

    def entered(self) -> AbstractContextManager[None]:
        """Sockets and processes made inside this block live on the host."""
        return in_network(self._network)

    def listen(self, port: int) -> socket.socket:
        """Returns a TCP listener whose accept() gives up after 30 s."""
        with self.entered():
            listener = socket.create_server((self.address, port))
        listener.settimeout(30)
        return listener

    def serve_http(self, handler: Any, port: int = 80) -> str:
        """Serves with an `http.server` handler class, and returns the URL."""
        with self.entered():
            _serve(ThreadingHTTPServer((self.address, port), handler), self._cleanup)
        return f"http://{self.name}:{port}"

    def serve_folder(self, folder: Path, port: int = 80) -> str:
        return self.serve_http(functools.partial(SimpleHTTPRequestHandler, directory=folder), port)

    def serve_git(self, folder: Path) -> str:
        """Returns the URL of a new, empty repository that anybody may push to."""
        run("git", "init", "--quiet", "--bare", "--initial-branch=main", str(folder / "repo.git"))
        command = ["git", "daemon", "--inetd", "--export-all", "--enable=receive-pack"]

        class Handler(BaseRequestHandler):
            def handle(self) -> None:
                stream = self.request.fileno()
                subprocess.run([*command, f"--base-path={folder}"], stdin=stream, stdout=stream)

        with self.entered():
            _serve(ThreadingTCPServer((self.address, 9418), Handler), self._cleanup)
        return f"git://{self.name}/repo.git"

    def serve_dns(self, address: str | None = None) -> Dns:
        """At RESOLVER, it serves the host's own programs."""
        with self.entered():
            return Dns(address or self.address, self._cleanup)


class Internet:
    """A bridge on the cluster's machine, and the resolver that its /etc/resolv.conf names.

    The machine has no default route: it reaches only the subnets of the hosts made here.
    """

    def __init__(self, cleanup: ExitStack) -> None:
        self._hosts = ExitStack()
        self._numbers = itertools.count()
        # A bridge otherwise takes the address of a port, and changes it as hosts come and go.
        run("ip", "link", "add", BRIDGE, "address", "02:00:00:00:00:01", "up", "type", "bridge")
        self.gateway = self._join(PUBLIC)
        self.dns = Dns(RESOLVER, cleanup)

    def host(self, name: str, subnet: str = PUBLIC) -> Host:
        """Makes a host that lasts until the end of the test, and enters its name in DNS."""
        self._join(subnet)
        network = ipaddress.ip_network(subnet)
        number = next(self._numbers)
        address = f"{network[2 + number % 250]}/{network.prefixlen}"
        host = Host(name, address, f"host{number}", self._hosts)
        self.dns.records[name] = host.address
        return host

    def remove_hosts(self) -> None:
        self._hosts.close()
        self.dns.records.clear()
        self.dns.queries.clear()
        run("ip", "neighbour", "flush", "dev", BRIDGE)

    @staticmethod
    def _join(subnet: str) -> str:
        network = ipaddress.ip_network(subnet)
        run("ip", "address", "replace", f"{network[1]}/{network.prefixlen}", "dev", BRIDGE)
        return str(network[1])
