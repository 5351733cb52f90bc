"""Reads the data back out of a matplotlib figure, as the `chart` of a result."""

import math
import re
from collections.abc import Callable
from typing import Any

from matplotlib import dates
from matplotlib.category import StrCategoryFormatter
from matplotlib.collections import PathCollection
from matplotlib.container import BarContainer
from matplotlib.patches import Wedge

Chart = dict[str, Any]

MAX_POINTS = 100_000
UNIT = re.compile(r"\s\(([^()]+)\)|\[([^\[\]]+)\]")
DATE_FORMATTERS = (dates.AutoDateFormatter, dates.ConciseDateFormatter, dates.DateFormatter)


def scale_of(axis: Any) -> str:
    formatter = axis.get_major_formatter()
    if isinstance(formatter, DATE_FORMATTERS):
        return "datetime"
    return "categorical" if isinstance(formatter, StrCategoryFormatter) else str(axis.get_scale())


def reader(axis: Any) -> Callable[[float], float | str]:
    """What a coordinate on that axis stands for."""
    if scale_of(axis) == "datetime":
        return lambda value: str(dates.num2date(value).replace(tzinfo=None).isoformat())
    return float


def label_of(artist: Any, fallback: str) -> str:
    label = str(artist.get_label() or "_")
    return fallback if label.startswith("_") else label


def axis_labels(x_axis: Any, y_axis: Any) -> Chart:
    labels: Chart = {}
    for name, axis in (("x", x_axis), ("y", y_axis)):
        text = axis.get_label_text()
        unit = UNIT.search(text)
        labels |= {f"{name}_label": text or None, f"{name}_unit": unit and (unit[1] or unit[2])}
    return labels


def tick_label(axis: Any, position: float) -> str:
    nearest = min(
        axis.get_ticklabels(),
        default=None,
        key=lambda label: abs(label.get_position()[axis.axis_name == "y"] - position),
    )
    return str(nearest.get_text()) if nearest else ""


def point_chart(kind: str, axes: Any, series: list[tuple[str, Any]]) -> Chart | None:
    if not 0 < sum(len(points) for _, points in series) <= MAX_POINTS:
        return None
    chart = {"type": kind, **axis_labels(axes.xaxis, axes.yaxis)}
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        chart[f"{name}_ticks"] = list(map(reader(axis), axis.get_ticklocs()))
        chart[f"{name}_tick_labels"] = [label.get_text() for label in axis.get_ticklabels()]
        chart[f"{name}_scale"] = scale_of(axis)
    read_x, read_y = reader(axes.xaxis), reader(axes.yaxis)
    chart["elements"] = [
        {
            "label": label,
            "points": [(read_x(x), read_y(y)) for x, y in points if math.isfinite(x + y)],
        }
        for label, points in series
    ]
    return chart


def line(axes: Any) -> Chart | None:
    """Not those of axhline and axvline, which are placed relative to the frame."""
    lines = [each for each in axes.lines if each.get_transform() == axes.transData]
    series = [(label_of(each, f"Line {i}"), each.get_xydata()) for i, each in enumerate(lines)]
    return point_chart("line", axes, series)


def scatter(axes: Any) -> Chart | None:
    groups = [each for each in axes.collections if isinstance(each, PathCollection)]
    series = [(label_of(each, f"Group {i}"), each.get_offsets()) for i, each in enumerate(groups)]
    return point_chart("scatter", axes, series)


def bar(axes: Any) -> Chart | None:
    groups = [each for each in axes.containers if isinstance(each, BarContainer)]
    if not groups:
        return None
    lies = groups[0].orientation == "horizontal"
    names, values = (axes.yaxis, axes.xaxis) if lies else (axes.xaxis, axes.yaxis)
    elements = [
        {
            "label": tick_label(names, patch.get_center()[int(lies)]),
            "group": label_of(group, f"Group {i}"),
            "value": float(value),
        }
        for i, group in enumerate(groups)
        for patch, value in zip(group.patches, group.datavalues, strict=True)
        if math.isfinite(value)
    ]
    return {"type": "bar", **axis_labels(names, values), "elements": elements}


def pie(axes: Any) -> Chart | None:
    elements = [
        {"label": each.get_label(), "angle": float(each.theta2 - each.theta1), "radius": each.r}
        for each in axes.patches
        if isinstance(each, Wedge)
    ]
    return {"type": "pie", "elements": elements} if elements else None


def box_and_whisker(axes: Any) -> Chart | None:
    """A box plot leaves only lines behind: for each box its outline (unless that is a patch), two
    whiskers, two caps, the median and the outliers."""
    lines = [each.get_xydata() for each in axes.lines]
    step = 6 if axes.patches else 7
    if not lines or len(lines) % step:
        return None
    boxes = [lines[end - 6 : end] for end in range(step, len(lines) + 1, step)]
    if any(len(part) != 2 for box in boxes for part in box[:5]):
        return None
    along = int(boxes[0][4][0][1] == boxes[0][4][1][1])  # a level median: values are on y
    if any(part[0][1 - along] != part[1][1 - along] for box in boxes for part in box[:2]):
        return None

    names, values = (axes.xaxis, axes.yaxis) if along else (axes.yaxis, axes.xaxis)
    elements = [
        {
            "label": tick_label(names, low[0][1 - along]),
            "min": float(low[1][along]),
            "first_quartile": float(low[0][along]),
            "median": float(median[0][along]),
            "third_quartile": float(high[0][along]),
            "max": float(high[1][along]),
            "outliers": [float(point[along]) for point in outliers],
        }
        for low, high, _, _, median, outliers in boxes
    ]
    return {"type": "box_and_whisker", **axis_labels(names, values), "elements": elements}


def describe_axes(axes: Any) -> Chart:
    readings = (read(axes) for read in (pie, bar, box_and_whisker, scatter, line))
    chart = next(filter(None, readings), {"type": "unknown", "elements": []})
    return {**chart, "title": axes.get_title() or None}


def describe(figure: Any) -> Chart | None:
    charts = [describe_axes(axes) for axes in figure.axes if axes.get_label() != "<colorbar>"]
    if len(charts) > 1:
        return {"type": "superchart", "title": figure.get_suptitle() or None, "elements": charts}
    return charts[0] if charts else None
