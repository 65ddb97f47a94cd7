"""Finding the parts of a data set, which archives and people put in different places."""

from collections.abc import Iterable
from pathlib import Path

from faceuq.errors import FaceuqError


def find_optional(root: Path, candidates: Iterable[str]) -> Path | None:
    return next((root / candidate for candidate in candidates if (root / candidate).exists()), None)


def find_file(root: Path, candidates: Iterable[str], remedy: str = "Check data.root.") -> Path:
    names = list(candidates)
    if (found := find_optional(root, names)) is None:
        raise FaceuqError(f"{root} holds none of: {', '.join(names)}. {remedy}")
    return found


def image_folder(root: Path, candidates: Iterable[str], samples: Iterable[str]) -> Path:
    """The first folder that holds one of these images. If none does, the check for missing files will say so."""
    names = list(samples)
    return next((root / folder for folder in ("", *candidates) if find_optional(root / folder, names)), root)
