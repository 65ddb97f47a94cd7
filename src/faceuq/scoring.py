"""Comparison scores, and their uncertainty, for long lists of pairs."""

import math
import warnings
from typing import Any

import torch
from torch import Tensor

from .arrays import Values, as_floats, as_matrix, as_tensor, like, unit_rows
from .errors import FaceuqError
from .kernels import inner_products

_DENSE_WASTE = 12  # a matrix product may compute this many cells per wanted pair and still win
_DENSE_CELLS = 2**22
_SPARSE_COLUMNS = 2**11  # probes that stay in the processor's cache together
_SPARSE_PAIRS = 2**24


class PairProducts:
    """Dot products `left[i] . right[j]` for a list of (i, j), planned once for any number of matrices."""

    def __init__(self, pairs: Tensor, rows: int) -> None:
        if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.is_floating_point() or pairs.dtype == torch.bool:
            raise FaceuqError(f"pairs must be (n, 2) row numbers, not {tuple(pairs.shape)} of {pairs.dtype}.")
        if len(pairs):
            lowest, highest = pairs.aminmax()
            if lowest < 0 or highest >= rows:
                raise FaceuqError(f"pairs name rows {lowest} to {highest}, but there are {rows} embeddings.")
        self.rows = rows
        self.sides = [pairs[:, side].int().contiguous() for side in (0, 1)]
        self.used = [torch.bincount(side, minlength=rows).nonzero()[:, 0] for side in self.sides]
        self.dense = len(self.used[0]) * len(self.used[1]) <= min(_DENSE_WASTE * len(pairs), 2**31 - 1)
        self._batches = [] if self.dense else [self._sort(at) for at in range(0, len(pairs), _SPARSE_PAIRS)]

    def __call__(self, left: Tensor, right: Tensor) -> Tensor:
        products = left.new_empty(len(self.sides[0]))
        if len(products):
            with torch.autocast(left.device.type, enabled=False):
                (self._fill_dense if self.dense else self._fill_sparse)(products, left, right)
        return products

    def _fill_dense(self, products: Tensor, left: Tensor, right: Tensor) -> None:
        """Multiply the rows in use, a slab at a time, and pick the wanted cells."""
        row, column = (
            self._places(used).index_select(0, side) for used, side in zip(self.used, self.sides, strict=True)
        )
        left, right = left[self.used[0]], right[self.used[1]]
        slab = max(256, _DENSE_CELLS // len(right))
        cells = row.mul_(len(right)).add_(column)
        if (cells[1:] // (slab * len(right)) >= cells[:-1] // (slab * len(right))).all():
            order = None
        else:
            cells, order = cells.sort(stable=True)
        starts = torch.arange(0, len(left), slab, dtype=torch.int32, device=cells.device) * len(right)
        edges = [*torch.searchsorted(cells, starts).tolist(), len(cells)]
        for number, first in enumerate(range(0, len(left), slab)):
            wanted = slice(edges[number], edges[number + 1])
            block = inner_products(left[first : first + slab], right).view(-1)
            products[wanted if order is None else order[wanted]] = block.index_select(
                0, cells[wanted] - first * len(right)
            )

    def _places(self, used: Tensor) -> Tensor:
        places = used.new_zeros(self.rows, dtype=torch.int32)
        places[used] = torch.arange(len(used), dtype=torch.int32, device=used.device)
        return places

    def _sort(self, start: int) -> tuple[int, Tensor, Tensor]:
        """Order a batch of pairs by block of probes, then by reference."""
        row, column = (side[start : start + _SPARSE_PAIRS] for side in self.sides)
        # A block costs a pass over the references, so there are no more blocks than pairs per reference.
        width = max(_SPARSE_COLUMNS, math.ceil(self.rows / max(1, len(row) // self.rows)))
        key = (column // width).mul_(self.rows).add_(row)
        counts = torch.bincount(key, minlength=math.ceil(self.rows / width) * self.rows)
        return start, key.sort(stable=True).indices.int(), counts.int().view(-1, self.rows)

    def _fill_sparse(self, products: Tensor, left: Tensor, right: Tensor) -> None:
        for start, order, counts in self._batches:
            columns = self.sides[1][start:].index_select(0, order)
            done = 0
            for per_row in counts:
                offsets = torch.nn.functional.pad(per_row.cumsum(0, dtype=torch.int32), (1, 0))
                block = slice(done, done + int(offsets[-1]))
                done = block.stop
                with warnings.catch_warnings(action="ignore", category=UserWarning):  # "sparse CSR is in beta"
                    pattern = torch.sparse_csr_tensor(
                        offsets, columns[block], left.new_zeros(block.stop - block.start), (self.rows, self.rows)
                    )
                    values = torch.sparse.sampled_addmm(pattern, left, right.T, beta=0).values()
                products[start:].index_copy_(0, order[block].long(), values)

    def uncertainty(self, units: Tensor, std: Tensor) -> Tensor:
        """Huber et al., Eq. 4: `sqrt(sum(y^2 dx^2) + sum(x^2 dy^2))`."""
        squares, variance = units.square(), std.square()
        return self(variance, squares).add_(self(squares, variance)).sqrt_()


def score_pairs(embeddings: Values, pairs: Values) -> Any:
    """The cosine of each pair. `pairs` holds (n, 2) row numbers, and the embeddings may have any length."""
    units = unit_rows(as_matrix(embeddings, "embeddings"))
    return like(PairProducts(as_tensor(pairs, units.device), len(units))(units, units), embeddings)


def score_uncertainty(embeddings: Values, std: Values, pairs: Values) -> Any:
    """The uncertainty of each pair's cosine, from the per-dimension `std` of the unit embeddings."""
    units = unit_rows(as_matrix(embeddings, "embeddings"))
    spread = as_floats(std).to(units)
    if spread.shape != units.shape:
        raise FaceuqError(f"std has shape {tuple(spread.shape)}, and the embeddings {tuple(units.shape)}.")
    return like(PairProducts(as_tensor(pairs, units.device), len(units)).uncertainty(units, spread), embeddings)
