"""LFW, and the benchmarks that reuse its people: XQLFW, CALFW and CPLFW."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from faceuq.errors import StrPath, check_choice, user_path
from faceuq.imaging.folders import ImageFolder
from faceuq.io.headers import Schema
from faceuq.io.tables import read_table
from faceuq.io.vocabulary import FILE, MATED, PERSON, meaning
from faceuq.records import Array, DataSet, Faces, Pairs

from .base import FaceDataModule
from .layouts import data_folder, find_file, find_optional, image_folder
from .lfw_download import download
from .lfw_pairs import PairFile, Row, image_name, read_pair_file
from .names import gathered, match
from .pairs import index_pairs

_USUAL_FOLDS = 10
_NO_FOLDS = 0
_ASK_FOR_PAIRS = "Pass data.pairs=FILE."
_XQLFW_QUALITIES = Schema(
    "quality file",
    named=[("person", "number", "score")],
    plain=[("person", "number", "score")],
    aliases=PERSON | meaning("number", ("num", "image", "imagenum")) | {"name": "person"},
    free="score",
)
_TWO_LINE_PAIRS = Schema("pair list", named=[("file", "mated")], plain=[("file", "mated")], aliases=FILE | MATED)


def _fold_count(files: Sequence[PairFile]) -> int:
    """The folds that the first list declares, or the usual ten for a single list that declares nothing."""
    match files[0].declared:
        case [folds, _pairs_per_class]:
            return folds
        case [] if len(files) == 1:
            return _USUAL_FOLDS
    return _NO_FOLDS


def _folds(mated: Array, count: int) -> Array | None:
    """Each pair's fold, or None if the pairs do not divide into `count` folds that are half mated.

    Fold k is the k-th run of each class, wherever the two classes stand in the file.
    """
    per_class = mated.sum()
    if count < 2 or 2 * per_class != len(mated) or per_class % count != 0:
        return None
    place_in_class = np.where(mated, mated.cumsum(), (~mated).cumsum()) - 1
    return place_in_class // (per_class // count)


def _person(file: str) -> str:
    """The person in a file name such as `Ada_Lovelace_0001.jpg`."""
    person, _, _ = Path(file).name.rpartition("_")
    return person


def _benchmark(root: Path, folders: Sequence[str], rows: Sequence[Row], folds: int) -> DataSet:
    """The data set of these pairs, whose images are in `root` or in one of its `folders`."""
    references = pa.array([row.reference for row in rows])
    probes = pa.array([row.probe for row in rows])
    mated = np.array([row.mated for row in rows])
    index, names = index_pairs(references, probes)
    faces = Faces(names, ImageFolder.at(image_folder(root, folders, names)))
    people = [_person(name) for name in names.to_pylist()]
    return DataSet(faces.with_people(people), Pairs(index, mated, _folds(mated, folds)), official=True)


class LFW(FaceDataModule):
    """Labeled Faces in the Wild, which is downloaded if there is no `root`.

    `pairs` is `pairs.txt`, Kaggle's `pairs.csv`, or a list of files such as its match and mismatch tables.
    """

    published = True
    pair_files: Sequence[str] = ("pairs.txt", "pairs.csv", "../pairs.txt")
    folders: Sequence[str] = (
        "lfw",
        "images/lfw",
        "lfw_funneled",
        "lfw-deepfunneled",
        "lfw-deepfunneled/lfw-deepfunneled",
    )

    def __init__(
        self, root: StrPath | None = None, pairs: StrPath | list[StrPath] | None = None, **options: Any
    ) -> None:
        super().__init__(**options)
        self.root = root
        self.pairs = pairs

    def read(self) -> DataSet:
        """The listed pairs with their folds, and the faces that they name."""
        root = data_folder(self.root) if self.root else download()
        given = self.pairs or find_file(root, self.pair_files, _ASK_FOR_PAIRS)
        paths = given if isinstance(given, list) else [given]
        files = [read_pair_file(path) for path in paths]
        rows = []
        for file in files:
            rows += file.rows
        return _benchmark(root, self.folders, rows, _fold_count(files))


class XQLFW(LFW):
    """Cross-Quality LFW, in which many images are degraded.

    `protocol` is `official`, or `huber` for all mated pairs and random impostors among all its images.
    """

    pair_files = ("xqlfw_pairs.txt", "../xqlfw_pairs.txt")
    folders = ("xqlfw_aligned_112", "lfw_original_imgs_min_qual0.85variant11")

    def __init__(self, root: StrPath, protocol: str = "official", **options: Any) -> None:
        super().__init__(root, **options)
        check_choice("data.protocol", protocol, ("official", "huber"))
        self.protocol = protocol
        self._root = user_path(root)

    def read(self) -> DataSet:
        """The protocol's faces, with the authors' quality scores if their file is there."""
        dataset = super().read()
        if self.protocol == "huber":
            dataset = DataSet(_all_in_the_folder(dataset.faces), by_folder=True)
        scores = find_optional(self._root, ("xqlfw_scores.txt", "../xqlfw_scores.txt"))
        if scores is None:
            return dataset
        qualities = {"xqlfw_quality": _read_qualities(scores, dataset.faces.names)}
        return replace(dataset, faces=replace(dataset.faces, qualities=qualities))


def _all_in_the_folder(listed: Faces) -> Faces:
    """Every image in a person's folder beside the listed faces. If there is none, the listed ones stay."""
    assert isinstance(listed.source, ImageFolder)
    images, _ = listed.source.scan()
    names = [name for name in images if name.count("/") == 1]
    if not names:
        names = listed.names.to_pylist()
    return Faces(pa.array(names), listed.source)


def _read_qualities(file: Path, names: pa.Array) -> Array:
    """The score in XQLFW's file for each of these names, or NaN."""
    table = read_table(file, _XQLFW_QUALITIES)
    people = table.text("person").to_pylist()
    numbers = table.integers("number")
    listed = pa.array([image_name(person, number) for person, number in zip(people, numbers, strict=True)])
    values = table.numbers("score")
    return gathered(values, match(names, listed, values, file))


class CrossLFW(FaceDataModule):
    """CALFW and CPLFW. Their lists have two lines for each pair, each a file and a label that is 0 for non-mated."""

    published = True
    folders = ("aligned images", "images", "images&landmarks/images&landmarks/images")

    def __init__(self, root: StrPath, pairs: StrPath | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.root = root
        self.pairs = pairs

    def read(self) -> DataSet:
        """The listed pairs in ten folds, and the faces that they name."""
        root = data_folder(self.root)
        file = self.pairs or find_file(root, ("pairs_CALFW.txt", "pairs_CPLFW.txt"), _ASK_FOR_PAIRS)
        table = read_table(file, _TWO_LINE_PAIRS)
        names = table.paths("file").to_pylist()
        mated = table.integers("mated") != 0
        if len(table) % 2 == 1:
            raise table.error(len(table) - 1, "this line has no partner. Each pair takes two lines.")
        table.check(mated == np.repeat(mated[::2], 2), "mated", "which contradicts the other line of its pair.")
        rows = [Row(names[line], names[line + 1], mated[line]) for line in range(0, len(table), 2)]
        return _benchmark(root, self.folders, rows, _USUAL_FOLDS)
