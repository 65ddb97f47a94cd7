"""Adience, under the protocol of Huber et al.: all mated pairs and random impostors."""

import re
from typing import Any

import pyarrow as pa

from faceuq.errors import StrPath, existing_folder
from faceuq.imaging.folders import ImageFolder
from faceuq.io.headers import Schema
from faceuq.io.tables import read_table
from faceuq.records import DataSet, Faces

from .base import FaceDataModule
from .layouts import find_file, find_optional

_AGE_GROUPS = ((0, 2), (4, 6), (8, 13), (15, 20), (25, 32), (38, 43), (48, 53), (60, 100))


def _age_group(text: str) -> str:
    """Ages are free text, such as `(25, 32)`, `35` or `None`. Each goes to the nearest published group."""
    ages = [int(number) for number in re.findall(r"\d+", text)]
    if not ages:
        return ""
    age = sum(ages) / len(ages)
    return "{}-{}".format(*min(_AGE_GROUPS, key=lambda group: max(group[0] - age, age - group[1])))


class Adience(FaceDataModule):
    """A person is a `face_id`. The boxes in the lists refer to other images, so faces are detected."""

    published = True

    def __init__(self, root: StrPath, **options: Any) -> None:
        super().__init__(**options)
        self.root = root

    def read(self) -> DataSet:
        root = existing_folder(self.root, "data folder")
        aligned = find_optional(root, ["aligned"])
        prefix = "landmark_aligned_face" if aligned else "coarse_tilt_aligned_face"
        columns = ("user_id", "original_image", "face_id", "age", "gender")
        rows: dict[str, tuple[str, str, str]] = {}
        for fold in range(5):
            file = find_file(
                root, (f"{folder}fold_{fold}_data.txt" for folder in ("", "folds/", "Folds/original_txt_files/"))
            )
            table = read_table(file, Schema("fold list", [columns]))
            values = (table.text(name, optional=name in ("age", "gender")).to_pylist() for name in columns)
            for user, image, person, age, gender in zip(*values, strict=True):
                rows.setdefault(
                    f"{user}/{prefix}.{person}.{image}", (person, _age_group(age), gender.lower().replace("u", ""))
                )
        people, ages, genders = zip(*rows.values(), strict=True)
        attributes = {"age": pa.array(ages), "gender": pa.array(genders)}
        return DataSet(
            Faces(pa.array(list(rows)), ImageFolder.at(aligned or root / "faces"), attributes=attributes).with_people(
                people
            )
        )
