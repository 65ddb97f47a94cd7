"""Scores with no images: a table, bob's formats, or pyeer's."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from faceuq import limits
from faceuq.errors import FaceuqError, StrPath
from faceuq.io.columns import Table, column_name
from faceuq.io.headers import ANY, Schema
from faceuq.io.tables import read_table
from faceuq.io.vocabulary import DISTANCE, MATED, PAIR_FILES, PAIR_PEOPLE, PEOPLE, SCORE
from faceuq.pairs.people import number_ids, refuse_blanks, refuse_near_spellings
from faceuq.pairs.protocols import infer_people
from faceuq.records import Array, DataSet, Faces, Pairs

from .base import FaceDataModule
from .failed_scores import without_code
from .pairs import identify, index_pairs, refuse_contradictions

_TABLE = Schema(
    "score file",
    named=[("score", "mated"), ("distance", "mated"), ("score", *PEOPLE), ("distance", *PEOPLE)],
    plain=[  # bob's
        ("mated", "score"),
        (*PEOPLE, "probe_label", "score"),
        (PEOPLE[0], "model_label", PEOPLE[1], "probe_label", "score"),
    ],
    aliases=SCORE | DISTANCE | MATED | PAIR_FILES | PAIR_PEOPLE,
    free="score",
)
_ONE_CLASS = Schema(
    "score file", named=[("score",), ("distance",)], plain=[(ANY, "score")], aliases=SCORE | DISTANCE, free="score"
)
_LAST_COLUMN = -1

_REFERENCE = 0
_PROBE = 1
_SIDES = {**dict.fromkeys(("reference", "ref", "1", "a"), _REFERENCE), **dict.fromkeys(("probe", "2", "b"), _PROBE)}
_WORD_OR_NUMBER = re.compile(r"[^\W\d_]+|\d+")


class _Ids(NamedTuple):
    """The ids that a table gives for the two sides of each pair, which may be people's or faces'."""

    numbers: Array  # (n, 2) rows of `names`
    names: pa.Array

    def are_equal(self) -> Array:
        """For each pair, whether both sides have the same id."""
        return self.numbers[:, _REFERENCE] == self.numbers[:, _PROBE]


def _bare(scores: Array, mated: Array) -> DataSet:
    """A data set with a face of its own for each side of each pair, since a file need not say which are the same."""
    index = np.arange(2 * len(scores), dtype=np.int32).reshape(-1, 2)
    return DataSet(Faces(pa.nulls(index.size, pa.large_string())), Pairs(index, mated), scores=scores)


def _quality_heading(column: str) -> tuple[str, list[int]]:
    """The name of the quality in a column such as `ofiq_quality_1`, and the sides of the pair that it is for."""
    words = _WORD_OR_NUMBER.findall(column)
    if words[0] in _SIDES:
        sides = [_SIDES[words.pop(0)]]
    elif words[-1] in _SIDES:
        sides = [_SIDES[words.pop()]]
    else:
        sides = [_REFERENCE, _PROBE]
    name = "_".join(word for word in words if word != "quality")
    return name or "quality", sides


def _qualities(table: Table) -> dict[str, Array]:
    """Each face's values in the columns with `quality` in their name: one for the pair, or one for each side."""
    found: dict[str, dict[int, Array]] = {}
    for column in table.names:
        if "quality" in column:
            name, sides = _quality_heading(column)
            values = table.numbers(column, optional=True)
            for side in sides:
                found.setdefault(name, {})[side] = values
    qualities = {}
    for name, by_side in found.items():
        # A quality that is given for one side alone stands for both.
        reference = by_side[_REFERENCE] if _REFERENCE in by_side else by_side[_PROBE]
        probe = by_side.get(_PROBE, reference)
        qualities[name] = np.stack([reference, probe], axis=1).ravel()
    return qualities


def _attributes(table: Table, groups: Sequence[str]) -> dict[str, pa.Array]:
    """Each face's values in these columns, and in `group` if there is one. Both faces of a pair have its row's."""
    columns = list(groups)
    if "group" in table:
        columns.append("group")
    if not columns:
        return {}
    row_of_face = np.repeat(np.arange(len(table)), 2)
    return {name: table.text(name, optional=True).take(row_of_face) for name in dict.fromkeys(columns)}


def _values(table: Table) -> Array:
    """The scores, or else the distances. A gap is a failure to acquire, and gives NaN."""
    return table.numbers("score" if "score" in table else "distance", optional=True)


def _ids(table: Table) -> _Ids | None:
    """The ids of the two sides, if the table has both."""
    if not all(column in table for column in PEOPLE):
        return None
    numbers, names = number_ids(pa.concat_arrays([table.text(column) for column in PEOPLE]))
    refuse_blanks(numbers, names, table.path)
    return _Ids(np.ascontiguousarray(numbers.reshape(2, -1).T), names)


def _labels(table: Table, ids: _Ids | None) -> Array:
    """Which pairs are mated: as the table says, or else those with the same id on both sides."""
    if ids is None or "mated" in table:
        return table.labels("mated")
    refuse_near_spellings(ids.names, table.path)
    return ids.are_equal()


def _with_files(faces: Faces, table: Table, mated: Array) -> Faces:
    """The faces under the table's file names, and with the people that those names and the labels show."""
    index, names = index_pairs(table.paths("reference"), table.paths("probe"))
    refuse_contradictions(table, index, mated)
    file_of_face = index.ravel()
    named = identify(Faces(names), Pairs(index, mated)).take(file_of_face)
    shared_names = pa.DictionaryArray.from_arrays(file_of_face, names)
    return replace(faces, names=shared_names, person=named.person, people=named.people)


def _with_ids(faces: Faces, table: Table, ids: _Ids, mated: Array) -> Faces:
    """The faces with their people. The ids are people's if most mated pairs share one, and otherwise faces'."""
    same = ids.are_equal()
    most_mated_share_one = same[mated].sum() > (~same[mated]).sum()
    if most_mated_share_one or np.array_equal(same, mated):
        if "mated" in table:
            table.check(same == mated, "mated", "which contradicts the two people in this row. Correct one of them.")
        return replace(faces, person=ids.numbers.ravel(), people=ids.names)
    if faces.person is not None:
        return faces
    refuse_contradictions(table, ids.numbers, mated)
    person_of_id = infer_people(len(ids.names), Pairs(ids.numbers, mated))
    return replace(faces, person=person_of_id[ids.numbers.ravel()])


def _from_table(table: Table, groups: Sequence[str]) -> DataSet:
    """The scores in a table of pairs, with all that it says about their faces."""
    ids = _ids(table)
    mated = _labels(table, ids)
    dataset = _bare(_values(table), mated)
    faces = replace(dataset.faces, attributes=_attributes(table, groups), qualities=_qualities(table))
    if "reference" in table and "probe" in table:
        faces = _with_files(faces, table, mated)
    if ids is not None:
        faces = _with_ids(faces, table, ids, mated)
    return replace(dataset, faces=faces, distances="score" not in table)


def _read_table(path: StrPath) -> Table:
    """A table of scores. Without a header, bob's order holds, unless the last column cannot be the score."""
    table = read_table(path, _TABLE)
    if table.has_header or not table.holds_labels("score"):
        return table
    if "mated" not in table:
        raise FaceuqError(
            f"{table.path} has no header, and its last column holds labels where bob's formats have the score. Add a"
            " header that names the columns `score` and `mated`."
        )
    if not table.holds_labels("mated"):
        return replace(table, names=["score", "mated"])
    return table


def _from_histogram(table: Table) -> Array:
    """The scores in pyeer's histogram, whose row k counts the pairs that have the score k."""
    counts = table.integers(_LAST_COLUMN)
    table.check(counts >= 0, _LAST_COLUMN, "but a histogram holds counts.")
    limits.check_pairs(int(counts.sum(dtype=np.float64)), "Is this file a histogram?")
    return np.repeat(np.arange(len(counts), dtype=np.float64), counts)


def _from_pyeer(mated_path: StrPath, non_mated_path: StrPath, histogram: bool) -> DataSet:
    """The scores in a file for each class. The non-mated ones may be a `histogram`."""
    mated = read_table(mated_path, _ONE_CLASS)
    non_mated = read_table(non_mated_path, _ONE_CLASS)
    non_mated_scores = _from_histogram(non_mated) if histogram else _values(non_mated)
    scores = np.concatenate([_values(mated), non_mated_scores])
    is_mated = np.arange(len(scores)) < len(mated)
    return replace(_bare(scores, is_mated), distances="score" not in mated)


class Scores(FaceDataModule):
    """Scores that another system gave, or with `distances` its distances.

    With `non_mated`, `path` holds the mated scores alone, as pyeer keeps them. `failed` is the number that stands for a
    failure to acquire, and `groups` names the columns that divide the pairs into groups.
    """

    def __init__(
        self,
        path: StrPath,
        non_mated: StrPath | None = None,
        histogram: bool = False,
        distances: bool = False,
        failed: float | str | None = None,
        groups: Sequence[str] = (),
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.path = path
        self.non_mated = non_mated
        self.histogram = histogram
        self.distances = distances
        self.failed = failed
        if isinstance(groups, str):
            groups = [groups]
        self.groups = [column_name(name) for name in groups]

    def read(self) -> DataSet:
        """The pairs and their scores. Distances are negated, so that higher always means more alike."""
        if self.non_mated:
            dataset = _from_pyeer(self.path, self.non_mated, histogram=self.histogram)
        else:
            dataset = _from_table(_read_table(self.path), self.groups)
        if self.distances:
            dataset = replace(dataset, distances=True)
        dataset = without_code(dataset, self.failed)
        assert dataset.scores is not None
        if dataset.distances:
            return replace(dataset, scores=-dataset.scores)
        return dataset
