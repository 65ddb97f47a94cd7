"""All that a recogniser can say about a batch of faces. Nothing is computed until an estimator asks."""

import copy
import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .._compute.inference import frozen
from .._compute.precision import precision
from ..errors import FaceuqError
from ..imaging.crops import Crop
from ..io.hashing import fingerprint
from ..networks.preprocessing import Preprocessing
from ..networks.recognizer import Recognizer
from ..networks.trunk import Trunk
from .dropout import Dropout
from .last_layer import LastLayer, dropout_mask

_CPU_PIXELS = 32 * 112 * 112  # per forward pass, so that activations stay in the processor's cache
_PREPARING = threading.Lock()


class Observer(nn.Module):
    """A recogniser, with the way that a run uses it. It stays in evaluation mode."""

    def __init__(
        self, recognizer: Recognizer, dropout: Dropout | None = None, mirror: bool = False, fast: bool = False
    ) -> None:
        super().__init__()
        self.__dict__["recognizer"] = recognizer  # not a submodule: only the frozen copy runs
        self.dropout, self.mirror, self.fast = dropout or Dropout(), mirror, fast
        self.crop, self.preprocessing = recognizer.crop, recognizer.blueprint.preprocessing
        self._prepared: dict[torch.device, tuple[Trunk, LastLayer]] = {}

    recognizer: Recognizer

    def fingerprint(self) -> str:
        return fingerprint(self.recognizer.fingerprint(), self.dropout, self.mirror, self.fast)

    def feed(self, preprocessing: Preprocessing) -> None:
        """From now on, give the recogniser this input."""
        self.recognizer.blueprint = self.recognizer.fed(preprocessing).blueprint
        self.preprocessing = preprocessing

    def fed(self, preprocessing: Preprocessing) -> "Observer":
        """A stand-in that tries another input on the same network."""
        other = copy.copy(self)
        other.preprocessing = preprocessing
        return other

    def on(self, device: torch.device) -> tuple[Trunk, LastLayer]:
        """The frozen trunk and the last layer, made once for each device, whichever thread asks first."""
        with _PREPARING:
            if device not in self._prepared:
                self._prepared[device] = self._prepare(device)
        return self._prepared[device]

    def _prepare(self, device: torch.device) -> tuple[Trunk, LastLayer]:
        with precision(device):
            layer = self.dropout.last_layer(self.recognizer)
            layer = replace(layer, weight=layer.weight.to(device), bias=layer.bias.to(device))
            trunk = frozen(self.recognizer, self.crop.size).trunk.to(device)
        trunk.add_taps()
        return trunk, layer.doubled() if self.mirror else layer

    def forward(self, images: Mapping[Crop, Tensor], stages: bool = False) -> "Observation":
        return Observation(self, images, stages)


class Observation:
    """With mirroring, the features of both views stand side by side and their embeddings are summed."""

    def __init__(self, observer: Observer, images: Mapping[Crop, Tensor], stages: bool) -> None:
        self._observer, self._images, self._wants_stages = observer, images, stages
        self.dropout = observer.dropout

    def images(self, crop: Crop | None = None) -> Tensor:
        """(n, height, width, 3) RGB bytes, by default as the recogniser sees them."""
        return self._images[crop or self._observer.crop]

    @cached_property
    def layer(self) -> LastLayer:
        return self._observer.on(self.images().device)[1]

    def _run_trunk(self, images: Tensor, stages: bool = False) -> list[Tensor]:
        trunk = self._observer.on(images.device)[0]
        results = []
        with torch.no_grad(), precision(images.device, self._observer.fast):
            for view in [images, images.flip(2)] if self._observer.mirror else [images]:
                pixels = self._observer.preprocessing(view)
                results.append(trunk.with_stages(pixels) if stages else (trunk(pixels),))
        return [torch.cat(views, dim=1).float() for views in zip(*results, strict=True)]

    @cached_property
    def _outputs(self) -> list[Tensor]:
        images = self.images()
        step = max(4, _CPU_PIXELS // images.shape[1] ** 2) if images.is_cpu else len(images)
        parts = [self._run_trunk(part, self._wants_stages) for part in images.split(step)]
        return [torch.cat(output) for output in zip(*parts, strict=True)]

    @property
    def features(self) -> Tensor:
        """What enters the last linear layer."""
        return self._outputs[0]

    @property
    def stages(self) -> Tensor:
        """The pooled statistics of each stage of the trunk, side by side."""
        if not self._wants_stages:
            raise FaceuqError("An estimator that reads faces.stages must set needs_stages = True.")
        return self._outputs[1]

    @cached_property
    def embeddings(self) -> Tensor:
        """Not scaled to unit length."""
        features = self.features
        with precision(features.device):
            return self.layer.embed(features)

    @cached_property
    def samples(self) -> Tensor:
        """Unit stochastic embeddings: (n, passes, dimensions)."""
        if self.dropout.mode != "network":
            return self.layer.sample(self.features, self.dropout.passes, self.dropout.seed)
        generator = torch.Generator().manual_seed(self.dropout.seed)

        def drop(output: Tensor, axis: int) -> Tensor:
            shape = list(output.shape[1:])
            if self.layer.run > 1 or self.dropout.kind == "channel":
                shape = [size if at == axis % output.ndim else 1 for at, size in enumerate(shape, start=1)]
            return output * dropout_mask(tuple(shape), self.dropout.stage_rate, generator).to(output)

        with self._observer.on(self.images().device)[0].tapped(drop):
            passes = [
                self._run_trunk(self.images())[0] * self.layer.mask(generator) for _ in range(self.dropout.passes)
            ]
        return torch.stack([F.normalize(self.layer.embed(features)) for features in passes], dim=1)

    @cached_property
    def std(self) -> Tensor:
        """The standard deviation of the unit embedding under dropout, per dimension."""
        if self.dropout.mode == "closed_form":
            with precision(self.features.device):
                return self.layer.std(self.features, self.embeddings)
        return self.samples.std(dim=1)
