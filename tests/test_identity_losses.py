"""Each loss against its paper's formula, written out face by face."""

import math

import pytest
import torch
import torch.nn.functional as F

from faceuq import FaceuqError
from faceuq.networks.identity_losses import identity_loss

SCALE = 12
PERSON = torch.tensor([0, 0, 0, 1, 1, 2, 3, 3])


def batch(name, seed, margin=None):
    torch.manual_seed(seed)
    lengths = torch.empty(len(PERSON), 1).uniform_(15, 100)
    embeddings = F.normalize(torch.randn(len(PERSON), 32)) * lengths
    return identity_loss(name, 32, 5, SCALE, margin).double(), embeddings.double()


def cross_entropy(loss, embeddings, own_term):
    total = 0
    for embedding, who in zip(embeddings, PERSON.tolist(), strict=True):
        cosines = [float(F.cosine_similarity(embedding, centre, dim=0)) for centre in loss.centres.detach()]
        own = math.exp(SCALE * own_term(math.acos(cosines.pop(who)), float(embedding.norm())))
        total -= math.log(own / (own + sum(math.exp(SCALE * cosine) for cosine in cosines)))
    return total / len(PERSON)


def value(loss, embeddings):
    return pytest.approx(loss(embeddings, PERSON).item(), rel=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_arcface(seed):
    loss, embeddings = batch("arcface", seed)
    assert cross_entropy(loss, embeddings, lambda angle, _: math.cos(angle + 0.5)) == value(loss, embeddings)


@pytest.mark.parametrize(("given", "margin"), [(None, 0.35), (0.1, 0.1)])
def test_cosface(given, margin):
    loss, embeddings = batch("cosface", 0, given)
    assert cross_entropy(loss, embeddings, lambda angle, _: math.cos(angle) - margin) == value(loss, embeddings)


@pytest.mark.parametrize("seed", range(3))
def test_magface(seed):
    loss, embeddings = batch("magface", seed)
    softmax = cross_entropy(
        loss, embeddings, lambda angle, a: math.cos(angle + (0.8 - 0.4) / (110 - 10) * (a - 10) + 0.4)
    )
    regulariser = sum(1 / a + a / 110**2 for a in embeddings.norm(dim=1).tolist()) / len(PERSON)
    assert softmax + 35 * regulariser == value(loss, embeddings)


def test_adaface_with_its_running_statistics():
    loss, first = batch("adaface", 0)
    second = 0.7 * batch("adaface", 1)[1]
    mean, std = float(first.norm(dim=1).mean()), float(first.norm(dim=1).std())

    def own_term(angle, norm):
        quality = max(-1, min(1, (norm - mean) / (std / 0.33)))
        return math.cos(angle - 0.4 * quality) - (0.4 * quality + 0.4)

    assert cross_entropy(loss, first, own_term) == value(loss, first)
    mean = 0.99 * mean + 0.01 * float(second.norm(dim=1).mean())
    std = 0.99 * std + 0.01 * float(second.norm(dim=1).std())
    assert cross_entropy(loss, second, own_term) == value(loss, second)


@pytest.mark.parametrize(("name", "moves_length"), [("magface", True), ("adaface", False), ("arcface", False)])
def test_only_magface_trains_the_length(name, moves_length):
    loss, embeddings = batch(name, 0)
    loss(embeddings.requires_grad_(), PERSON).backward()
    along = (embeddings.grad * embeddings).sum(1).abs().max()
    assert (along > 1e-9) == moves_length


def test_the_contrastive_loss_leaves_out_a_face_without_a_mate():
    loss, embeddings = batch("contrastive", 0)
    units = F.normalize(embeddings)
    terms = []
    for at, who in enumerate(PERSON):
        others = [other for other in range(len(PERSON)) if other != at]
        total = sum(math.exp(SCALE * units[at] @ units[other]) for other in others)
        own = [-math.log(math.exp(SCALE * units[at] @ units[each]) / total) for each in others if PERSON[each] == who]
        if own:
            terms.append(sum(own) / len(own))
    assert len(terms) == 7
    assert sum(terms) / 7 == value(loss, embeddings)


@pytest.mark.parametrize("name", ["contrastive", "softmax", "arcface", "cosface", "magface", "adaface"])
def test_the_gradient_is_finite_at_the_centre_and_opposite_it(name):
    loss = identity_loss(name, 4, 2, 64, None)
    centre = getattr(loss, "centres", torch.ones(1, 4)).detach()[0]
    embeddings = torch.stack([centre, -centre]).requires_grad_()
    loss(embeddings, torch.tensor([0, 0])).backward()
    assert embeddings.grad.isfinite().all()


def test_centres_start_at_their_peoples_mean_direction():
    loss, embeddings = batch("arcface", 0)
    absent = loss.centres[4].clone()
    loss.start_at(embeddings, PERSON)
    expected = F.normalize(F.normalize(embeddings[:3]).sum(0), dim=0)
    torch.testing.assert_close(F.normalize(loss.centres)[0], expected)
    assert loss.centres[4].equal(absent)


def test_an_unknown_loss_is_refused():
    with pytest.raises(FaceuqError, match=r"model\.loss cannot be 'triplet'.*adaface"):
        identity_loss("triplet", 4, 2, 64, None)
