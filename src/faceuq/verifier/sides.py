"""The pictures that are said to show one person, and whether they do."""

import math
from collections.abc import Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from .._compute.arrays import as_tensor
from ..imaging.pictures import FaceIn
from ..records import Measurements, present
from .examining import Face, Source
from .judge import describe, ratios, read_pairs
from .model import FaceModel
from .strangers import all_pairs

# The mean log likelihood ratio between two parts of a set, at which they count as two people. One person's set has
# many ways to be split, so this lies beyond where a single pair is usually rejected.
_TWO_PEOPLE = -2.5
_NEAR_THE_BOUND = 0.8  # a verifier that was fitted on few people cannot reach that


class Side(NamedTuple):
    """Pictures or templates, and the face in each."""

    sources: Sequence[Source]
    faces: Sequence[Face]

    def name(self, at: int) -> str:
        """Of one picture: its file and folder, or else its place."""
        source = self.sources[at]
        picture = source.picture if isinstance(source, FaceIn) else source
        if isinstance(picture, str | PathLike):
            return "/".join(Path(fspath(picture)).parts[-2:])
        return f"image {at + 1}"

    @property
    def usable(self) -> list[Face]:
        """The faces that can carry a decision."""
        return [face for face in self.faces if face.problem is None]

    @property
    def problems(self) -> list[str]:
        """Each of the others, with why it cannot."""
        return [f"{self.name(at)}: {face.problem}" for at, face in enumerate(self.faces) if face.problem]

    @property
    def best(self) -> Face:
        """Of the faces that can carry a decision, or else of all."""
        return max(self.usable or self.faces, key=lambda face: -math.inf if face.quality is None else face.quality)

    def several_people(self, model: FaceModel, measured: Measurements) -> str | None:
        """In words, if the faces fall into two parts that are clearly different people."""
        places = [at for at, face in enumerate(self.faces) if face.problem is None]
        if len(places) < 2:
            return None
        rows = [present(self.faces[at].row) for at in places]
        strangers = _strangers(model, _ratios_among(model, measured.take(rows)))
        if strangers is None:
            return None
        one, other = (self.name(places[at]) for at in strangers)
        return f"it shows more than one person, as in {one} and {other}"


def _ratios_among(model: FaceModel, measured: Measurements) -> Tensor:
    """The log likelihood ratio of every pair of rows, in the order of a condensed distance matrix."""
    units = F.normalize(as_tensor(present(measured.embeddings)))
    return ratios(model, read_pairs(model, units, describe(model, measured), all_pairs(len(units))))


def _strangers(model: FaceModel, ratios_among: Tensor) -> tuple[int, int] | None:
    """The place of one face from each part, if there are two."""
    # These are slow to import, and two photographs have no use for them.
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    llr = ratios_among.double().numpy()
    lowest, highest = model.calibrator.bounds.tolist()
    tree = linkage(highest - llr, "average")
    _, _, last_distance, _ = tree[-1]
    if highest - last_distance > max(_TWO_PEOPLE, _NEAR_THE_BOUND * lowest):
        return None

    part = fcluster(tree, 2, "maxclust")
    is_undivided = part.max() == 1  # as when all distances tie
    across = np.where((part[:, None] != part) | is_undivided, squareform(llr), np.inf)
    one, other = np.unravel_index(across.argmin(), across.shape)
    return int(one), int(other)
