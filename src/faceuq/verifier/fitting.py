"""Fitting a verifier's parts, in turn: the probe, the calibrator, the policy and the spread."""

import logging
from itertools import permutations
from typing import NamedTuple

import torch
from torch import Tensor

from ..metrics.functional.operating_points import ScoreDistributions
from ..metrics.functional.plausibility import check_scores
from ..pairs.protocols import IMPOSTORS
from .calibrator import Calibrator
from .cross_fitting import Sampled, fit_calibrator, sample_from_views
from .policy import ErrorCurves, Policy
from .recipe import FOLDS, ErrorLimits, Recipe
from .sampling import Kind, Sample, describe_pairs, draw_pairs
from .spread import Spread
from .stage_probe import StageProbe
from .views import RECUT_FOLD, Twins, Views

log = logging.getLogger(__name__)


class FittedProbe(NamedTuple):
    """The probe of all faces, with what the probes of the folds showed."""

    probe: StageProbe
    sampled: Sampled


class HeldOutPairs(NamedTuple):
    """The pairs as they were given, each with its ratio from a fit that did not see its people."""

    scores: Tensor
    mated: Tensor
    llr: Tensor


class FittedDecision(NamedTuple):
    """All that turns evidence into decisions, and the pairs by which it can be judged."""

    calibrator: Calibrator
    policy: Policy
    curves: ErrorCurves
    held_out: HeldOutPairs
    calibrators_of_folds: list[Calibrator]


def fit_probe(views: Views, non_faces: Tensor, recipe: Recipe, seed: int) -> FittedProbe:
    """`non_faces` holds the stages of images that show no aligned face."""
    log.info("Fitting the probe on %d folds of the people, and then on all.", FOLDS)
    sampled = sample_from_views(views, recipe, seed)
    probe = StageProbe.fit(views, recipe.steps, recipe.appearance)
    probe.fit_gate(views, non_faces, recipe.steps)
    return FittedProbe(probe, sampled)


def fit_decision(sample: Sample, recipe: Recipe, limits: ErrorLimits) -> FittedDecision:
    """The calibrator learns from all pairs. The policy is set on those as given, and on those at one camera."""
    as_given = sample.kind == Kind.AS_GIVEN
    scores, mated = sample.evidence.similarities[0][as_given], sample.mated[as_given]
    check_scores(ScoreDistributions(scores, mated))
    log.info("Fitting the calibrator and the policy.")
    calibrator, of_folds, llr = fit_calibrator(sample, recipe)
    held_out = HeldOutPairs(scores, mated, llr[as_given])
    people = None if sample.people is None else sample.people[as_given]
    strangers_at_one_camera = llr[(sample.kind == Kind.ONE_CAMERA) & ~sample.mated]
    curves = ErrorCurves.fit(held_out.llr, mated, people, strangers_at_one_camera, calibrator.bounds.tolist())
    return FittedDecision(calibrator, Policy.within(limits, curves), curves, held_out, of_folds)


def fit_spread(views: Views, twins: Twins, decision: FittedDecision, recipe: Recipe, seed: int) -> Spread:
    """From the same pairs as two fits see them, each with a probe, a calibrator and crops of its own."""
    log.info("Fitting twice more, to learn how far a ratio moves.")
    others = views[views.fold != RECUT_FOLD]
    drawn = draw_pairs(twins.as_cut, IMPOSTORS, seed)
    samples = []
    for crops, own_views in zip(twins, others.halves(), strict=True):
        probe = StageProbe.fit(own_views, recipe.steps, recipe.appearance)
        sample, _ = describe_pairs(probe, crops, drawn)
        samples.append(sample)

    # Two fits differ one way or the other, so each pair of calibrators is taken both ways round.
    llr, again, circumstances = [], [], []
    for turn, (one, another) in enumerate(permutations(decision.calibrators_of_folds, 2)):
        first, second = samples if turn % 2 else samples[::-1]
        llr.append(one(first.evidence))
        again.append(another(second.evidence))
        circumstances.append(decision.calibrator.circumstances(first.evidence))
    mated = drawn.mated.repeat(len(llr))
    return Spread.fit(torch.cat(llr), torch.cat(circumstances, dim=1), torch.cat(again), mated, recipe.steps)
