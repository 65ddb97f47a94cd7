"""The table, the lines and the words for any contest of rankings."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ...evaluation.shapes import Line
from ...metrics.functional.bootstrap import Estimate
from ...metrics.functional.contest import NO_GAIN, Contest
from ..page import TEXT, Finding, Series, Table
from ..wording import label

_NEGLIGIBLE = 0.005  # a difference in relative area that the verdict does not call one
SIGNIFICANCE = 0.05


class Difference(NamedTuple):
    """How one ranking compares with another."""

    is_gain: bool  # whether it is better by enough to matter
    verb: str


def difference(gap: Estimate) -> Difference:
    """For the paired difference of two areas, the first less the second."""
    is_lower = gap.value < 0
    if gap.p_value() >= SIGNIFICANCE:
        return Difference(False, "cannot be told from")
    if abs(gap.value) < _NEGLIGIBLE:
        return Difference(False, "is a trifle better than" if is_lower else "is a trifle worse than")
    return Difference(is_lower, "beats" if is_lower else "is worse than")


def too_few_errors(contest: Contest, question: str) -> Finding:
    """The verdict where the data leaves a question open."""
    return Finding("neutral", f"There are too few errors to tell {question} (errors: {contest.errors:,}). Add people.")


def contest_table(contest: Contest, key: str, title: str, heading: str) -> Table:
    """A row for each ranking, best first, and then those for random rejection and the oracle."""
    best = contest.ranked[0]
    rows: list[list[Any]] = []
    for name in contest.ranked:
        behind, p = None, None
        if name != best and contest.is_telling:
            gap = contest.gap(name, best)
            behind, p = gap.interval(), gap.p_value()
        rows.append([label(name), contest.estimates[name].value, contest.interval(name), behind, p])
    rows.append(["random", NO_GAIN, None, None, None])
    rows.append(["oracle", contest.oracle, None, None, None])
    figures = [(column, ".3f") for column in (key, "95% interval", "Behind the best by", "p")]
    return Table.of(key, title, [(heading, TEXT), *figures], rows)


def contest_series(contest: Contest) -> list[Series]:
    """A line for each ranking, and grey ones for random rejection and the oracle."""
    return [
        *(Series(label(name), contest.shares, errors) for name, errors in contest.curves.items()),
        Series("random", (0, float(contest.shares[-1])), (contest.error_rate, contest.error_rate), reference=True),
        Series("oracle", contest.shares, contest.oracle_curve, reference=True),
    ]


def named_series(lines: Mapping[str, Line]) -> list[Series]:
    """A line for each estimator or confidence."""
    return [Series(label(name), *line) for name, line in lines.items()]
