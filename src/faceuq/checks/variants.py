"""Whether the recogniser tells these people apart far better when its input is read in another way."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property

import numpy as np
from scipy.special import stdtr

from ..imaging.acquisition import Acquirer
from ..imaging.crops import fit
from ..networks.preprocessing import Preprocessing
from ..pairs.protocols import require_people
from ..records import Array, Faces
from .sampling import SEED, Embedder, load_crops, members, some_of_each

_FIRST_LOOK, _SECOND_LOOK = 24, 256  # faces: nearly every variant is plainly worse, and is dropped after the first
_LEAST_PEOPLE = 5

# A separation is how far a person's mean score lies above the non-mated ones, in their standard deviations.
_POOR = 3.5  # good recognisers reach about 5 on degraded faces, and 2 on those that are not aligned
_WORKING = 2.5  # a variant must reach this, so that a weak recogniser is left as it is
_PROMISING = 2.0  # and this at the first look
_GROSS_GAIN = 1.5
_STILL_POSSIBLE, _CERTAIN = 0.7, 1e-3  # one-sided p-values

_ZOOM = 1.8  # about what aligning does to a portrait
_USUAL_BRIGHTNESS, _LEAST_CONTRAST = (80, 170), 35
_SCALINGS = (
    ((127.5,) * 3, (127.5,) * 3),
    ((0.0,) * 3, (255.0,) * 3),
    ((0.0,) * 3, (1.0,) * 3),
    ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),  # ImageNet's
)


class Kind(Enum):
    """What a variant changes. Each value says what is then wrong with the input as it is."""

    CHANNELS = "Red and blue are exchanged between these images and the recogniser"
    SCALING = "The scaling of the pixels does not suit the recogniser"
    TURNED = "The faces are not upright"
    ZOOMED = "The faces are not aligned"
    CENTRED = "The faces are not where their landmarks or boxes say"


@dataclass(frozen=True)
class Variant:
    """Another way to give the recogniser the same crops."""

    kind: Kind
    preprocessing: Preprocessing
    turns: int = 0

    def of(self, crops: Array) -> Array:
        """The crops, changed."""
        if self.kind in (Kind.ZOOMED, Kind.CENTRED):
            return np.stack([fit(crop, len(crop), _ZOOM) for crop in crops])
        return np.rot90(crops, self.turns, axes=(1, 2))


def other_cuts(given: Preprocessing) -> list[Variant]:
    """The variants that would mend a crop that is not aligned or not upright."""
    return [Variant(Kind.ZOOMED, given), *(Variant(Kind.TURNED, given, turns) for turns in (1, 2, 3))]


def _separations(units: Array, person: Array) -> Array:
    """One for each person. A recogniser whose output is constant or not finite separates nobody."""
    units = np.nan_to_num(units).astype(np.float64)
    scores, same = units @ units.T, person[:, None] == person
    non_mated, mated = scores[~same], same & ~np.eye(len(person), dtype=bool)
    means = np.array([scores[mated & (person == who)].mean() for who in np.unique(person)])
    return (means - non_mated.mean()) / max(non_mated.std(), 1e-9)


def _chance(gains: Array) -> float:
    """Of so high a mean gain, if there were none: a paired t-test over people."""
    error = max(gains.std(ddof=1), 1e-9) / np.sqrt(len(gains))
    return float(stdtr(len(gains) - 1, -gains.mean() / error))


def _rows_to_try(person: Array, count: int) -> Array:
    """About `count` faces, of as many people as have two to give."""
    rng = np.random.default_rng(SEED)
    groups = [rows for rows in members(person) if len(rows) > 1]
    groups = [groups[at] for at in rng.permutation(len(groups))[: count // 2]]
    return some_of_each(groups, count // len(groups), rng) if groups else np.empty(0, np.int64)


@dataclass
class _Sample:
    """Crops of people with at least two each."""

    faces: Faces
    crops: Array
    acquirer: Acquirer
    embed: Embedder

    @classmethod
    def draw(cls, faces: Faces, acquirer: Acquirer, embed: Embedder, count: int) -> "_Sample | None":
        """None if there are too few people."""
        if faces.person is None or not len(rows := _rows_to_try(faces.person, count)):
            return None
        crops, found = load_crops(faces, rows, acquirer)
        person = faces.person[rows]
        kept = found & (np.bincount(person, found)[person] > 1)
        if len(np.unique(person[kept])) < _LEAST_PEOPLE:
            return None
        return cls(faces.take(rows[kept]), crops[kept], acquirer, embed)

    @cached_property
    def as_given(self) -> Array:
        return _separations(self.embed(self.crops), require_people(self.faces))

    def under(self, variant: Variant) -> Array:
        crops = self.crops
        if variant.kind is Kind.CENTRED:  # the whole photographs, in whose middle a portrait has its face
            crops, _ = load_crops(self.faces, np.arange(len(crops)), self.acquirer.but(aligned=True))
        return _separations(self.embed(variant.of(crops), variant.preprocessing), require_people(self.faces))

    @property
    def is_grey(self) -> bool:
        return bool(np.abs(self.crops[..., 0].astype(np.int16) - self.crops[..., 2]).mean() < 1)

    @property
    def is_usually_lit(self) -> bool:
        """Another scaling can help a little with dark or flat images, though the recogniser's own is right."""
        return _USUAL_BRIGHTNESS[0] < self.crops.mean() < _USUAL_BRIGHTNESS[1] and self.crops.std() > _LEAST_CONTRAST


def _variants(sample: _Sample, given: Preprocessing, scaling_is_known: bool) -> Iterator[Variant]:
    is_poor = sample.as_given.mean() < _POOR
    if not sample.is_grey:
        yield Variant(Kind.CHANNELS, replace(given, bgr=not given.bgr))
    if not scaling_is_known:
        for mean, std in _SCALINGS:
            if not np.allclose([mean, std], [given.mean, given.std], rtol=0.02):
                yield Variant(Kind.SCALING, replace(given, mean=mean, std=std))
    if is_poor:
        yield from other_cuts(given)
    if is_poor and (sample.faces.landmarks is not None or sample.faces.boxes is not None):
        yield Variant(Kind.CENTRED, given)


def better_variant(faces: Faces, acquirer: Acquirer, embed: Embedder, scaling_is_known: bool) -> Variant | None:
    """The variant that does best, if it is beyond doubt better than the input as it is."""
    if (first := _Sample.draw(faces, acquirer, embed, _FIRST_LOOK)) is None:
        return None
    possible = []
    for variant in _variants(first, embed.observer.preprocessing, scaling_is_known):
        separations = first.under(variant)
        if separations.mean() > _PROMISING and _chance(separations - first.as_given) < _STILL_POSSIBLE:
            possible.append(variant)
    if not possible or (second := _Sample.draw(faces, acquirer, embed, _SECOND_LOOK)) is None:
        return None
    certain = {}
    for variant in possible:
        separations = second.under(variant)
        is_gross = separations.mean() > _GROSS_GAIN * second.as_given.mean()
        counts = is_gross or variant.kind is Kind.CHANNELS or (variant.kind is Kind.SCALING and second.is_usually_lit)
        if counts and separations.mean() > _WORKING and _chance(separations - second.as_given) < _CERTAIN:
            certain[variant] = separations.mean()
    return max(certain, key=certain.__getitem__, default=None)
