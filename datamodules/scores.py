"""Scores with no images: a table, bob's formats, or pyeer's."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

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
_ONE_CLASS = Schema("score file", [("score",), ("distance",)], [(ANY, "score")], SCORE | DISTANCE, free="score")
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


def _values(table: Table) -> Array:
    return table.numbers("score" if "score" in table else "distance", optional=True)


def _ids(table: Table) -> tuple[Array, pa.Array]:
    """(n, 2) numbers for the ids of the two sides, and the ids that they stand for."""
    numbers, ids = number_ids(pa.concat_arrays([table.text(column) for column in PEOPLE]))
    refuse_blanks(numbers, ids, table.path)
    return np.ascontiguousarray(numbers.reshape(2, -1).T), ids


def _with_ids(faces: Faces, table: Table, index: Array, ids: pa.Array, mated: Array) -> Faces:
    """The ids are people's if most mated pairs share one, and otherwise they are the faces' own."""
    same = index[:, 0] == index[:, 1]
    if same[mated].sum() > (~same[mated]).sum() or np.array_equal(same, mated):
        if "mated" in table:
            table.check(same == mated, "mated", "which contradicts the two people in this row. Correct one of them.")
        return replace(faces, person=index.ravel(), people=ids)
    if faces.person is not None:
        return faces
    refuse_contradictions(table, index, mated)
    return replace(faces, person=infer_people(len(ids), Pairs(index, mated))[index.ravel()])


def _from_table(table: Table, groups: Sequence[str]) -> DataSet:
    ids = _ids(table) if all(column in table for column in PEOPLE) else None
    if ids is None or "mated" in table:
        mated = table.labels("mated")
    else:
        refuse_near_spellings(ids[1], table.path)
        mated = ids[0][:, 0] == ids[0][:, 1]
    dataset = _bare(_values(table), mated)
    twice = np.repeat(np.arange(len(table)), 2)
    grouping = dict.fromkeys([*groups, "group"] if "group" in table else groups)
    attributes = {name: table.text(name, optional=True).take(twice) for name in grouping}
    faces = replace(dataset.faces, qualities=_qualities(table), attributes=attributes)
    if "reference" in table and "probe" in table:
        index, names = index_pairs(table.paths("reference"), table.paths("probe"))
        refuse_contradictions(table, index, mated)
        named = identify(Faces(names), Pairs(index, mated)).take(index.ravel())
        faces = replace(
            faces, names=pa.DictionaryArray.from_arrays(index.ravel(), names), person=named.person, people=named.people
        )
    if ids is not None:
        faces = _with_ids(faces, table, *ids, mated)
    return replace(dataset, faces=faces, distances="score" not in table)


def _read_table(path: StrPath) -> Table:
    """Without a header, bob's order holds, unless the last column cannot be the score."""
    table = read_table(path, _TABLE)
    if table.has_header or not table.holds_labels("score"):
        return table
    if "mated" not in table:
        raise FaceuqError(
            f"{table.path} has no header, and its last column holds labels where bob's formats have the score. Add a"
            " header that names the columns `score` and `mated`."
        )
    if not table.holds_labels("mated"):
        table.names.reverse()
    return table


def _from_pyeer(mated_path: StrPath, non_mated_path: StrPath, histogram: bool) -> DataSet:
    mated, non_mated = read_table(mated_path, _ONE_CLASS), read_table(non_mated_path, _ONE_CLASS)
    if histogram:
        counts = non_mated.integers(-1)
        non_mated.check(counts >= 0, -1, "but a histogram holds counts.")
        limits.check_pairs(int(counts.sum(dtype=np.float64)), "Is this file a histogram?")
        others = np.repeat(np.arange(len(counts), dtype=np.float64), counts)
    else:
        others = _values(non_mated)
    scores = np.concatenate([_values(mated), others])
    return replace(_bare(scores, np.arange(len(scores)) < len(mated)), distances="score" not in mated)


class Scores(FaceDataModule):
    """With `non_mated`, `path` holds the mated scores alone, as pyeer keeps them."""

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
        self.path, self.non_mated, self.histogram = path, non_mated, histogram
        self.distances, self.failed = distances, failed
        self.groups = [column_name(name) for name in ([groups] if isinstance(groups, str) else groups)]

    def read(self) -> DataSet:
        if self.non_mated:
            dataset = _from_pyeer(self.path, self.non_mated, self.histogram)
        else:
            dataset = _from_table(_read_table(self.path), self.groups)
        dataset = without_code(replace(dataset, distances=self.distances or dataset.distances), self.failed)
        assert dataset.scores is not None
        return replace(dataset, scores=-dataset.scores) if dataset.distances else dataset
