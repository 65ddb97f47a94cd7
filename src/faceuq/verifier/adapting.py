"""Adapting a verifier to one camera, from photographs with no labels."""

from dataclasses import replace
from itertools import combinations_with_replacement

import torch
from torch import Tensor

from ..errors import FaceuqError
from ..metrics.functional.intervals import effective_count
from ..pairs.protocols import deal_people
from .adaptation import Adaptation
from .model import FaceModel
from .strangers import Tail
from .survey import LEAST_PEOPLE, Survey

_PARTS = LEAST_PEOPLE  # of the people, so that none is empty
_AIM = 0.6  # the share of the limit that is aimed at, since other people at the camera will differ from these
_PEOPLE_OF_THE_FIT = 15  # simulated cameras say as much about a real one's strangers as this many of its people do
_WELL_MEASURED = 0.05  # a share of the strangers, at which their ratios before and after are compared
_SHIFT_WITHOUT_CAMERAS = -2.5  # what a real camera usually needs, if a verifier was fitted with no simulated one
_MOST_RAISED = 2.0  # the log likelihood ratio: where strangers lie far below the threshold, more would only overstate
_MOST_ACCEPTED = 1 / 3  # of the apparent strangers; with more, they may all be one person


def _adapted_on(model: FaceModel, survey: Survey, chosen: Tensor) -> Adaptation:
    faces = model.probe.split(survey.descriptors[chosen])
    return Adaptation.fit(survey.units[chosen], faces, survey.person[chosen])


def _held_out_ratios(model: FaceModel, survey: Survey) -> Tensor:
    """Those of the strangers, each pair's from an adaptation that saw neither of its people."""
    part = torch.from_numpy(deal_people(survey.person.numpy(), _PARTS))[survey.person]
    strangers = survey.strangers
    lower, higher = part[strangers].aminmax(dim=1)
    ratios = []
    for low, high in combinations_with_replacement(range(_PARTS), 2):
        index = strangers[(lower == low) & (higher == high)]
        if len(index):
            without_them = _adapted_on(model, survey, (part != low) & (part != high))
            ratios.append(survey.ratios(replace(model, adaptation=without_them), index))
    return torch.cat(ratios)


def _trust(survey: Survey) -> float:
    """From 0 to 1: how far the survey's strangers count against the fit's. Their worth grows as their couples do."""
    people = effective_count(torch.bincount(survey.person))
    return people**2 / (people**2 + _PEOPLE_OF_THE_FIT**2)


def _shift(model: FaceModel, survey: Survey) -> float:
    """Between what the fit leads one to expect, and what brings the survey's false accepts to the aim."""
    rule = model.policy.accept
    if rule.threshold is None:
        raise FaceuqError("This verifier never accepts, so it has no limit to keep. Raise it with faceuq limits first.")
    before = Tail(survey.ratios(replace(model, adaptation=None), survey.strangers))
    if before.share_reaching(rule.threshold) > _MOST_ACCEPTED:
        raise FaceuqError(
            f"This needs photographs of at least {LEAST_PEOPLE} people, and most of these seem to show one person."
        )
    after = Tail(_held_out_ratios(model, survey))
    surveyed = min(rule.threshold - after.threshold_for(_AIM * rule.limit), _MOST_RAISED)
    if model.probe.conditions is None:
        expected = _SHIFT_WITHOUT_CAMERAS
    else:  # the calibrator has allowed for the camera, so the strangers belong where they were
        expected = before.threshold_for(_WELL_MEASURED) - after.threshold_for(_WELL_MEASURED)
    trust = _trust(survey)
    return min(trust * surveyed + (1 - trust) * expected, _MOST_RAISED)


def adapt_to_camera(model: FaceModel, survey: Survey) -> FaceModel:
    """The verifier for this camera. An earlier adaptation is replaced."""
    adaptation = _adapted_on(model, survey, torch.ones(len(survey.person), dtype=torch.bool))
    adaptation.shift = torch.tensor(_shift(model, survey))
    camera = {"photographs": len(survey.person), "people": survey.people, "notes": survey.notes}
    return replace(
        model,
        adaptation=adaptation,
        seen=replace(model.seen, adapted_photos=survey.photos.tolist()),
        population=model.population | {"camera": camera},
        hashes={},
    )
