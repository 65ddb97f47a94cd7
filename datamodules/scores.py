"""Scores with no images: a table, bob's formats, or pyeer's."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faceuq import limits
from faceuq.arrays import Array
from faceuq.errors import FaceuqError, StrPath, existing_file
from faceuq.io.columns import Table
from faceuq.io.lines import first_lines
from faceuq.io.tables import find_header, read_columns, read_table
from faceuq.protocols import infer_people
from faceuq.records import DataSet, Faces, Pairs

from .base import FaceDataModule
from .pairs import COLUMNS, identify, index_pairs

_PEOPLE = ("reference_person", "probe_person")
_ALIASES = {
    **COLUMNS,
    "similarity": "score",
    **dict.fromkeys(("bio_ref_subject_id", "reference_subject_id", "reference_subject", "reference_id"), _PEOPLE[0]),
    **dict.fromkeys(("probe_subject_id", "probe_subject", "probe_id"), _PEOPLE[1]),
}
_SIDES = {**dict.fromkeys(("reference", "ref", "1", "a"), 0), **dict.fromkeys(("probe", "2", "b"), 1)}


def _bare(scores: Array, mated: Array) -> DataSet:
    """Each side of each pair stands as a face of its own, since a score file need not say which are the same."""
    index = np.arange(2 * len(scores), dtype=np.int32).reshape(-1, 2)
    return DataSet(Faces(pa.nulls(index.size, pa.large_string())), Pairs(index, mated), scores=scores)


def _qualities(table: Table) -> dict[str, Array]:
    """Columns with `quality` in their name: one for the pair, or one for each side."""
    found: dict[str, dict[int, Array]] = {}
    for column in (name for name in table.names if "quality" in name):
        words = re.findall(r"[^\W\d_]+|\d+", column)
        marker = next((at for at in (0, -1) if words[at] in _SIDES), None)
        sides = (0, 1) if marker is None else (_SIDES[words.pop(marker)],)
        name = "_".join(word for word in words if word != "quality") or "quality"
        found.setdefault(name, {}).update(dict.fromkeys(sides, table.numbers(column, optional=True)))
    # A quality that is given for one side alone stands for both.
    return {name: np.stack([sides[min(sides)], sides[max(sides)]], axis=1).ravel() for name, sides in found.items()}


def _from_table(table: Table, groups: Sequence[str]) -> DataSet:
    people = index_pairs(*map(table.text, _PEOPLE)) if all(name in table for name in _PEOPLE) else None
    same = None if people is None else np.equal(*people[0].T)
    if same is None and "mated" not in table:
        raise FaceuqError(
            f"{table.path} needs a `mated` column, or `reference_person` and `probe_person`. It has:"
            f" {', '.join(table.names)}."
        )
    mated = table.labels("mated") if same is None or "mated" in table else same
    distances = "score" not in table
    dataset = _bare(table.numbers("distance" if distances else "score", optional=True), mated)
    twice = np.repeat(np.arange(len(table)), 2)
    attributes = {
        name: table.text(name, optional=True).take(twice)
        for name in dict.fromkeys([*groups, *["group"] * ("group" in table)])
    }
    faces = replace(dataset.faces, qualities=_qualities(table), attributes=attributes)
    if "reference" in table and "probe" in table:
        index, names = index_pairs(table.paths("reference"), table.paths("probe"))
        named = identify(Faces(names), Pairs(index, mated)).take(index.ravel())
        faces = replace(
            faces, names=pa.DictionaryArray.from_arrays(index.ravel(), names), person=named.person, people=named.people
        )
    if people is not None and np.all(same == mated):
        faces = replace(faces, person=people[0].ravel(), people=people[1])
    elif people is not None and faces.person is None:  # the ids are of faces, not of people
        faces = replace(faces, person=infer_people(len(people[1]), Pairs(people[0], mated))[people[0].ravel()])
    return replace(dataset, faces=faces, distances=distances)


def _from_bob(path: StrPath) -> DataSet:
    table = read_columns(path, "score file (a header with score and mated, or bob's columns)", (2, 4, 5))
    if len(table.columns) == 2:
        return _bare(table.numbers(1, optional=True), table.labels(0))
    claimed, real = table.text(0), table.text(-3)
    dataset = _bare(table.numbers(-1, optional=True), np.asarray(pc.equal(claimed, real)))
    person, people = index_pairs(claimed, real)
    return replace(dataset, faces=replace(dataset.faces, person=person.ravel(), people=people))


def _from_pyeer(mated_path: StrPath, non_mated_path: StrPath, histogram: bool) -> DataSet:
    mated, non_mated = (read_columns(path, "score file", range(1, 20)) for path in (mated_path, non_mated_path))
    if histogram:
        counts = non_mated.integers(-1)
        non_mated.check(counts >= 0, -1, "but a histogram holds counts.")
        limits.check_pairs(int(counts.sum(dtype=np.float64)), "Is this file a histogram?")
    others = (
        np.repeat(np.arange(len(counts), dtype=np.float64), counts)
        if histogram
        else non_mated.numbers(-1, optional=True)
    )
    scores = np.concatenate([mated.numbers(-1, optional=True), others])
    return _bare(scores, np.arange(len(scores)) < len(mated))


class Scores(FaceDataModule):
    """With `non_mated`, `path` holds the mated scores alone, as pyeer keeps them."""

    def __init__(
        self,
        path: StrPath,
        non_mated: StrPath | None = None,
        histogram: bool = False,
        distances: bool = False,
        groups: Sequence[str] = (),
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.path, self.non_mated, self.histogram, self.distances = path, non_mated, histogram, distances
        self.groups = [name.lower() for name in ([groups] if isinstance(groups, str) else groups)]

    def read(self) -> DataSet:
        file = existing_file(self.path, "score file")
        if self.non_mated:
            dataset = _from_pyeer(file, self.non_mated, self.histogram)
        elif file.suffix == ".parquet":
            dataset = _from_table(read_table(file, "score file", (), _ALIASES), self.groups)
        else:
            lines = first_lines(file)
            headers = [[value, label] for value in ("score", "distance") for label in ("mated", _PEOPLE[1])]
            header = next((names for names in headers if find_header(lines, names, _ALIASES)), None)
            dataset = (
                _from_table(read_table(file, "score file", header, _ALIASES), self.groups)
                if header
                else _from_bob(file)
            )
        assert dataset.scores is not None
        return (
            replace(dataset, scores=-dataset.scores, distances=True) if self.distances or dataset.distances else dataset
        )
