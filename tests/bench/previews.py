"""A preview URL beside two chained nginx proxies. The backend is one nginx, in both cases."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from harness import wait_until
from harness.paths import CACHE

from .client import Client
from .rig import Rig, instances_of, interleave
from .rows import Row
from .wrk import requests_per_s

BACKEND_PORT, PROXY_PORT = 8000, 8001
BULK_MIB = 64
SECONDS = 2

PROXY = """
upstream next {{ server {next}; keepalive 64; keepalive_requests 1000000000; }}
server {{
    listen {listen};
    location / {{
        proxy_pass http://next; proxy_http_version 1.1; proxy_set_header Connection "";
        proxy_buffering off; proxy_buffer_size 256k; proxy_buffers 4 256k;
    }}
}}
"""


@contextmanager
def nginx(rig: Rig, servers: str, network: Path | None = None) -> Iterator[None]:
    folder = rig.new_path("nginx")
    folder.mkdir()
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    spools = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "conf").write_text(
        f"daemon off; user root; pid {folder}/pid; worker_processes auto; events {{}}"
        f"http {{ access_log off; sendfile on; keepalive_requests 1000000000; {spools} {servers} }}"
    )
    enter = ["nsenter", f"--net={network}"] if network else []
    command = [*enter, f"{CACHE}/test/nginx", "-e", "stderr", "-c", f"{folder}/conf"]
    with subprocess.Popen(command) as server:
        try:
            wait_until((folder / "pid").exists, "nginx")
            yield
        finally:
            server.terminate()


def previews(rig: Rig) -> Iterator[Row]:
    site, middle = rig.new_path("site"), f"unix:{rig.new_path('socket')}"
    site.mkdir()
    (site / "bulk").write_bytes(bytes(BULK_MIB << 20))
    backend = f"""server {{
        listen {BACKEND_PORT}; root {site}; location = /small {{ return 200 "hello"; }} }}"""

    for runtime in rig.among("container"):
        with rig.cluster(runtime, pool=0) as cluster, ExitStack() as cleanup:
            sandbox = cleanup.enter_context(Client(cluster)).create()
            inside = cluster.dir / "node/net/guests" / instances_of(cluster)[0]
            near, far = f"127.0.0.1:{PROXY_PORT}", f"127.0.0.1:{BACKEND_PORT}"
            cleanup.enter_context(nginx(rig, backend, inside))
            cleanup.enter_context(nginx(rig, PROXY.format(listen=middle, next=far), inside))
            cleanup.enter_context(nginx(rig, PROXY.format(listen=near, next=middle)))
            host = f"--header=Host: {BACKEND_PORT}-{sandbox.id}.paddock.localhost"
            small, bulk = (
                interleave(
                    rig.scaled(5),
                    partial(requests_per_s, cluster.url + path, SECONDS, connections, host),
                    partial(requests_per_s, f"http://{near}{path}", SECONDS, connections),
                )
                for path, connections in (("/small", 32), ("/bulk", 2))
            )
        bulk = [[rate * BULK_MIB for rate in side] for side in bulk]
        name = "two nginx proxies"
        yield Row("Preview, small replies", "a second", small[0], name, small[1], at_least=0.6)
        yield Row("Preview, bulk", "MiB/s", bulk[0], name, bulk[1], at_least=0.8)
