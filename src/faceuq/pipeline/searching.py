"""Running a protocol's searches, a slab of probes at a time, so that only their outcomes are kept."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .._compute.arrays import as_tensor
from .._compute.kernels import inner_products
from .._compute.precision import precision
from ..errors import FaceuqError
from ..pairs.judgement import Action
from ..pairs.searches import JudgedSearches, Ranked, SearchTable, own_places
from ..pairs.table import PairTable
from ..records import Array, DataSet, Measurements, present
from ..verifier.fused_rows import as_fused, is_doubted
from ..verifier.model import FaceModel
from ..verifier.search import SearchPolicy, search_ratios
from ..verifier.search_result import why_unsupported

_SLAB = 2**21  # comparisons


class _Search(NamedTuple):
    gallery: Array
    probes: Array
    own: Tensor  # the place of each probe's person in the gallery, or -1

    def slabs(self) -> list[slice]:
        step = max(1, _SLAB // len(self.gallery))
        return [slice(start, start + step) for start in range(0, len(self.probes), step)]


def _by_score(search: _Search, units: Tensor) -> Ranked:
    enrolled = units[search.gallery]
    parts = []
    for slab in search.slabs():
        with precision(units.device):
            scores = inner_products(units[search.probes[slab]], enrolled)
        parts.append(Ranked.of(scores.cpu(), search.own[slab]))
    return Ranked.joined(parts)


def _judged(search: _Search, model: FaceModel, measured: Measurements, max_fpir: float) -> JudgedSearches:
    """As `Gallery.search` decides. A face that it would not take is no evidence either way."""
    policy = SearchPolicy.of(model, len(search.gallery), max_fpir)
    prior = float((search.own >= 0).double().mean())
    enrolled = torch.arange(policy.size)
    parts, actions = [], []
    for slab in search.slabs():
        rows = measured.take(np.concatenate([search.gallery, search.probes[slab]]))
        probes = torch.arange(policy.size, len(rows))
        _, llr = search_ratios(model, as_fused(rows), probes, enrolled.expand(len(probes), -1))
        doubted = is_doubted(model, rows)
        weighed = policy.weigh(llr.masked_fill(doubted[probes, None] | doubted[enrolled], 0), prior)
        parts.append(Ranked.of(weighed.log_odds, search.own[slab]))
        actions.append(weighed.action.masked_fill(doubted[probes], Action.REVIEW))
    unsupported = why_unsupported(policy) if policy.accept is None else None
    return JudgedSearches(Ranked.joined(parts), torch.cat(actions), prior, max_fpir, unsupported)


def _acquired_sides(dataset: DataSet, measured: Measurements) -> Array:
    """A set is acquired if any of its faces is."""
    sets = dataset.templates
    if sets is None:
        return measured.acquired
    return np.bincount(sets.template, measured.acquired[sets.face], len(sets.names)) > 0


def with_searches(
    pairs: PairTable,
    dataset: DataSet,
    measured: Measurements,
    verifier: tuple[FaceModel, Measurements] | None,
    max_fpir: float,
) -> PairTable:
    """With a table for each of the protocol's galleries. A `verifier` comes with its rows for the pairs' sides."""
    searches = dataset.searches
    if searches is None:
        return pairs
    units = pairs.set_units
    if units is None:
        units = F.normalize(as_tensor(present(measured.embeddings), pairs.index.device))
    acquired = _acquired_sides(dataset, measured)
    photo = None if dataset.templates else measured.photo

    tables, notes = [], list(pairs.notes)
    for listed in searches.galleries:
        gallery = listed[acquired[listed]]
        is_usable = acquired[searches.probes]
        if photo is not None:
            is_usable &= ~np.isin(photo[searches.probes], photo[gallery])
        probes = searches.probes[is_usable]
        if len(gallery) < len(listed) or not is_usable.all():
            notes.append(
                f"{len(listed) - len(gallery):,} people could not be enrolled, and {(~is_usable).sum():,} searches were"
                " left out, whose probe failed or is an enrolled photograph."
            )
        search = _Search(gallery, probes, as_tensor(own_places(gallery, probes, present(pairs.sides.person))))
        if (search.own >= 0).all() or (search.own < 0).all():
            raise FaceuqError("A search protocol needs probes of people who are enrolled, and of people who are not.")
        judged = None if verifier is None else _judged(search, *verifier, max_fpir)
        tables.append(SearchTable(len(gallery), probes, _by_score(search, units), judged))
    return replace(pairs, searches=tables, notes=tuple(notes))
