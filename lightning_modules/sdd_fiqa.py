"""SDD-FIQA (Ou et al. 2021)."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor

from faceuq.estimators.bank import MATES, Bank
from faceuq.estimators.teachers import EmbeddedFaces
from faceuq.imaging.batches import FaceBatch
from faceuq.networks.losses import mean_or_zero

from .quality import QualityLearner

_STRANGERS = 12 * MATES  # the paper draws as many as there are mates, twelve times
_QUADRATIC_UP_TO = 0.01  # Huber's delta, which is 1 on the paper's labels from 0 to 100


def wasserstein(mated: Tensor, is_mate: Tensor, non_mated: Tensor) -> Tensor:
    """For each row, the area between the distribution functions of its marked mated scores and its non-mated ones."""
    rises = is_mate / is_mate.sum(1, keepdim=True).clamp(min=1)
    falls = torch.full_like(non_mated, -1 / non_mated.shape[1])
    scores, order = torch.cat([mated, non_mated], dim=1).sort(dim=1)
    gaps = torch.cat([rises, falls], dim=1).gather(1, order).cumsum(1)
    return (gaps[:, :-1].abs() * scores.diff(dim=1)).sum(1)


class SDDFIQA(QualityLearner):
    """Each face's quality is the distance between the distributions of its mated and its non-mated scores."""

    bank: Bank

    def prepare(self, people: int, embedded: Iterable[EmbeddedFaces]) -> None:
        """Keep the faces that the scores are taken against."""
        self.bank = Bank.of(people, embedded)

    def objective(self, quality: Tensor, units: Tensor, batch: FaceBatch) -> Tensor:
        """Huber's loss to that distance, for the faces whose person has another image."""
        self.bank = self.bank.to(units.device)
        mates, is_mate = self.bank.mates(batch.person, batch.photo)
        strangers = self.bank.strangers(batch.person, _STRANGERS)
        mated = (mates @ units[..., None])[..., 0]
        non_mated = (strangers @ units[..., None])[..., 0]
        distance = wasserstein(mated, is_mate, non_mated)
        losses = F.smooth_l1_loss(quality, distance, reduction="none", beta=_QUADRATIC_UP_TO)
        return mean_or_zero(losses[is_mate.any(1)])
