"""CR-FIQA (Boutros et al. 2023)."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor

from faceuq.estimators.bank import Bank
from faceuq.estimators.teachers import EmbeddedFaces
from faceuq.imaging.batches import FaceBatch
from faceuq.networks.losses import mean_or_zero

from .quality import QualityLearner

_EPSILON = 1e-9
_QUADRATIC_UP_TO = 0.5  # the smooth L1 loss's beta


def certainty_ratio(bank: Bank, units: Tensor, person: Tensor, photo: Tensor) -> tuple[Tensor, Tensor]:
    """`CCS / (NNCCS + 1 + epsilon)` for each face, and whether its person has another image to make a centre of."""
    mates, is_mate = bank.mates(person, photo)
    own_centres = F.normalize((mates * is_mate[..., None]).sum(1))
    to_own = (units * own_centres).sum(1)

    everyone = torch.arange(len(bank.centres), device=person.device)
    is_rival = (bank.teacher == bank.teacher[person, None]) & (everyone != person[:, None])
    to_nearest = (units @ bank.centres.T).where(is_rival, -1).amax(1)
    return to_own / (to_nearest + 1 + _EPSILON), is_mate.any(1) & is_rival.any(1)


class CRFIQA(QualityLearner):
    """Each face's quality is how near it is to its person's centre, against the nearest other person's."""

    bank: Bank

    def prepare(self, people: int, embedded: Iterable[EmbeddedFaces]) -> None:
        """Keep the faces that the centres are made of."""
        self.bank = Bank.of(people, embedded)

    def objective(self, quality: Tensor, units: Tensor, batch: FaceBatch) -> Tensor:
        """The smooth L1 distance to the certainty ratio."""
        self.bank = self.bank.to(units.device)
        ratio, is_known = certainty_ratio(self.bank, units, batch.person, batch.photo)
        losses = F.smooth_l1_loss(quality[is_known], ratio[is_known], reduction="none", beta=_QUADRATIC_UP_TO)
        return mean_or_zero(losses)
