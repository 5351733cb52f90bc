"""Finding the reports of ASan, LeakSanitizer, UBSan and TSan."""

import re
from collections.abc import Iterable
from pathlib import Path

# Not the words of Go, which runsc puts after a container's quoted name.
REPORT = re.compile(r'==\d+==.*Sanitizer|ThreadSanitizer|(?<!"): runtime error: ')
OPTIONS = {
    "ASAN_OPTIONS": "detect_stack_use_after_return=1",
    "UBSAN_OPTIONS": "print_stacktrace=1",
    # The report fails the test, and says more than an unclean end would.
    "TSAN_OPTIONS": "exitcode=0:second_deadlock_stack=1",
}


def environment(folder: Path) -> dict[str, str]:
    """Sends the reports of programs, whichever user they run as, to files in a new folder."""
    folder.mkdir()
    folder.chmod(0o1777)
    return {name: f"{value}:log_path={folder}/report" for name, value in OPTIONS.items()}


def reports(files: Iterable[Path]) -> list[str]:
    """Returns the first report in each of the files."""
    found = []
    for file in files:
        text = file.read_text(errors="replace")
        if match := REPORT.search(text):
            start = text.rfind("\n", 0, match.start()) + 1
            found.append(f"{file}:\n{text[start:][:6000]}")
    return found
