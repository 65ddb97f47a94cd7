"""An evaluation's Parquet tables."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .._compute.arrays import as_array
from ..evaluation.decisions import confidences
from ..evaluation.study import Study
from ..io.atomic import atomic
from ..io.formats import stamp
from ..pairs.judgement import Action
from ..records import Array, Faces, Status
from .page import Chart, Results

_ROWS = 2**22
_METADATA = {key: str(value) for key, value in stamp("results").items()}


def _write(path: Path, parts: Iterator[Mapping[str, Any]]) -> None:
    first = pa.table(next(parts))
    schema = first.schema.with_metadata(_METADATA)
    text = [column.name for column in schema if not pa.types.is_primitive(column.type)]
    # Scores do not compress, and trying takes longer than writing them.
    with (
        atomic(path) as partial,
        partial.open("wb") as file,  # Arrow itself cannot open a path that is not UTF-8
        pq.ParquetWriter(
            file,
            schema,
            use_dictionary=text,
            compression="none",
            write_statistics=False,
            dictionary_pagesize_limit=2**30,
        ) as writer,
    ):
        writer.write_table(first, _ROWS)
        for part in parts:
            writer.write_table(pa.table(part), _ROWS)


def _coded(codes: Array, names: Iterable[str] | pa.Array) -> pa.Array:
    return pa.DictionaryArray.from_arrays(
        codes, (names if isinstance(names, pa.Array) else pa.array(names)).cast(pa.string()), safe=False
    )


def write_pairs(path: Path, study: Study) -> None:
    pairs, names = study.pairs, study.pairs.sides.names

    def part(rows: slice) -> dict[str, Any]:
        columns: dict[str, Any] = {}
        for column, side in zip(("reference", "probe"), as_array(pairs.index[rows]).T, strict=True):
            if not names.null_count:
                columns[column] = names.take(side) if pa.types.is_dictionary(names.type) else _coded(side, names)
        tensors = {
            "mated": pairs.mated[rows],
            "score" if study.sign > 0 else "distance": study.sign * pairs.scores[rows],
            "match": study.matched[rows],
        }
        tensors |= {} if pairs.folds is None else {"fold": pairs.folds[rows]}
        tensors |= {name: values[rows] for name, values in pairs.uncertainties.items()}
        tensors |= {
            f"{name}_confidence": compute().sigmoid() if name == "calibrated" else compute()
            for name, compute in confidences(study, rows).items()
        }
        columns |= {name: as_array(values) for name, values in tensors.items()}
        if pairs.judgement:
            columns["llr"] = as_array(pairs.judgement.llr[rows])
            columns["decision"] = _coded(
                as_array(pairs.judgement.action[rows]), [action.name.lower() for action in Action]
            )
        return columns

    _write(path, (part(slice(start, start + _ROWS)) for start in range(0, len(pairs), _ROWS)))


def write_faces(path: Path, faces: Faces, status: Array | None) -> None:
    columns: dict[str, Any] = {
        f"attribute_{name}": values for name, values in faces.attributes.items()
    } | faces.qualities
    known: dict[str, Any] = {"file": faces.names}
    if faces.person is not None:
        known["person"] = faces.person if faces.people is None else _coded(faces.person, faces.people)
    if status is not None:
        known["status"] = _coded(np.searchsorted(list(Status), status).astype(np.int8), [each.label for each in Status])
    _write(path, iter([known | {name: values for name, values in columns.items() if name not in known}]))


def write_curves(path: Path, results: Results) -> None:
    """One row per line of each chart, with all that is needed to draw it again."""
    rows = [
        {
            **{key: value for key, value in vars(chart).items() if key != "series"},
            **vars(line),
            "x": line.x.astype(float),
            "y": line.y.astype(float),
        }
        for section in results.sections
        for chart in section.figures
        if isinstance(chart, Chart)
        for line in chart.series
    ]
    _write(path, iter([{key: [row[key] for row in rows] for key in rows[0]}]))
