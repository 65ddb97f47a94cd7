"""Which simulated camera takes each face."""

from collections.abc import Mapping
from functools import lru_cache, partial

from ...io.hashing import fingerprint
from ...records import Array, Transform, TransformByName
from .camera import Camera

_CAMERAS_KEPT = 4  # faces are measured camera by camera, so few are in use at a time


@lru_cache(_CAMERAS_KEPT)
def _camera(seed: int, size: int) -> Camera:
    return Camera(seed, size)


def _take(camera_seed: int, image: Array, seed: int) -> Array:
    return _camera(camera_seed, len(image))(image, seed)


class AssignedCameras(TransformByName):
    """Takes each face with its camera. `seeds` has the camera's seed for each face's name."""

    def __init__(self, seeds: Mapping[str, int]) -> None:
        self.seeds = seeds

    def __repr__(self) -> str:
        return f"AssignedCameras({fingerprint(self.seeds)})"

    def of(self, name: str) -> Transform:
        """This face's camera."""
        return partial(_take, self.seeds[name])
