"""From Jupyter's messages to the lines that E2B's SDKs read."""

import re
import time
from typing import Any

Event = dict[str, Any]

FORMATS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
    "e2b/data": "data",
    "e2b/chart": "chart",
}
COLOURS = re.compile(r"\x1b\[[0-9;]*m")
QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")


def output(stream: str, text: str) -> Event:
    return {"type": stream, "text": text, "timestamp": time.time_ns()}


def error(name: str, value: str, traceback: str = "") -> Event:
    return {"type": "error", "name": name, "value": value, "traceback": COLOURS.sub("", traceback)}


def result(bundle: dict[str, Any], is_main: bool) -> Event:
    event: Event = {"type": "result", "is_main_result": is_main}
    for media_type, value in bundle.items():
        if media_type in FORMATS:
            event[FORMATS[media_type]] = value
        else:
            event.setdefault("extra", {})[media_type] = value
    # Programs written for E2B expect a string's value without its quotes.
    if quoted := QUOTED.fullmatch(event.get("text", "")):
        event["text"] = quoted[0][1:-1]
    return event


def translate(kind: str, content: dict[str, Any]) -> Event | None:
    match kind:
        case "stream":
            return output(content["name"], content["text"])
        case "execute_input":
            return {"type": "number_of_executions", "execution_count": content["execution_count"]}
        case "execute_result" | "display_data" | "update_display_data":
            return result(content["data"], is_main=kind == "execute_result")
        case "error":
            # The bash kernel gives its errors no name, and the exit status as their value.
            name = content["ename"] or "ExitStatus"
            return error(name, content["evalue"], "\n".join(content["traceback"]))
    return None
