"""A verifier gives no answer about a face that was not meant, and judges alike in an evaluation and alone."""

import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from helpers import evaluate, run, write_images, write_lines
from PIL import Image
from test_verifier import clear_pair, image

from faceuq import FaceIn, FaceuqError, Verifier, limits
from faceuq.imaging.decoding import encode_jpeg


def test_a_copy_of_a_generated_face_goes_to_review(verifier, faces):
    loaded, (first, second) = Verifier.load(verifier), clear_pair(verifier, faces)
    assert loaded.verify(first, second).likelihood_ratio > 1
    for copy in (first, first.read_bytes(), Image.open(first)):
        result = loaded.verify(first, copy)
        assert (result.decision, result.likelihood_ratio) == ("review", None)
        assert "same photograph" in result.reason
    assert loaded.verify(first, [first, second]).score == pytest.approx(loaded.verify(first, second).score, abs=1e-5)


def test_a_set_of_generated_faces_must_show_one_person(verifier, faces, monkeypatch):
    loaded = Verifier.load(verifier)
    own = [[image(faces, who, at) for at in range(5)] for who in range(25)]
    assert sum("more than one" in (loaded.verify(each[0], each[1:]).reason or "") for each in own) <= 1
    result = loaded.verify(own[0][0], [file for each in own for file in each[1:]])
    assert (result.decision, result.p_same) == ("review", None)
    assert result.reason.startswith("second set: it shows more than one person")
    monkeypatch.setattr(limits, "SET_IMAGES", 3)
    with pytest.raises(FaceuqError, match="up to 3"):
        loaded.verify(own[0], own[1][0])


def test_threads_can_share_a_verifier(verifier, faces):
    pairs = [(image(faces, who % 25, 0), image(faces, who // 3, 1)) for who in range(60)]
    expected, shared = Verifier.load(verifier).verify_many(pairs), Verifier.load(verifier)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda pair: shared.verify(*pair), pairs))
    assert [each.qualities for each in results] == [pytest.approx(each.qualities, abs=1e-4) for each in expected]


@pytest.mark.parametrize("setting", ["ieee", "tf32", "bf16"])
def test_torchs_own_precision_setting_changes_nothing(verifier, faces, setting):
    pair = clear_pair(verifier, faces)
    expected = Verifier.load(verifier).verify(*pair)
    torch.backends.fp32_precision = setting
    try:
        assert Verifier.load(verifier).verify(*pair) == expected
        assert torch.backends.mkldnn.matmul.fp32_precision == setting
    finally:
        for backend in (torch.backends, torch.backends.mkldnn.matmul, torch.backends.mkldnn.conv):
            backend.fp32_precision = "none"


def test_one_misfiled_frame_or_many_people_send_a_set_to_review(real_verifier, photographs):
    loaded, whole = Verifier.load(real_verifier), {name: each.whole for name, each in photographs.items()}
    frames = [cv2.resize(cv2.resize(whole[f"p1/{at}.png"], (70, 70)), (250, 250)) for at in range(4)]
    for members in ([*frames, whole["p0/1.png"]], list(whole.values())):
        assert "more than one person" in loaded.verify(whole["p0/0.png"], members).reason
    assert loaded.verify(whole["p0/0.png"], frames).decision == "reject"
    honest = [
        loaded.verify(whole[f"p{who}/0.png"], [whole[f"p{who}/{at}.png"] for at in (1, 2, 3)]) for who in range(16)
    ]
    assert not any("more than one" in (result.reason or "") for result in honest)


def test_copies_of_a_real_photograph_go_to_review(real_verifier, photographs):
    photograph = photographs["p0/0.png"].whole
    copies = [
        photograph[:, ::-1],
        encode_jpeg(photograph, 30),
        cv2.resize(photograph, (140, 140)),
        photograph[30:, :220],
    ]
    results = Verifier.load(real_verifier).verify_many((photograph, copy) for copy in copies)
    assert ["same photograph" in result.reason for result in results] == [True] * 4


def test_a_group_photograph_needs_its_face_named(tmp_path, real_verifier, photographs, capsys):
    group = np.hstack([photographs[f"p{who}/1.png"].whole for who in (2, 3, 0)])
    write_images(tmp_path, {"one.png": photographs["p0/0.png"].whole, "group.png": group})

    def verified(*options):
        run(
            "faceuq",
            "verify",
            tmp_path / "one.png",
            tmp_path / "group.png",
            "--verifier",
            real_verifier,
            "--json",
            *options,
        )
        return json.loads(capsys.readouterr().out)

    assert "several faces (3 found: 1 at x" in verified()["reason"]
    assert [verified("--second-face", number)["decision"] for number in (1, 2, 3)] == ["reject", "reject", "accept"]
    with pytest.raises(SystemExit, match="no face 4"):
        verified("--second-face", 4)
    listing = write_lines(tmp_path / "p.csv", "img1,img2,probe_face", "one.png,group.png,3", "one.png,group.png,")
    run("faceuq", "verify", "--pairs", listing, "--verifier", real_verifier)
    assert [row["decision"] for row in csv.DictReader(io.StringIO(capsys.readouterr().out))] == ["accept", "review"]
    assert Verifier.load(real_verifier).verify(FaceIn(group, 1), FaceIn(group, 2)).decision == "reject"


@pytest.mark.parametrize("change", [lambda image: cv2.resize(image, (112, 112)), lambda image: image[::-1, ::-1]])
def test_photographs_that_are_small_or_upside_down_are_verified_rightly(real_verifier, photographs, change):
    first, second = ([change(photographs[f"p{who}/{at}.png"].whole) for who in range(8)] for at in (0, 1))
    results = Verifier.load(real_verifier).verify_many((a, b) for a in first for b in second)
    accepted = np.array([result.decision == "accept" for result in results]).reshape(8, 8)
    assert accepted.trace() >= 7
    assert accepted.sum() - accepted.trace() <= 1


def test_without_a_detector_such_crops_go_to_review(real_verifier, photographs):
    loaded = Verifier.load(real_verifier, aligned=True)
    some = list(photographs.values())[::4]
    wrong = [*(cv2.resize(each.whole, (112, 112)) for each in some), *(each.aligned[::-1, ::-1] for each in some)]
    assert np.mean([face.problem is not None for face in loaded.examine(wrong)]) > 0.8
    assert not any(face.problem for face in loaded.examine([each.aligned for each in some]))


def test_an_evaluation_decides_as_verify_does(tmp_path, real_verifier, photographs, no_downloads):
    images = {name: each.whole for name, each in list(photographs.items())[:32]}
    images["p0/mirrored.png"] = images["p0/0.png"][:, ::-1]
    images["p1/group.png"] = np.hstack([images["p2/1.png"], images["p1/1.png"], images["p3/1.png"]])
    evaluate(tmp_path / "out", *write_images(tmp_path / "faces", images), f"verifier={real_verifier}")
    table = pq.read_table(tmp_path / "out/pairs.parquet").to_pandas()
    results = Verifier.load(real_verifier).verify_many(
        (images[a], images[b]) for a, b in zip(table.reference, table.probe, strict=True)
    )
    assert [result.decision for result in results] == table.decision.tolist()
    assert {result.reason[:12] for result in results if result.reason} >= {"both are the", "first image:"}
