"""Fitting a verifier's parts, in turn: the probe, the calibrator and the policy."""

import logging
from typing import NamedTuple

from torch import Tensor

from ..metrics.functional.operating_points import ScoreDistributions
from ..metrics.functional.plausibility import check_scores
from .calibrator import Calibrator
from .cross_fitting import Sample, fit_calibrator, sample_from_views
from .policy import Policy
from .recipe import FOLDS, ErrorLimits, Recipe
from .stage_probe import StageProbe
from .views import Views

log = logging.getLogger(__name__)


class FittedProbe(NamedTuple):
    """The probe of all faces, with what the probes of the folds showed."""

    probe: StageProbe
    novelty_limit: float
    sample: Sample


class HeldOutPairs(NamedTuple):
    """The pairs as they were given, each with its ratio from a fit that did not see its people."""

    scores: Tensor
    mated: Tensor
    llr: Tensor


class FittedDecision(NamedTuple):
    """All that turns evidence into decisions, and the pairs by which it can be judged."""

    calibrator: Calibrator
    policy: Policy
    held_out: HeldOutPairs


def fit_probe(views: Views, non_faces: Tensor, recipe: Recipe, seed: int) -> FittedProbe:
    """`non_faces` holds the stages of images that show no aligned face."""
    log.info("Fitting the probe on %d folds of the people, and then on all.", FOLDS)
    sample, novelty_limit = sample_from_views(views, recipe, seed)
    probe = StageProbe.fit(views, recipe.steps, recipe.appearance)
    probe.fit_gate(views.stages.flatten(0, 1), non_faces, recipe.steps)
    return FittedProbe(probe, novelty_limit, sample)


def fit_decision(sample: Sample, recipe: Recipe, limits: ErrorLimits) -> FittedDecision:
    """The calibrator learns from all pairs. The policy is set on those without a degraded copy."""
    original = sample.original
    scores, mated = sample.evidence.similarities[0][original], sample.mated[original]
    check_scores(ScoreDistributions(scores, mated))
    log.info("Fitting the calibrator and the policy.")
    calibrator, llr = fit_calibrator(sample, recipe)
    held_out = HeldOutPairs(scores, mated, llr[original])
    people = None if sample.people is None else sample.people[original]
    policy = Policy.fit(held_out.llr, mated, people, limits.max_fmr, limits.max_fnmr, limits.level)
    return FittedDecision(calibrator, policy, held_out)
