"""Self-contained HTML pages. Everything that enters one is escaped."""

import base64
from collections.abc import Mapping
from pathlib import Path

import jinja2

from .. import __version__
from ..imaging.decoding import encode_jpeg
from ..io.atomic import write_text
from .page import HeatMaps, Page, Panels, Plot


def _data_uri(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _is_wide(plot: Plot) -> bool:
    if isinstance(plot, Panels):
        return len(plot.columns) > 2
    return isinstance(plot, HeatMaps) and len(plot.panels) > 1


def to_html(page: Page, plots: Mapping[str, bytes] | None = None, navigation: bool = True) -> str:
    """`plots` has a PNG for each of the page's figures, by name. Links to sections do not work inside a frame."""
    pngs = plots or {}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("faceuq.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    return environment.get_template("report.html").render(
        page=page,
        navigation=navigation,
        version=__version__,
        plot=lambda figure: _data_uri("png", pngs[figure.name]),
        is_wide=_is_wide,
        picture=lambda image: _data_uri("jpeg", encode_jpeg(image)),
    )


def write_page(path: Path, page: Page, plots: Mapping[str, bytes] | None = None) -> None:
    """Write a page as one file."""
    write_text(path, to_html(page, plots))
