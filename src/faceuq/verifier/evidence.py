"""What a calibrator is told about each pair, in a fit and in use alike."""

import torch
from torch import Tensor

from .._compute.products import PairProducts
from ..errors import FaceuqError
from ..pairs.table import PairTable, per_side
from .calibrator import Evidence
from .stage_probe import Description

_ONE_CAMERA = 0.6  # two conditions this alike are one camera's, and any further likeness is noise


def face_evidence(index: Tensor, scores: Tensor, faces: Description, products: PairProducts) -> Evidence:
    """The scores, and what the probe adds to them. `products` is planned for the pairs in `index`."""
    similarities = [products(direction, direction) for direction in faces.directions]
    conditions = []
    if faces.condition is not None and faces.strangeness is not None:
        shared = products(faces.condition, faces.condition).clamp_(max=_ONE_CAMERA)
        strangeness = per_side(faces.strangeness, index)
        conditions = [shared, torch.minimum(*strangeness), torch.maximum(*strangeness)]
    varieties = () if faces.variety is None else per_side(faces.variety, index)
    return Evidence([scores, *similarities], list(per_side(faces.quality, index)), conditions, varieties)


def table_evidence(pairs: PairTable, quality: str | None) -> Evidence:
    """The scores, and both sides' values of one of the table's qualities."""
    if quality is None:
        return Evidence([pairs.scores], [])
    known = pairs.sides.qualities
    if quality not in known:
        raise FaceuqError(f"The quality {quality!r} is needed, but this data has: {', '.join(known) or 'none'}.")
    return Evidence([pairs.scores], list(pairs.per_side(known[quality])))
