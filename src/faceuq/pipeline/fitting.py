"""`faceuq.fit_verifier`: from labelled faces, or from a score table, to a verifier."""

import logging
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
import torch

from .._compute.randomness import seeded
from ..errors import FaceuqError, check_choice
from ..estimators import Observer
from ..evaluation.held_out import analyse_held_out
from ..networks.recognizer import Recognizer
from ..pairs.building import from_scores
from ..pairs.protocols import IMPOSTORS, require_people
from ..records import Faces, present
from ..report.base import Report
from ..report.training import fit_report
from ..verifier.cross_fitting import calibrate_sets, sample_from_table
from ..verifier.fitting import fit_decision, fit_probe, fit_spread
from ..verifier.model import FaceModel, Model, ScoreModel
from ..verifier.recipe import ErrorLimits, Recipe
from ..verifier.seen import Seen, hash_names
from ..verifier.verifier import Verifier
from ..verifier.views import count_cameras
from .checking import Checker
from .data import FaceData, check_arguments
from .runner import Runner
from .viewing import view_faces

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class FitRequest:
    """All that a fit is asked for. `fit_verifier` explains the fields."""

    data: FaceData
    recognizer: Recognizer | None
    limits: ErrorLimits
    recipe: Recipe
    mirror: bool
    fast: bool
    check_inputs: bool
    seed: int


class Fitted(NamedTuple):
    """A new verifier's parts, and how it did on held-out people."""

    model: Model
    report: Report


def fit_verifier(
    data: FaceData,
    recognizer: Recognizer | None = None,
    *,
    max_fmr: float = ErrorLimits.max_fmr,
    max_fnmr: float = ErrorLimits.max_fnmr,
    level: float = ErrorLimits.level,
    mirror: bool = False,
    fast: bool = False,
    check_inputs: bool = True,
    seed: int = 0,
    cache: bool = True,
    device: str | torch.device | None = None,
    **recipe: Any,
) -> Verifier:
    """Fit a verifier, as `train.py experiment=confidence` does. Keep it with its `save` method.

    Args:
        data: a datamodule of labelled faces, or of a score table. Unless it has a degradation of its own, the
            degraded copies of its faces are made by `degradation=wide`.
        recognizer: from `faceuq.load_recognizer`. A score table needs none.
        max_fmr: the share of non-mated pairs that may be accepted.
        max_fnmr: the share of mated pairs that may be rejected.
        level: the confidence with which each limit holds. One that the data cannot support is logged as a warning.
        mirror: add the mirrored image's embedding.
        fast: run the recogniser in bfloat16 for the fit.
        check_inputs: try on a sample whether the faces, the people and the recogniser's input make sense.
        seed: of every random choice in the fit.
        cache: keep per-face results between runs.
        device: by default a GPU if there is one.
        recipe: the options under `confidence` in `configs/experiment/confidence.yaml`, such as `appearance=0`.
    """
    check_arguments(data, recognizer)
    for name in recipe:
        check_choice("An option of fit_verifier", name, [field.name for field in fields(Recipe)])
    if data.stored.has_images and data.degradation is None:
        data = data.with_wide_degradation()
    request = FitRequest(
        data=data,
        recognizer=recognizer,
        limits=ErrorLimits(max_fmr, max_fnmr, level),
        recipe=Recipe(**recipe),
        mirror=mirror,
        fast=fast,
        check_inputs=check_inputs,
        seed=seed,
    )
    model, report = present(run_fit(request, Runner(device, cache)))
    shortfalls = [finding.text for finding in report.page.findings if finding.tone == "bad"]
    for text in (*shortfalls, *report.page.notes):
        log.warning("%s", text)
    return Verifier(model, aligned=data.acquirer.aligned, device=device)


def run_fit(request: FitRequest, runner: Runner) -> Fitted | None:
    """None in every process but the leading one."""
    with torch.inference_mode(False), torch.enable_grad():  # whatever mode the caller is in
        if request.data.stored.scores is None:
            return _fit_on_images(request, runner)
        return _fit_on_table(request) if runner.leads else None


def _chosen_quality(faces: Faces, recipe: Recipe) -> str | None:
    if recipe.quality:
        return recipe.quality
    if len(faces.qualities) > 1:
        names = ", ".join(faces.qualities)
        raise FaceuqError(f"The table has several qualities. Choose one with confidence.quality=NAME, from: {names}.")
    return next(iter(faces.qualities), None)


def _fit_on_table(request: FitRequest) -> Fitted:
    dataset = request.data.dataset
    pairs = from_scores(dataset, torch.device("cpu"))
    quality = _chosen_quality(dataset.faces, request.recipe)
    sample = sample_from_table(pairs, quality, request.seed)
    notes = list(dataset.notes)
    skipped = pairs.failed.total + len(pairs) - len(sample.mated)
    if skipped:
        notes.append(f"{skipped:,} pairs without a score or a quality were left out.")
    if sample.people is None:
        notes.append(
            "The table does not say who is in each pair, so the bounds treat pairs as independent, and may be too"
            " tight. Add reference_person and probe_person."
        )

    with seeded(request.seed):
        decision = fit_decision(sample, request.recipe, request.limits)
    prior = float(sample.mated.float().mean())
    held_out = analyse_held_out(decision.held_out, decision.policy, prior)
    model = ScoreModel(
        calibrator=decision.calibrator,
        policy=decision.policy,
        curves=decision.curves,
        prior=prior,
        quality=quality,
        seen=Seen(people=hash_names(dataset.faces.people), photos=[]),
        population={"data": request.data.name, "held_out": held_out.figures()},
        distances=dataset.distances,
    )
    return Fitted(model, fit_report(held_out, decision.policy, notes))


def _fit_on_images(request: FitRequest, runner: Runner) -> Fitted | None:
    if request.recognizer is None:
        raise FaceuqError("experiment=confidence needs a recogniser. Pass recognizer=NAME recognizer.weights=FILE.")
    checker = Checker(request.check_inputs, runner.cache)
    inputs = checker.before_measuring(request.data, Observer(request.recognizer, None, request.mirror, request.fast))
    data, observer = inputs.data, present(inputs.observer)
    viewed = view_faces(data, observer, request.recipe, checker, runner, request.seed)
    if viewed is None:
        return None

    faces, views = viewed.faces, viewed.views
    with seeded(request.seed):
        probe = fit_probe(views, viewed.non_faces, request.recipe, request.seed)
        decision = fit_decision(probe.sampled.faces, request.recipe, request.limits)
        spread = fit_spread(views, viewed.twins, decision, request.recipe, request.seed)
        if probe.sampled.sets is not None:
            calibrate_sets(decision.calibrator, probe.sampled.sets, request.recipe)
    _, mated = views.pairs(IMPOSTORS)
    prior = float(mated.float().mean())
    held_out = analyse_held_out(decision.held_out, decision.policy, prior)
    names = None if faces.people is None else faces.people.take(np.unique(require_people(faces)))
    model = FaceModel(
        calibrator=decision.calibrator,
        policy=decision.policy,
        curves=decision.curves,
        prior=prior,
        seen=Seen(people=hash_names(names), photos=views.photo.tolist()),
        population={
            "data": data.name,
            "people": len(views.person.unique()),
            "faces": len(views.person),
            "degraded_copies": viewed.selection.copies,
            "simulated_cameras": count_cameras(views.camera),
            "held_out": held_out.figures(),
        },
        recognizer=observer.recognizer,
        mirror=request.mirror,
        probe=probe.probe,
        novelty_limit=probe.sampled.novelty_limit,
        spread=spread,
        detector=data.acquirer.detector.path if data.names_detector else None,
    )
    notes = [*inputs.notes, *data.dataset.notes, *viewed.selection.notes]
    if probe.sampled.sets is None:
        notes.append("Too few named people have three images or more, so a set will be decided by its best face alone.")
    return Fitted(model, fit_report(held_out, decision.policy, notes))
