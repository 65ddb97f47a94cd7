"""A recogniser family of the user's own, as docs/recognizers.md shows it."""

import importlib
import json
import os
import subprocess
import sys
import types

import pytest
import torch
import torch.nn.functional as F
from helpers import QUIET, TINY, evaluate, run
from test_project import blocks
from test_recognizers import IMAGES, assert_same_direction, prefixed
from torch import nn

import faceuq
from faceuq import FaceuqError, load_recognizer
from faceuq.datamodules import Folders
from faceuq.estimators import Observation, Observer
from faceuq.estimators.dropout import Dropout
from faceuq.imaging.decoding import decode
from faceuq.io.formats import read_safetensors, save_weights
from faceuq.networks import Blueprint, Crop, Family, NetworkFamily, Preprocessing, Recognizer, Translation, Trunk

SMALL = IMAGES[:, :32, :32]
PIXELS = SMALL.permute(0, 3, 1, 2).contiguous() / 255


@pytest.fixture(scope="module")
def project(tmp_path_factory, train_faces):
    """A folder with the page's module, which is imported, its YAML file, and briefly trained weights."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "my_family.py").write_text(blocks("docs/recognizers.md", "python")[0])
    (folder / "conf/recognizer").mkdir(parents=True)
    (folder / "conf/recognizer/mynet.yaml").write_text(blocks("docs/recognizers.md", "yaml")[0])
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        module = importlib.import_module("my_family")
    torch.save({"state_dict": prefixed("module.", train(module.MyNet, train_faces))}, folder / "mynet.pth")
    yield folder
    del sys.modules["my_family"]


def train(network_class, faces):
    torch.manual_seed(0)
    files = sorted(faces.glob("*/*.jpg"))
    pixels = torch.stack([torch.tensor(decode(file.read_bytes())) for file in files]).permute(0, 3, 1, 2) / 255
    people = sorted({file.parent for file in files})
    person = torch.tensor([people.index(file.parent) for file in files])
    network = network_class()
    classifier = nn.Linear(64, len(people))
    optimizer = torch.optim.Adam([*network.parameters(), *classifier.parameters()], 1e-2)
    for batch in torch.randint(len(files), (150, 64)):
        optimizer.zero_grad()
        F.cross_entropy(classifier(4 * network(pixels[batch].contiguous())), person[batch]).backward()
        optimizer.step()
    return network.state_dict()


@pytest.fixture(scope="module")
def options(project):
    return ["--config-dir", project / "conf", "recognizer=mynet", f"recognizer.weights={project}"]


@pytest.fixture
def example(project):
    return load_recognizer("mynet", project, family=sys.modules["my_family"].MyFamily())


def test_the_example_gives_its_own_networks_embeddings(project, example, tmp_path):
    network = nn.ModuleDict({"module": sys.modules["my_family"].MyNet()}).eval()
    network.load_state_dict(torch.load(project / "mynet.pth")["state_dict"])
    faces = Observation(Observer(example), {example.crop: SMALL}, stages=True)
    assert_same_direction(example(SMALL), network.module(PIXELS))
    assert_same_direction(faces.embeddings, network.module(PIXELS))
    assert faces.stages.shape == (3, 3 * (16 + 32))
    assert example.trunk.run == 4 * 4
    assert example.blueprint.family == "my_family.MyFamily"
    example.save(tmp_path / "recognizer.safetensors")
    assert load_recognizer("trained", tmp_path).fingerprint() == example.fingerprint()


def test_the_closed_form_agrees_with_sampling_and_the_stages_add_spread(example):
    def spread(**settings):
        return Observation(Observer(example, Dropout(passes=400, **settings)), {example.crop: SMALL}).std.mean().item()

    assert spread(mode="last_layer") == pytest.approx(spread(), rel=0.1)
    assert spread(mode="network", stage_rate=0.3) > 1.2 * spread()


def test_the_example_is_evaluated_and_teaches_a_pcnet(options, train_faces, faces, tmp_path):
    run("train", "experiment=pcnet", *TINY, *options, f"data.root={train_faces}", f"output_dir={tmp_path}/pcnet")
    data = ["data=folders", f"data.root={faces}", f"pcnet={tmp_path}/pcnet/pcnet.safetensors"]
    metrics = evaluate(tmp_path / "out", *options, *data, "dropout.mode=network", "dropout.passes=3")
    assert metrics["counts"]["faces"] == 125
    assert {"score_uncertainty", "pcnet"} <= set(metrics["pauc"])


def test_a_verifier_of_the_example_loads_only_once_its_module_is_listed(project, options, train_faces, faces, tmp_path):
    data = ["data=folders", f"data.root={train_faces}", "policy.max_fmr=0.01", "policy.max_fnmr=0.1"]
    recipe = ["confidence.steps=30", "confidence.cameras=1"]
    run("train", "experiment=confidence", *options, *data, *QUIET, *recipe, f"output_dir={tmp_path}")

    def verify(plugins):
        images = sorted(faces.glob("*/*.jpg"))[:2]
        command = [sys.executable, "-c", "from faceuq.cli.tool import main; main()", "verify", *images]
        command += ["--verifier", tmp_path / "verifier", "--json"]
        path = os.pathsep.join([str(project), os.environ.get("PYTHONPATH", "")])
        environment = os.environ | {"PYTHONPATH": path, "FACEUQ_PLUGINS": plugins}
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=240, check=False)

    refused = verify("")
    assert refused.returncode != 0
    assert "set FACEUQ_PLUGINS=my_family" in refused.stderr
    assert "Traceback" not in refused.stderr
    allowed = verify("json, my_family")
    assert allowed.returncode == 0, allowed.stderr
    assert json.loads(allowed.stdout)["decision"] in ("accept", "review", "reject")


@pytest.fixture
def load_as(example, tmp_path):
    """Loads a copy of the example's file that names another family."""

    def load(family):
        example.save(file := tmp_path / "recognizer.safetensors")
        header, state = read_safetensors(file)
        save_weights(tmp_path / "other.safetensors", "recognizer", header | {"family": family}, state)
        return Recognizer.load(tmp_path / "other.safetensors")

    return load


@pytest.mark.parametrize("plugins", ["", "my_family"])
def test_a_module_that_a_file_names_is_not_imported(load_as, tmp_path, monkeypatch, plugins):
    (tmp_path / "stranger.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("FACEUQ_PLUGINS", plugins)
    for name in ("stranger.Family", "stranger.inner.Family"):
        with pytest.raises(FaceuqError, match="set FACEUQ_PLUGINS=stranger"):
            load_as(name)
    assert "stranger" not in sys.modules
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["missing", "function", "OtherClass", "proxy"])
def test_a_file_reaches_nothing_but_a_family_in_a_module_that_is_imported(load_as, monkeypatch, name):
    touched = []

    class Watched(types.ModuleType):
        def __getattribute__(self, attribute):
            touched.append(attribute)
            return super().__getattribute__(attribute)

    module = Watched("imported")
    module.__getattr__ = touched.append
    module.function = lambda: touched.append("called")
    module.OtherClass = type("OtherClass", (), {"__init__": lambda _: touched.append("constructed")})
    module.proxy = Watched("proxy")
    monkeypatch.setitem(sys.modules, "imported", module)
    with pytest.raises(FaceuqError, match="no subclass of Family has that name"):
        load_as(f"imported.{name}")
    assert not touched


def test_a_plugin_that_is_listed_but_absent_is_named(load_as, monkeypatch):
    monkeypatch.setenv("FACEUQ_PLUGINS", "absent_module")
    with pytest.raises(FaceuqError, match="lists absent_module, which cannot be imported"):
        load_as("absent_module.Family")


class Tokens(nn.Module):
    """It begins with a bare parameter, has a layer under two names, no biases in its head, and returns a tuple."""

    ending = staticmethod(lambda embeddings: (embeddings, embeddings.norm(dim=1)))

    def __init__(self):
        super().__init__()
        self.position = nn.Parameter(torch.randn(16, 8))
        self.patches = nn.Conv2d(3, 8, 8, 8)
        self.stem = nn.Sequential(self.patches, nn.Flatten(2))
        self.block = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.head = nn.Sequential(nn.Linear(128, 12, bias=False), nn.BatchNorm1d(12, eps=0.1, affine=False))
        self.head[1].running_mean.normal_()
        self.classifier = nn.Linear(12, 5)

    def forward(self, pixels):
        tokens = self.block(self.stem(pixels).transpose(1, 2) + self.position)
        return self.ending(self.head(tokens.flatten(1)))


class TokenFamily(NetworkFamily):
    embedding_layer = "head.0"
    embedding_norm = "head.1"
    stages = ("patches", "block")
    preprocessing = Preprocessing(Crop(size=32), mean=0, std=255)

    def network(self):
        return Tokens()


@pytest.fixture
def tokens(tmp_path):
    network = Tokens().eval()
    torch.save(prefixed("model._orig_mod.", network.state_dict()), tmp_path / "tokens.pt")
    return network


def test_a_transformer_with_an_unusual_head_loads_and_is_saved(tokens, tmp_path):
    load_recognizer("tokens", tmp_path, family=TokenFamily()).save(tmp_path / "recognizer.safetensors")
    recognizer = load_recognizer("trained", tmp_path)
    faces = Observation(Observer(recognizer), {recognizer.crop: SMALL}, stages=True)
    torch.testing.assert_close(faces.embeddings, tokens(PIXELS)[0], atol=1e-4, rtol=1e-4)
    assert faces.stages.shape == (3, 3 * (8 + 8))
    assert recognizer.trunk.multiplications(32) > 0


@pytest.mark.parametrize(
    ("owner", "setting", "value", "message"),
    [
        (TokenFamily, "embedding_layer", "fc", r"no nn.Linear of that name. Those that it has include: classifier"),
        (TokenFamily, "embedding_layer", "classifier", "never calls its layer classifier"),
        (TokenFamily, "embedding_norm", None, "does not return what head.0 puts out"),
        (TokenFamily, "stages", ["blok"], "stages names 'blok'"),
        (TokenFamily, "stages", "block", "must be a list"),
        (TokenFamily, "stages", ["head"], "does not finish before the embedding layer"),
        (TokenFamily, "stages", ["block.self_attn"], "neither a feature map nor tokens"),
        (TokenFamily, "preprocessing", Preprocessing(), "fails on faces of 112 pixels"),
        (TokenFamily, "preprocessing", Preprocessing(std=(0.5, 0.5, 0.5)), "Multiply its mean and std by 255"),
        (TokenFamily, "dropout_rate", 40, "dropout_rate must be"),
        (TokenFamily, "__init__", lambda self, depth=1: None, "takes arguments"),
        (Tokens, "ending", staticmethod(torch.relu), "Only a scaling, such as F.normalize, may follow"),
        (Tokens, "ending", staticmethod(lambda embeddings: {"z": embeddings}), "returns a dict"),
    ],
)
def test_a_mistake_in_the_class_is_named(tokens, tmp_path, monkeypatch, owner, setting, value, message):
    monkeypatch.setattr(owner, setting, value, raising=False)
    with pytest.raises(FaceuqError, match=message) as raised:
        load_recognizer("tokens", tmp_path, family=TokenFamily())
    assert "does not fit" not in str(raised.value)


def test_a_wrong_file_or_a_family_that_could_not_be_stored_is_refused(project, tokens, tmp_path):
    class Local(TokenFamily):
        pass

    with pytest.raises(FaceuqError, match=r"does not fit recognizer=tokens: it has no layer named patches"):
        load_recognizer("tokens", project / "mynet.pth", family=TokenFamily())
    with pytest.raises(FaceuqError, match="top level of its module"):
        load_recognizer("tokens", tmp_path, family=Local())
    with pytest.raises(FaceuqError, match="must be an instance"):
        load_recognizer("tokens", tmp_path, family=TokenFamily)


class Pooling(Trunk):
    def __init__(self, cells):
        super().__init__()
        self.pool = nn.AdaptiveAvgPool2d(cells)
        self.width = 3 * cells**2
        self.stages = {}

    def forward(self, pixels):
        return self.pool(pixels).flatten(1)


class PoolingFamily(Family):
    def translate(self, state):
        size, width = state["weight"].shape
        blueprint = Blueprint(self.stored_name, str(round((width / 3) ** 0.5)), embedding_size=size, head_norm=False)
        return Translation(blueprint, prefixed("head.linear.", state))

    def build_trunk(self, blueprint):
        return Pooling(int(blueprint.variant))


def test_a_family_may_read_its_architecture_from_the_file(tmp_path):
    linear = nn.Linear(48, 8)
    torch.save(linear.state_dict(), tmp_path / "pooling.pt")
    load_recognizer("pooling", tmp_path, family=PoolingFamily()).save(tmp_path / "recognizer.safetensors")
    expected = linear(Pooling(4)(Preprocessing()(IMAGES)))
    torch.testing.assert_close(load_recognizer("trained", tmp_path)(IMAGES), expected)


def test_results_are_cached_only_under_a_version_of_the_code(tmp_path, monkeypatch, example, faces):
    monkeypatch.setenv("FACEUQ_CACHE", str(tmp_path))
    module = sys.modules["my_family"]
    forward = module.MyNet.forward

    def eer(version, darken):
        monkeypatch.setattr(module.MyFamily, "code_version", version)
        monkeypatch.setattr(module.MyNet, "forward", lambda self, pixels: forward(self, pixels / darken))
        return faceuq.evaluate(Folders(faces), example, check_inputs=False).metrics["eer"]

    plain, dark = eer(None, 1), eer(None, 4)
    assert plain != dark
    assert [eer("1", 1), eer("1", 4), eer("2", 4)] == [plain, plain, dark]
