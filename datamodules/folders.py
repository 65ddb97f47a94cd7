"""A folder per person."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from faceuq.errors import FaceuqError, StrPath
from faceuq.imaging.folders import ImageFolder
from faceuq.records import DataSet, Faces

from .base import FaceDataModule
from .layouts import data_folder


def read_folders(root: Path) -> DataSet:
    """Every image that is in a folder below `root`, with a note of the files that are left out."""
    source = ImageFolder.at(root)
    images, other_files = source.scan()
    if not images:
        raise FaceuqError(f"{root} holds no images.")
    names = [name for name in images if "/" in name]
    if not names:
        raise FaceuqError(f"{root} has images, but not in a folder per person. Sort them so, or use data=pairs.")
    notes = []
    if other_files:
        notes.append(f"{other_files:,} files without an image's extension were left out.")
    loose_images = len(images) - len(names)
    if loose_images:
        notes.append(f"{loose_images:,} images outside any person's folder were left out.")
    faces = Faces(pa.array(names, pa.large_string()), source)
    return DataSet(faces, by_folder=True, notes=tuple(notes))


class Folders(FaceDataModule):
    """Images in a folder for each person, below `root`."""

    def __init__(self, root: StrPath, protocol: str = "pairs", **options: Any) -> None:
        super().__init__(**options)
        self._choose_protocol(protocol)
        self.root = root

    def read(self) -> DataSet:
        """All the images. The folders in their names will say who is who."""
        return read_folders(data_folder(self.root))
