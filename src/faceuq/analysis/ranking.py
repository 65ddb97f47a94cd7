"""Judging several ways to rank the same pairs for rejection, with paired intervals."""

import math
from typing import Any

import torch
from torch import Tensor

from ..metrics.bootstrap import Estimate, PeopleBootstrap
from ..metrics.reject import RejectCurve, fixed_curve
from .results import Chart, Series, Table, label

EXTENT = 0.4
NEGLIGIBLE = 0.005  # a difference in relative area that the verdict does not call one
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

    def gap(self, name: str, other: str) -> Estimate:
        return self.estimates[name].minus(self.estimates[other])

    def metrics(self, key: str) -> dict[str, Any]:
        differences = {
            f"{better} - {worse}": {"difference": gap.value, "interval": gap.interval(), "p": gap.p_value()}
            for at, better in enumerate(self.ranked)
            for worse in self.ranked[at + 1 :]
            for gap in [self.gap(better, worse)]
        }
        return {
            key: {name: estimate.value for name, estimate in self.estimates.items()}
            | {"random": 1.0, "oracle": self.oracle},
            "intervals": {key: {name: estimate.interval() for name, estimate in self.estimates.items()}},
            "paired_tests": {key: differences},
        }

    def table(self, key: str, title: str, heading: str) -> Table:
        rows: list[list[Any]] = []
        for name in self.ranked:
            gap = None if name == self.ranked[0] else self.gap(name, self.ranked[0])
            rows.append(
                [
                    label(name),
                    self.estimates[name].value,
                    self.estimates[name].interval(),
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
