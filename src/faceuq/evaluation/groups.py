"""Error, reject and review rates for each group that the data names."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from .. import limits
from .._compute.arrays import as_tensor
from .._compute.kernels import count, select
from .._compute.sorting import at_ranks
from ..io.lines import NUMBER
from ..metrics.functional.intervals import rate_interval
from ..metrics.functional.reject import LIMIT
from ..pairs.judgement import Action
from ..pairs.people import number_ids
from ..records import Array
from ..report.page import Finding, Section, Table, label
from .study import Study

_MOST_NUMBERS = 12  # an attribute with more distinct numbers is cut into quarters
_NO_VALUE = ("", "nan")
_BUILT_IN = {"unknown": "(no value)", "mixed": "(two groups)"}


class _Groups(NamedTuple):
    """`codes` are positions in `names`, or one past them for no value."""

    codes: Array
    names: list[str]


def _quarters(numbers: Array) -> _Groups:
    edges = np.unique(np.nanquantile(numbers, np.linspace(0, 1, 5), method="lower"))
    names = [f"{low:g} to {high:g}" for low, high in pairwise(edges)] or [f"{edges[0]:g}"]
    return _Groups(np.where(np.isnan(numbers), len(names), np.searchsorted(edges[1:-1], numbers, side="right")), names)


def _groups(values: pa.Array) -> _Groups:
    """Spellings that differ only in letter case are one group, named as it first appears."""
    spelling, spellings = number_ids(values)
    position: dict[str, int] = {}
    names: list[str] = []
    for name in spellings.to_pylist():
        if name.casefold() not in _NO_VALUE and name.casefold() not in position:
            position[name.casefold()] = len(names)
            names.append(name)
    codes = np.array([position.get(name.casefold(), len(names)) for name in spellings.to_pylist()])[spelling]
    numbers = [name.replace(",", ".") if NUMBER.fullmatch(name) else "nan" for name in names]
    words = numbers.count("nan")  # such as `unknown`, among ages
    if words <= 1 and len(numbers) - words > _MOST_NUMBERS:
        return _quarters(np.array([*numbers, "nan"], float)[codes])
    return _Groups(codes, names)


def _built_in_rows(names: list[str]) -> list[str]:
    """The names for no value and for a pair of two groups, which must not be those of real groups."""
    taken = {name.casefold() for name in names}
    return [fallback if usual in taken else usual for usual, fallback in _BUILT_IN.items()]


def _of_pairs(study: Study) -> Iterator[tuple[str, list[str], Tensor | None]]:
    """Each attribute, its groups, and for each pair a position in those or in the built-in rows after them."""
    pairs = study.pairs
    for attribute, values in (pairs.sides.attributes | pairs.groups).items():
        codes, names = _groups(values)
        if len(names) > limits.GROUPS:
            yield attribute, names, None
        elif attribute in pairs.groups:
            yield attribute, names, as_tensor(codes.astype(np.int8), pairs.scores.device)
        else:
            first, second = pairs.per_side(codes.astype(np.int8))
            yield attribute, names, torch.where(first == second, first, len(names) + 1)


def _rates(study: Study, members: Tensor, poor: Tensor | None) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    for kind, rate, chosen in (
        ("mated", "fnmr", members & study.pairs.mated),
        ("non_mated", "fmr", members & ~study.pairs.mated),
    ):
        wrong = select(study.wrong, chosen)
        interval = rate_interval(wrong, study.shared(chosen)) if len(wrong) else None
        figures |= {
            kind: len(wrong),
            rate: count(wrong) / len(wrong) if len(wrong) else None,
            f"{rate}_interval": interval,
        }
    judgement = study.pairs.judgement
    for name, outcome in (("rejected", poor), ("review", judgement and judgement.action == Action.REVIEW)):
        figures[name] = None if outcome is None else count(outcome & members) / count(members)
    return figures


def _gap(attribute: str, groups: dict[str, dict[str, Any]], rate: str) -> list[Finding]:
    known = {name: figures[f"{rate}_interval"] for name, figures in groups.items() if figures[f"{rate}_interval"]}
    best, worst = (
        min(known, key=lambda name: known[name].high, default=""),
        max(known, key=lambda name: known[name].low, default=""),
    )
    if not known or known[worst].low <= known[best].high:
        return []
    return [
        Finding(
            "bad",
            f"{rate.upper()} differs by {attribute}: {groups[worst][rate]:.2%} for {worst}, and"
            f" {groups[best][rate]:.2%} for {best}.",
        )
    ]


def groups(study: Study) -> Section | None:
    pairs = study.pairs
    if not pairs.sides.attributes and not pairs.groups:
        return None
    section = Section(
        "Groups",
        f"At the common threshold for FMR {study.fmr:g}. Pairs across two groups, or with none, stand apart. ",
        private=True,
    )
    poor = None
    if pairs.estimators:
        name = (
            pairs.judgement.quality
            if pairs.judgement and pairs.judgement.quality in pairs.estimators
            else pairs.estimators[-1]
        )
        poor = (quality := pairs.quality(name)) < at_ranks(quality, torch.tensor([int(LIMIT * len(quality))]))
        section.text += (
            f"'Rejected' is the group's share that falls in the worst {LIMIT:.0%} of all pairs by {label(name)}. "
        )
    results = section.metrics["groups"] = {}
    for number, (attribute, real, group) in enumerate(_of_pairs(study)):
        if group is None:
            section.text += (
                f"{attribute} has {len(real):,} values, more than the limit of {limits.GROUPS}, and is left out. "
            )
            continue
        names = [*real, *_built_in_rows(real)]
        found = {
            names[at]: _rates(study, members, poor) for at in np.argsort(names) if (members := group == int(at)).any()
        }
        results[attribute] = found
        header = (
            attribute,
            "Mated",
            "FNMR",
            "FNMR, 95% interval",
            "Non-mated",
            "FMR",
            "FMR, 95% interval",
            "Rejected",
            "Review",
        )
        rows = [[name, *figures.values()] for name, figures in found.items()]
        section.tables.append(
            Table(f"groups_{number}", f"By {attribute}", header, ("", ",d", "%", "%", ",d", "%", "%", "%", "%"), rows)
        )
        compared = {name: figures for name, figures in found.items() if name in real}
        section.findings += _gap(attribute, compared, "fnmr") + _gap(attribute, compared, "fmr")
    return section
