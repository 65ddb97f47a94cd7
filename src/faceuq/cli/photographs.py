"""What `faceuq verify` and `faceuq rank` share: a folder's images in, and rows out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..errors import FaceuqError, existing_folder
from ..imaging.folders import ImageFolder
from ..io.formats import to_json
from ..io.spreadsheet import to_csv


def images_in(folder: Path) -> dict[str, Path]:
    """The path of each image below a folder, by its name there."""
    source = ImageFolder.at(existing_folder(folder, "folder"))
    names, _ = source.scan()
    if not names:
        raise FaceuqError(f"{folder} holds no images.")
    return {name: Path(source.path(name)) for name in names}


def print_rows(rows: Sequence[dict[str, Any]], as_json: bool) -> None:
    """As JSON, or as CSV under the first row's keys."""
    if as_json:
        print(to_json(rows), end="")
    else:
        print(to_csv(list(rows[0]), (list(row.values()) for row in rows)), end="")
