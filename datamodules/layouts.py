"""Finding the parts of a data set, which archives and people put in different places."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from faceuq.errors import FaceuqError, StrPath, existing_folder

_SAMPLED_IMAGES = 20  # that are looked for in each folder, since a few may be missing


def data_folder(path: StrPath) -> Path:
    """The folder that the user gave as a data set's root, which must exist."""
    return existing_folder(path, "data folder")


def in_folders(folders: Iterable[str], *names: str) -> list[str]:
    """Each of these names in each of these folders. A folder ends in `/`, or is empty for the root."""
    candidates = []
    for folder in folders:
        candidates += [folder + name for name in names]
    return candidates


def find_optional(root: Path, candidates: Iterable[str]) -> Path | None:
    """The first of these files or folders that exists below `root`, if any does."""
    for candidate in candidates:
        if (root / candidate).exists():
            return root / candidate
    return None


def find_file(root: Path, candidates: Iterable[str], remedy: str = "Check data.root.") -> Path:
    """The first of these files or folders that exists below `root`. One of them must."""
    names = list(candidates)
    found = find_optional(root, names)
    if found is None:
        raise FaceuqError(f"{root} holds none of: {', '.join(names)}. {remedy}")
    return found


def image_folder(root: Path, candidates: Iterable[str], names: pa.Array) -> Path:
    """The first folder that holds some of these images. If none does, the check for missing files will say so."""
    samples = names[:_SAMPLED_IMAGES].to_pylist()
    for folder in ("", *candidates):
        if find_optional(root / folder, samples):
            return root / folder
    return root
