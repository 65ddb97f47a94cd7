"""Several evaluations in one report, with tables for a paper."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from ..errors import FaceuqError, StrPath, user_path
from ..io.atomic import write_text
from ..io.nested import leaves
from ..io.outputs import Output
from ..io.ownership import comparison_files
from ..io.spreadsheet import write_csv
from .base import Report
from .html import write_page
from .latex import to_latex
from .page import PERCENT, TEXT, Chart, Page, Section, Series, Table
from .paper import paper_figures, paper_tables
from .runs import Evaluated, Figures, Place, in_grid, open_evaluation
from .wording import label

_REPORT = "report.html"
_ERROR_COLUMNS = (
    ("Run", TEXT),
    ("Target FMR", "g"),
    ("FNMR", PERCENT),
    ("EER", PERCENT),
    ("Accuracy", ".2%"),
    ("Failed", ",d"),
)


def _names(places: Collection[Place]) -> list[str]:
    """As much of each run's recogniser and data set as tells the runs apart."""
    if len({place.data for place in places}) == 1:
        return [place.recognizer for place in places]
    if len({place.recognizer for place in places}) == 1:
        return [place.data for place in places]
    return [", ".join(place) for place in places]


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


def _det(runs: Mapping[str, Evaluated]) -> list[Chart]:
    """One chart with every run's line, if any run has one."""
    charts = {name: chart for name, run in runs.items() for chart in run.charts if chart.name == "det"}
    series = [Series(name, line.x, line.y) for name, chart in charts.items() for line in chart.series]
    return [replace(next(iter(charts.values())), series=series)] if charts else []


class Comparison(Report):
    """What `faceuq.compare` returns. `metrics` has each run's own, under the name that the tables give it."""

    def __init__(self, grid: Mapping[Place, Evaluated]) -> None:
        runs = dict(zip(_names(grid), grid.values(), strict=True))
        metrics = {name: run.metrics for name, run in runs.items()}
        sections = [
            Section("For a paper", tables=paper_tables(grid), figures=list(paper_figures(grid))),
            Section("Run by run", "Each run's own report has the intervals.", [], _tables(metrics), list(_det(runs))),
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
    return Comparison(in_grid([open_evaluation(evaluation) for evaluation in evaluations]))
