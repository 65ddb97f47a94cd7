"""The errors of a search protocol. With several galleries, each rate is the mean of theirs, as NIST gives it."""

from dataclasses import dataclass
from statistics import mean
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._compute.arrays import as_tensor
from ..metrics.functional.calibration import Reliability
from ..metrics.functional.contest import Contest, compare_rankings, extent_for
from ..metrics.functional.intervals import Interval, SharedPeople, interval_around
from ..metrics.functional.operating_points import allowed_false_matches
from ..metrics.functional.reject import oracle_risk
from ..metrics.functional.search import missed
from ..metrics.search import CMC, CandidateECE, FNIRAtFPIR
from ..pairs.judgement import Action
from ..pairs.searches import Ranked, SearchTable
from ..records import present
from .study import Study

RANKS = 20

_LEVEL = 0.95


class Rate(NamedTuple):
    """With a 95 % interval that resamples the probes' people."""

    value: float
    interval: Interval


@dataclass(frozen=True)
class Ranking:
    """How well one order of the candidates does."""

    fnir: dict[float, Rate]  # by target FPIR
    cmc: list[float]


@dataclass(frozen=True)
class SearchOutcomes:
    """What a verifier's probabilities and policy come to."""

    ranking: Ranking
    reliability: Reliability  # of the top candidate's probability
    prior: float
    max_fpir: float
    fpir: Rate
    fnir: Rate  # of mated searches that do not accept their own person
    wrong_person: Rate  # of mated searches that accept another
    false_reject: Rate
    review: float
    unsupported: str | None


@dataclass(frozen=True)
class Search:
    """All figures of the searches."""

    galleries: list[int]  # their sizes
    mated: int
    non_mated: int
    fpir: float | None  # the headline target; None if there are too few non-mated searches for any
    by_score: Ranking
    verifier: SearchOutcomes | None
    rejection: Contest | None  # of probes by their quality, at the headline target


class _Tally:
    """Rates over the mated or the non-mated searches of every gallery."""

    def __init__(self, tables: list[SearchTable], person: Tensor) -> None:
        self.is_mated = [table.by_score.rank > 0 for table in tables]
        self._people = torch.cat([person[table.probes] for table in tables])[:, None].expand(-1, 2)

    def people(self, mated: bool) -> Tensor:
        return self._people[torch.cat(self.is_mated) == mated]

    def rate(self, wrong: list[Tensor], mated: bool) -> Rate:
        """`wrong` has, for each gallery, a value for each of its searches of this kind."""
        value = mean(float(each.double().mean()) for each in wrong)
        shared = SharedPeople(self.people(mated))
        searches = shared.effective_pairs(torch.cat(wrong))
        return Rate(value, interval_around(value, searches, shared.effective_people, _LEVEL))

    def share(self, marked: list[Tensor], mated: bool) -> Rate:
        """`marked` has, for each gallery, a value for each of all its searches."""
        return self.rate([each[kind == mated] for each, kind in zip(marked, self.is_mated, strict=True)], mated)


def _misses(rankings: list[Ranked], fpir: float) -> list[Tensor]:
    return [missed(*each, FNIRAtFPIR(fpir).result_for(*each).threshold) for each in rankings]


def _ranking(rankings: list[Ranked], targets: list[float], tally: _Tally) -> Ranking:
    curves = torch.stack([CMC(RANKS).result_for(each.rank) for each in rankings])
    return Ranking({fpir: tally.rate(_misses(rankings, fpir), mated=True) for fpir in targets}, curves.mean(0).tolist())


def _outcomes(tables: list[SearchTable], targets: list[float], tally: _Tally) -> SearchOutcomes:
    judged = [present(table.judged) for table in tables]
    everything = Ranked.joined([each.ranked for each in judged])
    accepts = [each.action == Action.ACCEPT for each in judged]
    finds = [accepted & (each.ranked.rank == 1) for accepted, each in zip(accepts, judged, strict=True)]
    return SearchOutcomes(
        ranking=_ranking([each.ranked for each in judged], targets, tally),
        reliability=CandidateECE().result_for(everything.top.sigmoid(), everything.rank),
        prior=mean(each.prior for each in judged),
        max_fpir=judged[0].max_fpir,
        fpir=tally.share(accepts, mated=False),
        fnir=tally.share([~found for found in finds], mated=True),
        wrong_person=tally.share(
            [accepted & ~found for accepted, found in zip(accepts, finds, strict=True)], mated=True
        ),
        false_reject=tally.share([each.action == Action.REJECT for each in judged], mated=True),
        review=mean(float((each.action == Action.REVIEW).double().mean()) for each in judged),
        unsupported=next((each.unsupported for each in judged if each.unsupported), None),
    )


def _rejection(study: Study, fpir: float, tally: _Tally) -> Contest | None:
    """The errors are the verifier's, if there is one."""
    tables = study.pairs.searches
    wrong = torch.cat(_misses([table.judged.ranked if table.judged else table.by_score for table in tables], fpir))
    probes = np.concatenate([table.probes for table in tables])[torch.cat(tally.is_mated).numpy()]
    qualities = {}
    for name, values in study.pairs.sides.qualities.items():
        qualities[name] = as_tensor(np.nan_to_num(values[probes], nan=-np.inf))
    if not qualities or not wrong.any():
        return None
    limit = study.settings.pauc_limit
    oracle = oracle_risk(int(wrong.sum()), len(wrong), extent_for(limit))
    return compare_rankings(wrong, qualities, oracle, tally.people(mated=True), study.settings.seed, limit)


def analyse_search(study: Study) -> Search | None:
    """None unless the protocol has searches."""
    tables, settings = study.pairs.searches, study.settings
    if not tables:
        return None
    tally = _Tally(tables, as_tensor(present(study.pairs.sides.person)))
    fewest = min(int((~is_mated).sum()) for is_mated in tally.is_mated)
    targets = [fpir for fpir in sorted({settings.fpir, *settings.fpirs}) if allowed_false_matches(fpir, fewest)]
    headline = next((fpir for fpir in targets if fpir >= settings.fpir), None)
    return Search(
        galleries=[table.size for table in tables],
        mated=len(tally.people(mated=True)),
        non_mated=len(tally.people(mated=False)),
        fpir=headline,
        by_score=_ranking([table.by_score for table in tables], targets, tally),
        verifier=_outcomes(tables, targets, tally) if tables[0].judged else None,
        rejection=None if headline is None else _rejection(study, headline, tally),
    )
