"""Generated faces, for trying things out where no real ones are at hand."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from faceuq.errors import StrPath, check_choice, check_count, user_path
from faceuq.imaging.decoding import encode_jpeg
from faceuq.io.atomic import atomic
from faceuq.io.cache_folder import cache_folder
from faceuq.records import DataSet

from .base import FaceDataModule
from .drawing import TRAITS, draw_face
from .folders import read_folders

SPLITS = ("train", "calibration", "test")
_VERSION = 1  # of the drawings, in the name of their folder in the cache


def write_faces(folder: Path, split: str, people: int, images: int, size: int) -> None:
    """Draw so many people, and write a folder of JPEG files for each. No person is in two splits."""
    for person in range(people):
        rng = np.random.default_rng([SPLITS.index(split), person])
        traits = rng.random(TRAITS)
        own_folder = folder / f"generated_{split}_{person:04d}"
        own_folder.mkdir(parents=True)
        for number in range(images):
            face = draw_face(traits, rng, size)
            (own_folder / f"{number:02d}.jpg").write_bytes(encode_jpeg(face))


def write_search_example(folder: StrPath, people: int = 10, images: int = 6, size: int = 64) -> None:
    """Draw a folder `people` to enrol, and move half of the first one's images to a folder `probe`."""
    enrolled, probe = user_path(folder) / "people", user_path(folder) / "probe"
    write_faces(enrolled, "test", people, images, size)
    probe.mkdir()
    for file in sorted(min(enrolled.iterdir()).iterdir())[: images // 2]:
        file.rename(probe / file.name)


class Synthetic(FaceDataModule):
    """Drawn faces of `size` pixels, `images` for each of `people`. They are written once, to `root` or the cache."""

    published = True

    def __init__(
        self,
        split: str = "train",
        people: int = 400,
        images: int = 8,
        size: int = 64,
        root: StrPath | None = None,
        protocol: str = "pairs",
        **options: Any,
    ) -> None:
        options.setdefault("crop", {"size": size})
        super().__init__(**options)
        self._choose_protocol(protocol)
        check_choice("data.split", split, SPLITS)
        check_count("data.people", people)
        check_count("data.images", images)
        self.part = split
        self.people = people
        self.images = images
        self.size = size
        self.root = root

    def read(self) -> DataSet:
        """The generated faces, which are drawn now if their folder does not exist."""
        root = user_path(self.root) if self.root else cache_folder(f"synthetic-{_VERSION}")
        folder = root / f"{self.part}-{self.people}x{self.images}-{self.size}px"
        if not folder.exists():
            # Another process may finish the same folder first.
            with suppress(FileExistsError), atomic(folder) as partial:
                write_faces(partial, self.part, self.people, self.images, self.size)
        faces = replace(read_folders(folder).faces, aligned=True)
        note = "These faces are generated drawings. The figures say nothing about real people."
        return DataSet(faces, by_folder=True, notes=(note,))
