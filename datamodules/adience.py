"""Adience, under the protocol of Huber et al.: all mated pairs and random impostors."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from faceuq.errors import StrPath
from faceuq.imaging.folders import ImageFolder
from faceuq.io.headers import Schema
from faceuq.io.tables import read_table
from faceuq.records import DataSet, Faces

from .base import FaceDataModule
from .layouts import data_folder, find_file, find_optional, in_folders

_FOLDS = 5
_LIST_FOLDERS = ("", "folds/", "Folds/original_txt_files/")
_FOLD_LIST = Schema("fold list", named=[("user_id", "original_image", "face_id", "age", "gender")])
_AGE_GROUPS = ((0, 2), (4, 6), (8, 13), (15, 20), (25, 32), (38, 43), (48, 53), (60, 100))
_UNKNOWN_GENDER = "u"


class _Labels(NamedTuple):
    """What the lists say about one face."""

    person: str
    age: str
    gender: str


def _age_group(text: str) -> str:
    """The published group nearest to an age in free text, such as `(25, 32)` or `35`. Empty for `None`."""
    ages = [int(number) for number in re.findall(r"\d+", text)]
    if not ages:
        return ""
    age = sum(ages) / len(ages)

    def years_outside(group: tuple[int, int]) -> float:
        youngest, oldest = group
        return max(youngest - age, age - oldest)

    youngest, oldest = min(_AGE_GROUPS, key=years_outside)
    return f"{youngest}-{oldest}"


def _read_fold(file: Path, prefix: str) -> Iterator[tuple[str, _Labels]]:
    """The file name and the labels of each face in one fold. The names of the images start with `prefix`."""
    table = read_table(file, _FOLD_LIST)
    users = table.text("user_id").to_pylist()
    images = table.text("original_image").to_pylist()
    people = table.text("face_id").to_pylist()
    ages = table.text("age", optional=True).to_pylist()
    genders = table.text("gender", optional=True).to_pylist()
    for user, image, person, age, gender in zip(users, images, people, ages, genders, strict=True):
        labels = _Labels(person, _age_group(age), gender.lower().replace(_UNKNOWN_GENDER, ""))
        yield f"{user}/{prefix}.{person}.{image}", labels


class Adience(FaceDataModule):
    """Adience's five folds, in which a person is a `face_id`.

    The boxes in the lists refer to other images, so faces are detected.
    """

    published = True

    def __init__(self, root: StrPath, **options: Any) -> None:
        super().__init__(**options)
        self.root = root

    def read(self) -> DataSet:
        """The faces of all folds with their age group and gender, from `aligned/` or else from `faces/`."""
        root = data_folder(self.root)
        folder = find_optional(root, ["aligned"])
        prefix = "landmark_aligned_face"
        if folder is None:
            folder = root / "faces"
            prefix = "coarse_tilt_aligned_face"

        labelled: dict[str, _Labels] = {}
        for fold in range(_FOLDS):
            file = find_file(root, in_folders(_LIST_FOLDERS, f"fold_{fold}_data.txt"))
            for name, labels in _read_fold(file, prefix):
                labelled.setdefault(name, labels)

        rows = labelled.values()
        attributes = {"age": pa.array([row.age for row in rows]), "gender": pa.array([row.gender for row in rows])}
        faces = Faces(pa.array(list(labelled)), ImageFolder.at(folder), attributes=attributes)
        return DataSet(faces.with_people([row.person for row in rows]))
