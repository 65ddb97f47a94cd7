"""Simulations with known truth. People differ, so pairs that share one are not independent."""

import numpy as np
import pytest
import torch
from scipy.stats import norm

from faceuq.metrics import error_rate_interval
from faceuq.metrics.functional.bootstrap import PeopleBootstrap
from faceuq.metrics.functional.reject import fixed_curve
from faceuq.pairs.protocols import make_pairs
from faceuq.report.policy import shortfalls
from faceuq.verifier.policy import ErrorCurves, Policy
from faceuq.verifier.recipe import ErrorLimits

MATED_SD, NON_MATED_SD = np.sqrt(0.6**2 + 2 * 0.4**2 + 0.6**2), np.sqrt(2 * 0.25**2 + 0.4**2 + 0.8**2)


def simulate(seed, people=150):
    """Mated scores are N(4, MATED_SD), and non-mated ones N(0, NON_MATED_SD)."""
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(people), rng.integers(2, 9, people))
    pairs = make_pairs(person, 30, seed)
    who, face = person[pairs.index], rng.normal(size=len(person))
    ease, commonness, couple = rng.normal(size=people), rng.normal(size=people), rng.normal(size=(people, people))
    noise = rng.normal(size=len(who))
    mated = 4 + 0.6 * ease[who[:, 0]] + 0.4 * face[pairs.index].sum(1) + 0.6 * noise
    non_mated = 0.25 * commonness[who].sum(1) + 0.4 * couple[who.min(1), who.max(1)] + 0.8 * noise
    qualities = [(face + spread * rng.normal(size=len(face)))[pairs.index].min(1) for spread in (1, 1)]
    return np.where(pairs.mated, mated, non_mated), pairs.mated, who, qualities


def test_rate_intervals_cover_the_truth_where_independent_pairs_would_not():
    covered = []
    for seed in range(300):
        scores, mated, who, _ = simulate(seed)
        cases = [
            (scores[mated] < 3, who[mated], norm.cdf(3, 4, MATED_SD)),
            (scores[~mated] >= 2.2, who[~mated], norm.sf(2.2, 0, NON_MATED_SD)),
        ]
        intervals = [
            (error_rate_interval(wrong, people), truth) for wrong, known, truth in cases for people in (known, None)
        ]
        covered.append([low <= truth <= high for (low, high), truth in intervals])
    fnmr, naive_fnmr, fmr, naive_fmr = np.mean(covered, axis=0)
    print(f"coverage: FNMR {fnmr:.3f} (naive {naive_fnmr:.3f}), FMR {fmr:.3f} (naive {naive_fmr:.3f})")
    assert 0.92 <= fnmr <= 0.985
    assert 0.92 <= fmr <= 0.985
    assert max(naive_fnmr, naive_fmr) < 0.85


def test_pauc_intervals_cover_the_truth_and_equal_estimators_are_rarely_told_apart():
    def estimates(seed, people):
        scores, mated, who, qualities = simulate(seed, people)
        wrong = torch.tensor(scores[mated] < 3)
        bootstrap = PeopleBootstrap(wrong, torch.tensor(who[mated]), seed)
        return [
            bootstrap.relative_pauc(ranking, fixed_curve(wrong, ranking).relative_pauc())
            for ranking in (torch.tensor(each[mated]) for each in qualities)
        ]

    truth = np.mean([estimate.value for seed in range(1000, 1008) for estimate in estimates(seed, 1500)])
    runs = [estimates(seed, 150) for seed in range(150)]
    coverage = np.mean(
        [estimate.interval().low <= truth <= estimate.interval().high for run in runs for estimate in run]
    )
    false_alarms = np.mean([first.minus(second).p_value() < 0.05 for first, second in runs])
    print(f"coverage: pauc {coverage:.3f}; false alarms of the paired test {false_alarms:.3f}")
    assert 0.91 <= coverage <= 0.985
    assert false_alarms <= 0.09


def test_the_policy_keeps_its_bounds_at_about_the_stated_rate():
    kept = []
    for seed in range(1000):
        scores, mated, who, _ = simulate(seed)
        policy = Policy.within(
            ErrorLimits(0.005, 0.05), ErrorCurves.fit(*map(torch.tensor, (scores - 2.4, mated, who)))
        )
        kept.append(
            [
                norm.sf(policy.accept.threshold + 2.4, 0, NON_MATED_SD) <= 0.005,
                norm.cdf(policy.reject.threshold + 2.4, 4, MATED_SD) <= 0.05,
            ]
        )
    print(f"the policy's bounds held in {np.mean(kept, axis=0)} of the runs")
    assert np.mean(kept, axis=0) == pytest.approx([0.96, 0.96], abs=0.036)


def test_the_policy_says_when_the_data_cannot_support_it():
    scores, mated, who, _ = simulate(0, people=20)
    curves = ErrorCurves.fit(*map(torch.tensor, (scores + 50 * mated, mated, who)))
    policy = Policy.within(ErrorLimits(1e-3, 0.5), curves)
    assert policy.accept.threshold is None
    assert "cannot support" in shortfalls(policy)[0].text
    assert 2 not in policy.decide(torch.tensor([1e9]))
