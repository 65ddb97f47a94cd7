"""A paper's figures beside the user's."""

from collections.abc import Mapping
from typing import Any

from ..nested import leaves
from .results import Section, Table


def published(paper: Mapping[str, Any] | None, recognizer: str, metrics: Mapping[str, Any]) -> Section | None:
    """`paper["values"][recognizer]` has the shape of `metrics.json`. A list stands for all values at its place."""
    if not paper:
        return None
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
    return Section(f"Beside the paper: {paper['source']}", text, tables=tables)
