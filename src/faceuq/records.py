"""The records that pass between the stages: a data set, and what is measured for its faces."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Array = NDArray[Any]

Transform = Callable[[Array, int], Array]
"""Takes an image and a seed. Its `repr` says everything about it."""


class Status(IntEnum):
    """How a face was acquired, or why it was not."""

    ALREADY_ALIGNED = 0
    RESIZED_AS_ALIGNED = 1
    FROM_LANDMARKS = 2
    FROM_BOX = 3
    DETECTED = 4
    ONE_OF_SEVERAL = 5
    TURNED_UPRIGHT = 6

    UNREADABLE = 16
    TOO_LARGE = 17
    NO_FACE_FOUND = 18
    MISSING_FILE = 19
    UNUSABLE_EMBEDDING = 20

    @property
    def label(self) -> str:
        """As tables and messages show it."""
        return self.name.lower().replace("_", " ")


def is_acquired(status: Any) -> Any:
    """For a number, an array or a tensor."""
    return status < int(Status.UNREADABLE)


class ImageSource(Protocol):
    """Where the images that a table names are kept."""

    @property
    def location(self) -> str: ...

    def read(self, name: str) -> bytes:
        """The encoded image. Raises OSError or UnusableImage."""

    def stamps(self, names: Sequence[str]) -> Iterable[str | None]:
        """For each image, text that changes whenever it does, or None if it is missing."""


def encode(values: pa.Array | Sequence[str] | Array) -> tuple[Array, pa.Array]:
    """A number for each value, in order of first appearance, and the values that the numbers stand for."""
    encoded = (values if isinstance(values, pa.Array) else pa.array(values)).dictionary_encode()
    return np.asarray(encoded.indices), encoded.dictionary.cast(pa.large_string())


@dataclass(frozen=True)
class Faces:
    """One row per face. Columns are Arrow or NumPy arrays, which forked workers share without a copy."""

    names: pa.Array
    source: ImageSource | None = None
    person: Array | None = None  # row numbers of `people`
    people: pa.Array | None = None
    boxes: Array | None = None  # (n, 4): x, y, width, height; NaN where unknown
    landmarks: Array | None = None  # (n, 5, 2); NaN where unknown
    attributes: dict[str, pa.Array] = field(default_factory=dict)
    qualities: dict[str, Array] = field(default_factory=dict)
    aligned: bool | None = None  # None leaves it to the image size
    upright: bool = True  # whether EXIF rotation is applied before boxes and landmarks

    def __len__(self) -> int:
        return len(self.names)

    def with_people(self, names: pa.Array | Sequence[str] | Array) -> "Faces":
        person, people = encode(names)
        return replace(self, person=person, people=people)

    def take(self, rows: Array) -> "Faces":
        """These rows. People keep their numbers."""
        arrays = {name: getattr(self, name) for name in ("person", "boxes", "landmarks")}
        return replace(
            self,
            names=self.names.take(rows),
            attributes={name: values.take(rows) for name, values in self.attributes.items()},
            qualities={name: values[rows] for name, values in self.qualities.items()},
            **{name: values[rows] for name, values in arrays.items() if values is not None},
        )


@dataclass(frozen=True)
class Pairs:
    index: Array  # (n, 2) rows of the reference and the probe: faces, or templates in a set protocol
    mated: Array
    folds: Array | None = None
    groups: dict[str, pa.Array] = field(default_factory=dict)  # attributes of the pairs themselves

    def __len__(self) -> int:
        return len(self.mated)

    def where(self, keep: Array) -> "Pairs":
        folds = None if self.folds is None else self.folds[keep]
        groups = {name: values.filter(keep) for name, values in self.groups.items()}
        return Pairs(self.index[keep], self.mated[keep], folds, groups)


@dataclass(frozen=True)
class Templates:
    """Sets of faces. Each array has one entry per membership, since a face may belong to several sets."""

    names: pa.Array
    template: Array  # row numbers of `names`
    face: Array
    medium: Array | None = None
    detector_score: Array | None = None


@dataclass(frozen=True)
class DataSet:
    """`embeddings` or `scores` enter the pipeline at a later stage, where there are no images."""

    faces: Faces
    pairs: Pairs | None = None
    templates: Templates | None = None
    embeddings: Array | None = None
    scores: Array | None = None  # similarities; NaN is a failure to acquire
    distances: bool = False  # the scores are negated distances
    mirror: bool = False  # the protocol adds the mirrored image's embedding
    official: bool = False  # a published list is scored as it stands, even where it pairs a photograph with itself
    by_folder: bool = False  # the folders in the faces' names say who is who
    edition: str | None = None  # which of a benchmark's lists this is, where it has several
    notes: tuple[str, ...] = ()
