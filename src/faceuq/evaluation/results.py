"""All the numbers of an evaluation. `metrics.json`, the report and W&B are made from these."""

from dataclasses import dataclass

from ..records import Array
from .calibration import Calibration, PolicyOutcomes, analyse_calibration, analyse_policy
from .counts import Counts, analyse_counts
from .decisions import AlphaTrial, Confidences, analyse_alphas, analyse_confidences
from .error_rates import ErrorRates, Pooling, analyse_comparisons, analyse_error_rates, analyse_poolings
from .examples import Example, choose_examples
from .groups import Groups, analyse_groups
from .rejection import Refit, Rejection, analyse_refit, analyse_rejection
from .search import Search, analyse_search
from .settings import Settings
from .study import Study


@dataclass(frozen=True)
class Results:
    """A part is None or empty where the data lacks what it needs."""

    settings: Settings
    distances: bool  # whether the user's numbers are distances
    counts: Counts
    error_rates: ErrorRates
    poolings: dict[str, Pooling]
    comparisons: dict[str, Pooling]
    rejection: Rejection | None
    refit: Refit | None
    confidences: Confidences | None
    alphas: dict[float, AlphaTrial]
    calibration: Calibration | None
    policy: PolicyOutcomes | None
    groups: Groups | None
    examples: list[Example]
    search: Search | None
    seconds: dict[str, float]  # that each estimator takes for a face, if they were timed

    @property
    def fmr(self) -> float:
        """The target of the headline figures: the one that was asked for, if the pairs resolve it."""
        return self.error_rates.headline.target_fmr


def analyse(study: Study, faces: int, status: Array | None, with_examples: bool, seconds: dict[str, float]) -> Results:
    """`status` says how each of the faces was acquired, unless the data is a score file."""
    return Results(
        settings=study.settings,
        distances=study.pairs.distances,
        counts=analyse_counts(study, faces, status),
        error_rates=analyse_error_rates(study),
        poolings=analyse_poolings(study),
        comparisons=analyse_comparisons(study),
        rejection=analyse_rejection(study),
        refit=analyse_refit(study),
        confidences=analyse_confidences(study),
        alphas=analyse_alphas(study),
        calibration=analyse_calibration(study),
        policy=analyse_policy(study),
        groups=analyse_groups(study),
        examples=choose_examples(study) if with_examples else [],
        search=analyse_search(study),
        seconds=seconds,
    )
