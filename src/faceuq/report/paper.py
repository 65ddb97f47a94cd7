"""A paper's tables and figures: methods against data sets, for each recogniser."""

from collections.abc import Mapping
from dataclasses import replace
from statistics import mean
from typing import Any, NamedTuple

from ..errors import FaceuqError
from ..metrics.functional.reject import LIMIT
from ..pairs.building import DEPEND_ON_THE_SCORE
from .page import BEST, REFITTED, TEXT, TIED, Chart, Marked, Panels, Table
from .runs import Evaluated, Figures, Place, data_sets_of, recognizers_of
from .sections.contests import SIGNIFICANCE
from .wording import label, percent

_ORACLE = "oracle"
_MILLISECONDS = 1000  # in a second
_IN_PANELS = ("reject_fixed", "pooling", "decision_risk", "quality_against_score")
_REFIT_CHARTS = "reject_refit"  # one for each FAR
_FLATTERING_CHARTS = ("reject_fixed", "quality_against_score")  # to an estimator that depends on the score


class _Kind(NamedTuple):
    """One of the tables."""

    key: str  # of its figures in `metrics.json`
    title: str
    digits: str
    tests: str | None = None  # the key of its paired tests
    refitted: str | None = None  # of the figures for the estimators that depend on the score
    is_of_qualities: bool = True


_KINDS = (
    _Kind("pauc", "pauc at a fixed threshold, where 1 is no gain", ".3f", "pauc", "refit_pauc"),
    _Kind("pauc_area", "Unnormalised pauc at a fixed threshold", ".4f", "pauc", "refit_pauc_area"),
    _Kind("refit_pauc", "pauc with the threshold set again, where 1 is no gain", ".3f"),
    _Kind("refit_pauc_area", "Unnormalised pauc with the threshold set again", ".4f"),
    _Kind("decision_risk", "Decision risk, where 1 is no gain", ".3f", "decision_risk", is_of_qualities=False),
)


def _is_refitted(kind: _Kind, method: str) -> bool:
    return kind.refitted is not None and method in DEPEND_ON_THE_SCORE


def _values(kind: _Kind, run: Figures) -> dict[str, float]:
    """Each method's figure in one run."""
    values = {}
    for method, value in run.get(kind.key, {}).items():
        judged = run.get(kind.refitted or "", {}).get(method) if _is_refitted(kind, method) else value
        if judged is not None and method != "random":
            values[method] = judged
    return values


def _cannot_be_told_apart(kind: _Kind, run: Figures, best: str, method: str) -> bool:
    """By the run's paired test. With too few errors it has none, and no two methods can be."""
    tests = run.get("paired_tests", {}).get(kind.tests)
    if tests is None:
        return False
    test = tests.get(f"{best} - {method}")
    return test is None or test["p"] >= SIGNIFICANCE


def _marked(kind: _Kind, values: Mapping[str, float], run: Figures) -> dict[str, Any]:
    """One column of one block. All that print like the lowest are the best."""
    cells: dict[str, Any] = dict(values)
    rivals = [method for method in values if method != _ORACLE and not _is_refitted(kind, method)]
    best = min(rivals, key=values.__getitem__, default="")
    for method, value in values.items():
        if _is_refitted(kind, method):
            cells[method] = Marked(value, REFITTED)
        elif method not in rivals:
            continue
        elif format(value, kind.digits) == format(values[best], kind.digits):
            cells[method] = Marked(value, BEST)
        elif _cannot_be_told_apart(kind, run, best, method):
            cells[method] = Marked(value, TIED)
    return cells


def _milliseconds(runs: Mapping[str, Figures], method: str) -> float | None:
    """The least of the runs' times, since other programs can only add to them."""
    seconds = [run["seconds_per_face"][method] for run in runs.values() if method in run.get("seconds_per_face", {})]
    return _MILLISECONDS * min(seconds) if seconds else None


def _block(kind: _Kind, runs: Mapping[str, Figures], data_sets: list[str]) -> list[list[Any]]:
    """For each method of one recogniser: its name, a cell for each data set, the mean and the time."""
    values = {data: _values(kind, runs.get(data, {})) for data in data_sets}
    methods = dict.fromkeys(method for column in values.values() for method in column)
    means = {}
    for method in methods:
        if all(method in column for column in values.values()):
            means[method] = mean(column[method] for column in values.values())
    columns = [_marked(kind, values[data], runs.get(data, {})) for data in data_sets]
    columns.append(_marked(kind, means, {}))
    rows = []
    for method in sorted(methods, key=lambda method: method == _ORACLE):
        time = _milliseconds(runs, method) if kind.is_of_qualities else None
        rows.append([label(method), *(column.get(method) for column in columns), time])
    return rows


def _limit(runs: Mapping[Place, Figures]) -> float:
    limits = {run.get("pauc_limit", LIMIT) for run in runs.values() if "pauc" in run}
    if len(limits) > 1:
        listed = " and ".join(f"{limit:g}" for limit in sorted(limits))
        raise FaceuqError(f"These paucs are taken up to {listed}. Evaluate with one evaluation.pauc_limit.")
    return limits.pop() if limits else LIMIT


def _fmrs(runs: Mapping[Place, Figures]) -> dict[str, str]:
    """For each data set, the target FMR of its runs. A small one may not resolve what was asked for."""
    fmrs = {}
    for data in data_sets_of(runs):
        own = {run["operating_points"][0]["target_fmr"] for place, run in runs.items() if place.data == data}
        fmrs[data] = "FMR " + " or ".join(f"{fmr:g}" for fmr in sorted(own))
    return fmrs


def _note(kind: _Kind, limit: float, fmr: str, rows: list[list[Any]]) -> str:
    signs = {cell.sign for row in rows for cell in row if isinstance(cell, Marked)}
    sentences = [f"At {fmr}, up to {percent(limit)} rejected. Lower is better. {BEST} is the best."]
    if TIED in signs:
        sentences.append(f"{TIED} cannot be told from it in a paired test (p >= {SIGNIFICANCE}).")
    if REFITTED in signs:
        sentences.append(f"{REFITTED} depends on the score, so it is judged by the refitted curve, and is not ranked.")
    if kind.tests is None:
        sentences.append("These have no paired test.")
    return " ".join(sentences)


def _table(kind: _Kind, runs: Mapping[Place, Figures]) -> Table:
    data_sets = data_sets_of(runs)
    rows = []
    for recognizer in recognizers_of(runs):
        own = {place.data: run for place, run in runs.items() if place.recognizer == recognizer}
        rows += [[recognizer, *row] for row in _block(kind, own, data_sets)]

    fmrs = _fmrs(runs)
    have_one_fmr = len(set(fmrs.values())) == 1
    headings = data_sets if have_one_fmr else [f"{data} ({fmr})" for data, fmr in fmrs.items()]
    columns = [("Recogniser", TEXT), ("Method", TEXT), *((heading, kind.digits) for heading in (*headings, "Mean"))]
    if any(row[-1] is not None for row in rows):
        columns.append(("ms per face", ".1f"))
    rows = [row[: len(columns)] for row in rows]
    limit = _limit(runs) if kind.is_of_qualities else LIMIT
    note = _note(kind, limit, fmrs[data_sets[0]] if have_one_fmr else "each column's FMR", rows)
    return replace(Table.of(f"paper_{kind.key}", kind.title, columns, rows), has_blocks=True, note=note)


def paper_tables(runs: Mapping[Place, Evaluated]) -> list[Table]:
    """A column for each data set and a block for each recogniser, for each figure that some run has."""
    metrics = {place: run.metrics for place, run in runs.items()}
    tables = [_table(kind, metrics) for kind in _KINDS]
    return [table for table in tables if table.rows]


def _without_flattered(chart: Chart) -> Chart:
    flattered = [label(name) for name in DEPEND_ON_THE_SCORE if chart.name in _FLATTERING_CHARTS]
    return replace(chart, series=[line for line in chart.series if line.label not in flattered])


def paper_figures(runs: Mapping[Place, Evaluated]) -> list[Panels]:
    """For each kind of chart, a figure with a panel for each recogniser and data set."""
    figures: dict[str, Panels] = {}
    for place, run in runs.items():
        for chart in run.charts:
            if chart.name in _IN_PANELS or chart.name.startswith(_REFIT_CHARTS):
                empty = Panels(chart.name, chart.title, recognizers_of(runs), data_sets_of(runs), {})
                figures.setdefault(chart.name, empty).charts[place] = _without_flattered(chart)
    return list(figures.values())
