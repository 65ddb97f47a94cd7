"""Whether a decision's confidence tells the wrong decisions from the right ones (Huber et al., section 5.2)."""

from dataclasses import dataclass

from torch import Tensor

from .._compute.kernels import select
from .._compute.sorting import at_ranks, reaching
from ..confidence import Confidence, Propagated
from ..metrics.contests import ConfidenceComparison
from ..metrics.functional.contest import EXTENT, GRID, Contest
from ..metrics.rejection import DecisionRisk
from .shapes import Density, Line
from .study import Study

BASELINE = "intuitive"  # the confidence that every other is tested against


@dataclass(frozen=True)
class Confidences:
    """How each confidence method ranks the decisions."""

    methods: dict[str, Confidence]
    contest: Contest  # of decision risk
    fnmr: dict[str, Line]  # as a share of all pairs is rejected
    densities: dict[str, Density]  # of confidence against score


@dataclass(frozen=True)
class AlphaTrial:
    """The propagated confidence at one alpha."""

    risk: float
    curve: Line
    density: Density


def _fnmr_curve(study: Study, confidence: Tensor) -> Line:
    """Huber et al., Figure 5."""
    mated = study.pairs.mated
    cuts = at_ranks(confidence, (GRID * len(confidence)).long())
    remaining = reaching(select(confidence, mated), cuts)
    missed = reaching(select(confidence, mated & study.wrong), cuts)
    return Line.of(GRID, missed / remaining)


def analyse_confidences(study: Study) -> Confidences | None:
    """None where no decision is wrong."""
    if not study.wrong.any():
        return None
    pairs = study.pairs
    values = {name: study.confidence(name) for name in study.methods}
    comparison = ConfidenceComparison(list(values), threshold=study.point.threshold, seed=study.settings.seed)
    contest = comparison.result_for(pairs.scores, pairs.mated, values, study.people)
    fnmr, densities = {}, {}
    for name, method in study.methods.items():
        confidence = values.pop(name)
        fnmr[name] = _fnmr_curve(study, confidence)
        densities[name] = Density.of(pairs.scores, method.shown(confidence))
    return Confidences(study.methods, contest, fnmr, densities)


def _try_alpha(study: Study, alpha: float) -> AlphaTrial:
    pairs = study.pairs
    confidence = Propagated(alpha)(study.decisions)
    density = Density.of(pairs.scores, confidence)
    metric = DecisionRisk(threshold=study.point.threshold, extent=EXTENT)
    curve = metric.result_for(pairs.scores, pairs.mated, confidence)
    return AlphaTrial(curve.relative_pauc(), Line.of(GRID, curve.at(GRID)), density)


def analyse_alphas(study: Study) -> dict[float, AlphaTrial]:
    """Huber et al., supplement. Empty without a score uncertainty, or where no decision is wrong."""
    if study.decisions.uncertainty is None or not study.wrong.any():
        return {}
    return {alpha: _try_alpha(study, alpha) for alpha in study.settings.alphas}
