"""Image files to RGB bytes."""

import io
import os
import threading
import warnings
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageOps

from .. import limits
from ..records import Array, Status

SUFFIXES = frozenset(
    [
        ".jpg",
        ".jpeg",
        ".jpe",
        ".jfif",
        ".png",
        ".bmp",
        ".pgm",
        ".ppm",
        ".pnm",
        ".tif",
        ".tiff",
        ".webp",
        ".jp2",
        ".gif",
        ".avif",
        ".heic",
        ".heif",
    ]
)
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "JPEG2000", "GIF", "AVIF", "HEIF")
_PILLOW_ONLY = ("AVIF", "HEIF")  # OpenCV is faster, but ignores the rotation of the one and cannot read the other
_FILTERS = threading.Lock()  # threads that overlap in `catch_warnings` would leave all warnings silenced

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
pillow_heif.register_heif_opener()


class UnusableImage(Exception):
    """An image that gives no face. `status` says why."""

    def __init__(self, status: Status) -> None:
        super().__init__(status.label)
        self.status = status


def read_file(path: str | Path) -> bytes:
    if os.stat(path).st_size > limits.IMAGE_BYTES:
        raise UnusableImage(Status.TOO_LARGE)
    with open(path, "rb") as file:
        return file.read()


def from_pillow(picture: Image.Image, upright: bool = True) -> Array:
    """As `decode` would give the picture's file."""
    turned = ImageOps.exif_transpose(picture) if upright else picture
    if turned.mode.startswith(("I", "F")):  # Pillow's own conversion would turn all above 255 white
        grey = np.asarray(turned)
        is_16_bit = turned.mode.startswith("I;16") or grey.max() > 255
        is_fraction = turned.mode == "F" and grey.max() <= 1
        scale = 1 / 256 if is_16_bit else 255 if is_fraction else 1
        turned = Image.fromarray((grey * scale).clip(0, 255).astype(np.uint8))
    return np.asarray(turned.convert("RGB"))


def decode(data: bytes, upright: bool = True) -> Array:
    """(height, width, 3) RGB. Grey is repeated, alpha is dropped, 16 bits become 8, and `upright` applies EXIF."""
    try:
        with _FILTERS, warnings.catch_warnings(action="ignore"):
            picture = Image.open(io.BytesIO(data), formats=_FORMATS)
        if picture.width * picture.height > limits.PIXELS:
            raise UnusableImage(Status.TOO_LARGE)
        if picture.format in _PILLOW_ONLY:
            return from_pillow(picture, upright)
        image = cv2.imdecode(
            np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR | (0 if upright else cv2.IMREAD_IGNORE_ORIENTATION)
        )
    except Image.DecompressionBombError:
        raise UnusableImage(Status.TOO_LARGE) from None
    except (OSError, ValueError, KeyError, EOFError, SyntaxError, RuntimeError, cv2.error):
        image = None
    if image is None:
        raise UnusableImage(Status.UNREADABLE)
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def encode_jpeg(image: Array, quality: int = 90) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[
        1
    ].tobytes()
