"""`torch.save` files from before torch 1.6, which torch itself reads only by running the code that they name.

Several published recognisers come in this form: five pickles, and then the bytes of each storage. The fourth pickle is
what was saved, and the fifth lists the storages in their order.
"""

import pickle
import struct
from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from .pickles import BoundedFile, DataUnpickler, Inert

_MAGIC = 0x1950A86A20F9469CFC6C
_LENGTH = struct.Struct("<q")  # in values, before each storage
_DTYPES = {
    "BoolStorage": torch.bool,
    "ByteStorage": torch.uint8,
    "CharStorage": torch.int8,
    "ShortStorage": torch.int16,
    "IntStorage": torch.int32,
    "LongStorage": torch.int64,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "FloatStorage": torch.float32,
    "DoubleStorage": torch.float64,
}


class _Unpickler(pickle._Unpickler):
    """Makes tensors over empty storages, which are filled afterwards. Any other object is an inert stand-in."""

    def __init__(self, file: BoundedFile, size: int) -> None:
        super().__init__(file, encoding="latin-1")
        self.storages: dict[str, Tensor] = {}
        self._bytes_left = size

    def find_class(self, module: str, name: str) -> Any:
        is_torchs = module.split(".")[0] == "torch"
        if is_torchs and name in _DTYPES:
            return _DTYPES[name]
        if is_torchs and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return _tensor
        if is_torchs and name == "_rebuild_parameter":
            return _parameter
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        return type("Inert", (Inert,), {})

    def persistent_load(self, pid: Any) -> Any:
        kind, *details = pid
        if kind != "storage":  # the source of a whole model's class
            return type("Inert", (Inert,), {})
        dtype, key, _device, length, view = details
        if key not in self.storages:
            self._bytes_left -= length * dtype.itemsize
            if self._bytes_left < 0:
                raise pickle.UnpicklingError("its tensors are larger than the file")
            self.storages[key] = torch.empty(length, dtype=dtype)
        if view is None:
            return self.storages[key]
        _view_key, start, size = view
        return self.storages[key][start : start + size]


def _tensor(storage: Tensor, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: Any) -> Tensor:
    return storage.as_strided(shape, strides, storage.storage_offset() + offset)


def _parameter(values: Tensor, *_: Any) -> Tensor:
    return values


def load_old_checkpoint(path: Path) -> Any:
    """What was saved, with its tensors on the CPU. A damaged file can raise nearly anything."""
    size = path.stat().st_size
    with path.open("rb") as file:
        bounded = BoundedFile(file, size)
        magic, _protocol, machine = (DataUnpickler(bounded).load() for _ in range(3))
        if magic != _MAGIC or not machine["little_endian"]:
            raise pickle.UnpicklingError("it is not a little-endian checkpoint")
        unpickler = _Unpickler(bounded, size)
        saved = unpickler.load()
        keys = DataUnpickler(bounded).load()
        if sorted(keys) != sorted(unpickler.storages):
            raise pickle.UnpicklingError("it lacks some of its tensors")
        for key in keys:
            storage = unpickler.storages[key]
            (length,) = _LENGTH.unpack(file.read(_LENGTH.size))
            if length != len(storage) or file.readinto(storage.view(torch.uint8).numpy().data) != storage.nbytes:
                raise pickle.UnpicklingError("a tensor is incomplete")
    return saved
