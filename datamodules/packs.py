"""InsightFace's verification packs, such as `lfw.bin` and `agedb_30.bin`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa

from faceuq.errors import FaceuqError, StrPath, existing_file
from faceuq.io.hashing import file_stamp
from faceuq.io.pickles import load_pickle
from faceuq.pairs.protocols import infer_people
from faceuq.records import DataSet, Faces, Pairs

from .base import FaceDataModule


@dataclass(frozen=True)
class _Images:
    location: str
    images: list[bytes]

    def read(self, name: str) -> bytes:
        return self.images[int(name)]

    def stamps(self, names: Sequence[str]) -> Iterator[str]:
        return repeat(file_stamp(self.location), len(names))


class VerificationPack(FaceDataModule):
    """Ten contiguous folds, with mirroring. An image that the pack repeats is embedded once."""

    published = True

    def __init__(self, path: StrPath, **options: Any) -> None:
        super().__init__(**options)
        self.path = path

    def read(self) -> DataSet:
        file = existing_file(self.path, "verification pack")
        match load_pickle(file):
            case [list(items), list() | np.ndarray() as labels] if (
                all(isinstance(item, bytes | np.ndarray) for item in items)
                and all(
                    isinstance(label, int | np.generic) and label in (0, 1)
                    for label in np.atleast_1d(np.array(labels, dtype=object))
                )
                and len(items) == 2 * np.size(labels) > 0
            ):
                mated = np.array(labels, dtype=bool)
            case _:
                raise FaceuqError(
                    f"{file} is not a verification pack: a list of 2n encoded images, and a list of n labels."
                )
        rows: dict[bytes, int] = {}
        index = np.array(
            [rows.setdefault(item if isinstance(item, bytes) else item.tobytes(), len(rows)) for item in items],
            np.int32,
        )
        sizes = len(mated) // 10 + (np.arange(10) < len(mated) % 10)
        pairs = Pairs(index.reshape(-1, 2), mated, np.repeat(np.arange(10), sizes))
        names = pa.array(np.arange(len(rows)).astype(str))
        faces = Faces(names, _Images(str(file.resolve()), list(rows)), infer_people(len(rows), pairs), aligned=True)
        return DataSet(faces, pairs, mirror=True, official=True)
