"""Per-face results on disk, so that nothing is measured twice."""

import logging
import uuid
from pathlib import Path

import numpy as np
import torch
import xxhash
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from .._compute.arrays import as_tensor
from ..records import Array
from .atomic import atomic
from .cache_folder import mark_used

log = logging.getLogger(__name__)


def _checksum(keys: Array, values: Array) -> str:
    digest = xxhash.xxh3_64(keys.data)
    digest.update(f"{values.dtype}{values.shape}".encode())
    digest.update(values.data)
    return digest.hexdigest()


class CachedColumn:
    """One value per face key, kept in parts that are written once and never changed.

    Any number of processes can therefore add to a column, and a run that is killed keeps what it finished. A column
    without a folder stays in memory.
    """

    def __init__(self, folder: Path | None, keys: Array) -> None:
        self.folder = folder
        self.keys = keys
        self.found = np.zeros(len(keys), dtype=bool)
        self.values: Array = np.empty(0)
        self._order = np.argsort(keys)
        self._sorted = keys[self._order]
        self._seen: set[Path] = set()

    def add(self, rows: Array, values: Array) -> None:
        """Store the values of these rows. A column with a folder shows them after the next `refresh`."""
        values = np.ascontiguousarray(values)
        if self.folder is None:
            self._fill(rows, values)
            return
        keys = self.keys[rows]
        content = save({"keys": keys, "values": values}, {"checksum": _checksum(keys, values)})
        with atomic(self.folder / f"{uuid.uuid4().hex}.safetensors", durable=False) as partial:
            partial.write_bytes(content)

    def refresh(self) -> None:
        """Take in the parts that have appeared since the last call."""
        if self.folder is None:
            return
        for part in sorted(set(self.folder.glob("*.safetensors")) - self._seen):
            self._seen.add(part)
            try:
                self._take(part)
            except FileNotFoundError:  # another run has trimmed the cache
                continue
            except (SafetensorError, ValueError):
                log.warning("A damaged part of the cache is dropped, and its faces are measured again.")
                part.unlink(missing_ok=True)

    def _take(self, part: Path) -> None:
        with safe_open(part, "np") as file:
            keys = file.get_tensor("keys")
            rows, source = self._rows_with(keys)
            if self.found[rows].all():
                return
            values = file.get_tensor("values")
            metadata = file.metadata() or {}
        if metadata.get("checksum") != _checksum(keys, values):
            raise ValueError("wrong checksum")
        is_one_to_one = np.array_equal(source, np.arange(len(keys)))
        self._fill(rows, values if is_one_to_one else values[source])
        mark_used(part)

    def _rows_with(self, keys: Array) -> tuple[Array, Array]:
        """The rows that have one of these keys, and the place of each row's key. A table may list a face twice."""
        ascending = np.argsort(keys)  # searching in this order is several times as fast
        first, last = np.empty((2, len(keys)), np.int64)
        first[ascending] = np.searchsorted(self._sorted, keys[ascending], "left")
        last[ascending] = np.searchsorted(self._sorted, keys[ascending], "right")
        copies = last - first
        source = np.repeat(np.arange(len(keys)), copies)
        which_copy = np.arange(len(source)) - (copies.cumsum() - copies)[source]
        return self._order[first[source] + which_copy], source

    def _fill(self, rows: Array, values: Array) -> None:
        if not self.found.any():
            self.values = np.empty((len(self.keys), *values.shape[1:]), values.dtype)
        # torch copies on every core, and the first write to a gigabyte can take seconds.
        torch.from_numpy(self.values).index_copy_(0, as_tensor(rows), as_tensor(values))
        self.found[rows] = True
