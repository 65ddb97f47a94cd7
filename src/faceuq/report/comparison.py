"""Several evaluations in one report, with tables for a paper."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from ..errors import StrPath, existing_file, existing_folder
from ..io.atomic import write_text
from ..io.formats import load_document
from ..io.nested import leaves
from ..io.outputs import Output, complete_interrupted
from ..io.ownership import comparison_files
from ..io.printing import printable
from ..io.spreadsheet import write_csv
from .html import save_plots, write_page
from .page import Chart, Results, Section, Series, Table, label
from .terminal import print_table

_OVERLAID = ("det", "reject_fixed", "reject_refit", "pooling", "decision_risk", "quality_against_score")
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
}


def to_latex(table: Table) -> str:
    """A `tabular` in the style of the booktabs package."""

    def line(cells: Sequence[str]) -> str:
        escaped = (
            re.sub(
                r"[\\~^<>&%$#_{}\[]",
                lambda found: _LATEX.get(found[0], "{[}" if found[0] == "[" else "\\" + found[0]),
                cell,
            )
            for cell in cells
        )
        return " & ".join(escaped) + r" \\"

    body = [rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}", r"\toprule", line(table.header), r"\midrule"]
    return "\n".join([*body, *map(line, table.text_rows()), r"\bottomrule", r"\end{tabular}", ""])


def _names(folders: Sequence[Path], runs: Sequence[Mapping[str, Any]]) -> list[str]:
    """As much of each run's label, data set and folder as tells the runs apart."""
    parts = [[run["run"]["label"], run["run"]["data"]] for run in runs]
    varying = [at for at in (0, 1) if len({each[at] for each in parts}) > 1] or [0]
    names = [", ".join(each[at] for at in varying) for each in parts]
    repeated = Counter(names)
    names = [
        name if repeated[name] == 1 else f"{name}, {folder.name}" for name, folder in zip(names, folders, strict=True)
    ]
    return [name if names.count(name) == 1 else f"{name} ({at + 1})" for at, name in enumerate(names)]


def _tables(runs: Mapping[str, Mapping[str, Any]]) -> list[Table]:
    rows = [
        [
            name,
            run["operating_points"][0]["target_fmr"],
            run["headline"]["fnmr"],
            run["eer"],
            run.get("accuracy"),
            run["counts"]["failed"],
        ]
        for name, run in runs.items()
    ]
    tables = [
        Table(
            "error_rates",
            "Error rates",
            ("Run", "Target FMR", "FNMR", "EER", "Accuracy", "Failed"),
            ("", "g", "%", "%", ".2%", ",d"),
            rows,
        )
    ]
    for key, title in (("pauc", "pauc (lower is better)"), ("decision_risk", "Decision risk (lower is better)")):
        if names := list(dict.fromkeys(name for run in runs.values() for name in run.get(key, {}))):
            rows = [
                [label(name), *(run.get(key, {}).get(name) for run in runs.values())]
                for name in sorted(names, key=lambda name: name in ("random", "oracle"))
            ]
            tables.append(Table(key, title, ("Rejecting by", *runs), ("", *[".3f"] * len(runs)), rows))
    for key, title, heading in (
        ("refit_tar", "TAR after rejection", "{} rejected"),
        ("pooling", "TAR by weighting of sets", "FAR {}"),
    ):
        cells: dict[str, dict[str, Any]] = defaultdict(dict)
        for name, run in runs.items():
            for (*far, method, column), value in leaves(run.get(key, {})):
                cells[", ".join([*(f"FAR {each}" for each in far), name, label(method)])][column] = value
        if columns := sorted({column for row in cells.values() for column in row}, key=float):
            rows = [[name, *map(row.get, columns)] for name, row in cells.items()]
            tables.append(
                Table(key, title, ("Run", *map(heading.format, columns)), ("", *[".3f"] * len(columns)), rows)
            )
    return tables


def _charts(folders: Mapping[str, Path]) -> list[Chart]:
    """One chart of error trade-offs for all runs, and for each other kind a chart with every run's lines."""
    charts: dict[str, Chart] = {}
    for run, folder in folders.items():
        for row in pq.read_table(
            io.BytesIO(existing_file(folder / "curves.parquet", "curves file").read_bytes())
        ).to_pylist():
            if row["name"].startswith(_OVERLAID) and not row["reference"] and row["name"] != "reject_fixed_fmr":
                chart = charts.setdefault(
                    row["name"],
                    Chart(row["name"], row["title"], row["x_label"], row["y_label"], [], row["log"], row["shares"]),
                )
                chart.series.append(
                    Series(run if row["name"] == "det" else f"{run}: {row['label']}", row["x"], row["y"])
                )
    return list(charts.values())


def compare(evaluations: Sequence[StrPath], folder: Path, overwrite: bool = False, option: str = "--overwrite") -> Path:
    """Returns the report's path. `option` is how the user would ask to overwrite."""
    folders = [existing_folder(evaluation, "evaluation folder") for evaluation in evaluations]
    for evaluation in folders:
        complete_interrupted(evaluation)
    documents = [load_document(folder / "metrics.json", "results") for folder in folders]
    names = _names(folders, documents)
    tables = _tables(dict(zip(names, documents, strict=True)))
    sections = [
        Section("Figures", "Each run's own report has the intervals.", tables=tables),
        Section("Curves", figures=list(_charts(dict(zip(names, folders, strict=True))))),
    ]
    results = Results(f"{len(folders)} evaluations compared", {}, [], sections)
    with Output(folder, "compare", comparison_files, folders) as output:
        output.check(["report.html"], overwrite, option)
        with output.replacing(marker="report.html") as new:
            for table in tables:
                write_text(new / f"{table.name}.tex", to_latex(table))
                write_csv(new / f"{table.name}.csv", table.header, table.plain_rows())
            write_page(new / "report.html", results, save_plots(results, new / "plots"))
    for table in tables[:2]:
        print_table(table)
    print(f"\nReport: {printable(str(folder / 'report.html'))}")
    return folder / "report.html"
