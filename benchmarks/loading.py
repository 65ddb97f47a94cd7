"""Opening a training set of VGGFace2's size, making batches, and finding faces."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import yaml

from faceuq._compute.threads import in_threads
from faceuq.datamodules import Degradation, Synthetic, VGGFace2
from faceuq.imaging.acquisition import Acquirer
from faceuq.imaging.crops import TEMPLATE, Crop, resize
from faceuq.imaging.decoding import decode, encode_jpeg
from faceuq.imaging.folders import ImageFolder
from faceuq.io.hub import YUNET
from faceuq.records import is_acquired

from .generated import PER_PERSON, write_table
from .harness import Inputs, Row, apart, in_turns, timed
from .processes import REPOSITORY

# VGGFace2's size.
IMAGES = 3_300_000
PEOPLE = 9131

_MOST_PER_PERSON = 1000  # images, so that numbering them modulo this repeats no name
_LANDMARK_COLUMNS = ("P1X", "P1Y", "P2X", "P2Y", "P3X", "P3Y", "P4X", "P4Y", "P5X", "P5Y")
# The columns of VGGFace2's two lists of places, each with a usual value in pixels.
_PLACES: dict[str, dict[str, float]] = {
    "bb": {"X": 20, "Y": 20, "W": 80, "H": 100},
    "landmark": dict(zip(_LANDMARK_COLUMNS, TEMPLATE.ravel(), strict=True)),
}
_LOADED_PEOPLE = (25, 2500)
_PHOTOGRAPHS = {250: 200, 2500: 16}  # how many are searched at each length of the longer side
_YUNET_THRESHOLD = 0.7


def _write_lists(root: Path) -> None:
    """Write VGGFace2's lists of images, boxes and landmarks, but no images."""
    (root / "train").mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    keys = [f"n{at * PEOPLE // IMAGES:06d}/{at % _MOST_PER_PERSON:04d}_01" for at in range(IMAGES)]
    write_table(root / "train_list.txt", {"file": [f"{key}.jpg" for key in keys]})
    for name, usual in _PLACES.items():
        pixels = {column: (value + rng.normal(size=IMAGES)).round(4) for column, value in usual.items()}
        write_table(root / f"bb_landmark/loose_{name}_train.csv", {"NAME_ID": keys, **pixels}, ",", header=True)


def _open(root: Path) -> float:
    os.environ["FACEUQ_CACHE"] = str(root / "cache")  # in a process that ends with this call
    seconds, _ = timed(lambda: VGGFace2(root).split)
    return seconds


def index(inputs: Inputs) -> Iterator[Row]:
    """Time the first opening of a large training set, which builds its index, and a later one."""
    folder = inputs.root / "vggface2"
    shutil.rmtree(folder, ignore_errors=True)
    apart(_write_lists, folder)
    for job in ("Index 3.3 million images, with boxes and landmarks", "  open it again, and split it"):
        seconds, peak = apart(_open, folder)
        yield Row(job, None, seconds, peak)


def _load(root: Path, people: int, degraded: bool) -> float:
    degradation = None
    if degraded:
        recipe = yaml.safe_load((REPOSITORY / "configs/degradation/paper.yaml").read_text())
        degradation = Degradation(recipe["transforms"], 1.0)
    data = Synthetic("test", people, PER_PERSON, size=112, root=root, degradation=degradation, num_workers=0)
    loader = data.predict_dataloader()
    seconds, _ = timed(lambda: sum(len(batch) for batch in loader), repeats=2)
    return seconds


def batches(inputs: Inputs) -> Iterator[Row]:
    """Time one process that makes batches of aligned faces, as they are and degraded."""
    for people in _LOADED_PEOPLE:
        faces = people * PER_PERSON
        for degraded in (False, True):
            seconds, peak = apart(_load, inputs.root, people, degraded, tuned=True)
            job = f"Load {faces:,} aligned faces"
            if degraded:
                job += ", all degraded"
            yield Row(job, None, seconds, peak, f"{faces / seconds:,.0f} faces/s")


def resized_photographs(folder: Path, side: int, count: int) -> list[bytes]:
    """The folder's first `count` photographs as JPEG files, each with a longer side of this many pixels."""
    source = ImageFolder.at(folder)
    names = source.scan()[0]
    files = []
    for name in names[:count]:
        image = decode(source.read(name))
        files.append(encode_jpeg(resize(image, side / max(image.shape))))
    return files


def _detect(photographs: Path, weights: Path, side: int, count: int) -> Row:
    files = resized_photographs(photographs, side, count)
    yunet = cv2.FaceDetectorYN.create(str(weights), "", (side, side), _YUNET_THRESHOLD)
    acquirer = Acquirer([Crop()], False, weights)

    def opencv_finds(file: bytes) -> bool:
        image = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR)
        height, width = image.shape[:2]
        yunet.setInputSize((width, height))
        _, faces = yunet.detect(image)
        return faces is not None

    def faceuq_finds(file: bytes) -> bool:
        return is_acquired(acquirer.image(decode(file)).status)

    def theirs() -> int:
        return sum(map(opencv_finds, files))

    def ours() -> int:
        return sum(in_threads(faceuq_finds, files))

    baseline, seconds = in_turns([theirs, ours], rounds=3)
    job = f"Decode, detect and align {len(files)} photographs of {side:,} pixels"
    remark = f"{len(files) / seconds:,.0f} a second; {ours()} faces found, against {theirs()}"
    return Row(job, baseline, seconds, remark=remark)


def detection(inputs: Inputs) -> Iterator[Row]:
    """Time finding faces. The baseline is OpenCV's own use of YuNet: the whole photograph, at its full size."""
    if not (inputs.photographs and inputs.models):
        return
    for side, count in _PHOTOGRAPHS.items():
        row, _ = apart(_detect, inputs.photographs, inputs.models / YUNET.name, side, count, tuned=True)
        yield row
