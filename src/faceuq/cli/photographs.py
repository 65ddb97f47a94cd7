"""`faceuq verify` and `faceuq rank`."""

from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from ..analysis.faces import contact_sheets, ranked
from ..analysis.results import Results
from ..confidence.verifier import Verifier
from ..errors import FaceuqError, existing_folder
from ..estimators import LearnedQuality
from ..imaging.acquisition import Acquirer
from ..imaging.decoding import ImageFolder
from ..imaging.status import is_acquired
from ..imaging.threads import in_threads
from ..io.formats import to_json
from ..io.spreadsheet import to_csv
from ..io.tables import read_table
from ..records import Faces, encode
from ..report.case import case_report, describe
from ..report.pages import write_page


def _check_report(options: Namespace) -> None:
    if options.report and options.report.exists() and not options.overwrite:
        raise FaceuqError(f"{options.report} exists. Choose another --report, or pass --overwrite.")


def _verifier(options: Namespace) -> Verifier:
    # Starting a GPU takes longer than embedding a few faces.
    few = options.command == "verify" and not options.pairs
    return Verifier.load(
        options.verifier, detector=options.detector, aligned=options.aligned, device="cpu" if few else None
    )


def _images(folder: Path) -> list[str]:
    names = ImageFolder.at(existing_folder(folder, "folder")).scan()[0]
    if not names:
        raise FaceuqError(f"{folder} holds no images.")
    return names


def _print_rows(rows: Sequence[dict[str, Any]], as_json: bool) -> None:
    print(to_json(rows) if as_json else to_csv(list(rows[0]), (list(row.values()) for row in rows)), end="")


def verify(options: Namespace) -> None:
    if len(options.images) != (0 if options.pairs else 2) or (options.pairs and options.report):
        raise FaceuqError("Give two images, or --pairs FILE. A --report is of two images.")
    _check_report(options)
    if options.pairs:
        return _verify_table(options)
    sides = [[path / name for name in _images(path)] if path.is_dir() else path for path in options.images]
    verifier = _verifier(options)
    result = verifier.verify(sides[0], sides[1], options.prior)
    if options.report:
        write_page(options.report, case_report(result, verifier.parts))
    print(
        to_json(result.to_dict())
        if options.json
        else "".join(f"{name:<18}{text}\n" for name, text in describe(result).items()),
        end="",
    )
    return None


def _verify_table(options: Namespace) -> None:
    table, root = (read_table(options.pairs, "pair list", ("reference", "probe")), options.root or options.pairs.parent)
    names = list(zip(table.paths("reference").to_pylist(), table.paths("probe").to_pylist(), strict=True))
    paths = {name: str(root / name) for pair in names for name in dict.fromkeys(pair)}
    rows = []
    for (a, b), result in zip(
        names, _verifier(options).verify_many(((paths[a], paths[b]) for a, b in names), options.prior), strict=True
    ):
        row = {"reference": a, "probe": b, **result.to_dict()}
        if not options.json:
            del row["qualities"], row["set_score"]
            row |= dict(zip(("reference_quality", "probe_quality"), result.qualities, strict=True))
        rows.append(row)
    _print_rows(rows, options.json)


def _learned_qualities(
    network: LearnedQuality, acquirer: Acquirer, faces: Faces
) -> list[tuple[float | None, str | None]]:
    results: list[tuple[float | None, str | None]] = []
    for start in range(0, len(faces), 64):
        batch = in_threads(partial(acquirer.face, faces), range(len(faces))[start : start + 64])
        qualities = network.network(
            torch.from_numpy(np.stack([each.images[acquirer.crops[0]] for each in batch]))
        ).tolist()
        results += [
            (quality, None) if is_acquired(each.status) else (None, each.status.label)
            for quality, each in zip(qualities, batch, strict=True)
        ]
    return results


def rank(options: Namespace) -> None:
    """Faces with a problem come last, with no rank, and are never a person's best."""
    _check_report(options)
    names = _images(options.folder)
    faces = Faces(pa.array(names), ImageFolder.at(options.folder))
    if options.pcnet:
        network = LearnedQuality(options.pcnet)
        acquirer = Acquirer([network.network.preprocessing.crop], options.aligned, options.detector)
        results = _learned_qualities(network, acquirer, faces)
    else:
        verifier = _verifier(options)
        batches = (
            verifier.examine([options.folder / name for name in names[start : start + 1024]])
            for start in range(0, len(names), 1024)
        )
        results, acquirer = ([(face.quality, face.problem) for batch in batches for face in batch], verifier.acquirer)
    quality = np.array([np.nan if problem else value for value, problem in results])
    order, best = ranked(quality, encode([name.partition("/")[0] if "/" in name else "" for name in names])[0])
    places = {row: at + 1 for at, row in enumerate(order.tolist()) if best[at] or not options.best}
    listed = [*places, *(row for row, (_, problem) in enumerate(results) if problem)]
    if options.report and len(order):
        sheets = contact_sheets("quality", quality, lambda row: acquirer.face(faces, row).images[acquirer.crops[0]])
        write_page(options.report, Results(f"{len(order):,} faces by quality", {}, [], [sheets]))
    _print_rows(
        [
            {"rank": places.get(row), "file": names[row], "quality": results[row][0], "problem": results[row][1]}
            for row in listed
        ],
        options.json,
    )
