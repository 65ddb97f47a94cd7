"""The section on a search protocol."""

from ...evaluation.results import Results
from ...evaluation.search import RANKS, Ranking, Search, SearchOutcomes
from ..page import PERCENT, TEXT, Chart, Finding, Section, Series, Table
from ..wording import percent, percent_interval
from .calibration import breach
from .contests import contest_series, contest_table

_TOLERABLE_ECE = 0.05
_RATE_COLUMNS = (("Ranked by", TEXT), ("Target FPIR", PERCENT), ("FNIR", PERCENT), ("95% interval", PERCENT))
_POLICY_COLUMNS = (("Outcome", TEXT), ("Share", PERCENT), ("95% interval", PERCENT))


def _rankings(search: Search) -> dict[str, Ranking]:
    rankings = {"score": search.by_score}
    if search.verifier:
        rankings["probability"] = search.verifier.ranking
    return rankings


def _headline(search: Search) -> Finding:
    if search.fpir is None:
        return Finding(
            "neutral", f"{search.non_mated:,} non-mated searches are too few for any target FPIR. Add people."
        )
    rates = []
    for name, ranking in _rankings(search).items():
        fnir, interval = ranking.fnir[search.fpir]
        rates.append(f"{percent(fnir)} by {name} (95% interval {percent_interval(*interval)})")
    sizes = " and ".join(f"{size:,}" for size in search.galleries)
    return Finding(
        "headline",
        f"Among {sizes} people, at {percent(search.fpir)} false positives, searches miss {' and '.join(rates)}.",
    )


def _verifier_findings(outcomes: SearchOutcomes) -> list[Finding]:
    findings = []
    if outcomes.fpir.value > outcomes.max_fpir:
        findings.append(breach("false positives in searches", *outcomes.fpir, outcomes.max_fpir))
    ece = outcomes.reliability.ece
    calibration = f"The top candidate's probability is off by {100 * ece:.1f} points on average."
    findings.append(Finding("good" if ece <= _TOLERABLE_ECE else "bad", calibration))
    if outcomes.unsupported:
        findings.append(Finding("bad", f"No search is accepted, since {outcomes.unsupported}."))
    else:
        policy = (
            f"The policy accepts someone in {percent(outcomes.fpir.value)} of searches for strangers (limit"
            f" {percent(outcomes.max_fpir)}), and the right person in {percent(1 - outcomes.fnir.value)} of the others."
        )
        findings.append(Finding("neutral", policy))
    return findings


def _policy_table(outcomes: SearchOutcomes) -> Table:
    rows = [
        ["a stranger is accepted", *outcomes.fpir],
        ["an enrolled person is not accepted as themselves", *outcomes.fnir],
        ["an enrolled person is accepted as another", *outcomes.wrong_person],
        ["an enrolled person is rejected", *outcomes.false_reject],
        ["a search goes to review", outcomes.review, None],
    ]
    return Table.of("search_policy", "The policy's outcomes", _POLICY_COLUMNS, rows)


def _reliability(outcomes: SearchOutcomes) -> Chart:
    stated, observed, _ = outcomes.reliability
    series = [Series("top candidate", stated, observed), Series("perfect", (0, 1), (0, 1), reference=True)]
    return Chart("search_reliability", "Reliability of searches", "Stated probability", "Observed share right", series)


def searches(results: Results) -> Section | None:
    """How often searches miss, and whether their probabilities and policy hold."""
    search = results.search
    if search is None:
        return None
    rows, curves = [], []
    for name, ranking in _rankings(search).items():
        rows += [[name, fpir, *rate] for fpir, rate in ranking.fnir.items()]
        curves.append(Series(f"by {name}", list(range(1, RANKS + 1)), ranking.cmc))
    section = Section(
        "Search",
        f"There are {search.mated:,} mated and {search.non_mated:,} non-mated searches. FPIR is the share of non-mated"
        " ones whose top candidate passes the threshold, and FNIR the share of mated ones whose own person is not the"
        " top candidate above it. Probabilities are at this protocol's share of mated searches. The other sections are"
        " about single comparisons: each probe with its own person, and with a sample of the others.",
        [_headline(search)],
        [Table.of("search", "Missed searches", _RATE_COLUMNS, rows)],
        [Chart("cmc", "Cumulative match characteristic", "Rank", "Mated searches found", curves, shares="y")],
    )
    if search.verifier:
        section.findings.extend(_verifier_findings(search.verifier))
        section.tables.append(_policy_table(search.verifier))
        section.figures.append(_reliability(search.verifier))
    if search.rejection:
        title = "Missed searches against rejection"
        section.tables.append(contest_table(search.rejection, "search_pauc", title, "Rejecting probes by"))
        series = contest_series(search.rejection)
        section.figures.append(Chart("search_reject", title, "Mated searches rejected", "FNIR", series))
    return section
