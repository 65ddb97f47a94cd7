"""Embedding, dropout spread and the probe."""

import logging
from collections.abc import Iterator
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

from .harness import Row, apart, timed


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
def _spread() -> list[Row]:
    observer, images = Observer(_recognizer("arcface", "100")), _images(64)
    embedding, faces = timed(lambda: (faces := observer({observer.crop: images}), faces.embeddings)[0], 2)
    features, weight, bias = faces.features, faces.layer.weight, faces.layer.bias
    sampling, sampled = timed(
        lambda: torch.stack([F.normalize(F.linear(F.dropout(features, 0.4), weight, bias)) for _ in range(100)]).std(0),
        2,
    )
    seconds, closed = timed(lambda: faces.layer.std(features, faces.layer.embed(features)), 5)
    assert abs((closed / sampled).mean() - 1) < 0.015
    return [
        Row(
            "Dropout spread, 25,088 to 512, 64 faces",
            sampling,
            seconds,
            None,
            f"{seconds / embedding:.1%} on top of an IResNet-100",
        )
    ]


def spread(_root: Path) -> Iterator[Row]:
    yield from apart(_spread, tuned=True)[0]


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


def embedding(root: Path) -> Iterator[Row]:
    on_gpu = torch.cuda.is_available()
    for name, family, variant, people in (
        ("ResNet-18", "timm", "resnet18", 250),
        ("IResNet-50", "arcface", "50", 16),
        ("EdgeFace-XS", "timm", "edgenext_x_small", 250),
    ):
        faces = Synthetic("test", 2500 if on_gpu else people, 8, 112, root).dataset.faces
        assert faces.source is not None
        folder, pairs = Path(faces.source.location), np.random.default_rng(0).integers(len(faces), size=(10_000, 2))
        baseline, expected = apart(_embed, folder, family, variant, None)[0]
        for fast in (False, True):
            (seconds, embeddings), peak = apart(_embed, folder, family, variant, fast, tuned=True)
            gap = (faceuq.score_pairs(embeddings, pairs) - faceuq.score_pairs(expected, pairs)).abs().max()
            assert fast or gap < 1e-4
            remark = f"{len(faces) / seconds:,.0f} faces/s; scores differ by at most {gap:.0e}"
            yield Row(f"Files to embeddings, {name}{', fast=true' * fast}", baseline, seconds, peak, remark)


@torch.no_grad()
def _probe(family: str, variant: str, count: int) -> tuple[float, float]:
    observer, images = Observer(_recognizer(family, variant)), _images(count)
    width = observer({observer.crop: images}, stages=True).stages.shape[1]
    network = Probe(width, 512, 512, 16).to(images.device).eval()
    # Taking turns keeps a drift in the machine's speed out of the difference.
    turns = [
        (
            timed(lambda: observer({observer.crop: images}).embeddings)[0],
            timed(lambda: network(observer({observer.crop: images}, stages=True)))[0],
        )
        for _ in range(15)
    ]
    return tuple(np.median(turns, axis=0))


def probe(_root: Path) -> Iterator[Row]:
    for name, *network in (("EdgeFace-XS", "timm", "edgenext_x_small", 128), ("IResNet-50", "arcface", "50", 16)):
        plain, probed = apart(_probe, *network, tuned=True)[0]
        yield Row(f"Embedding with the probe, {name}", plain, probed, None, f"{probed / plain - 1:+.1%}")
