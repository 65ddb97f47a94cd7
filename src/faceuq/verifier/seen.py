"""Which people and photographs a verifier was fitted on, as hashes. Figures on those would flatter it."""

from dataclasses import dataclass, field
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from ..errors import FaceuqError
from ..io.hashing import short_hash
from ..records import Array


def hash_names(names: pa.Array | None) -> list[int]:
    """A number for each name, equal for its spellings in any letter case or Unicode form."""
    if names is None:
        return []
    return [short_hash(normalize("NFD", name).casefold().encode()) for name in names.to_pylist()]


def _count_among(hashes: Array | list[int], known: list[int]) -> int:
    return int(np.isin(np.unique(np.asarray(hashes, np.int64)), known).sum())


def _flattery(overlap: str) -> FaceuqError:
    return FaceuqError(
        f"The verifier was fitted on {overlap}, so its figures would flatter it. Evaluate on other people, or pass"
        " allow_seen_people=true."
    )


@dataclass(frozen=True)
class Seen:
    """The hashes of people's names, and of image files."""

    people: list[int]
    photos: list[int]
    adapted_photos: list[int] = field(default_factory=list)  # by which it was adapted to a camera

    def refuse_people(self, names: pa.Array | None) -> None:
        """Stop if any of these names was among them."""
        shared = _count_among(hash_names(names), self.people)
        if shared:
            raise _flattery(f"{shared:,} people with the same names as here")

    def refuse_photographs(self, photos: Array) -> None:
        """Stop if any of these files was among them."""
        shared = _count_among(photos, self.photos)
        if shared:
            raise _flattery(f"{shared:,} of these photographs")

    def notes_on_adapting(self, photos: Array) -> list[str]:
        """A note if it was adapted on any of these files. That used no label, so the figures are still given."""
        shared = _count_among(photos, self.adapted_photos)
        if not shared:
            return []
        return [f"The verifier was adapted on {shared:,} of these photographs, so its figures flatter it."]
