"""Settings of the whole process, which a command may change and a library may not."""

import atexit
import ctypes
import gc
import logging
import os
import platform
import signal
import sys
import warnings
from contextlib import suppress

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # glibc's numbers for these options
_KEPT_FREE_BYTES = 2**29
_LARGEST_HEAP_BLOCK = 2**25  # bytes; glibc allows no more
_COLLECT_EVERY = (10_000, 10, 100)
_STANDARD_ERROR = 2
_KILLED = 128  # a shell adds the signal's number to this
_NOISY_LIBRARIES = r"(pytorch_lightning|lightning_fabric|torch|torchmetrics|wandb|hydra)\b"


def debugging() -> bool:
    """With FACEUQ_DEBUG=1, tracebacks and the libraries' warnings are shown."""
    return bool(os.environ.get("FACEUQ_DEBUG"))


def _is_zen_4() -> bool:
    with suppress(OSError), open("/proc/cpuinfo") as file:
        first = file.read(4096)
        return "AuthenticAMD" in first and "cpu family\t: 25\n" in first and "avx512f" in first
    return False


def _stop(number: int, _frame: object) -> None:
    """End with the status that a shell gives a killed command, but only after tidying up."""
    signal.signal(number, signal.SIG_DFL)
    sys.exit(_KILLED + number)


def _skip_the_last_collection() -> None:
    """The last thing that a command does. Triton's bindings then list their objects as leaks, which nobody need see."""
    gc.freeze()
    if not debugging():
        sys.stderr.flush()
        os.dup2(os.open(os.devnull, os.O_WRONLY), _STANDARD_ERROR)


def _speed_up() -> None:
    # One instruction of NumPy's AVX-512 sort is so slow on this processor that its AVX2 sort is seven times as fast.
    if _is_zen_4() and "NPY_ENABLE_CPU_FEATURES" not in os.environ:
        os.environ.setdefault("NPY_DISABLE_CPU_FEATURES", "X86_V4 AVX512_SKX AVX512_ICL AVX512_SPR")
    # By default each large tensor is mapped afresh, and its page faults take a third of a small network's time.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_HEAP_BLOCK)
        libc.mallopt(_M_TRIM_THRESHOLD, _KEPT_FREE_BYTES)
    # The libraries make a million objects that never die. Searching them for cycles, again and again while they are
    # imported and once more at the end, takes a third of a short command.
    gc.set_threshold(*_COLLECT_EVERY)
    atexit.register(_skip_the_last_collection)


def _show_only_our_messages() -> None:
    logger = logging.getLogger("faceuq")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.propagate = False
    is_first_process = os.environ.get("LOCAL_RANK", "0") == "0"
    logger.setLevel(logging.INFO if is_first_process else logging.WARNING)
    if not debugging():
        warnings.filterwarnings("ignore", module=_NOISY_LIBRARIES)
        os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # a damaged image is reported as a failure to acquire


def prepare_process() -> None:
    """Called by every command, before it imports anything heavy."""
    # Left to itself, Lightning ends a training run on this signal as if it had succeeded, and ignores it in prediction.
    signal.signal(signal.SIGTERM, _stop)
    os.environ["WANDB_ERROR_REPORTING"] = "false"  # for as long as the process lives, since W&B works at its exit too
    _speed_up()
    _show_only_our_messages()
