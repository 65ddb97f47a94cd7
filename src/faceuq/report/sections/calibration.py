"""The sections on a verifier: its calibration, and what its policy does."""

import math

from ...evaluation.calibration import WORST_FIFTH, Calibration, PolicyOutcomes
from ...evaluation.results import Results
from ...metrics.functional.intervals import Interval
from ..page import PERCENT, TEXT, Chart, Finding, Section, Series, Table
from ..wording import percent, percent_interval

FIFTH_NAMES = ("worst fifth", "second", "third", "fourth", "best fifth")

_ALL = "all pairs"
_TOLERABLE_ECE = 0.05
_TOLERABLE_WORST_ECE = 0.1
_COST_COLUMNS = (("Pairs", TEXT), ("Count", ",d"), ("Cllr", ".3f"), ("Minimum Cllr", ".3f"), ("ECE", ".3f"))
_OUTCOME_COLUMNS = (
    ("Pairs", TEXT),
    ("Accepted", PERCENT),
    ("Reviewed", PERCENT),
    ("Rejected", PERCENT),
    ("Limit on the wrong outcome", PERCENT),
    ("Wrong outcome, 95% interval", PERCENT),
)


def _finding(ratios: Calibration) -> Finding:
    ece, worst = ratios.overall.ece, ratios.worst_ece
    text = f"The verifier's probabilities are off by {100 * ece:.1f} points on average"
    if not math.isnan(worst):
        text += f", and by {100 * worst:.1f} on the worst fifth of pairs"
    text += f" (Cllr {ratios.overall.cllr:.3f})."
    if ece > _TOLERABLE_ECE or worst > _TOLERABLE_WORST_ECE:
        return Finding("bad", f"{text} Do not rely on them for this data: fit a verifier on faces like these.")
    return Finding("good", text)


def _reliability(ratios: Calibration) -> Chart:
    series = [Series(_ALL, *ratios.overall.reliability)]
    if WORST_FIFTH in ratios.fifths:
        series.append(Series(FIFTH_NAMES[WORST_FIFTH], *ratios.fifths[WORST_FIFTH].reliability))
    series.append(Series("perfect", (0, 1), (0, 1), reference=True))
    return Chart("reliability", "Reliability", "Stated P(mated)", "Observed share mated", series)


def _tippett(ratios: Calibration) -> Chart:
    series = [Series("mated", *ratios.mated_tippett), Series("non-mated", *ratios.non_mated_tippett)]
    return Chart("tippett", "Tippett plot", "Likelihood ratio, log 10", "Share at or above", series, shares="y")


def calibration(results: Results) -> Section | None:
    """Whether the likelihood ratios mean what they say."""
    ratios = results.calibration
    if ratios is None:
        return None
    subsets = {_ALL: ratios.overall} | {FIFTH_NAMES[number]: costs for number, costs in ratios.fifths.items()}
    rows = [[title, costs.pairs, costs.cllr, costs.min_cllr, costs.ece] for title, costs in subsets.items()]
    return Section(
        "Calibration",
        "Cllr is the cost of the likelihood ratios in bits, and its minimum is what a perfect recalibration would"
        " leave. ECE is the mean gap between stated and observed P(mated), at equal priors. Deciding by likelihood"
        f" ratio gives an FNMR of {percent(ratios.by_ratio.fnmr)} at FMR {results.fmr:g}, against"
        f" {percent(results.error_rates.headline.fnmr)} by score.",
        [_finding(ratios)],
        tables=[Table.of("calibration", "Calibration by quality", _COST_COLUMNS, rows)],
        figures=[_reliability(ratios), _tippett(ratios)],
    )


def breach(error: str, rate: float, interval: Interval, limit: float) -> Finding:
    """That a measured rate is over its limit."""
    text = f"The verifier breaks its limit on {error}: {percent(rate)} here, against at most {percent(limit)}."
    if interval.low <= limit:
        text += f" Chance could explain it (95% interval {percent_interval(*interval)})."
    return Finding("breach", text)


def _breaches(outcomes: PolicyOutcomes) -> list[Finding]:
    errors = (
        ("false accepts", outcomes.non_mated.accept, outcomes.false_accept, outcomes.limits.false_accept),
        ("false rejects", outcomes.mated.reject, outcomes.false_reject, outcomes.limits.false_reject),
    )
    return [breach(error, rate, interval, limit) for error, rate, interval, limit in errors if rate > limit]


def policy(results: Results) -> Section | None:
    """How many pairs of each class are accepted, reviewed and rejected, beside the limits."""
    outcomes = results.policy
    if outcomes is None:
        return None
    mated, non_mated, limits = outcomes.mated, outcomes.non_mated, outcomes.limits
    rows = [
        ["mated", mated.accept, mated.review, mated.reject, limits.false_reject, outcomes.false_reject],
        ["non-mated", non_mated.accept, non_mated.review, non_mated.reject, limits.false_accept, outcomes.false_accept],
    ]
    summary = (
        f"Its policy wrongly accepts {percent(non_mated.accept)} of non-mated pairs (limit"
        f" {percent(limits.false_accept)}), wrongly rejects {percent(mated.reject)} of mated ones (limit"
        f" {percent(limits.false_reject)}), and sends {percent(outcomes.review)} of all pairs to review."
    )
    return Section(
        "Accept, review or reject",
        "The policy's thresholds were fixed before this evaluation. The overall review rate depends on how many of"
        " your pairs are mated.",
        [*_breaches(outcomes), Finding("good" if outcomes.holds else "neutral", summary)],
        tables=[Table.of("policy", "Outcomes", _OUTCOME_COLUMNS, rows)],
    )
