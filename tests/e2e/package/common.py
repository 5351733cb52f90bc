"""What several of these files need."""

import functools
import re
import subprocess
from types import SimpleNamespace

from e2b import Sandbox

from harness import RUNTIMES, wait_until
from harness.installed import PREFIX
from harness.manual import blocks

VARIABLE = re.compile(r"\bPADDOCK_[A-Z_]+")
FLAG = re.compile(r"(?<!\S)--[a-z][a-z-]*")
SERVICES = ("paddock-api", "paddock-scheduler", "paddock-node")


def commands_under(page, heading):
    found = [each.text for each in blocks(page) if (each.heading, each.language) == (heading, "sh")]
    assert found, f"{page} has no commands under '{heading}'"
    return "".join(found).replace("example.com", "fleet.test")


@functools.cache
def help_of(program, *words):
    return subprocess.check_output([PREFIX / "bin" / program, *words, "--help"], text=True)


def unknown_settings(command, variables):
    """The flags of this command line, and those of the variables, that its program lacks."""
    words = [word for word in command if not word.startswith("-")]
    text = help_of(*words)
    assert text.startswith(f"Usage: {' '.join(words)} [flags]")
    passed_on = "".join(map(help_of, SERVICES)) if words == ["paddock", "up"] else ""
    known = {*FLAG.findall(text), *VARIABLE.findall(text + passed_on)}
    used = {*FLAG.findall(" ".join(command)), *filter(VARIABLE.fullmatch, variables)}
    return used - known


def settings_for(url, key):
    """What `use_cluster` needs."""
    urls = dict.fromkeys(("E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL"), url)
    return SimpleNamespace(settings=urls | {"E2B_API_KEY": key, "E2B_DOMAIN": "fleet.test"})


class Witness:
    """A sandbox whose one process keeps counting, and looks each number up in `dns`."""

    def __init__(self, runtime, dns):
        self._dns = dns
        self._name = re.compile(rf"n(\d+)\.{runtime}\.test")
        self.sandbox = Sandbox.create(metadata={"paddock.runtime": runtime}, timeout=600)
        loop = f"while sleep 0.5; do getent hosts n$((++n)).{runtime}.test; done"
        self.sandbox.commands.run(f"({loop}) &>/dev/null &")
        self.await_progress()

    def _count(self):
        found = filter(None, map(self._name.fullmatch, self._dns.queries))
        return max((int(match[1]) for match in found), default=0)

    def await_progress(self):
        """Needs neither the API nor the node's agent."""
        before = self._count()
        wait_until(lambda: self._count() > before + 1, f"{self._name.pattern} to be looked up", 60)

    def check(self):
        assert self.sandbox.commands.run("sudo id -u").stdout == "0\n"
        self.await_progress()


def witness_every_runtime(dns):
    """The microVM comes first, since it may have to boot, and the others would slow it."""
    return [Witness(runtime, dns) for runtime in reversed(RUNTIMES)]
