"""Embedding, dropout spread and the probe."""

import io
import logging
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch.utils.data import DataLoader, Dataset

import faceuq
from faceuq.confidence.probe import Probe
from faceuq.datamodules import Folders, Synthetic
from faceuq.estimators import Observer
from faceuq.kernels import best_device
from faceuq.networks.recognizer import Blueprint, Recognizer
from faceuq.uncertainty.dropout import Dropout

from .harness import Inputs, Row, apart, in_turns, timed
from .machine import count_flop, least_seconds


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

    sampling, sampled = timed(lambda: torch.stack([one_pass() for _ in range(100)]).std(0), 2)
    seconds, closed = timed(lambda: layer.std(features, layer.embed(features)), 10)
    assert abs((closed / sampled).mean() - 1) < 0.015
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


@torch.no_grad()
def _embed(folder: Path, family: str, variant: str, fast: bool | None) -> tuple[float, torch.Tensor]:
    """`fast` is None for the baseline."""
    import pytorch_lightning as pl

    from faceuq.estimators.builtin import Reading
    from faceuq.lightning_modules import MCDropoutEvaluator

    logging.disable(logging.INFO)
    recognizer, device = _recognizer(family, variant), best_device()
    if fast is None:
        torch.backends.cudnn.allow_tf32 = False
        recognizer.to(device)
        loader = DataLoader(_Files(folder), 64, num_workers=16 if device.type == "cuda" else 0)
        seconds, batches = timed(lambda: [recognizer.head(recognizer.trunk(batch.to(device))) for batch in loader], 2)
    else:
        module, data = (
            MCDropoutEvaluator(Observer(recognizer, fast=fast), {"embeddings": Reading("embeddings")}),
            Folders(folder),
        )
        trainer = pl.Trainer(devices=1, logger=False, enable_progress_bar=False)
        seconds, batches = timed(lambda: [batch["embeddings"] for batch in trainer.predict(module, data)], 2)  # type: ignore[union-attr,call-overload]
    return seconds, torch.cat(batches).cpu()


def _onnx_runtime(folder: Path, family: str, variant: str) -> float:
    """The same network and files through ONNX Runtime, as InsightFace's package runs its models."""
    import onnxruntime

    recognizer, graph = _recognizer(family, variant), io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        network, example = torch.nn.Sequential(recognizer.trunk, recognizer.head).eval(), torch.zeros(2, 3, 112, 112)
        torch.onnx.export(network, (example,), graph, input_names=["x"], dynamic_axes={"x": {0: "n"}}, dynamo=False)  # type: ignore[arg-type]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session, loader = onnxruntime.InferenceSession(graph.getvalue(), options), DataLoader(_Files(folder), 32)
    return timed(lambda: [session.run(None, {"x": batch.numpy()}) for batch in loader], 2)[0]


def embedding(inputs: Inputs) -> Iterator[Row]:
    on_gpu = torch.cuda.is_available()
    for name, family, variant, people in (
        ("ResNet-18", "timm", "resnet18", 250),
        ("IResNet-50", "arcface", "50", 16),
        ("EdgeFace-XS", "timm", "edgenext_x_small", 250),
    ):
        faces = Synthetic("test", 2500 if on_gpu else people, 8, 112, inputs.root).dataset.faces
        assert faces.source is not None
        folder, pairs = Path(faces.source.location), np.random.default_rng(0).integers(len(faces), size=(10_000, 2))
        flop = len(faces) * count_flop(partial(_recognizer(family, variant), _images(1).cpu()))
        baseline, expected = apart(_embed, folder, family, variant, None)[0]
        for fast in (False, True):
            (seconds, embeddings), peak = apart(_embed, folder, family, variant, fast, tuned=True)
            gap = (faceuq.score_pairs(embeddings, pairs) - faceuq.score_pairs(expected, pairs)).abs().max()
            assert fast or gap < 1e-4
            job = f"Files to embeddings, {name}{', fast=true' * fast}"
            remark = f"{len(faces) / seconds:,.0f} faces/s; scores differ by at most {gap:.0e}"
            yield Row(job, baseline, seconds, peak, remark, least_seconds(flop, bfloat16=fast))
            if not fast and not on_gpu:
                yield Row("  against ONNX Runtime", apart(_onnx_runtime, folder, family, variant)[0], seconds)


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
