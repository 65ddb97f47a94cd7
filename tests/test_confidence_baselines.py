"""PIC-Score and QMagFace, which are fitted on an earlier evaluation."""

import numpy as np
import pytest
import torch
from helpers import evaluate, write_lines
from scipy import stats

import faceuq
from faceuq import FaceuqError, load_recognizer
from faceuq.confidence import PICScore, QMagFace
from faceuq.confidence.qmagface import fit_line, quality_aware
from faceuq.datamodules import Folders, Scores
from faceuq.metrics import fnmr_at_fmr


def scores_that_quality_explains(seed, count=40_000):
    """Poor faces make strangers score lower, and mates too, so that a low score says less about them."""
    rng = np.random.default_rng(seed)
    mated, quality = rng.random(count) < 0.2, rng.uniform(15, 30, count)
    return rng.normal(0, 0.08, count) + 0.012 * (quality - 22) + 0.35 * mated, mated, quality


def table(path, seed):
    scores, mated, quality = scores_that_quality_explains(seed, 8000)
    lines = [
        f"a{at},b{at},{s},{int(m)},{q},{q + 1}" for at, (s, m, q) in enumerate(zip(scores, mated, quality, strict=True))
    ]
    return write_lines(path, "reference,probe,score,mated,reference_quality,probe_quality", *lines)


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    evaluate(folder / "out", "data=scores", f"data.path={table(folder / 'scores.csv', 0)}")
    return folder / "out"


def test_pic_score_is_the_posterior_of_scipys_densities(earlier):
    scores, mated, _ = scores_that_quality_explains(0, 8000)
    at = np.linspace(0.05, 0.35, 7)
    genuine, impostor = (stats.gaussian_kde(scores[chosen])(at) for chosen in (mated, ~mated))
    found = PICScore(earlier).log_odds(torch.tensor(at)).sigmoid()
    assert found.tolist() == pytest.approx(genuine / (genuine + impostor), abs=2e-3)
    assert PICScore(earlier).log_odds(torch.tensor([-1e9, 1e9])).isfinite().all()


def test_qmagface_weights_only_the_scores_below_the_lines_zero():
    found = quality_aware(torch.tensor([0.2, 0.9]), torch.tensor([20.0, 20.0]), alpha=0.077428, beta=0.125926)
    assert found.tolist() == pytest.approx([0.2 + (0.125926 * 0.2 - 0.077428) * 20, 0.9], abs=1e-6)


def test_the_fitted_line_finds_the_weight_and_lowers_the_errors_of_other_pairs():
    alpha, beta = fit_line(*map(torch.tensor, scores_that_quality_explains(0)))
    assert beta * 0.3 - alpha == pytest.approx(-0.012, abs=0.004)
    scores, mated, quality = map(torch.tensor, scores_that_quality_explains(1))
    aware = quality_aware(scores, quality, alpha, beta)
    assert fnmr_at_fmr(aware, mated, 1e-3).fnmr < 0.8 * fnmr_at_fmr(scores, mated, 1e-3).fnmr


def test_both_join_an_evaluation_of_other_pairs(tmp_path, earlier):
    options = ["confidences=[pic_score,qmagface]", "confidences.qmagface.quality=quality"]
    options += [f"confidences.{name}.fitted_on={earlier}" for name in ("pic_score", "qmagface")]
    results = evaluate(tmp_path / "out", "data=scores", f"data.path={table(tmp_path / 'scores.csv', 1)}", *options)
    risk = results["decision_risk"]
    assert risk["qmagface"] < risk["intuitive"]
    assert risk["pic_score"] < 0.6


def test_what_they_cannot_be_fitted_on_is_refused(tmp_path, earlier, faces, trained):
    with pytest.raises(FaceuqError, match="these very pairs"):
        faceuq.evaluate(Scores(earlier.parent / "scores.csv"), confidences={"pic": PICScore(earlier)})
    with pytest.raises(FaceuqError, match="no quality named embedding_norm"):
        QMagFace(earlier)

    evaluate(tmp_path, "data=folders", f"data.root={faces}", "recognizer=trained", f"recognizer.weights={trained}")
    another = load_recognizer("trained", trained, std=50)
    with pytest.raises(FaceuqError, match="of another recogniser"):
        faceuq.evaluate(Folders(faces), another, confidences={"qmagface": QMagFace(tmp_path)}, check_inputs=False)
    (tmp_path / "pairs.parquet").write_bytes(b"cut short")
    with pytest.raises(FaceuqError, match="is damaged"):
        PICScore(tmp_path)
