"""Error, reject and review rates for each group that the data names."""

from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from .. import limits
from ..arrays import Array
from ..confidence.judgement import Action
from ..kernels import count, select
from ..metrics.intervals import rate_interval
from ..metrics.reject import LIMIT
from ..records import encode
from ..sorting import at_ranks
from .results import Finding, Section, Table, label
from .study import Study

_MOST_NUMBERS = 12  # an attribute with more distinct numbers is cut into quarters


def _groups(values: pa.Array) -> tuple[Array, list[str]]:
    codes, distinct = encode(values)
    names = ["unknown" if name.lower() in ("", "nan") else name for name in distinct.to_pylist()]
    try:
        numbers = np.array([np.nan if name == "unknown" else float(name) for name in names])[codes]
    except ValueError:
        return codes, names
    if len(names) <= _MOST_NUMBERS:
        return codes, names
    edges = np.unique(np.nanquantile(numbers, np.linspace(0, 1, 5), method="lower"))
    quarter = np.where(np.isnan(numbers), len(edges) - 1, np.searchsorted(edges[1:-1], numbers, side="right"))
    return quarter.astype(np.int32), [*(f"{low:g} to {high:g}" for low, high in pairwise(edges)), "unknown"]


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
    known = {
        name: figures[f"{rate}_interval"]
        for name, figures in groups.items()
        if figures[f"{rate}_interval"] and name not in ("unknown", "mixed")
    }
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
    if not pairs.sides.attributes:
        return None
    section = Section(
        "Groups",
        f"At the common threshold for FMR {study.fmr:g}. A pair whose two sides are in different groups is 'mixed'. ",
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
    for number, (attribute, values) in enumerate(pairs.sides.attributes.items()):
        codes, names = _groups(values)
        if len(names) > limits.GROUPS:
            section.text += (
                f"{attribute} has {len(names):,} values, more than the limit of {limits.GROUPS}, and is left out. "
            )
            continue
        first, second = pairs.per_side(codes.astype(np.int8))
        group, names = torch.where(first == second, first, len(names)), [*names, "mixed"]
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
        section.findings += _gap(attribute, found, "fnmr") + _gap(attribute, found, "fmr")
    return section
