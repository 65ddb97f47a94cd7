"""A face recogniser: preprocessing, a trunk, and a head with its own dropout."""

import copy
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import FaceuqError, StrPath
from ..imaging.crops import Crop
from ..io.formats import load_weights, save_weights
from ..io.hashing import fingerprint, tensors_fingerprint
from .preprocessing import Preprocessing
from .resnets import FaceResNet, VGGFace2ResNet
from .timm_trunk import TimmTrunk
from .trunk import Trunk


@dataclass(frozen=True)
class Blueprint:
    """All that is needed to build a recogniser and feed it."""

    family: str  # timm, onnx, arcface, magface, curricularface, adaface, vggface2_resnet or vggface2_senet
    variant: str  # a timm name, or a depth
    preprocessing: Preprocessing = Preprocessing()  # noqa: RUF009
    embedding_size: int | None = 512  # None: the trunk's features are the embedding
    head_norm: bool = True
    eps: float = 1e-5
    dropout_rate: float = 0.0  # in training
    dropout_kind: str = "element"


class EmbeddingHead(nn.Module):
    def __init__(self, width: int, blueprint: Blueprint) -> None:
        super().__init__()
        size = blueprint.embedding_size
        self.dropout = nn.Dropout(blueprint.dropout_rate)
        self.linear = nn.Linear(width, size) if size else None
        self.norm = nn.BatchNorm1d(size, blueprint.eps) if size and blueprint.head_norm else None

    def forward(self, features: Tensor) -> Tensor:
        if self.linear is None:
            return features
        embeddings = self.linear(self.dropout(features))
        return embeddings if self.norm is None else self.norm(embeddings)


class Recognizer(nn.Module):
    """From (n, height, width, 3) RGB bytes to embeddings."""

    name = "trained"  # by which it was loaded
    stated: frozenset[str] = frozenset()  # which of bgr, mean and std its user gave

    def __init__(self, blueprint: Blueprint, trunk: Trunk | None = None) -> None:
        super().__init__()
        self.blueprint = blueprint
        self.trunk = trunk or _build_trunk(blueprint)
        self.head = EmbeddingHead(self.trunk.width, blueprint)

    @property
    def crop(self) -> Crop:
        return self.blueprint.preprocessing.crop

    @property
    def embedding_size(self) -> int:
        return self.blueprint.embedding_size or self.trunk.width

    def fed(self, preprocessing: Preprocessing) -> "Recognizer":
        """The same network, with the same weights, taking this input."""
        other = copy.copy(self)
        other.blueprint = replace(self.blueprint, preprocessing=preprocessing)
        return other

    def forward(self, images: Tensor) -> Tensor:
        """Embeddings, not scaled to unit length, of (n, height, width, 3) RGB bytes."""
        return self.head(self.trunk(self.blueprint.preprocessing(images)))

    @torch.no_grad()
    def affine_head(self) -> tuple[Tensor, Tensor]:
        """The weight and bias of the head as one affine map, with its batch norm folded in, on the CPU."""
        linear, norm = self.head.linear, self.head.norm
        if linear is None:
            return torch.eye(self.trunk.width), torch.zeros(self.trunk.width)
        weight, bias = linear.weight.detach(), linear.bias.detach()
        if norm is not None:
            assert norm.running_mean is not None
            assert norm.running_var is not None
            scale = norm.weight / (norm.running_var + norm.eps).sqrt()
            weight = weight * scale[:, None]
            bias = (bias - norm.running_mean) * scale + norm.bias
        return weight.cpu(), bias.cpu()

    def fingerprint(self) -> str:
        return fingerprint(self.blueprint, tensors_fingerprint(self.state_dict()))

    def save(self, path: Path) -> None:
        save_weights(path, "recognizer", asdict(self.blueprint), self.state_dict())

    @classmethod
    def load(cls, path: StrPath) -> "Recognizer":
        saved, state = load_weights(path, "recognizer")
        try:
            blueprint = Blueprint(**{**saved, "preprocessing": Preprocessing.from_dict(saved["preprocessing"])})
            return cls.build(blueprint, state)
        except (KeyError, TypeError, FaceuqError) as error:
            raise FaceuqError(f"{path} does not hold the recogniser that it describes: {error}") from error

    @classmethod
    def build(cls, blueprint: Blueprint, state: Mapping[str, Tensor]) -> "Recognizer":
        """In evaluation mode, with exactly these weights."""
        if blueprint.family == "onnx":
            from .onnx_trunk import OnnxTrunk

            recognizer = cls(blueprint, OnnxTrunk(state["trunk.graph"], blueprint.preprocessing.crop.size))
        else:
            # Weights that are about to be replaced need no drawing. timm's models hold buffers that do.
            with torch.device("cpu" if blueprint.family == "timm" else "meta"):
                recognizer = cls(blueprint)
        load_strictly(recognizer, state)
        return recognizer.eval()


def _build_trunk(blueprint: Blueprint) -> Trunk:
    if blueprint.family == "timm":
        return TimmTrunk(blueprint.variant, blueprint.preprocessing.crop.size)
    if blueprint.family.startswith("vggface2"):
        return VGGFace2ResNet(int(blueprint.variant), excite=blueprint.family == "vggface2_senet")
    return FaceResNet(blueprint.family, int(blueprint.variant), blueprint.eps)


def load_strictly(network: nn.Module, state: Mapping[str, Any]) -> None:
    """Every tensor must be there, in its shape, with none left over."""
    wanted = network.state_dict()
    counters = {name: torch.tensor(0) for name in wanted if name.endswith("num_batches_tracked")}
    given = {**counters, **state}
    problems = {
        "missing": [name for name in wanted if name not in given],
        "left over": [name for name in given if name not in wanted],
        "of another shape": [name for name in wanted if name in given and given[name].shape != wanted[name].shape],
    }
    if any(problems.values()):
        raise FaceuqError(
            "; ".join(f"{len(names)} tensors {kind} (such as {names[0]})" for kind, names in problems.items() if names)
        )
    network.load_state_dict({name: given[name].to(wanted[name].dtype) for name in wanted}, assign=True)
