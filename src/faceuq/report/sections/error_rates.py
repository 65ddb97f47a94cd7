"""The sections on error rates, on what was compared, and on the pooling of sets."""

from ...evaluation.counts import Counts
from ...evaluation.error_rates import COSINE, Pooling
from ...evaluation.results import Results
from ..page import PERCENT, TEXT, Chart, Finding, Section, Series, Table
from ..wording import label, percent, percent_interval

_POINT_COLUMNS = (
    ("Target FMR", "g"),
    ("Threshold", TEXT),
    ("FMR", PERCENT),
    ("FMR, 95% interval", PERCENT),
    ("FNMR", PERCENT),
    ("FNMR, 95% interval", PERCENT),
    ("TAR", ".2%"),
)


def _findings(results: Results) -> list[Finding]:
    rates, asked = results.error_rates, results.settings.fmr
    point = rates.headline
    headline = (
        f"The recogniser misses {percent(point.fnmr)} of true matches (95% interval"
        f" {percent_interval(*point.fnmr_interval)}) when it accepts {percent(point.fmr)} of false ones."
    )
    findings = [Finding("headline", headline)]
    if results.fmr != asked:
        text = f"There are too few non-mated pairs for an FMR of {asked:g}, so every figure is at {results.fmr:g}."
        findings.append(Finding("neutral", text))
    if rates.accuracy is not None:
        findings.append(Finding("neutral", f"Accuracy over {rates.folds} folds is {rates.accuracy:.2%}."))
    return findings


def _explanation(results: Results) -> str:
    rates = results.error_rates
    rule = "distance is at most" if results.distances else "score is at least"
    sentences = [f"The equal error rate is {percent(rates.eer)}. A pair matches when its {rule} the threshold."]
    if results.counts.people is None:
        sentences.append(
            "Nothing says who is in each pair, so the intervals treat pairs as independent, and may be too narrow."
        )
    else:
        sentences.append("The intervals resample people.")
    if results.settings.nearest:
        sentences.append("Each row is the ROC point nearest to the target, as in InsightFace, and may exceed it.")
    if rates.unresolved:
        targets = ", ".join(f"{fmr:g}" for fmr in rates.unresolved)
        sentences.append(f"{results.counts.non_mated:,} non-mated pairs are too few for an FMR of {targets}.")
    return " ".join(sentences)


def error_rates(results: Results) -> Section:
    """The operating points, the DET curve and the score distributions."""
    rates = results.error_rates
    rows = []
    for point in sorted(rates.points, key=lambda point: point.target_fmr):
        threshold = f"{point.shortest_threshold:f}"
        rows.append(
            [point.target_fmr, threshold, point.fmr, point.fmr_interval, point.fnmr, point.fnmr_interval, point.tar]
        )
    classes = [Series("mated", *rates.mated_scores), Series("non-mated", *rates.non_mated_scores)]
    return Section(
        "Error rates",
        _explanation(results),
        _findings(results),
        tables=[Table.of("operating_points", "Operating points", _POINT_COLUMNS, rows)],
        figures=[
            Chart("det", "Detection error trade-off", "FMR", "FNMR", [Series("all pairs", *rates.det)], log="xy"),
            Chart("scores", "Score distributions", "Score", "Share of the class", classes, shares="y"),
        ],
    )


def _failures(counts: Counts) -> Finding:
    if counts.outcomes is None:
        what = f"{counts.failed:,} pairs have no score"
    else:
        share = percent(counts.failed / counts.faces)
        what = f"{counts.failed:,} of {counts.faces:,} faces ({share}) could not be acquired"
    lost = counts.failed_pairs
    return Finding(
        "bad",
        f"{what}. The {lost.mated:,} mated and {lost.non_mated:,} non-mated pairs affected are not in the error"
        f" rates. Counted as non-matches, {percent(counts.fnmr_with_failures)} of true matches are missed.",
    )


def data(results: Results) -> Section:
    """How many pairs were compared, and how their faces were acquired."""
    counts = results.counts
    of_people = "" if counts.people is None else f" of {counts.people:,} people"
    tables = []
    if counts.outcomes is not None:
        rows = [[status.label, faces] for status, faces in counts.outcomes.items()]
        columns = (("Outcome", TEXT), ("Faces", ",d"))
        tables.append(Table.of("acquisition", "How the faces were acquired", columns, rows))
    return Section(
        "Data",
        f"{counts.mated:,} mated and {counts.non_mated:,} non-mated pairs{of_people} were compared.",
        [_failures(counts)] if counts.failed else [],
        tables,
    )


def _tar_table(name: str, title: str, heading: str, ways: dict[str, Pooling]) -> Table:
    first, *_ = ways.values()
    columns = [(heading, TEXT), *((f"FAR {far:g}", ".2%") for far in first.tar)]
    return Table.of(name, title, columns, [[label(way), *rates.tar.values()] for way, rates in ways.items()])


def _roc_chart(name: str, title: str, ways: dict[str, Pooling]) -> Chart:
    return Chart(name, title, "FAR", "TAR", [Series(label(way), *rates.roc) for way, rates in ways.items()], log="x")


def poolings(results: Results) -> Section | None:
    """Xie et al., Table 2 and Figure 6."""
    if not results.poolings:
        return None
    tar = {name: pooling.tar[results.fmr] for name, pooling in results.poolings.items()}
    best = max(tar, key=tar.__getitem__)
    finding = f"Of the ways to pool a set, {label(best)} does best: TAR {tar[best]:.2%} at FAR {results.fmr:g}"
    if best != "mean":
        finding += f", against {tar['mean']:.2%} unweighted"

    used = label(results.settings.pooling)
    return Section(
        "Weighting the faces of a set",
        f"Each set is a weighted mean of its unit embeddings. All other figures use: {used}.",
        [Finding("neutral", f"{finding}.")],
        tables=[_tar_table("pooling", "TAR by weighting", "Weights", results.poolings)],
        figures=[_roc_chart("pooling", "ROC by weighting", results.poolings)],
    )


def comparisons(results: Results) -> Section | None:
    """The estimators that compare faces, and fuse sets, in a way of their own."""
    if not results.comparisons:
        return None
    tar = {name: rates.tar[results.fmr] for name, rates in results.comparisons.items()}
    by_cosine = tar.pop(COSINE)
    findings = []
    for name, own in tar.items():
        text = f"By {label(name)}'s own score, TAR is {own:.2%} at FAR {results.fmr:g}, against {by_cosine:.2%}."
        findings.append(Finding("neutral", text))
    return Section(
        "Other ways to compare",
        "Each has its own threshold. All other figures use the cosine.",
        findings,
        tables=[_tar_table("comparisons", "TAR by score", "Score", results.comparisons)],
        figures=[_roc_chart("comparisons", "ROC by score", results.comparisons)],
    )
