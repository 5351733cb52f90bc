"""The README and the manual, taken apart so that tests can run what they show."""

import re
import textwrap
from dataclasses import dataclass

from .paths import REPO

PAGES = [
    "README.md",
    "CONTRIBUTING.md",
    *sorted(str(path.relative_to(REPO)) for path in REPO.glob("docs/*.md")),
]

_HEADING_OR_BLOCK = re.compile(
    r"^#+ (?P<heading>[^\n]+)$|^ *```(?P<language>\w*)\n(?P<text>.*?)^ *```$",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Block:
    page: str
    heading: str  # the nearest one above it
    language: str
    text: str


def blocks(page: str) -> list[Block]:
    """Returns the fenced blocks of a page, which is named from the top of the tree."""
    found, heading = [], ""
    for match in _HEADING_OR_BLOCK.finditer((REPO / page).read_text()):
        if match["heading"]:
            heading = match["heading"]
        else:
            found.append(Block(page, heading, match["language"], textwrap.dedent(match["text"])))
    return found


def headings(page: str) -> list[str]:
    matches = _HEADING_OR_BLOCK.finditer((REPO / page).read_text())
    return [match["heading"] for match in matches if match["heading"]]


def prose(page: str) -> str:
    """Returns the page without its blocks."""
    return _HEADING_OR_BLOCK.sub(lambda match: match["heading"] or "", (REPO / page).read_text())
