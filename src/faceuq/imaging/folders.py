"""Images by their path below a folder."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import FaceuqError
from ..io.hashing import file_stamp
from ..io.ownership import OWN_FOLDERS, holds_outputs
from .decoding import SUFFIXES, read_file

_LITTER = ("thumbs.db", "desktop.ini", "__macosx")


def _readable(part: str) -> str:
    """A name that is not UTF-8, as old Windows archives hold them, is read as Latin-1."""
    try:
        part.encode()
    except UnicodeEncodeError:
        return os.fsencode(part).decode("latin-1")
    return part


def _spellings(part: str) -> Iterator[str]:
    """The ways in which a disk may store a name with accents."""
    yield part
    yield unicodedata.normalize("NFC", part)
    yield unicodedata.normalize("NFD", part)
    with suppress(UnicodeError):
        yield os.fsdecode(part.encode("latin-1"))


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _LITTER


def _raise(error: OSError) -> None:
    raise error


@dataclass(frozen=True)
class ImageFolder:
    """An `ImageSource` on a disk."""

    location: str

    @classmethod
    def at(cls, folder: Path) -> "ImageFolder":
        """The same source for every way to name the folder."""
        return cls(str(folder.resolve()))

    def path(self, name: str) -> str:
        """Where the image of this name is, however the disk spells its accents."""
        path = os.path.join(self.location, name)
        if name.isascii() or os.path.exists(path):
            return path
        path = self.location
        for part in Path(name).parts:
            candidates = [os.path.join(path, spelling) for spelling in _spellings(part)]
            path = next(filter(os.path.exists, candidates), candidates[0])
        return path

    def read(self, name: str) -> bytes:
        """The encoded image."""
        return read_file(self.path(name))

    def stamps(self, names: Sequence[str]) -> Iterator[str | None]:
        """For each image, text that changes whenever it does, or None if it is missing."""
        for name in names:
            try:
                yield file_stamp(self.path(name))
            except OSError:
                yield None

    def scan(self) -> tuple[list[str], int]:
        """The sorted names of all images, and the number of other files.

        Hidden files, system litter and faceuq's own outputs are neither.
        """
        names: list[str] = []
        others = 0
        visited: set[str] = set()
        for folder, folders, files in os.walk(self.location, followlinks=True, onerror=_raise):
            if (real := os.path.realpath(folder)) in visited:  # a link back into the tree
                folders.clear()
                continue
            visited.add(real)
            is_output = holds_outputs(Path(folder), folders, files)
            passed_over = OWN_FOLDERS if is_output else ()
            folders[:] = sorted(name for name in folders if not _is_litter(name) and name not in passed_over)
            prefix = "".join(f"{_readable(part)}/" for part in Path(folder).relative_to(self.location).parts)
            kept = [name for name in files if not _is_litter(name)]
            images = [prefix + _readable(name) for name in kept if os.path.splitext(name)[1].lower() in SUFFIXES]
            names += images
            others += 0 if is_output else len(kept) - len(images)
        if len(set(names)) < len(names):
            raise FaceuqError(
                f"{self.location} holds one name in two encodings, such as UTF-8 and Latin-1. Rename one."
            )
        return sorted(names), others
