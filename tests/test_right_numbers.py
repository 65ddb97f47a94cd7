"""Right input gives right figures and consistent words, on any machine and any number of devices."""

import os
import re
import shutil
import time
from unittest import mock

import miniatures
import numpy as np
import pytest
import timm
import torch
from helpers import QUIET, ROOT, TINY, WITH_TESTS, evaluate, launch, random_embeddings, random_scores, run, write_lines
from omegaconf import OmegaConf
from test_onnx import export
from test_recognizers import CHECKPOINTS, Weights

import faceuq
from faceuq import FaceuqError, Verifier, metrics
from faceuq.datamodules import IJB, Degradation
from faceuq.lightning_modules import FaceClassifier
from faceuq.metrics.functional.bootstrap import Estimate
from faceuq.pairs.protocols import make_pairs
from faceuq.report.sections.contests import difference
from faceuq.report.wording import percent, percent_interval
from faceuq.verifier import cross_fitting
from faceuq.workflows.devices import SyncBatchNorm, trainer_options


def write_table(tmp_path, header, *columns):
    rows = (",".join(map(str, row)) for row in zip(*columns, strict=True))
    return ["data=scores", f"data.path={write_lines(tmp_path / 's.csv', header, *rows)}"]


@pytest.mark.parametrize("column", ["score", "distance"])
@pytest.mark.parametrize(
    "change", [lambda x: (10 * x).round(), lambda x: x, lambda x: 1 + x / 1e5], ids=["whole", "plain", "crowded"]
)
def test_a_printed_threshold_gives_the_printed_rates(tmp_path, column, change):
    scores, mated, _ = random_scores(0)
    sign = 1 if column == "score" else -1
    values = sign * change(scores) + 0
    results = evaluate(tmp_path / "out", *write_table(tmp_path, f"{column},mated", values, mated))
    report = (tmp_path / "out/report.html").read_text()
    for point in results["operating_points"]:
        printed = re.search(rf"<tr><td>{point['target_fmr']:g}</td><td>(.*?)</td>", report)[1]
        matched = sign * values >= sign * float(printed)
        assert (matched[~mated].mean(), (~matched[mated]).mean()) == (point["fmr"], point["fnmr"])
        assert "." not in printed or (values != values.round()).any()


def test_real_groups_keep_their_rows(tmp_path):
    rows, person = random_embeddings()
    np.savez(tmp_path / "e.npz", embeddings=rows, person=person)
    groups = ["white", "mixed", "unknown", "", "White ", "NaN"]
    listing = write_lines(
        tmp_path / "a.csv", "Subject ID,ethnicity", *(f"{who}.0,{groups[who % 6]}" for who in range(30))
    )
    results = evaluate(
        tmp_path / "out", "data=embeddings", f"data.path={tmp_path / 'e.npz'}", f"data.attributes={listing}"
    )
    mated = {name: group["mated"] for name, group in results["groups"]["ethnicity"].items()}
    assert mated == {"white": 150, "mixed": 75, "unknown": 75, "(no value)": 150, "(two groups)": 0}


@pytest.mark.parametrize("sizes", [[300] + [2] * 100, [100] * 3 + [2] * 100, [60] * 8 + [2] * 300])
def test_an_interval_covers_the_truth_when_a_few_people_have_most_pairs(sizes):
    who = np.repeat(np.arange(len(sizes)), [size * (size - 1) // 2 for size in sizes])
    covered = 0
    for rng in map(np.random.default_rng, range(200)):
        wrong = rng.random(len(who)) < rng.beta(1, 9, len(sizes))[who]
        low, high = metrics.error_rate_interval(wrong, np.stack([who, who], axis=1))
        covered += low <= 0.1 <= high
    assert covered >= 180


def test_a_few_errors_settle_nothing(tmp_path, capsys):
    rng = np.random.default_rng(0)
    mated, quality = np.arange(3000) < 400, rng.random(3000)
    scores = rng.normal(0, 0.1, 3000) + mated * (np.arange(3000) >= 4)
    quality[:4] = 0.9
    results = evaluate(tmp_path / "out", *write_table(tmp_path, "score,mated,quality", scores, mated, quality))
    for key in ("pauc", "decision_risk"):
        assert all(low <= results[key][name] <= high for name, (low, high) in results["intervals"][key].items())
    printed = capsys.readouterr().out
    assert printed.count("too few errors to tell") == 2
    assert "does not" not in printed


@pytest.mark.parametrize(
    ("gap", "noise", "words"),
    [
        (-0.1, 0.01, "beats"),
        (-0.002, 1e-4, "is a trifle better than"),
        (-0.1, 0.2, "cannot be told from"),
        (0.1, 0.01, "is worse than"),
    ],
)
def test_a_verdict_agrees_with_its_p_value(gap, noise, words):
    assert difference(Estimate(gap, gap + noise * torch.linspace(-2, 2, 1000))).verb == words


def test_no_share_is_rounded_to_nothing_or_everything():
    shares = [0, 1e-30, 2.5e-8, 0.12345, 0.99999, 1]
    assert list(map(percent, shares)) == ["0%", "under 0.0000001%", "0.0000025%", "12.3%", "over 99.9%", "100%"]


def test_an_interval_starts_at_nothing_only_if_its_lower_end_is_negligible():
    assert percent_interval(2e-8, 0.09) == "0% to 9%"
    assert percent_interval(1e-7, 3e-5) == "0.00001% to 0.003%"


@pytest.mark.parametrize("faces", [70, 125, 3000])
def test_drawn_pairs_never_repeat(faces):
    person = np.arange(faces) // 5
    pairs = make_pairs(person)
    assert len(np.unique(np.sort(pairs.index), axis=0)) == len(pairs)
    assert np.array_equal(np.equal(*person[pairs.index].T), pairs.mated)
    assert (~pairs.mated).sum() >= 30 * faces * (1 if faces > 100 else 0.9)


SCORES, MATED, QUALITY = map(torch.tensor, random_scores(0))


def test_a_metric_copies_its_input_and_accumulates_until_it_is_reset():
    metric, buffer = metrics.EER(), torch.empty(1500, dtype=torch.float64)
    for half in (slice(1500), slice(1500, None)):  # two epochs over the same indices
        metric.update(buffer.copy_(SCORES[half]), MATED[half], torch.arange(1500))
    assert float(metric.compute()) == metrics.eer(SCORES, MATED)
    metric.reset()
    repeated = torch.cat([torch.arange(3000), MATED.nonzero()[:200, 0]])
    metric.update(SCORES[repeated], MATED[repeated], repeated)
    assert float(metric.compute()) == metrics.eer(SCORES, MATED)
    with pytest.raises(FaceuqError, match="mated must have the shape"):
        metric.update(SCORES, MATED[1:])


def test_metrics_take_their_columns_by_name():
    reject, risk, folds = metrics.ErrorVsReject(), metrics.DecisionRisk(), metrics.FoldAccuracy()
    reject.update(scores=SCORES, mated=MATED, quality=QUALITY)
    risk.update(SCORES, MATED, confidence=QUALITY)
    folds.update(SCORES, MATED, folds=torch.arange(3000) % 3)
    assert float(reject.compute()) == metrics.error_vs_reject(SCORES, MATED, QUALITY).relative_pauc()
    assert float(risk.compute()) == metrics.decision_risk(SCORES, MATED, QUALITY).relative_pauc()
    assert float(folds.compute()) == metrics.accuracy(SCORES, MATED, torch.arange(3000) % 3)


def test_infinite_and_masked_scores_give_the_right_value_or_an_error():
    for few, outcome in ((1, None), (50, "infinite")):
        scores = SCORES.clone()
        scores[(~MATED).nonzero()[:few]] = torch.inf
        if outcome:
            with pytest.raises(FaceuqError, match=outcome):
                metrics.fnmr_at_fmr(scores, MATED, 1e-3)
        else:
            assert metrics.fnmr_at_fmr(scores, MATED, 1e-3).fmr <= 1e-3
    with pytest.raises(FaceuqError, match="masked"):
        metrics.eer(np.ma.masked_greater(SCORES.numpy(), 0.5), MATED)
    assert metrics.eer(np.ma.array(SCORES.numpy()), MATED) == metrics.eer(SCORES, MATED)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "uint32", "uint64"])
def test_pairs_of_any_integer_type_and_weights_in_bfloat16(dtype):
    rows, person = random_embeddings(people=50)
    pairs = np.array([[0, 127], [3, 5]])
    assert np.array_equal(faceuq.score_pairs(rows, pairs.astype(dtype)), faceuq.score_pairs(rows, pairs))
    weights = torch.rand(len(rows)).bfloat16() + 1
    assert np.array_equal(*(faceuq.pool_templates(rows, person, weights=each) for each in (weights, weights.float())))


def test_a_verifier_is_fitted_on_the_listed_pairs_by_probes_that_saw_neither_person(
    tmp_path, train_faces, recognizer, capsys
):
    def name(who, at):
        return f"generated_train_{who % 100:04d}/{at:02d}.jpg"

    rows = [f"{name(who, 0)},{name(who + shift, 1)},{int(not shift)}" for who in range(100) for shift in range(6)]
    listing = write_lines(tmp_path / "p.csv", "reference,probe,mated", *rows)
    data = ["data=pairs", f"data.pairs={listing}", f"data.root={train_faces}", *recognizer]
    fitted_on, fit = [], cross_fitting.StageProbe.fit

    def remembering(views, *options):
        fitted_on.append(len(views.person.unique()))
        return fit(views, *options)

    with mock.patch.object(cross_fitting.StageProbe, "fit", remembering):
        run(
            "train",
            "experiment=confidence",
            *data,
            "confidence.steps=20",
            "confidence.copies=1",
            *QUIET,
            f"output_dir={tmp_path}",
        )
    assert re.search(r" mated +100 .*\n non-mated +500 ", capsys.readouterr().out)
    assert fitted_on == [75] * 4 + [50] * 6 + [100] + [75] * 2
    assert Verifier.load(tmp_path).model.prior == pytest.approx(1 / 6)


@pytest.mark.parametrize("kind", ["trained", "onnx"])
def test_a_fit_depends_on_the_networks_size_and_not_on_the_clock(tmp_path, train_faces, trained, kind, monkeypatch):
    network = faceuq.load_recognizer("trained", trained)
    weights = trained if kind == "trained" else export(network, tmp_path / "m.onnx")
    work = faceuq.load_recognizer(kind, weights).trunk.multiplications(32)
    assert work == network.trunk.multiplications(32) > 0
    options = [
        "experiment=confidence",
        "data=folders",
        f"data.root={train_faces}",
        f"recognizer={kind}",
        f"recognizer.weights={weights}",
    ]
    options += ["confidence.steps=20", f"confidence.seconds={400.5 * work / 8e10}", *QUIET]
    run("train", *options, f"output_dir={tmp_path / 'idle'}")
    clock = time.perf_counter
    monkeypatch.setattr(time, "perf_counter", lambda: 100 * clock())
    run("train", *options, f"output_dir={tmp_path / 'busy'}")
    idle, busy = (Verifier.load(tmp_path / name).model for name in ("idle", "busy"))
    assert idle.hashes == busy.hashes
    assert idle.population["faces"] == 400 // 3


def test_synchronised_batch_norm_keeps_timms_activations():
    model, images = timm.create_model("mobilenetv3_small_050").eval(), torch.randn(2, 3, 64, 64)
    expected, plugin = model(images), SyncBatchNorm()
    converted = plugin.apply(model)
    assert any(isinstance(layer, torch.nn.SyncBatchNorm) for layer in converted.modules())
    torch.testing.assert_close(converted(images), expected)
    torch.testing.assert_close(plugin.revert(converted)(images), expected)


def test_several_gpus_mean_what_ddp_means(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr("faceuq.workflows.devices.has_bfloat16", lambda _: False)
    default = OmegaConf.load(ROOT / "configs/trainer/default.yaml")
    for devices, strategy, plugins in ((1, "auto", []), (2, "ddp", [SyncBatchNorm]), ([0, 3], "ddp", [SyncBatchNorm])):
        options = trainer_options(OmegaConf.merge(default, {"devices": devices}))
        assert (options["strategy"], list(map(type, options["plugins"]))) == (strategy, plugins)


def test_two_devices_are_two_processes_in_a_slurm_job_of_one_task(tmp_path, train_faces):
    job = {"SLURM_NTASKS": "1", "SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_NODEID": "0", "SLURM_JOB_NAME": "job"}
    options = [
        "experiment=classifier",
        *TINY,
        "trainer.devices=2",
        "trainer.accelerator=cpu",
        f"data.root={train_faces}",
    ]
    keep = "+callbacks.keep._target_=test_train.KeepEachRank"
    result = launch("train", *options, keep, f"output_dir={tmp_path}", env=os.environ | WITH_TESTS | job)
    assert result.returncode == 0, result.stderr
    assert len(list(tmp_path.glob("runs/classifier/rank_*.pt"))) == 2


def test_the_papers_teachers_see_no_flaws_and_log_apart_from_the_student(tmp_path, train_faces, monkeypatch):
    events, degrade, loss = [], Degradation.__call__, FaceClassifier.loss
    monkeypatch.setattr(
        Degradation, "__call__", lambda self, *rest: events.append("flaw" * (not self.each)) or degrade(self, *rest)
    )
    monkeypatch.setattr(FaceClassifier, "loss", lambda self, batch: events.append("teacher") or loss(self, batch))
    small = [
        "budget.steps=2",
        "budget.batch_size=16",
        "model.backbone=test_resnet",
        "teacher.backbone=test_resnet",
        *TINY[-4:],
    ]
    run(
        "train",
        "experiment=pcnet",
        "budget=paper",
        "data=folders",
        f"data.root={train_faces}",
        *small,
        "wandb.mode=offline",
        f"output_dir={tmp_path}",
    )
    assert [event for event in events if event][:5] == ["teacher"] * 4 + ["flaw"]
    logs = [file.read_bytes() for file in tmp_path.glob("wandb/offline-run-*/*.wandb")]
    assert sorted(bool(re.search(rb"(?<!teacher_\d-)val/pauc", log)) for log in logs) == [False, False, True]


def test_hubers_presets_follow_the_paper(tmp_path, faces, trained):
    onnx = export(faceuq.load_recognizer("trained", trained), tmp_path / "m.onnx")
    options = [
        "experiment=huber_figure4",
        "data=folders",
        f"data.root={faces}",
        "recognizer=onnx",
        f"recognizer.weights={onnx}",
    ]
    evaluate(tmp_path / "without", *options)
    report = (tmp_path / "without/report.html").read_text()
    assert "alpha 2)" in report
    assert "Pass magface=FILE" in report
    forward, wrap = CHECKPOINTS["magface"]
    forward(weights := Weights())
    torch.save(wrap(weights), tmp_path / "magface.pth")
    for who in range(5):
        shutil.copytree(faces / f"generated_test_000{who}", tmp_path / f"few/{who}")
    assert (
        "magface"
        in evaluate(tmp_path / "with", *options, f"data.root={tmp_path / 'few'}", f"magface={tmp_path}")["pauc"]
    )
    assert "Pass magface=FILE" not in (tmp_path / "with/report.html").read_text()


def test_table_1_stands_only_beside_the_papers_list(tmp_path, recognizer):
    options = [
        "experiment=pcnet_table1",
        f"data.root={tmp_path}",
        *recognizer,
        "+evaluation.published.values.trained.eer=0.987",
    ]
    for flat in (False, True):  # first test2/ alone, and then both
        miniatures.ijb_nist(tmp_path, flat)
        evaluate(tmp_path / str(flat), *options)
        assert ("<td>0.987</td>" in (tmp_path / f"{flat}/report.html").read_text()) == flat


def test_ijb_bs_covariate_list(tmp_path):
    miniatures.ijb_nist(tmp_path, flat=True)
    for file in list(tmp_path.glob("protocols/ijbc_11_cov*")):
        file.rename(file.with_name(file.name.replace("ijbc", "ijbb").replace("reference", "reference_metadata")))
    assert len(IJB(tmp_path, "ijbb", "covariate").dataset.pairs) == 576
