"""`faceuq verify` and `faceuq rank`."""

from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from .._compute.threads import in_threads
from ..errors import FaceuqError, existing_folder
from ..estimators import LearnedQuality
from ..evaluation.faces import contact_sheets, ranked
from ..imaging.acquisition import Acquirer
from ..imaging.folders import ImageFolder
from ..io.columns import Table
from ..io.formats import to_json
from ..io.headers import Schema
from ..io.outputs import check_page
from ..io.printing import printable
from ..io.spreadsheet import to_csv
from ..io.tables import read_table
from ..io.vocabulary import PAIR_FILES
from ..records import Faces, encode, is_acquired
from ..report.case import case_report, describe
from ..report.html import write_page
from ..report.page import Results
from ..verifier.examining import FaceIn, Picture
from ..verifier.verifier import Verifier

_SIDES = ("reference", "probe")


def _check_report(options: Namespace) -> None:
    if options.report:
        check_page(options.report, options.overwrite)


def _verifier(options: Namespace) -> Verifier:
    # Starting a GPU takes longer than embedding a few faces.
    few = options.command == "verify" and not options.pairs
    return Verifier.load(
        options.verifier, detector=options.detector, aligned=options.aligned, device="cpu" if few else None
    )


def _images(folder: Path) -> tuple[list[str], list[Path]]:
    """The names of a folder's images, and their paths."""
    source = ImageFolder.at(existing_folder(folder, "folder"))
    names = source.scan()[0]
    if not names:
        raise FaceuqError(f"{folder} holds no images.")
    return names, [Path(source.path(name)) for name in names]


def _side(path: Path, face: int | None) -> Picture | Sequence[Picture]:
    if not path.is_dir():
        return path if face is None else FaceIn(path, face)
    if face is not None:
        raise FaceuqError(f"A face can be chosen in one image, but {path} is a folder.")
    return _images(path)[1]


def _print_rows(rows: Sequence[dict[str, Any]], as_json: bool) -> None:
    print(to_json(rows) if as_json else to_csv(list(rows[0]), (list(row.values()) for row in rows)), end="")


def verify(options: Namespace) -> None:
    if len(options.images) != (0 if options.pairs else 2) or (options.pairs and options.report):
        raise FaceuqError("Give two images, or --pairs FILE. A --report is of two images.")
    _check_report(options)
    if options.pairs:
        return _verify_table(options)
    sides = list(map(_side, options.images, (options.first_face, options.second_face)))
    verifier = _verifier(options)
    result = verifier.verify(sides[0], sides[1], options.prior)
    if options.report:
        write_page(options.report, case_report(result, verifier.parts))
    print(
        to_json(result.to_dict())
        if options.json
        else "".join(f"{name:<18}{printable(text)}\n" for name, text in describe(result).items()),
        end="",
    )
    return None


def _listed(table: Table, side: str, source: ImageFolder) -> list[Picture]:
    """One side of each pair. The column `<side>_face` may say which face of the image is meant."""
    paths = [source.path(name) for name in table.paths(side).to_pylist()]
    if (column := f"{side}_face") not in table:
        return list(paths)
    numbers = table.numbers(column, optional=True)
    table.check(np.isnan(numbers) | (numbers == numbers.round()), column, "which is not a whole number.")
    return [path if np.isnan(face) else FaceIn(path, int(face)) for path, face in zip(paths, numbers, strict=True)]


def _verify_table(options: Namespace) -> None:
    if options.first_face is not None or options.second_face is not None:
        raise FaceuqError("With --pairs, choose faces in the columns reference_face and probe_face.")
    table = read_table(options.pairs, Schema("pair list", [_SIDES], aliases=PAIR_FILES))
    source = ImageFolder.at(options.root or options.pairs.parent)
    pairs = zip(*(_listed(table, side, source) for side in _SIDES), strict=True)
    names = zip(*(table.paths(side).to_pylist() for side in _SIDES), strict=True)
    rows = []
    for (a, b), result in zip(names, _verifier(options).verify_many(pairs, options.prior), strict=True):
        row = {"reference": a, "probe": b, **result.to_dict()}
        if not options.json:
            del row["qualities"], row["set_score"], row["notes"]
            row |= dict(zip(("reference_quality", "probe_quality"), result.qualities, strict=True))
            row["notes"] = "; ".join(result.notes)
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
    names, paths = _images(options.folder)
    faces = Faces(pa.array(names), ImageFolder.at(options.folder))
    if options.pcnet:
        network = LearnedQuality(options.pcnet)
        acquirer = Acquirer([network.network.preprocessing.crop], options.aligned, options.detector)
        results = _learned_qualities(network, acquirer, faces)
    else:
        verifier = _verifier(options)
        batches = (verifier.examine(paths[start : start + 1024]) for start in range(0, len(paths), 1024))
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
