"""`faceuq verify`."""

from argparse import Namespace
from typing import Any

import numpy as np

from ..errors import FaceuqError
from ..imaging.folders import ImageFolder
from ..imaging.pictures import FaceIn, Picture
from ..io.columns import Table
from ..io.formats import to_json
from ..io.headers import Schema
from ..io.outputs import check_page
from ..io.tables import read_table
from ..io.vocabulary import PAIR_FILES
from ..report.case import case_report, describe
from ..report.html import write_page
from ..verifier.verification import Verification
from .photographs import load_verifier, one_person, print_lines, print_rows

_SIDES = ("reference", "probe")


def run(options: Namespace) -> None:
    """Verify two images or folders, or each pair of a list."""
    if options.pairs and not options.images and not options.report:
        _verify_list(options)
    elif not options.pairs and len(options.images) == 2:
        _verify_two(options)
    else:
        raise FaceuqError("Give two images, or --pairs FILE. A --report is of two images.")


def _verify_two(options: Namespace) -> None:
    if options.report:
        check_page(options.report, options.overwrite)
    first = one_person(options.images[0], options.first_face)
    second = one_person(options.images[1], options.second_face)
    # Starting a GPU takes longer than embedding a few faces.
    verifier = load_verifier(options, device="cpu")
    result = verifier.verify(first, second, options.prior)
    if options.report:
        write_page(options.report, case_report(result, verifier.model))
    if options.json:
        print(to_json(result.to_dict()), end="")
    else:
        print_lines(describe(result))


def _listed(table: Table, side: str, source: ImageFolder) -> list[Picture]:
    """One side of each pair. The column `<side>_face` may say which face of the image is meant."""
    paths = [source.path(name) for name in table.paths(side).to_pylist()]
    column = f"{side}_face"
    if column not in table:
        return list(paths)
    numbers = table.numbers(column, optional=True)
    table.check(np.isnan(numbers) | (numbers == numbers.round()), column, "which is not a whole number.")
    return [path if np.isnan(face) else FaceIn(path, int(face)) for path, face in zip(paths, numbers, strict=True)]


def _flat(result: Verification) -> dict[str, Any]:
    """With one value for each column of a CSV file."""
    row = result.to_dict()
    del (
        row["qualities"],
        row["set_score"],
        row["notes"],
        row["likelihood_ratio_interval"],
        row["likelihood_ratio_bounds"],
    )
    row["reference_quality"], row["probe_quality"] = result.qualities
    row["notes"] = "; ".join(result.notes)
    row["likelihood_ratio_low"], row["likelihood_ratio_high"] = result.likelihood_ratio_interval or (None, None)
    row["at_least"] = result.likelihood_ratio in result.likelihood_ratio_bounds
    return row


def _verify_list(options: Namespace) -> None:
    if options.first_face is not None or options.second_face is not None:
        raise FaceuqError("With --pairs, choose faces in the columns reference_face and probe_face.")
    table = read_table(options.pairs, Schema("pair list", [_SIDES], aliases=PAIR_FILES))
    source = ImageFolder.at(options.root or options.pairs.parent)
    pairs = zip(_listed(table, "reference", source), _listed(table, "probe", source), strict=True)
    verifier = load_verifier(options)
    results = verifier.verify_many(pairs, options.prior)

    references, probes = table.paths("reference").to_pylist(), table.paths("probe").to_pylist()
    rows = []
    for reference, probe, result in zip(references, probes, results, strict=True):
        figures = result.to_dict() if options.json else _flat(result)
        rows.append({"reference": reference, "probe": probe, **figures})
    print_rows(rows, options.json)
