"""VGGFace2, with its lists, metadata, boxes and landmarks."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from faceuq.errors import FaceuqError, StrPath, check_choice, existing_folder
from faceuq.imaging.folders import ImageFolder
from faceuq.io.lines import line_error, read_lines
from faceuq.io.text import read_text
from faceuq.pairs.people import folder_levels
from faceuq.records import DataSet, Faces

from .base import FaceDataModule
from .folders import read_folders
from .index_cache import cached_faces
from .layouts import find_file, find_optional
from .locations import read_locations

_IMAGE = re.compile(r"([^\s,;\"/\\]+)[/\\]([^\s,;\"/\\]+\.\w+)[\s,;\"]*$")


def _read_list(path: Path) -> pa.Array:
    """Rows are `n000002/0001_01.jpg`, with or without the split's folder in front."""
    names = []
    for line in read_lines(read_text(path)):
        if found := _IMAGE.search(line.text):
            names.append(f"{found[1]}/{found[2]}")
        elif names:
            raise line_error(path, line.number, f"person/image.jpg is expected, not {line.text[:80]!r}.")
    if not names:
        raise FaceuqError(f"{path} lists no images.")
    return pc.unique(pa.array(names, pa.large_string()))


def _read_genders(path: Path) -> dict[str, str]:
    """Names hold commas and stray quotes, so only the ends of a row can be trusted."""
    rows = (
        [field.strip(' "') for field in re.split("[,;\t]", line.text) if field.strip(' "')]
        for line in read_lines(read_text(path))
    )
    return {person: row[-1].lower() for row in rows if row and row[-1].lower() in ("m", "f") for person in row[:2]}


class VGGFace2(FaceDataModule):
    """`split` is `train` or `test`."""

    published = True

    def __init__(self, root: StrPath, split: str = "train", **options: Any) -> None:
        super().__init__(**options)
        check_choice("data.split", split, ("train", "test"))
        self.root, self.part = root, split

    def read(self) -> DataSet:
        root = existing_folder(self.root, "data folder")
        images = find_file(root, (self.part, f"data/{self.part}", f"vggface2_{self.part}/{self.part}"))
        listing, meta, *locations = (
            find_optional(
                root, (f"{folder}{name}" for folder in ("", "bb_landmark/", "meta/", "meta/bb_landmark/", "data/"))
            )
            for name in (
                f"{self.part}_list.txt",
                "identity_meta.csv",
                f"loose_bb_{self.part}.csv",
                f"loose_landmark_{self.part}.csv",
            )
        )

        def build() -> Faces:
            names = _read_list(listing) if listing else read_folders(images).faces.names
            faces = Faces(names).with_people(folder_levels(names)[0])
            for file in filter(None, locations):
                column, values, _ = read_locations(faces.names, file)
                faces = replace(faces, **{column: values})  # type: ignore[arg-type]
            if meta and faces.people is not None:
                genders = _read_genders(meta)
                faces = replace(
                    faces,
                    attributes={
                        "gender": pa.array([genders.get(name, "") for name in faces.people.to_pylist()]).take(
                            faces.person
                        )
                    },
                )
            return faces

        # Without a list, a person's folder changes whenever an image is added to it or removed.
        inputs = [*([listing] if listing else [images, *sorted(images.iterdir())]), *filter(None, [meta, *locations])]
        return DataSet(cached_faces(inputs, ImageFolder.at(images), build))
