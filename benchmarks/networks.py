"""Embedding, dropout spread and the probe."""

import io
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch.utils.data import DataLoader, Dataset

import faceuq
from faceuq._compute.kernels import best_device
from faceuq.datamodules import Folders
from faceuq.estimators import Observation, Observer
from faceuq.estimators.dropout import Dropout
from faceuq.estimators.measuring import Measurer
from faceuq.networks.recognizer import Blueprint, Recognizer
from faceuq.records import Array
from faceuq.verifier.stage_probe import StageProbe

from .generated import DIMENSIONS, drawn_faces
from .harness import Inputs, Row, apart, in_turns, process, timed
from .machine import count_flop, least_seconds

Batches = Callable[[], list[torch.Tensor]]
"""Embeds a folder of images, and returns the embeddings batch by batch."""

SIZE = 112  # pixels a side, of every network's input

_SPREAD_FACES = 64
_PASSES = 100  # of sampled dropout, as in Huber et al.
_SAMPLING_ERROR = 0.015  # by which the mean spread of so many passes may differ from the closed form
_IRESNET_FEATURES = 25_088  # that enter its last layer
_SPREAD_PRODUCTS = {"element": 4, "channel": 2}  # with that layer's weight, in the closed form for each kind of dropout

_GPU_PEOPLE = 2500  # whose faces are embedded, with any network
_GPU_WORKERS = 16
_CHECKED_PAIRS = 10_000
_FLOAT32_GAP = 1e-4  # by which scores may differ from the plain loop's


class Architecture(NamedTuple):
    """A recogniser's network, by its usual name and as a blueprint states it."""

    name: str
    family: str
    variant: str


RESNET_18 = Architecture("ResNet-18", "timm", "resnet18")
IRESNET_50 = Architecture("IResNet-50", "arcface", "50")
EDGEFACE_XS = Architecture("EdgeFace-XS", "timm", "edgenext_x_small")

# Work for a few seconds on a CPU, and for a fraction of a second.
_EMBEDDED_PEOPLE = {RESNET_18: 128, IRESNET_50: 8, EDGEFACE_XS: 256}
_PROBED_FACES = {EDGEFACE_XS: 64, IRESNET_50: 8}


def random_network(family: str, variant: str) -> Recognizer:
    """A recogniser with random weights, and batch-norm statistics that keep its activations in range."""
    torch.manual_seed(0)
    recognizer = Recognizer(Blueprint(family, variant))
    for module in recognizer.modules():
        if hasattr(module, "momentum"):  # a batch norm then takes all its statistics from one batch
            module.momentum = 1.0  # type: ignore[assignment]
    with torch.no_grad():
        recognizer(torch.randint(256, (8, SIZE, SIZE, 3)))
    return recognizer.eval()


def random_recognizer(root: Path, architecture: Architecture) -> list[str]:
    """The options for a recogniser of this architecture with random weights, which is saved on first use."""
    weights = root / f"{architecture.name}.safetensors"
    if not weights.exists():
        random_network(architecture.family, architecture.variant).save(weights)
    return ["recognizer=trained", f"recognizer.weights={weights}"]


def _images(count: int) -> torch.Tensor:
    return torch.randint(256, (count, SIZE, SIZE, 3), dtype=torch.uint8, device=best_device())


class _SpreadSeconds(NamedTuple):
    """The time of each way to a batch's dropout spread, and that of embedding the batch."""

    sampled: float
    closed_form: float
    embedding: float


@torch.no_grad()
def _spread(kind: str) -> _SpreadSeconds:
    observer = Observer(random_network("arcface", "100"), Dropout(kind=kind))
    images = {observer.crop: _images(_SPREAD_FACES)}
    embedding_seconds, _ = timed(lambda: Observation(observer, images).embeddings, repeats=2)
    faces = Observation(observer, images)
    features = faces.features
    layer = faces.layer

    def one_pass() -> torch.Tensor:
        by_unit = features.unflatten(1, (-1, layer.run))  # a unit's features are dropped together
        kept = F.dropout(features.new_ones(*by_unit.shape[:2], 1), layer.rate)
        return F.normalize(F.linear((by_unit * kept).flatten(1), layer.weight, layer.bias))

    def sampled() -> torch.Tensor:
        return torch.stack([one_pass() for _ in range(_PASSES)]).std(0)

    def closed_form() -> torch.Tensor:
        return layer.std(features, layer.embed(features))

    assert abs((closed_form() / sampled()).mean() - 1) < _SAMPLING_ERROR
    sampled_seconds, closed_form_seconds = in_turns([sampled, closed_form], rounds=7, warm=True)
    return _SpreadSeconds(sampled_seconds, closed_form_seconds, embedding_seconds)


def spread(_inputs: Inputs) -> Iterator[Row]:
    """Time the closed form of an embedding's spread under dropout, against sampling it."""
    flop_per_product = 2 * _SPREAD_FACES * _IRESNET_FEATURES * DIMENSIONS
    for kind, products in _SPREAD_PRODUCTS.items():
        seconds, peak = apart(_spread, kind, tuned=True)
        job = f"Dropout spread by {kind}, {_IRESNET_FEATURES:,} to {DIMENSIONS}, {_SPREAD_FACES} faces"
        remark = f"{seconds.closed_form / seconds.embedding:.1%} on top of an IResNet-100"
        least = least_seconds(flop=products * flop_per_product)
        yield Row(job, seconds.sampled, seconds.closed_form, peak, remark, least)


class _Files(Dataset):
    """The images in a folder per person, read as most scripts read them: by Pillow, and scaled from -1 to 1."""

    def __init__(self, folder: Path) -> None:
        self.files = sorted(folder.glob("*/*.jpg"))

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, at: int) -> torch.Tensor:
        pixels = np.asarray(Image.open(self.files[at]).convert("RGB"))
        return torch.tensor(pixels).permute(2, 0, 1) / 127.5 - 1


def _plain_loop(recognizer: Recognizer, folder: Path) -> Batches:
    """An eager loop in true float32."""
    torch.backends.cudnn.allow_tf32 = False  # in a process that does nothing else
    device = best_device()
    recognizer.to(device)
    workers = _GPU_WORKERS if device.type == "cuda" else 0
    loader = DataLoader(_Files(folder), 64, num_workers=workers, multiprocessing_context="fork" if workers else None)
    return lambda: [recognizer.head(recognizer.trunk(batch.to(device))) for batch in loader]


def _onnx_graph(recognizer: Recognizer) -> bytes:
    """The recogniser as an ONNX file, whose input `x` is a batch of any size."""
    network = torch.nn.Sequential(recognizer.trunk, recognizer.head).eval()
    example = torch.zeros(2, 3, SIZE, SIZE)
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, (example,), graph, input_names=["x"], dynamic_axes={"x": {0: "n"}}, dynamo=False)  # type: ignore[arg-type]
    return graph.getvalue()


def _onnx_runtime(recognizer: Recognizer, folder: Path) -> Batches:
    """ONNX Runtime, as InsightFace's package runs its models."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(_onnx_graph(recognizer), options)
    loader = DataLoader(_Files(folder), batch_size=32)

    def embed(batch: torch.Tensor) -> torch.Tensor:
        (embeddings,) = session.run(None, {"x": batch.numpy()})
        return torch.from_numpy(embeddings)

    return lambda: [embed(batch) for batch in loader]


def _faceuq(recognizer: Recognizer, folder: Path, fast: bool) -> Batches:
    import pytorch_lightning as pl

    from faceuq.lightning_modules import MCDropoutEvaluator

    logging.disable(logging.INFO)
    module = MCDropoutEvaluator(Measurer(Observer(recognizer, fast=fast), ["embeddings"]))
    trainer, data = pl.Trainer(devices=1, logger=False, enable_progress_bar=False), Folders(folder)
    return lambda: [torch.from_numpy(batch.embeddings) for batch in trainer.predict(module, data)]  # type: ignore[union-attr]


_WAYS: dict[str, Callable[[Recognizer, Path], Batches]] = {
    "plain": _plain_loop,
    "onnx": _onnx_runtime,
    "default": partial(_faceuq, fast=False),
    "fast": partial(_faceuq, fast=True),
}
_OUR_WAYS = ("default", "fast")


class _Entry(NamedTuple):
    """How one way of embedding did in a race."""

    seconds: float
    peak_gb: float
    embeddings: Array


@cache
def _embedder(way: str, folder: Path, architecture: Architecture) -> Batches:
    """Made once in each process, so that only the first run pays for setting up."""
    return _WAYS[way](random_network(architecture.family, architecture.variant), folder)


@torch.no_grad()
def _embed(way: str, folder: Path, architecture: Architecture) -> Array:
    batches = _embedder(way, folder, architecture)()
    return torch.cat(batches).cpu().numpy()


def _race(folder: Path, architecture: Architecture) -> dict[str, _Entry]:
    """Embed the folder in every way, in turns, with a process for each."""
    ways = list(_WAYS)
    if torch.cuda.is_available():
        ways.remove("onnx")  # which would run on the CPU
    with ExitStack() as processes:
        jobs = []
        for way in ways:
            call = processes.enter_context(process(tuned=way in _OUR_WAYS))
            jobs.append(partial(call, _embed, way, folder, architecture))
        first_runs = [job() for job in jobs]
        times = in_turns(jobs, rounds=3, warm=True)
    entries = {}
    for way, seconds, (embeddings, peak) in zip(ways, times, first_runs, strict=True):
        entries[way] = _Entry(seconds, peak, embeddings)
    return entries


def _largest_gap(embeddings: Array, others: Array) -> float:
    """The most by which the score of a random pair differs between two sets of embeddings."""
    pairs = np.random.default_rng(0).integers(len(embeddings), size=(_CHECKED_PAIRS, 2))
    return np.abs(faceuq.score_pairs(embeddings, pairs) - faceuq.score_pairs(others, pairs)).max()


def _race_rows(architecture: Architecture, entries: dict[str, _Entry]) -> Iterator[Row]:
    plain = entries["plain"]
    gaps = {way: _largest_gap(entry.embeddings, plain.embeddings) for way, entry in entries.items()}
    assert all(gap < _FLOAT32_GAP for way, gap in gaps.items() if way != "fast")
    faces = len(plain.embeddings)
    recognizer = random_network(architecture.family, architecture.variant)
    flop = faces * count_flop(partial(recognizer, _images(1).cpu()))
    for way, job in (("default", f"Files to embeddings, {architecture.name}"), ("fast", "  with fast=true")):
        ours = entries[way]
        remark = f"{faces / ours.seconds:,.0f} faces/s; scores differ by at most {gaps[way]:.0e}"
        yield Row(job, plain.seconds, ours.seconds, ours.peak_gb, remark, least_seconds(flop, bfloat16=way == "fast"))
    if "onnx" in entries:
        yield Row("  by default, against ONNX Runtime", entries["onnx"].seconds, entries["default"].seconds)


def embedding(inputs: Inputs) -> Iterator[Row]:
    """Time the way from files to embeddings, against a plain loop and ONNX Runtime."""
    for architecture, cpu_people in _EMBEDDED_PEOPLE.items():
        people = _GPU_PEOPLE if torch.cuda.is_available() else cpu_people
        folder, _ = drawn_faces(inputs.root, "test", people, SIZE)
        yield from _race_rows(architecture, _race(folder, architecture))


@torch.no_grad()
def _probe(family: str, variant: str, count: int) -> list[float]:
    observer, images = Observer(random_network(family, variant)), _images(count)
    observe = partial(Observation, observer, {observer.crop: images})
    network = StageProbe(observe(stages=True).stages.shape[1], 512, 512, 16, 16).to(images.device).eval()
    return in_turns([lambda: observe().embeddings, lambda: network(observe(stages=True))], 40)


def probe(_inputs: Inputs) -> Iterator[Row]:
    """Time what a verifier's probe adds to an embedding."""
    for architecture, faces in _PROBED_FACES.items():
        (plain, probed), _ = apart(_probe, architecture.family, architecture.variant, faces, tuned=True)
        yield Row(f"Embedding with the probe, {architecture.name}", plain, probed, remark=f"{probed / plain - 1:+.1%}")
