"""The other papers' quality methods, each against its formula."""

import warnings

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import TINY, evaluate, random_embeddings, run
from scipy import stats
from torch import nn

import faceuq
from faceuq import FaceuqError, load_recognizer
from faceuq.datamodules import Folders
from faceuq.estimators import (
    OFIQ,
    PFE,
    EDifFIQA,
    FaceQAN,
    GraFIQs,
    Observation,
    Observer,
    OnnxQuality,
    SecondRecognizer,
)
from faceuq.estimators.bank import MATES, Bank
from faceuq.estimators.teachers import EmbeddedFaces
from faceuq.imaging.crops import Crop
from faceuq.imaging.decoding import decode
from faceuq.lightning_modules.cr_fiqa import certainty_ratio
from faceuq.lightning_modules.sdd_fiqa import wasserstein
from faceuq.networks.backbones import new_recognizer
from faceuq.networks.variance import mutual_likelihood


@pytest.fixture(scope="module")
def network(trained):
    return load_recognizer("trained", trained)


@pytest.fixture(scope="module")
def images(faces):
    return torch.stack([torch.tensor(decode(file.read_bytes())) for file in sorted(faces.glob("*/00.jpg"))[:4]])


def observed(network, images, mirror=False):
    return Observation(Observer(network, mirror=mirror), {network.crop: images})


def test_faceqan_is_the_papers_attack_on_each_face_alone(network, images):
    def embed(pixels):
        return F.normalize(network((pixels[None] + 1) * 127.5))[0]

    noises = 2 * torch.rand(3, 32, 32, 3, generator=torch.Generator().manual_seed(0)) - 1
    expected = []
    for image in images / 127.5 - 1:
        own, similarities = embed(image).detach(), []
        for noise in noises:
            example = (image + 0.01 * noise).clamp(-1, 1)
            for _ in range(2):
                (1 - embed(example.requires_grad_()) @ own).backward()
                example = (example + 0.01 * example.grad.sign()).clamp(-1, 1).detach()
            similarities.append((embed(example) @ own).item())
        symmetry = (embed(image.flip(1)) @ own).item()
        expected.append(((np.mean(similarities) + 1) / 2 * (1 - np.std(similarities, ddof=1)) * symmetry) ** 5)
    found = FaceQAN(attacks=3, steps=2, epsilon=0.01)(observed(network, images))
    assert found.tolist() == pytest.approx(expected, rel=0.01)


def test_grafiqs_is_the_gradient_of_the_mismatch_in_statistics(network, images):
    expected = []
    for image in images:
        losses = []

        def note(norm, inputs, losses=losses):
            values = inputs[0][0].flatten(1)
            deviations = (values.var(1, correction=0) + norm.eps).sqrt(), (norm.running_var + norm.eps).sqrt()
            losses.append(torch.dist(values.mean(1), norm.running_mean) ** 2 + torch.dist(*deviations) ** 2)

        norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]
        hooks = [norm.register_forward_pre_hook(note) for norm in norms]
        pixels = network.blueprint.preprocessing(image[None]).requires_grad_()
        network.trunk(pixels)
        for hook in hooks:
            hook.remove()
        (sum(losses) / len(losses)).backward()
        expected.append(-float(pixels.grad.abs().sum()))
    assert GraFIQs(stage=0)(observed(network, images)).tolist() == pytest.approx(expected, rel=1e-3)
    together, alone = (GraFIQs()(observed(network, each))[0] for each in (images, images[:1]))
    assert together == pytest.approx(float(alone), rel=1e-3)
    assert together != pytest.approx(expected[0], rel=1e-3)


def test_grafiqs_needs_batch_norms_of_its_own_recogniser_only(faces, trained, network, images):
    without = new_recognizer("test_convnext", "pooled", network.crop, 8, 0.1, pretrained=False).eval()
    with pytest.raises(FaceuqError, match="reads batch norms"):
        faceuq.evaluate(Folders(faces), without, estimators={"grafiqs": GraFIQs()}, check_inputs=False)
    second = SecondRecognizer("trained", trained, GraFIQs())
    second.check(without)
    assert second(observed(without, images)).equal(GraFIQs()(observed(network, images)))
    torch.testing.assert_close(
        SecondRecognizer("trained", trained)(observed(without, images)), network(images).norm(dim=1)
    )


class FirstChannel(nn.Module):
    def __init__(self, outputs=1):
        super().__init__()
        self.outputs = outputs

    def forward(self, pixels):
        return pixels.mean((2, 3))[:, : self.outputs]


def exported(path, module):
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module, (torch.zeros(1, 3, 112, 112),), path, dynamo=False)  # one face at a time
    return path


def test_onnx_quality_models_get_the_input_that_they_were_published_for(tmp_path):
    path = exported(tmp_path / "model.onnx", FirstChannel())
    red, blue = np.array([255, 51, 0]), np.array([0, 102, 204])
    pixels = torch.tensor(np.stack([red, [9, 9, 9], blue], axis=1), dtype=torch.uint8)
    faces = Observation(None, {Crop(): pixels[:, None, None].expand(-1, 112, 112, -1)})
    assert EDifFIQA(path)(faces).tolist() == pytest.approx(red / 127.5 - 1, abs=1e-3)
    assert OFIQ(path)(faces).tolist() == pytest.approx(blue / 255, abs=1e-3)
    assert OnnxQuality(path, mean=0, std=1, higher_is_better=False)(faces).tolist() == pytest.approx(-red, abs=0.1)
    assert EDifFIQA(path).fingerprint() != OFIQ(path).fingerprint()
    with pytest.raises(FaceuqError, match="gives 3 numbers"):
        OnnxQuality(exported(tmp_path / "three.onnx", FirstChannel(3)))


def test_ediffiqa_says_how_to_do_without_the_hub(no_downloads):
    with pytest.raises(FaceuqError, match=r"estimators\.ediffiqa\.weights=FILE"):
        EDifFIQA()


@pytest.fixture
def banked():
    """Ten people, shuffled, whose even and odd numbers have different teachers."""
    units, person = random_embeddings(people=10, each=3)
    order = np.random.default_rng(0).permutation(len(person))
    halves = [order[person[order] % 2 == half] for half in (0, 1)]
    bank = Bank.of(11, [EmbeddedFaces(rows, 3 * units[rows], person[rows], rows) for rows in halves])
    return bank, torch.tensor(units), torch.tensor(person)


def test_the_certainty_ratio_uses_neither_the_face_itself_nor_another_teachers_people(banked):
    bank, units, person = banked
    ratios, is_known = certainty_ratio(bank, units, person, torch.arange(30))
    assert is_known.all()
    for row, who in enumerate(person.tolist()):
        own = F.cosine_similarity(units[row], units[person == who].sum(0) - units[row], dim=0)
        rivals = [other for other in range(who % 2, 10, 2) if other != who]
        nearest = max(F.cosine_similarity(units[row], units[person == other].sum(0), dim=0) for other in rivals)
        assert float(ratios[row]) == pytest.approx(float(own / (nearest + 1)), abs=1e-5)


def test_strangers_are_all_the_other_people_of_one_teacher(banked):
    bank, units, person = banked
    for who, drawn in enumerate(bank.strangers(torch.arange(10), 400)):
        rows = (drawn @ units.T).argmax(1).unique()
        assert rows.equal(((person % 2 == who % 2) & (person != who)).nonzero()[:, 0])


def test_the_bank_keeps_a_bounded_number_of_each_persons_faces():
    units, person = random_embeddings(people=2, each=MATES + 5)
    rows = np.arange(len(person))
    assert Bank.of(2, [EmbeddedFaces(rows, units, person, rows)]).size.tolist() == [MATES, MATES]


def test_the_distance_between_distributions_is_scipys():
    torch.manual_seed(0)
    mated, non_mated, is_mate = torch.randn(6, 9), torch.randn(6, 40) - 0.3, torch.rand(6, 9) < 0.6
    expected = [stats.wasserstein_distance(a[kept], b) for a, b, kept in zip(mated, non_mated, is_mate, strict=True)]
    assert wasserstein(mated, is_mate, non_mated).tolist() == pytest.approx(expected, abs=1e-5)


def test_the_mutual_likelihood_is_the_density_of_no_difference():
    torch.manual_seed(0)
    means, variances = torch.randn(2, 5, 7), torch.rand(2, 5, 7) + 0.1
    expected = stats.norm(means[0] - means[1], variances.sum(0).sqrt()).logpdf(0).sum(1)
    assert mutual_likelihood(tuple(means), tuple(variances)).tolist() == pytest.approx(expected, rel=1e-5)


@pytest.fixture(scope="module")
def pfe(tmp_path_factory, train_faces, recognizer):
    folder = tmp_path_factory.mktemp("pfe")
    options = [*TINY, "budget.steps=120", "budget.lr=3e-2", f"data.root={train_faces}", *recognizer]
    run("train", "experiment=pfe", *options, f"output_dir={folder}")
    return folder / "pfe.safetensors"


def test_pfe_gives_a_quality_and_a_score_of_its_own(pfe, faces, network, images):
    result = faceuq.evaluate(Folders(faces), network, estimators={"pfe": pfe}, fmr=0.1)
    assert result.metrics["pauc"]["pfe"] < 0.95
    assert result.metrics["comparisons"]["cosine"]["0.1"] == result.metrics["operating_points"][0]["tar"]
    pairs = result.pairs.to_pandas()
    assert result.metrics["comparisons"]["pfe"]["0.1"] == faceuq.metrics.tar_at_far(pairs.pfe_score, pairs.mated, 0.1)

    last = pairs.iloc[-1]
    both = torch.stack([torch.tensor(decode((faces / name).read_bytes())) for name in (last.reference, last.probe)])
    rows = PFE(pfe).describe(observed(network, both))
    assert float(PFE(pfe).compare(*rows.split(1))) == pytest.approx(last.pfe_score, rel=1e-3)
    assert PFE(pfe)(observed(network, images, mirror=True)).shape == (4,)


def test_pfe_fuses_sets_by_precision(tmp_path, pfe, faces, recognizer):
    rows = torch.tensor([[1.0, 0, 1, 4], [5, 5, 2, 2], [0, 1, 3, 1]])
    fused = PFE(pfe).fuse(rows, np.array([0, 1, 0]), torch.ones(3))
    torch.testing.assert_close(fused[0, :2], F.normalize(torch.tensor([1 / (1 + 1 / 3), 1 / (1 / 4 + 1)]), dim=0))
    assert fused[:, 2:].tolist() == [[1, 1], [2, 2]]
    options = ["data=folders", f"data.root={faces}", "data.set_size=3", *recognizer, f"estimators.pfe={pfe}"]
    assert evaluate(tmp_path, *options)["comparisons"]["pfe"]["0.1"] > 0.5


def test_pfe_belongs_to_one_recogniser(tmp_path, pfe, network, train_faces):
    with pytest.raises(FaceuqError, match="trained for another recogniser"):
        PFE(pfe).check(new_recognizer("test_resnet", "flat", network.crop, 32, 0.1, pretrained=False))
    with pytest.raises(SystemExit, match="needs a recogniser"):
        run("train", "experiment=pfe", *TINY, f"data.root={train_faces}", f"output_dir={tmp_path}")


def test_the_configurations_build_their_estimators_and_time_them(tmp_path, faces, trained, recognizer):
    model = exported(tmp_path / "a, b.onnx", FirstChannel())
    names = ["faceqan", "grafiqs", "second_norm", "second_grafiqs", "onnx_quality", "ediffiqa", "ofiq"]
    options = [f"estimators=[{','.join(names)}]", "estimators.faceqan.attacks=2", "evaluation.timed=true"]
    options += [f"estimators.{name}.weights={model}" for name in names[4:]]
    for name in names[2:4]:
        options += [f"estimators.{name}.name=trained", f"estimators.{name}.weights={trained}"]
    results = evaluate(tmp_path / "out", "data=folders", f"data.root={faces}", *recognizer, *options)
    assert results["pauc"]["grafiqs"] == results["pauc"]["second_grafiqs"]
    assert set(results["seconds_per_face"]) == {*names, "score_uncertainty"}
