import csv
import io
import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
import yaml
from helpers import QUIET, evaluate, run, write_lines
from PIL import Image
from scipy.stats import norm
from test_onnx import export

from faceuq import FaceuqError, Verifier, load_recognizer, metrics
from faceuq._compute.perceptron import perceptron
from faceuq.io.hashing import file_sha256
from faceuq.verifier import cross_fitting
from faceuq.verifier.calibrator import Calibrator, Evidence
from faceuq.verifier.stage_probe import StageProbe
from faceuq.verifier.views import NO_CAMERA, Views


def image(faces, who, at):
    return faces / f"generated_test_{who:04d}/{at:02d}.jpg"


def clear_pair(verifier, faces):
    """The two best images of the first person in whose images the verifier finds no problem."""
    own = usable_people(Verifier.load(verifier), faces)[0]
    qualities = [face.quality for face in Verifier.load(verifier).examine(own)]
    return [own[at] for at in np.argsort(qualities)[-2:]]


def usable_people(loaded, faces):
    """Each one's images. A verifier of so small a network takes a few generated faces for none."""
    people = [[image(faces, who, at) for at in range(5)] for who in range(25)]
    return [own for own in people if not any(face.problem for face in loaded.examine(own))]


def known_truth(seed, count=20_000):
    """Scores whose true log likelihood ratio, given the qualities, is known."""
    rng = np.random.default_rng(seed)
    mated, qualities = rng.random(count) < 0.3, rng.uniform(10, 90, (2, count))
    mean = 0.006 * qualities.min(0)
    scores = rng.normal(0, 0.1, count) + mated * mean
    return scores, mated, qualities, norm.logpdf(scores, mean, 0.1) - norm.logpdf(scores, 0, 0.1)


@pytest.mark.parametrize("seed", range(3))
def test_any_calibrator_is_symmetric_monotone_and_bounded(seed):
    torch.manual_seed(seed)
    calibrator = Calibrator(3, conditions=2, tail_slope=1).requires_grad_(False)
    for parameter in calibrator.parameters():
        parameter.normal_(0, 0.5)
    calibrator.scale, calibrator.quality_range, calibrator.bounds = (
        torch.full((3,), 0.1),
        torch.tensor([0.1, 0.9]),
        torch.tensor([-5.0, 8]),
    )
    calibrator.condition_ranges = torch.tensor([[0.0, 1], [0.2, 0.8]])
    similarities, qualities = list(torch.randn(3, 2000) / 3), list(torch.rand(2, 2000))
    conditions = list(torch.rand(2, 2000))
    llr = calibrator(Evidence(similarities, qualities, conditions))
    assert torch.equal(llr, calibrator(Evidence(similarities, qualities[::-1], conditions)))
    assert -5 <= llr.min() < llr.max() <= 8
    for raised in range(3):
        higher = [values + (at == raised) * torch.rand(2000) / 10 for at, values in enumerate(similarities)]
        assert (calibrator(Evidence(higher, qualities, conditions)) >= llr - 1e-5).all()


def test_a_verifier_from_a_score_table_finds_the_true_ratio(tmp_path, capsys):
    def table(seed):
        scores, mated, qualities, _ = known_truth(seed)
        rows = (",".join(map(str, row)) for row in zip(scores, mated, *qualities, strict=True))
        return write_lines(tmp_path / f"{seed}.csv", "score,mated,reference_quality,probe_quality", *rows)

    run(
        "train",
        "experiment=confidence",
        "data=scores",
        f"data.path={table(0)}",
        "policy.max_fmr=1e-5",
        *QUIET,
        f"output_dir={tmp_path}",
    )
    assert "cannot support policy.max_fmr=1e-05" in capsys.readouterr().out
    results = evaluate(tmp_path, "data=scores", f"data.path={table(1)}", f"verifier={tmp_path / 'verifier'}")
    scores, mated, qualities, truth = known_truth(1)
    assert results["calibration"]["cllr"] == pytest.approx(metrics.cllr(truth, mated), abs=0.01)
    assert results["calibration"]["ece_worst_fifth"] < 0.04
    assert results["decision_risk"]["calibrated"] < results["decision_risk"]["intuitive"]
    assert results["policy"]["false_accept"] == 0
    verifier = Verifier.load(tmp_path / "verifier")
    assert np.median(np.abs(verifier.judge_scores(scores, qualities.T).llr.numpy() - truth)[np.abs(truth) < 3]) < 0.2
    assert verifier.judge_scores([50.0], [[90, 90]]).llr <= np.log(20_000)
    with pytest.raises(FaceuqError, match="cannot read images"):
        verifier.verify("a.jpg", "b.jpg")


def test_the_calibrator_sees_only_qualities_from_probes_that_never_saw_the_person(monkeypatch):
    person = torch.arange(120) // 3
    stages = torch.cat([person[None, :, None].float(), torch.randn(1, 120, 7)], dim=2)
    fit, describe, described = StageProbe.fit.__func__, StageProbe.describe, []

    def remembering(cls, views, *options):
        (probe := fit(cls, views, *options)).people = set(views.person.tolist())
        return probe

    monkeypatch.setattr(StageProbe, "fit", classmethod(remembering))
    monkeypatch.setattr(
        StageProbe,
        "describe",
        lambda self, units, seen, gated: (
            described.append((self.people, set(seen[:, 0].tolist()))) or describe(self, units, seen, gated)
        ),
    )
    units = torch.nn.functional.normalize(torch.randn(1, 120, 8), dim=2)
    views = Views(units, stages, person, torch.arange(120), fold=person % 4, camera=torch.full((1, 120), NO_CAMERA))
    cross_fitting.sample_from_views(views, cross_fitting.Recipe(steps=20), 0)
    assert [len(fitted_on & judged) for fitted_on, judged in described] == [0] * 4
    assert sum(len(judged) for _, judged in described) == 40


def test_the_verifier_beats_the_distance_to_the_threshold_and_agrees_with_its_evaluation(tmp_path, verifier, faces):
    results = evaluate(tmp_path, "data=folders", f"data.root={faces}", f"verifier={verifier}", "evaluation.fmr=0.1")
    assert results["decision_risk"]["calibrated"] < results["decision_risk"]["intuitive"]
    assert results["policy"]["review_mated"] < 0.9
    assert results["pauc"]["probe"] < 0.97
    assert results["calibration"]["min_cllr"] <= results["calibration"]["cllr"] < 0.8
    table = pq.read_table(tmp_path / "pairs.parquet").to_pandas()[::20]
    verified = Verifier.load(verifier).verify_many(
        (faces / a, faces / b) for a, b in zip(table.reference, table.probe, strict=True)
    )
    assert [each.decision for each in verified] == table.decision.tolist()
    np.testing.assert_allclose([np.log(each.likelihood_ratio or 1) for each in verified], table.llr, atol=2e-3)
    np.testing.assert_allclose(
        [(each.score, each.score_uncertainty) for each in verified], table[["score", "score_uncertainty"]], atol=1e-4
    )


def test_verify_is_symmetric_follows_bayes_and_takes_any_form_of_image(verifier, faces):
    loaded, a, b = Verifier.load(verifier), *clear_pair(verifier, faces)
    result = loaded.verify(a, b, prior=0.01)
    assert result.p_same == pytest.approx(result.likelihood_ratio / (result.likelihood_ratio + 99))
    for first, second in ((b, a), (str(a), b.read_bytes()), (Image.open(a), np.asarray(Image.open(b)))):
        assert loaded.verify(first, second).likelihood_ratio == pytest.approx(result.likelihood_ratio, rel=0.05)


@pytest.mark.usefixtures("threads")
def test_faces_examined_together_in_threads_are_those_examined_alone(verifier, faces, monkeypatch):
    monkeypatch.setattr("faceuq._compute.threads._QUICK", 0)
    loaded, files = Verifier.load(verifier), sorted(faces.glob("*/*.jpg"))[:70]
    unread = Image.open(files[0])
    together = loaded.examine([b"broken", unread, unread, *files])
    alone = [loaded.examine([each])[0] for each in (b"broken", unread, unread, *files)]
    assert [face[:2] for face in together] == [face[:2] for face in alone]
    assert [face.quality for face in together] == pytest.approx([face.quality for face in alone], abs=1e-4)


def test_the_perceptron_has_the_gradients_and_dropout_of_a_plain_one():
    torch.manual_seed(0)
    network, features = perceptron(300, 64, 0.75), torch.randn(256, 300)
    first, second = (network[0](torch.ones_like(features)) for _ in range(2))
    assert first.unique().tolist() == [0, 4]
    assert float(((first > 0) & (second > 0)).float().mean()) == pytest.approx(0.25**2, abs=0.005)
    plain = torch.nn.Sequential(torch.nn.Identity(), torch.nn.Linear(300, 64), torch.nn.GELU(), torch.nn.Linear(64, 1))
    plain.load_state_dict(network.state_dict())
    torch.testing.assert_close(
        *(torch.autograd.grad(each(features).square().mean(), [*each.parameters()]) for each in (network.eval(), plain))
    )


def test_what_is_no_face_goes_to_review_with_no_answer(verifier, faces):
    rng = np.random.default_rng(0)
    stripes = np.zeros((32, 32, 3), np.uint8) + (np.arange(32, dtype=np.uint8) // 2 % 2 * 255)[:, None]
    strange = [
        b"",
        rng.integers(256, size=(32, 32, 3), dtype=np.uint8),
        stripes,
        *(np.full((32, 32, 3), level, np.uint8) for level in (0, 128, 255)),
    ]
    for result in Verifier.load(verifier).verify_many(
        [(each, other) for each in strange for other in (each, image(faces, 0, 0))]
    ):
        assert (result.decision, result.confidence, result.likelihood_ratio) == ("review", None, None)
        assert result.reason.startswith("first image")


def test_evaluating_on_the_people_it_was_fitted_on_is_refused(tmp_path, verifier):
    root = yaml.safe_load((verifier.parent / "runs/confidence/config.yaml").read_text())["data.root"]
    options = ["data=folders", f"verifier={verifier}"]
    with pytest.raises(SystemExit, match="100 people with the same names"):
        evaluate(tmp_path / "out", *options, f"data.root={root}")
    for who in range(3):
        shutil.copytree(f"{root}/generated_calibration_000{who}", tmp_path / f"renamed/{who}")
    with pytest.raises(SystemExit, match="15 of these photographs"):
        evaluate(tmp_path / "out", *options, f"data.root={tmp_path / 'renamed'}")
    assert "calibration" in evaluate(
        tmp_path / "out", *options, f"data.root={tmp_path / 'renamed'}", "allow_seen_people=true"
    )


def test_a_damaged_verifier_is_refused(tmp_path, verifier):
    copy = shutil.copytree(verifier, tmp_path / "verifier")
    (copy / "probe.safetensors").write_bytes((copy / "probe.safetensors").read_bytes()[:-4] + b"oops")
    with pytest.raises(FaceuqError, match="has changed since"):
        Verifier.load(copy)


def test_the_verify_command(tmp_path, verifier, faces, capsys):
    pair = clear_pair(verifier, faces)
    for name in ("a.html", "b.html"):
        run("faceuq", "verify", *pair, "--verifier", verifier, "--report", tmp_path / name)
    assert "Likelihood ratio" in capsys.readouterr().out
    report = (tmp_path / "a.html").read_text()
    assert report == (tmp_path / "b.html").read_text()
    assert all(file_sha256(file) in report for file in (*pair, *verifier.iterdir()))
    with pytest.raises(SystemExit, match="exists"):
        run("faceuq", "verify", *pair, "--verifier", verifier, "--report", tmp_path / "a.html")

    run("faceuq", "verify", *pair, "--verifier", verifier, "--json")
    single = json.loads(capsys.readouterr().out)
    listing = write_lines(
        tmp_path / "p.csv", "Reference;Probe", *[";".join(str(file.relative_to(faces)) for file in pair)] * 2
    )
    run("faceuq", "verify", "--pairs", listing, "--root", faces, "--verifier", verifier)
    assert [float(row["p_same"]) for row in csv.DictReader(io.StringIO(capsys.readouterr().out))] == pytest.approx(
        [single["p_same"]] * 2
    )


def test_the_rank_command(tmp_path, verifier, faces, capsys):
    root = shutil.copytree(faces, tmp_path / "faces")
    (root / "=broken.jpg").write_bytes(b"")
    run("faceuq", "rank", root, "--verifier", verifier, "--report", tmp_path / "sheets.html")
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    qualities = [float(row["quality"]) for row in rows if row["rank"]]
    assert len(rows) == 126
    assert qualities == sorted(qualities, reverse=True)
    assert {"rank": "", "file": "'=broken.jpg", "quality": "", "problem": "unreadable"} in rows
    assert (tmp_path / "sheets.html").read_text().count("image/jpeg") == 36
    run("faceuq", "rank", root, "--verifier", verifier, "--best", "--json")
    assert len({row["file"].partition("/")[0] for row in json.loads(capsys.readouterr().out) if row["rank"]}) == 25


def test_an_onnx_recogniser_gets_a_verifier_that_stands_alone(tmp_path, trained, train_faces, faces):
    model = export(load_recognizer("trained", trained), tmp_path / "m.onnx")
    options = [
        "recognizer=onnx",
        f"recognizer.weights={model}",
        "confidence.steps=40",
        "confidence.copies=1",
        "confidence.cameras=1",
        "confidence.max_faces=300",
    ]
    run(
        "train",
        "experiment=confidence",
        "data=folders",
        f"data.root={train_faces}",
        *options,
        *QUIET,
        f"output_dir={tmp_path}",
    )
    model.unlink()
    results = Verifier.load(tmp_path / "verifier").verify_many(
        [(image(faces, who, 0), image(faces, who + shift, 1)) for shift in (0, 1) for who in range(20)]
    )
    ratios = np.log([result.likelihood_ratio or 1 for result in results])
    assert ratios[:20].mean() > 0 > ratios[20:].mean()
