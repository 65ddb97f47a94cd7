"""Verifying photographs, with a calibrated confidence."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike, fspath
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .. import limits
from .._compute.arrays import Values, as_floats
from .._compute.kernels import best_device
from .._compute.products import PairProducts
from ..errors import FaceuqError, StrPath, check_rate
from ..imaging.acquisition import Acquirer
from ..pairs.judgement import Action, Judgement, log_odds
from ..pairs.pooling import pool_templates
from .calibrator import Evidence
from .examining import Examiner, Face, FaceIn, Picture
from .judging import find_copies, judge, judge_faces
from .parts import Parts
from .sets import two_people

SAME_PHOTOGRAPH = "both are the same photograph, or copies of one, which says nothing about who is in it"

_SIDES = ("first", "second")
_LEAST_WEIGHT = 1e-4
_MOST_TRIED = 8  # faces of each set, best first, in search of a pair that is not one photograph twice


@dataclass(frozen=True)
class Verification:
    """With a `reason`, the pair goes to review, and no likelihood ratio or probability is given."""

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
    faces: tuple[Face, ...] = field(default=(), repr=False, compare=False)

    def to_dict(self) -> dict[str, object]:
        """All but the faces."""
        return {name: value for name, value in vars(self).items() if name != "faces"}

    def withheld(self, reason: str) -> "Verification":
        """For review, with no answer."""
        return replace(self, decision="review", confidence=None, p_same=None, likelihood_ratio=None, reason=reason)


class _Figures(NamedTuple):
    score: float
    uncertainty: float
    llr: float
    action: int
    is_copy: bool


def _stacked(faces: Sequence[Face], column: str) -> Tensor:
    return torch.stack([getattr(face, column) for face in faces])


def _key(picture: Picture) -> Hashable:
    """Equal for two mentions of one face."""
    if isinstance(picture, FaceIn):
        return _key(picture.picture), picture.number
    return fspath(picture) if isinstance(picture, str | PathLike) else id(picture)


def _name(pictures: Sequence[Picture], at: int) -> str:
    picture = pictures[at]
    whole = picture.picture if isinstance(picture, FaceIn) else picture
    return "/".join(Path(fspath(whole)).parts[-2:]) if isinstance(whole, str | PathLike) else f"image {at + 1}"


def _best_first(faces: Sequence[Face]) -> list[Face]:
    """The faces that can carry a decision, or else the best one that cannot."""
    ranked = sorted(faces, key=lambda face: math.inf if face.quality is None else -face.quality)
    return [face for face in ranked if face.problem is None] or ranked[:1]


class Verifier:
    """Any number of threads can share one."""

    def __init__(
        self, parts: Parts, detector: StrPath | None = None, aligned: bool | None = None, device: str | None = None
    ) -> None:
        self.parts, self.device = parts, torch.device(device) if device else best_device()
        self._examiner = Examiner(parts, detector, aligned, self.device) if parts.probe else None

    @classmethod
    def load(
        cls, folder: StrPath, *, detector: StrPath | None = None, aligned: bool | None = None, device: str | None = None
    ) -> "Verifier":
        """`detector` is a YuNet file. By default it is the one in the folder, or else the hub's."""
        return cls(Parts.load(folder), detector, aligned, device)

    def _for_images(self) -> Examiner:
        if self._examiner is None:
            raise FaceuqError(
                "This verifier was fitted on a score table, so it cannot read images. Use its judge_scores method."
            )
        return self._examiner

    @property
    def acquirer(self) -> Acquirer:
        """What finds and aligns the faces."""
        return self._for_images().acquirer

    def examine(self, pictures: Sequence[Picture], keep_crops: bool = False) -> list[Face]:
        """Find, embed and assess the face in each picture."""
        return self._for_images()(pictures, keep_crops)

    def verify(
        self, a: Picture | Sequence[Picture], b: Picture | Sequence[Picture], prior: float = 0.5
    ) -> Verification:
        """`prior` is how likely the two were to be one person before the comparison.

        Either side may be a list of images of one person. The decision then rests on its best face, since single
        faces are what the verifier was calibrated on.
        """
        given: list[list] = [list(side) if isinstance(side, list | tuple) else [side] for side in (a, b)]
        if not all(1 <= len(side) <= limits.SET_IMAGES for side in given):
            raise FaceuqError(f"Each side needs at least one image, and can have up to {limits.SET_IMAGES:,}.")
        faces = self.examine(given[0] + given[1], keep_crops=True)
        sets = faces[: len(given[0])], faces[len(given[0]) :]
        result = self._compare_best(*sets, prior)
        if len(faces) == 2:
            return result
        mixed, notes = [], list(result.notes)
        for side, pictures, members in zip(_SIDES, given, sets, strict=True):
            if strangers := self._strangers(members):
                one, other = (_name(pictures, at) for at in strangers)
                mixed.append(f"{side} set: it shows more than one person, as in {one} and {other}")
            if len(members) > 1:
                notes += [f"{_name(pictures, at)}: {face.problem}" for at, face in enumerate(members) if face.problem]
        result = replace(result, notes=tuple(notes))
        if mixed:
            return result.withheld("; ".join(mixed))
        return result if result.reason else replace(result, set_score=_set_score(*sets))

    def _compare_best(self, first: Sequence[Face], second: Sequence[Face], prior: float) -> Verification:
        """The best face of each side. Where those are one photograph, the next best take their turn."""
        first, second = _best_first(first)[:_MOST_TRIED], _best_first(second)[:_MOST_TRIED]
        places = sorted(np.ndindex(len(first), len(second)), key=sum)
        results = self._compare([*first, *second], [(a, len(first) + b) for a, b in places], prior)
        return next((result for result in results if result.reason != SAME_PHOTOGRAPH), results[0])

    def _strangers(self, faces: Sequence[Face]) -> tuple[int, int] | None:
        """The places in a set of two faces that show different people."""
        places = [at for at, face in enumerate(faces) if face.problem is None]
        if len(places) < 2:
            return None
        usable = [faces[at] for at in places]
        found = two_people(self.parts, _stacked(usable, "unit"), _stacked(usable, "descriptor"))
        return found and (places[found[0]], places[found[1]])

    def verify_many(self, pairs: Iterable[tuple[Picture, Picture]], prior: float = 0.5) -> list[Verification]:
        """A file that several pairs name is examined once."""
        pictures: dict[Hashable, tuple[int, Picture]] = {}
        rows = [[pictures.setdefault(_key(side), (len(pictures), side))[0] for side in pair] for pair in pairs]
        return self._compare(self.examine([picture for _, picture in pictures.values()]), rows, prior)

    def judge_scores(self, scores: Values, qualities: Values | None = None) -> Judgement:
        """For a verifier that was fitted on a score table. `qualities` is (n, 2)."""
        values, settings = as_floats(scores).reshape(-1), self.parts.settings
        if self.parts.probe is not None:
            raise FaceuqError("This verifier takes images.")
        if (settings.quality is None) != (qualities is None):
            raise FaceuqError(
                f"This verifier takes scores {f'and {settings.quality}' if settings.quality else 'alone'}."
            )
        sides = [] if qualities is None else list(as_floats(qualities, values.device).reshape(len(values), 2).T)
        return judge(self.parts, Evidence([-values if settings.distances else values], sides))

    def _compare(self, faces: Sequence[Face], rows: Sequence[Sequence[int]], prior: float) -> list[Verification]:
        check_rate("The prior", prior)
        measured = [at for at, face in enumerate(faces) if face.unit is not None]
        place = {at: number for number, at in enumerate(measured)}
        scored = [(a, b) for a, b in rows if a in place and b in place]
        figures = {}
        if scored:
            index = torch.tensor([[place[a], place[b]] for a, b in scored])
            figures = dict(zip(scored, self._figures([faces[at] for at in measured], index), strict=True))
        return [_verification(faces[a], faces[b], prior, figures.get((a, b))) for a, b in rows]

    def _figures(self, faces: Sequence[Face], index: Tensor) -> list[_Figures]:
        units, products = _stacked(faces, "unit"), PairProducts(index, len(faces))
        scores = products(units, units)
        judgement = judge_faces(self.parts, index, scores, _stacked(faces, "descriptor"))
        copies = find_copies(index, scores, judgement, np.array([face.thumbnail for face in faces]))
        columns = (scores, products.uncertainty(units, _stacked(faces, "std")), judgement.llr, judgement.action, copies)
        return [_Figures(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def _set_score(first: Sequence[Face], second: Sequence[Face]) -> float:
    sides = [[face for face in side if face.problem is None] for side in (first, second)]
    usable = sides[0] + sides[1]
    weights = [max(face.quality or 0, _LEAST_WEIGHT) for face in usable]
    means = pool_templates(_stacked(usable, "unit"), [0] * len(sides[0]) + [1] * len(sides[1]), weights=weights)
    return float(means[0] @ means[1])


def _verification(a: Face, b: Face, prior: float, figures: _Figures | None) -> Verification:
    sides = list(zip(_SIDES, (a, b), strict=True))
    notes = [
        f"{side} image: other faces, too small or too far out to be meant ({face.bystanders})"
        for side, face in sides
        if face.bystanders
    ]
    result = Verification(
        decision="review",
        confidence=None,
        p_same=None,
        prior=prior,
        likelihood_ratio=None,
        score=None if figures is None else figures.score,
        score_uncertainty=None if figures is None else figures.uncertainty,
        qualities=(a.quality, b.quality),
        notes=tuple(notes),
        faces=(a, b),
    )
    problems = [f"{side} image: {face.problem}" for side, face in sides if face.problem]
    if problems or figures is None:
        return result.withheld("; ".join(problems))
    if figures.is_copy:
        return result.withheld(SAME_PHOTOGRAPH)
    action = Action(figures.action)
    p_same = 1 / (1 + math.exp(-figures.llr - log_odds(prior)))
    confidence = {Action.ACCEPT: p_same, Action.REJECT: 1 - p_same}.get(action, max(p_same, 1 - p_same))
    ratio = math.exp(figures.llr)
    return replace(result, decision=action.name.lower(), confidence=confidence, p_same=p_same, likelihood_ratio=ratio)
