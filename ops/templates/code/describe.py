"""Tries each language as an execution would, and prints their table with versions, as JSON."""

import json
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

FORMAT = 1
USER = "runner"


def shell(command: str, folder: str) -> str:
    return subprocess.check_output(
        command, shell=True, cwd=folder, user=USER, group=USER, extra_groups=[], text=True
    )


def describe(identifier: str, language: dict[str, Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        Path(folder, language["file"]).write_text(language["example"])
        shell(language.get("compile", ""), folder)
        printed = shell(language["run"], folder)
        version = re.search(r"\d+(\.\d+)+", shell(language["version"], folder))
    if printed != "Hello, world!\n":
        sys.exit(f"the {identifier} example printed {printed!r}")
    if not version:
        sys.exit(f"`{language['version']}` printed no version")
    print(language["name"], version[0], file=sys.stderr)
    return {"id": identifier, **language, "version": version[0]}


def main() -> None:
    table = tomllib.loads(Path(sys.argv[1]).read_text())
    languages = [describe(identifier, language) for identifier, language in table.items()]
    print(json.dumps({"format": FORMAT, "user": USER, "languages": languages}))


if __name__ == "__main__":
    main()
