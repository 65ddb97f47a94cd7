"""The error that users see, and the checks that many places share."""

import os
from collections.abc import Collection
from pathlib import Path

StrPath = str | os.PathLike[str]


class FaceuqError(ValueError):
    """Bad input or an impossible request. The message names the cause and the remedy."""


def user_path(path: StrPath) -> Path:
    """The path with `~` expanded where it means a home folder. `Path.expanduser` raises on any other `~`."""
    return Path(os.path.expanduser(path))


def existing_file(path: StrPath, what: str) -> Path:
    """The path of a file that must exist. `what` is how the error names it, such as "pair list"."""
    found = user_path(path)
    if not found.is_file():
        problem = "is a folder, not a file" if found.is_dir() else "does not exist"
        raise FaceuqError(f"The {what} {found} {problem}. Check the path.")
    return found


def existing_folder(path: StrPath, what: str) -> Path:
    """The path of a folder that must exist. `what` is how the error names it, such as "data folder"."""
    found = user_path(path)
    if not found.is_dir():
        problem = "is a file, not a folder" if found.exists() else "does not exist"
        raise FaceuqError(f"The {what} {found} {problem}. Check the path.")
    return found


def check_choice(option: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is none of the option's choices."""
    if value not in choices:
        listed = ", ".join(str(choice) for choice in choices)
        raise FaceuqError(f"{option} cannot be {value!r}. Choose from: {listed}.")


def check_rate(option: str, value: object) -> None:
    """Refuse a value that is not a number strictly between 0 and 1."""
    if not isinstance(value, int | float) or not 0 < value < 1:
        raise FaceuqError(f"{option} must be a number between 0 and 1, not {value!r}.")


def check_count(option: str, value: object, least: int = 1) -> None:
    """Refuse a value that is not a whole number, or is below `least`."""
    if not isinstance(value, int) or value < least:
        raise FaceuqError(f"{option} must be a whole number of at least {least}, not {value!r}.")
