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
from .sampling import SEED, Embedder, load_crops, members_of_several, some_of_each

_FIRST_LOOK = 24  # faces: nearly every variant is plainly worse, and is dropped after these
_SECOND_LOOK = 256  # faces, for a variant that may be better
_LEAST_PEOPLE = 5  # for a test over people to mean anything

# A separation is how far a person's mean score lies above the non-mated ones, in their standard deviations.
_POOR = 3.5  # good recognisers reach about 5 on degraded faces, and 2 on those that are not aligned
_WORKING = 2.5  # a variant must reach this, so that a weak recogniser is left as it is
_PROMISING = 2.0  # and this at the first look
_GROSS_GAIN = 1.5  # times the separation as given
_LEAST_SPREAD = 1e-9  # stands in for a standard deviation of zero

# One-sided p-values that a variant must stay under.
_STILL_POSSIBLE = 0.7  # at the first look
_CERTAIN = 1e-3  # at the second

_ZOOM = 1.8  # about what aligning does to a portrait

# In pixel values from 0 to 255.
_LEAST_BRIGHTNESS = 80
_MOST_BRIGHTNESS = 170
_LEAST_CONTRAST = 35
_LEAST_COLOUR = 1  # the mean difference between red and blue

# The mean and the std of each usual way to scale pixels, for red, green and blue.
_SCALINGS = (
    ((127.5, 127.5, 127.5), (127.5, 127.5, 127.5)),  # -1 to 1
    ((0.0, 0.0, 0.0), (255.0, 255.0, 255.0)),  # 0 to 1
    ((0.0, 0.0, 0.0), (1.0, 1.0, 1.0)),  # 0 to 255
    ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),  # ImageNet's
)
_SAME_SCALING = 0.02  # the relative difference within which two scalings are one, such as 127.5 and 128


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
    turns: int = 0  # quarter turns

    def of(self, crops: Array) -> Array:
        """The crops, zoomed or turned as this variant has them."""
        if self.kind in (Kind.ZOOMED, Kind.CENTRED):
            return np.stack([fit(crop, len(crop), _ZOOM) for crop in crops])
        return np.rot90(crops, self.turns, axes=(1, 2))


def other_cuts(given: Preprocessing) -> list[Variant]:
    """The variants that would mend a crop that is not aligned or not upright."""
    turned = [Variant(Kind.TURNED, given, turns) for turns in (1, 2, 3)]
    return [Variant(Kind.ZOOMED, given), *turned]


def _other_scalings(given: Preprocessing) -> Iterator[Variant]:
    for mean, std in _SCALINGS:
        if not np.allclose([mean, std], [given.mean, given.std], rtol=_SAME_SCALING):
            yield Variant(Kind.SCALING, replace(given, mean=mean, std=std))


def _separations(units: Array, person: Array) -> Array:
    """Each person's separation. A recogniser whose output is constant or not finite separates nobody."""
    units = np.nan_to_num(units).astype(np.float64)
    scores = units @ units.T
    same_person = person[:, None] == person
    is_mated = same_person & ~np.eye(len(person), dtype=bool)
    mated_means = np.array([scores[is_mated & (person == who)].mean() for who in np.unique(person)])
    non_mated = scores[~same_person]
    return (mated_means - non_mated.mean()) / max(non_mated.std(), _LEAST_SPREAD)


def _p_value(gains: Array) -> float:
    """The chance of so high a mean gain if there were none, by a paired t-test over people."""
    standard_error = max(gains.std(ddof=1), _LEAST_SPREAD) / np.sqrt(len(gains))
    return float(stdtr(len(gains) - 1, -gains.mean() / standard_error))


def _rows_to_try(person: Array, count: int) -> Array:
    """The rows of about `count` faces, of as many people as have two to give."""
    rng = np.random.default_rng(SEED)
    people = members_of_several(person)
    if not people:
        return np.empty(0, np.int64)
    chosen = [people[at] for at in rng.permutation(len(people))[: count // 2]]
    return some_of_each(chosen, count // len(chosen), rng)


@dataclass
class _Sample:
    """Crops of people with at least two each."""

    faces: Faces
    crops: Array
    acquirer: Acquirer
    embed: Embedder

    @classmethod
    def draw(cls, faces: Faces, acquirer: Acquirer, embed: Embedder, count: int) -> "_Sample | None":
        """A sample of about `count` faces, or None if there are too few people."""
        if faces.person is None:
            return None
        rows = _rows_to_try(faces.person, count)
        if not len(rows):
            return None
        crops, found = load_crops(faces, rows, acquirer)
        person = faces.person[rows]
        found_per_person = np.bincount(person, weights=found)
        is_kept = found & (found_per_person[person] > 1)
        if len(np.unique(person[is_kept])) < _LEAST_PEOPLE:
            return None
        return cls(faces.take(rows[is_kept]), crops[is_kept], acquirer, embed)

    @cached_property
    def as_given(self) -> Array:
        """Each person's separation with the input as it is."""
        return _separations(self.embed(self.crops), require_people(self.faces))

    def under(self, variant: Variant) -> Array:
        """Each person's separation under the variant."""
        crops = self.crops
        if variant.kind is Kind.CENTRED:  # the whole photographs, in whose middle a portrait has its face
            crops, _ = load_crops(self.faces, np.arange(len(crops)), self.acquirer.but(aligned=True))
        return _separations(self.embed(variant.of(crops), variant.preprocessing), require_people(self.faces))

    @property
    def is_grey(self) -> bool:
        """Whether red and blue are so alike that exchanging them would change nothing."""
        red = self.crops[..., 0].astype(np.int16)
        blue = self.crops[..., 2]
        return bool(np.abs(red - blue).mean() < _LEAST_COLOUR)

    @property
    def is_usually_lit(self) -> bool:
        """Whether the crops are neither dark, nor bright, nor flat."""
        is_usually_bright = _LEAST_BRIGHTNESS < float(self.crops.mean()) < _MOST_BRIGHTNESS
        return is_usually_bright and float(self.crops.std()) > _LEAST_CONTRAST


def _variants(sample: _Sample, given: Preprocessing, scaling_is_known: bool) -> Iterator[Variant]:
    """The variants that are worth trying on this input."""
    is_poor = sample.as_given.mean() < _POOR
    if not sample.is_grey:
        yield Variant(Kind.CHANNELS, replace(given, bgr=not given.bgr))
    if not scaling_is_known:
        yield from _other_scalings(given)
    if is_poor:
        yield from other_cuts(given)
        if sample.faces.landmarks is not None or sample.faces.boxes is not None:
            yield Variant(Kind.CENTRED, given)


def _may_be_better(variant: Variant, sample: _Sample) -> bool:
    """Whether the first look leaves room for the variant to be better than the input as it is."""
    separations = sample.under(variant)
    return separations.mean() > _PROMISING and _p_value(separations - sample.as_given) < _STILL_POSSIBLE


def _any_gain_counts(variant: Variant, sample: _Sample) -> bool:
    """Whether even a small gain shows that the input is wrong.

    Another scaling can help a little with dark or flat images, though the recogniser's own is right.
    """
    if variant.kind is Kind.SCALING:
        return sample.is_usually_lit
    return variant.kind is Kind.CHANNELS


def _is_certainly_better(variant: Variant, separations: Array, sample: _Sample) -> bool:
    """Whether these separations, which the variant gives at the second look, leave no doubt."""
    is_gross = separations.mean() > _GROSS_GAIN * sample.as_given.mean()
    if not (is_gross or _any_gain_counts(variant, sample)):
        return False
    return separations.mean() > _WORKING and _p_value(separations - sample.as_given) < _CERTAIN


def better_variant(faces: Faces, acquirer: Acquirer, embed: Embedder, scaling_is_known: bool) -> Variant | None:
    """The variant that does best, if it is beyond doubt better than the input as it is."""
    first_look = _Sample.draw(faces, acquirer, embed, _FIRST_LOOK)
    if first_look is None:
        return None
    variants = _variants(first_look, embed.observer.preprocessing, scaling_is_known)
    possible = [variant for variant in variants if _may_be_better(variant, first_look)]
    if not possible:
        return None
    second_look = _Sample.draw(faces, acquirer, embed, _SECOND_LOOK)
    if second_look is None:
        return None
    mean_separations = {}
    for variant in possible:
        separations = second_look.under(variant)
        if _is_certainly_better(variant, separations, second_look):
            mean_separations[variant] = separations.mean()
    return max(mean_separations, key=lambda variant: mean_separations[variant], default=None)
