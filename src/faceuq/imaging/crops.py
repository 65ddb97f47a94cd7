"""Cutting a network's input out of a photograph."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..errors import FaceuqError, check_choice
from ..records import Array

# InsightFace's five points in a crop of this side, and where a detector's box falls in the same crop.
TEMPLATE_SIDE = 112
TEMPLATE = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)
TEMPLATE_BOX = np.array([15.0, 13.0, 82.0, 107.0])

_SMALLEST_CROP = 16
_LARGEST_CROP = 1024

# VGGFace2 enlarges a face's box by 30 %, brings its shorter side to 256 pixels, and takes a square of 224.
_LOOSE_REACH = 0.65  # from the box's centre, as a share of its side
_LOOSE_MARGIN = 256 / 224
_LOOSE_LEAST_WIDTH = 224 / 256  # of the height: a narrower box is widened, so that the square still holds the face

_MOST_WARP_SHRINKAGE = 2  # a warp that shrinks by more than this skips pixels
_HALF_PIXEL = 0.5  # coordinates count from a pixel's centre, and resizing from its edge


@dataclass(frozen=True)
class Crop:
    """The kind and the side, in pixels, of the square that a network takes.

    `landmarks` warps five points onto InsightFace's template. `box` is VGGFace2's loose, unrotated crop.
    """

    kind: str = "landmarks"
    size: int = TEMPLATE_SIDE

    def __post_init__(self) -> None:
        check_choice("The kind of crop", self.kind, ("landmarks", "box"))
        if not isinstance(self.size, int) or not _SMALLEST_CROP <= self.size <= _LARGEST_CROP:
            raise FaceuqError(f"The crop size must be {_SMALLEST_CROP} to {_LARGEST_CROP} pixels, not {self.size!r}.")


def similarity(source: Array, target: Array) -> Array:
    """The rotation, scale and shift that take `source` points nearest to `target`, as a 2 x 3 matrix.

    With points as complex numbers, this is the least-squares line `target = factor * source + shift`.
    """
    source = _as_complex(source)
    target = _as_complex(target)
    centred_source = source - source.mean()
    centred_target = target - target.mean()
    factor = np.vdot(centred_source, centred_target) / np.vdot(centred_source, centred_source)
    shift = target.mean() - factor * source.mean()
    return np.array([[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]])


def _as_complex(points: Array) -> Array:
    return points.astype(np.float64) @ np.array([1, 1j])


def _scale_of(matrix: Array) -> float:
    """The factor by which a `similarity` enlarges."""
    return np.hypot(matrix[0, 0], matrix[0, 1])


def _template(size: int) -> Array:
    """Where the five points belong in a crop of this side."""
    return TEMPLATE * size / TEMPLATE_SIDE


def offset_from_template(landmarks: Array, size: int) -> float:
    """How far aligning a crop's face would move it, on average, as a share of the crop's side."""
    target = _template(size)
    matrix = similarity(landmarks, target)
    moved = target @ matrix[:, :2].T + matrix[:, 2]
    distances = np.linalg.norm(moved - target, axis=1)
    return float(distances.mean() / size)


def is_box(box: Array) -> bool:
    """False for the blanks and zeros that a file holds where it has no box for a face."""
    return bool(np.isfinite(box).all() and (_sides(box) > 0).all())


def are_landmarks(points: Array) -> bool:
    """False for the blanks and zeros that a file holds where it has no landmarks for a face."""
    return bool(np.isfinite(points).all() and np.ptp(points, axis=0).any())


def _corner(box: Array) -> Array:
    return box[:2]


def _sides(box: Array) -> Array:
    return box[2:]


def _centre(box: Array) -> Array:
    return _corner(box) + _sides(box) / 2


@dataclass(frozen=True)
class Location:
    """A face in a photograph."""

    box: Array  # x, y, width, height
    landmarks: Array  # (5, 2)
    score: float = 1.0  # a detector's confidence

    @classmethod
    def of_box(cls, box: Array) -> "Location":
        """A face known only by its box, with the landmarks that a frontal face would have in it."""
        scale = np.sqrt(_sides(box).prod() / _sides(TEMPLATE_BOX).prod())
        landmarks = (TEMPLATE - _centre(TEMPLATE_BOX)) * scale + _centre(box)
        return cls(box, landmarks)

    @classmethod
    def of_landmarks(cls, landmarks: Array) -> "Location":
        """A face known only by its landmarks, with the box that a detector would put around them."""
        matrix = similarity(TEMPLATE, landmarks)
        sides = _sides(TEMPLATE_BOX) * _scale_of(matrix)
        centre = matrix @ [*_centre(TEMPLATE_BOX), 1]
        return cls(np.concatenate([centre - sides / 2, sides]), landmarks)

    @property
    def corner(self) -> Array:
        """The x and y of the box's top left corner."""
        return _corner(self.box)

    @property
    def sides(self) -> Array:
        """The box's width and height."""
        return _sides(self.box)

    @property
    def centre(self) -> Array:
        """The x and y of the middle of the box."""
        return _centre(self.box)


def width_and_height(image: Array) -> tuple[int, int]:
    """An image's size in the order of x and y, which is the reverse of its shape."""
    height, width = image.shape[:2]
    return width, height


def resize(image: Array, scale: float) -> Array:
    """The image at another scale. Shrinking averages over pixels, so that it does not alias."""
    size = tuple(max(1, round(side * scale)) for side in width_and_height(image))
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return cv2.resize(image, size, interpolation=interpolation)


def fit(image: Array, size: int, margin: float = 1.0, rng: np.random.Generator | None = None) -> Array:
    """Bring the shorter side to `size * margin`, and take a square from the centre, or from anywhere with `rng`."""
    if image.shape[:2] == (size, size) and margin == 1:
        return image
    side = round(min(image.shape[:2]) / margin)
    spare = np.array(image.shape[:2]) - side
    top, left = spare // 2 if rng is None else rng.integers(spare + 1)
    square = image[top : top + side, left : left + side]
    return resize(square, size / side)


def cut(
    image: Array, face: Location, crop: Crop, rng: np.random.Generator | None = None, smooth: bool = False
) -> Array:
    """This crop of a face. `rng` shifts a box crop at random.

    `smooth` shrinks a large face before it is warped. Published protocols do not, and so alias.
    """
    if crop.kind == "box":
        return _cut_loose_box(image, face, crop.size, rng)
    return _warp_to_template(image, face.landmarks, crop.size, smooth)


def _cut_loose_box(image: Array, face: Location, size: int, rng: np.random.Generator | None) -> Array:
    width, height = face.sides
    width = max(width, _LOOSE_LEAST_WIDTH * height)
    reach = _LOOSE_REACH * np.array([width, height])
    last_pixel = np.array(width_and_height(image)) - 1
    left, top = np.clip(face.centre - reach, 0, last_pixel).round().astype(int)
    right, bottom = np.maximum(face.centre + reach, (left + 1, top + 1)).round().astype(int)
    return fit(image[top:bottom, left:right], size, _LOOSE_MARGIN, rng)


def _warp_to_template(image: Array, landmarks: Array, size: int, smooth: bool) -> Array:
    target = _template(size)
    matrix = similarity(landmarks, target)
    scale = _MOST_WARP_SHRINKAGE * _scale_of(matrix)
    if smooth and scale < 1:
        image = resize(image, scale)
        landmarks = (landmarks + _HALF_PIXEL) * scale - _HALF_PIXEL
        matrix = similarity(landmarks, target)
    return cv2.warpAffine(image, matrix, (size, size))
