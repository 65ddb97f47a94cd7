"""Opening a training set of VGGFace2's size, making batches, and finding faces."""

import os
import shutil
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import yaml

from faceuq._compute.threads import in_threads
from faceuq.datamodules import Degradation, Synthetic, VGGFace2
from faceuq.imaging.acquisition import Acquirer
from faceuq.imaging.crops import Crop, resize
from faceuq.imaging.decoding import decode, encode_jpeg
from faceuq.imaging.folders import ImageFolder
from faceuq.io.hub import YUNET
from faceuq.records import is_acquired

from .generated import write_table
from .harness import Inputs, Row, apart, in_turns, timed
from .processes import REPOSITORY

IMAGES, PEOPLE = 3_300_000, 9131


def _write_lists(root: Path) -> None:
    (root / "train").mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    keys = [f"n{at * PEOPLE // IMAGES:06d}/{at % 1000:04d}_01" for at in range(IMAGES)]
    write_table(root / "train_list.txt", {"file": [f"{key}.jpg" for key in keys]})
    for name, width in (("bb", 4), ("landmark", 10)):
        values = {f"V{chr(65 + at)}": rng.uniform(20, 200, IMAGES).round(4) for at in range(width)}
        write_table(root / f"bb_landmark/loose_{name}_train.csv", {"NAME_ID": keys, **values}, ",", header=True)


def _open(root: Path) -> float:
    os.environ["FACEUQ_CACHE"] = str(root / "cache")
    return timed(lambda: VGGFace2(root).split)[0]


def index(inputs: Inputs) -> Iterator[Row]:
    shutil.rmtree(folder := inputs.root / "vggface2", ignore_errors=True)
    apart(_write_lists, folder)
    for job in ("Index 3.3 million images, with boxes and landmarks", "  open it again, and split it"):
        yield Row(job, None, *apart(_open, folder))


def _load(root: Path, people: int, degraded: bool) -> float:
    transforms = yaml.safe_load((REPOSITORY / "configs/degradation/paper.yaml").read_text())["transforms"]
    degradation = Degradation(transforms, 1.0) if degraded else None
    loader = Synthetic("test", people, 8, 112, root, degradation=degradation, num_workers=0).predict_dataloader()
    return timed(lambda: sum(map(len, loader)), 2)[0]


def batches(inputs: Inputs) -> Iterator[Row]:
    for people, degraded in product((25, 2500), (False, True)):
        seconds, peak = apart(_load, inputs.root, people, degraded, tuned=True)
        job = f"Load {8 * people:,} aligned faces{', all degraded' * degraded}"
        yield Row(job, None, seconds, peak, f"{8 * people / seconds:,.0f} faces/s")


def _detect(photographs: Path, weights: Path, side: int, count: int) -> Row:
    """The baseline is OpenCV's own use of YuNet: the whole photograph, at its full size."""
    source = ImageFolder.at(photographs)
    files = [
        encode_jpeg(resize(image, side / max(image.shape)))
        for image in map(decode, map(source.read, source.scan()[0][:count]))
    ]
    yunet, acquirer = cv2.FaceDetectorYN.create(str(weights), "", (side, side), 0.7), Acquirer([Crop()], False, weights)

    def plain(file: bytes) -> bool:
        image = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR)
        yunet.setInputSize(image.shape[1::-1])
        return yunet.detect(image)[1] is not None

    def ours() -> int:
        return sum(in_threads(lambda file: is_acquired(acquirer.image(decode(file)).status), files))

    baseline, seconds = in_turns([lambda: sum(map(plain, files)), ours], 3)
    remark = f"{len(files) / seconds:,.0f} a second; {ours()} faces found, against {sum(map(plain, files))}"
    return Row(f"Decode, detect and align {len(files)} photographs of {side:,} pixels", baseline, seconds, None, remark)


def detection(inputs: Inputs) -> Iterator[Row]:
    if inputs.photographs and inputs.models:
        for side, count in ((250, 200), (2500, 16)):
            yield apart(_detect, inputs.photographs, inputs.models / YUNET.name, side, count, tuned=True)[0]
