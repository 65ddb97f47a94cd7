"""Verifying photographs, with a calibrated confidence."""

import logging
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import islice
from os import PathLike, fspath
from typing import Any

import torch

from .. import limits
from .._compute.arrays import Values, as_floats
from .._compute.kernels import best_device
from ..errors import FaceuqError, StrPath, user_path
from ..imaging.acquisition import Acquirer
from ..imaging.pictures import FaceIn
from ..pairs.judgement import Judgement
from .adapting import adapt_to_camera
from .calibrator import Evidence
from .camera_check import CameraCheck, check_camera
from .examining import Examiner, Face, Source
from .judge import Reading, weigh
from .model import FaceModel, Model, ScoreModel
from .sets import Refusal, enrol_set, verify_sets
from .sides import Side
from .storage import load_model, publishing
from .survey import Photographs, take_survey
from .template import Template
from .verification import Verification, verify_pairs

log = logging.getLogger(__name__)

_EXAMINED_TOGETHER = 1024


def _key(picture: Source) -> Hashable:
    """Equal for two mentions of one face."""
    if isinstance(picture, FaceIn):
        return _key(picture.picture), picture.number
    return fspath(picture) if isinstance(picture, str | PathLike) else id(picture)


def _as_set(side: Any) -> list[Source]:
    pictures = list(side) if isinstance(side, list | tuple) else [side]
    if not 1 <= len(pictures) <= limits.SET_IMAGES:
        raise FaceuqError(f"Each side needs at least one image, and can have up to {limits.SET_IMAGES:,}.")
    return pictures


def _in_batches(sets: Iterable[list[Source]]) -> Iterator[list[list[Source]]]:
    """Whole sets, with about `_EXAMINED_TOGETHER` images in each batch."""
    batch, images = [], 0
    for sources in sets:
        batch.append(sources)
        images += len(sources)
        if images >= _EXAMINED_TOGETHER:
            yield batch
            batch, images = [], 0
    if batch:
        yield batch


class Verifier:
    """Says whether two images show one person, and how far that can be trusted. Threads can share one."""

    def __init__(
        self,
        model: Model,
        detector: StrPath | None = None,
        aligned: bool | None = None,
        device: str | torch.device | None = None,
    ) -> None:
        self.model = model
        self._detector = detector
        self._aligned = aligned
        self.device = torch.device(device) if device else best_device()
        self._examiner = Examiner(model, detector, aligned, self.device) if isinstance(model, FaceModel) else None

    @classmethod
    def load(
        cls, folder: StrPath, *, detector: StrPath | None = None, aligned: bool | None = None, device: str | None = None
    ) -> "Verifier":
        """Open a stored verifier. `detector` is a YuNet file: by default the one in the folder, or else the hub's."""
        return cls(load_model(folder), detector, aligned, device)

    def save(self, folder: StrPath, overwrite: bool = False) -> None:
        """Write the folder that `load` and `--verifier` take. `overwrite` replaces a verifier, and nothing else."""
        with publishing(user_path(folder), overwrite, "overwrite=True") as publish:
            publish(self.model)

    def _with_model(self, model: Model) -> "Verifier":
        return Verifier(model, self._detector, self._aligned, self.device)

    def with_limits(
        self, *, max_fmr: float | None = None, max_fnmr: float | None = None, level: float | None = None
    ) -> "Verifier":
        """A verifier with the same ratios, whose policy keeps these limits. One that is not given stays."""
        return self._with_model(self.model.with_limits(max_fmr, max_fnmr, level))

    def check(self, photographs: Photographs) -> CameraCheck:
        """Whether the limit on false accepts holds for one camera's photographs, a folder or a list, with no labels."""
        examiner = self._for_images()
        return check_camera(examiner.model, take_survey(examiner, photographs))

    def adapt(self, photographs: Photographs) -> "Verifier":
        """A verifier for the camera that took these photographs, a folder or a list, with no labels."""
        examiner = self._for_images()
        return self._with_model(adapt_to_camera(examiner.model, take_survey(examiner, photographs)))

    @property
    def held_out(self) -> dict[str, float | None]:
        """How it did on people that each part of its fit did not see: Cllr, ECE, decision risk and review rates."""
        return dict(self.model.population["held_out"])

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

    def examine(self, pictures: Sequence[Source], keep_crops: bool = False) -> list[Face]:
        """Find, embed and assess the face in each picture."""
        return self._for_images()(pictures, keep_crops).faces

    def enrol(self, images: Source | Sequence[Source]) -> Template:
        """A template of one person, from an image or a list. It stands wherever an image can, here too.

        Images that cannot be used are passed over, with a warning and in the template's `notes`.
        """
        (result,) = self.enrol_many([images])
        if isinstance(result, Refusal):
            raise FaceuqError(f"No template can be made: {result.reason}.")
        for note in result.notes:
            log.warning("Passed over %s.", note)
        return result

    def enrol_many(self, people: Iterable[Source | Sequence[Source]]) -> Iterator[Template | Refusal]:
        """For each image or list in turn, its template, or else a record with the `reason` why there is none."""
        examiner = self._for_images()
        for sets in _in_batches(map(_as_set, people)):
            faces, measured = examiner([source for sources in sets for source in sources])
            face_in_turn = iter(faces)
            for sources in sets:
                yield enrol_set(examiner.model, measured, Side(sources, list(islice(face_in_turn, len(sources)))))

    def verify(self, a: Source | Sequence[Source], b: Source | Sequence[Source], prior: float = 0.5) -> Verification:
        """Compare two images. `prior` is how likely they were to show one person before the comparison.

        Either side may be a template, or a list of one person's images, which are then fused.
        """
        ours, theirs = _as_set(a), _as_set(b)
        examiner = self._for_images()
        faces, measured = examiner(ours + theirs, keep_crops=True)
        first = Side(ours, faces[: len(ours)])
        second = Side(theirs, faces[len(ours) :])
        return verify_sets(examiner.model, measured, first, second, prior)

    def verify_many(self, pairs: Iterable[tuple[Source, Source]], prior: float = 0.5) -> list[Verification]:
        """Compare each pair of images. A file that several pairs name is examined once."""
        pictures: dict[Hashable, Source] = {}
        keys = []
        for a, b in pairs:
            first, second = _key(a), _key(b)
            pictures.setdefault(first, a)
            pictures.setdefault(second, b)
            keys.append((first, second))
        examiner = self._for_images()
        faces, measured = examiner(list(pictures.values()))
        face_of = dict(zip(pictures, faces, strict=True))
        return verify_pairs(examiner.model, measured, [(face_of[a], face_of[b]) for a, b in keys], prior)

    def judge_scores(self, scores: Values, qualities: Values | None = None) -> Judgement:
        """Decide given scores, with a verifier that was fitted on a score table. `qualities` is (n, 2)."""
        model = self.model
        if not isinstance(model, ScoreModel):
            raise FaceuqError("This verifier takes images.")
        if (model.quality is None) != (qualities is None):
            takes = f"and {model.quality}" if model.quality else "alone"
            raise FaceuqError(f"This verifier takes scores {takes}.")
        values = as_floats(scores).reshape(-1)
        sides = []
        if qualities is not None:
            sides = list(as_floats(qualities, values.device).reshape(len(values), 2).T)
        return weigh(model, Reading(Evidence([-values if model.distances else values], sides)))
