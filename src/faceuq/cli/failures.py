"""Ending a command with a few lines in place of a traceback."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import FaceuqError
from ..io.printing import printable
from .process import debugging


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def explain(error: BaseException) -> str | None:
    """The message for a failure that the user can mend, or None for a fault in faceuq."""
    for cause in _causes(error):
        text = str(cause)
        if isinstance(cause, FaceuqError):
            return text.rpartition("FaceuqError: ")[2].strip()  # a loader's worker puts its traceback in front
        if isinstance(cause, OSError) and cause.errno:
            remedy = (
                "Free some space, and run the command again."
                if cause.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
                else "Check the path and its permissions."
            )
            return f"{os.strerror(cause.errno)}{f': {cause.filename}' if cause.filename else ''}. {remedy}"
        if isinstance(cause, MemoryError) or "out of memory" in text or "can't allocate memory" in text:
            return "Out of memory. Lower data.batch_size, or use fewer pairs."
        if "DataLoader worker" in text:
            return (
                f"{text.strip().splitlines()[0]}\nA loader process died, most often for lack of memory. Lower"
                " data.num_workers, and run the command again."
            )
        if "Connection closed by peer" in text or "Connection reset by peer" in text:
            return "Another process of this run died. Run the command again to continue."
        if type(cause).__name__ == "MisconfigurationException":
            return text.strip()
    return None


@contextmanager
def short_errors() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if debugging() or (message := explain(error)) is None:
            raise
        sys.exit(f"Error: {printable(message, keep_lines=True)}")
