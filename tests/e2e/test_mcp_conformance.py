"""The scenarios of the official MCP conformance suite that apply to a server with only tools."""

import subprocess
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import REPO

SCENARIOS = {
    "2025-11-25": ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"],
    "2026-07-28": [
        "server-stateless",
        "tools-list",
        "http-header-validation",
        "caching",
        "dns-rebinding-protection",
        "server-sse-multiple-streams",
    ],
}

# These need the suite's own fixture tools, or prompts and resources.
INAPPLICABLE = """server:
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  - server-stateless:sep-2575-http-server-no-independent-requests-on-stream
  - server-stateless:sep-2575-server-no-log-without-loglevel
  - caching:sep-2549-prompts-list-caching-hints
  - caching:sep-2549-resources-list-caching-hints
  - caching:sep-2549-resources-templates-list-caching-hints
"""


@pytest.fixture
def keyed_url(cluster):
    """The suite cannot send a credential, so a proxy adds one and changes nothing else."""

    class Proxy(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            api = HTTPConnection("127.0.0.1", cluster.port)
            api.request(self.command, self.path, body, {**self.headers, "X-API-Key": cluster.key})
            with api.getresponse() as response:
                self.send_response_only(response.status)
                for header in response.getheaders():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(response.read())
            api.close()

        do_GET = do_POST = do_DELETE = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{proxy.server_port}/mcp"
        proxy.shutdown()


@pytest.mark.parametrize(
    ("version", "scenario"),
    [(version, name) for version in SCENARIOS for name in SCENARIOS[version]],
)
def test_scenario(cluster, keyed_url, tmp_path, version, scenario):
    (tmp_path / "inapplicable.yml").write_text(INAPPLICABLE)
    suite = [REPO / "tests/node_modules/.bin/conformance", "server", "--url", keyed_url]
    choice = ["--scenario", scenario, "--spec-version", version]
    done = subprocess.run(
        [*suite, *choice, "--expected-failures", "inapplicable.yml"],
        cwd=tmp_path,
        env=cluster.env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Passed: 0/" not in done.stdout
    assert "Passed: " in done.stdout
