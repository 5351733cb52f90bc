"""What a service exports, read as Prometheus would read it."""

import re
import subprocess

import httpx

from .paths import CACHE

PROGRAMS = CACHE / "test/prometheus"


def promtool(*arguments: str, text: str = "") -> None:
    command = [str(PROGRAMS / "promtool"), *arguments]
    done = subprocess.run(command, input=text, text=True, capture_output=True, env={})
    assert done.returncode == 0, done.stdout + done.stderr


class Scrape:
    """One reading. Calling it gives the sum of the series that have those labels."""

    def __init__(self, response: httpx.Response) -> None:
        assert response.status_code == 200, response.text
        assert response.headers["Content-Type"].startswith("text/plain; version=0.0.4")
        self.text = response.text
        self.families = set(re.findall(r"^# TYPE (\w+)", self.text, re.MULTILINE))
        self.samples = [
            (name, dict(re.findall(r'(\w+)="(.*?)"', labels)), float(value))
            for name, labels, value in re.findall(r"^(\w+)(.*) (\S+)$", self.text, re.MULTILINE)
        ]

    def __call__(self, name: str, /, **labels: str) -> float:
        assert {name, name.rpartition("_")[0]} & self.families, f"{name} is not exported"
        return sum(
            value
            for each, own, value in self.samples
            if each == name and labels.items() <= own.items()
        )
