"""Judging several ways to rank the same pairs for rejection, with paired intervals."""

import math
from typing import Any

import torch
from torch import Tensor

from ..metrics.functional.bootstrap import Estimate, PeopleBootstrap
from ..metrics.functional.intervals import Interval
from ..metrics.functional.reject import LIMIT, RejectCurve, fixed_curve
from ..report.page import Chart, Finding, Series, Table, label

EXTENT = 0.4
NEGLIGIBLE = 0.005  # a difference in relative area that the verdict does not call one
SIGNIFICANCE = 0.05
_CLEAR_GAIN = 0.9
_WORST_AREA = -math.log1p(-LIMIT) / LIMIT  # when no error is rejected
GRID = torch.linspace(0, EXTENT, 201, dtype=torch.float64)


def curve_series(name: str, curve: RejectCurve, reference: bool = False) -> Series:
    return Series(label(name), GRID, curve.at(GRID), reference)


class Contest:
    """Rankings of one list of right and wrong decisions, at a fixed threshold."""

    def __init__(self, wrong: Tensor, people: Tensor | None, seed: int) -> None:
        self.wrong, self.error = wrong, float(wrong.sum() / len(wrong))
        self.estimates: dict[str, Estimate] = {}
        self.oracle = math.nan
        self._series: list[Series] = []
        self._bootstrap = PeopleBootstrap(wrong, people, seed)
        self.is_telling = self._bootstrap.has_enough_errors

    def enter(self, name: str, quality: Tensor) -> None:
        curve = fixed_curve(self.wrong, quality, EXTENT)
        self.estimates[name] = self._bootstrap.relative_pauc(quality, curve.relative_pauc())
        self._series.append(curve_series(name, curve))

    def bound(self, oracle: RejectCurve) -> None:
        self.oracle = oracle.relative_pauc()
        self._series += [
            Series("random", (0, EXTENT), (self.error,) * 2, reference=True),
            curve_series("oracle", oracle, reference=True),
        ]

    @property
    def ranked(self) -> list[str]:
        return sorted(self.estimates, key=lambda name: self.estimates[name].value)

    def interval(self, name: str) -> Interval:
        """With too few errors to tell, every possible value."""
        return self.estimates[name].interval() if self.is_telling else Interval(0.0, _WORST_AREA)

    def is_open(self, name: str) -> bool:
        """Whether the interval allows both no gain and a clear one."""
        low, high = self.interval(name)
        return low < _CLEAR_GAIN and high >= 1

    def too_few_errors(self, question: str) -> Finding:
        """The verdict where the data leaves a question open."""
        errors = int(self.wrong.sum())
        return Finding("neutral", f"There are too few errors to tell {question} (errors: {errors:,}). Add people.")

    def difference(self, name: str, other: str) -> tuple[int, str]:
        """1 if `name` is better by enough to matter, -1 if it is worse so, or else 0. And that in words."""
        gap = self.gap(name, other)
        if gap.p_value() >= SIGNIFICANCE:
            return 0, "cannot be told from"
        if abs(gap.value) < NEGLIGIBLE:
            return 0, f"is a trifle {'better' if gap.value < 0 else 'worse'} than"
        return (1, "beats") if gap.value < 0 else (-1, "is worse than")

    def gap(self, name: str, other: str) -> Estimate:
        return self.estimates[name].minus(self.estimates[other])

    def metrics(self, key: str) -> dict[str, Any]:
        differences = {
            f"{better} - {worse}": {"difference": gap.value, "interval": gap.interval(), "p": gap.p_value()}
            for at, better in enumerate(self.ranked)
            for worse in self.ranked[at + 1 :]
            for gap in [self.gap(better, worse)]
            if self.is_telling
        }
        return {
            key: {name: estimate.value for name, estimate in self.estimates.items()}
            | {"random": 1.0, "oracle": self.oracle},
            "intervals": {key: {name: self.interval(name) for name in self.estimates}},
            "paired_tests": {key: differences},
        }

    def table(self, key: str, title: str, heading: str) -> Table:
        rows: list[list[Any]] = []
        for name in self.ranked:
            gap = None if name == self.ranked[0] or not self.is_telling else self.gap(name, self.ranked[0])
            rows.append(
                [
                    label(name),
                    self.estimates[name].value,
                    self.interval(name),
                    gap and gap.interval(),
                    gap and gap.p_value(),
                ]
            )
        rows += [["random", 1.0, None, None, None], ["oracle", self.oracle, None, None, None]]
        return Table(
            key,
            title,
            (heading, key, "95% interval", "Behind the best by", "p"),
            ("", ".3f", ".3f", ".3f", ".3f"),
            rows,
        )

    def chart(self, name: str, title: str, x_label: str, y_label: str) -> Chart:
        return Chart(name, title, x_label, y_label, self._series)
