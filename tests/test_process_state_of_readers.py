"""Reading tables and images, and degrading faces, changes no setting of the program that does it."""

import io
import os
import pickle
import subprocess
import sys

import numpy as np
import pillow_heif
import pytest
from helpers import write_lines
from PIL import Image

from faceuq import FaceuqError, limits
from faceuq.datamodules import Degradation, Scores
from faceuq.imaging.decoding import UnusableImage, decode
from faceuq.records import Status

HOST_PROGRAM = """
import csv, os, sys
import cv2
from PIL import Image

def settings():
    return {
        "longest cell": csv.field_size_limit(),
        "OpenCV's log": cv2.utils.logging.getLogLevel(),
        "HEIF plug-in": "HEIF" in Image.OPEN or "HEIF" in Image.SAVE,
        "update check": os.environ.get("NO_ALBUMENTATIONS_UPDATE"),
    }

csv.field_size_limit(100)
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
before = settings()

from faceuq.datamodules import Degradation, Scores
from faceuq.imaging.decoding import decode, read_file

assert len(Scores(sys.argv[1]).read().faces.attributes["group"][0].as_py()) == 1000
image = decode(read_file(sys.argv[2]))
Degradation({"GaussianBlur": {}}, probability=1)(image, 0)
assert settings() == before, settings()
"""

# A spawned loader worker starts with nothing imported, and gets its transforms as a pickle.
WORKER = """
import os, pickle, sys

requests = []

def refuse_the_network(event, arguments):
    if event in ("urllib.Request", "socket.getaddrinfo", "socket.connect"):
        requests.append(event)
        raise OSError("blocked")

sys.addaudithook(refuse_the_network)
degradation, image, expected = pickle.load(sys.stdin.buffer)
assert (degradation(image, 7) == expected).all()
assert not requests, requests
assert "NO_ALBUMENTATIONS_UPDATE" not in os.environ
"""

IMAGE = np.random.default_rng(0).integers(256, size=(64, 96, 3), dtype=np.uint8)


def run_python(script, *arguments, given=b""):
    """Run a script in a new process, in which nobody has switched off the update check."""
    variables = {name: value for name, value in os.environ.items() if name != "NO_ALBUMENTATIONS_UPDATE"}
    command = [sys.executable, "-c", script, *map(str, arguments)]
    result = subprocess.run(command, input=given, env=variables, capture_output=True, timeout=240, check=False)
    assert result.returncode == 0, result.stderr.decode()


def heic(image):
    file = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(image)).save(file)
    return file.getvalue()


def scores_with_group(path, cell):
    """The second row is short, so that the file is read line by line."""
    return write_lines(path, "score,mated,group", f"0.9,1,{cell}", "0.1,0")


def test_the_host_programs_settings_stay_as_they_are(tmp_path):
    table = scores_with_group(tmp_path / "scores.csv", '"' + "a" * 1000 + '"')
    (tmp_path / "face.heic").write_bytes(heic(IMAGE))
    run_python(HOST_PROGRAM, table, tmp_path / "face.heic")


def test_a_worker_that_unpickles_a_degradation_does_not_ask_the_network():
    transforms = {"GaussNoise": {}, "SmallJpeg": {"scale_range": [0.3, 0.5], "quality_range": [30, 95]}}
    degradation = Degradation(transforms, probability=1, each=True)
    run_python(WORKER, given=pickle.dumps((degradation, IMAGE, degradation(IMAGE, 7))))


@pytest.mark.parametrize("quoted", [False, True])
def test_a_cell_may_fill_the_longest_line(tmp_path, quoted):
    piece = "a," if quoted else "ab"
    group = piece * (limits.LINE_BYTES // 2 - 10)
    cell = f'"{group}"' if quoted else group
    dataset = Scores(scores_with_group(tmp_path / "scores.csv", cell)).read()
    assert dataset.faces.attributes["group"][0].as_py() == group
    with pytest.raises(FaceuqError, match="longer than the limit"):
        Scores(scores_with_group(tmp_path / "longer.csv", "a" * limits.LINE_BYTES)).read()


def test_heic_has_the_limit_and_the_errors_of_other_formats(monkeypatch):
    data = heic(IMAGE)
    assert decode(data).shape == IMAGE.shape
    for length in (12, 100, len(data) // 2):
        with pytest.raises(UnusableImage) as damaged:
            decode(data[:length])
        assert damaged.value.status == Status.UNREADABLE
    monkeypatch.setattr(limits, "PIXELS", 1000)
    with pytest.raises(UnusableImage) as large:
        decode(data)
    assert large.value.status == Status.TOO_LARGE
