"""LFW, and the benchmarks that reuse its people: XQLFW, CALFW and CPLFW."""

import re
import tarfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from faceuq.errors import FaceuqError, StrPath, check_choice, existing_file, existing_folder, user_path
from faceuq.imaging.folders import ImageFolder
from faceuq.io.atomic import atomic
from faceuq.io.cache_folder import cache_folder
from faceuq.io.headers import Schema, split_headings
from faceuq.io.lines import counts_up, find_separator, first_lines, line_error, read_lines
from faceuq.io.tables import read_table
from faceuq.io.text import read_text
from faceuq.io.vocabulary import FILE, MATED, PERSON, meaning
from faceuq.records import Array, DataSet, Faces, Pairs

from .base import FaceDataModule
from .layouts import find_file, find_optional, image_folder
from .names import gathered, match
from .pairs import index_pairs

ARCHIVE = (
    "https://ndownloader.figshare.com/files/5976018",
    "055f7d9c632d7370e6fb4afc7468d40f970c34a80d4c6f50ffec63f5a8d536c0",
)
PAIRS = (
    "https://ndownloader.figshare.com/files/5976006",
    "ea42330c62c92989f9d7c03237ed5d591365e89b3e649747777b70e692dc1592",
)
_WHOLE_NUMBER = re.compile(r"[0-9]{1,9}([.,]0+)?")
_QUALITIES = Schema(
    "quality file",
    named=[("person", "number", "score")],
    plain=[("person", "number", "score")],
    aliases=PERSON | meaning("number", ("num", "image", "imagenum")) | {"name": "person"},
    free="score",
)
_LINES = Schema("pair list", [("file", "mated")], [("file", "mated")], FILE | MATED)

Row = tuple[str, str, bool]


def _file(person: str, number: str | int) -> str:
    return f"{person}/{person}_{int(re.split('[.,]', str(number))[0]):04d}.jpg"


def read_rows(path: StrPath) -> tuple[list[Row], list[int]]:
    """Rows of `name i j` (mated) and `name i name j`, and the numbers on the line above them, if there is one."""
    file = existing_file(path, "pair list")
    text = read_text(file)
    separator = find_separator(first_lines(text))
    _, lines = split_headings(file, list(read_lines(text)), separator)  # each row's own form says what it holds
    table = [line.fields(separator) for line in lines]
    if counts_up([fields[0] for fields in table if fields]):
        table = [fields[1:] for fields in table]
    rows: list[Row] = []
    declared: list[int] = []
    for line, fields in zip(lines, table, strict=True):
        match [bool(_WHOLE_NUMBER.fullmatch(field)) for field in fields]:
            case [True] | [True, True] if line is lines[0]:
                declared = [int(re.split("[.,]", field)[0]) for field in fields]
            case [_, True, True]:
                rows.append((_file(fields[0], fields[1]), _file(fields[0], fields[2]), True))
            case [_, True, _, True]:
                rows.append((_file(fields[0], fields[1]), _file(fields[2], fields[3]), False))
            case _:
                raise line_error(
                    file, line.number, f"`name i j` or `name i name j` is expected, not {line.text[:80]!r}."
                )
    expected = 2 * int(np.prod(declared))
    if not rows or (declared and len(rows) != expected):
        raise FaceuqError(
            f"{file} has {len(rows):,} pairs" + (f", but its first line announces {expected:,}." if declared else ".")
        )
    return rows, declared


def _folds(mated: Array, count: int) -> Array | None:
    """Fold k is the k-th run of each class, wherever the two classes stand in the file."""
    if count < 2 or 2 * mated.sum() != len(mated) or mated.sum() % count:
        return None
    return (np.where(mated, mated.cumsum(), (~mated).cumsum()) - 1) // (mated.sum() // count)


def _benchmark(root: Path, folders: Sequence[str], rows: Sequence[Row], folds: int) -> DataSet:
    references, probes, labels = zip(*rows, strict=True)
    index, names = index_pairs(pa.array(references), pa.array(probes))
    files, mated = names.to_pylist(), np.array(labels)
    faces = Faces(names, ImageFolder.at(image_folder(root, folders, files[:20])))
    people = [Path(name).name.rpartition("_")[0] for name in files]
    return DataSet(faces.with_people(people), Pairs(index, mated, _folds(mated, folds)), official=True)


def _unpack(archive: str, folder: Path) -> None:
    """Plain files only, and none outside the folder. Python before 3.11.4 has no filter that does this."""
    with tarfile.open(archive) as tar:
        for member in tar:
            target = folder / member.name
            if not target.resolve().is_relative_to(folder.resolve()):
                raise tarfile.TarError(f"{member.name!r} lies outside the archive's folder")
            if member.isfile() and (content := tar.extractfile(member)):
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content.read())


def download(archive: Sequence[str] = ARCHIVE, pairs: Sequence[str] = PAIRS) -> Path:
    """Each is an address and a SHA-256. Returns a folder with `lfw/` and `pairs.txt`."""
    import pooch

    folder = cache_folder("lfw")
    try:
        pooch.retrieve(*pairs, fname="pairs.txt", path=folder)
        if not (folder / "images").exists():
            file = pooch.retrieve(*archive, fname="lfw.tgz", path=folder)
            with atomic(folder / "images") as partial:
                _unpack(file, partial)
    except (OSError, ValueError, tarfile.TarError) as error:
        raise FaceuqError(
            f"Could not download LFW: {str(error)[:300]}\nFetch it yourself, and pass data.root=DIR."
        ) from error
    return folder


class LFW(FaceDataModule):
    """`pairs` is `pairs.txt`, Kaggle's `pairs.csv`, or a list of files such as its match and mismatch tables."""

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
        self.root, self.pairs = root, pairs

    def read(self) -> DataSet:
        root = existing_folder(self.root, "data folder") if self.root else download()
        given = self.pairs or find_file(root, self.pair_files, "Pass data.pairs=FILE.")
        parts = [read_rows(file) for file in (given if isinstance(given, list) else [given])]
        declared = parts[0][1]
        folds = declared[0] if len(declared) == 2 else 10 if len(parts) == 1 and not declared else 0
        return _benchmark(root, self.folders, [row for rows, _ in parts for row in rows], folds)


class XQLFW(LFW):
    """`protocol` is `official`, or `huber` for all mated pairs and random impostors among all its images."""

    pair_files = ("xqlfw_pairs.txt", "../xqlfw_pairs.txt")
    folders = ("xqlfw_aligned_112", "lfw_original_imgs_min_qual0.85variant11")

    def __init__(self, root: StrPath, protocol: str = "official", **options: Any) -> None:
        super().__init__(root, **options)
        check_choice("data.protocol", protocol, ("official", "huber"))
        self.protocol, self._root = protocol, user_path(root)

    def read(self) -> DataSet:
        dataset = super().read()
        if self.protocol == "huber":
            assert isinstance(dataset.faces.source, ImageFolder)
            names = [
                name for name in dataset.faces.source.scan()[0] if name.count("/") == 1
            ] or dataset.faces.names.to_pylist()
            dataset = DataSet(Faces(pa.array(names), dataset.faces.source), by_folder=True)
        if scores := find_optional(self._root, ("xqlfw_scores.txt", "../xqlfw_scores.txt")):
            table = read_table(scores, _QUALITIES)
            listed = pa.array(map(_file, table.text("person").to_pylist(), table.integers("number")))
            values = table.numbers("score")
            quality = gathered(values, match(dataset.faces.names, listed, values, scores))
            dataset = replace(dataset, faces=replace(dataset.faces, qualities={"xqlfw_quality": quality}))
        return dataset


class CrossLFW(FaceDataModule):
    """CALFW and CPLFW: two lines for each pair, each a file and a label that is 0 for non-mated."""

    published = True
    folders = ("aligned images", "images", "images&landmarks/images&landmarks/images")

    def __init__(self, root: StrPath, pairs: StrPath | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.root, self.pairs = root, pairs

    def read(self) -> DataSet:
        root = existing_folder(self.root, "data folder")
        file = self.pairs or find_file(root, ("pairs_CALFW.txt", "pairs_CPLFW.txt"), "Pass data.pairs=FILE.")
        table = read_table(file, _LINES)
        names, mated = table.paths("file").to_pylist(), table.integers("mated") != 0
        if len(table) % 2:
            raise table.error(len(table) - 1, "this line has no partner. Each pair takes two lines.")
        table.check(mated == np.repeat(mated[::2], 2), "mated", "which contradicts the other line of its pair.")
        return _benchmark(root, self.folders, list(zip(names[::2], names[1::2], mated[::2], strict=True)), 10)
