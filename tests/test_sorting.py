import numpy as np
import pytest
import torch

from faceuq import FaceuqError
from faceuq._compute.kernels import select
from faceuq._compute.sorting import sort, sort_end
from faceuq.metrics.functional.operating_points import ScoreDistributions

COUNT = 1_100_001


@pytest.fixture(params=["distinct", "tied", "ascending", "misleading"])
def values(request):
    values = np.random.default_rng(0).standard_normal(COUNT, np.float32)
    if request.param == "misleading":  # the sampled values are the extreme ones
        values[:: COUNT // 2**14] *= 1000
    return {"tied": values.round(1), "ascending": np.sort(values)}.get(request.param, values)


def test_sorting_leaves_the_input_alone(values):
    given = torch.tensor(values)
    assert np.array_equal(sort(given), np.sort(values))
    assert np.array_equal(given, values)


@pytest.mark.parametrize("count", [1, 300, 400_000, COUNT])
def test_an_end_holds_enough_values_and_all_their_ties(values, count):
    ranked = np.sort(values)
    low, high = (sort_end(torch.tensor(values), count, highest).numpy() for highest in (False, True))
    assert min(len(low), len(high)) >= count
    assert np.array_equal(low, ranked[ranked <= low[-1]])
    assert np.array_equal(high, ranked[ranked >= high[0]])


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 1])
def test_select_is_indexing_by_a_mask(share):
    numbers, mask = torch.arange(400_002), torch.tensor(np.random.default_rng(0).random(200_001) < share)
    for values in (numbers[::2], numbers.view(-1, 2), numbers.view(2, -1).T):
        assert torch.equal(select(values, mask), values[mask])


def test_non_mated_scores_are_sorted_only_as_far_as_is_asked():
    scores = np.random.default_rng(0).standard_normal(200_000, np.float32)
    mated = np.arange(len(scores)) < 1000
    classes = ScoreDistributions(scores, mated)
    classes.require(1e-5)
    with pytest.raises(FaceuqError, match="199,000 non-mated pairs cannot resolve an FMR of 1e-06"):
        classes.require(1e-6)
    assert len(classes.highest_non_mated(0)) == 0
    point = classes.at_fmr(1e-3)
    assert 200 <= len(classes.highest_non_mated(0)) < 2000
    assert classes.at_threshold(torch.tensor(0.0)).fmr == (scores[~mated] >= 0).mean()
    assert np.array_equal(classes.non_mated, np.sort(scores[~mated]))
    assert classes.at_fmr(1e-3) == point
