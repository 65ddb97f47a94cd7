"""Other projects' checkpoints, translated into a blueprint and faceuq's tensor names."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from ..errors import FaceuqError
from ..imaging.crops import Crop
from .preprocessing import Preprocessing
from .recognizer import Blueprint
from .resnets import FACE_DEPTHS, VGGFACE2_DEPTHS
from .timm_trunk import TimmTrunk, timm_config

State = dict[str, Any]
Translation = tuple[Blueprint, State]

_VGGFACE2_MEAN = (131.0912, 103.8827, 91.4953)
_WRAPPERS = ("model", "module", "net", "backbone", "features")


def _renamed(state: State, modules: Mapping[str, str | None]) -> State:
    """Module names mapped to new ones, or to None to drop them. Others stay, for the strict load to refuse."""
    result = {}
    for key, tensor in state.items():
        module, _, leaf = key.rpartition(".")
        if (target := modules.get(module, module)) is not None:
            result[f"{target}.{leaf}"] = tensor
    return result


def _unwrapped(state: State, first_layer: str) -> tuple[list[str], State]:
    """The wrappers that trainers put around a network, outermost first, and the network's own tensors."""
    state = {key.replace("_orig_mod.", ""): tensor for key, tensor in state.items()}  # from torch.compile
    wrappers: list[str] = []
    while not any(key.startswith(f"{first_layer}.") for key in state):
        tops = {key.partition(".")[0] for key in state}
        wrapper = next((name for name in _WRAPPERS if name in tops), None)
        if wrapper is None:
            raise FaceuqError(f"it has no layer named {first_layer}")
        wrappers.append(wrapper)
        prefix = f"{wrapper}."
        state = {key.removeprefix(prefix): tensor for key, tensor in state.items() if key.startswith(prefix)}
    return wrappers, state


def _blocks(state: State, pattern: str, depths: Mapping[int, tuple[int, ...]]) -> tuple[int, list[tuple[int, int]]]:
    """The depth that has as many blocks as `pattern` finds, and the stage and position of each."""
    found = len({match[0] for key in state if (match := re.match(pattern, key))})
    for depth, blocks in depths.items():
        if list(accumulate(blocks))[-1] == found:
            return depth, [(stage, block) for stage, count in enumerate(blocks) for block in range(count)]
    raise FaceuqError(f"it has {found} residual blocks named in this family's way")


def _embedding_size(state: State) -> int:
    if "head.linear.weight" not in state:
        raise FaceuqError("it has no embedding layer")
    return len(state["head.linear.weight"])


def _iresnet(state: State) -> tuple[str, State]:
    depth, blocks = _blocks(state, r"layer\d\.\d+\.", FACE_DEPTHS)
    names = {"conv1": "trunk.stem.conv", "bn1": "trunk.stem.norm", "prelu": "trunk.act", "bn2": "trunk.norm"}
    names |= {"fc": "head.linear", "features": "head.norm"}
    parts = {"bn1": "norm", "conv1": "first.conv", "bn2": "first.norm", "prelu": "act", "conv2": "second.conv"}
    parts |= {"bn3": "second.norm", "downsample.0": "shortcut.conv", "downsample.1": "shortcut.norm"}
    for stage, block in blocks:
        names |= {f"layer{stage + 1}.{block}.{old}": f"trunk.body.{stage}.{block}.{new}" for old, new in parts.items()}
    return str(depth), _renamed(state, names)


def arcface(state: State) -> Translation:
    wrappers, state = _unwrapped(state, "conv1")
    if "features" in wrappers:
        raise FaceuqError("its network lies under `features.`, as MagFace's does")
    depth, state = _iresnet(state)
    return Blueprint("arcface", depth, embedding_size=_embedding_size(state)), state


def magface(state: State) -> Translation:
    wrappers, state = _unwrapped(state, "conv1")
    if "features" not in wrappers:
        raise FaceuqError("its network does not lie under `features.`")
    depth, state = _iresnet(state)
    scaling = Preprocessing(bgr=True, mean=(0.0,) * 3, std=(255.0,) * 3)
    return Blueprint(
        "magface", depth, scaling, _embedding_size(state), eps=2e-5, dropout_rate=0.4, dropout_kind="channel"
    ), state


def _ir(family: str, layers: tuple[str, ...], state: State) -> Translation:
    wrappers, state = _unwrapped(state, "input_layer")
    bgr = family == "adaface" and "net" not in wrappers  # CVLface's files, which lie under `net.`, take RGB
    depth, blocks = _blocks(state, r"body\.\d+\.", FACE_DEPTHS)
    names = {"input_layer.0": "trunk.stem.conv", "input_layer.1": "trunk.stem.norm", "input_layer.2": "trunk.act"}
    names |= {"output_layer.0": "trunk.norm", "output_layer.3": "head.linear", "output_layer.4": "head.norm"}
    parts = {f"res_layer.{at}": layer for at, layer in enumerate(layers)}
    parts |= {"shortcut_layer.0": "shortcut.conv", "shortcut_layer.1": "shortcut.norm"}
    for at, (stage, block) in enumerate(blocks):
        names |= {f"body.{at}.{old}": f"trunk.body.{stage}.{block}.{new}" for old, new in parts.items()}
    state = _renamed(state, names)
    size = _embedding_size(state)
    plain_norm = {"head.norm.weight": torch.ones(size), "head.norm.bias": torch.zeros(size)}
    return Blueprint(family, str(depth), Preprocessing(bgr=bgr), size, dropout_rate=0.4), plain_norm | state


curricularface = partial(_ir, "curricularface", ("norm", "first.conv", "act", "second.conv", "second.norm"))
adaface = partial(_ir, "adaface", ("norm", "first.conv", "first.norm", "act", "second.conv", "second.norm"))


def vggface2(family: str, depth: int, state: State) -> Translation:
    """Oxford's files take RGB, and cydonia999's conversion of them BGR."""
    oxford = any(key.endswith("conv1_7x7_s2.weight") for key in state)
    _, state = _unwrapped(state, "conv1_7x7_s2" if oxford else "conv1")
    _, blocks = _blocks(state, r"conv[2-5]_\d+_" if oxford else r"layer\d\.\d+\.", {depth: VGGFACE2_DEPTHS[depth]})
    names: dict[str, str | None] = {"fc": None, "classifier": None, "feat_extract": "head.linear"}
    names |= dict(
        zip(
            ("conv1_7x7_s2", "conv1_7x7_s2_bn") if oxford else ("conv1", "bn1"),
            ("trunk.stem.conv", "trunk.stem.norm"),
            strict=True,
        )
    )
    if oxford:
        units = {"1x1_reduce": "reduce", "3x3": "middle", "1x1_increase": "increase", "1x1_proj": "shortcut"}
        parts = {
            f"{old}{suffix}": f"{new}.{kind}"
            for old, new in units.items()
            for suffix, kind in (("", "conv"), ("_bn", "norm"))
        }
        parts |= {"1x1_down": "gate.0", "1x1_up": "gate.2"}
    else:
        units = {"1": "reduce", "2": "middle", "3": "increase"}
        parts = {
            f"{prefix}{old}": f"{new}.{kind}"
            for old, new in units.items()
            for prefix, kind in (("conv", "conv"), ("bn", "norm"))
        }
        parts |= {
            "downsample.0": "shortcut.conv",
            "downsample.1": "shortcut.norm",
            "conv4": "gate.0",
            "conv5": "gate.2",
        }
    for stage, block in blocks:
        prefix = f"conv{stage + 2}_{block + 1}_" if oxford else f"layer{stage + 1}.{block}."
        names |= {prefix + old: f"trunk.body.{stage}.{block}.{new}" for old, new in parts.items()}
    state, size = _renamed(state, names), None
    if "head.linear.weight" in state:
        size = _embedding_size(state)
        state = {
            "head.linear.bias": torch.zeros(size),
            **state,
            "head.linear.weight": state["head.linear.weight"].flatten(1),
        }
    scaling = Preprocessing(
        Crop("box", 224), not oxford, _VGGFACE2_MEAN if oxford else _VGGFACE2_MEAN[::-1], (1.0,) * 3
    )
    return Blueprint(family, str(depth), scaling, size, head_norm=False), state


def _first_layer(backbone: str, config: dict) -> str:
    """The top-level name of a timm model's first layer. Most models state it, which spares building one."""
    stated = config.get("first_conv") or next(iter(TimmTrunk(backbone, Crop().size).model.state_dict()))
    return (stated if isinstance(stated, str) else stated[0]).partition(".")[0]


def timm_model(backbone: str, preprocessing: Preprocessing, state: State) -> Translation:
    """The classifier layer, if the file has one, is the embedding layer."""
    config = timm_config(backbone)
    classifier = config.get("classifier")
    _, state = _unwrapped(state, _first_layer(backbone, config))
    state = {f"trunk.model.{key}": tensor for key, tensor in state.items()}
    state, size = _renamed(state, {f"trunk.model.{classifier}": "head.linear"}), None
    if "head.linear.weight" in state:
        size = _embedding_size(state)
        state = {
            "head.linear.bias": torch.zeros(size),
            **state,
            "head.linear.weight": state["head.linear.weight"].flatten(1),
        }
    return Blueprint("timm", backbone, preprocessing, size, head_norm=False), state


def edgeface(backbone: str, state: State) -> Translation:
    """The low-rank (`gamma`) and 8-bit (`q`) releases both become the plain float32 network."""
    plain: dict[str, Tensor] = {}
    for key, value in state.items():
        if key.endswith(".linear1.weight"):
            plain[key.replace(".linear1.", ".")] = state.get(key.replace(".linear1.", ".linear2."), value.T) @ value
        elif key.endswith(".linear2.bias"):
            plain[key.replace(".linear2.", ".")] = value
        elif key.endswith("._packed_params._packed_params"):
            layer, (weight, bias) = key.removesuffix("._packed_params._packed_params"), value
            plain |= {f"{layer}.weight": weight.dequantize()} | ({} if bias is None else {f"{layer}.bias": bias})
        elif not key.endswith((".linear2.weight", "._packed_params.dtype", ".scale", ".zero_point")):
            plain[key] = value
    if not any(key.endswith("head.fc.weight") for key in plain):
        raise FaceuqError("it has no layer named head.fc")
    return timm_model(backbone, Preprocessing(), plain)


FAMILIES: dict[str, Callable[[State], Translation]] = {
    "arcface": arcface,
    "magface": magface,
    "curricularface": curricularface,
    "adaface": adaface,
    "vggface2_resnet50": partial(vggface2, "vggface2_resnet", 50),
    "vggface2_senet50": partial(vggface2, "vggface2_senet", 50),
    "vggface2_resnet101": partial(vggface2, "vggface2_resnet", 101),
    "edgeface_xxs": partial(edgeface, "edgenext_xx_small"),
    "edgeface_xs": partial(edgeface, "edgenext_x_small"),
    "edgeface_s": partial(edgeface, "edgenext_small"),
    "edgeface_base": partial(edgeface, "edgenext_base"),
}
