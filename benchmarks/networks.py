"""Embedding, dropout spread and the probe."""

import io
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch.utils.data import DataLoader, Dataset

import faceuq
from faceuq._compute.kernels import best_device
from faceuq.datamodules import Folders, Synthetic
from faceuq.estimators import Observer
from faceuq.estimators.dropout import Dropout
from faceuq.networks.recognizer import Blueprint, Recognizer
from faceuq.records import Array
from faceuq.verifier.probe import Probe

from .harness import Inputs, Row, apart, in_turns, process, timed
from .machine import count_flop, least_seconds

Batches = Callable[[], list[torch.Tensor]]


def _recognizer(family: str, variant: str) -> Recognizer:
    """Random weights, with batch-norm statistics that keep the activations in range."""
    torch.manual_seed(0)
    recognizer = Recognizer(Blueprint(family, variant))
    for module in recognizer.modules():
        if hasattr(module, "momentum"):
            module.momentum = 1.0  # type: ignore[assignment]
    with torch.no_grad():
        recognizer(torch.randint(256, (8, 112, 112, 3)))
    return recognizer.eval()


def _images(count: int) -> torch.Tensor:
    return torch.randint(256, (count, 112, 112, 3), dtype=torch.uint8, device=best_device())


@torch.no_grad()
def _spread(kind: str) -> tuple[float, float, float]:
    observer, images = Observer(_recognizer("arcface", "100"), Dropout(kind=kind)), _images(64)
    embedding, faces = timed(lambda: (faces := observer({observer.crop: images}), faces.embeddings)[0], 2)
    features, layer = faces.features, faces.layer

    def one_pass() -> torch.Tensor:
        kept = F.dropout(features.new_ones(len(features), features.shape[1] // layer.run, 1), layer.rate)
        dropped = (features.unflatten(1, (-1, layer.run)) * kept).flatten(1)
        return F.normalize(F.linear(dropped, layer.weight, layer.bias))

    jobs = [
        lambda: torch.stack([one_pass() for _ in range(100)]).std(0),
        lambda: layer.std(features, layer.embed(features)),
    ]
    sampled, closed = (job() for job in jobs)
    assert abs((closed / sampled).mean() - 1) < 0.015
    sampling, seconds = in_turns(jobs, 7, warm=True)
    return sampling, seconds, embedding


def spread(_inputs: Inputs) -> Iterator[Row]:
    for kind, products in (("element", 4), ("channel", 2)):
        (sampling, seconds, embedding), peak = apart(_spread, kind, tuned=True)
        job, remark = (
            f"Dropout spread by {kind}, 25,088 to 512, 64 faces",
            f"{seconds / embedding:.1%} on top of an IResNet-100",
        )
        yield Row(job, sampling, seconds, peak, remark, least_seconds(flop=products * 64 * 2 * 25_088 * 512))


class _Files(Dataset):
    def __init__(self, folder: Path) -> None:
        self.files = sorted(folder.glob("*/*.jpg"))

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, at: int) -> torch.Tensor:
        return torch.tensor(np.asarray(Image.open(self.files[at]).convert("RGB"))).permute(2, 0, 1) / 127.5 - 1


def _plain_loop(recognizer: Recognizer, folder: Path) -> Batches:
    torch.backends.cudnn.allow_tf32 = False
    recognizer.to(device := best_device())
    loader = DataLoader(_Files(folder), 64, num_workers=16 if device.type == "cuda" else 0)
    return lambda: [recognizer.head(recognizer.trunk(batch.to(device))) for batch in loader]


def _onnx_runtime(recognizer: Recognizer, folder: Path) -> Batches:
    """As InsightFace's package runs its models."""
    import onnxruntime

    with warnings.catch_warnings(action="ignore"):
        network, example = torch.nn.Sequential(recognizer.trunk, recognizer.head).eval(), torch.zeros(2, 3, 112, 112)
        graph = io.BytesIO()
        torch.onnx.export(network, (example,), graph, input_names=["x"], dynamic_axes={"x": {0: "n"}}, dynamo=False)  # type: ignore[arg-type]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session, loader = onnxruntime.InferenceSession(graph.getvalue(), options), DataLoader(_Files(folder), 32)
    return lambda: [torch.from_numpy(session.run(None, {"x": batch.numpy()})[0]) for batch in loader]


def _faceuq(recognizer: Recognizer, folder: Path, fast: bool) -> Batches:
    import pytorch_lightning as pl

    from faceuq.estimators.builtin import Reading
    from faceuq.lightning_modules import MCDropoutEvaluator

    logging.disable(logging.INFO)
    module = MCDropoutEvaluator(Observer(recognizer, fast=fast), {"embeddings": Reading("embeddings")})
    trainer, data = pl.Trainer(devices=1, logger=False, enable_progress_bar=False), Folders(folder)
    return lambda: [batch["embeddings"] for batch in trainer.predict(module, data)]  # type: ignore[union-attr,call-overload]


_WAYS: dict[str, Callable[[Recognizer, Path], Batches]] = {
    "plain": _plain_loop,
    "onnx": _onnx_runtime,
    "default": partial(_faceuq, fast=False),
    "fast": partial(_faceuq, fast=True),
}


@cache
def _embedder(way: str, folder: Path, family: str, variant: str) -> Batches:
    return _WAYS[way](_recognizer(family, variant), folder)


@torch.no_grad()
def _embed(*task: Any) -> Array:
    return torch.cat(_embedder(*task)()).cpu().numpy()


def _race(name: str, folder: Path, count: int, family: str, variant: str) -> Iterator[Row]:
    ways = [way for way in _WAYS if way != "onnx" or not torch.cuda.is_available()]
    with ExitStack() as stack:
        calls = {way: stack.enter_context(process(tuned=way in ("default", "fast"))) for way in ways}
        jobs = {way: partial(call, _embed, way, folder, family, variant) for way, call in calls.items()}
        results = {way: job() for way, job in jobs.items()}
        seconds = dict(zip(ways, in_turns(list(jobs.values()), 3, warm=True), strict=True))
    pairs = np.random.default_rng(0).integers(count, size=(10_000, 2))
    scores = {way: faceuq.score_pairs(embeddings, pairs) for way, (embeddings, _) in results.items()}
    gaps = {way: np.abs(values - scores["plain"]).max() for way, values in scores.items()}
    assert all(gap < 1e-4 for way, gap in gaps.items() if way != "fast")
    flop = count * count_flop(partial(_recognizer(family, variant), _images(1).cpu()))
    for way, job in (("default", f"Files to embeddings, {name}"), ("fast", "  with fast=true")):
        remark = f"{count / seconds[way]:,.0f} faces/s; scores differ by at most {gaps[way]:.0e}"
        yield Row(job, seconds["plain"], seconds[way], results[way][1], remark, least_seconds(flop, 0, way == "fast"))
    if "onnx" in ways:
        yield Row("  by default, against ONNX Runtime", seconds["onnx"], seconds["default"])


def embedding(inputs: Inputs) -> Iterator[Row]:
    for name, family, variant, people in (
        ("ResNet-18", "timm", "resnet18", 128),
        ("IResNet-50", "arcface", "50", 8),
        ("EdgeFace-XS", "timm", "edgenext_x_small", 256),
    ):
        faces = Synthetic("test", 2500 if torch.cuda.is_available() else people, 8, 112, inputs.root).dataset.faces
        assert faces.source is not None
        yield from _race(name, Path(faces.source.location), len(faces), family, variant)


@torch.no_grad()
def _probe(family: str, variant: str, count: int) -> list[float]:
    observer, images = Observer(_recognizer(family, variant)), _images(count)
    observe = partial(observer, {observer.crop: images})
    network = Probe(observe(stages=True).stages.shape[1], 512, 512, 16).to(images.device).eval()
    return in_turns([lambda: observe().embeddings, lambda: network(observe(stages=True))], 40)


def probe(_inputs: Inputs) -> Iterator[Row]:
    for name, *network in (("EdgeFace-XS", "timm", "edgenext_x_small", 64), ("IResNet-50", "arcface", "50", 8)):
        plain, probed = apart(_probe, *network, tuned=True)[0]
        yield Row(f"Embedding with the probe, {name}", plain, probed, None, f"{probed / plain - 1:+.1%}")
