"""Input that would give a wrong figure is put right or refused, and hard input still runs."""

import cv2
import numpy as np
import pytest
import torch
from helpers import TINY, evaluate, random_embeddings, run, write_images, write_lines
from torch import nn

from faceuq.estimators import Observation

pytestmark = pytest.mark.usefixtures("no_downloads")

PEOPLE, EACH, SIZE = 16, 4, 32


class RedTop(nn.Module):
    """A recogniser that reads the red channel of the upper half, scaled from -1 to 1."""

    def forward(self, pixels):
        return nn.functional.avg_pool2d(pixels[:, :1, : SIZE // 2], 2).clamp(-1, 1).flatten(1)


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    path = tmp_path_factory.mktemp("toy") / "toy.onnx"
    with pytest.warns(DeprecationWarning, match="."):
        torch.onnx.export(RedTop(), (torch.zeros(1, 3, SIZE, SIZE),), path, dynamo=False)
    return ["recognizer=onnx", f"recognizer.weights={path}"]


def patterns(name=lambda who, at: f"p{who}/{at}.png", change=lambda image: image):
    """Images whose person shows only where `RedTop` looks."""
    rng, images = np.random.default_rng(0), {}
    for who in range(PEOPLE):
        own = rng.normal(0, 40, (SIZE // 4, SIZE // 2))
        for at in range(EACH):
            coarse = rng.normal(0, 45, (SIZE // 2, SIZE // 2, 3))
            coarse[: SIZE // 4, :, 0] = own + rng.normal(0, 30, own.shape)
            images[name(who, at)] = change(127.5 + coarse.repeat(2, 0).repeat(2, 1))
    return images


def figures(results):
    return results["counts"]["people"], results["counts"]["mated"], results["eer"]


@pytest.fixture(scope="module")
def clean(tmp_path_factory, toy):
    folder = tmp_path_factory.mktemp("clean")
    results = evaluate(folder / "out", *write_images(folder / "faces", patterns()), *toy)
    assert (results["run"]["channels"], results["run"]["scaling"]) == ("RGB", "(x - 127.5) / 127.5")
    assert figures(results) == (PEOPLE, 6 * PEOPLE, pytest.approx(0, abs=0.02))
    return figures(results)


def test_the_channel_order_is_put_right_unless_the_user_gave_it(tmp_path, toy, clean):
    data = write_images(tmp_path / "faces", patterns(change=lambda image: image[..., ::-1]))
    results = evaluate(tmp_path / "out", *data, *toy)
    assert (figures(results), results["run"]["channels"]) == (clean, "BGR")
    assert "<dd>BGR</dd>" in (tmp_path / "out/report.html").read_text()
    with pytest.raises(SystemExit, match=r"Red and blue .* Leave out recognizer\.bgr"):
        evaluate(tmp_path / "given", *data, *toy, "recognizer.bgr=false")
    assert evaluate(tmp_path / "unchecked", *data, *toy, "check_inputs=false")["eer"] > 0.3


@pytest.mark.parametrize(("mean", "std", "message"), [(0.5, 0.5, "crowd all scores near 1"), (0, 1, "scaling")])
def test_a_scaling_that_does_not_suit_is_refused(tmp_path, toy, mean, std, message):
    data = write_images(tmp_path / "faces", patterns())
    with pytest.raises(SystemExit, match=message):
        evaluate(tmp_path / "out", *data, *toy, f"recognizer.mean={mean}", f"recognizer.std={std}")


@pytest.mark.parametrize("options", [[], ["aligned=true"]])
def test_turned_crops_are_refused_where_there_is_no_detector(tmp_path, toy, options):
    data = write_images(tmp_path / "faces", patterns(change=lambda image: image[::-1, ::-1]))
    with pytest.raises(SystemExit, match="not upright"):
        evaluate(tmp_path / "out", *data, *toy, *options)


def test_a_second_run_embeds_nothing_for_its_checks(tmp_path, toy, monkeypatch):
    data = write_images(tmp_path / "faces", patterns())
    first = evaluate(tmp_path / "first", *data, *toy)
    monkeypatch.delattr(Observation, "_run_trunk")
    assert figures(evaluate(tmp_path / "second", *data, *toy)) == figures(first)


LAYOUTS = {
    "sites": lambda who, at: f"site{who % 2}/p{who}/{at}.png",
    "days": lambda who, at: f"p{who}/day{at % 2}/{at}.png",
    "cameras that see everybody": lambda who, at: f"camera{at % 2}/p{who}/{at}.png",
    "sites that each count from 0": lambda who, at: f"site{who % 2}/{who // 2}/{at}.png",
    "an unpacked archive": lambda who, at: f"study/images/p{who}/{at}.png",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_folders_and_names_give_the_same_people(tmp_path, toy, clean, layout):
    assert (
        figures(evaluate(tmp_path / "a", *write_images(tmp_path / "faces", patterns(LAYOUTS[layout])), *toy)) == clean
    )
    rows, person = random_embeddings(PEOPLE, EACH)
    np.savez(
        tmp_path / "e.npz", embeddings=rows, names=[LAYOUTS[layout](who, at % EACH) for at, who in enumerate(person)]
    )
    assert figures(evaluate(tmp_path / "b", "data=embeddings", f"data.path={tmp_path / 'e.npz'}"))[:2] == clean[:2]


def test_folders_that_could_be_people_or_sites_need_the_users_word(tmp_path, toy, clean):
    data = write_images(tmp_path / "faces", patterns(lambda who, at: f"site{who % 8}/p{who}/{at}.png"))
    with pytest.raises(SystemExit, match=r"data\.person_folder=2"):
        evaluate(tmp_path / "out", *data, *toy)
    for level in (2, -1):
        assert figures(evaluate(tmp_path / str(level), *data, *toy, f"data.person_folder={level}")) == clean
    write_images(tmp_path / "sites", patterns(LAYOUTS["sites"]))
    with pytest.raises(SystemExit, match=r"data\.person_folder=2"):  # no recogniser is there to tell
        run("train", "experiment=classifier", *TINY, f"data.root={tmp_path / 'sites'}", f"output_dir={tmp_path / 't'}")


@pytest.mark.parametrize(
    "name",
    [
        lambda who, at: f"site{who % 4}/{who}_{at}.png",
        lambda who, at: f"p{max(who, 1)}/{who}_{at}.png",
        lambda who, at: f"{'unknown' if who > 11 or at == 4 else who}/{who}_{at}.png",
    ],
    ids=["sites", "two in one", "a folder for the rest"],
)
def test_a_person_who_is_several_is_refused(tmp_path, name):
    rows, person = random_embeddings(PEOPLE, 5, noise=0.4)
    np.savez(tmp_path / "e.npz", embeddings=rows, names=[name(who, at % 5) for at, who in enumerate(person)])
    with pytest.raises(SystemExit, match="show more than one person"):
        evaluate(tmp_path / "out", "data=embeddings", f"data.path={tmp_path / 'e.npz'}")


def test_two_frames_of_one_extreme_pose_are_not_another_person(tmp_path):
    rng, who = np.random.default_rng(0), np.arange(8 * 30) // 30
    rows = rng.normal(size=(8, 128))[who] + 0.4 * rng.normal(size=(len(who), 128))
    for first in range(0, len(who), 30):
        rows[first : first + 2] = rng.normal(size=128) + 0.4 * rng.normal(size=(2, 128))
    np.savez(tmp_path / "e.npz", embeddings=rows, names=[f"p{each}/{at}.jpg" for at, each in enumerate(who)])
    assert evaluate(tmp_path / "out", "data=embeddings", f"data.path={tmp_path / 'e.npz'}")["counts"]["people"] == 8


@pytest.mark.parametrize("split", [1, 40])
def test_a_person_under_two_names_is_refused(tmp_path, split):
    rows, person = random_embeddings(40, 6, noise=0.3)
    names = [f"p{who}b/{at}.jpg" if who < split and at % 2 else f"p{who}/{at}.jpg" for at, who in enumerate(person)]
    np.savez(tmp_path / "e.npz", embeddings=rows, names=names)
    with pytest.raises(SystemExit, match=r"'p\d+' and 'p\d+b' seem to be one person"):
        evaluate(tmp_path / "out", "data=embeddings", f"data.path={tmp_path / 'e.npz'}")


def test_a_few_turned_crops_among_many_are_named(tmp_path, toy):
    images = patterns()
    images |= {name: images[name][::-1, ::-1] for name in ("p3/1.png", "p9/0.png")}
    with pytest.raises(SystemExit, match=r"such as p[39]/[01].png and p[39]/[01].png"):
        evaluate(tmp_path / "out", *write_images(tmp_path / "faces", images), *toy)


@pytest.mark.parametrize("seed", range(3))
def test_video_frames_under_a_weak_recogniser_are_hard_but_honest(tmp_path, seed):
    rng, frame = np.random.default_rng(seed), np.arange(600)
    weights = rng.uniform(0.3, 1.2, (150, 1))[frame // 4]
    rows = weights * rng.normal(size=(50, 128))[frame // 12] + rng.normal(size=(150, 128))[frame // 4]
    names = [f"p{at // 12}/track{at // 4}/{at}.jpg" for at in frame]
    np.savez(tmp_path / "e.npz", embeddings=rows + 0.3 * rng.normal(size=rows.shape), names=names)
    results = evaluate(tmp_path / "out", "data=embeddings", f"data.path={tmp_path / 'e.npz'}")
    assert results["counts"]["people"] == 50
    assert results["headline"]["fnmr"] > 0.1


@pytest.mark.parametrize("copy", ["p1/copy.png", "p1/copy.bmp"])
def test_one_photograph_under_two_people_is_refused(tmp_path, toy, copy):
    images = patterns()
    data = write_images(tmp_path / "faces", images | {copy: images["p0/0.png"]})
    with pytest.raises(SystemExit, match=f"p0/0.png and {copy} are the same photograph"):
        evaluate(tmp_path / "out", *data, *toy)


def test_a_shared_photograph_that_mislabels_nothing_is_only_left_out(tmp_path, toy):
    stray = np.random.default_rng(1).integers(256, size=(SIZE, SIZE, 3))
    results = evaluate(
        tmp_path / "out", *write_images(tmp_path / "faces", patterns() | {"x/0.png": stray, "y/0.png": stray}), *toy
    )
    assert any("copy of itself" in note for note in results["notes"])


def test_outputs_inside_the_data_are_not_taken_for_faces(tmp_path, toy, clean):
    data = write_images(tmp_path, patterns())
    evaluate(tmp_path / "first", *data, *toy, plots=True)
    (tmp_path / "first/.faceuq/evaluate.json").unlink()
    (tmp_path / "first/.faceuq").rmdir()  # as version 0.1.0 left it
    evaluate(tmp_path / "p0", *data, *toy)
    results = evaluate(tmp_path / "third", *data, *toy)
    assert (figures(results), results["counts"]["faces"]) == (clean, PEOPLE * EACH)


def test_landmarks_outside_their_images_are_refused(tmp_path, toy):
    images = patterns()
    points = write_lines(tmp_path / "l.txt", *(f"{name} 38 52 74 52 56 72 42 92 71 92" for name in images))
    with pytest.raises(SystemExit, match="landmarks lie outside their image"):
        evaluate(tmp_path / "out", *write_images(tmp_path / "faces", images), *toy, f"data.landmarks={points}")


# On real faces, with EdgeFace.

FAULTY = {
    "not aligned": lambda photograph, at: cv2.resize(photograph.whole, (112, 112)),
    "upside down": lambda photograph, at: photograph.whole[::-1, ::-1],
    "some crops turned": lambda photograph, at: np.rot90(photograph.aligned, at % 7 == 0),
    "red and blue exchanged": lambda photograph, at: photograph.aligned[..., ::-1],
}
HARD = {
    "blurred": lambda photograph, at: cv2.GaussianBlur(photograph.aligned, (0, 0), 5),
    "dark": lambda photograph, at: photograph.aligned / 4,
    "blue light": lambda photograph, at: photograph.aligned * [0.75, 1, 1.25],
}


def changed(photographs, change):
    return {name: change(photograph, at) for at, (name, photograph) in enumerate(photographs.items())}


@pytest.mark.parametrize("fault", FAULTY)
def test_real_faces_are_put_right(tmp_path, photographs, edgeface, yunet, fault):
    data = write_images(tmp_path / "faces", changed(photographs, FAULTY[fault]))
    results = evaluate(tmp_path / "out", *data, *edgeface, f"detector={yunet}")
    assert results["headline"]["fnmr"] < 0.04
    assert results["run"]["channels"] == ("BGR" if "blue" in fault else "RGB")


@pytest.mark.parametrize("kind", HARD)
def test_hard_real_faces_run_as_they_are_with_no_download(tmp_path, photographs, edgeface, kind, no_downloads):
    data = write_images(tmp_path / "faces", changed(photographs, HARD[kind]))
    checked, unchecked = (evaluate(tmp_path / on, *data, *edgeface, f"check_inputs={on}") for on in ("true", "false"))
    assert checked == unchecked
    assert not no_downloads


def test_real_faces_that_are_not_aligned_are_refused_where_there_is_no_detector(tmp_path, photographs, edgeface):
    with pytest.raises(SystemExit, match=r"not aligned.*detector=FILE"):
        evaluate(
            tmp_path / "out", *write_images(tmp_path / "faces", changed(photographs, FAULTY["not aligned"])), *edgeface
        )


def places(tmp_path, photographs, place):
    lines = (" ".join([name, *map(str, np.ravel(place(each.landmarks)))]) for name, each in photographs.items())
    data = write_images(tmp_path / "faces", changed(photographs, lambda photograph, _: photograph.whole))
    return [*data, f"data.landmarks={write_lines(tmp_path / 'places.txt', *lines)}"]


def test_landmarks_of_smaller_copies_are_refused_with_or_without_a_detector(tmp_path, photographs, edgeface, yunet):
    data = places(tmp_path, photographs, lambda points: points / 2)
    with pytest.raises(SystemExit, match="do not lie on the upright face"):
        evaluate(tmp_path / "out", *data, *edgeface, f"detector={yunet}")
    with pytest.raises(SystemExit, match="not where their landmarks or boxes say"):
        evaluate(tmp_path / "out", *data, *edgeface)


def test_boxes_are_refined_for_a_recogniser_that_wants_landmarks(tmp_path, photographs, edgeface, yunet, monkeypatch):
    data = places(tmp_path, photographs, lambda points: [*(points.mean(0) - [45, 65]), 90, 115])
    with pytest.raises(SystemExit, match="detector=false"):
        evaluate(tmp_path / "out", *data, *edgeface)
    evaluate(tmp_path / "as given", *data, *edgeface, "detector=false")
    assert "from box" in (tmp_path / "as given/report.html").read_text()
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: str(yunet))
    assert evaluate(tmp_path / "hub", *data, *edgeface) == evaluate(
        tmp_path / "named", *data, *edgeface, f"detector={yunet}"
    )
    assert "from box" not in (tmp_path / "hub/report.html").read_text()
