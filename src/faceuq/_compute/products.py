"""Dot products for long lists of pairs."""

import math
import warnings

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import FaceuqError
from .kernels import empty, inner_products
from .precision import precision

_DENSE_WASTE = 12  # a matrix product may compute this many cells per wanted pair and still win
_SLAB_CELLS = 2**22
_CACHED_ROWS = 2**11  # probes that stay in the processor's cache together
_BATCH_PAIRS = 2**24


def _places(used: Tensor, rows: int) -> Tensor:
    places = used.new_zeros(rows, dtype=torch.int32)
    places[used] = torch.arange(len(used), dtype=torch.int32, device=used.device)
    return places


class _Dense:
    """Multiplies the rows in use, a slab of references at a time, and picks the wanted cells."""

    def __init__(self, sides: list[Tensor], used: list[Tensor], rows: int) -> None:
        self.order = None
        if (sides[0][1:] < sides[0][:-1]).any():
            first, self.order = sides[0].sort(stable=True)
            sides = [first, sides[1][self.order]]
        self.sides, self.used, self.places = sides, used, [_places(each, rows) for each in used]

    def fill(self, products: Tensor, left: Tensor, right: Tensor) -> None:
        (row, column), probes = self.sides, self.used[1]
        right = torch.index_select(right, 0, probes, out=empty(right, len(probes), right.shape[1]))
        slab = 128 * max(1, (_SLAB_CELLS if right.is_cpu else 16 * _SLAB_CELLS) // (128 * len(right)))
        edges = [*torch.searchsorted(row, self.used[0][::slab].int()).tolist(), len(row)]
        for number, references in enumerate(self.used[0].split(slab)):
            wanted = slice(edges[number], edges[number + 1])
            cells = self.places[0].index_select(0, row[wanted]).sub_(number * slab)
            cells.add_(self.places[1].index_select(0, column[wanted]), alpha=len(references))
            block = inner_products(right, left[references]).view(-1)
            products[wanted if self.order is None else self.order[wanted]] = block.index_select(0, cells)


class _Sparse:
    """Computes the wanted cells alone, in an order that reads each probe from memory once."""

    def __init__(self, sides: list[Tensor], rows: int) -> None:
        self.rows, self.columns = rows, sides[1]
        self.batches = [self._sort(*batch) for batch in zip(*(side.split(_BATCH_PAIRS) for side in sides), strict=True)]

    def _sort(self, row: Tensor, column: Tensor) -> tuple[Tensor, Tensor]:
        """The order by block of probes and then by reference, and each block's number of pairs per reference."""
        # A block costs a pass over the references, so there are no more blocks than pairs per reference.
        width = max(_CACHED_ROWS, math.ceil(self.rows / max(1, len(row) // self.rows))) if row.is_cpu else self.rows
        key = (column // width).mul_(self.rows).add_(row)
        counts = torch.bincount(key, minlength=math.ceil(self.rows / width) * self.rows)
        return key.sort(stable=True).indices.int(), counts.int().view(-1, self.rows)

    def fill(self, products: Tensor, left: Tensor, right: Tensor) -> None:
        parts = zip(self.batches, self.columns.split(_BATCH_PAIRS), products.split(_BATCH_PAIRS), strict=True)
        for (order, counts), columns, results in parts:
            for per_row, block in zip(counts, order.split(counts.sum(1).tolist()), strict=True):
                offsets = F.pad(per_row.cumsum(0, dtype=torch.int32), (1, 0))
                with warnings.catch_warnings(action="ignore", category=UserWarning):  # "sparse CSR is in beta"
                    pattern = torch.sparse_csr_tensor(
                        offsets, columns.index_select(0, block), left.new_zeros(len(block)), (self.rows, self.rows)
                    )
                    results.index_copy_(
                        0, block.long(), torch.sparse.sampled_addmm(pattern, left, right.T, beta=0).values()
                    )


class PairProducts:
    """`left[i] . right[j]` for a list of (i, j), planned once for any number of matrices."""

    def __init__(self, pairs: Tensor, rows: int) -> None:
        if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.is_floating_point() or pairs.dtype == torch.bool:
            raise FaceuqError(f"pairs must be (n, 2) row numbers, not {tuple(pairs.shape)} of {pairs.dtype}.")
        self._count = len(pairs)
        self._plan: _Dense | _Sparse | None = None
        if len(pairs):
            lowest, highest = map(int, (pairs if pairs.is_contiguous() else pairs.T).aminmax())
            if lowest < 0 or highest >= rows:
                raise FaceuqError(f"pairs name rows {lowest} to {highest}, but there are {rows} embeddings.")
            sides = [side.int().contiguous() for side in pairs.T]
            used = [side.bincount().nonzero()[:, 0] for side in sides]
            dense = len(used[0]) * len(used[1]) <= _DENSE_WASTE * len(pairs) and len(used[1]) < 2**22
            self._plan = _Dense(sides, used, rows) if dense else _Sparse(sides, rows)

    def __call__(self, left: Tensor, right: Tensor) -> Tensor:
        products = empty(left, self._count)
        if self._plan:
            with precision(left.device):
                self._plan.fill(products, left.contiguous(), right.contiguous())
        return products

    def uncertainty(self, units: Tensor, std: Tensor) -> Tensor:
        """Huber et al., Eq. 4: `sqrt(sum(y^2 dx^2) + sum(x^2 dy^2))`."""
        squares, variance = units.square(), std.square()
        return self(variance, squares).add_(self(squares, variance)).sqrt_()
