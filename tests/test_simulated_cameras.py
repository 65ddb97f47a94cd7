"""The cameras that a verifier is fitted with, and the pairs that it gets from them."""

import pickle
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
import torch
import torch.nn.functional as F

from faceuq.datamodules.drawing import TRAITS, draw_face
from faceuq.imaging.cameras import camera as cameras
from faceuq.imaging.cameras.camera import Camera
from faceuq.imaging.cameras.canvas import Canvas
from faceuq.imaging.recropping import Recropped
from faceuq.pipeline.view_plans import Selection, _share_out, plan_views
from faceuq.records import Faces
from faceuq.verifier.conditions import ConditionReader
from faceuq.verifier.cross_fitting import deal_folds
from faceuq.verifier.views import NO_CAMERA, Views


def drawn(person, size=64):
    rng = np.random.default_rng(person)
    return draw_face(rng.random(TRAITS), rng, size)


@pytest.mark.parametrize("size", [32, 112])
@pytest.mark.parametrize("kind", [kind for kind, _ in cameras._KINDS], ids=lambda kind: kind.__name__)
def test_each_effect_changes_a_face_and_leaves_its_input_alone(kind, size):
    face = drawn(0, size).astype(np.float32) / 255
    before = face.copy()
    changes = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        taken = kind(Canvas(size), rng)(face, rng)
        assert taken.shape == face.shape
        assert np.isfinite(taken).all()
        changes.append(np.abs(taken - face).max())
    assert max(changes) > 0.02
    assert np.array_equal(face, before)


def test_a_camera_makes_strangers_more_alike_than_two_cameras_do():
    def distance(first, second):
        return np.abs(Camera(first, 64)(drawn(first), 0).astype(int) - Camera(second, 64)(drawn(first + 99), 1)).mean()

    at_one = np.mean([distance(seed, seed) for seed in range(40)])
    at_two = np.mean([distance(seed, seed + 40) for seed in range(40)])
    assert at_one < 0.75 * at_two


def planned(seed, people=200):
    sizes = np.random.default_rng(seed).integers(1, 9, people)
    person = np.repeat(np.arange(people), sizes)
    faces = Faces(pa.array([f"{row}.jpg" for row in range(len(person))]), None, person=person)
    fold = deal_folds(person, seed)[person]
    return person, fold, plan_views(faces, fold.numpy(), None, Selection(np.arange(len(person)), 0, 2, 1, []), seed)


@pytest.mark.parametrize("seed", range(3))
def test_a_camera_takes_whole_people_of_one_fold_alike_in_any_process(seed):
    person, fold, (as_given, first, second) = planned(seed)
    assert (as_given.camera == NO_CAMERA).all()
    assert not set(first.camera) & set(second.camera)
    assert len(set(zip(person, first.camera, strict=True))) == len(set(person))
    assert len(set(zip(fold.tolist(), first.camera, strict=True))) == len(set(first.camera)) > 12
    assert repr(first.transform) == repr(planned(seed)[2][1].transform) != repr(second.transform)

    expected = Camera(first.camera[7], 64)(drawn(0), 5)
    assert np.array_equal(pickle.loads(pickle.dumps(first.transform)).of("7.jpg")(drawn(0), 5), expected)
    cut_again = pickle.loads(pickle.dumps(Recropped(first.transform))).of("7.jpg")(drawn(0), 5)
    assert 0 < np.abs(cut_again.astype(int) - expected).mean() < 20


def test_a_short_budget_keeps_both_kinds_of_copy():
    assert [_share_out(views, 3, 6) for views in (0, 1, 2, 5, 9, 20)] == [
        (0, 0),
        (0, 1),
        (1, 1),
        (2, 3),
        (3, 6),
        (3, 6),
    ]
    assert [_share_out(2, 3, 0), _share_out(2, 0, 6)] == [(2, 0), (0, 2)]


@pytest.mark.parametrize("people_are_named", [True, False])
def test_the_pairs_at_one_camera_are_those_that_a_loop_finds(people_are_named):
    person, fold, plans = planned(0, people=40)
    faces = len(person)
    camera = torch.from_numpy(np.stack([plan.camera for plan in plans]))
    photo = torch.arange(faces) // 2 * 2  # each file has a copy
    index = torch.tensor(list(combinations(range(faces), 2)))[::3]
    person = torch.from_numpy(person)
    listed = None if people_are_named else (index, person[index[:, 0]] == person[index[:, 1]])
    nothing = torch.zeros(3, faces, 1)
    rows, mated = Views(nothing, nothing, person, photo, fold, camera, listed, people_are_named).pairs_at_one_camera()

    expected = set()
    for a, b in combinations(range(faces), 2) if people_are_named else index.tolist():
        for view in (1, 2):
            if camera[view, a] == camera[view, b] and photo[a] != photo[b]:
                expected.add((view * faces + a, view * faces + b, bool(person[a] == person[b])))
    found = [(*sorted(pair), label) for pair, label in zip(rows.tolist(), mated.tolist(), strict=True)]
    assert sorted(found) == sorted(expected)


def test_the_condition_tells_unseen_cameras_apart_and_not_people():
    torch.manual_seed(0)
    effects = torch.randn(4, 30)  # cameras move faces within four directions

    def taken(people, camera):
        return people + (torch.randn(int(camera.max()) + 1, 4) @ effects)[camera]

    people = 2 * torch.randn(1200, 30)
    camera = torch.arange(1200) // 20
    reader = ConditionReader(30, 4)
    reader.fit(torch.stack([people, taken(people, camera)]), torch.stack([torch.full_like(camera, NO_CAMERA), camera]))

    others = 2 * torch.randn(1200, 30)
    first, second = reader(taken(others, camera)), reader(taken(others, camera))
    one_camera = F.cosine_similarity(first[::2, :-1], first[1::2, :-1]).mean()
    one_person = F.cosine_similarity(first[:, :-1], second[:, :-1]).mean()
    assert one_camera > 0.7 > 0.3 > one_person
    assert first[:, -1].mean() > reader(others)[:, -1].mean() + 0.1
