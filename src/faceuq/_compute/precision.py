"""Computing in true float32, whatever the program around faceuq has asked of torch."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch

_REDUCED = ("tf32", "bf16")  # each keeps ten bits or fewer of a product
_FULL = "ieee"
_INHERITED = "none"


def _restore(backend: Any, setting: str) -> None:
    """A backend that only followed torch's general setting must go on following it."""
    backend.fp32_precision = _INHERITED
    if backend.fp32_precision != setting:
        backend.fp32_precision = setting


class _FullFloat32:
    """A block inside which these backends of torch do not round float32.

    Their settings hold for the whole process, so the first thread in changes them and the last one out restores them.
    """

    def __init__(self, *backends: Any) -> None:
        self._backends = backends
        self._lock = threading.Lock()
        self._users = 0
        self._changed: list[tuple[Any, str]] = []  # each backend, with the setting that it had

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            for backend in self._backends:
                if backend.fp32_precision in _REDUCED:
                    self._changed.append((backend, backend.fp32_precision))
                    backend.fp32_precision = _FULL

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                for backend, setting in reversed(self._changed):
                    _restore(backend, setting)
                self._changed.clear()


_backends: Any = torch.backends  # its type stubs lack these members
_FULL_FLOAT32 = {
    "cpu": _FullFloat32(_backends.mkldnn.matmul, _backends.mkldnn.conv),
    "cuda": _FullFloat32(_backends.cuda.matmul, _backends.cudnn.conv),
}


@contextmanager
def precision(device: torch.device, fast: bool = False) -> Iterator[None]:
    """Inside the block, the device computes in bfloat16 if `fast`, and otherwise in true float32.

    True float32 has to be asked for: by default cuDNN convolves with 10 bits of mantissa.
    """
    full_float32 = _FULL_FLOAT32.get(device.type, nullcontext())
    with full_float32, torch.autocast(device.type, torch.bfloat16, enabled=fast):
        yield
