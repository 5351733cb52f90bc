"""An IPython extension that adds the formats which E2B's SDKs know. It imports neither pandas nor
matplotlib, so the kernel starts without them."""

import contextlib
import json
from collections.abc import Callable
from typing import Any

from IPython.core.formatters import BaseFormatter

MAX_VALUES = 1_000_000


def table(frame: Any) -> dict[str, list[Any]] | None:
    """By column. pandas' own encoder turns NaN into null and times into text."""
    if frame.size > MAX_VALUES:
        return None
    return {
        str(name): json.loads(
            column.to_json(orient="values", date_format="iso", double_precision=15)
        )
        for name, column in frame.items()
    }


def chart(figure: Any) -> dict[str, Any] | None:
    import paddock_charts

    return paddock_charts.describe(figure)


def plain(value: list[Any] | dict[Any, Any]) -> Any:
    return json.loads(json.dumps(value, allow_nan=False)) if len(value) <= MAX_VALUES else None


def optional(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A value that has no such form is still shown in its others."""

    def attempt(value: Any) -> Any:
        with contextlib.suppress(Exception):
            return convert(value)
        return None

    return attempt


def load_ipython_extension(shell: Any) -> None:
    display = shell.display_formatter

    def add(media_type: str) -> Any:
        formatter = BaseFormatter(parent=display, format_type=media_type, print_method="_none_")
        formatter._return_type = dict
        display.formatters[media_type] = formatter
        display.active_types = [*display.active_types, media_type]
        return formatter

    tables = add("e2b/data")
    for module in ("pandas", "pandas.core.frame"):  # since and before pandas 3
        tables.for_type_by_name(module, "DataFrame", optional(table))
    # By its base class, as the inline backend clears all that is registered for Figure itself.
    add("e2b/chart").for_type_by_name("matplotlib.figure", "FigureBase", optional(chart))
    for kind in (list, dict):
        display.formatters["application/json"].for_type(kind, optional(plain))
