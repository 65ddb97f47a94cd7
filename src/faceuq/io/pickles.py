"""Other tools' pickles and checkpoints, read without running anything that they name."""

import pickle
import warnings
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import torch

from ..errors import FaceuqError


class _Inert:
    """Stands in for a class or function that a file names, and only remembers its arguments."""

    arguments: Any = ()
    state: Any = None

    def __init__(self, *arguments: Any, **_: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        pass


class _Dtype(_Inert):
    def build(self) -> np.dtype:
        name = self.arguments[0]
        dtype = np.dtype(name.decode() if isinstance(name, bytes) else name)
        if dtype.kind not in "biufSU":
            raise pickle.UnpicklingError(f"it holds an array of {dtype}")
        return dtype.newbyteorder(">") if self.state[1] in (">", b">") else dtype


class _Array(_Inert):
    def build(self) -> Any:
        if self.state is None:  # protocol 5
            data, dtype, shape, order = self.arguments
        else:
            *_, shape, dtype, fortran, data = self.state
            order = "F" if fortran else "C"
        return np.frombuffer(data, dtype.build()).reshape(shape, order=order)


def _scalar(dtype: _Dtype, data: bytes) -> Any:
    return np.frombuffer(data, dtype.build())[0].item()


def _latin1(text: str, _encoding: str) -> bytes:
    return text.encode("latin-1")


_PLAIN_DATA = {
    "OrderedDict": OrderedDict,
    "encode": _latin1,  # how Python 3 writes bytes in protocol 2
    "dtype": _Dtype,
    "ndarray": _Array,
    "_reconstruct": _Array,
    "_frombuffer": _Array,
    "scalar": _scalar,
}


class _DataUnpickler(pickle._Unpickler):
    """The Python unpickler, since the C one allocates whatever a damaged memo index asks for."""

    def find_class(self, module: str, name: str) -> Any:
        if module.split(".")[0] not in ("numpy", "collections", "_codecs") or name not in _PLAIN_DATA:
            raise pickle.UnpicklingError(f"it would run {module}.{name}")
        return _PLAIN_DATA[name]


class _BoundedFile:
    """Reads no more than the file holds, whatever length a damaged record claims."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self.read, self.readline = (lambda count: file.read(min(count, size))), file.readline


def _built(value: Any) -> Any:
    if isinstance(value, _Array):
        return value.build()
    if isinstance(value, dict):
        return {key.decode() if isinstance(key, bytes) else key: _built(item) for key, item in value.items()}
    return [_built(item) for item in value] if isinstance(value, list | tuple) else value


def load_pickle(path: Path) -> Any:
    """Lists, dicts, bytes, numbers and NumPy arrays, from Python 2 or 3."""
    with path.open("rb") as file:
        try:
            return _built(_DataUnpickler(_BoundedFile(file, path.stat().st_size), encoding="bytes").load())
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise FaceuqError(
                f"{path} is damaged, or is not a pickle of plain data: {error or 'it ends early'}."
            ) from error


def load_torch(path: Path) -> Any:
    """A `torch.save` file. Objects beside the tensors, such as a trainer's settings, become inert stand-ins."""
    try:
        foreign = torch.serialization.get_unsafe_globals_in_checkpoint(path) if zipfile.is_zipfile(path) else []
        stand_ins: list[Any] = [(type("Inert", (_Inert,), {}), name) for name in foreign]
        with torch.serialization.safe_globals(stand_ins), warnings.catch_warnings(action="ignore"):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise FaceuqError(
            f"{path} is damaged, or holds more than weights, and loading it could run code. "
            "Save the model's state_dict() alone, best as safetensors."
        ) from error
