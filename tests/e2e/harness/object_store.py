"""A real S3 server, SeaweedFS, behind TLS and a key."""

import json
import os
import secrets
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from .certificates import Authority
from .internet import Host
from .paths import CACHE
from .services import UNPRIVILEGED, Service

BUCKET = "paddock"
# Its parts meet at sockets in /tmp that are named after their ports, so two runs must differ.
PORT = 10000 + os.getpid() % 2400 * 4


class ObjectStore(Service):
    def __init__(self, host: Host, home: Path, authority: Authority) -> None:
        data = home / "s3"
        data.mkdir()
        certificate, key = authority.issue("s3", host.address)
        self._authority = authority.certificate
        self._access, self._secret = "access", f"{secrets.token_hex(8)}/+="
        credential = {"accessKey": self._access, "secretKey": self._secret}
        identity = {"name": "nodes", "credentials": [credential], "actions": ["Admin"]}
        (data / "keys.json").write_text(json.dumps({"identities": [identity]}))
        for path in (data, key):
            os.chown(path, UNPRIVILEGED.pw_uid, UNPRIVILEGED.pw_gid)

        options = {
            "dir": data,
            "ip": "127.0.0.1",
            "master.port": PORT + 1,
            "volume.port": PORT + 2,
            "filer.port": PORT + 3,
            "master.telemetry": "false",
            "master.electionTimeout": "300ms",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 100,
            "volume.preStopSeconds": 0,
            "filer.localSocket": data / "filer.sock",
            "s3": "true",
            "s3.localSocket": data / "s3.sock",
            "s3.ip.bind": host.address,
            "s3.port": PORT,
            "s3.port.iceberg": 0,
            "s3.config": data / "keys.json",
            "s3.cert.file": certificate,
            "s3.key.file": key,
        }
        arguments = ["-logtostderr", "server", *(f"-{k}={v}" for k, v in options.items())]
        program = CACHE / "test/seaweedfs/bin/weed"
        super().__init__("s3", host, program, arguments, {"TMPDIR": str(data)}, home / "s3.log")
        self.endpoint = f"https://{host.address}:{PORT}"
        self.is_up = self._takes_writes

    def ensure_ended(self) -> None:
        super().ensure_ended()
        for port in range(PORT, PORT + 4):
            for socket in Path("/tmp").glob(f"seaweedfs-*-grpc-{port + 10000}.sock"):
                socket.unlink()

    @property
    def flags(self) -> list[str]:
        """For a node."""
        return [
            *("--storage", f"s3://{BUCKET}/some/prefix/", "--storage-endpoint", self.endpoint),
            *("--storage-access-key", self._access, "--storage-secret-key", self._secret),
            *("--storage-ca", str(self._authority)),
        ]

    def _request(self, method: str, path: str, body: bytes = b"") -> bytes | None:
        command = [
            *("curl", "--silent", "--fail", "--max-time", "20", "--cacert", str(self._authority)),
            *("--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{self._access}:{self._secret}"),
            *("--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "--request", method),
            *(("--data-binary", "@-", "--header", "Content-Type: a/b") if body else ()),
            f"{self.endpoint}/{BUCKET}/{path}",
        ]
        done = subprocess.run(command, input=body, capture_output=True)
        return done.stdout if done.returncode == 0 else None

    def _takes_writes(self) -> bool:
        self._request("PUT", "")
        return self._request("PUT", "probe", os.urandom(4096)) is not None

    def names(self) -> list[str]:
        listing = self._request("GET", "?list-type=2&prefix=some")
        assert listing
        return [key.text or "" for key in ElementTree.fromstring(listing).iterfind(".//{*}Key")]

    def put(self, key: str, body: bytes) -> None:
        assert self._request("PUT", key, body) is not None
