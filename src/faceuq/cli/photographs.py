"""What the commands that take photographs share: a verifier in, and lines or rows out."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import Any

from ..io.formats import to_json
from ..io.printing import printable
from ..io.spreadsheet import to_csv
from ..verifier.verifier import Verifier

_HEADING_WIDTH = 18


def load_verifier(options: Namespace, device: str | None = None) -> Verifier:
    """The one that `--verifier` names, set to find faces as the other options say."""
    return Verifier.load(options.verifier, detector=options.detector, aligned=options.aligned, device=device)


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
