import re
import subprocess

from .paths import E2E


def run_js(name: str, env: dict[str, str]) -> str:
    """Runs js/NAME with node:test, and returns its report. Each of its tests must run and pass."""
    command = ["node", "--test", "--test-reporter=tap", str(E2E / "js" / name)]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    report = done.stdout + done.stderr
    assert done.returncode == 0, report
    counts = dict(re.findall(r"^# (tests|pass) (\d+)$", done.stdout, re.MULTILINE))
    assert counts["pass"] == counts["tests"] != "0", report
    return report
