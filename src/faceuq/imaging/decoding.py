"""Image files to RGB bytes."""

import io
import os
import threading
import warnings
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from .. import limits
from ..records import Array, Status

_JPEG_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".jp2")
_LOSSLESS_SUFFIXES = (".png", ".bmp", ".pgm", ".ppm", ".pnm", ".tif", ".tiff", ".gif")
_VIDEO_CODEC_SUFFIXES = (".webp", ".avif", ".heic", ".heif")
SUFFIXES = frozenset(_JPEG_SUFFIXES + _LOSSLESS_SUFFIXES + _VIDEO_CODEC_SUFFIXES)

_PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "JPEG2000", "GIF", "AVIF")
_NOT_FOR_OPENCV = ("AVIF", "HEIF")  # OpenCV is faster, but ignores the rotation of the one and cannot read the other
_HEIF_TYPES = ("image/heic", "image/heif")  # with which the types of their sequences start too
_DAMAGED_IMAGE = (OSError, ValueError, KeyError, EOFError, SyntaxError, RuntimeError, cv2.error)
_FILTERS = threading.Lock()  # threads that overlap in `catch_warnings` would leave all warnings silenced

_WHITE = 255
_16_TO_8_BITS = 1 / 256


class UnusableImage(Exception):
    """An image that gives no face. `status` says why."""

    def __init__(self, status: Status) -> None:
        super().__init__(status.label)
        self.status = status


def read_file(path: str | Path) -> bytes:
    """The bytes of an image file, unless it is larger than the limit."""
    if os.stat(path).st_size > limits.IMAGE_BYTES:
        raise UnusableImage(Status.TOO_LARGE)
    with open(path, "rb") as file:
        return file.read()


def decode(data: bytes, upright: bool = True) -> Array:
    """An encoded image as (height, width, 3) RGB bytes. `upright` turns it as its EXIF data says.

    Grey is repeated, alpha is dropped, and 16 bits become 8.
    """
    try:
        picture = _open(data)
        if picture.width * picture.height > limits.PIXELS:
            raise UnusableImage(Status.TOO_LARGE)
        if picture.format in _NOT_FOR_OPENCV:
            return from_pillow(picture, upright)
        return _decode_with_opencv(data, upright)
    except Image.DecompressionBombError:
        raise UnusableImage(Status.TOO_LARGE) from None
    except _DAMAGED_IMAGE:
        raise UnusableImage(Status.UNREADABLE) from None


def _open(data: bytes) -> Image.Image:
    """A picture whose format and size are known, and whose pixels are not yet decoded."""
    with _FILTERS, warnings.catch_warnings(action="ignore"):
        try:
            return Image.open(io.BytesIO(data), formats=_PILLOW_FORMATS)
        except UnidentifiedImageError:
            if not _is_heif(data):
                raise
        # Registering this plug-in would change what `Image.open` does for the whole program.
        return pillow_heif.HeifImageFile(io.BytesIO(data))


def _is_heif(data: bytes) -> bool:
    return pillow_heif.is_supported(data) and pillow_heif.get_file_mimetype(data).startswith(_HEIF_TYPES)


def _decode_with_opencv(data: bytes, upright: bool) -> Array:
    flags = cv2.IMREAD_COLOR
    if not upright:
        flags |= cv2.IMREAD_IGNORE_ORIENTATION
    image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if image is None:
        raise UnusableImage(Status.UNREADABLE)
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def from_pillow(picture: Image.Image, upright: bool = True) -> Array:
    """A Pillow image as RGB bytes, as `decode` would give them for its file."""
    if upright:
        picture = ImageOps.exif_transpose(picture)
    has_wide_pixels = picture.mode.startswith(("I", "F"))
    if has_wide_pixels:
        picture = _as_8_bits(picture)
    return np.asarray(picture.convert("RGB"))


def _as_8_bits(picture: Image.Image) -> Image.Image:
    """Scale a grey image of integers or floats. Pillow's own conversion would turn all above 255 white."""
    grey = np.asarray(picture)
    if picture.mode.startswith("I;16") or grey.max() > _WHITE:
        scale = _16_TO_8_BITS
    elif picture.mode == "F" and grey.max() <= 1:
        scale = _WHITE
    else:
        scale = 1
    return Image.fromarray((grey * scale).clip(0, _WHITE).astype(np.uint8))


def encode_jpeg(image: Array, quality: int = 90) -> bytes:
    """An RGB image as the bytes of a JPEG file."""
    bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    _, encoded = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return encoded.tobytes()
