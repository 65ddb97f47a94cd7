"""What a release stored must open in every later one. Add an archive for each new version, and change none.

Each holds files that were made from generated faces, with weights rounded so that they compress, and the results
that they gave when they were written.
"""

import json
import tarfile

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from helpers import ROOT, run
from hydra.utils import get_object

from faceuq import Gallery, Template, Verifier, load_recognizer
from faceuq.estimators import PFE, Observation, Observer
from faceuq.imaging.decoding import decode
from faceuq.io.formats import VERSIONS
from faceuq.lightning_modules import FaceClassifier
from faceuq.networks.quality import QualityNet
from faceuq.workflows.resuming import WorkingFolder


def in_each_version(*kinds):
    """An archive holds the kinds of file that have its version."""
    return pytest.mark.parametrize("stored", range(1, max(VERSIONS[kind] for kind in kinds) + 1), indirect=True)


@pytest.fixture(scope="module")
def stored(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(ROOT / f"tests/fixtures/format-{request.param}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder, json.loads((folder / "expected.json").read_text())


@in_each_version("recognizer", "checkpoint")  # the first has a quality network too
@torch.no_grad()
def test_networks_and_checkpoints(stored):
    folder, expected = stored
    images = torch.tensor(decode((folder / "a.png").read_bytes()))[None]
    module = FaceClassifier.load_from_checkpoint(folder / "last.ckpt", map_location="cpu", weights_only=True).eval()
    for recognizer in (load_recognizer("trained", folder / "verifier"), module.recognizer):
        np.testing.assert_allclose(recognizer(images)[0], expected["embedding"], atol=1e-3)
    assert float(QualityNet.load(folder / "pcnet.safetensors")(images)) == pytest.approx(expected["quality"], abs=1e-3)


@pytest.mark.parametrize(
    "stored", [f"quality-{version}" for version in range(2, VERSIONS["quality"] + 1)], indirect=True
)
@torch.no_grad()
def test_flat_heads_shallow_quality_networks_and_pfe(stored):
    folder, expected = stored
    images = torch.tensor(decode((folder / "a.png").read_bytes()))[None]
    recognizer, pfe = load_recognizer("trained", folder), PFE(folder / "pfe.safetensors")
    pfe.check(recognizer)
    np.testing.assert_allclose(recognizer(images)[0], expected["embedding"], atol=1e-3)
    assert float(QualityNet.load(folder / "pcnet.safetensors")(images)) == pytest.approx(expected["quality"], rel=1e-3)
    faces = Observation(Observer(recognizer), {recognizer.crop: images})
    assert float(pfe(faces)) == pytest.approx(expected["pfe"], rel=1e-3)


@in_each_version("verifier")
def test_verifiers(stored):
    folder, expected = stored
    result = Verifier.load(folder / "verifier", device="cpu").verify(folder / "a.png", folder / "b.png")
    assert result.decision == expected["decision"]
    assert [result.score, result.likelihood_ratio, *result.qualities] == pytest.approx(
        expected["verification"], rel=1e-2
    )
    assert list(result.likelihood_ratio_interval or []) == pytest.approx(expected.get("interval", []), rel=1e-2)


@pytest.mark.parametrize("stored", [2], indirect=True)  # the first archive with a verifier that has them
def test_templates_and_galleries(stored):
    folder, expected = stored
    verifier = Verifier.load(folder / "verifier", device="cpu")
    template = Template.from_bytes((folder / "a.template").read_bytes())
    gallery = Gallery(folder / "people.gallery", verifier)
    assert gallery.template("a") == template
    found = gallery.search(folder / "b.png", candidates=len(gallery)).candidates
    assert {each.person: each.probability for each in found} == pytest.approx(expected["search"], rel=1e-2)


@in_each_version("results")
def test_results(stored, tmp_path):
    folder, expected = stored
    run("faceuq", "compare", folder / "results", "--output", tmp_path)
    assert f"{expected['pauc']:.3f}" in (tmp_path / "pauc.tex").read_text()
    assert pq.read_table(folder / "results/pairs.parquet").num_rows == expected["pairs"]


# Each `_target_` that the record of a released run, or a user's copy of a configuration, can name.
RELEASED_TARGETS = {
    "faceuq.callbacks": [
        "AtomicCheckpoints",
        "CacheWriter",
        "LastCheckpoint",
        "LogResults",
        "ProgressBar",
        "SkippedFaces",
        "Throughput",
        "ValidationCurve",
    ],
    "faceuq.datamodules": [
        "Adience",
        "CrossLFW",
        "Degradation",
        "Embeddings",
        "Folders",
        "IJB",
        "LFW",
        "PairList",
        "RecordIO",
        "Scores",
        "Synthetic",
        "VGGFace2",
        "VerificationPack",
        "XQLFW",
    ],
    "faceuq.estimators": ["EmbeddingNorm", "SerFiq"],
    "faceuq.lightning_modules": ["FaceClassifier", "MCDropoutEvaluator", "MNet", "PCNet", "QNet"],
    "faceuq.networks.checkpoints": ["load_recognizer"],
}


@pytest.mark.parametrize("module", RELEASED_TARGETS)
def test_released_targets_still_resolve(module):
    assert all(callable(get_object(f"{module}.{name}")) for name in RELEASED_TARGETS[module])


def test_a_run_whose_record_names_no_job_is_continued(tmp_path):
    settings = {"wandb.mode": "offline", "overwrite": False, "seed": 0}
    WorkingFolder(tmp_path, settings).record("inputs", finished=False)
    assert WorkingFolder(tmp_path, settings | {"job._target_": "a.job"}).changes("inputs") == []
    assert WorkingFolder(tmp_path, settings | {"seed": 1}).changes("inputs") == ["seed"]


def test_a_run_from_before_the_choice_of_head_is_continued(tmp_path):
    common = {"wandb.mode": "offline", "overwrite": False}
    WorkingFolder(tmp_path, common | {"model.margin": 0.5}).record("inputs", finished=False)
    today = common | {"model.margin": None, "model.head": "pooled", "model.frozen_stages": 0, "model.shallow": False}
    assert WorkingFolder(tmp_path, today).changes("inputs") == []
    other = today | {"model.margin": 0.2, "model.head": "flat"}
    assert WorkingFolder(tmp_path, other).changes("inputs") == ["model.head", "model.margin"]
