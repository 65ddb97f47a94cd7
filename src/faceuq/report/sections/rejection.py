"""The sections on rejecting pairs by quality or score uncertainty."""

from ...evaluation.rejection import TABLE_SHARES, RefitCurve
from ...evaluation.results import Results
from ...metrics.functional.contest import NO_GAIN, Contest
from ...pairs.building import DEPEND_ON_THE_SCORE
from ..page import TEXT, Chart, Finding, Plot, Section, Series, Table
from ..wording import label, percent
from .contests import contest_series, contest_table, difference, named_series, too_few_errors

_SLIGHT = 0.97  # a pauc above this is a slight gain at best


def _finding(contest: Contest, name: str) -> Finding | None:
    """None for an estimator that cannot be told from random rejection, though the errors are enough to tell."""
    value = contest.estimates[name].value
    low, high = contest.interval(name)
    subject = f"Rejecting by {label(name)}"
    figures = f"pauc {value:.3f}, interval {low:.3f} to {high:.3f}"
    if high < NO_GAIN and value > _SLIGHT:
        return Finding("neutral", f"{subject} helps only slightly ({figures}).")
    if high < NO_GAIN:
        return Finding("good", f"{subject} helps ({figures}).")
    if low > NO_GAIN:
        return Finding("bad", f"{subject} does not help: it is worse than rejecting at random ({figures}).")
    if contest.is_open(name):
        return too_few_errors(contest, f"whether rejecting by {label(name)} helps")
    return None


def _findings(contest: Contest) -> list[Finding]:
    if not contest.is_telling:
        return [too_few_errors(contest, "whether rejecting by a quality helps")]
    findings, useless = [], []
    ranked = [name for name in contest.ranked if name not in DEPEND_ON_THE_SCORE]
    for name in ranked:
        finding = _finding(contest, name)
        if finding:
            findings.append(finding)
        else:
            useless.append(f"{label(name)} ({contest.estimates[name].value:.3f})")
    if useless:
        text = f"These do not help, since their pauc cannot be told from random rejection's 1: {'; '.join(useless)}."
        findings.append(Finding("bad", text))
    if sum(finding.tone == "good" for finding in findings) > 1:
        best, second = ranked[:2]
        gap = contest.gap(best, second)
        text = f"In a paired test, {label(best)} {difference(gap).verb} {label(second)} (p = {gap.p_value():.3f})."
        findings.append(Finding("neutral", text))
    return findings


def fixed_threshold(results: Results) -> Section | None:
    """The pauc of each estimator, and the curves behind it."""
    title = "Rejecting poor pairs, at a fixed threshold"
    rejection = results.rejection
    if rejection is None:
        has_estimators = results.refit is not None
        text = "No true match is missed, so there is no error for a quality estimator to remove."
        return Section(title, findings=[Finding("neutral", text)]) if has_estimators else None

    fnmr = Chart(
        name="reject_fixed",
        title="FNMR against rejection, fixed threshold",
        x_label="Mated pairs rejected",
        y_label="FNMR",
        series=contest_series(rejection.contest),
    )
    fmr = Chart(
        name="reject_fixed_fmr",
        title="FMR against rejection, fixed threshold",
        x_label="Non-mated pairs rejected",
        y_label="FMR",
        series=named_series(rejection.fmr),
    )
    scores = Chart(
        name="quality_against_score",
        title="Mated score by quality",
        x_label="Percentile of quality",
        y_label="Mean mated score",
        series=named_series(rejection.mated_scores),
        shares="x",
    )
    return Section(
        title,
        f"The threshold stays at FMR {results.fmr:g} while the pairs of lowest quality are rejected. pauc is the area"
        f" under the FNMR curve up to {percent(rejection.contest.limit)} rejected, divided by the area with no"
        " rejection: 1 is no gain, and lower is better. The oracle rejects by the score. So, in part, does an"
        " uncertainty with full covariance, which shrinks as the score rises, so the refitted curves judge it.",
        _findings(rejection.contest),
        tables=[contest_table(rejection.contest, "pauc", "FNMR against rejection", "Rejecting by")],
        figures=[fnmr, fmr, scores],
    )


def _refitted_findings(curves: dict[str, RefitCurve]) -> list[Finding]:
    findings = []
    for name, curve in curves.items():
        if name in DEPEND_ON_THE_SCORE and curve.pauc is not None:
            text = f"Rejecting by {label(name)} has a pauc of {curve.pauc:.3f} on the refitted curve, which judges it."
            findings.append(Finding("neutral", text))
    return findings


def refitted_threshold(results: Results) -> Section | None:
    """Xie et al., Table 1 and Figures 3 and 4."""
    refit = results.refit
    if refit is None:
        return None
    columns = [("Rejecting by", TEXT), *((f"{share:.0%} rejected", ".2%") for share in TABLE_SHARES), ("pauc", ".3f")]
    tables = []
    figures: list[Plot] = []
    for far, curves in refit.curves.items():
        name = "reject_refit" if far == results.fmr else f"reject_refit_{far:g}"
        rows = [[label(estimator), *curve.tar.values(), curve.pauc] for estimator, curve in curves.items()]
        tables.append(Table.of(name, f"TAR at FAR {far:g}", columns, rows))
        series = named_series({estimator: curve.fnmr for estimator, curve in curves.items()})
        title = f"FNMR against rejection, refitted to FMR {far:g}"
        figures.append(Chart(name, title, "All pairs rejected", "FNMR", series))

    rocs = [Series(f"{share:.0%} rejected", *roc) for share, roc in refit.rocs.items()]
    title = f"ROC after rejecting by {label(refit.best)}"
    figures.append(Chart("roc_after_rejection", title, "FAR", "TAR", rocs, log="x"))
    return Section(
        "Rejecting poor pairs, with the threshold set again",
        "A share of all pairs is rejected, and the threshold is refitted on those that remain, as in the PCNet and"
        " MagFace papers. A curve ends where too few non-mated pairs remain to resolve the target.",
        _refitted_findings(refit.curves[results.fmr]),
        tables=tables,
        figures=figures,
    )


def timing(results: Results) -> Section | None:
    """What each estimator costs."""
    if not results.seconds:
        return None
    rows = [[label(name), 1000 * seconds] for name, seconds in results.seconds.items()]
    return Section(
        "Time per face",
        "From an aligned crop to its quality, on this machine, with the recogniser's pass where an estimator needs it.",
        tables=[Table.of("time_per_face", "Time per face", [("Estimator", TEXT), ("ms", ".1f")], rows)],
    )
