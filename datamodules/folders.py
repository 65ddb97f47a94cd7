"""A folder per person."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from faceuq.errors import FaceuqError, StrPath, existing_folder
from faceuq.imaging.folders import ImageFolder
from faceuq.records import DataSet, Faces

from .base import FaceDataModule


def read_folders(root: Path) -> DataSet:
    """Every image that is in a folder below `root`."""
    source = ImageFolder.at(root)
    found, others = source.scan()
    names = [name for name in found if "/" in name]
    if not names:
        problem = (
            "has images, but not in a folder per person. Sort them so, or use data=pairs"
            if found
            else "holds no images"
        )
        raise FaceuqError(f"{root} {problem}.")
    faces = Faces(pa.array(names, pa.large_string()), source)
    skipped = {
        "files without an image's extension": others,
        "images outside any person's folder": len(found) - len(names),
    }
    notes = tuple(f"{count:,} {what} were left out." for what, count in skipped.items() if count)
    return DataSet(faces, by_folder=True, notes=notes)


class Folders(FaceDataModule):
    def __init__(self, root: StrPath, **options: Any) -> None:
        super().__init__(**options)
        self.root = root

    def read(self) -> DataSet:
        return read_folders(existing_folder(self.root, "data folder"))
