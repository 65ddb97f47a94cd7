"""What a calibrator is told about each pair, in a fit and in use alike."""

from torch import Tensor

from .._compute.products import PairProducts
from ..errors import FaceuqError
from ..pairs.table import PairTable, per_side
from .calibrator import Evidence
from .stage_probe import Description


def face_evidence(index: Tensor, scores: Tensor, faces: Description, products: PairProducts | None = None) -> Evidence:
    """The scores, the probe's further similarities, and both qualities. `products` spares planning them again."""
    products = products or PairProducts(index, len(faces.quality))
    similarities = [products(direction, direction) for direction in faces.directions]
    return Evidence([scores, *similarities], list(per_side(faces.quality, index)))


def table_evidence(pairs: PairTable, quality: str | None) -> Evidence:
    """The scores, and both sides' values of one of the table's qualities."""
    if quality is None:
        return Evidence([pairs.scores], [])
    known = pairs.sides.qualities
    if quality not in known:
        raise FaceuqError(f"The quality {quality!r} is needed, but this data has: {', '.join(known) or 'none'}.")
    return Evidence([pairs.scores], list(pairs.per_side(known[quality])))
