"""From pictures to measured faces, with whatever keeps each from carrying a decision."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from ..errors import StrPath
from ..estimators import Observer
from ..estimators.measuring import without_unusable
from ..imaging.acquisition import Acquirer, wants_template
from ..imaging.batches import FaceBatch
from ..imaging.pictures import Found, Picture, find_faces
from ..records import Array, Measurements, Status, is_acquired
from .fused_rows import from_templates
from .judge import describe, is_unfamiliar
from .model import PROBE_QUALITY, FaceModel
from .template import Template

UNFAMILIAR = "unlike the upright, aligned faces that the verifier was fitted on"

Source = Picture | Template
"""Anything that stands for one face."""

_BATCH = 64


class Face(NamedTuple):
    """What was found in one picture."""

    sha256: str | None
    problem: str | None  # why it cannot carry a decision
    quality: float | None = None
    crop: Array | None = None
    bystanders: int = 0  # other faces in the picture, too small or too far out to be meant
    row: int | None = None  # of its measurements, if it was acquired


class Examined(NamedTuple):
    """A face for each picture, and the measurements of those that were acquired."""

    faces: list[Face]
    measured: Measurements


class Examiner:
    """Finds, embeds and assesses faces. Any number of threads can share one."""

    def __init__(self, model: FaceModel, detector: StrPath | None, aligned: bool | None, device: torch.device) -> None:
        self.model = model
        self._device = device
        self._crop = model.recognizer.crop
        observer = Observer(model.recognizer, mirror=model.mirror)
        self._measurer = model.measurer(observer, ("embeddings", "std")).to(device)
        self.acquirer = Acquirer([self._crop], aligned, detector or model.detector)
        # There are no other pictures to learn from, so each is looked at closely.
        if wants_template(model.recognizer.name, self._crop):
            self.acquirer = self.acquirer.but(inspects=self.acquirer.detector.is_at_hand)

    def __call__(self, sources: Sequence[Source], keep_crops: bool = False) -> Examined:
        """Examine any number of pictures, a batch at a time. A template is a face that has been examined before."""
        pictures = [source for source in sources if not isinstance(source, Template)]
        templates = [source for source in sources if isinstance(source, Template)]
        enrolled, measured = self._from_templates(templates)
        parts = [measured]
        faces: list[Face] = []
        for start in range(0, len(pictures), _BATCH):
            found = find_faces(pictures[start : start + _BATCH], self.acquirer)
            batch, measured = self._examine(found, first_row=sum(map(len, parts)))
            faces += batch if keep_crops else [face._replace(crop=None) for face in batch]
            parts.append(measured)

        of_pictures, of_templates = iter(faces), iter(enrolled)
        in_order = [next(of_templates if isinstance(source, Template) else of_pictures) for source in sources]
        return Examined(in_order, Measurements.joined(parts))

    def _from_templates(self, templates: Sequence[Template]) -> Examined:
        if not templates:
            return Examined([], Measurements.joined([]))
        measured = from_templates(self.model, templates)
        faces = []
        for row, template in enumerate(templates):
            sha256 = hashlib.sha256(template.to_bytes()).hexdigest()
            faces.append(Face(sha256, None, float(measured.qualities[PROBE_QUALITY][row]), row=row))
        return Examined(faces, measured)

    def _examine(self, found: Sequence[Found], first_row: int) -> Examined:
        faces = [Face(each.sha256, each.problem) for each in found]
        measured = self._measurer(FaceBatch.of([each.face for each in found]).on(self._device))
        if not len(measured):
            return Examined(faces, measured)

        measured = without_unusable(self.model.with_quality(measured))
        measured.variety = np.zeros(len(measured), np.float32)
        unfamiliar = is_unfamiliar(self.model, describe(self.model, measured)).tolist()
        acquired = [at for at, each in enumerate(found) if is_acquired(each.face.status)]
        for row, at in enumerate(acquired):
            status = Status(measured.status[row])
            if not is_acquired(status):
                faces[at] = faces[at]._replace(problem=status.label)
                continue
            others = found[at].face.boxes[1:]
            faces[at] = faces[at]._replace(
                problem=faces[at].problem or (UNFAMILIAR if unfamiliar[row] else None),
                quality=float(measured.qualities[PROBE_QUALITY][row]),
                crop=found[at].face.images[self._crop],
                bystanders=0 if status == Status.ONE_OF_SEVERAL else len(others),
                row=first_row + row,
            )
        return Examined(faces, measured)
