"""The torchmetrics classes give what the pure functions give: alone, in a collection, and on two processes."""

import json
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from helpers import TINY, evaluate, random_scores, run
from torch.utils.data import DataLoader, TensorDataset
from torchmetrics import MetricCollection

from faceuq import FaceuqError, metrics
from faceuq.metrics.functional.search import candidate_reliability, search_error_vs_reject
from faceuq.metrics.rows import PairMetric

SCORES, MATED, QUALITY = map(torch.tensor, random_scores(0, 1001))
SCORES = SCORES.float()
LLR, FOLDS, INDEX = 20 * SCORES - 3, torch.arange(1001) % 10, torch.arange(1001)
PEOPLE = torch.stack([INDEX % 50, (INDEX + ~MATED * (1 + INDEX // 50)) % 50], dim=1)
SHARES = [0, 0.1, 0.3]
RANK = MATED * (1 + (INDEX % 7 == 0))


def columns(rows):
    rankings = {"given": QUALITY[rows], "other": LLR[rows].abs()}
    plain = {"scores": SCORES, "mated": MATED, "quality": QUALITY, "confidence": QUALITY, "folds": FOLDS, "llr": LLR}
    searches = {"rank": RANK, "probability": LLR.sigmoid()}
    batch = {name: values[rows] for name, values in (plain | {"people": PEOPLE, "index": INDEX} | searches).items()}
    return batch | {"confidences": rankings, "qualities": rankings}


def cases():
    """Each class, and what it must compute."""
    fixed = metrics.error_vs_reject(SCORES, MATED, QUALITY, 0.01)
    refit = metrics.error_vs_reject(SCORES, MATED, QUALITY, 0.01, "refit", grid=SHARES)
    risk = metrics.decision_risk(SCORES, MATED, QUALITY, 0.01).relative_pauc()
    return {
        "fnmr": (metrics.FNMRAtFMR(0.01), metrics.fnmr_at_fmr(SCORES, MATED, 0.01).fnmr),
        "tar": (metrics.TARAtFAR(0.01), metrics.tar_at_far(SCORES, MATED, 0.01)),
        "eer": (metrics.EER(), metrics.eer(SCORES, MATED)),
        "det": (metrics.DET(), metrics.det_curve(SCORES, MATED)),
        "accuracy": (metrics.FoldAccuracy(), metrics.accuracy(SCORES, MATED, FOLDS)),
        "pauc": (metrics.ErrorVsReject(0.01), fixed.relative_pauc()),
        "curve": (metrics.ErrorVsRejectCurve(0.01), (fixed.rejected, fixed.error)),
        "sampled": (metrics.ErrorVsRejectCurve(0.01, shares=SHARES), (SHARES, fixed.at(SHARES))),
        "refitted": (metrics.ErrorVsRejectCurve(0.01, "refit", shares=SHARES), (SHARES, refit.error)),
        "table": (metrics.TARAfterRejection([0.01], SHARES), 1 - refit.error),
        "risk": (metrics.DecisionRisk(0.01), risk),
        "confidences": (metrics.ConfidenceComparison(["given", "other"], 0.01), risk),
        "qualities": (metrics.QualityComparison(["given", "other"], 0.01), fixed.relative_pauc()),
        "fnir": (metrics.FNIRAtFPIR(0.01), metrics.fnir_at_fpir(SCORES, RANK, 0.01).fnir),
        "cmc": (metrics.CMC(3), metrics.cmc(RANK, 3)),
        "candidates": (metrics.CandidateECE(), candidate_reliability(LLR.sigmoid(), RANK).ece),
        "searches": (metrics.SearchErrorVsReject(), search_error_vs_reject(SCORES, RANK, QUALITY).relative_pauc()),
        "cllr": (metrics.Cllr(), metrics.cllr(LLR, MATED)),
        "min_cllr": (metrics.MinCllr(), metrics.min_cllr(LLR, MATED)),
        "ece": (metrics.ECE(), metrics.ece(LLR, MATED)),
    }


def numbers(value):
    """Of a comparison, those of the ranking `given`."""
    value = value["given"] if isinstance(value, dict) else value
    parts = value if isinstance(value, tuple) else [value]
    return np.concatenate([np.ravel(part) for part in parts]).tolist()


def collection():
    return MetricCollection({name: metric for name, (metric, _) in cases().items()})


def expected():
    return {name: pytest.approx(numbers(value), abs=1e-6) for name, (_, value) in cases().items()}


def test_every_class_has_a_case():
    classes = {getattr(metrics, name) for name in dir(metrics) if name[0].isupper()}
    assert {type(metric) for metric, _ in cases().values()} == classes


class UsersModule(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.all, self.lopsided, self.epochs = collection(), metrics.EER(), []

    def validation_step(self, batch, batch_index):
        self.all.update(**columns(*batch))
        if self.global_rank == 0 and batch_index == 0:  # the other process never updates this one
            self.lopsided.update(SCORES, MATED)
        self.log("lopsided", self.lopsided)

    def on_validation_epoch_end(self):
        figures = {name: numbers(metric.compute()) for name, metric in self.all.items()}
        figures["interval"] = list(self.all["confidences"].result().interval("given"))
        self.epochs.append(figures)
        self.all.reset()


def validate(**options):
    """The figures of two epochs."""
    module, loader = UsersModule(), DataLoader(TensorDataset(INDEX), batch_size=77)
    trainer = pl.Trainer(accelerator="cpu", logger=False, enable_progress_bar=False, **options)
    logged = [trainer.validate(module, loader, verbose=False)[0] for _ in range(2)]
    return [figures | more for figures, more in zip(module.epochs, logged, strict=True)], trainer.is_global_zero


def expected_epochs():
    given = {"given": QUALITY}
    contest = metrics.ConfidenceComparison(["given"], 0.01).result_for(SCORES, MATED, given, PEOPLE)
    more = {"lopsided": metrics.eer(SCORES, MATED), "interval": list(contest.interval("given"))}
    return [expected() | {name: pytest.approx(value) for name, value in more.items()}] * 2


def test_in_one_process():
    assert validate()[0] == expected_epochs()


def test_on_two_processes_with_a_repeated_sample_and_an_empty_one():
    output = subprocess.run([sys.executable, __file__], capture_output=True, text=True, check=True, timeout=120).stdout
    assert json.loads(output.splitlines()[-1]) == expected_epochs()


def test_a_collection_computes_and_plots():
    every = collection()
    for rows in INDEX.split(300):
        every.update(**columns(rows))
    assert float(every.compute()["confidences_given"]) == pytest.approx(cases()["risk"][1])
    for name, metric in every.items():
        for value in (None, metric.compute(), [metric.compute()] * 2):
            figure, axes = metric.plot(value)
            assert axes.lines, name
            plt.close(figure)
    _, axes = every["curve"].plot()
    assert axes.lines[0].get_ydata().tolist() == cases()["curve"][1][1].tolist()
    plt.close("all")


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_the_state_is_no_larger_than_what_it_is_given(dtype):
    metric = metrics.FNMRAtFMR(0.01)
    metric.update(SCORES.to(dtype), MATED)
    assert metric.rows()["scores"].dtype == dtype
    held = sum(part.nbytes for parts in metric.metric_state.values() for part in parts)
    assert held == len(SCORES) * (dtype.itemsize + 2)  # a byte for the label, and one for having no index


def test_one_result_neither_copies_its_rows_nor_keeps_them():
    class Address(metrics.EER):
        def _analyse(self, rows):
            self.address = rows["scores"].data_ptr()
            return super()._analyse(rows)

    metric = Address()
    assert metric.result_for(SCORES, MATED).half_total_error == metrics.eer(SCORES, MATED)
    assert metric.address == SCORES.data_ptr()
    assert not any(metric.metric_state.values())


def test_scores_outside_zero_to_one_stay_as_they_are():
    det = metrics.DET()
    det.update(torch.tensor([0.4, 0.6]), torch.tensor([1, 1]))
    det.update(torch.tensor([-0.2, 0.1]), torch.tensor([0, 0]))
    assert det.compute().threshold[:4].tolist() == pytest.approx([-0.2, 0.1, 0.4, 0.6])


def test_a_comparison_refuses_other_names_and_people_for_some_pairs_only():
    metric = metrics.ConfidenceComparison(["a"], 0.01)
    with pytest.raises(FaceuqError, match=r"compares \['a'\], but was given \['b'\]"):
        metric.update(SCORES, MATED, {"b": QUALITY})
    metric.update(SCORES, MATED, {"a": QUALITY}, PEOPLE)
    metric.update(SCORES, MATED, {"a": QUALITY})
    with pytest.raises(FaceuqError, match="people in every update"):
        metric.compute()


def test_evaluation_and_validation_get_their_figures_from_the_classes(tmp_path, monkeypatch, faces, verifier):
    computed, compute = [], PairMetric.compute

    def remembering(self):
        value = compute(self)
        computed.append((type(self).__name__, value))
        return value

    def first(name):
        return next(value for kind, value in computed if kind == name)

    monkeypatch.setattr(PairMetric, "compute", remembering)
    results = evaluate(tmp_path / "out", "data=folders", f"data.root={faces}", f"verifier={verifier}")
    assert float(first("FNMRAtFMR")) == results["headline"]["fnmr"]
    assert float(first("EER")) == results["eer"]
    assert float(first("QualityComparison")["probe"]) == results["pauc"]["probe"]
    assert float(first("ConfidenceComparison")["calibrated"]) == results["decision_risk"]["calibrated"]
    assert ("Cllr", results["calibration"]["cllr"]) in [each for each in computed if each[0] == "Cllr"]
    assert ("ECE", results["calibration"]["ece"]) in [each for each in computed if each[0] == "ECE"]

    computed.clear()
    run("train", "experiment=classifier", *TINY, f"data.root={faces}", f"output_dir={tmp_path / 'trained'}")
    assert {"EER", "ErrorVsReject"} <= {kind for kind, _ in computed}


if __name__ == "__main__":
    results, leads = validate(strategy="ddp", devices=2)
    if leads:
        print(json.dumps(results))
