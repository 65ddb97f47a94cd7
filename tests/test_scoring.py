import numpy as np
import pytest
import torch

import faceuq
from faceuq._compute import products
from faceuq.pairs.protocols import deal_people, different_photographs, make_pairs, make_sets, people_of_sets

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("rows", "count", "ordered"),
    [
        (1, 3, False),
        (40, 5000, False),
        (600, 60_000, False),
        (600, 60_000, True),
        (5000, 3000, False),
        (5000, 90_000, False),
    ],
)
def test_scores_and_uncertainty_match_gathered_products(monkeypatch, device, rows, count, ordered):
    monkeypatch.setattr(products, "_SLAB_CELLS", 1000)
    monkeypatch.setattr(products, "_BATCH_PAIRS", 40_000)
    rng = np.random.default_rng(rows)
    embeddings, std = rng.normal(size=(2, rows, 24)).astype(np.float32)
    pairs = rng.integers(rows, size=(count, 2))
    pairs = pairs[np.argsort(pairs[:, 0])] if ordered else pairs
    (x, y), (dx, dy) = unit(embeddings.astype(float))[pairs.T], std[pairs.T]
    tensor = torch.tensor(embeddings, device=device)
    np.testing.assert_allclose(faceuq.score_pairs(tensor, pairs).cpu(), (x * y).sum(1), atol=1e-6)
    expected = np.sqrt((y**2 * dx**2).sum(1) + (x**2 * dy**2).sum(1))
    np.testing.assert_allclose(faceuq.score_uncertainty(tensor, std, pairs).cpu(), expected, rtol=1e-5)


def test_a_pair_repeated_more_often_than_there_are_cells():
    embeddings = np.random.default_rng(0).normal(size=(400, 4))
    pairs = np.array([[at, at] for at in range(400)] + [[3, 7]] * 2000)
    np.testing.assert_allclose(faceuq.score_pairs(embeddings, pairs)[-1], unit(embeddings[3]) @ unit(embeddings[7]))


def test_the_result_is_of_the_kind_given_and_never_half_precision():
    embeddings = torch.randn(50, 8)
    assert isinstance(faceuq.score_pairs(embeddings.numpy(), [[0, 1]]), np.ndarray)
    assert len(faceuq.score_pairs(embeddings, np.empty((0, 2), int))) == 0
    with torch.autocast("cpu", torch.bfloat16):
        scores = faceuq.score_pairs(embeddings, torch.cartesian_prod(torch.arange(50), torch.arange(50)))
    np.testing.assert_allclose(scores.view(50, 50), unit(embeddings.numpy()) @ unit(embeddings.numpy()).T, atol=1e-6)


@pytest.mark.parametrize(
    ("embeddings", "pairs", "message"),
    [
        (np.eye(3), [[0, 3]], "rows 0 to 3"),
        (np.eye(3), [[-1, 0]], "rows -1"),
        (np.eye(3), [0, 1], r"\(n, 2\)"),
        (np.zeros((2, 3)), [[0, 1]], "zero"),
    ],
)
def test_bad_pairs_are_refused(embeddings, pairs, message):
    with pytest.raises(faceuq.FaceuqError, match=message):
        faceuq.score_pairs(embeddings, pairs)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("seed", range(3))
def test_pooling_matches_a_loop_over_templates_and_media(device, seed):
    rng = np.random.default_rng(seed)
    embeddings, weights = rng.normal(size=(300, 16)), rng.random(300)
    templates, media = rng.choice([70, 3, 11_065, 9], 300), rng.integers(20, size=300)
    weighted = unit(embeddings) * weights[:, None]
    expected = [
        unit(
            sum(
                weighted[(templates == template) & (media == medium)].mean(0)
                for medium in set(media[templates == template])
            )
        )
        for template in (3, 9, 70, 11_065)
    ]
    np.testing.assert_allclose(
        faceuq.pool_templates(torch.tensor(embeddings, device=device), templates, media, weights).cpu(), expected
    )
    np.testing.assert_allclose(
        faceuq.pool_templates(embeddings, templates)[0], unit(unit(embeddings)[templates == 3].sum(0))
    )


@pytest.mark.parametrize("seed", range(5))
def test_made_pairs_are_all_mated_pairs_and_distinct_impostors(seed):
    person = np.random.default_rng(seed).integers(40, size=200)
    pairs = make_pairs(person, 30, seed)
    assert np.array_equal(person[pairs.index[:, 0]] == person[pairs.index[:, 1]], pairs.mated)
    assert {frozenset(pair) for pair in pairs.index[pairs.mated].tolist()} == {
        frozenset((a, b)) for a in range(200) for b in range(a) if person[a] == person[b]
    }
    assert (np.bincount(np.unique(pairs.index[~pairs.mated], axis=0)[:, 0]) == 30).all()
    assert len(np.unique(np.sort(make_pairs(person, "all").index), axis=0)) == 200 * 199 // 2


def test_all_pairs_of_a_huge_folder_are_refused():
    with pytest.raises(faceuq.FaceuqError, match="limit is 200,000,000"):
        make_pairs(np.arange(1_000_000) // 4, "all")


def test_sets_and_parts_keep_people_whole():
    person = np.random.default_rng(0).integers(30, size=200)
    sets = make_sets(person, 3)
    owner = people_of_sets(sets, person)
    assert np.array_equal(owner[sets.template], person[sets.face])
    assert sorted(sets.face) == list(range(200))
    assert np.bincount(sets.template).max() == 3
    assert np.ptp(np.bincount(deal_people(person, 2)[person])) < 15


@pytest.mark.parametrize("kind", [np.array, torch.tensor])
def test_copies_of_one_photograph_are_told_from_different_photographs(kind):
    photo = kind([70, 70, -3])
    different = different_photographs(photo, kind([[0, 1], [1, 2], [2, 2], [2, 0]]))
    assert type(different) is type(photo)
    assert different.tolist() == [False, True, False, True]
