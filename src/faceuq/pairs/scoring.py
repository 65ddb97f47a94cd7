"""Comparison scores, and their uncertainty, for long lists of pairs."""

from typing import Any

from .._compute.arrays import Values, as_floats, as_matrix, as_tensor, like, unit_rows
from .._compute.products import PairProducts
from ..errors import FaceuqError


def score_pairs(embeddings: Values, pairs: Values) -> Any:
    """The cosine of each pair. `pairs` holds (n, 2) row numbers, and the embeddings may have any length."""
    units = unit_rows(as_matrix(embeddings, "embeddings"))
    products = PairProducts(as_tensor(pairs, units.device), len(units))
    return like(products(units, units), embeddings)


def score_uncertainty(embeddings: Values, std: Values, pairs: Values) -> Any:
    """The uncertainty of each pair's cosine, from the per-dimension `std` of the unit embeddings."""
    units = unit_rows(as_matrix(embeddings, "embeddings"))
    spread = as_floats(std).to(units)
    if spread.shape != units.shape:
        raise FaceuqError(f"std has shape {tuple(spread.shape)}, and the embeddings {tuple(units.shape)}.")
    products = PairProducts(as_tensor(pairs, units.device), len(units))
    return like(products.uncertainty(units, spread), embeddings)
