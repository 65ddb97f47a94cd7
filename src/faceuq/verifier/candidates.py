"""Finding the candidates for some probes in a gallery of any size."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .._compute.shortlist import Coded, shortlist
from .fused_rows import from_contents
from .fusion import Fused
from .gallery_file import Reader
from .model import FaceModel
from .search import search_ratios
from .template import unpack

WHOLE = 2048  # people: up to so many, each gets a ratio
SHORTLIST = 32  # of more, those with the highest scores do ...
_SAMPLE = 256  # ... and so many stand for the rest
_COMPARED_TOGETHER = 64  # probes, whose candidates then stay in the processor's cache


class Candidates(NamedTuple):
    """Each tensor has a row for each probe."""

    slots: Tensor
    scores: Tensor
    llr: Tensor
    unlisted: Tensor  # the sum of the likelihood ratios of all other people


def _compare(model: FaceModel, reader: Reader, probes: Fused, slots: Tensor) -> tuple[Tensor, Tensor]:
    """The scores and log likelihood ratios against the people in these slots."""
    wanted, places = slots.unique(return_inverse=True)
    _, templates = reader.at(wanted.tolist())
    enrolled = from_contents(model, unpack(templates))
    rows = Fused(*map(torch.cat, zip(probes, enrolled, strict=True)))
    return search_ratios(model, rows, torch.arange(len(slots)), places + len(slots))


def among_everyone(model: FaceModel, reader: Reader, probes: Fused) -> Candidates:
    """The whole gallery."""
    slots = torch.arange(len(reader)).expand(len(probes.means), -1)
    return Candidates(slots, *_compare(model, reader, probes, slots), unlisted=torch.zeros(len(slots)))


def on_shortlists(model: FaceModel, reader: Reader, coded: Coded, probes: Fused, count: int) -> Candidates:
    """The `count` best by score. The sum of the other ratios is estimated from people spread over the gallery."""
    listed = shortlist(coded, F.normalize(probes.means), count)
    sample = torch.linspace(0, coded.used - 1, _SAMPLE, dtype=torch.float64).long().expand(len(listed), -1)
    slots = torch.cat([listed, sample], dim=1)
    parts = []
    for start in range(0, len(slots), _COMPARED_TOGETHER):
        some = slice(start, start + _COMPARED_TOGETHER)
        parts.append(_compare(model, reader, Fused(probes.means[some], probes.descriptors[some]), slots[some]))
    scores, llr = map(torch.cat, zip(*parts, strict=True))
    is_unlisted = (sample[:, :, None] != listed[:, None]).all(2)
    usual = (llr[:, count:].exp() * is_unlisted).sum(1) / is_unlisted.sum(1).clamp(min=1)
    return Candidates(listed, scores[:, :count], llr[:, :count], usual * (coded.used - count))
