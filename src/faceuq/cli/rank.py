"""`faceuq rank`."""

from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._compute.threads import in_threads
from ..estimators import LearnedQuality
from ..estimators.measuring import Measurer
from ..evaluation.ranking import rank_faces
from ..imaging.acquisition import Acquirer
from ..imaging.batches import FaceBatch
from ..imaging.folders import ImageFolder, images_in
from ..io.outputs import check_page
from ..records import Array, Faces, encode, is_acquired
from ..report.html import write_page
from ..report.page import Page
from ..report.sections.faces import contact_sheets
from ..verifier.verifier import Verifier
from .photographs import load_verifier, print_rows

_NAME = "quality"
_BATCH = 64
_EXAMINED_TOGETHER = 1024  # so that the measurements of a large folder are never all in memory


class _Rated(NamedTuple):
    quality: float | None
    problem: str | None


def _rate_by_network(table: Faces, measurer: Measurer, acquirer: Acquirer) -> list[_Rated]:
    rated = []
    for start in range(0, len(table), _BATCH):
        rows = range(start, min(start + _BATCH, len(table)))
        faces = in_threads(partial(acquirer.face, table), rows)
        measured = measurer(FaceBatch.of(faces))
        qualities = iter(measured.qualities.get(_NAME, ()))  # of those that were acquired
        for face in faces:
            if is_acquired(face.status):
                rated.append(_Rated(float(next(qualities)), None))
            else:
                rated.append(_Rated(None, face.status.label))
    return rated


def _rate_by_verifier(paths: Sequence[Path], verifier: Verifier) -> list[_Rated]:
    rated = []
    for start in range(0, len(paths), _EXAMINED_TOGETHER):
        faces = verifier.examine(paths[start : start + _EXAMINED_TOGETHER])
        rated += [_Rated(face.quality, face.problem) for face in faces]
    return rated


def _rate(table: Faces, paths: Sequence[Path], options: Namespace) -> tuple[list[_Rated], Acquirer]:
    """Each image's quality, and what found its face."""
    if options.pcnet:
        measurer = Measurer(None, qualities={_NAME: LearnedQuality(options.pcnet)})
        acquirer = Acquirer(measurer.crops, options.aligned, options.detector)
        return _rate_by_network(table, measurer, acquirer), acquirer
    verifier = load_verifier(options)
    return _rate_by_verifier(paths, verifier), verifier.acquirer


def _write_sheets(report: Path, table: Faces, quality: Array, acquirer: Acquirer) -> None:
    def picture(row: int) -> Array:
        return acquirer.face(table, row).images[acquirer.crops[0]]

    sheets = contact_sheets(_NAME, quality, picture)
    if sheets:
        write_page(report, Page(f"{np.count_nonzero(~np.isnan(quality)):,} faces by quality", [sheets]))


def run(options: Namespace) -> None:
    """Print a folder's faces, best first. Those with a problem come last, with no rank, and are nobody's best."""
    if options.report:
        check_page(options.report, options.overwrite)
    images = images_in(options.folder)
    names, paths = list(images), list(images.values())
    table = Faces(pa.array(names), ImageFolder.at(options.folder))
    rated, acquirer = _rate(table, paths, options)
    quality = np.array([np.nan if each.problem else each.quality for each in rated])
    if options.report:
        _write_sheets(options.report, table, quality, acquirer)

    subfolder, _ = encode([name.partition("/")[0] if "/" in name else "" for name in names])
    ranking = rank_faces(quality, subfolder)
    ranks: dict[int, int | None] = {}
    for at, row in enumerate(ranking.rows.tolist()):
        if ranking.is_best[at] or not options.best:
            ranks[row] = at + 1
    ranks |= {row: None for row, each in enumerate(rated) if each.problem}
    print_rows(
        [{"rank": rank, "file": names[row], **rated[row]._asdict()} for row, rank in ranks.items()], options.json
    )
