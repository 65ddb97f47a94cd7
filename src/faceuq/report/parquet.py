"""An evaluation's large tables, in Arrow and as Parquet files."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .._compute.arrays import as_array
from ..evaluation.study import Study
from ..io.atomic import atomic
from ..io.formats import stamp
from ..pairs.judgement import Action, Doubt, Judgement
from ..records import Array, Faces, Status

_ROWS = 2**22  # that are converted and written together
_DICTIONARY_BYTES = 2**30  # so that the names of a large data set stay a dictionary
_WEAK_EVIDENCE = "weak evidence"
_METADATA = {key: str(value) for key, value in stamp("results").items()}


def write_parquet(path: Path, parts: Iterable[pa.Table]) -> None:
    """One file from one or more tables with the same columns."""
    parts = iter(parts)
    first = next(parts)
    schema = first.schema.with_metadata(_METADATA)
    options = {
        "use_dictionary": [column.name for column in schema if not pa.types.is_primitive(column.type)],
        "dictionary_pagesize_limit": _DICTIONARY_BYTES,
        "compression": "none",  # scores do not compress, and trying takes longer than writing them
        "write_statistics": False,
    }
    # Arrow itself cannot open a path that is not UTF-8.
    with atomic(path) as partial, partial.open("wb") as file, pq.ParquetWriter(file, schema, **options) as writer:
        writer.write_table(first, _ROWS)
        for part in parts:
            writer.write_table(part, _ROWS)


def _coded(codes: Array | pa.Array, names: list[str] | pa.Array) -> pa.Array:
    """Text that is stored once for each distinct value."""
    dictionary = names if isinstance(names, pa.Array) else pa.array(names)
    return pa.DictionaryArray.from_arrays(codes, dictionary.cast(pa.string()), safe=False)


def _names(names: pa.Array, rows: Array) -> pa.Array:
    return names.take(rows) if pa.types.is_dictionary(names.type) else _coded(rows, names)


def _reasons(judgement: Judgement, rows: slice) -> pa.Array:
    """Why each of these pairs goes to review, and null for one that does not."""
    names = [", ".join(doubt.label for doubt in Doubt(doubts)) for doubts in range(2 ** len(Doubt))]
    names[0] = _WEAK_EVIDENCE
    is_decided = as_array(judgement.action[rows] != Action.REVIEW)
    return _coded(pa.array(as_array(judgement.doubts[rows]).astype(np.int8), mask=is_decided), names)


def pair_tables(study: Study) -> Iterator[pa.Table]:
    """A row for each compared pair, in parts of a few million."""
    pairs, judgement, names = study.pairs, study.pairs.judgement, study.pairs.sides.names
    numbers = {"mated": pairs.mated}
    if pairs.distances:
        numbers["distance"] = -pairs.scores
    else:
        numbers["score"] = pairs.scores
    numbers["match"] = study.decisions.matched
    if pairs.folds is not None:
        numbers["fold"] = pairs.folds
    numbers |= pairs.uncertainties
    for name, scores in pairs.other_scores.items():
        numbers[f"{name}_score"] = scores
    for name, method in study.methods.items():
        numbers[f"{name}_confidence"] = method.shown(study.confidence(name))
    if judgement:
        numbers["llr"] = judgement.llr

    for start in range(0, len(pairs), _ROWS):
        rows = slice(start, start + _ROWS)
        columns = {}
        if not names.null_count:  # a score file need not name its faces
            reference, probe = as_array(pairs.index[rows]).T
            columns = {"reference": _names(names, reference), "probe": _names(names, probe)}
        columns |= {name: as_array(values[rows]) for name, values in numbers.items()}
        if judgement:
            columns["decision"] = _coded(as_array(judgement.action[rows]), [action.label for action in Action])
            columns["reason"] = _reasons(judgement, rows)
        yield pa.table(columns)


def face_table(faces: Faces, status: Array | None) -> pa.Table:
    """A row for each face."""
    columns: dict[str, Any] = {"file": faces.names}
    if faces.person is not None:
        columns["person"] = faces.person if faces.people is None else _coded(faces.person, faces.people)
    if status is not None:
        position = np.searchsorted(list(Status), status).astype(np.int8)
        columns["status"] = _coded(position, [each.label for each in Status])
    for name, values in faces.attributes.items():
        columns[f"attribute_{name}"] = values
    for name, values in faces.qualities.items():
        columns.setdefault(name, values)
    return pa.table(columns)
