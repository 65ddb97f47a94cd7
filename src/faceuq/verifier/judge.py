"""The one judge: from measurements and pairs to decisions, for an evaluation and for `verify` alike."""

import copy
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .._compute.arrays import as_tensor
from .._compute.precision import precision
from .._compute.products import PairProducts
from .._compute.threads import in_threads
from ..imaging.copies import are_copies
from ..pairs.judgement import Doubt, Judgement, Limits
from ..pairs.table import per_side
from ..records import Array, Measurements, Status, present
from .calibrator import Evidence
from .evidence import face_evidence
from .model import FaceModel, Model
from .stage_probe import Description

COPY_SCORE = 0.75  # a copy scores more, even if it is mirrored, shrunk or cut
_IDENTICAL = 0.9999  # the score by which a template, which holds no image, is known for a copy


class Reading(NamedTuple):
    """All that the ratios of some pairs follow from."""

    evidence: Evidence
    shift: Tensor | float = 0  # of an adapted verifier


def _on[Network: nn.Module](device: torch.device, network: Network) -> Network:
    """A model's own networks stay on the CPU."""
    return network if device.type == "cpu" else copy.deepcopy(network).to(device)


def read_pairs(
    model: FaceModel, units: Tensor, faces: Description, index: Tensor, scores: Tensor | None = None
) -> Reading:
    """What the verifier makes of the pairs of faces in `index`. Giving their `scores` spares computing them again."""
    products = PairProducts(index, len(units))
    evidence = face_evidence(index, products(units, units) if scores is None else scores, faces, products)
    if model.adaptation is None:
        return Reading(evidence)
    adaptation = _on(index.device, model.adaptation)
    with precision(index.device):
        return Reading(adaptation.evidence(evidence, units, faces, products), adaptation.shifts(index, faces))


def ratios(model: Model, reading: Reading) -> Tensor:
    """The log likelihood ratio of each pair."""
    device = reading.evidence.similarities[0].device
    with precision(device):
        return _on(device, model.calibrator)(reading.evidence, reading.shift)


def weigh(model: Model, reading: Reading) -> Judgement:
    """The calibrator's ratio and the policy's action for each pair. One that lacks a value goes to review."""
    llr = ratios(model, reading)
    no_doubts = torch.zeros_like(llr, dtype=torch.uint8)
    limits = Limits(model.policy.accept.limit, model.policy.reject.limit)
    judgement = Judgement(llr, model.policy.decide(llr), no_doubts, model.prior, model.quality, limits)
    return judgement.doubted(llr.isnan(), Doubt.NO_VALUE)


def describe(model: FaceModel, measured: Measurements, device: torch.device | None = None) -> Description:
    """The parts of each face's descriptor."""
    variety = None if measured.variety is None else as_tensor(measured.variety, device)
    return model.probe.split(as_tensor(present(measured.descriptors), device), variety)


def is_unfamiliar(model: FaceModel, faces: Description) -> Tensor:
    """For each face, whether it is unlike those that the verifier was fitted on. One without values is."""
    return ~(faces.novelty <= model.novelty_limit)


def judge_faces(model: FaceModel, measured: Measurements, index: Tensor, scores: Tensor) -> tuple[Judgement, Reading]:
    """Decide the pairs of measured faces in `index`, whose scores are given. Where there is a doubt, it is review."""
    faces = describe(model, measured, index.device)
    units = F.normalize(as_tensor(present(measured.embeddings), index.device))  # a failed face's stays without value
    reading = read_pairs(model, units, faces, index, scores)
    judgement = weigh(model, reading)
    judgement = judgement.doubted(_either_side(is_unfamiliar(model, faces), index), Doubt.UNFAMILIAR)
    copies = _find_copies(index, scores, judgement, present(measured.thumbnails))
    judgement = judgement.doubted(copies, Doubt.SAME_PHOTOGRAPH)
    is_crowded = measured.status == Status.ONE_OF_SEVERAL
    return judgement.doubted(_either_side(is_crowded, index), Doubt.SEVERAL_FACES), reading


def _either_side(marked: Array | Tensor, index: Tensor) -> Tensor:
    return torch.logical_or(*per_side(marked, index))


def _find_copies(index: Tensor, scores: Tensor, judgement: Judgement, thumbnails: Array) -> Tensor:
    """For each pair, whether it is one photograph twice. Only those that would count as a match are looked at."""
    suspects = ((scores > COPY_SCORE) & (judgement.llr > 0)).nonzero()[:, 0]
    found = in_threads(lambda pair: are_copies(*thumbnails[pair]), index[suspects].tolist())
    copies = torch.zeros_like(scores, dtype=torch.bool)
    copies[suspects] = torch.tensor(found, dtype=torch.bool, device=scores.device)
    return copies | (scores > _IDENTICAL)
