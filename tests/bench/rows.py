"""What a benchmark reports."""

import math
import statistics
from dataclasses import dataclass, field
from typing import Any


def percentile(samples: list[float], share: float) -> float:
    return sorted(samples)[math.ceil(share * len(samples)) - 1]


@dataclass
class Row:
    """The medians' ratio is held to the goal; or with `by_difference`, their difference is.

    Without a baseline it is Paddock's own median. Without a goal the row only informs.
    """

    name: str
    unit: str
    paddock: list[float]
    baseline_name: str = ""
    baseline: list[float] = field(default_factory=list)
    at_most: float | None = None
    at_least: float | None = None
    by_difference: bool = False
    note: str = ""

    @property
    def score(self) -> float:
        ours = statistics.median(self.paddock)
        if not self.baseline:
            return ours
        theirs = statistics.median(self.baseline)
        return ours - theirs if self.by_difference else ours / theirs

    @property
    def is_reached(self) -> bool | None:
        if self.at_most is not None:
            return self.score <= self.at_most
        return None if self.at_least is None else self.score >= self.at_least

    def as_json(self) -> dict[str, Any]:
        def summary(samples: list[float]) -> dict[str, float] | None:
            if not samples:
                return None
            middle, high = statistics.median(samples), percentile(samples, 0.99)
            return {"p50": middle, "p99": high, "samples": len(samples)}

        return {
            "name": self.name,
            "unit": self.unit,
            "paddock": summary(self.paddock),
            "baselineName": self.baseline_name,
            "baseline": summary(self.baseline),
            "difference" if self.by_difference or not self.baseline else "ratio": self.score,
            "atMost": self.at_most,
            "atLeast": self.at_least,
            "reached": self.is_reached,
            "note": self.note,
        }

    def as_markdown(self) -> str:
        def number(value: float) -> str:
            return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

        def side(samples: list[float]) -> str:
            figures = [statistics.median(samples), percentile(samples, 0.99)][: len(samples)]
            return f"{' / '.join(map(number, figures))} {self.unit}"

        mark = "x" if self.baseline and not self.by_difference else f" {self.unit}"
        goal = ""
        if self.is_reached is not None:
            bound = f"≥ {self.at_least:g}" if self.at_most is None else f"≤ {self.at_most:g}"
            goal = f"{bound}{mark}{'' if self.is_reached else ', **short**'}"
        cells = [
            f"{self.name} ({self.note})" if self.note else self.name,
            side(self.paddock),
            f"{side(self.baseline)}, {self.baseline_name}" if self.baseline else "",
            f"{self.score:{'+' if self.by_difference else ''}.2f}{mark}" if self.baseline else "",
            goal,
        ]
        return f"| {' | '.join(cells)} |"


HEADING = "| Measure | Paddock, p50 / p99 | Baseline | Ratio | Goal |\n|---|---|---|---|---|"
