"""Ending a command with a few lines in place of a traceback."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import FaceuqError
from ..io.printing import printable
from .process import debugging

_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_INTERRUPTED = 130  # the status that a shell gives a command after Ctrl-C


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _explain_os_error(error: OSError, number: int) -> str:
    what = os.strerror(number)
    if error.filename:
        what += f": {error.filename}"
    if number in _NO_SPACE:
        return f"{what}. Free some space, and run the command again."
    return f"{what}. Check the path and its permissions."


def explain(error: BaseException) -> str | None:
    """The message for a failure that the user can mend, or None for a fault in faceuq."""
    for cause in _causes(error):
        text = str(cause)
        if isinstance(cause, FaceuqError):
            return text.rpartition("FaceuqError: ")[2].strip()  # a loader's worker puts its traceback in front
        if isinstance(cause, OSError) and cause.errno:
            return _explain_os_error(cause, cause.errno)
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
    """End the program with one message, for any failure that the user can mend."""
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except Exception as error:
        message = explain(error)
        if message is None or debugging():
            raise
        sys.exit(f"Error: {printable(message, keep_lines=True)}")
