import argparse
import copy
import os
import pickle

import numpy as np
import pytest
import timm
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import nn

from faceuq import FaceuqError, load_recognizer
from faceuq._compute.inference import frozen
from faceuq._compute.precision import precision
from faceuq.estimators import Observation, Observer
from faceuq.imaging.crops import Crop
from faceuq.io.checkpoints import load_torch
from faceuq.io.formats import read_safetensors, save_weights
from faceuq.networks.preprocessing import Preprocessing
from faceuq.networks.recognizer import Blueprint, Recognizer

IMAGES = torch.randint(256, (3, 112, 112, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
RGB = IMAGES.permute(0, 3, 1, 2).float()


class Weights(dict):
    """Runs layers by their upstream names, drawing each tensor when it is first needed."""

    def tensor(self, name, *shape, mean=0.0, std=0.05):
        return self.setdefault(name, mean + std * torch.randn(shape))

    def conv(self, name, x, channels, kernel, stride=1, bias=False):
        weight = self.tensor(
            f"{name}.weight", channels, x.shape[1], kernel, kernel, std=(x.shape[1] * kernel**2) ** -0.5
        )
        return F.conv2d(x, weight, self.tensor(f"{name}.bias", channels) if bias else None, stride, kernel // 2)

    def norm(self, name, x, eps=1e-5, affine=True):
        parts = [("running_mean", 0), ("running_var", 1)] + [("weight", 0.7), ("bias", 0)] * affine
        return F.batch_norm(x, *(self.tensor(f"{name}.{part}", x.shape[1], mean=mean) for part, mean in parts), eps=eps)

    def prelu(self, name, x):
        return F.prelu(x, self.tensor(f"{name}.weight", x.shape[1], mean=0.25))

    def linear(self, name, x):
        return F.linear(
            x.flatten(1), self.tensor(f"{name}.weight", 64, x[0].numel(), std=0.01), self.tensor(f"{name}.bias", 64)
        )


def iresnet18(w, x, eps):
    x = w.prelu("prelu", w.norm("bn1", w.conv("conv1", x, 64, 3), eps))
    for stage, block in np.ndindex(4, 2):
        name, channels = f"layer{stage + 1}.{block}", 64 << stage
        y = w.norm(f"{name}.bn2", w.conv(f"{name}.conv1", w.norm(f"{name}.bn1", x, eps), channels, 3), eps)
        y = w.norm(f"{name}.bn3", w.conv(f"{name}.conv2", w.prelu(f"{name}.prelu", y), channels, 3, 2 - block), eps)
        x = y + (x if block else w.norm(f"{name}.downsample.1", w.conv(f"{name}.downsample.0", x, channels, 1, 2), eps))
    return w.norm("features", w.linear("fc", w.norm("bn2", x, eps)), eps)


def ir18(w, x, middle_norm):
    x = w.prelu("input_layer.2", w.norm("input_layer.1", w.conv("input_layer.0", x, 64, 3)))
    for at in range(8):
        layers, shortcut = (f"body.{at}.res_layer.{number}" for number in range(6)), f"body.{at}.shortcut_layer"
        channels, stride = 64 << at // 2, 2 - at % 2
        y = w.norm(next(layers), x)
        y = w.conv(next(layers), y, channels, 3)
        y = w.norm(next(layers), y) if middle_norm else y
        y = w.prelu(next(layers), y)
        y = w.conv(next(layers), y, channels, 3, stride)
        same = channels == x.shape[1]
        x = w.norm(next(layers), y) + (
            x[..., ::stride, ::stride] if same else w.norm(f"{shortcut}.1", w.conv(f"{shortcut}.0", x, channels, 1, 2))
        )
    return w.norm("output_layer.4", w.linear("output_layer.3", w.norm("output_layer.0", x)), affine=False)


def senet50(w, x, oxford):
    def unit(flat, nested, x, *shape):
        return w.norm(f"{flat}_bn" if oxford else nested[1], w.conv(flat if oxford else nested[0], x, *shape))

    x = F.max_pool2d(unit("conv1_7x7_s2", ("conv1", "bn1"), x, 64, 7, 2).relu(), 3, 2, ceil_mode=True)
    for stage, block in ((stage, block) for stage, blocks in enumerate((3, 4, 6, 3)) for block in range(blocks)):
        flat, name, width = f"conv{stage + 2}_{block + 1}_", f"layer{stage + 1}.{block}.", 64 << stage
        stride = 2 if stage and not block else 1
        y = unit(f"{flat}1x1_reduce", (f"{name}conv1", f"{name}bn1"), x, width, 1, stride).relu()
        y = unit(f"{flat}3x3", (f"{name}conv2", f"{name}bn2"), y, width, 3).relu()
        y = unit(f"{flat}1x1_increase", (f"{name}conv3", f"{name}bn3"), y, 4 * width, 1)
        gate = w.conv(
            f"{flat}1x1_down" if oxford else f"{name}conv4", y.mean((2, 3), keepdim=True), width // 4, 1, bias=True
        ).relu()
        gate = w.conv(f"{flat}1x1_up" if oxford else f"{name}conv5", gate, 4 * width, 1, bias=True).sigmoid()
        x = (
            y * gate
            + (
                x
                if block
                else unit(f"{flat}1x1_proj", (f"{name}downsample.0", f"{name}downsample.1"), x, 4 * width, 1, stride)
            )
        ).relu()
    w.tensor("classifier.weight" if oxford else "fc.weight", 9, 2048)
    return x.mean((2, 3))


def prefixed(prefix, weights):
    return {prefix + name: tensor for name, tensor in weights.items()}


MEAN = torch.tensor([131.0912, 103.8827, 91.4953])[:, None, None]
CHECKPOINTS = {
    "arcface": (lambda w: iresnet18(w, RGB / 127.5 - 1, 1e-5), dict),
    "magface": (
        lambda w: iresnet18(w, RGB.flip(1) / 255, 2e-5),
        lambda w: {"state_dict": {**prefixed("module.features.", w), "module.fc.weight": torch.ones(3)}},
    ),
    "curricularface": (lambda w: ir18(w, RGB / 127.5 - 1, False), dict),
    "adaface": (
        lambda w: ir18(w, RGB.flip(1) / 127.5 - 1, True),
        lambda w: {"state_dict": prefixed("model.", w), "hyper_parameters": argparse.Namespace(lr=1)},
    ),
    "vggface2_senet50": (lambda w: senet50(w, RGB - MEAN, True), dict),
}


def assert_same_direction(actual, expected):
    torch.testing.assert_close(F.normalize(actual), F.normalize(expected), atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_each_family_gives_its_reference_embeddings_and_no_other_takes_its_file(tmp_path, name):
    forward, wrap = CHECKPOINTS[name]
    expected = forward(weights := Weights())
    torch.save(wrap(weights), file := tmp_path / f"{name}.pth", _use_new_zipfile_serialization=name != "magface")
    recognizer = load_recognizer(name, tmp_path)
    assert_same_direction(recognizer(IMAGES), expected)
    assert_same_direction(Observation(Observer(recognizer), {recognizer.crop: IMAGES}).embeddings, expected)
    recognizer.save(tmp_path / "own.safetensors")
    assert load_recognizer("trained", tmp_path / "own.safetensors").fingerprint() == recognizer.fingerprint()
    for other in {*CHECKPOINTS, "trained", "vggface2_resnet50"} - {name}:
        with pytest.raises(FaceuqError, match=f"It fits recognizer={name}."):
            load_recognizer(other, file)


def test_a_checkpoint_from_before_torch_1_6_keeps_every_value_and_is_refused_when_cut(tmp_path):
    whole = torch.randn(6, 8)
    saved = {
        "views": [whole, whole.T, whole[2:5, ::2], whole[0, 3], torch.nn.Parameter(whole[1]), torch.empty(0)],
        "types": [
            (9 * whole).to(dtype) for dtype in (torch.half, torch.bfloat16, torch.double, torch.long, torch.bool)
        ],
        "state": torch.nn.BatchNorm1d(3).state_dict(),
        "epoch": 7,
    }
    torch.save(saved, file := tmp_path / "old.pth", _use_new_zipfile_serialization=False)
    torch.testing.assert_close(load_torch(file), saved, rtol=0, atol=0)
    data = file.read_bytes()
    for length in range(0, len(data), 37):
        file.write_bytes(data[:length])
        with pytest.raises(FaceuqError, match="damaged"):
            load_torch(file)


def test_cydonias_pickle_takes_bgr(tmp_path):
    expected = senet50(weights := Weights(), (RGB - MEAN).flip(1), oxford=False)
    (file := tmp_path / "senet50.pkl").write_bytes(
        pickle.dumps({name: tensor.numpy() for name, tensor in weights.items()}, 2)
    )
    assert_same_direction(load_recognizer("vggface2_senet50", file)(IMAGES), expected)


def test_a_checkpoint_with_a_tensor_missing_does_not_half_load(tmp_path):
    iresnet18(weights := Weights(), RGB[:1], 1e-5)
    del weights["layer3.1.prelu.weight"]
    save_file(weights, tmp_path / "arcface.safetensors")
    with pytest.raises(FaceuqError, match="1 tensors missing"):
        load_recognizer("arcface", tmp_path)


def test_edgefaces_low_rank_release(tmp_path):
    model, state = timm.create_model("edgenext_xx_small", num_classes=512).eval(), {}
    for name, tensor in model.state_dict().items():
        layer, _, leaf = name.rpartition(".")
        if isinstance(model.get_submodule(layer), nn.Linear) and "head" not in name:
            rotation = torch.linalg.qr(torch.randn(tensor.shape[-1], tensor.shape[-1])).Q
            state |= (
                {f"{layer}.linear1.weight": rotation, f"{layer}.linear2.weight": tensor @ rotation.T}
                if leaf == "weight"
                else {f"{layer}.linear2.bias": tensor}
            )
        else:
            state[name] = tensor
    torch.save(prefixed("model.", state), tmp_path / "edgeface_xxs.pt")
    assert_same_direction(load_recognizer("edgeface_xxs", tmp_path)(IMAGES), model(RGB / 127.5 - 1))


@pytest.mark.parametrize("backbone", ["test_resnet", "test_convnext", "test_efficientnet", "test_vit"])
def test_any_timm_model_loads_and_has_stages(tmp_path, backbone):
    model = timm.create_model(backbone, num_classes=24, **{"img_size": 112} if "vit" in backbone else {}).eval()
    save_file(model.state_dict(), tmp_path / "timm.safetensors")
    recognizer = load_recognizer("timm", tmp_path, backbone=backbone, bgr=True, mean=0, std=255)
    faces = Observation(Observer(recognizer), {recognizer.crop: IMAGES}, stages=True)
    assert_same_direction(faces.embeddings, model(RGB.flip(1) / 255))
    assert faces.stages.shape == (3, 3 * sum(recognizer.trunk.stages.values()))


@pytest.mark.parametrize("zipped", [True, False])
def test_a_checkpoint_cannot_run_code(tmp_path, zipped):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"state_dict": {}, "extra": Payload()}, tmp_path / "arcface.pth", _use_new_zipfile_serialization=zipped)
    with pytest.raises(FaceuqError):
        load_recognizer("arcface", tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_weights_file_cannot_point_at_the_network_or_come_from_the_future(trained, tmp_path):
    header, state = read_safetensors(trained / "recognizer.safetensors")
    for change, message in (
        ({"variant": "hf-hub:someone/model"}, "no model named"),
        ({"format_version": 99}, "Upgrade faceuq"),
    ):
        save_weights(tmp_path / "recognizer.safetensors", "recognizer", header | change, state)
        with pytest.raises(FaceuqError, match=message):
            load_recognizer("trained", tmp_path)


def test_batch_norm_is_not_folded_where_that_would_be_wrong():
    class SharedOutput(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = nn.Conv2d(3, 4, 1), nn.BatchNorm2d(4)
            nn.init.constant_(self.norm.weight, 3)

        def forward(self, images):
            return self.norm(x := self.conv(images.permute(0, 3, 1, 2).float())) + x

    torch.testing.assert_close(frozen(network := SharedOutput().eval(), 16)(IMAGES), network(IMAGES), rtol=0, atol=1e-3)


@pytest.mark.parametrize("second_use", ["gelu", "linear", "output"])
def test_a_gelu_is_not_folded_where_that_would_change_another_use(second_use):
    class Shared(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second, self.gelu = nn.Linear(3, 3), nn.Linear(3, 3), nn.GELU()

        def forward(self, images):
            y = self.gelu(x := self.first(images / 255))
            if second_use == "output":
                return x + y
            return self.gelu(self.second(y)) if second_use == "gelu" else self.first(y)

    torch.testing.assert_close(frozen(network := Shared().eval(), 16)(IMAGES), network(IMAGES))


@pytest.mark.parametrize("backbone", ["test_resnet", "test_convnext", "test_efficientnet", "test_vit", "test_nfnet"])
def test_a_frozen_network_computes_what_the_plain_one_does(backbone):
    torch.manual_seed(0)
    network = Recognizer(Blueprint("timm", backbone, Preprocessing(Crop(size=32)))).eval().requires_grad_(False)
    for parameter in network.parameters():  # so that no branch starts out silent
        parameter += 0.05 * torch.randn_like(parameter)
    quick, images = frozen(network, 32), IMAGES[:, :32, :32]
    expected = network(images)
    for batch in (slice(1), slice(3)):
        assert (quick(images[batch]) - expected[batch]).norm() < 1e-5 * expected.norm()
    with precision(images.device, fast=True):
        assert 0 < (quick(images) - expected).norm() < 0.05 * expected.norm()
    assert torch.equal(pickle.loads(pickle.dumps(quick))(images), copy.deepcopy(quick)(images))


@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        ("arcface", "_orig_mod."),
        ("arcface", "module.model."),
        ("arcface", "backbone._orig_mod."),
        ("magface", "features."),
        ("curricularface", "module.model."),
        ("adaface", "module.model."),
    ],
)
def test_a_checkpoint_loads_from_under_any_wrapper(tmp_path, name, prefix):
    expected = CHECKPOINTS[name][0](weights := Weights())
    save_file(prefixed(prefix, weights), tmp_path / f"{name}.safetensors")
    assert_same_direction(load_recognizer(name, tmp_path)(IMAGES), expected)


@pytest.mark.parametrize(("prefix", "options"), [("net.", {}), ("model.net.", {}), ("model.", {"bgr": False})])
def test_cvlfaces_adaface_takes_rgb_and_any_recogniser_can_be_told_to(tmp_path, prefix, options):
    expected = ir18(weights := Weights(), RGB / 127.5 - 1, True)
    save_file(prefixed(prefix, weights), tmp_path / "adaface.safetensors")
    assert_same_direction(load_recognizer("adaface", tmp_path, **options)(IMAGES), expected)
    with pytest.raises(FaceuqError, match="takes 112 pixels"):
        load_recognizer("adaface", tmp_path, size=96)
