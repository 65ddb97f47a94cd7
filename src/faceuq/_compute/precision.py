"""Computing in true float32, whatever the program around faceuq has asked of torch."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch

_REDUCED = ("tf32", "bf16")  # each keeps ten bits or fewer of a product


class _FullFloat32:
    """torch's switches hold for the whole process, so the first thread in sets them and the last one out restores."""

    def __init__(self, *switches: Any) -> None:
        self._switches = switches
        self._lock = threading.Lock()
        self._users = 0
        self._before: list[tuple[Any, str]] = []

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            for switch in self._switches:
                if switch.fp32_precision in _REDUCED:
                    self._before.append((switch, switch.fp32_precision))
                    switch.fp32_precision = "ieee"

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            while self._before and not self._users:
                switch, setting = self._before.pop()
                switch.fp32_precision = setting


_backends: Any = torch.backends
_FULL_FLOAT32 = {
    "cpu": _FullFloat32(_backends.mkldnn.matmul, _backends.mkldnn.conv),
    "cuda": _FullFloat32(_backends.cuda.matmul, _backends.cudnn.conv),
}


@contextmanager
def precision(device: torch.device, fast: bool = False) -> Iterator[None]:
    """bfloat16 if `fast`, and otherwise true float32: by default cuDNN convolves with 10 bits of mantissa."""
    with _FULL_FLOAT32.get(device.type, nullcontext()), torch.autocast(device.type, torch.bfloat16, enabled=fast):
        yield
