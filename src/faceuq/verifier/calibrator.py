"""From scores and qualities to a log likelihood ratio."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..networks.stored import StoredNetwork
from .optimising import draw, optimise

# The network. It reads a pair's lower and higher quality, and puts out the parameters of that pair's curve.
_SIDES = 2
_HIDDEN = 16
_QUALITY_SPAN = 4  # the qualities are spread from -2 to 2, which gives them about unit variance

# The curve: a sum of smooth steps on a gentle slope. It is read at a weighted mean of the similarities, each of which
# is counted in standard deviations from its non-mated mean.
_STEPS = 6
_FIRST_STEP = -1  # the steps stand one apart, from just below the non-mated mean
_LAST_STEP = 4  # to where few non-mated pairs remain
_STEEPNESS = 1.5  # so that neighbouring steps blend into one smooth rise
_SLOPE = 0.2  # keeps the curve rising beyond the steps
_OFFSET_GAIN = 2  # on the output that lifts the whole curve, which has the furthest to move in a short fit

# Where the network's outputs are zero, as they nearly are when a fit starts, these make the curve a sensible one.
_WEIGHT_BIAS = 0.5  # each similarity has a weight of about 1
_HEIGHT_BIAS = 2  # each step is about 2 high
_FOOT = -4  # the log likelihood ratio below the first step
_INITIAL_OUTPUT_SCALE = 0.1  # on the last layer's random weights

# The fit.
_BATCH = 4096  # pairs, half of them mated
_LEARNING_RATE = 2e-2
_WEIGHT_DECAY = 0.03
_LEAST_SCALE = 0.1  # of a similarity's spread over all pairs, in case the non-mated ones hardly differ
_QUALITY_QUANTILES = (0.001, 0.999)  # the range outside which too few faces were seen to tell qualities apart
_QUANTILE_SAMPLE = 10**6  # about so many qualities are enough, and `torch.quantile` limits its input
_TINY = 1e-12  # keeps a divisor from zero

# Pairs that are judged together. On a CPU they stay in the processor's cache.
_CPU_CHUNK = 2**15
_GPU_CHUNK = 2**22


class Evidence(NamedTuple):
    """Columns of one value per pair. The first similarity is the recogniser's own score."""

    similarities: list[Tensor]
    qualities: list[Tensor]  # of the two sides, or none

    def at(self, rows: Tensor | slice) -> "Evidence":
        """The evidence about these pairs alone."""
        return Evidence(
            similarities=[column[rows] for column in self.similarities],
            qualities=[column[rows] for column in self.qualities],
        )

    @classmethod
    def joined(cls, parts: "list[Evidence]") -> "Evidence":
        """The evidence about the pairs of all the parts, in turn."""
        return cls(
            similarities=_joined_columns([part.similarities for part in parts]),
            qualities=_joined_columns([part.qualities for part in parts]),
        )


def _joined_columns(parts: list[list[Tensor]]) -> list[Tensor]:
    return [torch.cat(pieces) for pieces in zip(*parts, strict=True)]


class Calibrator(StoredNetwork):
    """A small network that turns the evidence about a pair into a log likelihood ratio.

    The qualities set positive weights for the similarities, and the positive steps of a curve over their sum. The
    result therefore never falls as a similarity rises. It is symmetric, since only the lower and the higher quality
    enter, and it is clamped to what the amount of data supports.
    """

    file_kind = "calibrator"
    centre: Tensor  # each similarity's mean over non-mated pairs
    scale: Tensor  # and its standard deviation
    quality_range: Tensor  # the lowest and highest quality that are told apart
    bounds: Tensor  # the lowest and highest log likelihood ratio

    def __init__(self, similarities: int) -> None:
        super().__init__()
        self._output_sizes = [similarities, _STEPS, 1, 1]  # the weights, the heights, a shift and an offset
        self.first = nn.Linear(_SIDES, _HIDDEN)
        self.second = nn.Linear(_HIDDEN, sum(self._output_sizes))
        self.register_buffer("centre", torch.zeros(similarities))
        self.register_buffer("scale", torch.zeros(similarities))
        self.register_buffer("quality_range", torch.zeros(2))
        self.register_buffer("bounds", torch.zeros(2))

    def header(self) -> dict[str, Any]:
        """The constructor's argument."""
        return {"similarities": len(self.centre)}

    def forward(self, evidence: Evidence) -> Tensor:
        """The natural logarithm of each pair's likelihood ratio."""
        pairs = len(evidence.similarities[0])
        chunk = _CPU_CHUNK if self.bounds.is_cpu else _GPU_CHUNK
        ratios = []
        for start in range(0, pairs, chunk):
            part = evidence.at(slice(start, start + chunk))
            ratios.append(self._unbounded(self._inputs(part)))
        lowest, highest = self.bounds
        return torch.cat(ratios).clamp_(lowest, highest)

    def _inputs(self, evidence: Evidence) -> Tensor:
        """A row for each similarity, and for the lower and the higher quality, scaled to about unit size."""
        similarities = ((torch.stack(evidence.similarities) - self.centre[:, None]) / self.scale[:, None]).float()
        low, high = self.quality_range
        if evidence.qualities:
            sides = torch.stack([torch.minimum(*evidence.qualities), torch.maximum(*evidence.qualities)])
        else:
            sides = low.expand(_SIDES, similarities.shape[1])
        sides = (sides.clamp(low, high) - low) / (high - low).clamp(min=_TINY)  # from 0 to 1
        sides = sides * _QUALITY_SPAN - _QUALITY_SPAN / 2
        return torch.cat([similarities, sides.float()])

    def _unbounded(self, inputs: Tensor) -> Tensor:
        """The log likelihood ratios of the pairs in the columns of `inputs`, before they are clamped."""
        similarities = inputs[:-_SIDES]
        qualities = inputs[-_SIDES:]
        # One row per output keeps each of the many element-wise steps on contiguous memory.
        hidden = F.silu(torch.addmm(self.first.bias[:, None], self.first.weight, qualities))
        outputs = torch.addmm(self.second.bias[:, None], self.second.weight, hidden)
        weights, heights, shift, offset = outputs.split(self._output_sizes)

        weights = F.softplus(weights + _WEIGHT_BIAS)
        total = (weights * similarities).mean(0) + shift.squeeze(0)
        positions = torch.linspace(_FIRST_STEP, _LAST_STEP, _STEPS, device=total.device)
        climbed = torch.sigmoid(_STEEPNESS * (total - positions[:, None]))  # the share of each step
        heights = F.softplus(heights + _HEIGHT_BIAS)
        curve = (heights * climbed).sum(0) + _SLOPE * total
        return curve + _OFFSET_GAIN * offset.squeeze(0) + _FOOT

    @classmethod
    def fit(
        cls, evidence: Evidence, mated: Tensor, weights: Tensor, bounds: tuple[float, float], steps: int
    ) -> "Calibrator":
        """Make the calibrator that minimises Cllr, with the pairs of each class weighted by `weights`."""
        calibrator = cls(len(evidence.similarities))
        calibrator.bounds = torch.tensor(bounds)
        calibrator._fit_similarity_scaling(evidence.similarities, mated)
        if evidence.qualities:
            calibrator._fit_quality_range(evidence.qualities)
        calibrator.second.weight.data *= _INITIAL_OUTPUT_SCALE

        batches = _balanced_batches(mated, weights, steps)
        inputs = calibrator._inputs(evidence.at(batches.flatten())).split(_BATCH, dim=1)
        labels = mated[batches].float()

        def loss(step: int) -> Tensor:
            return F.binary_cross_entropy_with_logits(calibrator._unbounded(inputs[step]), labels[step])

        optimise(calibrator, loss, steps, lr=_LEARNING_RATE, weight_decay=_WEIGHT_DECAY)
        return calibrator

    def _fit_similarity_scaling(self, columns: list[Tensor], mated: Tensor) -> None:
        similarities = torch.stack(columns).float()
        non_mated = similarities[:, ~mated]
        self.centre = non_mated.mean(1)
        least_scale = _LEAST_SCALE * similarities.std(1)
        self.scale = non_mated.std(1).nan_to_num().maximum(least_scale) + _TINY

    def _fit_quality_range(self, sides: list[Tensor]) -> None:
        qualities = torch.cat(sides).float()
        stride = max(1, len(qualities) // _QUANTILE_SAMPLE)
        self.quality_range = qualities[::stride].quantile(torch.tensor(_QUALITY_QUANTILES))


def _balanced_batches(mated: Tensor, weights: Tensor, steps: int) -> Tensor:
    """Draw the pairs of each step, as a row. With half of them mated, the cross-entropy is proportional to Cllr."""
    count = steps * _BATCH // 2
    mated_half = draw(weights * mated, count).view(steps, -1)
    non_mated_half = draw(weights * ~mated, count).view(steps, -1)
    return torch.cat([mated_half, non_mated_half], dim=1)
