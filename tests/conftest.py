import os
import shutil
import subprocess
import sys
from pathlib import Path

# Two test workers share two cores, where spinning thread pools would starve each other.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import numpy as np
import pytest
import torch
from helpers import QUIET, ROOT, Photograph, run, train_small_recognizer

from faceuq.datamodules.synthetic import write_faces
from faceuq.imaging.decoding import decode


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["FACEUQ_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def threads():
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def real_data():
    """Public research data that is not part of the project."""
    folder = Path(os.environ.get("FACEUQ_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("real faces, weights and protocol files are absent; set FACEUQ_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def lfw(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lfw")
    subprocess.run([sys.executable, real_data / "lfw" / "unpack", folder], check=True)
    return folder


def _generated(factory, split, people, images):
    folder = factory.mktemp("faces") / split
    write_faces(folder, split, people, images, 32)
    return folder


@pytest.fixture(scope="session")
def train_faces(tmp_path_factory):
    return _generated(tmp_path_factory, "train", 100, 6)


@pytest.fixture(scope="session")
def faces(tmp_path_factory):
    """An odd number of faces, of people that nothing is fitted on."""
    return _generated(tmp_path_factory, "test", 25, 5)


@pytest.fixture(scope="session")
def trained(train_faces, tmp_path_factory):
    """A folder with a small trained recogniser."""
    output = tmp_path_factory.mktemp("trained")
    train_small_recognizer(train_faces, output)
    return output


@pytest.fixture(scope="session")
def recognizer(trained):
    return ["recognizer=trained", f"recognizer.weights={trained}"]


@pytest.fixture(scope="session")
def verifier(recognizer, tmp_path_factory):
    folder, output = _generated(tmp_path_factory, "calibration", 100, 5), tmp_path_factory.mktemp("confidence")
    options = [
        "budget=demo",
        "policy.max_fmr=0.01",
        "policy.max_fnmr=0.1",
        "wandb.mode=disabled",
        "confidence.steps=150",
        "confidence.cameras=2",
    ]
    run(
        "train",
        "experiment=confidence",
        "data=folders",
        f"data.root={folder}",
        *recognizer,
        *options,
        f"output_dir={output}",
    )
    return output / "verifier"


@pytest.fixture(scope="session")
def yunet(real_data):
    return real_data / "models/face_detection_yunet_2023mar.onnx"


@pytest.fixture(scope="session")
def edgeface(real_data):
    return ["recognizer=edgeface_xxs", f"recognizer.weights={real_data / 'models'}"]


@pytest.fixture(scope="session")
def photographs(lfw):
    """Four real photographs of each of 16 people under made-up names, each with its landmarks and its aligned crop."""
    lines = (lfw / "unaligned_landmarks.txt").read_text().splitlines()
    points = {name: np.array(values, float).reshape(5, 2) for name, *values in map(str.split, lines)}
    found = {}
    for who, folder in enumerate(sorted((lfw / "unaligned").iterdir())[:16]):
        for at, file in enumerate(sorted(folder.iterdir())[:4]):
            name = f"{folder.name}/{file.name}"
            images = (decode((lfw / kind / name).read_bytes()) for kind in ("unaligned", "aligned"))
            found[f"p{who}/{at}.png"] = Photograph(*images, points[name])
    return found


@pytest.fixture(scope="session")
def real_people(tmp_path_factory, lfw):
    """A folder of 130 people, none of whom is in `photographs`."""
    folder = tmp_path_factory.mktemp("real")
    shown = {person.name for person in (lfw / "unaligned").iterdir()}
    people = [person for person in sorted((lfw / "train").iterdir()) if len(list(person.iterdir())) in (3, 4)]
    for person in [person for person in people if person.name not in shown][:130]:
        shutil.copytree(person, folder / person.name)
    return folder


@pytest.fixture(scope="session")
def real_verifier(tmp_path_factory, real_people, edgeface, yunet):
    """Fitted briefly, with the detector in its folder."""
    folder = tmp_path_factory.mktemp("real_verifier")
    recipe = ["confidence.copies=1", "confidence.cameras=3", "confidence.steps=100"]
    limits = ["policy.max_fmr=0.01", "policy.max_fnmr=0.1"]
    data = ["data=folders", f"data.root={real_people}", f"detector={yunet}"]
    run("train", "experiment=confidence", *data, *edgeface, *recipe, *limits, *QUIET, f"output_dir={folder}")
    return folder / "verifier"


@pytest.fixture
def no_downloads(monkeypatch):
    """The hub is out of reach, and nothing has come from it before. Returns what was asked for."""
    asked = []

    def refuse(*arguments):
        asked.append(arguments)
        raise OSError

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    return asked
