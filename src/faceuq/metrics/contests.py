"""torchmetrics classes that compare several confidences, or several qualities, on the same pairs."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from .._compute.arrays import Values
from .._compute.kernels import count, select
from ..errors import FaceuqError, check_rate
from .functional.contest import Contest, compare_rankings, extent_for
from .functional.inputs import labelled, per_pair
from .functional.reject import LIMIT, fixed_curve, oracle_risk
from .plotting import plot_lines
from .rows import NUMBER, PairMetric


class _Comparison(PairMetric[Contest]):
    higher_is_better = False
    _kind: str  # of what is compared, which keeps the states of the two classes apart in a MetricCollection
    _axes: tuple[str, str]

    def __init__(
        self,
        names: Sequence[str],
        fmr: float = 1e-3,
        threshold: float | None = None,
        seed: int = 0,
        limit: float = LIMIT,
        **options: Any,
    ) -> None:
        """Pairs are decided at `threshold`, or else at the one for `fmr`. `seed` is that of the bootstrap.

        The areas are taken up to the share `limit` of rejected pairs.
        """
        check_rate("limit", limit)
        if isinstance(names, str) or not names or {"random", "oracle"} & set(names):
            raise FaceuqError("names must be a list of one or more names, other than 'random' and 'oracle'.")
        rankings = {self._column(name): NUMBER for name in names}
        super().__init__({"scores": NUMBER, "mated": NUMBER, "people": (2,), **rankings}, **options)
        self.names = list(names)
        self.fmr = fmr
        self.threshold = threshold
        self.seed = seed
        self.limit = limit

    @classmethod
    def _column(cls, name: str) -> str:
        return f"{cls._kind} {name}"

    def _add_rankings(
        self, scores: Values, mated: Values, rankings: Mapping[str, Values], people: Values | None, index: Values | None
    ) -> None:
        if set(rankings) != set(self.names):
            raise FaceuqError(f"This metric compares {sorted(self.names)}, but was given {sorted(rankings)}.")
        columns = {self._column(name): values for name, values in rankings.items()}
        self._add(index, {"scores": scores, "mated": mated, "people": people, **columns})

    def _decide(self, rows: Mapping[str, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """The scores, the labels, and whether each decision is wrong."""
        scores, mated = labelled(rows["scores"], rows["mated"])
        threshold = self.threshold
        if threshold is None:
            threshold = self._distributions(rows).at_fmr(self.fmr).threshold
        return scores, mated, (scores >= threshold) != mated

    def _rankings(self, rows: Mapping[str, Tensor], scores: Tensor) -> dict[str, Tensor]:
        return {name: per_pair(rows[self._column(name)], self._column(name), scores) for name in self.names}

    def _summarise(self, result: Contest) -> dict[str, Tensor]:
        return {name: self._figure(area) for name, area in result.areas.items()}

    def plot(self, val: Any = None, ax: Any = None) -> Any:
        """Draw each reject curve beside the oracle's. Given values of `compute`, draw those."""
        if val is not None:
            return self._plot(val, ax)
        contest = self.result()
        curves = contest.curves | {"oracle": contest.oracle_curve}
        return plot_lines({name: (contest.shares, errors) for name, errors in curves.items()}, *self._axes, ax)


class ConfidenceComparison(_Comparison):
    """The decision risk of each named confidence, and of the oracle. Its `result` has intervals and paired tests."""

    _kind = "confidence"
    _axes = ("All pairs rejected", "Wrong decisions")

    def update(  # type: ignore[override]
        self,
        scores: Values,
        mated: Values,
        confidences: Mapping[str, Values],
        people: Values | None = None,
        index: Values | None = None,
    ) -> None:
        """Add a batch of pairs. With (n, 2) person numbers as `people`, the intervals resample people."""
        self._add_rankings(scores, mated, confidences, people, index)

    def _analyse(self, rows: Mapping[str, Tensor]) -> Contest:
        scores, _, wrong = self._decide(rows)
        oracle = oracle_risk(count(wrong), len(wrong), extent_for(self.limit))
        return compare_rankings(wrong, self._rankings(rows, scores), oracle, rows.get("people"), self.seed, self.limit)


class QualityComparison(_Comparison):
    """The relative pauc of each named quality, and of the oracle. Its `result` has intervals and paired tests."""

    _kind = "quality"
    _axes = ("Mated pairs rejected", "FNMR")

    def update(  # type: ignore[override]
        self,
        scores: Values,
        mated: Values,
        qualities: Mapping[str, Values],
        people: Values | None = None,
        index: Values | None = None,
    ) -> None:
        """Add a batch of pairs. With (n, 2) person numbers as `people`, the intervals resample people."""
        self._add_rankings(scores, mated, qualities, people, index)

    def _analyse(self, rows: Mapping[str, Tensor]) -> Contest:
        scores, mated, wrong = self._decide(rows)
        missed = select(wrong, mated)
        oracle = fixed_curve(missed, select(scores, mated), extent_for(self.limit))
        qualities = {name: select(values, mated) for name, values in self._rankings(rows, scores).items()}
        people = select(rows["people"], mated) if "people" in rows else None
        return compare_rankings(missed, qualities, oracle, people, self.seed, self.limit)
