"""Whether rejecting pairs by quality or score uncertainty removes errors."""

import torch

from .._compute.kernels import select
from ..metrics.functional.reject import LIMIT, RefitCurves, RejectCurve, fixed_curve
from ..report.page import Chart, Finding, Section, Series, Table, label
from .ranking import EXTENT, Contest, curve_series
from .study import Study

_TABLE_SHARES = (0.0, 0.1, 0.2, 0.3, 0.4)
_ROC_SHARES = (0.0, 0.05, 0.1, 0.2, 0.4)
_SLIGHT = 0.97


def _findings(contest: Contest) -> list[Finding]:
    if not contest.is_telling:
        return [contest.too_few_errors("whether rejecting by a quality helps")]
    findings, useless = [], []
    for name in contest.ranked:
        value, (low, high) = contest.estimates[name].value, contest.interval(name)
        figures = f"pauc {value:.3f}, interval {low:.3f} to {high:.3f}"
        if high < 1:
            degree = "helps only slightly" if value > _SLIGHT else "helps"
            findings.append(
                Finding("neutral" if value > _SLIGHT else "good", f"Rejecting by {label(name)} {degree} ({figures}).")
            )
        elif low > 1:
            findings.append(
                Finding(
                    "bad",
                    f"Rejecting by {label(name)} does not help: it is worse than rejecting at random ({figures}).",
                )
            )
        elif contest.is_open(name):
            findings.append(contest.too_few_errors(f"whether rejecting by {label(name)} helps"))
        else:
            useless.append(f"{label(name)} ({value:.3f})")
    if useless:
        findings.append(
            Finding(
                "bad",
                f"These do not help, since their pauc cannot be told from random rejection's 1: {'; '.join(useless)}.",
            )
        )
    if sum(finding.tone == "good" for finding in findings) > 1:
        best, second = contest.ranked[:2]
        gap = contest.gap(best, second)
        _, verb = contest.difference(best, second)
        findings.append(
            Finding("neutral", f"In a paired test, {label(best)} {verb} {label(second)} (p = {gap.p_value():.3f}).")
        )
    return findings


def _against_scores(study: Study) -> Chart:
    """Xie et al., Figure 5. Bins of equal count put every estimator on one axis."""
    scores, series = select(study.pairs.scores, study.pairs.mated), []
    bins = max(2, min(100, len(scores) // 50))
    for name in study.pairs.estimators:
        ranked = scores[select(study.pairs.quality(name), study.pairs.mated).sort(stable=True).indices]
        series.append(
            Series(
                label(name),
                (torch.arange(bins) + 0.5) / bins,
                torch.stack([part.mean() for part in ranked.tensor_split(bins)]),
            )
        )
    return Chart(
        "quality_against_score",
        "Mated score by quality",
        "Percentile of quality",
        "Mean mated score",
        series,
        shares="x",
    )


def rejection(study: Study) -> Section | None:
    pairs = study.pairs
    if not pairs.estimators:
        return None
    title = "Rejecting poor pairs, at a fixed threshold"
    missed, false_matches = select(study.wrong, pairs.mated), select(study.wrong, ~pairs.mated)
    if not missed.any():
        return Section(
            title,
            findings=[
                Finding("neutral", "No true match is missed, so there is no error for a quality estimator to remove.")
            ],
        )
    contest, fmr_series = Contest(missed, study.people_of(pairs.mated), study.settings.seed), []
    for name in pairs.estimators:
        quality = pairs.quality(name)
        contest.enter(name, select(quality, pairs.mated))
        fmr_series.append(curve_series(name, fixed_curve(false_matches, select(quality, ~pairs.mated), EXTENT)))
    contest.bound(fixed_curve(missed, select(pairs.scores, pairs.mated), EXTENT))
    return Section(
        title,
        f"The threshold stays at FMR {study.fmr:g} while the pairs of lowest quality are rejected. pauc is the area"
        f" under the FNMR curve up to {LIMIT:.0%} rejected, divided by the area with no rejection: 1 is no gain, and"
        " lower is better. The oracle rejects by the score. So, in part, does an uncertainty with full covariance,"
        " which shrinks as the score rises: judge it by the refitted curves.",
        _findings(contest),
        contest.metrics("pauc"),
        [contest.table("pauc", "FNMR against rejection", "Rejecting by")],
        [
            contest.chart("reject_fixed", "FNMR against rejection, fixed threshold", "Mated pairs rejected", "FNMR"),
            Chart(
                "reject_fixed_fmr",
                "FMR against rejection, fixed threshold",
                "Non-mated pairs rejected",
                "FMR",
                fmr_series,
            ),
            _against_scores(study),
        ],
    )


def _tar_by_share(curve: RejectCurve, shares: tuple[float, ...]) -> dict[str, float | None]:
    return {f"{share:g}": 1 - float(curve.at(share)) if share <= curve.extent else None for share in shares}


def _roc_after_rejection(study: Study, name: str) -> Chart:
    """Xie et al., Figure 4."""
    ranking = RefitCurves(study.pairs.scores, study.pairs.mated, study.pairs.quality(name), _ROC_SHARES)
    targets = [fmr for power in range(-14, -3) if study.classes.resolves(fmr := 10 ** (power / 2))] or [study.fmr]
    curves = {fmr: ranking.curve(fmr, study.classes) for fmr in targets}
    series = []
    for share in _ROC_SHARES:
        known = {fmr: 1 - float(curve.at(share)) for fmr, curve in curves.items() if share <= curve.extent}
        series.append(Series(f"{share:.0%} rejected", list(known), list(known.values())))
    return Chart("roc_after_rejection", f"ROC after rejecting by {label(name)}", "FAR", "TAR", series, log="x")


def refit(study: Study) -> Section | None:
    """Xie et al., Table 1 and Figure 3."""
    pairs = study.pairs
    if not pairs.estimators:
        return None
    targets = [fmr for fmr in dict.fromkeys([study.fmr, *study.settings.refit_fmrs]) if study.classes.resolves(fmr)]
    curves: dict[float, dict[str, RejectCurve]] = {fmr: {} for fmr in targets}
    for name in pairs.estimators:
        ranking = RefitCurves(pairs.scores, pairs.mated, pairs.quality(name))
        for fmr in targets:
            curves[fmr][name] = ranking.curve(fmr, study.classes)
    tar = {
        f"{fmr:g}": {name: _tar_by_share(curve, _TABLE_SHARES) for name, curve in each.items()}
        for fmr, each in curves.items()
    }
    section = Section(
        "Rejecting poor pairs, with the threshold set again",
        "A share of all pairs is rejected, and the threshold is refitted on those that remain, as in the PCNet and"
        " MagFace papers. A curve ends where too few non-mated pairs remain to resolve the target.",
        metrics={"refit_tar": tar},
    )
    for fmr, each in curves.items():
        name = "reject_refit" if fmr == study.fmr else f"reject_refit_{fmr:g}"
        rows = [[label(estimator), *values.values()] for estimator, values in tar[f"{fmr:g}"].items()]
        section.tables.append(
            Table(
                name,
                f"TAR at FAR {fmr:g}",
                ["Rejecting by", *(f"{share:.0%} rejected" for share in _TABLE_SHARES)],
                ["", *[".2%"] * 5],
                rows,
            )
        )
        series = [Series(label(estimator), curve.rejected, curve.error) for estimator, curve in each.items()]
        section.figures.append(
            Chart(name, f"FNMR against rejection, refitted to FMR {fmr:g}", "All pairs rejected", "FNMR", series)
        )
    section.figures.append(
        _roc_after_rejection(study, min(pairs.estimators, key=lambda name: float(curves[study.fmr][name].error.mean())))
    )
    return section
