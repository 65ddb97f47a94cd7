"""Dot products for long lists of pairs.

Think of the matrix of all products, with a row for each reference and a column for each probe. A pair is one cell.
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import FaceuqError
from . import unstable
from .fast_paths import FastPath
from .kernels import empty, inner_products
from .precision import precision

_GATHERED_VALUES = 2**20  # copied from each matrix at a time
_DENSE_WASTE = 12  # a matrix product may compute this many cells per wanted pair and still win
_SLAB_CELLS = 2**22  # computed at a time on a CPU
_GPU_SLAB_FACTOR = 16  # a GPU needs more work at a time to keep busy
_SLAB_STEP = 128  # a slab's references are a multiple of this, which suits the product's kernels
_MOST_DENSE_PROBES = 2**22  # so that int32 can number the cells of the narrowest slab
_CACHED_ROWS = 2**11  # probes that stay in the processor's cache together
_BATCH_PAIRS = 2**24  # sorted at a time, since a sort needs several times their memory


class _Gathered:
    """The plain way: copies both rows of each pair, a chunk of pairs at a time, and multiplies them."""

    def __init__(self, references: Tensor, probes: Tensor) -> None:
        self._references = references
        self._probes = probes

    def fill(self, products: Tensor, left: Tensor, right: Tensor) -> None:
        chunk_size = math.ceil(_GATHERED_VALUES / max(1, left.shape[1]))
        for start in range(0, len(products), chunk_size):
            chunk = slice(start, start + chunk_size)
            products[chunk] = (left[self._references[chunk]] * right[self._probes[chunk]]).sum(1)


def _rows_in_use(side: Tensor) -> Tensor:
    """The distinct row numbers, ascending."""
    return side.bincount().nonzero()[:, 0]


def _places(used: Tensor, rows: int) -> Tensor:
    """For each row number, its place among the rows in use."""
    places = used.new_zeros(rows, dtype=torch.int32)
    places[used] = torch.arange(len(used), dtype=torch.int32, device=used.device)
    return places


class _Dense:
    """Multiplies all the rows in use, a slab of references at a time, and picks the wanted cells."""

    def __init__(
        self, references: Tensor, probes: Tensor, used_references: Tensor, used_probes: Tensor, rows: int
    ) -> None:
        self._order = None  # where each pair was in the given list, if that had to be sorted by reference
        if (references[1:] < references[:-1]).any():
            references, self._order = references.sort(stable=True)
            probes = probes[self._order]
        self._references = references
        self._probes = probes
        self._used_references = used_references
        self._used_probes = used_probes
        self._reference_places = _places(used_references, rows)
        self._probe_places = _places(used_probes, rows)

    def fill(self, products: Tensor, left: Tensor, right: Tensor) -> None:
        probe_rows = empty(right, len(self._used_probes), right.shape[1])
        torch.index_select(right, 0, self._used_probes, out=probe_rows)
        slab_size = self._slab_size()
        first_pairs = torch.searchsorted(self._references, self._used_references[::slab_size].int())
        edges = [*first_pairs.tolist(), len(self._references)]
        for number, slab in enumerate(self._used_references.split(slab_size)):
            pairs = slice(edges[number], edges[number + 1])
            # The slab's products lie probe after probe, so a cell is at `probe * len(slab) + reference`.
            cells = self._reference_places.index_select(0, self._references[pairs]).sub_(number * slab_size)
            cells.add_(self._probe_places.index_select(0, self._probes[pairs]), alpha=len(slab))
            slab_products = inner_products(probe_rows, left[slab]).view(-1)
            given_places = pairs if self._order is None else self._order[pairs]
            products[given_places] = slab_products.index_select(0, cells)

    def _slab_size(self) -> int:
        """How many references to multiply at a time."""
        cells = _SLAB_CELLS if self._probes.is_cpu else _GPU_SLAB_FACTOR * _SLAB_CELLS
        steps = cells // (_SLAB_STEP * len(self._used_probes))
        return _SLAB_STEP * max(1, steps)


class _Batch(NamedTuple):
    """Some pairs, and the order in which to compute them: by block of probes, and then by reference."""

    probes: Tensor
    order: Tensor
    counts: Tensor  # (blocks, rows): how many pairs each reference has in each block


class _Sparse:
    """Computes the wanted cells alone, in an order that reads each probe from memory once."""

    def __init__(self, references: Tensor, probes: Tensor, rows: int) -> None:
        self._rows = rows
        self._batches = []
        for start in range(0, len(references), _BATCH_PAIRS):
            pairs = slice(start, start + _BATCH_PAIRS)
            self._batches.append(self._sorted(references[pairs], probes[pairs]))

    def _sorted(self, references: Tensor, probes: Tensor) -> _Batch:
        width = self._block_width(probes)
        blocks = math.ceil(self._rows / width)
        key = (probes // width).mul_(self._rows).add_(references)
        counts = torch.bincount(key, minlength=blocks * self._rows)
        order = key.sort(stable=True).indices.int()
        return _Batch(probes, order, counts.int().view(blocks, self._rows))

    def _block_width(self, probes: Tensor) -> int:
        """How many consecutive rows make one block of probes."""
        if not probes.is_cpu:
            return self._rows
        # A block costs a pass over the references, so there are no more blocks than pairs per reference.
        most_blocks = max(1, len(probes) // self._rows)
        return max(_CACHED_ROWS, math.ceil(self._rows / most_blocks))

    def fill(self, products: Tensor, left: Tensor, right: Tensor) -> None:
        for batch, results in zip(self._batches, products.split(_BATCH_PAIRS), strict=True):
            blocks = batch.order.split(batch.counts.sum(1).tolist())
            for pairs, per_reference in zip(blocks, batch.counts, strict=True):
                offsets = F.pad(per_reference.cumsum(0, dtype=torch.int32), (1, 0))
                columns = batch.probes.index_select(0, pairs)
                results.index_copy_(0, pairs.long(), unstable.sampled_products(offsets, columns, left, right))


def _check_pairs(pairs: Tensor, rows: int) -> None:
    """Refuse anything but (n, 2) numbers of rows that exist."""
    if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.is_floating_point() or pairs.dtype == torch.bool:
        raise FaceuqError(f"pairs must be (n, 2) row numbers, not {tuple(pairs.shape)} of {pairs.dtype}.")
    if not len(pairs):
        return
    as_stored = pairs if pairs.is_contiguous() else pairs.T  # reading in the order of memory spares a copy
    lowest, highest = map(int, as_stored.aminmax())
    if lowest < 0 or highest >= rows:
        raise FaceuqError(f"pairs name rows {lowest} to {highest}, but there are {rows} embeddings.")


def _plan(references: Tensor, probes: Tensor, rows: int) -> _Dense | _Sparse | _Gathered:
    """The fast path that suits these pairs, or the plain way if that path cannot be taken."""
    if not len(references):
        return _Gathered(references, probes)
    used_references = _rows_in_use(references)
    used_probes = _rows_in_use(probes)
    cells = len(used_references) * len(used_probes)
    is_dense = cells <= _DENSE_WASTE * len(references) and len(used_probes) < _MOST_DENSE_PROBES
    if is_dense and FastPath.DENSE_PRODUCTS.is_on:
        return _Dense(references, probes, used_references, used_probes, rows)
    if not is_dense and FastPath.SPARSE_PRODUCTS.is_on and unstable.can_sample_products(references.device):
        return _Sparse(references, probes, rows)
    return _Gathered(references, probes)


class PairProducts:
    """`left[i] . right[j]` for a list of (i, j), planned once for any number of matrices that have `rows` rows."""

    def __init__(self, pairs: Tensor, rows: int) -> None:
        _check_pairs(pairs, rows)
        references, probes = (side.int().contiguous() for side in pairs.T)
        self._count = len(pairs)
        self._plan = _plan(references, probes, rows)

    def __call__(self, left: Tensor, right: Tensor) -> Tensor:
        """One product for each pair, of its reference's row in `left` and its probe's row in `right`."""
        products = empty(left, self._count)
        with precision(left.device):
            # Every plan reads whole rows, and not every matrix comes from `as_matrix`. One that does is not copied.
            self._plan.fill(products, left.contiguous(), right.contiguous())
        return products

    def uncertainty(self, units: Tensor, std: Tensor) -> Tensor:
        """The uncertainty of each pair's cosine, by Huber et al., Eq. 4: `sqrt(sum(y^2 dx^2) + sum(x^2 dy^2))`."""
        squares = units.square()
        variance = std.square()
        return self(variance, squares).add_(self(squares, variance)).sqrt_()
