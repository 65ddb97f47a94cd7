"""A finished evaluation: its figures, its report and its files."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa

from .. import __version__
from ..errors import StrPath, user_path
from ..evaluation.ranking import rank_faces
from ..evaluation.results import Results
from ..evaluation.study import Study
from ..io.atomic import write_text
from ..io.formats import stamp, to_json
from ..io.outputs import Output
from ..io.ownership import evaluation_files
from ..io.spreadsheet import write_csv
from ..records import Array, Faces, Status, is_acquired
from .base import Report
from .curves import curve_table
from .html import write_page
from .metrics import figures_of
from .page import Page
from .parquet import face_table, pair_tables, write_parquet
from .sections import calibration, decisions, error_rates, groups, rejection, search
from .sections.examples import example_pairs
from .sections.faces import PictureOf, contact_sheets, failure_list
from .sections.published import published
from .subject import Subject

JOB = "evaluate"
MARKER = "metrics.json"  # its presence shows that a result is whole
FILES = ("pairs.parquet", "faces.parquet", "curves.parquet", "report_shareable.html", "report.html", MARKER)

_SECTIONS = (
    search.searches,
    error_rates.error_rates,
    error_rates.data,
    error_rates.poolings,
    error_rates.comparisons,
    rejection.fixed_threshold,
    rejection.refitted_threshold,
    rejection.timing,
    decisions.confidence,
    decisions.alpha_sweep,
    calibration.calibration,
    calibration.policy,
    groups.groups,
)
_QUALITY_DECIMALS = 6


def _failures(faces: Faces, status: Array | None) -> list[tuple[str, str]]:
    """The file and the reason of each failure to acquire."""
    if status is None:
        return []
    rows = np.flatnonzero(~is_acquired(status))
    reasons = [Status(code).label for code in status[rows]]
    return list(zip(faces.names.take(rows).to_pylist(), reasons, strict=True))


def _best_estimator(results: Results, faces: Faces) -> str | None:
    """Of those that give each face a quality, the one with the lowest pauc, or else the last."""
    if not faces.qualities or not len(faces):
        return None
    pauc = results.rejection.contest.areas if results.rejection else {}
    return min(reversed(faces.qualities), key=lambda name: pauc.get(name, 1))


class Evaluation(Report):
    """What `faceuq.evaluate` returns. `metrics` is the content of `metrics.json`, and `results` has it typed."""

    def __init__(
        self,
        subject: Subject,
        results: Results,
        study: Study,
        faces: Faces,
        status: Array | None,
        picture: PictureOf | None,
    ) -> None:
        """`status` says how each face was acquired, and `picture` shows it, if the data has these."""
        self.results = results
        self._subject = subject
        self._study = study
        self._faces = faces
        self._status = status
        self._failures = _failures(faces, status)
        self._ranked_by = _best_estimator(results, faces)

        figures = figures_of(results)
        sections = [word(results) for word in _SECTIONS]
        sections.append(example_pairs(results, picture))
        sections.append(published(results, figures, subject.recognizer, subject.edition))
        sections.append(failure_list(self._failures))
        if picture and self._ranked_by:
            sections.append(contact_sheets(self._ranked_by, faces.qualities[self._ranked_by], picture))
        present = [section for section in sections if section]
        super().__init__(Page(f"{subject.name} on {subject.data}", present, subject.about, subject.notes), figures)

    def _json(self) -> str:
        subject = self._subject
        run = {"label": subject.name, "data": subject.data, "faceuq": __version__}
        run |= {key.lower(): value for key, value in subject.about.items()}
        if self._study.pairs.recognizer:
            run["fingerprint"] = self._study.pairs.recognizer
        return to_json({**stamp("results"), "run": run, **self.numbers, "notes": subject.notes})

    @property
    def pairs(self) -> pa.Table:
        """A row for each compared pair, as in `pairs.parquet`."""
        return pa.concat_tables(pair_tables(self._study))

    @property
    def faces(self) -> pa.Table:
        """A row for each face, as in `faces.parquet`."""
        return face_table(self._faces, self._status)

    def save(self, folder: StrPath, overwrite: bool = False) -> Path:
        """Write all that `evaluate.py` writes, and return the report's path. `overwrite` replaces an evaluation."""
        with Output(user_path(folder), JOB, evaluation_files) as output:
            output.check(FILES, overwrite, "overwrite=True")
            with output.replacing(MARKER) as new:
                self.write_into(new)
        return output.folder / "report.html"

    def write_into(self, folder: Path) -> None:
        """Write the files into the empty folder that an `Output` provides."""
        from .plots import save_plots

        if self._failures:
            write_csv(folder / "failures.csv", ("file", "reason"), self._failures)
        if self._ranked_by:
            self._write_rankings(folder, self._ranked_by)
        write_parquet(folder / "faces.parquet", [self.faces])
        write_parquet(folder / "curves.parquet", [curve_table(self.page.charts)])
        with ThreadPoolExecutor(1) as pool:  # Arrow writes on one core while Matplotlib draws on another
            writing = pool.submit(write_parquet, folder / "pairs.parquet", pair_tables(self._study))
            plots = save_plots(self.page, folder / "plots")
            writing.result()
        write_page(folder / "report_shareable.html", self.page.shareable(), plots)
        write_page(folder / "report.html", self.page, plots)
        write_text(folder / MARKER, self._json())

    def _write_rankings(self, folder: Path, estimator: str) -> None:
        quality = self._faces.qualities[estimator]
        order, is_best = rank_faces(quality, self._faces.person)
        for file, rows in (("ranking.csv", order), ("best_faces.csv", order[is_best])):
            names = self._faces.names.take(rows).to_pylist()
            values = quality[rows].astype(float).round(_QUALITY_DECIMALS).tolist()
            write_csv(folder / file, ("file", estimator), zip(names, values, strict=True))
