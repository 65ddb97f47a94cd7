"""Cutting a network's input out of a photograph."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..errors import FaceuqError, check_choice
from ..records import Array

# InsightFace's five points in a 112-pixel crop, and where a detector's box falls in the same crop.
TEMPLATE = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)
TEMPLATE_BOX = np.array([15.0, 13.0, 82.0, 107.0])


@dataclass(frozen=True)
class Crop:
    """`landmarks` warps five points onto InsightFace's template. `box` is VGGFace2's loose, unrotated crop."""

    kind: str = "landmarks"
    size: int = 112

    def __post_init__(self) -> None:
        check_choice("The kind of crop", self.kind, ("landmarks", "box"))
        if not isinstance(self.size, int) or not 16 <= self.size <= 1024:
            raise FaceuqError(f"The crop size must be 16 to 1024 pixels, not {self.size!r}.")


def similarity(source: Array, target: Array) -> Array:
    """The least-squares rotation, scale and shift, as a 2 x 3 matrix."""
    a, b = (points.astype(np.float64) @ np.array([1, 1j]) for points in (source, target))
    scale = np.vdot(a - a.mean(), b - b.mean()) / np.vdot(a - a.mean(), a - a.mean())
    shift = b.mean() - scale * a.mean()
    return np.array([[scale.real, -scale.imag, shift.real], [scale.imag, scale.real, shift.imag]])


def offset_from_template(landmarks: Array, size: int) -> float:
    """How far aligning a crop's face would move it, on average, as a share of the crop's side."""
    target = TEMPLATE * size / 112
    matrix = similarity(landmarks, target)
    moved = target @ matrix[:, :2].T + matrix[:, 2]
    return float(np.linalg.norm(moved - target, axis=1).mean() / size)


def is_box(box: Array) -> bool:
    """False for the blanks and zeros that a file holds where it has no box for a face."""
    return bool(np.isfinite(box).all() and (box[2:] > 0).all())


def are_landmarks(points: Array) -> bool:
    """False for the blanks and zeros that a file holds where it has no landmarks for a face."""
    return bool(np.isfinite(points).all() and np.ptp(points, axis=0).any())


@dataclass(frozen=True)
class Location:
    """A face in a photograph."""

    box: Array
    landmarks: Array
    score: float = 1.0  # a detector's confidence

    @classmethod
    def of_box(cls, box: Array) -> "Location":
        scale = np.sqrt(box[2:].prod() / TEMPLATE_BOX[2:].prod())
        return cls(box, (TEMPLATE - _centre(TEMPLATE_BOX)) * scale + _centre(box))

    @classmethod
    def of_landmarks(cls, landmarks: Array) -> "Location":
        matrix = similarity(TEMPLATE, landmarks)
        size = TEMPLATE_BOX[2:] * np.hypot(*matrix[0, :2])
        return cls(np.concatenate([matrix @ [*_centre(TEMPLATE_BOX), 1] - size / 2, size]), landmarks)

    @property
    def centre(self) -> Array:
        return _centre(self.box)


def _centre(box: Array) -> Array:
    return box[:2] + box[2:] / 2


def resize(image: Array, scale: float) -> Array:
    size = tuple(max(1, round(side * scale)) for side in image.shape[1::-1])
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)


def fit(image: Array, size: int, margin: float = 1.0, rng: np.random.Generator | None = None) -> Array:
    """Bring the shorter side to `size * margin`, and take a square from the centre, or from anywhere with `rng`."""
    if image.shape[:2] == (size, size) and margin == 1:
        return image
    side = round(min(image.shape[:2]) / margin)
    spare = np.array(image.shape[:2]) - side
    top, left = spare // 2 if rng is None else rng.integers(spare + 1)
    return resize(image[top : top + side, left : left + side], size / side)


def cut(
    image: Array, face: Location, crop: Crop, rng: np.random.Generator | None = None, smooth: bool = False
) -> Array:
    """`smooth` shrinks a large face before the warp. Published protocols do not, and so alias."""
    if crop.kind == "box":
        width, height = face.box[2:]
        half = 0.65 * np.array([max(width, 0.875 * height), height])
        left, top = np.clip(face.centre - half, 0, np.array(image.shape[1::-1]) - 1).round().astype(int)
        right, bottom = np.maximum(face.centre + half, (left + 1, top + 1)).round().astype(int)
        return fit(image[top:bottom, left:right], crop.size, 256 / 224, rng)
    target = TEMPLATE * crop.size / 112
    matrix = similarity(face.landmarks, target)
    if smooth and (scale := 2 * np.hypot(*matrix[0, :2])) < 1:
        image, matrix = resize(image, scale), similarity((face.landmarks + 0.5) * scale - 0.5, target)
    return cv2.warpAffine(image, matrix, (crop.size, crop.size))
