"""`curves.parquet`: one row for each line of each chart, with all that is needed to draw it again."""

import io
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import existing_file
from .page import Chart, Series

_OF_THE_CHART = ("name", "title", "x_label", "y_label", "log", "shares")


def curve_table(charts: Iterable[Chart]) -> pa.Table:
    """The rows for these charts."""
    rows = []
    for chart in charts:
        shared = {key: getattr(chart, key) for key in _OF_THE_CHART}
        for line in chart.series:
            points = {"x": line.x.astype(float), "y": line.y.astype(float)}
            rows.append({**shared, "label": line.label, **points, "reference": line.reference})
    return pa.Table.from_pylist(rows)


def read_charts(path: Path) -> list[Chart]:
    """The charts in such a file."""
    content = existing_file(path, "curves file").read_bytes()  # Arrow itself cannot open a path that is not UTF-8
    charts: dict[str, Chart] = {}
    for row in pq.read_table(io.BytesIO(content)).to_pylist():
        if row["name"] not in charts:
            charts[row["name"]] = Chart(series=[], **{key: row[key] for key in _OF_THE_CHART})
        charts[row["name"]].series.append(Series(row["label"], row["x"], row["y"], row["reference"]))
    return list(charts.values())
