"""Checking and adapting a verifier at a camera, from photographs with no labels."""

import json
import shutil
import tarfile

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import ROOT, run
from safetensors.torch import load_file
from scipy.stats import norm
from test_verifier import usable_people

import faceuq
from faceuq import FaceuqError, Verifier, limits
from faceuq.datamodules import Folders
from faceuq.verifier.adaptation import Adaptation
from faceuq.verifier.stage_probe import Description
from faceuq.verifier.strangers import Tail, all_pairs, apparent_people
from faceuq.verifier.survey import LEAST_PHOTOGRAPHS, take_survey


def camera_faces(people, each, seed=0, shared=0.5):
    """Unit embeddings to all of which one camera has added the same vector, and their people."""
    torch.manual_seed(0)
    camera = F.normalize(torch.randn(256), dim=0)
    torch.manual_seed(seed + 1)
    person = torch.arange(people).repeat_interleave(each)
    own = F.normalize(torch.randn(people, 256))[person] + 0.8 * F.normalize(torch.randn(len(person), 256))
    return F.normalize(F.normalize(own) + shared * camera), person


def same(labels):
    first, second = labels[all_pairs(len(labels))].T
    return first == second


@pytest.mark.parametrize(("people", "each"), [(6, 40), (40, 8), (100, 2)])
def test_people_are_told_apart_whatever_the_camera_adds(people, each):
    units, person = camera_faces(people, each, shared=1)
    found = same(apparent_people(units))
    assert found[same(person)].float().mean() > 0.99
    assert found[~same(person)].float().mean() < 0.002


@pytest.mark.parametrize("share", [1e-4, 1e-3, 0.05])
def test_the_tail_is_found_although_its_end_is_missing(share):
    llr = torch.from_numpy(np.random.default_rng(0).normal(-3, 2, 200_000))
    tail = Tail(llr[llr < llr.quantile(0.9995)])
    threshold = norm.isf(share, -3, 2)
    assert tail.share_reaching(threshold) == pytest.approx(share, rel=0.25)
    assert tail.threshold_for(share) == pytest.approx(threshold, abs=0.15)


def test_an_adaptation_takes_the_camera_out_of_other_peoples_faces_and_raises_only_its_own():
    def described(units, condition):
        return Description(units[:, 0], units[:, 0], [units], condition.expand(len(units), -1), units[:, 0])

    here, elsewhere = torch.eye(2)
    units, person = camera_faces(40, 5)
    adaptation = Adaptation.fit(units, described(units, here), person)
    others, who = camera_faces(40, 5, seed=1)
    mapped = F.normalize(others @ adaptation.maps[0])
    before, after = ((rows @ rows.T)[*all_pairs(200).T] for rows in (others, mapped))
    assert before[~same(who)].mean() > 0.18 > 0.03 > after[~same(who)].mean()
    assert after[same(who)].mean() > 0.5

    pair = all_pairs(2)
    for shift, elsewhere_gets in ((1.0, 0), (-1.0, -1)):
        adaptation.shift = torch.tensor(shift)
        assert adaptation.shifts(pair, described(others, here)) == shift
        assert adaptation.shifts(pair, described(others, elsewhere)) == elsewhere_gets


def test_the_check_command(verifier, faces, tmp_path, capsys):
    root = tmp_path / "camera"
    root.mkdir()
    for number, file in enumerate(sorted(faces.glob("*/*"))):
        shutil.copy(file, root / f"{number}.JPG")
    shutil.copy(root / "0.JPG", root / "again.jpg")
    (root / "broken.jpg").write_bytes(b"")
    run("faceuq", "check", root, "--verifier", verifier, "--json")
    result = json.loads(capsys.readouterr().out)
    low, high = result["false_accept_interval"]
    assert result["holds"] is True
    assert low <= result["false_accept"] <= high
    assert {"Passed over 1: unreadable.", "Passed over 1: a copy of another."} <= set(result["notes"])
    assert result["false_accept"] == pytest.approx(Verifier.load(verifier).check(faces).false_accept, rel=0.01)
    run("faceuq", "check", root, "--verifier", verifier)
    assert "The limit of 1% false accepts holds here" in capsys.readouterr().out


def test_too_few_photographs_are_refused_and_too_many_are_sampled(verifier, faces, tmp_path, monkeypatch):
    few = usable_people(Verifier.load(verifier), faces)[0][0].parent
    for command in (["check"], ["adapt", "--output", tmp_path / "new"]):
        with pytest.raises(SystemExit, match=f"at least {LEAST_PHOTOGRAPHS} photographs .* and has 5"):
            run("faceuq", *command, few, "--verifier", verifier)
    assert not list(tmp_path.glob("new/*"))
    with pytest.raises(FaceuqError, match="and has 5"):
        Verifier.load(verifier).check([*few.iterdir()] * 20)
    monkeypatch.setattr(limits, "SURVEYED_IMAGES", 100)
    assert "100 of the 125 photographs were drawn at random." in Verifier.load(verifier).check(faces).notes


def test_an_adapted_verifier_is_stored_whole_and_holds_nobodys_embedding(verifier, faces, tmp_path):
    adapt = ["faceuq", "adapt", faces, "--verifier", verifier, "--output", tmp_path / "new"]
    run(*adapt)
    with pytest.raises(SystemExit, match="pass --overwrite"):
        run(*adapt)
    general, stored = Verifier.load(verifier), Verifier.load(tmp_path / "new")
    files = sorted(faces.glob("*/*"))
    pairs = list(zip(files[:40], files[2:42], strict=True))
    before, after, unsaved, twice = (
        [result.likelihood_ratio or 1 for result in each.verify_many(pairs)]
        for each in (general, stored, general.adapt(files), stored.adapt(files))
    )
    assert after == pytest.approx(unsaved, rel=1e-3)
    assert after == pytest.approx(twice, rel=1e-3)
    assert after != pytest.approx(before, rel=0.05)

    evaluation = faceuq.evaluate(Folders(faces), verifier=stored, fmr=0.1)
    used = stored.model.population["camera"]["photographs"]
    assert any(f"was adapted on {used} of these" in note for note in evaluation.metrics["notes"])
    table = evaluation.pairs.to_pandas()[::100]
    verified = stored.verify_many((faces / a, faces / b) for a, b in zip(table.reference, table.probe, strict=True))
    np.testing.assert_allclose([np.log(each.likelihood_ratio or 1) for each in verified], table.llr, atol=5e-3)

    units = take_survey(general._for_images(), files).units
    rows = F.normalize(load_file(tmp_path / "new/adaptation.safetensors")["maps"].flatten(0, 1))
    assert (rows @ units.T).abs().max() < 0.7
    assert not any(b"generated_test" in file.read_bytes() for file in (tmp_path / "new").glob("[a-z]*"))


def test_a_verifier_of_format_1_keeps_its_answers_when_it_is_saved_again(tmp_path):
    with tarfile.open(ROOT / "tests/fixtures/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    old = Verifier.load(tmp_path / "verifier")
    old.save(tmp_path / "again")
    before, after = (
        each.verify(tmp_path / "a.png", tmp_path / "b.png") for each in (old, Verifier.load(tmp_path / "again"))
    )
    assert (after.decision, after.likelihood_ratio) == (before.decision, pytest.approx(before.likelihood_ratio))
    assert before.likelihood_ratio_interval is None
    with pytest.raises(FaceuqError, match=r"format 1.*Fit it again"):
        old.with_limits(max_fmr=0.1)


@pytest.fixture(scope="module")
def studio(real_data, tmp_path_factory):
    """Small faces of 102 people from one studio, and each half of those people."""
    folder = tmp_path_factory.mktemp("cameras")
    with tarfile.open(real_data / "other_cameras.tar.gz") as archive:
        archive.extractall(folder, [each for each in archive if "london_small" in each.name], filter="data")
    for at, person in enumerate(sorted((folder / "london_small").iterdir())):
        shutil.copytree(person, folder / f"half_{at % 2}" / person.name)
    return folder


def false_accepts(verifier, folder):
    evaluation = faceuq.evaluate(Folders(folder, impostors="all"), verifier=verifier, fmr=0.01)
    return evaluation.metrics["policy"]["false_accept"]


def test_at_a_real_camera_check_finds_a_broken_limit_which_simulating_or_adapting_mends(
    real_verifier, real_people, real_data, studio
):
    recognizer = faceuq.load_recognizer("edgeface_xxs", real_data / "models")
    naive = faceuq.fit_verifier(Folders(real_people), recognizer, max_fmr=0.01, copies=1, cameras=0, steps=100)
    whole = studio / "london_small"
    broken = false_accepts(naive, whole)
    assert broken > 0.03
    assert not naive.check(whole).holds
    assert naive.check(whole).false_accept == pytest.approx(broken, rel=0.3)
    assert false_accepts(Verifier.load(real_verifier), whole) < broken / 2
    assert false_accepts(naive.adapt(studio / "half_0"), studio / "half_1") < 0.015


def test_the_photographs_of_one_person_adapt_nothing(real_verifier, lfw):
    most_photographed = max((lfw / "aligned").iterdir(), key=lambda person: len(list(person.iterdir())))
    with pytest.raises(FaceuqError, match="at least 5 people"):
        Verifier.load(real_verifier, aligned=True).adapt(sorted(most_photographed.iterdir())[:80])
