import csv
import os
import re
import shutil
import tarfile

import numpy as np
import pyarrow.parquet as pq
import pytest
from helpers import QUIET, evaluate, launch, metrics_of, random_scores, run, write_lines

from faceuq import metrics
from faceuq.estimators import Estimator, Observation
from faceuq.io.nested import leaves


@pytest.fixture
def folder(faces, recognizer):
    return ["data=folders", f"data.root={faces}", *recognizer]


def write_scores(path, scores, mated, header="score,mated"):
    return write_lines(path, header, *(f"{score},{int(label)}" for score, label in zip(scores, mated, strict=True)))


def test_the_outputs_agree_with_each_other(tmp_path, folder, capsys):
    results = evaluate(tmp_path, *folder, plots=True)
    assert results["counts"] == {
        "faces": 125,
        "people": 25,
        "mated": 250,
        "non_mated": 3750,
        "failed": 0,
        "failed_mated": 0,
        "failed_non_mated": 0,
    }
    pairs, faces = (pq.read_table(tmp_path / f"{name}.parquet").to_pandas() for name in ("pairs", "faces"))
    point = metrics.fnmr_at_fmr(pairs.score, pairs.mated, 1e-3)
    assert [results["operating_points"][0][name] for name in ("target_fmr", *point._fields)] == [1e-3, *point]
    norm = faces.set_index("file").embedding_norm
    quality = np.minimum(norm[pairs.reference].to_numpy(), norm[pairs.probe].to_numpy())
    assert results["pauc"]["embedding_norm"] == pytest.approx(
        metrics.error_vs_reject(pairs.score, pairs.mated, quality).relative_pauc()
    )
    assert results["decision_risk"]["propagated"] == pytest.approx(
        metrics.decision_risk(pairs.score, pairs.mated, pairs.propagated_confidence).relative_pauc()
    )
    assert results["unresolved_fmr"] == [1e-6, 1e-5, 1e-4]
    report, shareable = ((tmp_path / name).read_text() for name in ("report.html", "report_shareable.html"))
    assert report.index("The recogniser misses") < report.index("<h2")
    assert not re.search(r'(src|href)="(?!data:|#)', report)
    assert "image/jpeg" in report
    assert "image/jpeg" not in shareable
    assert "generated_test" not in shareable
    assert (
        len(list(tmp_path.glob("plots/*.pdf"))) == len(list(tmp_path.glob("plots/*.png"))) == report.count("image/png")
    )
    assert len((tmp_path / "best_faces.csv").read_text().splitlines()) == 26
    assert str(tmp_path / "report.html") in capsys.readouterr().out


@pytest.mark.parametrize("mode", ["closed_form", "last_layer"])
def test_two_processes_give_one_processs_result_on_an_odd_number_of_faces(tmp_path, folder, mode):
    options = [*folder, "cache=false", f"dropout.mode={mode}", "dropout.passes=10", "degradation=paper"]
    evaluate(tmp_path / "one", *options)
    result = launch(
        "evaluate",
        *options,
        *QUIET,
        "trainer=ddp",
        "trainer.devices=2",
        "trainer.accelerator=cpu",
        "data.batch_size=7",
        f"output_dir={tmp_path / 'two, ü=1'}",
    )
    assert result.returncode == 0, result.stderr
    one, two = (pq.read_table(tmp_path / name / "pairs.parquet").to_pandas() for name in ("one", "two, ü=1"))
    np.testing.assert_allclose(two[["score", "score_uncertainty"]], one[["score", "score_uncertainty"]], atol=1e-5)
    assert metrics_of(tmp_path / "two, ü=1")["counts"]["faces"] == 125
    assert sorted(path.name for path in tmp_path.iterdir()) == ["one", "two, ü=1"]


@pytest.fixture
def embedded(monkeypatch):
    """The number of faces in each pass through a recogniser, apart from those of the checks."""
    sizes, original = [], Observation._run_trunk
    monkeypatch.setattr("faceuq.pipeline.checking.better_variant", lambda *_, **__: None)
    monkeypatch.setattr("faceuq.pipeline.checking.refuse_strays", lambda *_: None)
    monkeypatch.setattr(
        Observation,
        "_run_trunk",
        lambda self, images, *rest: sizes.append(len(images)) or original(self, images, *rest),
    )
    return sizes


def test_the_cache_is_used_until_what_made_it_changes(tmp_path, faces, recognizer, embedded, monkeypatch):
    monkeypatch.setenv("FACEUQ_CACHE", str(tmp_path / "cache"))
    root = shutil.copytree(faces, tmp_path / "faces")

    def work(*options):
        embedded.clear()
        results = evaluate(
            tmp_path / "out", "data=folders", f"data.root={root}", *recognizer, "overwrite=true", *options
        )
        return sum(embedded), results["pauc"]

    first = work()
    assert (first[0], work()) == (125, (0, first[1]))
    assert (tmp_path / "cache/faces").stat().st_mode & 0o077 == 0
    for part in (tmp_path / "cache").glob("**/*.safetensors"):
        part.write_bytes(part.read_bytes()[:-4] + b"oops")
    assert work() == first
    edited = root / "generated_test_0003/01.jpg"
    before = edited.stat()
    edited.write_bytes(edited.read_bytes()[:700] + b"\0" + edited.read_bytes()[701:])
    os.utime(edited, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert work()[0] == 1
    assert [work(option)[0] for option in ("mirror=true", "dropout.rate=0.1", "degradation=paper")] == [125, 125, 125]


def test_an_interrupted_evaluation_continues(tmp_path, folder, embedded, monkeypatch):
    monkeypatch.setenv("FACEUQ_CACHE", str(tmp_path / "cache"))
    counting = Observation._run_trunk

    def interrupted(self, images, *rest):
        if sum(embedded) >= 60:
            raise KeyboardInterrupt
        return counting(self, images, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(Observation, "_run_trunk", interrupted)
        with pytest.raises(SystemExit):
            evaluate(tmp_path / "out", *folder, "data.batch_size=20")
    assert evaluate(tmp_path / "out", *folder)["counts"]["faces"] == sum(embedded) == 125


def test_failures_are_counted_and_listed_and_names_stay_text(tmp_path, faces, recognizer):
    root = shutil.copytree(faces, tmp_path / "faces")
    person = (root / "generated_test_0000").rename(root / "=cmd|<img src=x onerror=alert(1)>[red]")
    (person / "00.jpg").write_bytes(b"")
    (person / "01.jpg").write_bytes((person / "01.jpg").read_bytes()[:400])
    shutil.copy(person / "02.jpg", person / "copy.JPG")
    (root / "alone").mkdir()
    (root / "generated_test_0001/00.jpg").rename(root / "alone/00.jpg")
    groups = write_lines(
        tmp_path / "groups.csv",
        "person,<b>site</b>",
        *(f"generated_test_{at:04d},<i>{at % 2}</i>" for at in range(1, 25)),
    )
    results = evaluate(
        tmp_path / "out",
        "data=folders",
        f"data.root={root}",
        f"data.attributes={groups}",
        "label=<script>$x_$",
        *recognizer,
    )
    assert (results["counts"]["failed"], results["counts"]["failed_mated"], results["counts"]["mated"]) == (
        2,
        9,
        23 * 10 + 6 + 5,
    )
    assert any("copy of itself" in note for note in results["notes"])
    with (tmp_path / "out/failures.csv").open() as file:
        assert list(csv.reader(file))[1:] == [[f"'{person.name}/0{at}.jpg", "unreadable"] for at in (0, 1)]
    report = (tmp_path / "out/report.html").read_text()
    assert "2 of 126 faces" in report
    assert "&lt;img src=x" in report
    assert not re.search("<img src=x|<script>|<i>|<b>", report)


def test_groups_have_their_own_rates(tmp_path):
    scores, mated, quality = random_scores(0)
    rows = (
        f"{score},{int(label)},{'dim' if value < 0.3 else 'bright'},{value}"
        for score, label, value in zip(scores, mated, quality, strict=True)
    )
    results = evaluate(
        tmp_path / "out",
        "data=scores",
        f"data.path={write_lines(tmp_path / 's.csv', 'score,mated,light,quality', *rows)}",
        "data.groups=[light]",
    )
    threshold = results["operating_points"][0]["threshold"]
    assert results["groups"]["light"]["dim"]["fnmr"] == pytest.approx(
        (scores[mated & (quality < 0.3)] < threshold).mean()
    )
    assert results["groups"]["light"]["bright"]["rejected"] == 0
    report = (tmp_path / "out/report.html").read_text()
    assert "FNMR differs by light" in report
    assert "Rejecting by quality helps (" in report


def test_a_useless_quality_is_said_to_be_so(tmp_path):
    (scores, mated, _), noise = random_scores(0), np.random.default_rng(5).random(3000)
    rows = (f"{score},{int(label)},{value}" for score, label, value in zip(scores, mated, noise, strict=True))
    evaluate(
        tmp_path / "out",
        "data=scores",
        f"data.path={write_lines(tmp_path / 's.csv', 'score,mated,dice_quality', *rows)}",
    )
    assert re.search(r"These do not help.*dice \(", (tmp_path / "out/report.html").read_text())


def test_distances_give_the_figures_of_their_similarities_and_nan_is_a_failure(tmp_path):
    scores, mated, _ = random_scores(0)
    scores[:7] = np.nan
    similar = evaluate(tmp_path / "a", "data=scores", f"data.path={write_scores(tmp_path / 'a.csv', scores, mated)}")
    distant = evaluate(
        tmp_path / "b",
        "data=scores",
        f"data.path={write_scores(tmp_path / 'b.csv', 1 - scores, mated, 'distance,mated')}",
    )
    assert (distant["eer"], distant["headline"], distant["counts"]["failed"]) == (
        similar["eer"],
        similar["headline"],
        7,
    )
    assert distant["operating_points"][0]["threshold"] == pytest.approx(1 - similar["operating_points"][0]["threshold"])
    again = evaluate(tmp_path / "c", "data=scores", f"data.path={tmp_path / 'b/pairs.parquet'}")
    assert again["operating_points"] == distant["operating_points"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s, m: (s, ~m), "wrong way round"),
        (lambda s, m: (0 * s + 0.5, m), "Every score is 0.5"),
        (lambda s, m: (s, m | True), "both kinds"),
        (lambda s, m: (s * np.nan, m), "both kinds"),
    ],
)
def test_scores_that_cannot_be_meant_are_refused(tmp_path, change, message):
    with pytest.raises(SystemExit, match=message):
        evaluate(
            tmp_path / "out",
            "data=scores",
            f"data.path={write_scores(tmp_path / 's.csv', *change(*random_scores(0)[:2]))}",
        )
    assert not (tmp_path / "out").exists()


def test_repeated_self_and_missing_pairs(tmp_path, faces, recognizer):
    def name(who, at):
        return f"generated_test_{who:04d}/{at:02d}.jpg"

    rows = [f"{name(who, 0)},{name(other, 1)},{int(who == other)}" for who in range(6) for other in range(6)]
    listing = write_lines(
        tmp_path / "p.csv",
        "reference,probe,mated",
        *rows,
        rows[1],
        f"{name(0, 0)},{name(0, 0)},1",
        f"{name(0, 0)},{name(0, 99)},1",
    )
    options = ["data=pairs", f"data.root={faces}", f"data.pairs={listing}", *recognizer]
    with pytest.raises(SystemExit, match=r"1 of 13 images are missing, such as .*99\.jpg"):
        evaluate(tmp_path / "out", *options)
    results = evaluate(tmp_path / "out", *options, "data.allow_missing=true")
    assert [results["counts"][key] for key in ("mated", "non_mated", "failed")] == [6, 31, 1]
    assert sum("with itself" in note or "repeat an earlier" in note for note in results["notes"]) == 2
    assert results["operating_points"][0]["target_fmr"] == 0.1


class Contrast(Estimator):
    def forward(self, faces):
        return faces.images().float().std((1, 2, 3))


def test_an_estimator_from_another_package_joins_a_comparison_of_runs(tmp_path, folder, capsys):
    own = f"+estimators.contrast._target_={__name__}.Contrast"
    run("evaluate", *folder, *QUIET, own, "mirror=false,true", "label=a_b & 5%", "--multirun", f"output_dir={tmp_path}")
    paucs = [metrics_of(tmp_path / number)["pauc"]["contrast"] for number in "01"]
    latex = (tmp_path / "comparison/pauc.tex").read_text()
    assert rf"contrast & {paucs[0]:.3f} & {paucs[1]:.3f} \\" in latex
    assert r"a\_b \& 5\%" in latex
    assert (tmp_path / "comparison/plots/reject_fixed.pdf").exists()
    with pytest.raises(SystemExit, match=r"already holds report\.html"):
        run("faceuq", "compare", tmp_path / "0", tmp_path / "1", "--output", tmp_path / "comparison")


def test_sets_made_from_folders(tmp_path, folder):
    results = evaluate(tmp_path / "sets", *folder, "data.set_size=3", "evaluation.pooling=embedding_norm")
    assert results["counts"]["mated"] == 25
    assert results["operating_points"][0]["tar"] == results["pooling"]["embedding_norm"]["0.001"]


def test_edgeface_reproduces_the_reference_values(tmp_path, real_data, lfw):
    edgeface = ["recognizer=edgeface_xs", f"recognizer.weights={real_data / 'models'}"]
    results = evaluate(
        tmp_path, "data=pairs", f"data.root={lfw / 'test'}", f"data.pairs={lfw / 'test_pairs.csv'}", *edgeface
    )
    assert (results["counts"]["mated"], results["counts"]["non_mated"]) == (14_166, 171_374)
    assert [results["operating_points"][0][name] for name in ("threshold", "fnmr")] == pytest.approx(
        [0.2848, 0.2453], abs=2e-4
    )
    found = dict(leaves(results))
    expected = {("pauc", "embedding_norm"): 1.032, ("pauc", "score_uncertainty"): 1.015, ("pauc", "oracle"): 0.644}
    expected |= {
        ("decision_risk", "intuitive"): 0.373,
        ("decision_risk", "propagated"): 0.375,
        ("decision_risk", "oracle"): 0.049,
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-3)


def test_unaligned_photographs_do_as_well_detected_as_from_given_landmarks(tmp_path, real_data, lfw):
    options = [
        "data=folders",
        "recognizer=edgeface_xxs",
        f"recognizer.weights={real_data / 'models'}",
        f"detector={real_data / 'models/face_detection_yunet_2023mar.onnx'}",
    ]
    given = evaluate(
        tmp_path / "given",
        *options,
        f"data.root={lfw / 'unaligned'}",
        f"data.landmarks={lfw / 'unaligned_landmarks.txt'}",
    )
    detected = evaluate(tmp_path / "detected", *options, f"data.root={lfw / 'unaligned'}")
    with tarfile.open(real_data / "orl.tar.gz") as tar:
        tar.extractall(tmp_path / "orl", filter="data")
    orl = evaluate(tmp_path / "grey", *options, f"data.root={tmp_path / 'orl'}")
    assert detected["eer"] <= given["eer"] + 0.005
    assert max(given["eer"], orl["eer"]) < 0.02
    assert detected["counts"]["failed"] == orl["counts"]["failed"] == 0


def test_an_estimators_own_yaml_and_another_tools_scores_join_in(tmp_path, folder, faces):
    write_lines(tmp_path / "conf/estimators/contrast.yaml", "contrast:", f"  _target_: {__name__}.Contrast")
    listing = write_lines(tmp_path / "sizes, 1.txt", *(f"{file} {file.stat().st_size}" for file in faces.glob("*/*")))
    options = ["estimators=[contrast]", "--config-dir", tmp_path / "conf", f"qualities.size={listing}"]
    assert {"contrast", "size"} <= set(evaluate(tmp_path / "out", *folder, *options)["pauc"])


def test_a_short_name_can_still_be_given_to_an_estimator_of_ones_own(tmp_path, folder):
    options = ["+estimators.pcnet._target_=faceuq.estimators.SerFiq", "estimators.ser_fiq=null"]
    assert set(evaluate(tmp_path / "a", *folder, *options)["pauc"]) & {"pcnet", "ser_fiq"} == {"pcnet"}
    inline = "+estimators.mine={_target_:faceuq.estimators.SerFiq}"
    assert "mine" in evaluate(tmp_path / "b", *folder, "estimators=[]", inline)["pauc"]
