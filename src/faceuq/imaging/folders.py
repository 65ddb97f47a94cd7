"""Images by their path below a folder."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import FaceuqError, StrPath, existing_folder
from ..io.hashing import file_stamp
from ..io.ownership import OWN_FOLDERS, holds_outputs
from .decoding import SUFFIXES, read_file

_LITTER = ("thumbs.db", "desktop.ini", "__macosx")  # what Windows and macOS leave in folders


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


def _is_image(name: str) -> bool:
    _, suffix = os.path.splitext(name)
    return suffix.lower() in SUFFIXES


def _raise(error: OSError) -> None:
    """`os.walk` would otherwise pass over a folder that it cannot read."""
    raise error


@dataclass(frozen=True)
class ImageFolder:
    """The images below a folder on a disk, as an `ImageSource`."""

    location: str

    @classmethod
    def at(cls, folder: Path) -> "ImageFolder":
        """The source for a folder, which is the same however the folder is named."""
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
        """The bytes of the image file of this name."""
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
        for folder, files, is_output in self._walk():
            prefix = "".join(f"{_readable(part)}/" for part in folder.relative_to(self.location).parts)
            images = [prefix + _readable(name) for name in files if _is_image(name)]
            names += images
            if not is_output:
                others += len(files) - len(images)
        if len(set(names)) < len(names):
            raise FaceuqError(
                f"{self.location} holds one name in two encodings, such as UTF-8 and Latin-1. Rename one."
            )
        return sorted(names), others

    def _walk(self) -> Iterator[tuple[Path, list[str], bool]]:
        """Each folder once, with its files other than litter, and whether faceuq has written results in it."""
        visited: set[str] = set()
        # `os.walk` enters only those subfolders that are left in its list.
        for folder, subfolders, files in os.walk(self.location, followlinks=True, onerror=_raise):
            real = os.path.realpath(folder)
            if real in visited:  # a link back into the tree
                subfolders.clear()
                continue
            visited.add(real)
            is_output = holds_outputs(Path(folder), subfolders, files)
            passed_over = OWN_FOLDERS if is_output else ()
            subfolders[:] = sorted(name for name in subfolders if not _is_litter(name) and name not in passed_over)
            yield Path(folder), [name for name in files if not _is_litter(name)], is_output


def images_in(folder: StrPath) -> dict[str, Path]:
    """The path of each image below a folder, by its name there."""
    source = ImageFolder.at(existing_folder(folder, "folder"))
    names, _ = source.scan()
    if not names:
        raise FaceuqError(f"{folder} holds no images.")
    return {name: Path(source.path(name)) for name in names}
