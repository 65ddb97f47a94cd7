"""Per-face results on disk, so that nothing is measured twice."""

import logging
import uuid
from pathlib import Path

import numpy as np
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

    Any number of processes can therefore add to a column, and a run that is killed keeps what it finished.
    """

    def __init__(self, folder: Path, keys: Array) -> None:
        self.folder, self.keys = folder, keys
        self.found = np.zeros(len(keys), dtype=bool)
        self.values: Array = np.empty(0)
        self._order = np.argsort(keys)
        self._sorted = keys[self._order]
        self._seen: set[Path] = set()

    def add(self, rows: Array, values: Array) -> None:
        keys, values = self.keys[rows], np.ascontiguousarray(values)
        with atomic(self.folder / f"{uuid.uuid4().hex}.safetensors", durable=False) as partial:
            partial.write_bytes(save({"keys": keys, "values": values}, {"checksum": _checksum(keys, values)}))

    def refresh(self) -> None:
        """Take in the parts that have appeared since the last call."""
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
            order, (first, last) = np.argsort(keys), np.empty((2, len(keys)), np.int64)
            # Searching for the keys in ascending order is several times as fast.
            first[order], last[order] = (np.searchsorted(self._sorted, keys[order], side) for side in ("left", "right"))
            copies = last - first  # a table may list one face more than once
            source = np.repeat(np.arange(len(keys)), copies)
            rows = self._order[first[source] + np.arange(len(source)) - (copies.cumsum() - copies)[source]]
            if self.found[rows].all():
                return
            values = file.get_tensor("values")
            if (file.metadata() or {}).get("checksum") != _checksum(keys, values):
                raise ValueError("wrong checksum")
        if not self.found.any():
            self.values = np.empty((len(self.keys), *values.shape[1:]), values.dtype)
        # torch copies on every core, and the first write to a gigabyte can take seconds.
        as_tensor(self.values).index_copy_(
            0, as_tensor(rows), as_tensor(values if (copies == 1).all() else values[source])
        )
        self.found[rows] = True
        mark_used(part)
