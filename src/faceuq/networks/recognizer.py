"""A face recogniser: preprocessing, a trunk, and a head with its own dropout."""

import copy
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, Self

import torch
from torch import Tensor, nn

from ..imaging.crops import Crop
from .blueprint import Blueprint
from .families.registry import stored_family
from .preprocessing import Preprocessing
from .stored import StoredNetwork, load_strictly
from .trunk import Trunk


class EmbeddingHead(nn.Module):
    """Dropout, a linear layer and perhaps a batch norm. With no embedding size, it passes the features on."""

    def __init__(self, width: int, blueprint: Blueprint) -> None:
        super().__init__()
        size = blueprint.embedding_size
        self.dropout = nn.Dropout(blueprint.dropout_rate)
        self.linear = nn.Linear(width, size) if size else None
        self.norm = nn.BatchNorm1d(size, blueprint.eps) if size and blueprint.head_norm else None

    def forward(self, features: Tensor) -> Tensor:
        """Turn a trunk's (n, width) features into embeddings."""
        if self.linear is None:
            return features
        embeddings = self.linear(self.dropout(features))
        return embeddings if self.norm is None else self.norm(embeddings)


class Recognizer(StoredNetwork):
    """A network that turns aligned faces into embeddings. Without a `trunk`, the blueprint's family builds one."""

    file_kind = "recognizer"
    noun = "recogniser"
    name = "trained"  # by which it was loaded
    stated: frozenset[str] = frozenset()  # which of bgr, mean and std its user gave

    def __init__(self, blueprint: Blueprint, trunk: Trunk | None = None) -> None:
        super().__init__()
        self.blueprint = blueprint
        self.trunk = trunk or stored_family(blueprint.family).build_trunk(blueprint)
        self.head = EmbeddingHead(self.trunk.width, blueprint)

    @classmethod
    def build(cls, blueprint: Blueprint, state: Mapping[str, Tensor]) -> Self:
        """Make the recogniser that has exactly these weights, in evaluation mode."""
        family = stored_family(blueprint.family)
        with torch.device(family.building_device):
            recognizer = cls(blueprint, family.trunk_for(blueprint, state))
        load_strictly(recognizer, state)
        return recognizer.eval()

    @property
    def crop(self) -> Crop:
        """How a face is cut out of a photograph for this recogniser."""
        return self.blueprint.preprocessing.crop

    @property
    def embedding_size(self) -> int:
        """The number of dimensions of an embedding."""
        return self.blueprint.embedding_size or self.trunk.width

    @property
    def code_version(self) -> str | None:
        """That of its family, or None if a change to the network's code would go unnoticed."""
        return stored_family(self.blueprint.family).code_version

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
        linear = self.head.linear
        if linear is None:
            return torch.eye(self.trunk.width), torch.zeros(self.trunk.width)
        weight = linear.weight.detach()
        bias = linear.bias.detach()
        norm = self.head.norm
        if norm is not None:
            assert norm.running_mean is not None
            assert norm.running_var is not None
            scale = norm.weight / (norm.running_var + norm.eps).sqrt()
            weight = weight * scale[:, None]
            bias = (bias - norm.running_mean) * scale + norm.bias
        return weight.cpu(), bias.cpu()

    def header(self) -> dict[str, Any]:
        """The blueprint's fields."""
        return asdict(self.blueprint)

    @classmethod
    def from_stored(cls, header: dict[str, Any], state: Mapping[str, Tensor]) -> Self:
        """Build the recogniser whose blueprint the header holds."""
        return cls.build(Blueprint.from_dict(header), state)

    def _identity(self) -> Blueprint:
        return self.blueprint
