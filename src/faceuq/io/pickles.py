"""Other tools' pickles, read without running anything that they name."""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..errors import FaceuqError
from ..records import Array

_PLAIN_KINDS = "biufSU"  # of NumPy arrays: truth values, numbers and text, but no objects
_PLAIN_PACKAGES = ("numpy", "collections", "_codecs")


class Inert:
    """Stands in for a class or function that a file names, and only remembers its arguments."""

    arguments: Any = ()
    state: Any = None

    def __init__(self, *arguments: Any, **_: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        pass


class _Dtype(Inert):
    """Stands in for a NumPy dtype until the whole pickle has been read."""

    def build(self) -> np.dtype:
        """The dtype, unless its arrays could hold objects."""
        dtype = np.dtype(_as_text(self.arguments[0]))
        if dtype.kind not in _PLAIN_KINDS:
            raise pickle.UnpicklingError(f"it holds an array of {dtype}")
        byte_order = self.state[1]  # after the version of the state
        if byte_order in (">", b">"):
            return dtype.newbyteorder(">")
        return dtype


class _Array(Inert):
    """Stands in for a NumPy array until the whole pickle has been read."""

    def build(self) -> Array:
        """The array, made from its bytes alone."""
        if self.state is None:  # protocol 5
            data, dtype, shape, order = self.arguments
        else:
            *_, shape, dtype, is_fortran, data = self.state
            order = "F" if is_fortran else "C"
        return np.frombuffer(data, dtype.build()).reshape(shape, order=order)


def _as_text(name: Any) -> Any:
    """Python 2's strings arrive as bytes."""
    return name.decode() if isinstance(name, bytes) else name


def _scalar(dtype: _Dtype, data: bytes) -> Any:
    return np.frombuffer(data, dtype.build())[0].item()


def _latin1(text: str, _encoding: str) -> bytes:
    return text.encode("latin-1")


# What is called in place of each name that a pickle may use.
_PLAIN_DATA = {
    "OrderedDict": OrderedDict,
    "encode": _latin1,  # how Python 3 writes bytes in protocol 2
    "dtype": _Dtype,
    "ndarray": _Array,
    "_reconstruct": _Array,
    "_frombuffer": _Array,
    "scalar": _scalar,
}


class DataUnpickler(pickle._Unpickler):
    """The Python unpickler, since the C one allocates whatever a damaged memo index asks for."""

    def find_class(self, module: str, name: str) -> Any:
        """The harmless stand-in for a name in the pickle. Any other name is refused."""
        package = module.split(".")[0]
        if package not in _PLAIN_PACKAGES or name not in _PLAIN_DATA:
            raise pickle.UnpicklingError(f"it would run {module}.{name}")
        return _PLAIN_DATA[name]


class BoundedFile:
    """Reads no more than the file holds, whatever length a damaged record claims."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file = file
        self._size = size

    def read(self, count: int) -> bytes:
        """The next `count` bytes, without setting aside room for more than the file has."""
        return self._file.read(min(count, self._size))

    def readline(self) -> bytes:
        """The next line."""
        return self._file.readline()


def _built(value: Any) -> Any:
    """The value with arrays in place of their stand-ins, text for keys, and lists for tuples."""
    if isinstance(value, _Array):
        return value.build()
    if isinstance(value, dict):
        return {_as_text(key): _built(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_built(item) for item in value]
    return value


def load_pickle(path: Path) -> Any:
    """The lists, dicts, bytes, numbers and NumPy arrays in a pickle from Python 2 or 3. All else is refused."""
    with path.open("rb") as file:
        try:
            bounded = BoundedFile(file, path.stat().st_size)
            return _built(DataUnpickler(bounded, encoding="bytes").load())
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise FaceuqError(
                f"{path} is damaged, or is not a pickle of plain data: {error or 'it ends early'}."
            ) from error
