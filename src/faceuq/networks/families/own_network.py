"""The short way to a family of your own: an `nn.Module`, its state dict, and the names of a few of its layers."""

import inspect
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..blueprint import Blueprint, State, Translation
from ..network_trunk import NetworkTrunk, ViewsInAnyLayout
from ..preprocessing import LEAST_STD, Preprocessing, per_channel
from ..stored import PluginError, load_strictly
from .base import Family
from .renaming import prefixed, unwrapped, with_affine_norm, with_plain_linear

_LAYERS_SHOWN = 12  # in the message for a wrong name
_TOLERANCE = 1e-3  # on the distance between unit embeddings; rounding stays far below it


class NetworkFamily(Family):
    """A family with one network, which `network` builds. Layers are named as `named_modules()` names them.

    The network takes (n, 3, size, size) floats. It returns the embeddings, or a tuple that begins with them, and may
    scale them to unit length.
    """

    embedding_layer: str = ""  # the last nn.Linear
    embedding_norm: str | None = None  # the nn.BatchNorm1d after it, if there is one
    stages: Sequence[str] = ()  # the layers whose outputs the probe reads; with none, it reads the last features
    preprocessing: Preprocessing = Preprocessing()
    dropout_rate: float = 0.0  # before the embedding layer, in training

    misfit_remedy = "Pass the state dict of the network that your family builds."

    @abstractmethod
    def network(self) -> nn.Module:
        """Build the network. Its weights are loaded afterwards."""

    def translate(self, state: State) -> Translation:
        """Load the state dict into the network, and split that into a trunk and a head that give the same output."""
        self._check_settings()
        network = self.network().eval()
        linear = self._layer(network, "embedding_layer", self.embedding_layer, nn.Linear)
        head: dict[str, nn.Module] = {"linear": linear}
        blueprint = Blueprint(
            self.stored_name,
            ",".join(self.stages),  # so that a saved probe keeps the stages that it was fitted on
            self._preprocessing(),
            linear.out_features,
            head_norm=False,
            dropout_rate=self.dropout_rate,
        )
        if self.embedding_norm is not None:
            norm = self._layer(network, "embedding_norm", self.embedding_norm, nn.BatchNorm1d)
            head["norm"] = norm
            blueprint = replace(blueprint, head_norm=True, eps=norm.eps)

        _, state = unwrapped(state, _first_layer(network))
        load_strictly(network, state)
        trunk = self._split_faithfully(network, nn.Sequential(*head.values()), blueprint)

        state = prefixed("trunk.", trunk.state_dict())
        for name, layer in head.items():
            state |= prefixed(f"head.{name}.", layer.state_dict())
        _, state = with_plain_linear(state)
        if blueprint.head_norm:
            state = with_affine_norm(state)
        return Translation(blueprint, state)

    def build_trunk(self, blueprint: Blueprint) -> NetworkTrunk:
        """Build the network, up to its embedding layer."""
        return self._trunk_of(self.network(), blueprint)

    def _trunk_of(self, network: nn.Module, blueprint: Blueprint) -> NetworkTrunk:
        """Take the head's layers out of the network, and make the rest a trunk."""
        stages = blueprint.variant.split(",") if blueprint.variant else []
        for name in stages:
            self._layer(network, "stages", name, nn.Module)
        self._layer(network, "embedding_layer", self.embedding_layer, nn.Linear)
        if self.embedding_norm is not None:
            self._layer(network, "embedding_norm", self.embedding_norm, nn.BatchNorm1d)
            network.set_submodule(self.embedding_norm, nn.Identity())
        return NetworkTrunk(network, self.embedding_layer, stages, blueprint.preprocessing.crop.size)

    @torch.no_grad()
    def _split_faithfully(self, network: nn.Module, head: nn.Module, blueprint: Blueprint) -> NetworkTrunk:
        """Make the network a trunk, and check that with `head` it gives embeddings in the same directions as before."""
        pixels = blueprint.preprocessing.trial_input()
        expected = self._embeddings(network, pixels)
        trunk = self._trunk_of(network, blueprint)
        actual = head(trunk(pixels))
        if actual.shape != expected.shape or not _same_directions(actual, expected):
            raise PluginError(
                f"The network of {self.stored_name} does not return what {self.embedding_norm or self.embedding_layer}"
                " puts out. Set embedding_layer to its last nn.Linear, and embedding_norm to the batch norm after"
                " that. Only a scaling, such as F.normalize, may follow them: take anything else out of forward, or"
                " export the network to ONNX and use recognizer=onnx."
            )
        return trunk

    def _embeddings(self, network: nn.Module, pixels: Tensor) -> Tensor:
        """What the whole network makes of these pixels."""
        try:
            with ViewsInAnyLayout():
                output = network(pixels)
        except (RuntimeError, AssertionError) as error:  # transformers assert the size of their input
            raise PluginError(
                f"The network of {self.stored_name} fails on faces of {pixels.shape[-1]} pixels ({error}). For another"
                " size, set preprocessing = Preprocessing(Crop(size=N))."
            ) from error
        embeddings = output[0] if isinstance(output, tuple | list) else output
        if not isinstance(embeddings, Tensor):
            raise PluginError(
                f"The network of {self.stored_name} returns a {type(output).__name__}. Make it return the embeddings,"
                " or a tuple that begins with them."
            )
        return embeddings.flatten(1)

    def _layer[Layer: nn.Module](self, network: nn.Module, setting: str, name: str, kind: type[Layer]) -> Layer:
        """The layer that one of the class's settings names, which must be of this kind."""
        layers = {key: layer for key, layer in network.named_modules() if key and isinstance(layer, kind)}
        if name not in layers:
            shallowest = sorted(layers, key=lambda key: key.count("."))[:_LAYERS_SHOWN]
            raise PluginError(
                f"{self.stored_name}.{setting} names {name!r}, but the network has no nn.{kind.__name__} of that name."
                f" Those that it has include: {', '.join(shallowest) or 'none'}."
            )
        return layers[name]

    def _check_settings(self) -> None:
        if inspect.signature(type(self)).parameters:
            raise PluginError(
                f"{self.stored_name} takes arguments, which a saved recogniser could not give it. Write a subclass"
                " for each network."
            )
        if isinstance(self.stages, str):
            raise PluginError(f"{self.stored_name}.stages must be a list of names, such as [{self.stages!r}].")
        if not 0 <= self.dropout_rate < 1:
            raise PluginError(f"{self.stored_name}.dropout_rate must be from 0 to below 1, not {self.dropout_rate}.")

    def _preprocessing(self) -> Preprocessing:
        """The class's preprocessing, with its mean and std as they will be read back from a file."""
        setting = f"{self.stored_name}.preprocessing"
        mean = per_channel(f"{setting}.mean", self.preprocessing.mean)
        std = per_channel(f"{setting}.std", self.preprocessing.std)
        if min(std) < LEAST_STD:
            raise PluginError(f"{setting} scales values from 0 to 255, not to 1. Multiply its mean and std by 255.")
        return replace(self.preprocessing, mean=mean, std=std)


def _first_layer(network: nn.Module) -> str:
    """The name of the first layer that has tensors, by which the network is found under a checkpoint's wrappers."""
    layers = [key.rpartition(".")[0] for key in network.state_dict()]
    return next(filter(None, layers))


def _same_directions(first: Tensor, second: Tensor) -> bool:
    distances = (F.normalize(first) - F.normalize(second)).norm(dim=1)
    return bool((distances < _TOLERANCE).all())
