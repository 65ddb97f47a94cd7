"""Whether a decision's confidence tells the wrong decisions from the right ones (Huber et al., section 5.2)."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from .._compute.arrays import as_array
from .._compute.kernels import count, select
from .._compute.sorting import at_ranks, reaching
from ..confidence.huber import intuitive_confidence, propagated_confidence
from ..metrics.functional.reject import LIMIT, fixed_curve, oracle_risk
from ..report.page import Chart, Finding, HeatMaps, Panel, Section, Series, Table, label
from .ranking import EXTENT, GRID, Contest, curve_series
from .study import Study

_BINS = 80


def confidences(study: Study, rows: slice | Tensor = slice(None)) -> dict[str, Callable[[], Tensor]]:
    """Each confidence that this run has, computed when called. `calibrated` is in log odds."""
    pairs, threshold = study.pairs, study.point.threshold
    found: dict[str, Callable[[], Tensor]] = {"intuitive": partial(intuitive_confidence, pairs.scores[rows], threshold)}
    if (uncertainty := pairs.uncertainties.get("score_uncertainty")) is not None:
        found["propagated"] = partial(
            propagated_confidence, pairs.scores[rows], uncertainty[rows], threshold, study.settings.alpha
        )
    if pairs.judgement:
        found["calibrated"] = partial(
            pairs.judgement._replace(llr=pairs.judgement.llr[rows]).log_odds_right, study.matched[rows]
        )
    return found


def _panel(title: str, scores: Tensor, confidence: Tensor) -> Panel:
    cells, extent = 0, []
    for values in (scores, confidence):
        low, high = map(float, values.aminmax())
        high = max(high, low + 1e-6)
        cells = (values - low).mul_(_BINS / (high - low)).int().clamp_(max=_BINS - 1).add_(cells * _BINS)  # type: ignore[assignment]
        extent += [low, high]
    return Panel(title, as_array(torch.bincount(cells, minlength=_BINS**2).view(_BINS, _BINS).T), tuple(extent))  # type: ignore[arg-type]


def _fnmr_series(study: Study, name: str, confidence: Tensor) -> Series:
    """Huber et al., Figure 5: FNMR as a share of all pairs is rejected."""
    cuts, mated = at_ranks(confidence, (GRID * len(confidence)).long()), study.pairs.mated
    left, errors = (reaching(select(confidence, chosen), cuts) for chosen in (mated, mated & study.wrong))
    return Series(label(name), GRID, errors / left)


def _findings(contest: Contest) -> list[Finding]:
    if contest.is_open("intuitive"):
        return [contest.too_few_errors("whether a confidence singles out wrong decisions")]
    baseline = contest.estimates["intuitive"]
    helps = baseline.interval().high < 1
    verb = "singles out wrong decisions" if helps else "does not single out wrong decisions"
    findings = [
        Finding(
            "good" if helps else "bad",
            f"The distance to the threshold {verb} (decision risk {baseline.value:.3f}, where 1 is no gain).",
        )
    ]
    for name in [name for name in contest.estimates if name != "intuitive"]:
        gap = contest.gap(name, "intuitive")
        sign, verb = contest.difference(name, "intuitive")
        findings.append(
            Finding(
                "good" if sign > 0 else "bad",
                f"The {name} confidence {verb} that distance (decision risk {contest.estimates[name].value:.3f}, p ="
                f" {gap.p_value():.3f}).",
            )
        )
    return findings


def decisions(study: Study) -> Section | None:
    if not study.wrong.any():
        return None
    pairs, contest = study.pairs, Contest(study.wrong, study.people, study.settings.seed)
    fnmr_series, panels = [], []
    for name, compute in confidences(study).items():
        contest.enter(name, confidence := compute())
        fnmr_series.append(_fnmr_series(study, name, confidence))
        panels.append(_panel(name, pairs.scores, confidence.sigmoid() if name == "calibrated" else confidence))
    contest.bound(oracle_risk(count(study.wrong), len(pairs), EXTENT))
    text = (
        "The least confident decisions are rejected first. Decision risk is the area under the share of wrong"
        f" decisions up to {LIMIT:.0%} rejected, divided by the area with no rejection. The intuitive confidence is the"
        " distance to the threshold. "
    )
    if "propagated" in contest.estimates:
        text += (
            f"The propagated one (Huber et al., alpha {study.settings.alpha:g}) adds the score's uncertainty, and is"
            " not a probability. "
        )
    if pairs.judgement:
        text += (
            f"The calibrated one is the probability of being right when {pairs.judgement.prior:.1%} of pairs are mated,"
            " as in the verifier's own data."
        )
    return Section(
        "Confidence in each decision",
        text.strip(),
        _findings(contest),
        contest.metrics("decision_risk"),
        [contest.table("decision_risk", "Wrong decisions against rejection", "Confidence")],
        [
            contest.chart(
                "decision_risk", "Wrong decisions against rejection", "All pairs rejected", "Wrong decisions"
            ),
            Chart("decision_fnmr", "FNMR against rejection by confidence", "All pairs rejected", "FNMR", fnmr_series),
            HeatMaps("confidence_maps", "Confidence against score", panels, study.point.threshold),
        ],
    )


def alpha_sweep(study: Study) -> Section | None:
    """Huber et al., supplement."""
    uncertainty = study.pairs.uncertainties.get("score_uncertainty")
    if uncertainty is None or not study.wrong.any() or not study.settings.alphas:
        return None
    risks, series, panels = {}, [], []
    for alpha in study.settings.alphas:
        confidence = propagated_confidence(study.pairs.scores, uncertainty, study.point.threshold, alpha)
        curve = fixed_curve(study.wrong, confidence, EXTENT)
        risks[f"{alpha:g}"] = curve.relative_pauc()
        series.append(curve_series(f"alpha {alpha:g}", curve))
        panels.append(_panel(f"alpha {alpha:g}", study.pairs.scores, confidence))
    return Section(
        "The effect of alpha",
        "A small alpha ranks decisions by uncertainty, and a large one by distance to the threshold. Choose alpha on"
        " other data than you report on.",
        metrics={"alpha_sweep": risks},
        tables=[
            Table(
                "alpha_sweep",
                "Decision risk by alpha",
                ["Alpha", *risks],
                ["", *[".3f"] * len(risks)],
                [["decision_risk", *risks.values()]],
            )
        ],
        figures=[
            Chart(
                "alpha_sweep",
                "Wrong decisions against rejection, by alpha",
                "All pairs rejected",
                "Wrong decisions",
                series,
            ),
            HeatMaps("alpha_maps", "Propagated confidence against score", panels, study.point.threshold),
        ],
    )
