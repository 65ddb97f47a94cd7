"""From scores and qualities to a log likelihood ratio."""

from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..io.formats import load_weights, save_weights
from ..networks.recognizer import load_strictly
from .optimising import draw, optimise

_HIDDEN = 16
_STEPS = 6  # smooth steps, whose heights shape the curve
_BATCH = 4096


class Evidence(NamedTuple):
    """Columns of one value per pair. The first similarity is the recogniser's own score."""

    similarities: list[Tensor]
    qualities: list[Tensor]  # of the two sides, or none

    def at(self, rows: Tensor | slice) -> "Evidence":
        return Evidence(*([column[rows] for column in columns] for columns in self))

    @classmethod
    def joined(cls, parts: "list[Evidence]") -> "Evidence":
        return cls(
            *([torch.cat(column) for column in zip(*columns, strict=True)] for columns in zip(*parts, strict=True))
        )


class Calibrator(nn.Module):
    """The qualities set positive weights for the similarities, and the positive steps of a curve over their sum.

    The result therefore never falls as a similarity rises. It is symmetric, since only the lower and the higher
    quality enter, and it is clamped to what the amount of data supports.
    """

    centre: Tensor
    scale: Tensor
    quality_range: Tensor
    bounds: Tensor

    def __init__(self, similarities: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(2, _HIDDEN), nn.Linear(_HIDDEN, similarities + _STEPS + 2)
        for name, size in (("centre", similarities), ("scale", similarities), ("quality_range", 2), ("bounds", 2)):
            self.register_buffer(name, torch.zeros(size))

    def _inputs(self, evidence: Evidence) -> Tensor:
        """A row for each similarity, and for the lower and the higher quality, scaled to about unit size."""
        similarities = ((torch.stack(evidence.similarities) - self.centre[:, None]) / self.scale[:, None]).float()
        low, high = self.quality_range
        sides = (
            torch.stack([torch.minimum(*evidence.qualities), torch.maximum(*evidence.qualities)])
            if evidence.qualities
            else low.expand(2, similarities.shape[1])
        )
        context = ((sides.clamp(low, high) - low) / (high - low).clamp(min=1e-12) * 4 - 2).float()
        return torch.cat([similarities, context])

    def _unbounded(self, inputs: Tensor) -> Tensor:
        similarities, context = inputs[:-2], inputs[-2:]
        # One row per output keeps each of the many element-wise steps on contiguous memory.
        hidden = F.silu(torch.addmm(self.first.bias[:, None], self.first.weight, context))
        outputs = torch.addmm(self.second.bias[:, None], self.second.weight, hidden)
        weights, heights, (shift, offset) = outputs.split([len(similarities), _STEPS, 2])
        total = (F.softplus(weights + 0.5) * similarities).mean(0) + shift
        steps = torch.sigmoid(1.5 * (total - torch.linspace(-1, 4, _STEPS, device=total.device)[:, None]))
        return (F.softplus(heights + 2) * steps).sum(0) + 0.2 * total + 2 * offset - 4

    def forward(self, evidence: Evidence) -> Tensor:
        pairs, chunk = len(evidence.similarities[0]), 2**15 if self.bounds.is_cpu else 2**22
        parts = (evidence.at(slice(start, start + chunk)) for start in range(0, pairs, chunk))
        return torch.cat([self._unbounded(self._inputs(part)) for part in parts]).clamp_(*self.bounds)

    @classmethod
    def fit(
        cls, evidence: Evidence, mated: Tensor, weights: Tensor, bounds: tuple[float, float], steps: int
    ) -> "Calibrator":
        """Minimises Cllr, with the pairs of each class weighted by `weights`."""
        calibrator = cls(len(evidence.similarities))
        similarities = torch.stack(evidence.similarities).float()
        calibrator.centre = similarities[:, ~mated].mean(1)
        calibrator.scale = similarities[:, ~mated].std(1).nan_to_num().maximum(0.1 * similarities.std(1)) + 1e-12
        calibrator.bounds = torch.tensor(bounds)
        if evidence.qualities:
            both = torch.cat(evidence.qualities).float()
            calibrator.quality_range = both[:: max(1, len(both) // 10**6)].quantile(torch.tensor([0.001, 0.999]))
        calibrator.second.weight.data *= 0.1
        batches = torch.cat(
            [draw(weights * chosen, steps * _BATCH // 2).view(steps, -1) for chosen in (mated, ~mated)], dim=1
        )
        inputs = calibrator._inputs(evidence.at(batches.flatten())).split(_BATCH, dim=1)
        labels = mated[batches].float()

        def loss(step: int) -> Tensor:
            return F.binary_cross_entropy_with_logits(calibrator._unbounded(inputs[step]), labels[step])

        optimise(calibrator, loss, steps, lr=2e-2, weight_decay=0.03)
        return calibrator

    def save(self, path: Path) -> None:
        save_weights(path, "calibrator", {"similarities": len(self.centre)}, self.state_dict())

    @classmethod
    def load(cls, path: Path) -> "Calibrator":
        sizes, state = load_weights(path, "calibrator")
        load_strictly(calibrator := cls(**sizes), state)
        return calibrator.eval().requires_grad_(False)
