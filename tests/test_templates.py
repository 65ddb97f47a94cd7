"""Templates, and sets that are fused from all their faces."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from test_verifier import clear_pair, usable_people

import faceuq
from faceuq import FaceuqError, Template, Verifier
from faceuq.datamodules import Folders
from faceuq.verifier.fusion import Fused, fuse, worth
from faceuq.verifier.stage_probe import StageProbe
from faceuq.verifier.template import Contents, unpack


@pytest.fixture(scope="module")
def loaded(verifier):
    return Verifier.load(verifier)


@pytest.mark.parametrize(("dimensions", "error"), [(128, 1e-5), (512, 1e-5), (2048, 1e-3)])
def test_a_template_keeps_its_values_in_four_kilobytes(dimensions, error):
    rng = np.random.default_rng(0)
    contents = Contents(rng.normal(size=(1, dimensions)) / dimensions**0.5, [0.1], [0.7], rng.normal(size=(1, 33)))
    data = Template.pack("ab" * 16, 3, contents).to_bytes()
    assert len(data) <= 4096
    assert (Template.from_bytes(data).faces, Template.from_bytes(data).verifier) == (3, "ab" * 16)
    for found, expected in zip(unpack([data]), contents, strict=True):
        np.testing.assert_allclose(found, expected, atol=error)


def test_damaged_later_and_foreign_templates_are_refused(loaded, verifier, faces):
    first, second = clear_pair(verifier, faces)
    data = loaded.enrol(first).to_bytes()
    wrong = {
        "not a faceuq template": [b"", first.read_bytes(), "text"],
        "damaged": [data[:20], data[:-1], data + b"\0", data[:60] + bytes([data[60] ^ 1]) + data[61:]],
        "Upgrade faceuq": [data[:15] + b"\x63" + data[16:]],
    }
    for message, cases in wrong.items():
        for case in cases:
            with pytest.raises(FaceuqError, match=message):
                Template.from_bytes(case)
    with pytest.raises(FaceuqError, match="another recogniser"):
        loaded.verify(Template.pack("0" * 32, 1, unpack([data])), second)
    with pytest.raises(FaceuqError, match="No template can be made: image 1: unreadable"):
        loaded.enrol(b"")


def test_a_template_stands_for_its_images_also_after_adapting(loaded, faces, tmp_path):
    (*own, probe), *_ = usable_people(loaded, faces)
    one, many = (Template.from_bytes(loaded.enrol(images).to_bytes()) for images in (own[0], own))
    loaded.with_limits(max_fmr=0.05).adapt(faces).save(tmp_path / "adapted")
    for judge in (loaded, Verifier.load(tmp_path / "adapted")):
        for template, images in ((one, own[0]), (many, own)):
            expected = judge.verify(images, probe)
            for result in (judge.verify(probe, template), *judge.verify_many([(template, judge.enrol(probe))])):
                assert result.likelihood_ratio == pytest.approx(expected.likelihood_ratio, rel=0.01)
                assert result.score == pytest.approx(expected.score, abs=1e-4)
    assert "same photograph" in loaded.verify(one, own[0]).reason
    assert loaded.enrol([one, own[1], b""]).notes == ("image 3: unreadable",)


def test_copies_are_worth_one_face_and_other_faces_count(loaded, faces):
    (first, second, probe, *_), *_ = usable_people(loaded, faces)
    single, copies, two = (loaded.verify(side, probe) for side in (first, [first] * 10, [first, second]))
    assert copies.likelihood_ratio == pytest.approx(single.likelihood_ratio, rel=1e-3)
    assert abs(two.score - single.score) > 1e-3


def test_fusing_finds_the_quality_of_the_mean_and_repeats_share_one_weight():
    torch.manual_seed(0)
    probe = StageProbe(4, 4, 2000, 0)
    person = F.normalize(torch.randn(2000), dim=0)
    quality = torch.tensor([0.3, 0.5, 0.7])
    units = F.normalize(
        quality[:, None] * person + (1 - quality[:, None] ** 2).sqrt() * F.normalize(torch.randn(3, 2000))
    )

    def fused(rows):
        members = Fused(units[rows], probe.assemble(units[rows], quality[rows], torch.zeros(len(rows), 0)))
        owner = np.zeros(len(rows), np.int64)
        return fuse(probe, members, owner, worth(members, owner))

    once = fused([0, 1, 2])
    closeness = float(F.normalize(once.means) @ person)
    assert float(probe.quality(once.descriptors)) == pytest.approx(closeness, abs=0.03)
    assert closeness > float(F.normalize(units.mean(0), dim=0) @ person) > 0.6
    torch.testing.assert_close(fused([0] * 10 + [1, 2]).means, once.means)


def test_an_evaluation_of_sets_decides_as_verify_does(loaded, faces):
    data = Folders(faces, set_size=3)
    evaluation = faceuq.evaluate(data, verifier=loaded, fmr=0.1)
    assert evaluation.metrics["calibration"]["cllr"] < 0.7
    sets, names = data.benchmark().templates, np.array(data.dataset.faces.names.to_pylist())
    files = {f"set {at}": [faces / name for name in names[sets.face[sets.template == at]]] for at in range(50)}
    table = evaluation.pairs.to_pandas()[::40]
    results = [loaded.verify(files[a], files[b]) for a, b in zip(table.reference, table.probe, strict=True)]
    answered = [result.likelihood_ratio is not None for result in results]
    assert sum(answered) > 20
    found = [np.log(result.likelihood_ratio) for result in results if result.likelihood_ratio]
    np.testing.assert_allclose(found, table.llr[answered], atol=5e-3)


def test_a_verifier_that_knows_no_sets_takes_the_best_face(verifier, faces):
    model = Verifier.load(verifier).model
    model.calibrator.for_sets = None
    plain = Verifier(replace(model))
    (*own, probe), *_ = usable_people(plain, faces)
    best = own[np.argmax([face.quality for face in plain.examine(own)])]
    result = plain.verify([b"broken", *own], probe)
    assert result.likelihood_ratio == pytest.approx(plain.verify(best, probe).likelihood_ratio, rel=1e-3)
    assert result.set_score not in (None, result.score)
