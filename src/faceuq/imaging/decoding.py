"""Image files to RGB bytes."""

import io
import os
import threading
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from .. import limits
from ..arrays import Array
from ..hashing import file_stamp
from .status import Status, UnusableImage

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
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "JPEG2000", "GIF", "AVIF")
_FILTERS = threading.Lock()  # threads that overlap in `catch_warnings` would leave all warnings silenced

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def read_file(path: str | Path) -> bytes:
    if os.stat(path).st_size > limits.IMAGE_BYTES:
        raise UnusableImage(Status.TOO_LARGE)
    with open(path, "rb") as file:
        return file.read()


def decode(data: bytes, upright: bool = True) -> Array:
    """(height, width, 3) RGB. Grey is repeated, alpha is dropped, 16 bits become 8, and `upright` applies EXIF."""
    try:
        with _FILTERS, warnings.catch_warnings(action="ignore"):
            width, height = Image.open(io.BytesIO(data), formats=_FORMATS).size
        if width * height > limits.PIXELS:
            raise UnusableImage(Status.TOO_LARGE)
        image = cv2.imdecode(
            np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR | (0 if upright else cv2.IMREAD_IGNORE_ORIENTATION)
        )
    except Image.DecompressionBombError:
        raise UnusableImage(Status.TOO_LARGE) from None
    except (OSError, ValueError, KeyError, cv2.error):
        image = None
    if image is None:
        raise UnusableImage(Status.UNREADABLE)
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def encode_jpeg(image: Array, quality: int = 90) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[
        1
    ].tobytes()


@dataclass(frozen=True)
class ImageFolder:
    """Images by their path below a folder."""

    location: str

    @classmethod
    def at(cls, folder: Path) -> "ImageFolder":
        return cls(str(folder.resolve()))

    def read(self, name: str) -> bytes:
        return read_file(os.path.join(self.location, name))

    def stamps(self, names: Sequence[str]) -> Iterator[str | None]:
        for name in names:
            try:
                yield file_stamp(os.path.join(self.location, name))
            except OSError:
                yield None

    def scan(self) -> tuple[list[str], int]:
        """The sorted names of all images, and the number of other files. Hidden files and system litter are neither."""
        names: list[str] = []
        others = 0
        visited: set[str] = set()
        for folder, folders, files in os.walk(self.location, followlinks=True, onerror=_raise):
            if (real := os.path.realpath(folder)) in visited:  # a link back into the tree
                folders.clear()
                continue
            visited.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__MACOSX")
            prefix = "" if folder == self.location else Path(folder).relative_to(self.location).as_posix() + "/"
            kept = [name for name in files if name[0] != "." and name.lower() not in ("thumbs.db", "desktop.ini")]
            images = [prefix + name for name in kept if name[name.rfind(".") :].lower() in SUFFIXES]
            names += images
            others += len(kept) - len(images)
        return sorted(names), others


def _raise(error: OSError) -> None:
    raise error
