"""Albumentations transforms, listed in YAML. This is the only module that imports the library."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from faceuq.errors import FaceuqError
from faceuq.imaging.crops import resize
from faceuq.imaging.decoding import decode, encode_jpeg
from faceuq.records import Array


class SmallJpeg:
    """A face that was captured small, compressed at that size, and enlarged. Albumentations has no such transform."""

    def __init__(self, scale_range: Sequence[float], quality_range: Sequence[int], **_: Any) -> None:
        self.scale_range, self.quality_range = scale_range, quality_range

    def set_random_seed(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def __call__(self, image: Array) -> dict[str, Array]:
        small = resize(image, np.exp(self.rng.uniform(*np.log(self.scale_range))))
        small = decode(encode_jpeg(small, int(self.rng.uniform(*self.quality_range))))
        interpolation = self.rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC])
        return {"image": cv2.resize(small, image.shape[1::-1], interpolation=interpolation)}


class Degradation:
    """With `probability`, an image gets one transform, and sometimes a second. With `each`, all have that chance."""

    def __init__(
        self,
        transforms: Mapping[str, Mapping[str, Any] | None],
        probability: float,
        each: bool = False,
        second: float = 0.25,
    ) -> None:
        os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or the import asks the network for a newer version
        import albumentations

        if not 0 <= probability <= 1:
            raise FaceuqError(f"The probability of a degradation must be from 0 to 1, not {probability}.")
        self.probability, self.each, self.second = probability, each, second
        self.settings = {name: dict(options) for name, options in transforms.items() if options is not None}
        self.transforms = []
        for name, options in self.settings.items():
            try:
                kind: Any = SmallJpeg if name == "SmallJpeg" else getattr(albumentations, name)
                self.transforms.append(kind(**options, p=1, strict=True))
            except (AttributeError, TypeError, ValueError) as error:
                raise FaceuqError(f"The transform {name} cannot be built from {options}: {error}") from error

    def __repr__(self) -> str:
        return f"Degradation({self.settings}, {self.probability}, {self.each}, {self.second})"

    def __call__(self, image: Array, seed: int) -> Array:
        """The result depends on the seed alone, not on the worker or on earlier calls."""
        rng = np.random.default_rng(seed)
        if self.each:
            chosen = np.flatnonzero(rng.random(len(self.transforms)) < self.probability)
        else:
            wanted = (rng.random() < self.probability) * (1 + (rng.random() < self.second))
            chosen = np.sort(rng.permutation(len(self.transforms))[:wanted])
        for transform in (self.transforms[at] for at in chosen):
            transform.set_random_seed(int(rng.integers(2**32)))
            image = transform(image=image)["image"]
        return image
