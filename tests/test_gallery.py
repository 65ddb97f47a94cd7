"""Galleries: what they store, and what a search of one answers."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import run
from test_verifier import usable_people

from faceuq import FaceuqError, Gallery, Template, Verifier, limits
from faceuq._compute.shortlist import GROUP, Coded, encode, shortlist
from faceuq.pairs.judgement import Action
from faceuq.verifier import gallery as gallery_module
from faceuq.verifier.search import SearchPolicy
from faceuq.verifier.template import unpack


@pytest.fixture(scope="module")
def loaded(verifier):
    return Verifier.load(verifier)


@pytest.fixture(scope="module")
def people(loaded, faces):
    return usable_people(loaded, faces)


@pytest.fixture(scope="module")
def crowd(loaded, people):
    """More made-up templates than fill two blocks of a file."""
    real = loaded.enrol(people[0][0])
    contents, rng = unpack([real.to_bytes()]), np.random.default_rng(0)
    means = F.normalize(torch.from_numpy(rng.normal(size=(2500, contents.means.shape[1])))).numpy()
    return {
        f"made-up {at:04d}": Template.pack(real.verifier, 1, contents._replace(means=mean[None]))
        for at, mean in enumerate(means)
    }


def test_probabilities_follow_from_the_ratios_that_verify_gives(tmp_path, loaded, people):
    gallery = Gallery(tmp_path / "g", loaded)
    for at, own in enumerate(people[:8]):
        gallery.add(f"p{at}", own[0])
    result = gallery.search(people[3][1], prior=0.2, candidates=8)
    ratios = np.array([loaded.verify(own[0], people[3][1]).likelihood_ratio for own in people[:8]])
    expected = 0.2 / 8 * ratios / (0.2 / 8 * ratios.sum() + 0.8)
    assert {each.person: each.probability for each in result.candidates} == pytest.approx(
        {f"p{at}": value for at, value in enumerate(expected)}, rel=0.01
    )
    assert result.p_nobody == pytest.approx(1 - expected.sum(), rel=0.01)
    assert result.candidates[0].person == f"p{expected.argmax()}"
    unreadable = gallery.search(b"")
    assert (unreadable.decision, unreadable.candidates, unreadable.reason) == ("review", (), "image 1: unreadable")
    assert "cannot support" in gallery.search(people[3][0], max_fpir=1e-7).reason


def test_the_policy_accepts_one_strong_candidate_and_rejects_only_if_all_are_ruled_out():
    policy = SearchPolicy(size=3, max_fpir=0.01, max_fnir=0.02, accept=6, reject=-2, largest=100)
    llr = torch.tensor([[7.0, -5, 1], [7, 8, -5], [5, -5, -5], [-1, -5, -5], [-2.5, -5, -5]])
    assert [Action(each).label for each in policy.weigh(llr, 0.5).action.tolist()] == [
        "accept",
        *["review"] * 3,
        "reject",
    ]


def test_a_larger_gallery_needs_more_evidence_until_the_fit_cannot_support_it(loaded):
    small, larger, huge = (SearchPolicy.of(loaded.model, size, 0.1) for size in (2, 40, 10**6))
    assert loaded.model.policy.accept.threshold == small.accept < larger.accept
    assert huge.accept is None
    assert SearchPolicy.of(loaded.model, huge.largest, 0.1).accept is not None


@pytest.mark.parametrize("count", [70, 1000, 5003])
def test_the_first_pass_keeps_the_best_rows(count):
    torch.manual_seed(0)
    rows = F.normalize(torch.randn(count, 64) + 1)
    probes = F.normalize(torch.cat([torch.randn(20, 64), -torch.ones(1, 64)]))  # the last scores below the filling
    codes, scale = encode(rows)
    coded = Coded(codes, torch.full((len(codes) // GROUP,), scale), count)
    listed = torch.cat([shortlist(coded, batch, 20) for batch in probes.split([1, 2, 18])])
    assert listed.max() < count
    assert ((probes @ rows.T).topk(5).indices[:, :, None] == listed[:, None]).any(2).all()


def test_a_shortlist_gives_the_answer_of_the_whole_gallery(tmp_path, loaded, crowd, people, monkeypatch):
    gallery = Gallery(tmp_path / "g", loaded)
    gallery.add_many(crowd)
    gallery.search(people[0][1])
    Gallery(tmp_path / "g", loaded).add("late", people[0][:4])
    gallery.erase("made-up 0003", "made-up 1500")
    probes = [people[0][:3], crowd["made-up 2499"], crowd["made-up 1024"]]
    listed = gallery.search_many(probes)
    monkeypatch.setattr(gallery_module, "WHOLE", 10**6)
    for found, whole, name in zip(
        listed, gallery.search_many(probes), ("late", "made-up 2499", "made-up 1024"), strict=True
    ):
        assert found.candidates[0].person == whole.candidates[0].person == name
        assert found.candidates[0].probability == pytest.approx(whole.candidates[0].probability, rel=0.1)


def test_nothing_of_an_erased_person_is_left_in_the_file(tmp_path, loaded, crowd):
    gallery = Gallery(tmp_path / "g", loaded)
    gallery.add_many(crowd)
    erased = list(crowd)[::97]
    traces = [crowd[name].to_bytes()[-36:] for name in erased] + [name.encode() for name in erased]
    assert all(trace in gallery.path.read_bytes() for trace in traces[len(erased) :])
    with pytest.raises(FaceuqError, match="nobody was erased"):
        gallery.erase(*erased, "unknown")
    assert len(gallery) == len(crowd)
    gallery.erase(*map(str.upper, erased))
    stored = gallery.path.read_bytes()
    assert not any(trace in stored for trace in traces)
    assert gallery.people == sorted(crowd.keys() - set(erased))
    assert gallery.template("made-up 2499") == crowd["made-up 2499"]
    assert [file.name for file in tmp_path.iterdir()] == ["g"]
    assert gallery.path.stat().st_mode & 0o077 == 0


def test_nobody_is_replaced_unasked_and_no_other_file_is_written_to(tmp_path, loaded, crowd):
    first, second, *_ = crowd.values()
    gallery = Gallery(tmp_path / "g", loaded)
    gallery.add("Zoë", first)
    with pytest.raises(FaceuqError, match="already enrolled"):
        gallery.add_many({"other": first, "ZOE\u0308 ": second})
    assert gallery.people == ["Zoë"]
    gallery.add("Zoë", second, replace=True)
    assert (len(gallery), gallery.template("zoë")) == (1, second)
    (tmp_path / "mine.txt").write_text("my own notes " * 100)
    with pytest.raises(FaceuqError, match="not a faceuq gallery"):
        Gallery(tmp_path / "mine.txt", loaded)


KILLED_WRITER = """
import os, sys
from pathlib import Path
from faceuq.verifier.gallery_file import writing
with writing(Path(sys.argv[1]), "") as writer:
    template = bytes.fromhex(sys.argv[2])
    for number in range(30_000):  # more than SQLite keeps in memory
        writer.put(f"made-up {number:04d}", template)
    os.kill(os.getpid(), 9)
"""


def kill_a_writer(file, crowd):
    arguments = [file, crowd["made-up 0000"].to_bytes().hex()]
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER, *arguments], check=False).returncode == -9


def test_a_killed_first_writer_leaves_a_new_gallery_which_has_a_limit(tmp_path, loaded, crowd, monkeypatch):
    kill_a_writer(tmp_path / "g", crowd)
    gallery = Gallery(tmp_path / "g", loaded)
    monkeypatch.setattr(limits, "GALLERY_PEOPLE", 100)
    with pytest.raises(FaceuqError, match="up to 100"):
        gallery.add_many(crowd)
    gallery.add("one", crowd["made-up 0000"])
    assert gallery.people == ["one"]


def test_writers_take_turns_and_a_kill_loses_nothing(tmp_path, loaded, crowd):
    file = tmp_path / "g"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: Gallery(file, loaded).add_many({name: crowd[name]}), list(crowd)[:40]))
    size = file.stat().st_size
    kill_a_writer(file, crowd)
    assert file.stat().st_size > size
    gallery = Gallery(file, loaded)
    assert {name: gallery.template(name) for name in gallery.people} == dict(list(crowd.items())[:40])


def test_the_commands_on_real_faces(tmp_path, real_verifier, lfw, capsys):
    shown = [sorted(person.iterdir()) for person in sorted((lfw / "unaligned").iterdir())[:7]]
    for at, own in [*enumerate(shown[:6]), ("=twice", shown[5][2:])]:
        (tmp_path / f"people/{at}").mkdir(parents=True)
        shutil.copy(own[0], tmp_path / f"people/{at}")
    (tmp_path / "people/empty").mkdir()
    (tmp_path / "people/empty/broken.jpg").write_bytes(b"")
    options = ["--verifier", real_verifier, "--gallery", tmp_path / "g"]

    def answer(*words):
        run("faceuq", *words, *options, "--json")
        return json.loads(capsys.readouterr().out)

    first, again = (answer("enrol", tmp_path / "people") for _ in range(2))
    assert (first["enrolled"], list(first["refused"])) == (7, ["empty"])
    assert (again["enrolled"], len(again["already_enrolled"]), again["gallery"]) == (0, 7, 7)
    found, twice, stranger = (answer("search", shown[who][1], "--max-fpir", 0.1) for who in (0, 5, 6))
    assert (found["decision"], found["person"], found["candidates"][0]["probability"] > 0.95) == ("accept", "0", True)
    assert (twice["decision"], "enrolled twice" in twice["reason"]) == ("review", True)
    assert (stranger["decision"], stranger["person"], stranger["p_nobody"] > 0.9) == ("reject", None, True)

    run("faceuq", "gallery", tmp_path / "g", "--duplicates", "--verifier", real_verifier)
    assert [line.split(",")[:2] for line in capsys.readouterr().out.splitlines()[1:]] == [["5", "'=twice"]]
    run("faceuq", "gallery", tmp_path / "g", "--erase", "=twice", "0")
    run("faceuq", "gallery", tmp_path / "g")
    assert capsys.readouterr().out.split()[-6:] == ["person", *"12345"]
