"""`faceuq.evaluate`, `fit_verifier`, `compare` and `align`, against the commands that do the same."""

import html
import io
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from helpers import QUIET, TINY, evaluate, metrics_of, random_scores, run, write_lines
from PIL import Image

import faceuq
from faceuq import FaceuqError
from faceuq.confidence import Confidence
from faceuq.datamodules import Folders, Scores
from faceuq.estimators import EmbeddingNorm


@pytest.fixture(scope="module")
def network(trained):
    return faceuq.load_recognizer("trained", trained)


@pytest.fixture
def scores(tmp_path):
    rows = (f"{score},{mated:d},{quality}" for score, mated, quality in zip(*random_scores(0), strict=True))
    return write_lines(tmp_path / "scores.csv", "score,mated,quality", *rows)


def test_dir_lists_every_name_and_each_can_be_had():
    assert {"evaluate", "fit_verifier", "compare", "align", "Verifier"} <= set(dir(faceuq))
    assert all(getattr(faceuq, name).__doc__ for name in dir(faceuq))


@pytest.mark.parametrize("cache", [True, False])
def test_an_evaluation_is_that_of_the_command(tmp_path, faces, verifier, recognizer, train_faces, cache):
    root = shutil.copytree(faces, tmp_path / "faces")
    (root / "generated_test_0000/broken.jpg").write_bytes(b"")
    run("train", "experiment=pcnet", *TINY, *recognizer, f"data.root={train_faces}", f"output_dir={tmp_path}")
    pcnet = tmp_path / "pcnet.safetensors"

    result = faceuq.evaluate(Folders(root), verifier=verifier, estimators={"pcnet": pcnet}, fmr=0.01, cache=cache)
    options = [f"verifier={verifier}", f"pcnet={pcnet}", "evaluation.fmr=0.01", "cache=false"]
    assert result.metrics == evaluate(tmp_path / "command", "data=folders", f"data.root={root}", *options)
    assert result.results.counts.failed == 1
    for name, table in (("pairs", result.pairs), ("faces", result.faces)):
        assert table.to_pandas().equals(pq.read_table(tmp_path / f"command/{name}.parquet").to_pandas())


def test_without_the_cache_nothing_is_written(tmp_path, monkeypatch, faces, network):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FACEUQ_CACHE", str(tmp_path / "cache"))
    assert faceuq.evaluate(Folders(faces), network, cache=False).metrics["counts"]["faces"] == 125
    assert not list(tmp_path.iterdir())


def test_saved_files_are_the_commands_and_are_replaced_only_on_request(tmp_path, scores):
    result = faceuq.evaluate(Scores(scores))
    report = result.save(tmp_path / "python")
    evaluate(tmp_path / "command", "data=scores", f"data.path={scores}", plots=True)
    assert report.read_bytes() == (tmp_path / "command/report.html").read_bytes()
    with pytest.raises(FaceuqError, match="overwrite=True"):
        result.save(tmp_path / "command")
    faceuq.evaluate(Scores(scores), label="again").save(tmp_path / "command", overwrite=True)
    assert metrics_of(tmp_path / "command")["run"]["label"] == "again"

    comparison = faceuq.compare([result, tmp_path / "command"])
    assert comparison.tables["pauc"].header == ["Rejecting by", "scores", "again"]
    assert [line.get_label() for line in comparison.plots["det"].axes[0].lines] == ["scores", "again"]


def test_a_notebook_shows_the_report_without_faces_or_names(tmp_path, faces, network):
    people = sorted(folder.name for folder in faces.iterdir())
    rows = (f"{name},{'Secretton' if at % 2 else 'Hideby'}" for at, name in enumerate(people))
    data = Folders(faces, attributes=write_lines(tmp_path / "sites.csv", "person,site", *rows))
    result = faceuq.evaluate(data, network, label='"><script>')
    shown = result._repr_html_()
    (page,) = map(html.unescape, re.findall(r'\A<iframe sandbox [^<>]*srcdoc="([^"<>]*)"></iframe>\Z', shown))
    assert page.count("data:image/png") == len(result.plots) > 5
    assert "misses" in page
    assert "misses" in repr(result)
    assert "Secretton" in result.tables["groups_0"]._repr_html_()
    for private in ("image/jpeg", "Secretton", people[0], "<script>"):
        assert private not in page
    assert Image.open(io.BytesIO(result.plots["det"]._repr_png_())).width == 800


def test_a_fitted_verifier_is_that_of_the_command(tmp_path, faces, train_faces, recognizer, network):
    options = ["confidence.steps=30", "confidence.cameras=1", "policy.max_fmr=0.02", "cache=false", *QUIET]
    data = ["data=folders", f"data.root={train_faces}"]
    run("train", "experiment=confidence", *data, *recognizer, *options, f"output_dir={tmp_path / 'command'}")
    with torch.inference_mode():
        fitted = faceuq.fit_verifier(Folders(train_faces), network, max_fmr=0.02, steps=30, cameras=1, cache=False)
    fitted.save(tmp_path / "python")
    manifest = (tmp_path / "python/verifier.json").read_text()
    assert manifest == (tmp_path / "command/verifier/verifier.json").read_text()
    assert fitted.held_out == json.loads(manifest)["settings"]["population"]["held_out"]

    pair = sorted(faces.glob("*/*.jpg"))[:2]
    assert fitted.verify(*pair) == faceuq.Verifier.load(tmp_path / "python").verify(*pair)
    with pytest.raises(FaceuqError, match="overwrite=True"):
        fitted.save(tmp_path / "command/verifier")
    (tmp_path / "python/notes.txt").write_text("mine")
    fitted.save(tmp_path / "python", overwrite=True)
    assert (tmp_path / "python/notes.txt").read_text() == "mine"


def test_a_limit_that_the_data_cannot_support_is_logged(scores, caplog, monkeypatch):
    monkeypatch.setattr("faceuq.pipeline.fitting.log.handlers", [caplog.handler])
    fitted = faceuq.fit_verifier(Scores(scores), max_fmr=1e-6, steps=20)
    assert "never accepts" in caplog.text
    assert faceuq.evaluate(Scores(scores), verifier=fitted).metrics["policy"]["false_accept"] == 0


class Broken(Confidence):
    def __init__(self, make):
        self.make = make

    def __call__(self, decisions):
        return self.make(decisions)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fmrr": 0.01}, "cannot be 'fmrr'"),
        ({"estimators": {"norm": EmbeddingNorm()}}, "norm= needs images"),
        ({"confidences": {"mine": len}}, "must be a subclass"),
        ({"confidences": {"oracle": Broken(lambda each: each.scores)}}, "'oracle'"),
        ({"confidences": {"mine": Broken(lambda each: each.scores[1:])}}, "mine must hold one number per pair"),
        ({"confidences": {"mine": Broken(lambda each: each.scores * np.nan)}}, "mine holds NaN"),
        ({"confidences": {"mine": Broken(lambda each: each.qualities("pcnet"))}}, "Choose from: quality"),
        ({"recognizer": torch.nn.Identity()}, "load_recognizer"),
        ({"data": "faces"}, "Folders"),
    ],
)
def test_a_wrong_argument_is_named(scores, options, message):
    with pytest.raises(FaceuqError, match=message):
        faceuq.evaluate(**{"data": Scores(scores), **options})


def test_aligning_gives_the_crop_that_the_landmarks_give(photographs, yunet):
    first, second = list(photographs.values())[0:5:4]
    for picture in (first.whole, np.rot90(first.whole, 2)):
        crop = faceuq.align(picture, detector=yunet)
        assert np.corrcoef(crop.ravel(), first.aligned.ravel())[0, 1] > 0.9
    both = np.hstack([first.whole, second.whole])
    with pytest.raises(FaceuqError, match="several faces"):
        faceuq.align(both, detector=yunet)
    chosen = faceuq.align(faceuq.FaceIn(both, 2), detector=yunet).ravel()
    assert np.corrcoef(chosen, second.aligned.ravel())[0, 1] > 0.8 > np.corrcoef(chosen, first.aligned.ravel())[0, 1]
    with pytest.raises(FaceuqError, match="no face found"):
        faceuq.align(np.zeros((200, 200, 3), np.uint8), detector=yunet)


HOST_PROGRAM = """
import csv, gc, logging, os, random, signal, sys, warnings

# What the libraries themselves do on import is not faceuq's to undo.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
import albumentations, cv2, matplotlib, numpy as np, pytorch_lightning, scipy.cluster, scipy.optimize, timm, torch
del os.environ["NO_ALBUMENTATIONS_UPDATE"]
torch.optim.AdamW([torch.zeros(1)])

def settings():
    return {
        "environment": dict(os.environ),
        "random": (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()),
        "threads": (torch.get_num_threads(), cv2.getNumThreads()),
        "torch": (torch.is_grad_enabled(), torch.backends.mkldnn.matmul.fp32_precision, torch.backends.cudnn.benchmark),
        "logs": (cv2.utils.logging.getLogLevel(), logging.root.handlers[:], logging.getLogger("faceuq").handlers[:]),
        "python": (csv.field_size_limit(), gc.get_threshold(), signal.getsignal(signal.SIGTERM), warnings.filters[:]),
        "matplotlib": {name: value for name, value in dict.items(matplotlib.rcParams)},
    }

torch.backends.fp32_precision = "tf32"
before = settings()

import faceuq

weights, train, test, output = sys.argv[1:]
recognizer = faceuq.load_recognizer("trained", weights)
verifier = faceuq.fit_verifier(faceuq.datamodules.Folders(train), recognizer, steps=20, cameras=1, max_faces=200)
result = faceuq.evaluate(faceuq.datamodules.Folders(test, num_workers=1), verifier=verifier)
faceuq.compare([result, result.save(output).parent])
verifier.verify(*(f"{test}/generated_test_0000/0{at}.jpg" for at in (0, 1)))

after = settings()
changed = {name: str(after[name])[:500] for name in before if before[name] != after[name]}
assert not changed, changed
torch.backends.fp32_precision = "ieee"
assert torch.backends.mkldnn.matmul.fp32_precision == "ieee"
assert "faceuq.workflows" not in sys.modules
"""


def test_the_calls_leave_the_process_as_it_was(tmp_path, trained, train_faces, faces):
    arguments = [trained, train_faces, faces, tmp_path / "out"]
    done = subprocess.run([sys.executable, "-c", HOST_PROGRAM, *arguments], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr[-3000:]
