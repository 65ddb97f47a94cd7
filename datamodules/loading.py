"""From rows of a table to batches of crops."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from torch.utils.data import Dataset

from faceuq._compute.threads import in_threads
from faceuq.imaging.acquisition import Acquired, Acquirer
from faceuq.imaging.batches import FaceBatch
from faceuq.io.hashing import short_hash
from faceuq.records import AnyTransform, Array, Faces, transform_of


class Draw(NamedTuple):
    """The faces of one batch. `number` differs between the batches of a training run, and is None outside it."""

    rows: Array
    number: int | None = None


@dataclass(frozen=True)
class Batches(Dataset[FaceBatch]):
    """Indexed by `Draw`, so that a worker makes a whole batch."""

    faces: Faces
    acquirer: Acquirer
    transforms: Sequence[AnyTransform]
    seed: int

    def load(self, rows: Sequence[int], number: int | None = None) -> list[Acquired]:
        """These faces, transformed. With a batch's `number`, box crops are shifted at random too."""
        acquire = partial(self.acquirer.face, self.faces)
        if not self.transforms and number is None:
            return in_threads(acquire, rows)
        names = [self.faces.names[row].as_py() for row in rows]
        rngs = [self._rng(name, number) for name in names]
        acquired = in_threads(acquire, rows) if number is None else in_threads(acquire, rows, rngs)
        return list(map(self._transformed, acquired, names, rngs))  # in turn, since transforms keep their random state

    def _rng(self, name: str, number: int | None) -> np.random.Generator:
        """Seeded by name, not by row or worker, so that a face is degraded alike in any table and process."""
        key = f"{self.seed}/{number}/{name}"
        return np.random.default_rng(short_hash(key.encode()))

    def _transformed(self, face: Acquired, name: str, rng: np.random.Generator) -> Acquired:
        for each in self.transforms:
            transform = transform_of(each, name)
            seed = int(rng.integers(2**63))
            face = face._replace(images={crop: transform(image, seed) for crop, image in face.images.items()})
        return face

    def __getitem__(self, draw: Draw) -> FaceBatch:
        person = None if self.faces.person is None else self.faces.person[draw.rows]
        return FaceBatch.of(self.load(draw.rows.tolist(), draw.number), draw.rows, person)


def in_order(rows: Array, batch_size: int) -> list[Draw]:
    """Batches of these rows, one after another."""
    return [Draw(rows[start : start + batch_size]) for start in range(0, len(rows), batch_size)]


class BalancedBatches:
    """Batches of people drawn with equal chance, with up to `per_person` different faces of each.

    Batch n depends on the seed and n alone. `position` says how many batches each process has trained on, so a run
    that resumes continues exactly where it stopped, and there is no state to save.
    """

    def __init__(
        self,
        rows: Array,
        person: Array,
        batch_size: int,
        per_person: int,
        seed: int,
        position: Callable[[], int],
        rank: int = 0,
        world: int = 1,
        multiple: int = 1,
    ) -> None:
        """An epoch has about as many faces as `rows`, in a number of batches that `multiple` divides."""
        order = np.argsort(person, kind="stable")
        self.rows = rows[order]
        _, self.starts, self.sizes = np.unique(person[order], return_index=True, return_counts=True)
        self.batch_size = batch_size
        self.per_person = per_person
        self.seed = seed
        self.position = position
        self.rank = rank
        self.world = world
        self.length = max(1, len(rows) // (batch_size * world * multiple)) * multiple

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Draw]:
        first = self.position()
        return (self.draw(step * self.world + self.rank) for step in range(first, first + self.length))

    def draw(self, number: int) -> Draw:
        """The batch of this number, counting over all processes."""
        rng = np.random.default_rng([self.seed, number])
        people = rng.choice(len(self.sizes), min(len(self.sizes), self.batch_size), replace=False)
        each = max(self.per_person, math.ceil(self.batch_size / len(people)))  # more of each when people are few
        counts = np.minimum(self.sizes[people], each)
        needed = np.searchsorted(counts.cumsum(), self.batch_size) + 1
        places = [
            self.starts[who] + rng.choice(self.sizes[who], count, replace=False)
            for who, count in zip(people[:needed], counts, strict=False)
        ]
        return Draw(self.rows[np.concatenate(places)[: self.batch_size]], number)
