"""The figures of a search protocol, against loops that follow the definitions."""

import miniatures
import numpy as np
import pytest
import torch
from helpers import evaluate, random_embeddings, write_lines

import faceuq
from faceuq import Gallery, Verifier, metrics
from faceuq.datamodules import IJB, Folders


def by_definition(scores, own, fpir):
    """FNIR and the CMC, from a row of scores for each search and the column of its own person, or -1."""
    strangers = sorted((row.max() for row, place in zip(scores, own, strict=True) if place < 0), reverse=True)
    must_exceed = strangers[int(fpir * len(strangers) + 1e-9)]
    mated = [(row, place) for row, place in zip(scores, own, strict=True) if place >= 0]
    found = [row.argmax() == place and row[place] > must_exceed for row, place in mated]
    within = [np.mean([place in np.argsort(-row)[:rank] for row, place in mated]) for rank in range(1, 21)]
    return 1 - np.mean(found), within


def test_embeddings_are_searched_as_the_protocol_says(tmp_path):
    rows, person = random_embeddings(120, 4, noise=1.8)
    names = np.array([f"p{who:03d}/{at % 4}.jpg" for at, who in enumerate(person)])
    order = np.random.default_rng(0).permutation(len(rows))
    np.savez(tmp_path / "e.npz", embeddings=rows[order], names=names[order])
    search = evaluate(tmp_path / "out", "data=embeddings", f"data.path={tmp_path / 'e.npz'}", "data.protocol=search")[
        "search"
    ]

    units = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    probes = np.arange(len(rows)) % 8 != 0
    scores, own = units[probes] @ units[::8].T, np.where(person % 2, -1, person // 2)[probes]
    assert (search["gallery"], search["mated"], search["non_mated"]) == (60, 180, 240)
    assert list(search["fnir_by_score"]) == ["0.01", "0.1"]
    for fpir in (0.01, 0.1):
        fnir, within = by_definition(scores, own, fpir)
        low, high = search["fnir_by_score_interval"][str(fpir)]
        assert search["fnir_by_score"][str(fpir)] == pytest.approx(fnir)
        assert 0 < low < fnir < high
        assert search["cmc_by_score"] == pytest.approx(within)


def test_the_classes_on_searches_whose_answers_are_known():
    scores = torch.tensor([0.9, 0.8, 0.7, 0.3, 0.6, 0.5, 0.2, 0.1])
    rank = torch.tensor([1, 2, 1, 1, 0, 0, 0, 0])
    assert metrics.FNIRAtFPIR(0.25).result_for(scores, rank)[1:] == (0.25, 0.5)
    assert metrics.CMC(2).result_for(rank).tolist() == [0.75, 1]
    assert metrics.CandidateECE().result_for(torch.tensor([0.5] * 4 + [0.1] * 4), rank).ece == pytest.approx(0.175)
    curve = metrics.SearchErrorVsReject(0.25).result_for(scores, rank, torch.tensor([4.0, 2, 3, 1, 0, 0, 0, 0]))
    assert curve.error.tolist() == pytest.approx([1 / 2, 1 / 3, 0, 0])


def test_an_evaluation_searches_as_a_gallery_does(tmp_path, verifier, faces):
    loaded, files = Verifier.load(verifier), sorted(faces.glob("*/*"))
    usable = [file for file, face in zip(files, loaded.examine(files), strict=True) if not face.problem]
    for file in usable:
        (tmp_path / "faces" / file.parent.name).mkdir(parents=True, exist_ok=True)
        (tmp_path / "faces" / file.parent.name / file.name).write_bytes(file.read_bytes())
    evaluation = faceuq.evaluate(Folders(tmp_path / "faces", protocol="search"), verifier=loaded, fpir=0.2)
    search = evaluation.metrics["search"]

    gallery = Gallery(tmp_path / "g", loaded)
    enrolled = [min(person.iterdir()) for person in sorted((tmp_path / "faces").iterdir())[::2]]
    gallery.add_many({file.parent.name: loaded.enrol(file) for file in enrolled})
    probes = [file for file in sorted(tmp_path.glob("faces/*/*")) if file not in enrolled]
    results = gallery.search_many(probes, prior=search["prior"], max_fpir=0.2)
    mated = np.array([file.parent.name in gallery for file in probes])
    right = np.array(
        [each.candidates[0].person == file.parent.name for each, file in zip(results, probes, strict=True)]
    )
    accepted = np.array([each.decision == "accept" for each in results])
    assert search["policy_fpir"] == pytest.approx(accepted[~mated].mean())
    assert 1 > search["policy_fnir"] == pytest.approx(1 - (accepted & right)[mated].mean())
    assert search["cmc"][0] == pytest.approx(right[mated].mean())
    assert {"cmc", "search_reliability", "search_reject"} <= set(evaluation.page.figures)


@pytest.mark.parametrize("release", ["nist", "insightface"])
def test_ijb_has_two_galleries_whose_figures_are_averaged(tmp_path, release):
    miniatures.ijb_nist(tmp_path, flat=True)
    if release == "insightface":
        miniatures.ijb_insightface(tmp_path)
        for file in tmp_path.glob("protocols/*1N*"):
            write_lines(tmp_path / "meta" / file.name, *file.read_text().splitlines())
    faces = IJB(tmp_path, protocol="search").dataset.faces
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(12, 16))[faces.person] + 2.5 * rng.normal(size=(len(faces), 16))
    names = np.array(faces.names.to_pylist())
    np.savez(tmp_path / "e.npz", embeddings=rows, names=names)
    options = [f"data.root={tmp_path}", f"data.embeddings={tmp_path / 'e.npz'}", "evaluation.fpir=0.2"]
    search = evaluate(tmp_path / "out", "data=ijbc", "data.protocol=search", *options)["search"]

    subject, side, at = np.array([name.split("/")[-1][:-4].split("_") for name in names], int).T
    pooled = faceuq.pool_templates(rows, 12 * side + subject, media=at // 2)
    own = np.arange(12)
    first, _ = by_definition(pooled[12:] @ pooled[:6].T, np.where(own < 6, own, -1), 0.2)
    second, _ = by_definition(pooled[12:] @ pooled[6:12].T, np.where(own < 6, -1, own - 6), 0.2)
    assert search["galleries"] == [6, 6]
    assert 0 < search["fnir_by_score"]["0.2"] == pytest.approx((first + second) / 2)
