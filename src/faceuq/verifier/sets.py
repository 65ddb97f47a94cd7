"""Whether the faces of a set show one person."""

import numpy as np
import torch
from torch import Tensor

from .._compute.products import PairProducts
from .judging import judge_faces
from .parts import Parts

# The mean log likelihood ratio between two parts of a set, at which they count as two people. One person's set has
# many ways to be split, so this lies beyond where a single pair is usually rejected.
_TWO_PEOPLE = -2.5
_NEAR_THE_BOUND = 0.8  # a verifier that was fitted on few people cannot reach that


def two_people(parts: Parts, units: Tensor, descriptors: Tensor) -> tuple[int, int] | None:
    """One face from each part, if a set of two or more falls into two parts that are clearly different people."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    index = torch.triu_indices(len(units), len(units), 1).T
    llr = judge_faces(parts, index, PairProducts(index, len(units))(units, units), descriptors).llr.double().numpy()
    lowest, highest = parts.calibrator.bounds.tolist()
    tree = linkage(highest - llr, "average")
    between = highest - tree[-1, 2]
    if between > max(_TWO_PEOPLE, _NEAR_THE_BOUND * lowest):
        return None
    part = fcluster(tree, 2, "maxclust")
    across = np.where((part[:, None] != part) | (part.max() == 1), squareform(llr), np.inf)
    first, second = np.unravel_index(across.argmin(), across.shape)
    return int(first), int(second)
