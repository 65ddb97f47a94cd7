"""A paper's figures beside the user's."""

from collections.abc import Mapping
from typing import Any

from ..io.nested import leaves
from ..report.page import Finding, Section, Table


def published(
    paper: Mapping[str, Any] | None, recognizer: str, metrics: Mapping[str, Any], edition: str | None = None
) -> Section | None:
    """`paper["values"][recognizer]` has the shape of `metrics.json`. A list stands for all values at its place.

    `edition` says which of a benchmark's lists was evaluated. The paper's values stand only beside its own.
    """
    if not paper:
        return None
    title = f"Beside the paper: {paper['source']}"
    if edition and paper.get("edition", edition) != edition:
        text = f"The paper's figures are not shown, since they are for another list than {edition}. {paper['list']}"
        return Section(title, paper["claim"], [Finding("neutral", text)])
    ours, rows = dict(leaves(metrics)), []
    for path, value in leaves(paper.get("values", {}).get(recognizer, {})):
        cells = (
            {(*path, key): each for key, each in zip(paper["columns"], value, strict=True)}
            if isinstance(value, list)
            else {path: value}
        )
        rows += [[" / ".join(place), figure, ours.get(place)] for place, figure in cells.items()]
    text = paper["claim"] + ("" if rows else f" The paper prints no figures for {recognizer}.")
    tables = (
        [
            Table(
                "published", paper["source"], ("Figure in metrics.json", "Published", "Yours"), ("", ".3f", ".3f"), rows
            )
        ]
        if rows
        else []
    )
    lacking = [
        Finding("neutral", f"The paper's figure also needs {what}")
        for name, what in paper.get("needs", {}).items()
        if name != recognizer and name not in next(iter(metrics.get("refit_tar", {}).values()), {})
    ]
    return Section(title, text, lacking, tables=tables)
