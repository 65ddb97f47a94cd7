"""How often the recogniser is wrong."""

from typing import Any

import numpy as np
import torch

from .._compute.kernels import select
from ..metrics.functional.intervals import rate_interval
from ..metrics.functional.operating_points import ScoreDistributions, accuracy
from ..report.page import Chart, Finding, Section, Series, Table, label, percent, percent_interval
from .study import Study


def fmr_grid(classes: ScoreDistributions, highest: float = 0.9, per_decade: int = 25) -> list[float]:
    decades = np.log10(len(classes.non_mated) * highest)
    grid = np.geomspace(1.001 / len(classes.non_mated), highest, max(2, round(decades * per_decade)))
    return [fmr for fmr in grid.tolist() if fmr < 1 and classes.resolves(fmr)]


def det_series(name: str, classes: ScoreDistributions, tar: bool = False) -> Series:
    points = [classes.at_fmr(fmr) for fmr in fmr_grid(classes)]
    return Series(name, [point.fmr for point in points], [point.tar if tar else point.fnmr for point in points])


def _distributions(classes: ScoreDistributions) -> Chart:
    both = {"mated": classes.mated, "non-mated": classes.non_mated}
    low, high = min(float(each[0]) for each in both.values()), max(float(each[-1]) for each in both.values())
    edges = torch.linspace(low, high + 1e-6 * (high - low), 81).to(classes.mated)
    series = [
        Series(name, edges[:-1], torch.searchsorted(scores, edges).diff() / len(scores))
        for name, scores in both.items()
    ]
    return Chart("scores", "Score distributions", "Score", "Share of the class", series, shares="y")


def error_rates(study: Study) -> Section:
    pairs, classes, settings = study.pairs, study.classes, study.settings
    targets = list(dict.fromkeys([study.fmr, *sorted({settings.fmr, *settings.fmrs})]))
    points: list[dict[str, Any]] = []
    rows = []
    for target in filter(classes.resolves, targets):
        point = study.operating_point(classes, target)
        wrong = (pairs.scores >= point.threshold) != pairs.mated
        fnmr_interval, fmr_interval = (
            rate_interval(select(wrong, chosen), shared) for chosen, shared in study.by_class
        )
        figures = {
            "target_fmr": target,
            "threshold": study.sign * point.threshold,
            "fmr": point.fmr,
            "fnmr": point.fnmr,
            "tar": point.tar,
        }
        points.append(figures | {"fmr_interval": fmr_interval, "fnmr_interval": fnmr_interval})
        rows.append(
            [target, study.shown(point.threshold), point.fmr, fmr_interval, point.fnmr, fnmr_interval, point.tar]
        )
    unresolved = [target for target in targets if not classes.resolves(target)]
    eer = classes.equal_error().half_total_error
    metrics = {
        "operating_points": points,
        "unresolved_fmr": unresolved,
        "headline": {"fmr": study.point.fmr, "fnmr": study.point.fnmr},
        "eer": eer,
    }

    interval = percent_interval(*points[0]["fnmr_interval"])
    findings = [
        Finding(
            "headline",
            f"The recogniser misses {percent(study.point.fnmr)} of true matches (95% interval {interval}) "
            f"when it accepts {percent(study.point.fmr)} of false ones.",
        )
    ]
    if study.fmr != settings.fmr:
        findings.append(
            Finding(
                "neutral",
                f"There are too few non-mated pairs for an FMR of {settings.fmr:g}, so every figure is at"
                f" {study.fmr:g}.",
            )
        )
    if pairs.folds is not None and len(pairs.folds.unique()) > 1:
        metrics["accuracy"] = accuracy(pairs.scores, pairs.mated, pairs.folds)
        findings.append(
            Finding("neutral", f"Accuracy over {len(pairs.folds.unique())} folds is {metrics['accuracy']:.2%}.")
        )

    text = (
        f"The equal error rate is {percent(eer)}. A pair matches when its"
        f" {'score is at least' if study.sign > 0 else 'distance is at most'} the threshold. "
    )
    text += (
        "The intervals resample people. "
        if study.people is not None
        else "Nothing says who is in each pair, so the intervals treat pairs as independent, and may be too narrow. "
    )
    if settings.nearest:
        text += "Each row is the ROC point nearest to the target, as in InsightFace, and may exceed it. "
    if unresolved:
        text += (
            f"{len(classes.non_mated):,} non-mated pairs are too few for an FMR of"
            f" {', '.join(f'{fmr:g}' for fmr in unresolved)}."
        )
    table = Table(
        "operating_points",
        "Operating points",
        ("Target FMR", "Threshold", "FMR", "FMR, 95% interval", "FNMR", "FNMR, 95% interval", "TAR"),
        ("g", "", "%", "%", "%", "%", ".2%"),
        sorted(rows),
    )
    det = Chart("det", "Detection error trade-off", "FMR", "FNMR", [det_series("all pairs", classes)], log="xy")
    return Section("Error rates", text.strip(), findings, metrics, [table], [det, _distributions(classes)])


def poolings(study: Study) -> Section | None:
    """Xie et al., Table 2 and Figure 6."""
    if not study.pairs.poolings:
        return None
    targets = [fmr for fmr in sorted({study.fmr, *study.settings.fmrs}) if study.classes.resolves(fmr)]
    tar, series = {}, []
    for name, scores in study.pairs.poolings.items():
        classes = ScoreDistributions(scores, study.pairs.mated)
        tar[name] = {f"{fmr:g}": study.operating_point(classes, fmr).tar for fmr in targets}
        series.append(det_series(label(name), classes, tar=True))
    headline = f"{study.fmr:g}"
    best = max(tar, key=lambda name: tar[name][headline])
    finding = f"Of the ways to pool a set, {label(best)} does best: TAR {tar[best][headline]:.2%} at FAR {headline}"
    finding += "." if best == "mean" else f", against {tar['mean'][headline]:.2%} unweighted."
    rows = [[label(name), *values.values()] for name, values in tar.items()]
    return Section(
        "Weighting the faces of a set",
        f"Each set is a weighted mean of its unit embeddings. All other figures use: {label(study.settings.pooling)}.",
        [Finding("neutral", finding)],
        {"pooling": tar},
        [
            Table(
                "pooling",
                "TAR by weighting",
                ["Weights", *(f"FAR {fmr:g}" for fmr in targets)],
                ["", *[".2%"] * len(targets)],
                rows,
            )
        ],
        [Chart("pooling", "ROC by weighting", "FAR", "TAR", series, log="x")],
    )
