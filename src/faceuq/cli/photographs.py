"""What the commands that take photographs share: a verifier in, and lines or rows out."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import FaceuqError
from ..imaging.folders import images_in
from ..imaging.pictures import FaceIn, Picture
from ..io.formats import to_json
from ..io.printing import printable
from ..io.spreadsheet import to_csv
from ..verifier.verifier import Verifier

_HEADING_WIDTH = 18


def load_verifier(options: Namespace, device: str | None = None) -> Verifier:
    """The one that `--verifier` names, set to find faces as the other options say."""
    return Verifier.load(options.verifier, detector=options.detector, aligned=options.aligned, device=device)


def one_person(path: Path, face: int | None) -> Picture | Sequence[Picture]:
    """An image, perhaps with the number of the face that is meant, or the images of a folder."""
    if not path.is_dir():
        return path if face is None else FaceIn(path, face)
    if face is not None:
        raise FaceuqError(f"A face can be chosen in one image, but {path} is a folder.")
    return list(images_in(path).values())


def print_lines(lines: Mapping[str, str]) -> None:
    """Each text beside its heading."""
    for heading, text in lines.items():
        print(heading.ljust(_HEADING_WIDTH) + printable(text))


def print_rows(rows: Sequence[dict[str, Any]], as_json: bool) -> None:
    """As JSON, or as CSV under the first row's keys."""
    if as_json:
        print(to_json(rows), end="")
    else:
        print(to_csv(list(rows[0]), (list(row.values()) for row in rows)), end="")
