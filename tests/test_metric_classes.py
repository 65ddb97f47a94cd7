import json
import subprocess
import sys

import pytest
import pytorch_lightning as pl
import torch
from helpers import random_scores
from torch.utils.data import DataLoader, TensorDataset

from faceuq import metrics

SCORES, MATED, QUALITY = map(torch.tensor, random_scores(0, 1001))
FOLDS = torch.arange(1001) % 10
EXPECTED = {
    "fnmr": metrics.fnmr_at_fmr(SCORES, MATED, 0.01).fnmr,
    "tar": metrics.tar_at_far(SCORES, MATED, 0.01),
    "eer": metrics.eer(SCORES, MATED),
    "accuracy": metrics.accuracy(SCORES, MATED, FOLDS),
    "pauc": metrics.error_vs_reject(SCORES, MATED, QUALITY, 0.01).relative_pauc(),
    "risk": metrics.decision_risk(SCORES, MATED, QUALITY, 0.01).relative_pauc(),
}


class UsersModule(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.plain = torch.nn.ModuleDict(
            {"fnmr": metrics.FNMRAtFMR(0.01), "tar": metrics.TARAtFAR(0.01), "eer": metrics.EER()}
        )
        self.ranked = torch.nn.ModuleDict({"pauc": metrics.ErrorVsReject(0.01), "risk": metrics.DecisionRisk(0.01)})
        self.accuracy, self.lopsided = metrics.FoldAccuracy(), metrics.EER()

    def validation_step(self, batch, batch_index):
        scores, mated, quality, folds, index = batch
        for metric in self.plain.values():
            metric.update(scores, mated, index)
        for metric in self.ranked.values():
            metric.update(scores, mated, quality, index)
        self.accuracy.update(scores, mated, folds, index)
        if self.global_rank == 0 and batch_index == 0:  # the other process never updates this one
            self.lopsided.update(SCORES, MATED)
        self.log_dict({**self.plain, **self.ranked, "accuracy": self.accuracy, "lopsided": self.lopsided})


def validate(**options):
    loader = DataLoader(TensorDataset(SCORES, MATED, QUALITY, FOLDS, torch.arange(1001)), batch_size=77)
    trainer = pl.Trainer(accelerator="cpu", logger=False, enable_progress_bar=False, **options)
    return [trainer.validate(UsersModule(), loader, verbose=False)[0] for _ in range(2)], trainer.is_global_zero


def test_in_one_process():
    assert validate()[0] == [pytest.approx({**EXPECTED, "lopsided": EXPECTED["eer"]})] * 2


def test_on_two_processes_with_a_repeated_sample_and_an_empty_one():
    output = subprocess.run([sys.executable, __file__], capture_output=True, text=True, check=True, timeout=120).stdout
    assert json.loads(output.splitlines()[-1]) == [pytest.approx({**EXPECTED, "lopsided": EXPECTED["eer"]})] * 2


def test_scores_outside_zero_to_one_stay_as_they_are():
    det = metrics.DET()
    det.update(torch.tensor([0.4, 0.6]), torch.tensor([1, 1]))
    det.update(torch.tensor([-0.2, 0.1]), torch.tensor([0, 0]))
    assert det.compute().threshold[:4].tolist() == pytest.approx([-0.2, 0.1, 0.4, 0.6])


if __name__ == "__main__":
    results, leads = validate(strategy="ddp", devices=2)
    if leads:
        print(json.dumps(results))
