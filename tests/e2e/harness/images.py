"""Small OCI images of BusyBox, with neither bash nor glibc, and a real registry to hold them."""

import gzip
import hashlib
import io
import json
import subprocess
import tarfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import httpx

from .internet import Host
from .paths import CACHE
from .waiting import wait_until

PROGRAMS = CACHE / "test/registry"
MEDIA = "application/vnd.oci.image"
USERNAME, PASSWORD = "ana", "sésame ouvre"
PASSWORD_BCRYPT = "$2b$04$i4Q3m2oy45bXrFD7t81GReRwVU4hbrIESC/ra46eB1n.cmbL5YR2K"

Entry = tuple[tarfile.TarInfo, bytes]


def file(name: str, content: bytes = b"", mode: int = 0o644) -> Entry:
    info = tarfile.TarInfo(name)
    info.size, info.mode = len(content), mode
    return info, content


def link(name: str, target: str) -> Entry:
    info = tarfile.TarInfo(name)
    info.type, info.linkname = tarfile.SYMTYPE, target
    return info, b""


def tar(*entries: Entry) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for info, content in entries:
            archive.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def busybox_layer() -> bytes:
    program = PROGRAMS / "busybox"
    applets = set(subprocess.check_output([program, "--list"], text=True).split()) - {"busybox"}
    links = (link(f"bin/{applet}", "busybox") for applet in sorted(applets))
    return tar(file("bin/busybox", program.read_bytes(), 0o755), *links)


def _digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def write_layout(folder: Path, *layers: bytes, architecture: str = "amd64") -> Path:
    """An OCI layout with one image: BusyBox, and then these tar files."""
    (folder / "blobs/sha256").mkdir(parents=True)

    def store(kind: str, data: bytes) -> dict[str, Any]:
        (folder / "blobs" / _digest(data).replace(":", "/")).write_bytes(data)
        return {"mediaType": f"{MEDIA}.{kind}", "digest": _digest(data), "size": len(data)}

    layers = (busybox_layer(), *layers)
    config = {
        "architecture": architecture,
        "os": "linux",
        "config": {"Env": ["PATH=/opt/bin:/bin", "OF_IMAGE=set"]},
        "rootfs": {"type": "layers", "diff_ids": list(map(_digest, layers))},
    }
    manifest = {
        "schemaVersion": 2,
        "config": store("config.v1+json", json.dumps(config).encode()),
        "layers": [store("layer.v1.tar+gzip", gzip.compress(one, 1, mtime=0)) for one in layers],
    }
    index = {
        "schemaVersion": 2,
        "manifests": [store("manifest.v1+json", json.dumps(manifest).encode())],
    }
    (folder / "index.json").write_text(json.dumps(index))
    (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return folder


class Registry:
    """Debian's docker-registry on a test host. With `tls`, it also wants USERNAME and PASSWORD."""

    def __init__(
        self, host: Host, folder: Path, cleanup: ExitStack, tls: tuple[Path, Path] | None = None
    ) -> None:
        self.name = f"{host.name}:5000"
        self._log = folder / "log"
        folder.mkdir()
        config: dict[str, Any] = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": str(folder / "data")}},
            "http": {"addr": f"{host.address}:5000"},
        }
        if tls:
            (folder / "passwords").write_text(f"{USERNAME}:{PASSWORD_BCRYPT}\n")
            config["auth"] = {"htpasswd": {"realm": "test", "path": str(folder / "passwords")}}
            config["http"]["tls"] = {"certificate": str(tls[0]), "key": str(tls[1])}
        (folder / "config.yml").write_text(json.dumps(config))
        with host.entered(), self._log.open("wb") as log:
            command = [PROGRAMS / "docker-registry", Path("serve"), folder / "config.yml"]
            server = subprocess.Popen(command, stdout=log, stderr=log, env={})
        cleanup.callback(server.wait)
        cleanup.callback(server.kill)

        def answers() -> bool:
            with suppress(httpx.TransportError):
                return bool(httpx.get(f"http{'s' if tls else ''}://{self.name}/v2/", verify=False))
            return False

        wait_until(answers, "the registry")

    def push(self, layout: Path, name: str) -> str:
        """Returns the image's reference."""
        reference = f"{self.name}/{name}"
        access = ["--dest-tls-verify=false", f"--dest-creds={USERNAME}:{PASSWORD}"]
        command = ["skopeo", "copy", "--quiet", *access, f"oci:{layout}", f"docker://{reference}"]
        subprocess.run(command, check=True)
        return reference

    def request_count(self) -> int:
        return self._log.read_text().count(" /v2/")
