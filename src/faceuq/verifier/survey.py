"""A camera's unlabelled photographs, measured and sorted into the people that they seem to show."""

from collections import Counter
from collections.abc import Iterable, Sequence
from os import PathLike
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .. import limits
from .._compute.arrays import unit_rows
from ..errors import FaceuqError, StrPath
from ..imaging.folders import images_in
from ..imaging.pictures import Picture
from ..records import Array, Status, present
from .examining import Examined, Examiner
from .judge import ratios, read_pairs
from .model import FaceModel
from .strangers import all_pairs, apparent_people

Photographs = StrPath | Iterable[Picture]
"""A folder, with all the images below it, or the pictures themselves."""

LEAST_PHOTOGRAPHS = 60
LEAST_PEOPLE = 5

_ADVICE = "A few hundred photographs of 30 people or more are best."
_REPEATED = "a copy of another"


class Survey(NamedTuple):
    """The faces that can carry a decision. Each tensor has a row for each."""

    units: Tensor
    descriptors: Tensor
    person: Tensor  # as it seems
    photos: Array  # the hashes of their files
    notes: list[str]  # on the photographs that were passed over

    @property
    def people(self) -> int:
        """How many there seem to be."""
        return len(self.person.unique())

    @property
    def strangers(self) -> Tensor:
        """The (n, 2) rows of every pair that seems to show two people."""
        index = all_pairs(len(self.person))
        return index[self.person[index[:, 0]] != self.person[index[:, 1]]]

    def ratios(self, model: FaceModel, index: Tensor) -> Tensor:
        """The log likelihood ratio that this verifier gives each of these pairs."""
        return ratios(model, read_pairs(model, self.units, model.probe.split(self.descriptors), index))


def _at_most(pictures: Sequence[Picture], most: int) -> list[Picture]:
    """Drawn at random, and alike in every run."""
    chosen = np.random.default_rng(0).permutation(len(pictures))[:most]
    return [pictures[at] for at in sorted(chosen.tolist())]


def _usable_rows(examined: Examined) -> tuple[list[int], Counter[str]]:
    """The rows of the measurements to use, and how many photographs are passed over for each cause."""
    rows: dict[str | None, int] = {}
    passed_over: Counter[str] = Counter()
    for face in examined.faces:
        if face.row is not None and examined.measured.status[face.row] == Status.ONE_OF_SEVERAL:
            passed_over["several faces"] += 1  # its problem lists them, and so differs from every other's
        elif face.problem:
            passed_over[face.problem] += 1
        elif face.sha256 in rows:
            passed_over[_REPEATED] += 1
        else:
            rows[face.sha256] = present(face.row)
    return list(rows.values()), passed_over


def take_survey(examiner: Examiner, photographs: Photographs) -> Survey:
    """Examine the photographs. Too few, or those of too few people, are refused."""
    if isinstance(photographs, str | PathLike):
        photographs = images_in(photographs).values()
    pictures = list(photographs)
    notes = []
    if len(pictures) > limits.SURVEYED_IMAGES:
        notes.append(f"{limits.SURVEYED_IMAGES:,} of the {len(pictures):,} photographs were drawn at random.")
    examined = examiner(_at_most(pictures, limits.SURVEYED_IMAGES))
    rows, passed_over = _usable_rows(examined)
    for cause, count in passed_over.most_common():
        notes.append(f"Passed over {count:,}: {cause}.")
    if len(rows) < LEAST_PHOTOGRAPHS:
        shortfall = f"This needs at least {LEAST_PHOTOGRAPHS} photographs with a usable face, and has {len(rows)}."
        raise FaceuqError(" ".join([shortfall, _ADVICE, *notes]))

    measured = examined.measured
    descriptors = torch.from_numpy(present(measured.descriptors)[rows])
    whitened = examiner.model.probe.split(descriptors).directions[0]
    units = unit_rows(torch.from_numpy(present(measured.embeddings)[rows]))
    survey = Survey(units, descriptors, apparent_people(whitened), present(measured.photo)[rows], notes)
    if survey.people < LEAST_PEOPLE:
        raise FaceuqError(
            f"This needs photographs of at least {LEAST_PEOPLE} people, and these seem to show {survey.people}."
            f" {_ADVICE}"
        )
    return survey
