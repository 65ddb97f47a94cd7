"""`evaluate.py`: from a data set to its pair table, its analysis and its files."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from omegaconf import DictConfig, OmegaConf

from .. import __version__
from ..evaluation import calibration, decisions, error_rates, groups, quality
from ..evaluation import faces as about_faces
from ..evaluation.published import published
from ..evaluation.study import Settings, Study
from ..io.formats import save_document
from ..io.ownership import evaluation_files
from ..io.printing import printable
from ..io.spreadsheet import write_csv
from ..records import Array, Faces
from ..report.html import save_plots, shareable, write_page
from ..report.page import Results, Section
from ..report.tables import write_curves, write_faces, write_pairs
from ..report.terminal import print_results
from .comparing import Compared, compare_pairs
from .run import Products, Run

SECTIONS = (
    error_rates.error_rates,
    error_rates.poolings,
    quality.rejection,
    quality.refit,
    decisions.decisions,
    decisions.alpha_sweep,
    calibration.calibration,
    calibration.policy,
    groups.groups,
    about_faces.examples,
)
PRODUCTS = Products(
    ("pairs.parquet", "faces.parquet", "curves.parquet", "report_shareable.html", "report.html", "metrics.json"),
    evaluation_files,
)


def evaluate(config: DictConfig, output: Path) -> None:
    """Writes the report and all that goes with it."""
    with Run(config, output, "evaluate", PRODUCTS) as run:
        _evaluate(run)


def _evaluate(run: Run) -> None:
    config = run.config
    settings = Settings(**OmegaConf.to_container(config.evaluation, resolve=True))  # type: ignore[arg-type]
    if (compared := compare_pairs(run, settings)) is None:
        return
    faces, status = _distinct(compared.dataset.faces), compared.status
    picture = partial(run.data.picture, faces) if settings.pictures and compared.from_images else None
    study = Study(
        compared.pairs, settings, compared.dataset.distances, picture if compared.dataset.templates is None else None
    )
    sections = [section for analyse in SECTIONS if (section := analyse(study))]
    sections.insert(1, about_faces.acquisition(study, status, len(faces)))
    name = config.label or compared.about.get("Recogniser", "scores")
    results = Results(
        f"{name} on {run.data.name}", compared.about, [*compared.dataset.notes, *compared.pairs.notes], sections
    )

    description = {"label": name, "data": run.data.name, "faceuq": __version__}
    description |= {key.lower(): value for key, value in compared.about.items()}
    recognizer = compared.about.get("Recogniser", "")
    with run.publishing() as folder:
        extras = [
            published(settings.published, recognizer, results.metrics, compared.dataset.edition),
            *_list_faces(compared, faces, results, picture, folder),
        ]
        sections += filter(None, extras)
        write_faces(folder / "faces.parquet", faces, status)
        _write_report(folder, results, study)
        save_document(
            folder / "metrics.json", "results", {"run": description, **results.metrics, "notes": results.notes}
        )
    print_results(results, ("operating_points", "pooling", "pauc", "decision_risk"))
    print(f"\nReport: {printable(str(run.output.folder / 'report.html'))}")
    run.announce(results)


def _write_report(folder: Path, results: Results, study: Study) -> None:
    write_curves(folder / "curves.parquet", results)
    with ThreadPoolExecutor(1) as pool:  # Arrow writes on one core while Matplotlib draws on another
        writing = pool.submit(write_pairs, folder / "pairs.parquet", study)
        plots = save_plots(results, folder / "plots")
        writing.result()
    write_page(folder / "report_shareable.html", shareable(results), plots)
    write_page(folder / "report.html", results, plots)


def _distinct(faces: Faces) -> Faces:
    """A score file has a row for each side of each pair. Its faces are the distinct names, if it has names."""
    if pa.types.is_dictionary(faces.names.type):
        return faces.take(np.unique(faces.names.indices, return_index=True)[1])
    return faces.take(np.empty(0, np.int64)) if faces.names.null_count else faces


def _list_faces(
    compared: Compared, faces: Faces, results: Results, picture: "partial[Array] | None", output: Path
) -> list[Section | None]:
    """The failures, and the ranking by the estimator that did best."""
    failed = [] if compared.status is None else about_faces.failures(faces, compared.status)
    if failed:
        write_csv(output / "failures.csv", ("file", "reason"), failed)
    sections = [about_faces.failure_list(failed)]
    if faces.qualities and len(faces):
        pauc = results.metrics.get("pauc", {})
        name = min(reversed(faces.qualities), key=lambda name: pauc.get(name, 1))
        order, best = about_faces.ranked(faces.qualities[name], faces.person)
        for file, rows in (("ranking.csv", order), ("best_faces.csv", order[best])):
            write_csv(
                output / file,
                ("file", name),
                zip(
                    faces.names.take(rows).to_pylist(),
                    faces.qualities[name][rows].astype(float).round(6).tolist(),
                    strict=True,
                ),
            )
        if picture and len(order):
            sections.append(about_faces.contact_sheets(name, faces.qualities[name], picture))
    return sections
