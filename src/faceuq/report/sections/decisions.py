"""The sections on the confidence in each decision."""

from ...confidence import Calibrated, Propagated
from ...evaluation.decisions import BASELINE, Confidences
from ...evaluation.results import Results
from ...metrics.functional.contest import NO_GAIN, Contest
from ...metrics.functional.reject import LIMIT
from ..page import TEXT, Chart, Finding, HeatMaps, Section, Series, Table
from ..wording import label
from .contests import contest_series, contest_table, difference, named_series, too_few_errors

_RISK_TITLE = "Wrong decisions against rejection"
_RISK_AXES = ("All pairs rejected", "Wrong decisions")


def _findings(contest: Contest) -> list[Finding]:
    if contest.is_open(BASELINE):
        return [too_few_errors(contest, "whether a confidence singles out wrong decisions")]
    baseline = contest.estimates[BASELINE]
    helps = baseline.interval().high < NO_GAIN
    verb = "singles out" if helps else "does not single out"
    text = (
        f"The distance to the threshold {verb} wrong decisions (decision risk {baseline.value:.3f}, where 1 is no"
        " gain)."
    )
    findings = [Finding("good" if helps else "bad", text)]
    for name, estimate in contest.estimates.items():
        if name == BASELINE:
            continue
        gap = contest.gap(name, BASELINE)
        is_gain, verb = difference(gap)
        figures = f"decision risk {estimate.value:.3f}, p = {gap.p_value():.3f}"
        text = f"The {label(name)} confidence {verb} that distance ({figures})."
        findings.append(Finding("good" if is_gain else "bad", text))
    return findings


def _explanation(results: Results, confidences: Confidences) -> str:
    sentences = [
        "The least confident decisions are rejected first. Decision risk is the area under the share of wrong"
        f" decisions up to {LIMIT:.0%} rejected, divided by the area with no rejection. The intuitive confidence is the"
        " distance to the threshold."
    ]
    for name, method in confidences.methods.items():
        if isinstance(method, Propagated):
            sentences.append(
                f"The {name} one (Huber et al., alpha {method.alpha:g}) adds the score's uncertainty, and is not a"
                " probability."
            )
        if isinstance(method, Calibrated) and results.calibration:
            sentences.append(
                f"The {name} one is the probability of being right when {results.calibration.prior:.1%} of pairs are"
                " mated, as in the verifier's own data."
            )
    return " ".join(sentences)


def _score_threshold(results: Results) -> float:
    """The maps show scores, of which a distance is the negative."""
    threshold = results.error_rates.headline.threshold
    return -threshold if results.distances else threshold


def confidence(results: Results) -> Section | None:
    """Huber et al., Figures 5 and 6, for every confidence method."""
    confidences = results.confidences
    if confidences is None:
        return None
    contest = confidences.contest
    fnmr = named_series(confidences.fnmr)
    return Section(
        "Confidence in each decision",
        _explanation(results, confidences),
        _findings(contest),
        tables=[contest_table(contest, "decision_risk", _RISK_TITLE, "Confidence")],
        figures=[
            Chart("decision_risk", _RISK_TITLE, *_RISK_AXES, contest_series(contest)),
            Chart("decision_fnmr", "FNMR against rejection by confidence", "All pairs rejected", "FNMR", fnmr),
            HeatMaps("confidence_maps", "Confidence against score", confidences.densities, _score_threshold(results)),
        ],
    )


def alpha_sweep(results: Results) -> Section | None:
    """Huber et al., supplement."""
    trials = results.alphas
    if not trials:
        return None
    columns = [("Alpha", TEXT), *((f"{alpha:g}", ".3f") for alpha in trials)]
    risks = ["decision_risk", *(trial.risk for trial in trials.values())]
    series = [Series(f"alpha {alpha:g}", *trial.curve) for alpha, trial in trials.items()]
    panels = {f"alpha {alpha:g}": trial.density for alpha, trial in trials.items()}
    return Section(
        "The effect of alpha",
        "A small alpha ranks decisions by uncertainty, and a large one by distance to the threshold. Choose alpha on"
        " other data than you report on.",
        tables=[Table.of("alpha_sweep", "Decision risk by alpha", columns, [risks])],
        figures=[
            Chart("alpha_sweep", f"{_RISK_TITLE}, by alpha", *_RISK_AXES, series),
            HeatMaps("alpha_maps", "Propagated confidence against score", panels, _score_threshold(results)),
        ],
    )
