import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from hydra.core.global_hydra import GlobalHydra
from PIL import Image

from faceuq.cli import scripts, tool
from faceuq.datamodules.drawing import TRAITS, draw_face
from faceuq.imaging.decoding import encode_jpeg

ROOT = Path(__file__).parents[1]
WITH_TESTS = {"PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")])}
QUIET = ["wandb.mode=disabled", "trainer.enable_progress_bar=false"]
TINY = [
    "data=folders",
    "budget=demo",
    "budget.steps=6",
    "budget.batch_size=32",
    "budget.classifier.backbone=test_resnet",
    "budget.classifier.embedding_size=32",
    "trainer.precision=32",
    "data.crop.size=32",
    *QUIET,
]


def run(script, *arguments):
    """A command, in this process. One that fails raises SystemExit with its message."""
    GlobalHydra.instance().clear()
    with mock.patch.object(sys, "argv", [script, *map(str, arguments)]):
        {"train": scripts.train, "evaluate": scripts.evaluate, "faceuq": tool.main}[script]()


def command(script, *arguments):
    return [sys.executable, str(ROOT / f"{script}.py"), *map(str, arguments)]


def launch(script, *arguments, **options):
    """A command, in a process of its own."""
    return subprocess.run(
        command(script, *arguments), capture_output=True, text=True, timeout=240, check=False, **options
    )


def evaluate(output, *arguments, plots=False):
    """The metrics of an evaluation. Plots take most of a small one's time, so they are drawn only on request."""
    with mock.patch("faceuq.report.plots.save_plot", return_value=b"") if not plots else mock.patch.dict({}):
        run("evaluate", *QUIET, *arguments, f"output_dir={output}")
    return metrics_of(output)


def metrics_of(output):
    return json.loads((Path(output) / "metrics.json").read_text())


def write_face(path, person=0, size=32):
    rng = np.random.default_rng(list(str(path).encode()[-24:]))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data := encode_jpeg(draw_face(np.random.default_rng(person).random(TRAITS), rng, size)))
    return data


def write_lines(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def random_scores(seed, count=3000, decimals=None):
    """Scores, labels and a quality that the mated scores depend on. `decimals` makes ties."""
    rng = np.random.default_rng(seed)
    mated, quality = rng.random(count) < 0.3, rng.random(count)
    scores = rng.normal(0, 0.1, count) + mated * 0.6 * quality
    return (scores, mated, quality) if decimals is None else (scores.round(decimals), mated, quality.round(1))


class Photograph(NamedTuple):
    whole: np.ndarray
    aligned: np.ndarray
    landmarks: np.ndarray


def write_images(root, images):
    """Arrays by name. Returns the options that evaluate all pairs of them."""
    for name, image in images.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.ascontiguousarray(image).clip(0, 255).astype(np.uint8)).save(root / name, compress_level=1)
    return ["data=folders", f"data.root={root}", "data.impostors=all"]


def random_embeddings(people=30, each=6, noise=0.6):
    """Unit rows, and each one's person."""
    rng = np.random.default_rng(0)
    person = np.arange(people * each) // each
    rows = rng.normal(size=(people, 64))[person] + noise * rng.normal(size=(len(person), 64))
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32), person


def train_small_recognizer(faces, output):
    budget = ["budget.steps=250", "model.head=pooled", "model.dropout=0.2"]
    budget += ["model.loss=arcface", "model.scale=24", "model.margin=0.15"]
    run("train", "experiment=classifier", *TINY, *budget, f"data.root={faces}", f"output_dir={output}")
