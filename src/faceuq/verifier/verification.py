"""The answer for one pair of faces."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch

from ..errors import check_rate
from ..pairs.building import compare_faces
from ..pairs.judgement import Action, Doubt, log_odds
from ..records import Measurements, present
from .examining import Face
from .judge import judge_faces
from .model import FaceModel
from .policy import Policy
from .wording import in_words

SIDES = ("first", "second")
SAME_PHOTOGRAPH = "both are the same photograph, or copies of one, which says nothing about who is in it"
_NO_RATIO = "the verifier has no ratio for these two faces"


@dataclass(frozen=True)
class Verification:
    """The result of a comparison. Every review has a `reason`. If that lies in the images, there is no ratio."""

    decision: str  # accept, review or reject
    confidence: float | None  # that the decision is right at this prior; for review, that the likelier answer is
    p_same: float | None
    prior: float
    likelihood_ratio: float | None
    score: float | None
    score_uncertainty: float | None
    qualities: tuple[float | None, float | None]
    reason: str | None = None
    set_score: float | None = None  # between the quality-weighted means, if either side is a set
    notes: tuple[str, ...] = ()  # on faces that were passed over
    likelihood_ratio_interval: tuple[float, float] | None = None  # that another fit and crop would stay within
    likelihood_ratio_bounds: tuple[float, float] = (0, math.inf)  # a ratio at either means "at least" that strong
    faces: tuple[Face, ...] = field(default=(), repr=False, compare=False)

    def to_dict(self) -> dict[str, object]:
        """All but the faces."""
        return {name: value for name, value in vars(self).items() if name != "faces"}

    def withheld(self, reason: str) -> "Verification":
        """For review, with no answer."""
        return replace(
            self,
            decision=Action.REVIEW.label,
            confidence=None,
            p_same=None,
            likelihood_ratio=None,
            likelihood_ratio_interval=None,
            reason=reason,
        )


class _Figures(NamedTuple):
    score: float
    uncertainty: float
    llr: float
    action: int
    doubts: int
    low: float | None = None  # the ends of the interval around `llr`
    high: float | None = None


def verify_pairs(
    model: FaceModel, measured: Measurements, pairs: Sequence[tuple[Face, Face]], prior: float
) -> list[Verification]:
    """The judge's answer for each pair of examined faces."""
    check_rate("The prior", prior)
    rows = [(a.row, b.row) for a, b in pairs]
    scored = [pair for pair in rows if None not in pair]
    figures = {}
    if scored:
        figures = dict(zip(scored, _figures(model, measured, torch.tensor(scored)), strict=True))
    return [_verification(model, a, b, prior, figures.get((a.row, b.row))) for a, b in pairs]


def _figures(model: FaceModel, measured: Measurements, index: torch.Tensor) -> list[_Figures]:
    scores, uncertainty = compare_faces(measured, index)
    judgement, reading = judge_faces(model, measured, index, scores)
    columns = [scores, present(uncertainty), judgement.llr, judgement.action, judgement.doubts]
    if model.spread is not None:
        ends = model.spread(judgement.llr, model.calibrator.circumstances(reading.evidence))
        columns += [end.clamp(*model.calibrator.bounds) for end in ends]
    return list(map(_Figures, *(column.tolist() for column in columns)))


def _reason(a: Face, b: Face, doubts: int) -> str:
    """The judge's doubts in words. Those about one face come first."""
    problems = [f"{side} image: {face.problem}" for side, face in zip(SIDES, (a, b), strict=True) if face.problem]
    if problems:
        return "; ".join(problems)
    return SAME_PHOTOGRAPH if doubts & Doubt.SAME_PHOTOGRAPH else _NO_RATIO


def _why_undecided(policy: Policy, llr: float) -> str:
    """The reason for reviewing a pair that has a ratio."""
    rule, verb = (policy.accept, "accept") if llr >= 0 else (policy.reject, "reject")
    if rule.threshold is None:
        return f"this verifier was fitted on too few people to {verb} any pair within its error limit"
    needed = in_words(math.exp(rule.threshold))
    return f"the evidence is too weak to {verb} within the error limit, which takes {needed}"


def _verification(model: FaceModel, a: Face, b: Face, prior: float, figures: _Figures | None) -> Verification:
    notes = []
    for side, face in zip(SIDES, (a, b), strict=True):
        if face.bystanders:
            notes.append(f"{side} image: other faces, too small or too far out to be meant ({face.bystanders})")
    lowest, highest = model.calibrator.bounds.tolist()
    unanswered = Verification(
        decision=Action.REVIEW.label,
        confidence=None,
        p_same=None,
        prior=prior,
        likelihood_ratio=None,
        score=None if figures is None else figures.score,
        score_uncertainty=None if figures is None else figures.uncertainty,
        qualities=(a.quality, b.quality),
        notes=tuple(notes),
        likelihood_ratio_bounds=(math.exp(lowest), math.exp(highest)),
        faces=(a, b),
    )
    if figures is None:
        return unanswered.withheld(_reason(a, b, Doubt.NO_VALUE))
    if figures.doubts:
        return unanswered.withheld(_reason(a, b, figures.doubts))

    action = Action(figures.action)
    p_same = 1 / (1 + math.exp(-figures.llr - log_odds(prior)))
    confidences = {Action.ACCEPT: p_same, Action.REJECT: 1 - p_same, Action.REVIEW: max(p_same, 1 - p_same)}
    interval = None
    if figures.low is not None and figures.high is not None:
        interval = (math.exp(figures.low), math.exp(figures.high))
    return replace(
        unanswered,
        decision=action.label,
        confidence=confidences[action],
        p_same=p_same,
        likelihood_ratio=math.exp(figures.llr),
        likelihood_ratio_interval=interval,
        reason=_why_undecided(model.policy, figures.llr) if action == Action.REVIEW else None,
    )
