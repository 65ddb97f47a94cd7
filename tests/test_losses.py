import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from faceuq.estimators.teachers import References
from faceuq.networks.losses import likeness_to_strangers, loser_takes_all, mated_pairs, set_loss


def test_loser_takes_all_is_the_papers_loss_over_a_batchs_mated_pairs():
    person, photo = torch.tensor([0, 0, 0, 1, 1, 2]), torch.tensor([10, 11, 11, 12, 13, 14])
    pairs = mated_pairs(person, photo)
    assert pairs.tolist() == [[0, 1], [0, 2], [3, 4]]
    confidence, scores = torch.rand(6), torch.rand(3)
    first, second = confidence[pairs.T]
    printed = (first < second) * (first - scores) ** 2 + (second < first) * (second - scores) ** 2
    torch.testing.assert_close(loser_takes_all(confidence, pairs, scores), printed.mean())


def test_tied_outputs_still_have_a_gradient():
    confidence = torch.full((2,), 0.5, requires_grad=True)
    loser_takes_all(confidence, torch.tensor([[0, 1]]), torch.tensor([0.9])).backward()
    assert (confidence.grad < 0).all()


def test_likeness_is_to_the_nearest_strangers_of_the_same_teacher():
    torch.manual_seed(0)
    scores, person = torch.rand(7, 7), torch.tensor([0, 0, 1, 1, 2, 3, 3])
    teacher = torch.tensor([0, 0, 0, 0, 0, 1, 1])  # the last person has no stranger
    nearest = torch.stack([scores[at, :5][person[:5] != person[at]].sort().values[-2:].mean() for at in range(5)])
    expected = torch.cat([nearest - nearest.mean(), torch.zeros(2)])
    torch.testing.assert_close(likeness_to_strangers(scores, person, teacher, 2), expected)


def test_set_loss_lowers_the_weight_of_a_face_that_misleads():
    units = torch.eye(8)[[0, 0, 1, 0, 1, 1, 1, 1]]  # person 0's third face looks like person 1
    weights = torch.full((8,), 0.5, requires_grad=True)
    set_loss(weights, units, torch.arange(8) // 4, torch.zeros(8), 4).backward()
    assert weights.grad.argmax() == 2


@pytest.mark.parametrize("seed", range(3))
def test_the_reference_is_the_image_closest_to_its_persons_others(seed):
    embeddings, person = np.random.default_rng(seed).normal(size=(12, 8)).astype(np.float32), np.arange(12) % 3
    references, units = References.blank(3, 8), F.normalize(torch.tensor(embeddings))
    references.choose(embeddings, person, np.arange(12))
    totals = {
        row: sum(units[row] @ units[other] for other in range(who, 12, 3))
        for who, row in ((row % 3, row) for row in range(12))
    }
    assert references.photo.tolist() == [
        max(itertools.islice(totals, who, None, 3), key=totals.get) for who in range(3)
    ]
