"""The list of fast paths, and the switch that makes any of them take its plain PyTorch fallback.

Set `FACEUQ_PLAIN=all`, or name some, as in `FACEUQ_PLAIN=packed_layers,sort_end`. Results then differ by rounding at
most, except that a probe fitted without `mask_window` draws other random numbers.
"""

import os
from enum import Enum
from functools import cache

from ..errors import check_choice

VARIABLE = "FACEUQ_PLAIN"
_ALL = "all"


class FastPath(Enum):
    """A quicker way to get a result than plain PyTorch's. Each value says what the path does."""

    ONEDNN_PRODUCTS = "oneDNN computes large matrix products on a CPU"
    PACKED_LAYERS = "convolutions and linear layers keep their weights in oneDNN's order"
    BATCH_NORM_FOLDING = "a batch norm becomes part of the convolution before it"
    GELU_FOLDING = "a GELU becomes part of the linear layer before it"
    HUGE_PAGES = "NumPy allocates large results, in huge pages"
    SELECT = "NumPy picks and counts the values under a mask"
    NUMPY_SORT = "NumPy sorts on a CPU"
    SORT_END = "only the lowest or the highest values are sorted"
    DENSE_PRODUCTS = "pairs that fill much of a matrix are scored by a matrix product"
    SPARSE_PRODUCTS = "scattered pairs are scored by a sampled sparse product"
    PERCEPTRON_PRODUCT = "the probe's first layer is trained with oneDNN's products"
    MASK_WINDOW = "the probe's dropout masks are windows on one long mask"
    INTEGER_PRODUCTS = "a search's first pass multiplies 8-bit integers"
    IN_THREADS = "several images are decoded and aligned at once"

    @property
    def label(self) -> str:
        """The name by which FACEUQ_PLAIN knows this path."""
        return self.name.lower()

    @property
    def is_on(self) -> bool:
        """Whether FACEUQ_PLAIN, as it is set now, allows this path."""
        return self not in _turned_off(os.environ.get(VARIABLE, ""))


@cache
def _turned_off(setting: str) -> frozenset[FastPath]:
    """The paths that a value of FACEUQ_PLAIN names."""
    by_label = {path.label: path for path in FastPath}
    labels = setting.replace(",", " ").split()
    for label in labels:
        check_choice(VARIABLE, label, [_ALL, *by_label])
    if _ALL in labels:
        return frozenset(FastPath)
    return frozenset(by_label[label] for label in labels)
