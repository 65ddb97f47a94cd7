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

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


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
    sys.exit(128 + number)


def prepare_process() -> None:
    # Left to itself, Lightning ends a training run on this signal as if it had succeeded, and ignores it in prediction.
    signal.signal(signal.SIGTERM, _stop)
    # One instruction of NumPy's AVX-512 sort is so slow on this processor that its AVX2 sort is seven times as fast.
    if _is_zen_4() and "NPY_ENABLE_CPU_FEATURES" not in os.environ:
        os.environ.setdefault("NPY_DISABLE_CPU_FEATURES", "X86_V4 AVX512_SKX AVX512_ICL AVX512_SPR")
    # By default each large tensor is mapped afresh, and its page faults take a third of a small network's time.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**29)
    # The libraries make a million objects that never die. Searching them for cycles, again and again while they are
    # imported and once more at the end, takes a third of a short command.
    gc.set_threshold(10_000, 10, 100)
    atexit.register(gc.freeze)
    logger = logging.getLogger("faceuq")
    logger.handlers, logger.propagate = [logging.StreamHandler(sys.stderr)], False
    logger.setLevel(logging.INFO if os.environ.get("LOCAL_RANK", "0") == "0" else logging.WARNING)
    if not debugging():
        warnings.filterwarnings(
            "ignore", module=r"(pytorch_lightning|lightning_fabric|torch|torchmetrics|wandb|hydra)\b"
        )
