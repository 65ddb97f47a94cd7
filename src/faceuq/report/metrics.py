"""An evaluation's results under the keys of `metrics.json`. docs/outputs.md lists them."""

from collections.abc import Mapping
from itertools import combinations
from statistics import mean
from typing import Any

from ..evaluation.calibration import Calibration, PolicyOutcomes
from ..evaluation.counts import Counts
from ..evaluation.error_rates import ErrorRates, RatedPoint
from ..evaluation.groups import GroupRates, Groups
from ..evaluation.rejection import Refit
from ..evaluation.results import Results
from ..evaluation.search import Ranking, Search
from ..metrics.functional.contest import Contest
from .sections.calibration import FIFTH_NAMES

PRIVATE_KEYS = ("groups",)  # which hold the user's own text

Figures = dict[str, Any]


def _by_number(values: Mapping[float, Any]) -> Figures:
    """JSON's keys are text."""
    return {f"{number:g}": value for number, value in values.items()}


def _point(point: RatedPoint) -> Figures:
    return {
        "target_fmr": point.target_fmr,
        "threshold": point.threshold,
        "fmr": point.fmr,
        "fnmr": point.fnmr,
        "tar": point.tar,
        "fmr_interval": point.fmr_interval,
        "fnmr_interval": point.fnmr_interval,
    }


def _error_rates(rates: ErrorRates) -> Figures:
    figures: Figures = {
        "operating_points": [_point(point) for point in rates.points],
        "unresolved_fmr": rates.unresolved,
        "headline": {"fmr": rates.headline.fmr, "fnmr": rates.headline.fnmr},
        "eer": rates.eer,
    }
    if rates.accuracy is not None:
        figures["accuracy"] = rates.accuracy
    return figures


def _counts(counts: Counts) -> Figures:
    return {
        "faces": counts.faces,
        "people": counts.people,
        "mated": counts.mated,
        "non_mated": counts.non_mated,
        "failed": counts.failed,
        "failed_mated": counts.failed_pairs.mated,
        "failed_non_mated": counts.failed_pairs.non_mated,
    }


def _add_contest(figures: Figures, key: str, contest: Contest) -> None:
    tests = {}
    if contest.is_telling:
        for better, worse in combinations(contest.ranked, 2):
            gap = contest.gap(better, worse)
            tests[f"{better} - {worse}"] = {"difference": gap.value, "interval": gap.interval(), "p": gap.p_value()}
    figures[key] = contest.areas
    figures.setdefault("intervals", {})[key] = {name: contest.interval(name) for name in contest.estimates}
    figures.setdefault("paired_tests", {})[key] = tests


def _refit(refit: Refit) -> Figures:
    by_far = {}
    for far, curves in refit.curves.items():
        by_far[far] = {estimator: _by_number(curve.tar) for estimator, curve in curves.items()}
    return _by_number(by_far)


def _calibration(calibration: Calibration) -> Figures:
    return {
        "cllr": calibration.overall.cllr,
        "min_cllr": calibration.overall.min_cllr,
        "ece": calibration.overall.ece,
        "ece_worst_fifth": calibration.worst_ece,
        "ece_by_quality": {FIFTH_NAMES[number]: costs.ece for number, costs in calibration.fifths.items()},
        "fnmr_by_llr": calibration.by_ratio.fnmr,
        "fmr_by_llr": calibration.by_ratio.fmr,
        "prior": calibration.prior,
    }


def _policy(policy: PolicyOutcomes) -> Figures:
    return {
        "false_accept": policy.non_mated.accept,
        "false_reject": policy.mated.reject,
        "false_accept_limit": policy.limits.false_accept,
        "false_reject_limit": policy.limits.false_reject,
        "holds": policy.holds,
        "review": policy.review,
        "review_mated": policy.mated.review,
        "review_non_mated": policy.non_mated.review,
    }


def _group(rates: GroupRates) -> Figures:
    return {
        "mated": rates.fnmr.pairs,
        "fnmr": rates.fnmr.rate,
        "fnmr_interval": rates.fnmr.interval,
        "non_mated": rates.fmr.pairs,
        "fmr": rates.fmr.rate,
        "fmr_interval": rates.fmr.interval,
        "rejected": rates.rejected,
        "review": rates.review,
    }


def _groups(groups: Groups) -> Figures:
    figures = {}
    for attribute, breakdown in groups.attributes.items():
        if breakdown.rates is not None:
            figures[attribute] = {name: _group(rates) for name, rates in breakdown.rates.items()}
    return figures


def _ranking(ranking: Ranking, suffix: str) -> Figures:
    return {
        f"fnir{suffix}": _by_number({fpir: rate.value for fpir, rate in ranking.fnir.items()}),
        f"fnir{suffix}_interval": _by_number({fpir: rate.interval for fpir, rate in ranking.fnir.items()}),
        f"cmc{suffix}": ranking.cmc,
    }


def _search(search: Search) -> Figures:
    figures: Figures = {
        "gallery": round(mean(search.galleries)),
        "galleries": search.galleries,
        "mated": search.mated,
        "non_mated": search.non_mated,
        **_ranking(search.by_score, "_by_score"),
    }
    outcomes = search.verifier
    if outcomes:
        figures |= _ranking(outcomes.ranking, "")
        figures |= {
            "ece": outcomes.reliability.ece,
            "prior": outcomes.prior,
            "policy_fpir": outcomes.fpir.value,
            "policy_fpir_interval": outcomes.fpir.interval,
            "policy_fpir_limit": outcomes.max_fpir,
            "policy_fnir": outcomes.fnir.value,
            "policy_wrong_person": outcomes.wrong_person.value,
            "policy_false_reject": outcomes.false_reject.value,
            "policy_review": outcomes.review,
        }
    if search.rejection:
        _add_contest(figures, "pauc", search.rejection)
    return figures


def figures_of(results: Results) -> Figures:
    """A key is there when its analysis ran."""
    figures = _error_rates(results.error_rates)
    figures["counts"] = _counts(results.counts)
    if results.poolings:
        figures["pooling"] = {name: _by_number(pooling.tar) for name, pooling in results.poolings.items()}
    if results.comparisons:
        figures["comparisons"] = {name: _by_number(each.tar) for name, each in results.comparisons.items()}
    if results.rejection:
        _add_contest(figures, "pauc", results.rejection.contest)
        figures["pauc_area"] = results.rejection.contest.plain_areas
    if results.refit:
        figures["refit_tar"] = _refit(results.refit)
        at_headline = results.refit.curves[results.fmr]
        figures["refit_pauc"] = {name: curve.pauc for name, curve in at_headline.items()}
        figures["refit_pauc_area"] = {name: curve.area for name, curve in at_headline.items()}
        figures["pauc_limit"] = results.settings.pauc_limit
    if results.seconds:
        figures["seconds_per_face"] = results.seconds
    if results.confidences:
        _add_contest(figures, "decision_risk", results.confidences.contest)
    if results.alphas:
        figures["alpha_sweep"] = _by_number({alpha: trial.risk for alpha, trial in results.alphas.items()})
    if results.calibration:
        figures["calibration"] = _calibration(results.calibration)
    if results.policy:
        figures["policy"] = _policy(results.policy)
    if results.search:
        figures["search"] = _search(results.search)
    if results.groups:
        figures["groups"] = _groups(results.groups)
    return figures
