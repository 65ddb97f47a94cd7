"""Whether a verifier's likelihood ratios mean what they say, and what its policy does."""

import math

import torch
from torch import Tensor

from .._compute.kernels import count, select
from .._compute.sorting import sort
from ..metrics.functional.calibration import cllr, min_cllr, reliability
from ..metrics.functional.intervals import rate_interval
from ..metrics.functional.operating_points import ScoreDistributions
from ..pairs.judgement import Action
from ..report.page import Chart, Finding, Section, Series, Table, percent
from .study import Study

_FIFTHS = ("worst fifth", "second", "third", "fourth", "best fifth")
_TOLERABLE_ECE = 0.05


def _fifths(study: Study, name: str) -> dict[str, Tensor]:
    """All pairs, in five equal parts by quality. A part that lacks a class is left out."""
    if name not in study.pairs.estimators:
        return {}
    quality = study.pairs.quality(name)
    part = torch.bucketize(
        quality, sort(quality)[[len(quality) * at // 5 for at in range(1, 5)]], right=True, out_int32=True
    )
    parts = {title: part == at for at, title in enumerate(_FIFTHS)}
    return {title: chosen for title, chosen in parts.items() if 0 < count(chosen & study.pairs.mated) < count(chosen)}


def _tippett(classes: ScoreDistributions) -> Chart:
    grid = torch.linspace(
        float(min(classes.mated[0], classes.non_mated[0])), float(max(classes.mated[-1], classes.non_mated[-1])), 200
    )
    above, below = classes.rates(grid)
    series = [Series("mated", grid / math.log(10), 1 - below), Series("non-mated", grid / math.log(10), above)]
    return Chart("tippett", "Tippett plot", "Likelihood ratio, log 10", "Share at or above", series, shares="y")


def calibration(study: Study) -> Section | None:
    if (judgement := study.pairs.judgement) is None:
        return None
    llr, mated = judgement.llr, study.pairs.mated
    subsets = {"all pairs": (llr, mated)} | {
        title: (select(llr, chosen), select(mated, chosen))
        for title, chosen in _fifths(study, judgement.quality).items()
    }
    diagrams = {title: reliability(*subset) for title, subset in subsets.items()}
    rows = [
        [title, len(subset[0]), cllr(*subset), min_cllr(*subset), diagrams[title].ece]
        for title, subset in subsets.items()
    ]
    classes = ScoreDistributions(llr, mated)
    by_ratio = classes.at_fmr(study.fmr)
    worst = diagrams[_FIFTHS[0]].ece if _FIFTHS[0] in diagrams else math.nan
    figures = dict(zip(("cllr", "min_cllr", "ece"), rows[0][2:], strict=True))
    figures |= {
        "ece_worst_fifth": worst,
        "ece_by_quality": {title: each.ece for title, each in list(diagrams.items())[1:]},
    }
    figures |= {"fnmr_by_llr": by_ratio.fnmr, "fmr_by_llr": by_ratio.fmr, "prior": judgement.prior}

    ece = diagrams["all pairs"].ece
    sound = not (ece > _TOLERABLE_ECE or worst > 2 * _TOLERABLE_ECE)
    finding = f"The verifier's probabilities are off by {100 * ece:.1f} points on average"
    finding += "" if math.isnan(worst) else f", and by {100 * worst:.1f} on the worst fifth of pairs"
    finding += f" (Cllr {rows[0][2]:.3f})." + (
        "" if sound else " Do not rely on them for this data: fit a verifier on faces like these."
    )
    shown = [
        Series(title, diagram.stated, diagram.observed)
        for title, diagram in diagrams.items()
        if title in ("all pairs", _FIFTHS[0])
    ]
    return Section(
        "Calibration",
        "Cllr is the cost of the likelihood ratios in bits, and its minimum is what a perfect recalibration would"
        " leave. ECE is the mean gap between stated and observed P(mated), at equal priors. Deciding by likelihood"
        f" ratio gives an FNMR of {percent(by_ratio.fnmr)} at FMR {study.fmr:g}, against {percent(study.point.fnmr)} by"
        " score.",
        [Finding("good" if sound else "bad", finding)],
        {"calibration": figures},
        [
            Table(
                "calibration",
                "Calibration by quality",
                ("Pairs", "Count", "Cllr", "Minimum Cllr", "ECE"),
                ("", ",d", ".3f", ".3f", ".3f"),
                rows,
            )
        ],
        [
            Chart(
                "reliability",
                "Reliability",
                "Stated P(mated)",
                "Observed share mated",
                [*shown, Series("perfect", (0, 1), (0, 1), reference=True)],
            ),
            _tippett(classes),
        ],
    )


def policy(study: Study) -> Section | None:
    if (judgement := study.pairs.judgement) is None:
        return None
    rows, rates = [], {}
    for title, (chosen, shared), mistake in zip(
        ("mated", "non-mated"), study.by_class, (Action.REJECT, Action.ACCEPT), strict=True
    ):
        actions = select(judgement.action, chosen)
        rates[title] = {action.name.lower(): count(actions == action) / len(actions) for action in reversed(Action)}
        rows.append([title, *rates[title].values(), rate_interval(actions == mistake, shared)])
    figures = {
        "false_accept": rates["non-mated"]["accept"],
        "false_reject": rates["mated"]["reject"],
        "review": count(judgement.action == Action.REVIEW) / len(study.pairs),
        "review_mated": rates["mated"]["review"],
        "review_non_mated": rates["non-mated"]["review"],
    }
    finding = (
        "Its policy wrongly accepts {} of non-mated pairs, wrongly rejects {} of mated ones, and sends {} of all pairs"
        " to review.".format(*map(percent, figures.values()))
    )
    return Section(
        "Accept, review or reject",
        "The policy's thresholds were fixed when the verifier was fitted. The overall review rate depends on how many"
        " of your pairs are mated.",
        [Finding("neutral", finding)],
        {"policy": figures},
        [
            Table(
                "policy",
                "Outcomes",
                ("Pairs", "Accepted", "Reviewed", "Rejected", "Wrong outcome, 95% interval"),
                ("", "%", "%", "%", "%"),
                rows,
            )
        ],
    )
