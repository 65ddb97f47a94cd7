"""New recognisers, frozen stages, and fine-tuning."""

import pytest
import timm
import torch
from helpers import TINY, evaluate, run
from safetensors.torch import save_file
from test_onnx import export

from faceuq import FaceuqError, load_recognizer
from faceuq.estimators import Observation, Observer
from faceuq.imaging.crops import Crop
from faceuq.lightning_modules import FaceClassifier
from faceuq.networks.backbones import new_recognizer
from faceuq.networks.recognizer import Recognizer

IMAGES = torch.randint(256, (2, 112, 112, 3), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)


@pytest.mark.parametrize("backbone", ["test_resnet", "test_efficientnet", "test_convnext", "test_vit", "iresnet18"])
def test_a_flat_head_reads_seven_by_seven_trains_every_weight_and_is_stored(tmp_path, backbone):
    recognizer = new_recognizer(backbone, "flat", Crop(), 16, 0.1, pretrained=False)
    assert recognizer.trunk.run == 7 * 7
    recognizer(IMAGES).square().sum().backward()
    assert [name for name, weight in recognizer.named_parameters() if weight.grad is None] == []  # DDP would stop

    recognizer.eval().save(tmp_path / "recognizer.safetensors")
    faces = Observation(Observer(load_recognizer("trained", tmp_path)), {Crop(): IMAGES}, stages=True)
    torch.testing.assert_close(faces.embeddings, recognizer(IMAGES).detach(), atol=1e-3, rtol=1e-3)
    assert faces.stages.shape[1] == 3 * sum(recognizer.trunk.stages.values())


def test_what_cannot_be_built_names_the_option(monkeypatch):
    with pytest.raises(FaceuqError, match=r"data\.crop\.size=112"):
        new_recognizer("iresnet18", "flat", Crop(size=64), 16, 0.1, pretrained=False)
    monkeypatch.delattr("timm.models.ResNet.prune_intermediate_layers")
    with pytest.raises(FaceuqError, match=r"model\.head=pooled"):
        new_recognizer("test_resnet", "flat", Crop(), 16, 0.1, pretrained=False)


def test_downloaded_weights_are_used_without_asking_the_hub(tmp_path, monkeypatch):
    weights = timm.create_model("test_resnet").state_dict()
    save_file(weights, tmp_path / "model.safetensors")
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda _, name: str(tmp_path / name))
    recognizer = new_recognizer("test_resnet", "flat", Crop(), 16, 0.1, pretrained=True)
    assert recognizer.trunk.model.layer2[0].conv1.weight.equal(weights["layer2.0.conv1.weight"])


def test_stages_that_start_at_random_are_not_frozen():
    module = FaceClassifier(3, "test_resnet", frozen_stages=2)
    assert all(weight.requires_grad for weight in module.parameters())


@pytest.mark.parametrize("loss", ["contrastive", "adaface"])
def test_fine_tuning_starts_from_the_recogniser_and_leaves_its_first_stages(
    tmp_path, trained, recognizer, train_faces, faces, loss
):
    options = [*TINY, f"model.loss={loss}", f"data.root={train_faces}", *recognizer]
    run("train", "experiment=classifier", *options, f"output_dir={tmp_path}")
    before, after = load_recognizer("trained", trained), load_recognizer("trained", tmp_path)
    assert after.blueprint == before.blueprint
    changed = [name for name, tensor in after.state_dict().items() if not tensor.equal(before.state_dict()[name])]
    assert "head.linear.weight" in changed
    assert [name for name in changed if ".layer2." in name]
    assert not [
        name for name in changed if name.startswith(("trunk.model.conv1", "trunk.model.bn1", "trunk.model.layer1"))
    ]
    tuned = ["recognizer=trained", f"recognizer.weights={tmp_path}"]
    assert evaluate(tmp_path / "out", "data=folders", f"data.root={faces}", *tuned)["eer"] < 0.25

    checkpoint = tmp_path / "runs/classifier/last.ckpt"
    module = FaceClassifier.load_from_checkpoint(checkpoint, map_location="cpu", weights_only=True)
    assert module.recognizer.fingerprint() == Recognizer.load(tmp_path / "recognizer.safetensors").fingerprint()


def test_an_onnx_recogniser_is_not_fine_tuned(tmp_path, trained, train_faces):
    graph = export(load_recognizer("trained", trained), tmp_path / "model.onnx")
    options = [*TINY, f"data.root={train_faces}", "recognizer=onnx", f"recognizer.weights={graph}"]
    with pytest.raises(SystemExit, match="cannot be fine-tuned"):
        run("train", "experiment=classifier", *options, f"output_dir={tmp_path / 'out'}")
