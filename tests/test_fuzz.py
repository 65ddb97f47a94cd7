"""Damaged files give a result or a FaceuqError, and nothing else. FACEUQ_FUZZ sets the number of rounds."""

import os
import random
from contextlib import suppress

import miniatures
import pytest
from helpers import write_lines

from faceuq import FaceuqError
from faceuq import datamodules as data

ROUNDS = int(os.environ.get("FACEUQ_FUZZ", 300))
TOKENS = [
    b"\xff\xff\xff\xff",
    b"\0\0\0\0",
    b"\n",
    b"\r",
    b",",
    b";",
    b'"',
    b"\t",
    b" ",
    b"-1",
    b"nan",
    b"1e999",
    b"9" * 30,
    "²".encode(),
    miniatures.MAGIC,
]


def damaged(original, rng):
    content = bytearray(original)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(min(len(content), rng.choice([40, len(content)])) + 1)
        content[at : at + rng.choice([0, 1, 1, 4, 30, len(content)])] = rng.choice(
            [b"", rng.randbytes(1), rng.choice(TOKENS)]
        )
    return bytes(content)


def read_everything(module):
    faces = module.dataset.faces
    for row in range(min(len(faces), 6) if faces.source else 0):
        module.acquirer.aligned = True
        module.acquirer.face(faces, row)
    return faces


def case(name, root):
    if name in ("train.rec", "train.idx"):
        miniatures.recordio(root, people=2, each=2)
        return root / name, lambda: data.RecordIO(root)
    if name == "lfw.bin":
        return miniatures.verification_pack(root), lambda: data.VerificationPack(root / name)
    if name == "pairs.txt":
        return write_lines(root / name, "2\t3", *map("\t".join, miniatures.lfw(root))), lambda: data.LFW(root)
    if name == "pairs.csv":
        return write_lines(
            root / name, "reference,probe,mated", *["a/1.jpg,a/2.jpg,1", "a/1.jpg,b/1.jpg,0"] * 2
        ), lambda: data.PairList(root / name)
    if name == "scores.txt":
        return write_lines(root / name, *["a a x 0.5", "a b x -0.25"] * 3), lambda: data.Scores(root / name)
    miniatures.ijb_insightface(root)
    return root / "meta" / name, lambda: data.IJB(root)


@pytest.mark.parametrize(
    "name",
    ["train.rec", "train.idx", "lfw.bin", "pairs.txt", "pairs.csv", "scores.txt", "ijbc_template_pair_label.txt"],
)
def test_damage_is_survived(tmp_path, monkeypatch, name):
    monkeypatch.setenv("FACEUQ_CACHE", str(tmp_path / "cache"))
    file, module = case(name, tmp_path)
    original, survived = file.read_bytes(), 0
    for seed in range(ROUNDS):
        file.write_bytes(damaged(original, random.Random(seed)))
        with suppress(FaceuqError):
            survived += len(read_everything(module())) > 0
    assert survived < ROUNDS
    file.write_bytes(original)
    assert len(read_everything(module()))
