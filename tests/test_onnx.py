"""Recognisers that come as ONNX graphs."""

import warnings

import onnx
import pytest
import torch
import torch.nn.functional as F
from test_recognizers import IMAGES, RGB, assert_same_direction
from torch import nn

from faceuq import FaceuqError, load_recognizer
from faceuq.estimators import Observation, Observer
from faceuq.imaging.crops import Crop
from faceuq.io import hub
from faceuq.networks.onnx_session import providers
from faceuq.networks.preprocessing import Preprocessing
from faceuq.networks.recognizer import Blueprint, Recognizer


class Exported(nn.Module):
    def __init__(self, recognizer, scales, normalises):
        super().__init__()
        self.recognizer, self.scales, self.normalises = recognizer, scales, normalises

    def forward(self, pixels):
        output = self.recognizer.head(self.recognizer.trunk((pixels - 127.5) * (1 / 127.5) if self.scales else pixels))
        return F.normalize(output) if self.normalises else output


def export(recognizer, path, scales=False, normalises=False, any_batch=True):
    size = recognizer.crop.size
    with warnings.catch_warnings(action="ignore"):
        options = {"input_names": ["data"], "dynamic_axes": {"data": {0: "n"}} if any_batch else None, "dynamo": False}
        torch.onnx.export(Exported(recognizer, scales, normalises).eval(), (RGB[:2, :, :size, :size],), path, **options)
    return path


@pytest.mark.parametrize(
    ("backbone", "scales", "normalises", "any_batch"),
    [
        ("edgenext_xx_small", False, False, True),
        ("edgenext_xx_small", True, False, True),
        ("test_resnet", True, True, False),
    ],
)
def test_an_onnx_export_gives_the_same_embeddings_and_spread(tmp_path, backbone, scales, normalises, any_batch):
    original = Recognizer(Blueprint("timm", backbone, Preprocessing(Crop()), 64))
    original(IMAGES)
    loaded = load_recognizer("onnx", export(original.eval(), tmp_path / "m.onnx", scales, normalises, any_batch))
    loaded.save(tmp_path / "recognizer.safetensors")
    expected, actual = (
        Observation(Observer(each), {Crop(): IMAGES}, stages=True)
        for each in (original, load_recognizer("trained", tmp_path))
    )
    torch.testing.assert_close(actual.embeddings, expected.embeddings, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(actual.std, expected.std, atol=1e-5, rtol=1e-3)
    assert actual.stages.shape[1] > actual.features.shape[1]


def test_sface_comes_from_the_hub_with_its_checksum_checked(tmp_path, monkeypatch):
    file = export(Recognizer(Blueprint("timm", "test_resnet", embedding_size=8)), tmp_path / "sface.onnx")
    assert load_recognizer("sface", tmp_path).blueprint.preprocessing.std == (1, 1, 1)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: str(file))
    with pytest.raises(FaceuqError, match="expected SHA-256"):
        load_recognizer("sface")
    assert hub.HubFile("any/where", file.name, hub.file_sha256(file)).fetch("") == file


@pytest.mark.parametrize("batch", [1, 2])
def test_an_onnx_graph_that_declares_a_free_batch_and_fixes_it_inside(tmp_path, batch):
    class Fixed(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.linear = nn.Conv2d(3, 4, 56, 56), nn.Linear(16, 8)

        def forward(self, pixels):
            return self.linear(self.conv(pixels).reshape(batch, -1))

    network = Fixed()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, (RGB[:batch],), tmp_path / "m.onnx", dynamo=False)
    model = onnx.load(tmp_path / "m.onnx")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "None"
    onnx.save(model, tmp_path / "m.onnx")
    expected = network.linear(network.conv(RGB / 127.5 - 1).flatten(1))
    assert_same_direction(load_recognizer("onnx", tmp_path / "m.onnx")(IMAGES), expected)


def test_onnx_runtime_uses_the_gpu_of_its_images():
    available = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    assert providers(torch.device("cuda", 3), available)[0] == ("CUDAExecutionProvider", {"device_id": 3})
    assert providers(torch.device("cuda", 3), available[1:]) == available[1:]
