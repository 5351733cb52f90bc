"""A certificate authority for one test, by the openssl program."""

import ipaddress
import subprocess
from pathlib import Path

NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2"]


def _subject_name(name: str) -> str:
    try:
        return f"IP:{ipaddress.ip_address(name)}"
    except ValueError:
        return f"DNS:{name}"


class Authority:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder = folder
        self.certificate, self._key = self._make("ca", "-addext", "keyUsage=critical,keyCertSign")

    def _make(self, stem: str, *options: str | Path) -> tuple[Path, Path]:
        certificate, key = self._folder / f"{stem}.pem", self._folder / f"{stem}-key.pem"
        files: list[str | Path] = ["-out", certificate, "-keyout", key]
        command = ["openssl", "req", "-x509", *NEW_KEY, "-subj", f"/CN={stem}", *files, *options]
        subprocess.run(command, check=True, capture_output=True)
        return certificate, key

    def self_signed(self, name: str) -> tuple[Path, Path]:
        """The same, as a node makes it for itself."""
        return self._make(name, "-addext", f"subjectAltName=DNS:{name}")

    def issue(self, stem: str, *names: str) -> tuple[Path, Path]:
        """Returns the files of a server's certificate and key."""
        alternatives = f"subjectAltName={','.join(map(_subject_name, names))}"
        extensions = ["-addext", alternatives, "-addext", "basicConstraints=CA:FALSE"]
        return self._make(stem, "-CA", self.certificate, "-CAkey", self._key, *extensions)
