"""Several evaluations in one report, with tables for a paper."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import FaceuqError, StrPath, existing_folder, user_path
from ..io.atomic import write_text
from ..io.formats import load_document
from ..io.nested import leaves
from ..io.outputs import Output, complete_interrupted
from ..io.ownership import comparison_files
from ..io.spreadsheet import write_csv
from .base import Report
from .curves import read_charts
from .html import write_page
from .latex import to_latex
from .page import PERCENT, TEXT, Chart, Page, Section, Series, Table
from .wording import label

Figures = Mapping[str, Any]

_REPORT = "report.html"
_OVERLAID = ("det", "reject_fixed", "pooling", "decision_risk", "quality_against_score")
_OVERLAID_FAMILY = "reject_refit"  # one chart for each FAR
_ERROR_COLUMNS = (
    ("Run", TEXT),
    ("Target FMR", "g"),
    ("FNMR", PERCENT),
    ("EER", PERCENT),
    ("Accuracy", ".2%"),
    ("Failed", ",d"),
)


class _Evaluated(NamedTuple):
    metrics: Figures
    charts: list[Chart]
    folder: Path | None


def _open(evaluation: Report | StrPath) -> _Evaluated:
    if isinstance(evaluation, Report) and "run" in evaluation.metrics:
        return _Evaluated(evaluation.metrics, evaluation.page.charts, None)
    if not isinstance(evaluation, str | PathLike):
        raise FaceuqError(f"Evaluations or their folders can be compared, but not a {type(evaluation).__name__}.")
    folder = existing_folder(evaluation, "evaluation folder")
    complete_interrupted(folder)
    metrics = load_document(folder / "metrics.json", "results")
    return _Evaluated(metrics, read_charts(folder / "curves.parquet"), folder)


def _names(runs: Sequence[_Evaluated]) -> list[str]:
    """As much of each run's label, data set, folder and position as tells the runs apart."""
    subjects = [run.metrics["run"] for run in runs]
    varying = [key for key in ("label", "data") if len({subject[key] for subject in subjects}) > 1]
    short = [", ".join(subject[key] for key in varying or ["label"]) for subject in subjects]
    longer = []
    for name, run in zip(short, runs, strict=True):
        longer.append(f"{name}, {run.folder.name}" if short.count(name) > 1 and run.folder else name)
    return [f"{name} ({at})" if longer.count(name) > 1 else name for at, name in enumerate(longer, start=1)]


def _error_rates(runs: Mapping[str, Figures]) -> Table:
    rows = []
    for name, run in runs.items():
        target = run["operating_points"][0]["target_fmr"]
        rows.append([name, target, run["headline"]["fnmr"], run["eer"], run.get("accuracy"), run["counts"]["failed"]])
    return Table.of("error_rates", "Error rates", _ERROR_COLUMNS, rows)


def _areas(runs: Mapping[str, Figures], key: str, title: str) -> Table:
    """A row for each method, with random rejection and the oracle last, and a column for each run."""
    areas = [run.get(key, {}) for run in runs.values()]
    methods = dict.fromkeys(method for each in areas for method in each)
    ordered = sorted(methods, key=lambda method: method in ("random", "oracle"))
    rows = [[label(method), *(each.get(method) for each in areas)] for method in ordered]
    return Table.of(key, title, [("Rejecting by", TEXT), *((name, ".3f") for name in runs)], rows)


def _tars(runs: Mapping[str, Figures], key: str, title: str, heading: str) -> Table:
    """A row for each run and method, and for each FAR if the figures are by that. `heading` formats a column's."""
    cells: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, run in runs.items():
        for (*fars, method, column), value in leaves(run.get(key, {})):
            row_name = ", ".join([*(f"FAR {far}" for far in fars), name, label(method)])
            cells[row_name][column] = value
    columns = sorted({column for row in cells.values() for column in row}, key=float)
    rows = [[name, *map(row.get, columns)] for name, row in cells.items()]
    return Table.of(key, title, [("Run", TEXT), *((heading.format(column), ".3f") for column in columns)], rows)


def _tables(runs: Mapping[str, Figures]) -> list[Table]:
    tables = [
        _error_rates(runs),
        _areas(runs, "pauc", "pauc (lower is better)"),
        _areas(runs, "decision_risk", "Decision risk (lower is better)"),
        _tars(runs, "refit_tar", "TAR after rejection", "{} rejected"),
        _tars(runs, "pooling", "TAR by weighting of sets", "FAR {}"),
    ]
    return [table for table in tables if table.rows]


def _overlaid(runs: Mapping[str, Sequence[Chart]]) -> list[Chart]:
    """For each kind of chart, one with every run's lines."""
    overlaid: dict[str, Chart] = {}
    for run, charts in runs.items():
        for chart in charts:
            if chart.name not in _OVERLAID and not chart.name.startswith(_OVERLAID_FAMILY):
                continue
            series = overlaid.setdefault(chart.name, replace(chart, series=[])).series
            for line in chart.series:
                if not line.reference:
                    name = run if chart.name == "det" else f"{run}: {line.label}"  # that has one line a run
                    series.append(Series(name, line.x, line.y))
    return list(overlaid.values())


class Comparison(Report):
    """What `faceuq.compare` returns. `metrics` has each run's own, under the name that the tables give it."""

    def __init__(self, runs: Mapping[str, _Evaluated]) -> None:
        metrics = {name: run.metrics for name, run in runs.items()}
        charts = _overlaid({name: run.charts for name, run in runs.items()})
        sections = [
            Section("Figures", "Each run's own report has the intervals.", tables=_tables(metrics)),
            Section("Curves", figures=list(charts)),
        ]
        super().__init__(Page(f"{len(runs)} evaluations compared", sections), metrics)
        self._inputs = [run.folder for run in runs.values() if run.folder]

    def save(self, folder: StrPath, overwrite: bool = False, *, option: str = "overwrite=True") -> Path:
        """Write the report, the plots, and each table as LaTeX and CSV. Returns the report's path.

        `option` is how a refusal tells the user to ask for `overwrite`.
        """
        from .plots import save_plots

        with Output(user_path(folder), "compare", comparison_files, self._inputs) as output:
            output.check([_REPORT], overwrite, option)
            with output.replacing(marker=_REPORT) as new:
                for name, table in self.tables.items():
                    write_text(new / f"{name}.tex", to_latex(table))
                    write_csv(new / f"{name}.csv", table.header, table.plain_rows())
                write_page(new / _REPORT, self.page, save_plots(self.page, new / "plots"))
        return output.folder / _REPORT


def compare(evaluations: Sequence[Report | StrPath]) -> Comparison:
    """Set evaluations side by side. Each is a result of `faceuq.evaluate`, or a folder that holds one."""
    if isinstance(evaluations, str | PathLike | Report) or not evaluations:
        raise FaceuqError("Give a list of one or more evaluations to compare.")
    runs = [_open(evaluation) for evaluation in evaluations]
    return Comparison(dict(zip(_names(runs), runs, strict=True)))
