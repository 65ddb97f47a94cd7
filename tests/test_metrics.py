import json

import numpy as np
import pytest
import torch
from helpers import random_scores
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import log_loss, roc_curve

from faceuq import FaceuqError, metrics
from faceuq.datamodules import Scores
from faceuq.metrics.functional.operating_points import ScoreDistributions

cases = pytest.mark.parametrize(("seed", "decimals"), [(0, None), (1, None), (2, 2), (3, 1)])


def threshold_for(non_mated, fmr):
    return np.nextafter(np.sort(non_mated)[::-1][int(fmr * len(non_mated))], np.inf)


@cases
@pytest.mark.parametrize("fmr", [1e-3, 1e-2, 0.3])
def test_the_operating_point_is_the_best_that_keeps_to_the_target(seed, decimals, fmr):
    scores, mated, _ = random_scores(seed, decimals=decimals)
    fpr, tpr, _ = roc_curve(mated, scores, drop_intermediate=False)
    point = metrics.fnmr_at_fmr(scores, mated, fmr)
    assert point.threshold == threshold_for(scores[~mated], fmr)
    assert point.fmr == pytest.approx(fpr[fpr <= fmr].max())
    assert metrics.tar_at_far(scores, mated, fmr) == pytest.approx(tpr[fpr <= fmr].max())


@cases
def test_det_eer_and_nearest_point_match_scikit_learn(seed, decimals):
    scores, mated, _ = random_scores(seed, decimals=decimals)
    fpr, tpr, _ = roc_curve(mated, scores, drop_intermediate=False)
    curve = metrics.det_curve(scores, mated)
    np.testing.assert_allclose([curve.fmr[::-1], 1 - curve.fnmr[::-1]], [fpr, tpr], atol=1e-12)
    closest = np.abs(fpr - (1 - tpr)).argmin()
    assert metrics.eer(scores, mated) == pytest.approx((fpr[closest] + 1 - tpr[closest]) / 2)
    fpr, tpr = (values[::-1] for values in roc_curve(mated, scores)[:2])
    for target in (1e-3, 3e-3, 1e-2, 0.1):
        assert ScoreDistributions(scores, mated).nearest(target).tar == pytest.approx(
            tpr[np.abs(fpr - target).argmin()]
        )


@cases
def test_long_lists_that_are_sorted_in_part_give_the_same_figures(seed, decimals):
    scores, mated, quality = random_scores(seed, 200_000, decimals)
    classes = ScoreDistributions(scores, mated)
    for fmr in (1e-3, 1e-5 * 3, 0.1):
        threshold = threshold_for(scores[~mated], fmr)
        errors = (scores[~mated] >= threshold).mean(), (scores[mated] < threshold).mean()
        assert classes.at_fmr(fmr) == pytest.approx((threshold, *errors), abs=1e-12)
    assert classes.at_threshold(torch.tensor(0.0)).fmr == (scores[~mated] >= 0).mean()
    curve = metrics.error_vs_reject(scores, mated, quality, 1e-3, "refit")
    for percent in (0, 17, 40):
        kept = quality >= np.sort(quality)[percent * 2000]
        assert curve.error[percent] == (scores[kept & mated] < threshold_for(scores[kept & ~mated], 1e-3)).mean()


def test_the_target_is_read_as_typed():
    assert metrics.fnmr_at_fmr(np.arange(101), np.arange(101) == 100, 0.29).fmr == 0.29


def test_accuracy_uses_the_other_folds_threshold():
    scores, mated, _ = random_scores(0, 600)
    folds, expected = np.arange(600) % 10, []
    for held_out in (folds == fold for fold in range(10)):
        known = np.sort(scores[~held_out])
        best = max((known[1:] + known[:-1]) / 2, key=lambda at, rest=~held_out: ((scores >= at) == mated)[rest].sum())
        expected.append(((scores >= best) == mated)[held_out].mean())
    assert metrics.accuracy(scores, mated, folds) == pytest.approx(np.mean(expected))


def test_the_worked_example():
    curve = metrics.error_vs_reject([0.1, 0.9, 0.2, 0.5, 0.8], [1] * 5, [1, 1, 2, 3, 4], threshold=0.5)
    np.testing.assert_allclose([curve.rejected, curve.error], [[0, 0.4, 0.6, 0.8], [0.4, 1 / 3, 0, 0]])
    assert curve.pauc(0.5) == pytest.approx(0.193333, abs=1e-6)


@cases
def test_fixed_curves_match_a_loop(seed, decimals):
    scores, mated, quality = random_scores(seed, 1500, decimals)
    wrong = (scores >= threshold_for(scores[~mated], 0.01)) != mated
    for curve, chosen in [
        (metrics.error_vs_reject(scores, mated, quality, 0.01), mated),
        (metrics.error_vs_reject(scores, mated, quality, 0.01, error="fmr"), ~mated),
        (metrics.decision_risk(scores, mated, quality, 0.01), mated | ~mated),
    ]:
        levels = np.unique(quality[chosen])
        np.testing.assert_allclose(curve.rejected, [(quality[chosen] < level).mean() for level in levels])
        np.testing.assert_allclose(curve.error, [wrong[chosen & (quality >= level)].mean() for level in levels])


@cases
@pytest.mark.parametrize("false_matches_first", [False, True])
def test_the_refit_curve_matches_a_loop(seed, decimals, false_matches_first):
    scores, mated, quality = random_scores(seed, decimals=decimals)
    quality = np.where(mated, quality, 0.5 - 3 * scores) if false_matches_first else quality
    expected = []
    for percent in range(41):
        kept = quality >= np.sort(quality)[percent * len(quality) // 100]
        expected.append((scores[kept & mated] < threshold_for(scores[kept & ~mated], 0.01)).mean())
    curve = metrics.error_vs_reject(scores, mated, quality, 0.01, "refit")
    np.testing.assert_allclose(curve.error, expected)
    assert curve.convention == "refit"


@pytest.mark.parametrize("threshold", ["fixed", "refit"])
@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
def test_curves_depend_on_neither_order_nor_the_scale_of_quality(threshold, device):
    scores, mated, quality = random_scores(0, decimals=2)
    order = np.random.default_rng(1).permutation(len(scores))
    shuffled = (torch.tensor(values[order], device=device) for values in (scores, mated, np.exp(quality)))
    assert metrics.error_vs_reject(*shuffled, 0.01, threshold).pauc() == pytest.approx(
        metrics.error_vs_reject(scores, mated, quality, 0.01, threshold).pauc()
    )
    assert metrics.error_vs_reject(
        scores, mated, np.ones_like(quality), 0.01, threshold
    ).relative_pauc() == pytest.approx(1)


@cases
def test_calibration_figures_match_scikit_learn(seed, decimals):
    scores, mated, _ = random_scores(seed, decimals=decimals)
    llr, weights = 12 * scores - 1, np.where(mated, 0.5 / mated.sum(), 0.5 / (~mated).sum())
    stated = 1 / (1 + np.exp(-llr))
    best = IsotonicRegression().fit_transform(llr, mated, sample_weight=weights)
    assert metrics.cllr(llr, mated) == pytest.approx(log_loss(mated, stated, sample_weight=weights) / np.log(2))
    assert metrics.min_cllr(llr, mated) == pytest.approx(
        log_loss(mated, best, sample_weight=weights) / np.log(2), abs=1e-6
    )
    assert metrics.ece(llr, mated) == pytest.approx(
        np.abs(np.bincount((stated * 15).astype(int), weights * (stated - mated))).sum()
    )


@pytest.mark.parametrize(
    ("scores", "mated", "message"),
    [
        ([0.1, np.nan], [0, 1], "NaN"),
        ([0.1, 0.2], [1, 1], "both kinds"),
        ([0.1, 0.2], [-1, 1], "0 and 1"),
        ([0.1, 0.2], [0], "shape"),
        ([0.1, 0.2], [0, 1], "cannot resolve"),
    ],
)
def test_bad_input_is_refused(scores, mated, message):
    with pytest.raises(FaceuqError, match=message):
        metrics.fnmr_at_fmr(scores, mated, 1e-3)


def test_dasec_known_answers(real_data):
    data = json.loads((real_data / "protocols/dasec/example_data.json").read_text())
    pairs = data["similarity_scores"]["scores_by_pair_ids"]
    areas = []
    for qualities in data["quality_scores_by_sample_id_per_algorithm"].values():
        quality = [min(qualities[side] for side in pair.split("-")) for pair in pairs]
        curve = metrics.error_vs_reject(list(pairs.values()), [True] * len(pairs), quality, threshold=0.25)
        areas.append(curve.pauc(0.2))
    assert curve.error[0] == pytest.approx(0.3302)
    assert areas == pytest.approx([0.057312606, 0.061119479, 0.059533361, 0.060588387, 0.057535489], abs=1e-9)


@pytest.mark.parametrize(("name", "fmr", "fnmr"), [("dev-1", 31 / 495, 28 / 451), ("dev-2", 23 / 501, 20 / 446)])
def test_bob_known_answers(real_data, name, fmr, fnmr):
    dataset = Scores(real_data / f"protocols/bob_measure/{name}.txt").dataset
    acquired = ~np.isnan(dataset.scores)
    assert ScoreDistributions(dataset.scores[acquired], dataset.pairs.mated[acquired]).equal_error()[
        1:
    ] == pytest.approx((fmr, fnmr))
