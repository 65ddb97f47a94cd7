"""Albumentations transforms, listed in YAML. This is the only module that imports the library."""

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

import cv2
import numpy as np

from faceuq.errors import FaceuqError
from faceuq.imaging.crops import resize, width_and_height
from faceuq.imaging.decoding import decode, encode_jpeg
from faceuq.io.environment import environment
from faceuq.records import Array

_SEEDS = 2**32  # the number of seeds from which each transform gets one


class SmallJpeg:
    """A face that was captured small, compressed at that size, and enlarged. Albumentations has no such transform."""

    def __init__(self, scale_range: Sequence[float], quality_range: Sequence[int], **_: Any) -> None:
        self.scale_range = scale_range
        self.quality_range = quality_range

    def set_random_seed(self, seed: int) -> None:
        """Fix what the next calls draw, as for a transform of albumentations."""
        self.rng = np.random.default_rng(seed)

    def __call__(self, image: Array) -> dict[str, Array]:
        """The degraded image, under the key `image`. Its scale is drawn evenly on a logarithmic axis."""
        scale = np.exp(self.rng.uniform(*np.log(self.scale_range)))
        quality = int(self.rng.uniform(*self.quality_range))
        interpolation = self.rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC])
        compressed = decode(encode_jpeg(resize(image, scale), quality))
        return {"image": cv2.resize(compressed, width_and_height(image), interpolation=interpolation)}


def _import_albumentations() -> ModuleType:
    """The library, kept from asking the network for a newer version as it is imported."""
    with environment(NO_ALBUMENTATIONS_UPDATE="1"):
        import albumentations
    return albumentations


def _build_transforms(settings: Mapping[str, Mapping[str, Any]]) -> list[Any]:
    """The transforms of these names and options, each of which applies whenever it is called."""
    albumentations = _import_albumentations()
    transforms = []
    for name, options in settings.items():
        try:
            kind: Any = SmallJpeg if name == "SmallJpeg" else getattr(albumentations, name)
            transforms.append(kind(**options, p=1, strict=True))
        except (AttributeError, TypeError, ValueError) as error:
            raise FaceuqError(f"The transform {name} cannot be built from {options}: {error}") from error
    return transforms


class Degradation:
    """Applies some of the listed transforms to an image. One whose options are None is left out.

    With `probability`, an image gets one transform, and then another with the chance `second`. With `each`, every
    transform has that `probability` on its own.
    """

    def __init__(
        self,
        transforms: Mapping[str, Mapping[str, Any] | None],
        probability: float,
        each: bool = False,
        second: float = 0.25,
    ) -> None:
        if not 0 <= probability <= 1:
            raise FaceuqError(f"The probability of a degradation must be from 0 to 1, not {probability}.")
        self.probability = probability
        self.each = each
        self.second = second
        self.settings = {name: dict(options) for name, options in transforms.items() if options is not None}
        self.transforms = _build_transforms(self.settings)

    def __repr__(self) -> str:
        return f"Degradation({self.settings}, {self.probability}, {self.each}, {self.second})"

    def __getstate__(self) -> dict[str, Any]:
        """All but the transforms. Unpickling those would import albumentations, and let it ask the network."""
        return {name: value for name, value in vars(self).items() if name != "transforms"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.transforms = _build_transforms(self.settings)

    def __call__(self, image: Array, seed: int) -> Array:
        """The degraded image, which depends on the seed alone, not on the worker or on earlier calls."""
        rng = np.random.default_rng(seed)
        for position in self._choose(rng):
            transform = self.transforms[position]
            transform.set_random_seed(int(rng.integers(_SEEDS)))
            image = transform(image=image)["image"]
        return image

    def _choose(self, rng: np.random.Generator) -> Array:
        """The positions of the transforms to apply, in the order in which they are listed."""
        if self.each:
            return np.flatnonzero(rng.random(len(self.transforms)) < self.probability)
        gets_one = rng.random() < self.probability
        gets_another = rng.random() < self.second
        if not gets_one:
            return np.empty(0, np.int64)
        count = 2 if gets_another else 1
        return np.sort(rng.permutation(len(self.transforms))[:count])
