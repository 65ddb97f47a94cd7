"""From scores, qualities and conditions to a log likelihood ratio."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..networks.stored import StoredNetwork
from .optimising import optimise, weighted_batches

# The network. It reads a pair's circumstances, and puts out the parameters of that pair's curve.
_SIDES = 2
_HIDDEN = 16
_SPAN = 4  # each circumstance is spread from -2 to 2, which gives it about unit variance
_USUAL_VARIETY = 0.2  # of a set, which brings varieties to about unit size
_MOST_VARIETY = 0.5  # past which too few sets are seen to tell them apart

# The curve: a sum of smooth steps on a gentle slope. It is read at a weighted mean of the similarities, each of which
# is counted in standard deviations from its non-mated mean.
_STEPS = 6
_FIRST_STEP = -1  # the steps stand one apart, from just below the non-mated mean
_LAST_STEP = 4  # to where few non-mated pairs remain
_STEEPNESS = 1.5  # so that neighbouring steps blend into one smooth rise
_SLOPE = 0.2  # keeps the curve rising beyond the steps
_TAIL_START = 5  # past the last step, where too few non-mated pairs remain to learn a slope from ...
_TAIL_SLOPE = 1.0  # ... it is taken to be about half of that along the steps, so that strong evidence reaches the bound
_OFFSET_GAIN = 2  # on the output that lifts the whole curve, which has the furthest to move in a short fit

# Where the network's outputs are zero, as they nearly are when a fit starts, these make the curve a sensible one.
_WEIGHT_BIAS = 0.5  # each similarity has a weight of about 1
_HEIGHT_BIAS = 2  # each step is about 2 high
_FOOT = -4  # the log likelihood ratio below the first step
_INITIAL_OUTPUT_SCALE = 0.1  # on the last layer's random weights

# The fit.
_BATCH = 4096  # pairs, half of them mated
_LONG_ODDS_WEIGHT = 0.2  # of the cost at long odds, beside Cllr, which alone leaves the highest ratios nearly free
_LEAST_SHARE = 1e-4  # of the non-mated pairs: all that are rarer are drawn alike
_LEARNING_RATE = 2e-2
_WEIGHT_DECAY = 0.03
_LEAST_SCALE = 0.1  # of a similarity's spread over all pairs, in case the non-mated ones hardly differ
_RANGE_QUANTILES = (0.001, 0.999)  # outside these, too few pairs were seen to tell circumstances apart
_QUANTILE_SAMPLE = 10**6  # about so many values are enough, and `torch.quantile` limits its input
_TINY = 1e-12  # keeps a divisor from zero

# Pairs that are judged together. On a CPU they stay in the processor's cache.
_CPU_CHUNK = 2**15
_GPU_CHUNK = 2**22


class Evidence(NamedTuple):
    """Columns of one value per pair. The first similarity is the recogniser's own score."""

    similarities: list[Tensor]
    qualities: list[Tensor]  # of the two sides, or none
    conditions: Sequence[Tensor] = ()  # how the faces were taken, in terms that hold for either order of them
    varieties: Sequence[Tensor] = ()  # of the faces on each side, where some sides are sets

    def at(self, rows: Tensor | slice) -> "Evidence":
        """The evidence about these pairs alone."""
        return Evidence(
            similarities=[column[rows] for column in self.similarities],
            qualities=[column[rows] for column in self.qualities],
            conditions=[column[rows] for column in self.conditions],
            varieties=[column[rows] for column in self.varieties],
        )

    @classmethod
    def joined(cls, parts: "list[Evidence]") -> "Evidence":
        """The evidence about the pairs of all the parts, in turn."""
        return cls(
            similarities=_joined_columns([part.similarities for part in parts]),
            qualities=_joined_columns([part.qualities for part in parts]),
            conditions=_joined_columns([part.conditions for part in parts]),
            varieties=_joined_columns([part.varieties for part in parts]),
        )


def _joined_columns(parts: Sequence[Sequence[Tensor]]) -> list[Tensor]:
    return [torch.cat(pieces) for pieces in zip(*parts, strict=True)]


class Calibrator(StoredNetwork):
    """A small network that turns the evidence about a pair into a log likelihood ratio.

    The pair's circumstances, which are its qualities and its conditions, set positive weights for the similarities, and
    the positive steps of a curve over their sum. The result therefore never falls as a similarity rises. It is
    symmetric, since only the lower and the higher quality enter, and it is clamped to what the amount of data supports.

    Between sets, a second network changes those weights and steps, the more so the more the sets' faces vary. It
    changes nothing between single faces, or between copies of them.

    A file of format 1 is one with no `conditions`, no `tail_slope` and no `sets`.
    """

    file_kind = "calibrator"
    centre: Tensor  # each similarity's mean over non-mated pairs
    scale: Tensor  # and its standard deviation
    quality_range: Tensor  # the lowest and highest quality that are told apart
    condition_ranges: Tensor  # likewise, in a row for each condition
    bounds: Tensor  # the lowest and highest log likelihood ratio

    def __init__(
        self, similarities: int, conditions: int = 0, tail_slope: float = 0, effort: int = 1, sets: bool = False
    ) -> None:
        """`effort` multiplies the hidden units, and the steps of a fit."""
        super().__init__()
        self.effort = effort
        self.tail_slope = tail_slope
        self._output_sizes = [similarities, _STEPS, 1, 1]  # the weights, the heights, a shift and an offset
        self.first = nn.Linear(_SIDES + conditions, effort * _HIDDEN)
        self.second = nn.Linear(effort * _HIDDEN, sum(self._output_sizes))
        self.for_sets = self._network_for_sets() if sets else None
        self.register_buffer("centre", torch.zeros(similarities))
        self.register_buffer("scale", torch.zeros(similarities))
        self.register_buffer("quality_range", torch.zeros(2))
        self.register_buffer("condition_ranges", torch.zeros(conditions, 2), persistent=conditions > 0)
        self.register_buffer("bounds", torch.zeros(2))

    def _network_for_sets(self) -> nn.Sequential:
        last = nn.Linear(_HIDDEN, sum(self._output_sizes))
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        return nn.Sequential(nn.Linear(self.first.in_features + _SIDES, _HIDDEN), nn.SiLU(), last)

    @property
    def knows_sets(self) -> bool:
        """Whether its ratios hold for fused sets."""
        return self.for_sets is not None

    def header(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {
            "similarities": len(self.centre),
            "conditions": len(self.condition_ranges),
            "tail_slope": self.tail_slope,
            "effort": self.effort,
            "sets": self.knows_sets,
        }

    def forward(self, evidence: Evidence, shift: Tensor | float = 0) -> Tensor:
        """The natural logarithm of each pair's likelihood ratio, with `shift` added before the bounds apply."""
        pairs = len(evidence.similarities[0])
        chunk = _CPU_CHUNK if self.bounds.is_cpu else _GPU_CHUNK
        ratios = []
        for start in range(0, pairs, chunk):
            part = evidence.at(slice(start, start + chunk))
            ratios.append(self._unbounded(self._inputs(part)))
        lowest, highest = self.bounds
        return torch.cat(ratios).add_(shift).clamp_(lowest, highest)

    def circumstances(self, evidence: Evidence) -> Tensor:
        """A row for the lower and the higher quality, and for each condition, scaled to about unit size."""
        if evidence.qualities:
            sides = [torch.minimum(*evidence.qualities), torch.maximum(*evidence.qualities)]
        else:
            sides = [self.quality_range[0].expand(len(evidence.similarities[0]))] * _SIDES
        ranges = torch.cat([self.quality_range.expand(_SIDES, -1), self.condition_ranges])
        low, high = ranges.split(1, dim=1)
        values = torch.stack([*sides, *evidence.conditions]).clamp(low, high)
        shares = (values - low) / (high - low).clamp(min=_TINY)
        return (shares * _SPAN - _SPAN / 2).float()

    def _inputs(self, evidence: Evidence) -> Tensor:
        """A row for each similarity and each circumstance, and for any lower and higher variety."""
        similarities = (torch.stack(evidence.similarities) - self.centre[:, None]) / self.scale[:, None]
        rows = [similarities.float(), self.circumstances(evidence)]
        if evidence.varieties:
            varieties = torch.stack([torch.minimum(*evidence.varieties), torch.maximum(*evidence.varieties)])
            rows.append(varieties.clamp(max=_MOST_VARIETY) / _USUAL_VARIETY)
        return torch.cat(rows)

    def _unbounded(self, inputs: Tensor) -> Tensor:
        """The log likelihood ratios of the pairs in the columns of `inputs`, before they are clamped."""
        similarities, about_the_pair = inputs.tensor_split([len(self.centre)])
        circumstances, varieties = about_the_pair.tensor_split([self.first.in_features])
        # One row per output keeps each of the many element-wise steps on contiguous memory.
        hidden = F.silu(torch.addmm(self.first.bias[:, None], self.first.weight, circumstances))
        outputs = torch.addmm(self.second.bias[:, None], self.second.weight, hidden)
        if self.for_sets is not None and len(varieties):
            _, higher_variety = varieties
            outputs = outputs + higher_variety * self.for_sets(about_the_pair.T).T
        weights, heights, shift, offset = outputs.split(self._output_sizes)

        weights = F.softplus(weights + _WEIGHT_BIAS)
        total = (weights * similarities).mean(0) + shift.squeeze(0)
        positions = torch.linspace(_FIRST_STEP, _LAST_STEP, _STEPS, device=total.device)
        climbed = torch.sigmoid(_STEEPNESS * (total - positions[:, None]))  # the share of each step
        heights = F.softplus(heights + _HEIGHT_BIAS)
        tail = self.tail_slope * F.softplus(total - _TAIL_START)
        curve = (heights * climbed).sum(0) + _SLOPE * total + tail
        return curve + _OFFSET_GAIN * offset.squeeze(0) + _FOOT

    @classmethod
    def fit(
        cls,
        evidence: Evidence,
        mated: Tensor,
        weights: Tensor,
        bounds: tuple[float, float],
        steps: int,
        effort: int = 1,
    ) -> "Calibrator":
        """Minimise the cost at even and at long odds, with the pairs of each class weighted by `weights`."""
        calibrator = cls(len(evidence.similarities), len(evidence.conditions), _TAIL_SLOPE, effort)
        calibrator.bounds = torch.tensor(bounds)
        calibrator._fit_similarity_scaling(evidence.similarities, mated)
        if evidence.qualities:
            calibrator.quality_range = _usual_range(torch.cat(evidence.qualities))
        for row, values in enumerate(evidence.conditions):
            calibrator.condition_ranges[row] = _usual_range(values)
        calibrator.second.weight.data *= _INITIAL_OUTPUT_SCALE

        calibrator._minimise_cost(calibrator, evidence, mated, weights, steps * effort)
        return calibrator

    def fit_sets(self, evidence: Evidence, mated: Tensor, weights: Tensor, steps: int) -> None:
        """Learn what changes between sets, from pairs of them. The ratios of single faces stay as they are."""
        self.for_sets = self._network_for_sets()
        self._minimise_cost(self.for_sets, evidence, mated, weights, steps)

    def _minimise_cost(self, part: nn.Module, evidence: Evidence, mated: Tensor, weights: Tensor, steps: int) -> None:
        batches = weighted_batches(mated, weights, self._rarity(evidence), steps, _BATCH)
        inputs = self._inputs(evidence.at(batches.pairs.flatten())).split(_BATCH, dim=1)
        _, highest = self.bounds.tolist()
        long_odds = highest / 2

        def loss(step: int) -> Tensor:
            llr = self._unbounded(inputs[step])
            at_even_odds = _cost(llr, batches.weights[step], 0)
            return at_even_odds + _LONG_ODDS_WEIGHT * _cost(llr, batches.weights[step], long_odds)

        optimise(part, loss, steps, lr=_LEARNING_RATE, weight_decay=_WEIGHT_DECAY)

    def _rarity(self, evidence: Evidence) -> Tensor:
        """For each pair, about one in how many non-mated ones is as alike."""
        deviations = torch.zeros(len(evidence.similarities[0]))
        for column, centre, scale in zip(evidence.similarities, self.centre, self.scale, strict=True):
            deviations += (column - centre) / scale
        share_above = torch.special.ndtr(-deviations / len(self.centre))
        return 1 / (share_above + _LEAST_SHARE)

    def _fit_similarity_scaling(self, columns: list[Tensor], mated: Tensor) -> None:
        similarities = torch.stack(columns).float()
        non_mated = similarities[:, ~mated]
        self.centre = non_mated.mean(1)
        least_scale = _LEAST_SCALE * similarities.std(1)
        self.scale = non_mated.std(1).nan_to_num().maximum(least_scale) + _TINY


def _cost(llr: Tensor, non_mated_weights: Tensor, odds_against: float) -> Tensor:
    """The cross-entropy at these prior log odds against a match. At 0 it is proportional to Cllr.

    The first half of the pairs are mated.
    """
    mated, non_mated = (llr - odds_against).chunk(2)
    non_mated_cost = (non_mated_weights * F.softplus(non_mated)).mean()
    return F.softplus(-mated).mean() + math.exp(odds_against) * non_mated_cost


def _usual_range(values: Tensor) -> Tensor:
    stride = max(1, len(values) // _QUANTILE_SAMPLE)
    return values[::stride].float().quantile(torch.tensor(_RANGE_QUANTILES))
