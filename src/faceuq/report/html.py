"""Self-contained HTML pages. Everything that enters one is escaped."""

import base64
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import jinja2

from .. import __version__
from ..imaging.decoding import encode_jpeg
from ..io.atomic import write_text
from .page import HeatMaps, Results


def _data_uri(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def save_plots(results: Results, folder: Path) -> dict[str, bytes]:
    from .plots import save_plot

    return {figure.name: save_plot(figure, folder) for section in results.sections for figure in section.figures}


def write_page(path: Path, results: Results, plots: Mapping[str, bytes] | None = None) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("faceuq.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    page = environment.get_template("report.html").render(
        results=results,
        version=__version__,
        plot=lambda figure: _data_uri("png", (plots or {})[figure.name]),
        is_wide=lambda figure: isinstance(figure, HeatMaps) and len(figure.panels) > 1,
        picture=lambda image: _data_uri("jpeg", encode_jpeg(image)),
    )
    write_text(path, page)


def shareable(results: Results) -> Results:
    """Without faces, and without any of the user's file, person or group names."""
    return replace(results, sections=[section for section in results.sections if not section.private])
