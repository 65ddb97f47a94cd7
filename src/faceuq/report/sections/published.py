"""The section that sets a paper's figures beside the user's."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...evaluation.results import Results
from ...io.nested import leaves
from ..page import TEXT, Finding, Section, Table

_COLUMNS = (("Figure in metrics.json", TEXT), ("Published", ".3f"), ("Yours", ".3f"))


def _printed(paper: Mapping[str, Any], recognizer: str) -> Iterator[tuple[tuple[str, ...], float]]:
    """Each of the paper's values, with its place in `metrics.json`. A list has one for each of the paper's columns."""
    for path, value in leaves(paper.get("values", {}).get(recognizer, {})):
        if isinstance(value, list):
            for column, each in zip(paper["columns"], value, strict=True):
                yield (*path, column), each
        else:
            yield path, value


def _lacking(paper: Mapping[str, Any], results: Results, recognizer: str) -> list[Finding]:
    estimators = results.refit.curves[results.fmr] if results.refit else {}
    findings = []
    for name, what in paper.get("needs", {}).items():
        if name != recognizer and name not in estimators:
            findings.append(Finding("neutral", f"The paper's figure also needs {what}"))
    return findings


def published(results: Results, figures: Mapping[str, Any], recognizer: str, edition: str | None) -> Section | None:
    """For the paper in the settings, whose `values[recognizer]` has the shape of `figures`.

    `edition` says which of a benchmark's lists was evaluated. The paper's values stand only beside its own.
    """
    paper = results.settings.published
    if not paper:
        return None
    title, text = f"Beside the paper: {paper['source']}", paper["claim"]
    if edition and paper.get("edition", edition) != edition:
        reason = f"The paper's figures are not shown, since they are for another list than {edition}. {paper['list']}"
        return Section(title, text, [Finding("neutral", reason)])

    ours = dict(leaves(figures))
    rows = [[" / ".join(place), value, ours.get(place)] for place, value in _printed(paper, recognizer)]
    tables = []
    if rows:
        tables.append(Table.of("published", paper["source"], _COLUMNS, rows))
    else:
        text += f" The paper prints no figures for {recognizer}."
    return Section(title, text, _lacking(paper, results, recognizer), tables)
