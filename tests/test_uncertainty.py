import numpy as np
import pytest
import torch
import torch.nn.functional as F

import faceuq
from faceuq.confidence.huber import propagated_confidence
from faceuq.estimators import Observation, Observer, SerFiq
from faceuq.estimators.covariance import correlated_uncertainty
from faceuq.estimators.dropout import Dropout
from faceuq.estimators.last_layer import LastLayer
from faceuq.imaging.crops import Crop
from faceuq.networks.preprocessing import Preprocessing
from faceuq.networks.recognizer import Blueprint, Recognizer


def layer(channels=512, run=1):
    torch.manual_seed(0)
    return torch.randn(6, channels * run).relu(), torch.randn(256, channels * run) / 16, 0.1 * torch.randn(256)


def sampled(features, weight, bias, p, run, passes=4000):
    """With PyTorch's own dropout."""
    copies = features.unflatten(1, (-1, run)).expand(passes, -1, -1, -1)
    return F.normalize(
        F.linear(F.dropout1d(copies.flatten(0, 1), p).view(passes, len(features), -1), weight, bias), dim=2
    )


@pytest.mark.parametrize(("p", "run"), [(0.1, 1), (0.4, 1), (0.4, 4)])
def test_the_closed_form_is_within_one_and_a_half_percent_of_sampling(p, run):
    features, weight, bias = layer(run=run)
    closed = faceuq.dropout_std(features.numpy(), weight.numpy(), bias.numpy(), p, channels=512 if run > 1 else None)
    ratio = closed / sampled(features, weight, bias, p, run).std(0).numpy()
    assert abs(ratio.mean() - 1) < 0.015
    assert np.abs(ratio - 1).max() < 0.08


@pytest.mark.parametrize(("p", "run"), [(0.1, 1), (0.4, 1), (0.4, 2)])
def test_full_covariance_matches_the_spread_of_sampled_scores_from_low_to_high(p, run):
    features, weight, bias = layer(run=run)
    features[1], features[3] = features[0] + 0.3 * features[1], features[2] + 2 * features[3]
    pairs = torch.tensor([[0, 1], [2, 3], [4, 5]])
    samples = sampled(features, weight, bias, p, run)
    units = F.normalize(F.linear(features, weight, bias))
    sides = [(samples[:, pairs[:, side]] * units[pairs[:, 1 - side]]).sum(2).var(0) for side in (0, 1)]
    closed = correlated_uncertainty(LastLayer(weight, bias, p, run), features, pairs)
    np.testing.assert_allclose(closed, sum(sides).sqrt(), rtol=0.08)


def test_propagated_confidence_follows_the_derivative_of_the_decision():
    scores, uncertainty = torch.linspace(-0.2, 0.9, 12, requires_grad=True), torch.rand(12) / 20
    (slope,) = torch.autograd.grad(torch.sigmoid(5 * (scores - 0.3)).sum(), scores)
    torch.testing.assert_close(propagated_confidence(scores.detach(), uncertainty, 0.3, 5), 1 - slope * uncertainty)


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    recognizer = Recognizer(Blueprint("timm", "resnet10t", Preprocessing(Crop(size=32)), 512, dropout_rate=0.3))
    images = torch.randint(256, (7, 32, 32, 3), dtype=torch.uint8)
    for _ in range(30):
        recognizer(images)  # gives the batch norms statistics of their own
    return recognizer, images


@pytest.mark.parametrize("kind", ["element", "channel"])
@pytest.mark.parametrize("mode", ["closed_form", "last_layer", "network"])
def test_a_faces_result_depends_on_neither_batch_nor_order(network, mode, kind):
    recognizer, images = network
    observer = Observer(recognizer.train(), Dropout(mode, kind=kind, passes=5))
    together = Observation(observer, {recognizer.crop: images})
    apart = Observation(observer, {recognizer.crop: images[[5, 2]]})
    torch.testing.assert_close(apart.std, together.std[[5, 2]], atol=1e-5, rtol=1e-3)
    torch.testing.assert_close(together.embeddings, recognizer.eval()(images), atol=1e-4, rtol=1e-3)
    assert (together.std > 0).all()


@pytest.mark.parametrize("mirror", [False, True])
def test_the_modes_agree_and_sampling_the_network_adds_spread(network, mirror):
    recognizer, images = network
    closed, last, whole = (
        Observation(
            Observer(recognizer, Dropout(mode, passes=passes, stage_rate=0.2), mirror), {recognizer.crop: images}
        )
        for mode, passes in (("closed_form", 2), ("last_layer", 600), ("network", 15))
    )
    assert float((closed.std / last.std).mean()) == pytest.approx(1, abs=0.015)
    torch.testing.assert_close(SerFiq()(closed), SerFiq()(last), atol=0.005, rtol=0)
    assert whole.std.mean() > closed.std.mean()
    torch.testing.assert_close(
        closed.embeddings, recognizer.eval()(images) + mirror * recognizer(images.flip(2)), atol=1e-4, rtol=1e-3
    )


def test_a_rate_of_zero_is_an_error():
    with pytest.raises(faceuq.FaceuqError, match="between 0 and 1"):
        faceuq.dropout_std(*layer(), 0.0)
