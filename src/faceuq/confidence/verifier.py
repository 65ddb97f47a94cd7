"""Verifying photographs, with a calibrated confidence."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image, ImageOps

from ..arrays import Array, Values, as_floats, unit_rows
from ..errors import FaceuqError, StrPath, check_rate, existing_file
from ..estimators import Observer
from ..imaging.acquisition import Acquirer
from ..imaging.decoding import decode, read_file
from ..imaging.status import Status, UnusableImage, is_acquired
from ..imaging.threads import in_threads
from ..kernels import best_device
from ..pooling import pool_templates
from ..products import PairProducts
from .calibrator import Evidence
from .judgement import Action, Judgement, log_odds
from .judging import is_familiar, judge, judge_faces
from .parts import Parts

Picture = StrPath | bytes | Array | Image.Image
"""A file, its bytes, a Pillow image, or a (height, width, 3) array of RGB bytes."""

_BATCH = 64


class Face(NamedTuple):
    """`problem` says why the face cannot carry a decision. A face that was not acquired has no measurements."""

    sha256: str | None
    problem: str | None
    quality: float | None = None
    crop: Array | None = None
    unit: torch.Tensor | None = None
    std: torch.Tensor | None = None
    descriptor: torch.Tensor | None = None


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
    faces: tuple[Face, ...] = field(default=(), repr=False, compare=False)

    def to_dict(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "faces"}


def _without_pillow(picture: Picture) -> StrPath | bytes | Array:
    """A Pillow image reads its file on first use, which two threads must not do at once."""
    return np.asarray(ImageOps.exif_transpose(picture).convert("RGB")) if isinstance(picture, Image.Image) else picture


def _load(picture: StrPath | bytes | Array) -> tuple[str, Array]:
    if isinstance(picture, np.ndarray):
        if picture.ndim != 3 or picture.shape[2] != 3 or picture.dtype != np.uint8 or not picture.size:
            raise FaceuqError(
                f"An image array must be (height, width, 3) RGB bytes, not {picture.shape} of {picture.dtype}."
            )
        return hashlib.sha256(picture.tobytes()).hexdigest(), np.ascontiguousarray(picture)
    data = picture if isinstance(picture, bytes) else read_file(existing_file(picture, "image"))
    return hashlib.sha256(data).hexdigest(), decode(data)


class Verifier:
    def __init__(
        self, parts: Parts, detector: StrPath | None = None, aligned: bool | None = None, device: str | None = None
    ) -> None:
        self.parts, self.device = parts, torch.device(device) if device else best_device()
        if parts.recognizer and parts.probe:
            parts.probe.to(self.device)
            self._observer = Observer(parts.recognizer, mirror=parts.settings.mirror)
            self.acquirer = Acquirer([parts.recognizer.crop], aligned, detector or parts.detector)

    @classmethod
    def load(
        cls, folder: StrPath, *, detector: StrPath | None = None, aligned: bool | None = None, device: str | None = None
    ) -> "Verifier":
        """`detector` is a YuNet file. By default it is the one in the folder, or else the hub's."""
        return cls(Parts.load(folder), detector, aligned, device)

    def examine(self, pictures: Sequence[Picture], keep_crops: bool = False) -> list[Face]:
        """Find, embed and assess the face in each picture."""
        if self.parts.probe is None:
            raise FaceuqError(
                "This verifier was fitted on a score table, so it cannot read images. Use its judge_scores method."
            )
        faces = []
        for start in range(0, len(pictures), _BATCH):
            batch = self._measure(in_threads(self._acquire, map(_without_pillow, pictures[start : start + _BATCH])))
            faces += batch if keep_crops else [face._replace(crop=None) for face in batch]
        return faces

    def _acquire(self, picture: StrPath | bytes | Array) -> Face:
        try:
            digest, image = _load(picture)
            status, crops, _ = self.acquirer.image(image)
        except UnusableImage as error:
            return Face(None, error.status.label)
        if not is_acquired(status):
            return Face(digest, status.label)
        return Face(
            digest,
            "several faces of similar prominence" if status == Status.ONE_OF_SEVERAL else None,
            crop=crops[self._observer.crop],
        )

    @torch.no_grad()
    def _measure(self, faces: list[Face]) -> list[Face]:
        found = [at for at, face in enumerate(faces) if face.crop is not None]
        if found and (probe := self.parts.probe):
            images = torch.from_numpy(np.stack([faces[at].crop for at in found])).to(self.device)  # type: ignore[misc]
            seen = self._observer({self._observer.crop: images}, stages=True)
            descriptors, units, std = probe(seen).cpu(), unit_rows(seen.embeddings).cpu(), seen.std.cpu()
            familiar = is_familiar(self.parts, probe.split(descriptors))
            for row, at in enumerate(found):
                problem = faces[at].problem if familiar[row] else "unlike the faces that the verifier was fitted on"
                faces[at] = Face(
                    faces[at].sha256,
                    problem,
                    float(probe.quality(descriptors)[row]),
                    faces[at].crop,
                    units[row],
                    std[row],
                    descriptors[row],
                )
        return faces

    def verify(
        self, a: Picture | Sequence[Picture], b: Picture | Sequence[Picture], prior: float = 0.5
    ) -> Verification:
        """`prior` is how likely the two were to be one person before the comparison.

        Either side may be a list of images of one person. The decision then rests on its best face, since single
        faces are what the verifier was calibrated on.
        """
        given = [list(side) if isinstance(side, list | tuple) else [side] for side in (a, b)]
        if not all(given):
            raise FaceuqError("Each side needs at least one image.")
        faces = self.examine(given[0] + given[1], keep_crops=True)  # type: ignore[arg-type]
        sets = faces[: len(given[0])], faces[len(given[0]) :]
        best = [
            max(side, key=lambda face: (face.problem is None, -math.inf if face.quality is None else face.quality))
            for side in sets
        ]
        (result,) = self._compare(best, [(0, 1)], prior)
        if len(faces) == 2 or result.reason:
            return result
        usable = [(side, face.unit, face.quality) for side in (0, 1) for face in sets[side] if face.problem is None]
        sides, units, qualities = zip(*usable, strict=True)
        first, second = pool_templates(torch.stack(units), sides, weights=np.maximum(qualities, 1e-4))
        return replace(result, set_score=float(first @ second))

    def verify_many(self, pairs: Iterable[tuple[Picture, Picture]], prior: float = 0.5) -> list[Verification]:
        """A file that several pairs name is examined once."""
        pictures: dict[object, tuple[int, Picture]] = {}
        rows = [
            [
                pictures.setdefault(side if isinstance(side, str | PathLike) else id(side), (len(pictures), side))[0]
                for side in pair
            ]
            for pair in pairs
        ]
        return self._compare(self.examine([picture for _, picture in pictures.values()]), rows, prior)

    def judge_scores(self, scores: Values, qualities: Values | None = None) -> Judgement:
        """For a verifier that was fitted on a score table. `qualities` is (n, 2)."""
        values, settings = as_floats(scores).reshape(-1), self.parts.settings
        if self.parts.probe is not None or (settings.quality is None) != (qualities is None):
            needs = (
                "images"
                if self.parts.probe
                else "scores alone"
                if settings.quality is None
                else f"scores and {settings.quality}"
            )
            raise FaceuqError(f"This verifier takes {needs}.")
        sides = [] if qualities is None else list(as_floats(qualities, values.device).reshape(len(values), 2).T)
        return judge(self.parts, Evidence([-values if settings.distances else values], sides))

    def _compare(self, faces: Sequence[Face], rows: Sequence[Sequence[int]], prior: float) -> list[Verification]:
        check_rate("The prior", prior)
        measured = [face for face in faces if face.unit is not None]
        figures: Iterable[tuple] = [(None,) * 4] * len(rows)
        if measured and rows:
            units, std, descriptors = (
                torch.stack(column)
                for column in zip(
                    *((face if face.unit is not None else measured[0])[4:] for face in faces), strict=True
                )
            )
            index = torch.tensor(rows)
            products = PairProducts(index, len(faces))
            judgement = judge_faces(self.parts, index, scores := products(units, units), descriptors)
            figures = zip(
                *(
                    column.tolist()
                    for column in (scores, products.uncertainty(units, std), judgement.llr, judgement.action)
                ),
                strict=True,
            )
        return [_verification(faces[a], faces[b], prior, *each) for (a, b), each in zip(rows, figures, strict=True)]


def _verification(
    a: Face, b: Face, prior: float, score: float, uncertainty: float, llr: float, action: int
) -> Verification:
    problems = [f"{name} image: {face.problem}" for name, face in (("first", a), ("second", b)) if face.problem]
    scored = a.unit is not None and b.unit is not None
    measured: dict[str, Any] = {"prior": prior, "qualities": (a.quality, b.quality), "faces": (a, b)}
    measured |= {"score": score if scored else None, "score_uncertainty": uncertainty if scored else None}
    if problems:
        return Verification("review", None, None, likelihood_ratio=None, reason="; ".join(problems), **measured)
    p_same = 1 / (1 + math.exp(-llr - log_odds(prior)))
    confidence = {Action.ACCEPT: p_same, Action.REJECT: 1 - p_same}.get(Action(action), max(p_same, 1 - p_same))
    return Verification(Action(action).name.lower(), confidence, p_same, likelihood_ratio=math.exp(llr), **measured)
