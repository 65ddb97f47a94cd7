"""What every result that is handed to Python offers: figures, tables, plots, and a view in a notebook."""

import json
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

from ..io.formats import to_json
from ..io.printing import printable
from .html import to_html
from .page import Page, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NOTEBOOK_HEIGHT = 720  # pixels


class Report:
    """A page, and the numbers on it."""

    def __init__(self, page: Page, numbers: dict[str, Any]) -> None:
        self.page = page
        self.numbers = numbers

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """The numbers as a JSON file holds them: an interval is a list, and None stands for no value."""
        return json.loads(self._json())

    def _json(self) -> str:
        return to_json(self.numbers)

    @property
    def verdict(self) -> list[str]:
        """The findings, a sentence each."""
        return [finding.text for finding in self.page.findings]

    @property
    def tables(self) -> dict[str, Table]:
        """By name. Each has a `header` and `rows`."""
        return self.page.tables

    @cached_property
    def plots(self) -> dict[str, "Figure"]:
        """Matplotlib figures, by the names of their files."""
        from .plots import draw

        return {name: draw(figure) for name, figure in self.page.figures.items()}

    def __repr__(self) -> str:
        page = self.page.shareable()  # a notebook stores this too
        return "\n".join(map(printable, [page.title, *(finding.text for finding in page.findings)]))

    def _repr_html_(self) -> str:
        """Notebooks are passed around, so this has no faces and no names. The frame keeps its style to itself."""
        from .plots import to_png

        page = self.page.shareable()
        plots = {name: to_png(figure) for name, figure in page.figures.items()}
        style = f"width: 100%; height: {_NOTEBOOK_HEIGHT}px; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{escape(to_html(page, plots, navigation=False))}"></iframe>'
