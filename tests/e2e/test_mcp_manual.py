"""The tables of docs/mcp.md are those that the API serves."""

import pytest

from harness import REPO, Mcp
from harness.mcp import TOOLSETS


def row_of(tool):
    schema = tool["inputSchema"]
    arguments = [
        f"**`{name}`**" if name in schema.get("required", []) else f"`{name}`"
        for name in schema["properties"]
    ]
    return f"| `{tool['name']}` | {tool['title']} | {', '.join(arguments)} |\n"


@pytest.mark.parametrize(("title", "path"), TOOLSETS.items())
def test_the_manual_lists_each_tool_with_its_arguments(api, title, path):
    rows = "".join(map(row_of, Mcp(api, path).tools().values()))
    table = f"\n| Tool | Does | Arguments |\n|---|---|---|\n{rows}\n"
    section = (REPO / "docs/mcp.md").read_text().split(f"\n## {title}\n")[1].split("\n## ")[0]
    if table not in section:
        pytest.fail(f"the section {title} should have this table:\n{table}", pytrace=False)
