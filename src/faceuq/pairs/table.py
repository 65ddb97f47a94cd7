"""The pair table: every comparison's score, and all that is known about its two sides."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from .._compute.arrays import Values, as_tensor
from ..records import Faces
from .judgement import Judgement
from .searches import SearchTable


class Failed(NamedTuple):
    """How many pairs of each class had a failure to acquire."""

    mated: int = 0
    non_mated: int = 0

    @property
    def total(self) -> int:
        """Of both classes."""
        return self.mated + self.non_mated


def per_side(values: Values, index: Tensor) -> tuple[Tensor, Tensor]:
    """From a value for each face to one for each pair's reference, and one for its probe."""
    tensor = as_tensor(values, index.device)
    return tensor.index_select(0, index[:, 0]), tensor.index_select(0, index[:, 1])


@dataclass(frozen=True)
class PairTable:
    """The pairs that could be compared. `sides` are faces, or templates in a set protocol."""

    sides: Faces
    index: Tensor  # (n, 2) rows of `sides`
    mated: Tensor
    scores: Tensor  # higher is more alike
    distances: bool = False  # the scores are the user's distances, negated
    folds: Tensor | None = None
    groups: dict[str, pa.Array] = field(default_factory=dict)  # attributes of the pairs themselves
    uncertainties: dict[str, Tensor] = field(default_factory=dict)
    poolings: dict[str, Tensor] = field(default_factory=dict)  # the scores under each way of pooling sets
    other_scores: dict[str, Tensor] = field(default_factory=dict)  # by estimators that compare faces themselves
    recognizer: str | None = None  # the fingerprint of the one that made the scores
    judgement: Judgement | None = None
    failed: Failed = field(default_factory=Failed)
    notes: tuple[str, ...] = ()  # on pairs that were left out or repeat
    set_units: Tensor | None = None  # the pooled embedding of each side, where sets are to be searched with
    searches: list[SearchTable] = field(default_factory=list)  # one for each gallery of a search protocol

    def __len__(self) -> int:
        return len(self.scores)

    def per_side(self, values: Values) -> tuple[Tensor, Tensor]:
        """From a value for each of `sides` to one for each pair's reference, and one for its probe."""
        return per_side(values, self.index)

    @property
    def estimators(self) -> list[str]:
        """The names that `quality` takes."""
        return [*self.uncertainties, *self.sides.qualities]

    def quality(self, name: str) -> Tensor:
        """A pair's quality is its worse side's. A side with no value counts as the worst."""
        if name in self.uncertainties:
            return -self.uncertainties[name]
        of_sides = np.nan_to_num(self.sides.qualities[name], nan=-np.inf)
        return torch.minimum(*self.per_side(of_sides))
