"""The records that pass between the stages: a data set, and what is measured for its faces."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Array = NDArray[Any]

Transform = Callable[[Array, int], Array]
"""Takes an image and a seed. Its `repr` says everything about it."""


class TransformByName(ABC):
    """Stands for a transform, where different faces get different ones. Its `repr` says everything about it."""

    @abstractmethod
    def of(self, name: str) -> Transform:
        """The transform for the face of this name."""


AnyTransform = Transform | TransformByName


def transform_of(transform: AnyTransform, name: str) -> Transform:
    """The one that applies to the face of this name."""
    return transform.of(name) if isinstance(transform, TransformByName) else transform


def present[T](value: T | None) -> T:
    """An optional part of a record, at a stage by which it is known to be there."""
    assert value is not None
    return value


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
    def location(self) -> str:
        """The folder or file that holds them."""

    def read(self, name: str) -> bytes:
        """The encoded image. Raises OSError or UnusableImage."""

    def stamps(self, names: Sequence[str]) -> Iterable[str | None]:
        """For each image, text that changes whenever it does, or None if it is missing."""


def encode(values: pa.Array | Sequence[str] | Array) -> tuple[Array, pa.Array]:
    """A number for each value, in order of first appearance, and the values that the numbers stand for."""
    column = values if isinstance(values, pa.Array) else pa.array(values)
    encoded = column.dictionary_encode()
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
        """The same faces, each with the person of this name."""
        person, people = encode(names)
        return replace(self, person=person, people=people)

    def take(self, rows: Array) -> "Faces":
        """These rows. People keep their numbers."""
        return replace(
            self,
            names=self.names.take(rows),
            attributes={name: values.take(rows) for name, values in self.attributes.items()},
            qualities={name: values[rows] for name, values in self.qualities.items()},
            person=None if self.person is None else self.person[rows],
            boxes=None if self.boxes is None else self.boxes[rows],
            landmarks=None if self.landmarks is None else self.landmarks[rows],
        )


@dataclass(frozen=True)
class Pairs:
    """The comparisons of a protocol, with their labels."""

    index: Array  # (n, 2) rows of the reference and the probe: faces, or templates in a set protocol
    mated: Array
    folds: Array | None = None
    groups: dict[str, pa.Array] = field(default_factory=dict)  # attributes of the pairs themselves

    def __len__(self) -> int:
        return len(self.mated)

    def where(self, keep: Array) -> "Pairs":
        """The pairs that a mask marks."""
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
class Searches:
    """Every probe is searched for in each gallery. Both are rows of faces, or of templates in a set protocol."""

    galleries: tuple[Array, ...]
    probes: Array


@dataclass(frozen=True)
class DataSet:
    """Faces and a protocol. With `embeddings` or `scores` in place of images, it enters at a later stage."""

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
    searches: Searches | None = None

    @property
    def has_images(self) -> bool:
        """Whether its faces have yet to be measured."""
        return self.scores is None and self.embeddings is None


QUALITY_COLUMN = "quality:"  # in front of a quality's name, so that no name that a user chooses is taken
DESCRIPTION_COLUMN = "description:"


@dataclass
class Measurements:
    """One row per face. What was not asked for is None, and a face that was not acquired has NaN."""

    status: Array
    photo: Array | None = None  # equal for two copies of one file
    embeddings: Array | None = None  # not scaled to unit length
    std: Array | None = None  # of the unit embedding under dropout, per dimension
    features: Array | None = None  # what enters the recogniser's last linear layer
    stages: Array | None = None  # pooled statistics of each of the recogniser's stages
    descriptors: Array | None = None  # what a verifier makes of each face
    thumbnails: Array | None = None  # by which copies of one photograph are known
    variety: Array | None = None  # of the faces in a row that stands for a set; 0 for a single face
    qualities: dict[str, Array] = field(default_factory=dict)
    descriptions: dict[str, Array] = field(default_factory=dict)  # of each estimator that compares faces itself

    def __len__(self) -> int:
        return len(self.status)

    @property
    def acquired(self) -> Array:
        """Whether each face has values."""
        return is_acquired(self.status)

    def columns(self) -> dict[str, Array]:
        """Every array that is there, under one name each, as a cache keeps them."""
        columns = {name: values for name, values in vars(self).items() if isinstance(values, np.ndarray)}
        for name, values in self.qualities.items():
            columns[QUALITY_COLUMN + name] = values
        for name, values in self.descriptions.items():
            columns[DESCRIPTION_COLUMN + name] = values
        return columns

    def take(self, rows: Array | list[int]) -> "Measurements":
        """These rows."""
        return self.from_columns({name: values[rows] for name, values in self.columns().items()})

    @classmethod
    def from_columns(cls, columns: Mapping[str, Array]) -> "Measurements":
        """The reverse of `columns`."""
        readings, qualities, descriptions = {}, {}, {}
        for name, values in columns.items():
            if name.startswith(QUALITY_COLUMN):
                qualities[name.removeprefix(QUALITY_COLUMN)] = values
            elif name.startswith(DESCRIPTION_COLUMN):
                descriptions[name.removeprefix(DESCRIPTION_COLUMN)] = values
            else:
                readings[name] = values
        return cls(**readings, qualities=qualities, descriptions=descriptions)

    @classmethod
    def joined(cls, parts: Sequence["Measurements"]) -> "Measurements":
        """The rows of all parts, one after another."""
        tables = [part.columns() for part in parts if len(part)]
        if not tables:
            return cls(np.empty(0, np.int64))
        return cls.from_columns({name: np.concatenate([table[name] for table in tables]) for name in tables[0]})
