"""How a face was acquired, or why it was not."""

from enum import IntEnum
from typing import Any


class Status(IntEnum):
    ALREADY_ALIGNED = 0
    RESIZED_AS_ALIGNED = 1
    FROM_LANDMARKS = 2
    FROM_BOX = 3
    DETECTED = 4
    ONE_OF_SEVERAL = 5
    TURNED_UPRIGHT = 6
    UNREADABLE = 16
    TOO_LARGE = 17
    NO_FACE_FOUND = 18
    MISSING_FILE = 19
    UNUSABLE_EMBEDDING = 20

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


def is_acquired(status: Any) -> Any:
    """For a number, an array or a tensor."""
    return status < int(Status.UNREADABLE)


class UnusableImage(Exception):
    def __init__(self, status: Status) -> None:
        super().__init__(status.label)
        self.status = status
