"""VGGFace2, with its lists, metadata, boxes and landmarks."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from faceuq.errors import FaceuqError, StrPath, check_choice
from faceuq.imaging.folders import ImageFolder
from faceuq.io.lines import line_error, read_lines
from faceuq.io.text import read_text
from faceuq.pairs.people import folder_levels
from faceuq.records import DataSet, Faces

from .base import FaceDataModule
from .folders import read_folders
from .index_cache import cached_faces
from .layouts import data_folder, find_file, find_optional, in_folders
from .locations import read_locations

_LIST_FOLDERS = ("", "bb_landmark/", "meta/", "meta/bb_landmark/", "data/")
_NAME = r'[^\s,;"/\\]+'  # of one folder or file
_IMAGE = re.compile(rf'(?P<person>{_NAME})[/\\](?P<file>{_NAME}\.\w+)[\s,;"]*$')
_GENDERS = ("m", "f")


@dataclass(frozen=True)
class _Files:
    """The parts of one split, of which only the images must be there."""

    images: Path
    listing: Path | None
    identities: Path | None
    locations: list[Path]  # of boxes, of landmarks, or of both

    def inputs(self) -> list[Path]:
        """The files and folders that change whenever the table of faces would."""
        # Without a list, a person's folder changes whenever an image is added to it or removed.
        inputs = [self.listing] if self.listing else [self.images, *sorted(self.images.iterdir())]
        if self.identities:
            inputs.append(self.identities)
        return inputs + self.locations

    def read_faces(self) -> Faces:
        """The faces with their people, and with the boxes, landmarks and genders that there are files for."""
        names = _read_list(self.listing) if self.listing else read_folders(self.images).faces.names
        faces = Faces(names).with_people(folder_levels(names)[0])
        for file in self.locations:
            faces = read_locations(faces.names, file).added_to(faces)
        if self.identities and faces.people is not None:
            genders = _read_genders(self.identities)
            gender_of_person = pa.array([genders.get(name, "") for name in faces.people.to_pylist()])
            faces = replace(faces, attributes={"gender": gender_of_person.take(faces.person)})
        return faces


def _find_files(root: Path, split: str) -> _Files:
    def find_list(name: str) -> Path | None:
        return find_optional(root, in_folders(_LIST_FOLDERS, name))

    boxes = find_list(f"loose_bb_{split}.csv")
    landmarks = find_list(f"loose_landmark_{split}.csv")
    return _Files(
        images=find_file(root, (split, f"data/{split}", f"vggface2_{split}/{split}")),
        listing=find_list(f"{split}_list.txt"),
        identities=find_list("identity_meta.csv"),
        locations=[file for file in (boxes, landmarks) if file is not None],
    )


def _read_list(path: Path) -> pa.Array:
    """The names in a list whose rows are `n000002/0001_01.jpg`, with or without the split's folder in front."""
    names = []
    for line in read_lines(read_text(path)):
        found = _IMAGE.search(line.text)
        if found:
            names.append(f"{found['person']}/{found['file']}")
        elif names:  # before the first image, it is a heading
            raise line_error(path, line.number, f"person/image.jpg is expected, not {line.quoted}.")
    if not names:
        raise FaceuqError(f"{path} lists no images.")
    return pc.unique(pa.array(names, pa.large_string()))


def _read_genders(path: Path) -> dict[str, str]:
    """The gender for each person's id. Names hold commas and stray quotes, so only the ends of a row are trusted."""
    genders = {}
    for line in read_lines(read_text(path)):
        cells = [cell.strip(' "') for cell in re.split("[,;\t]", line.text)]
        fields = [cell for cell in cells if cell]
        gender = fields[-1].lower() if fields else ""
        if gender in _GENDERS:
            for person in fields[:2]:  # the id comes first, or second after a row number
                genders[person] = gender
    return genders


class VGGFace2(FaceDataModule):
    """The VGGFace2 training set. `split` is `train` or `test`."""

    published = True

    def __init__(self, root: StrPath, split: str = "train", **options: Any) -> None:
        super().__init__(**options)
        check_choice("data.split", split, ("train", "test"))
        self.root = root
        self.part = split

    def read(self) -> DataSet:
        """The split's faces, from an index that is built on the first run."""
        files = _find_files(data_folder(self.root), self.part)
        return DataSet(cached_faces(files.inputs(), ImageFolder.at(files.images), build=files.read_faces))
