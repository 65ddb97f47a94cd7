"""All that a recogniser can say about a batch of faces. Nothing is computed until an estimator asks."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .._compute.precision import precision
from ..errors import FaceuqError
from ..imaging.crops import Crop
from ..networks.recognizer import Recognizer
from .dropout import Dropout
from .last_layer import LastLayer, dropout_mask
from .observer import Observer

_CPU_PIXELS = 32 * 112 * 112  # per forward pass, so that activations stay in the processor's cache
_LEAST_FACES = 4  # per forward pass, however large they are
_WIDTH_AXIS = 2


class _TrunkOutput(NamedTuple):
    features: Tensor
    stages: Tensor | None

    @classmethod
    def joined(cls, parts: "list[_TrunkOutput]", dim: int) -> "_TrunkOutput":
        features = torch.cat([part.features for part in parts], dim).float()
        stages = [part.stages for part in parts if part.stages is not None]
        return cls(features, torch.cat(stages, dim).float() if stages else None)


class Observation:
    """The faces that an estimator is given. Each value is computed once for all estimators.

    With mirroring, the features of both views stand side by side and their embeddings are summed.
    """

    def __init__(self, observer: Observer | None, images: Mapping[Crop, Tensor], stages: bool = False) -> None:
        """`stages` says whether those will be asked for, since they are gathered in the one pass of the trunk."""
        self._given_observer = observer
        self._images = images
        self._wants_stages = stages

    @property
    def _observer(self) -> Observer:
        if self._given_observer is None:
            raise FaceuqError("This estimator needs a recogniser, and none is given.")
        return self._given_observer

    def images(self, crop: Crop | None = None) -> Tensor:
        """(n, height, width, 3) RGB bytes, by default as the recogniser sees them."""
        return self._images[crop or self._observer.crop]

    @property
    def recognizer(self) -> Recognizer:
        """The network itself, on the faces' device and in evaluation mode. It takes images as bytes or as floats."""
        return self._observer.plain_on(self.images().device)

    @property
    def dropout(self) -> Dropout:
        """How this run estimates the spread."""
        return self._observer.dropout

    @property
    def layer(self) -> LastLayer:
        """The recogniser's head as one affine map, with its dropout."""
        return self._observer.on(self.images().device).layer

    def _run_trunk(self, images: Tensor, stages: bool = False) -> _TrunkOutput:
        observer = self._observer
        trunk = observer.on(images.device).trunk
        views = [images, images.flip(_WIDTH_AXIS)] if observer.mirror else [images]
        outputs = []
        with torch.no_grad(), precision(images.device, observer.fast):
            for view in views:
                pixels = observer.preprocessing(view)
                if stages:
                    outputs.append(_TrunkOutput(*trunk.with_stages(pixels)))
                else:
                    outputs.append(_TrunkOutput(trunk(pixels), None))
        return _TrunkOutput.joined(outputs, dim=1)

    @cached_property
    def _trunk_output(self) -> _TrunkOutput:
        images = self.images()
        faces_per_pass = len(images)
        if images.is_cpu:
            faces_per_pass = max(_LEAST_FACES, _CPU_PIXELS // images.shape[1] ** 2)
        parts = [self._run_trunk(part, self._wants_stages) for part in images.split(faces_per_pass)]
        return _TrunkOutput.joined(parts, dim=0)

    @property
    def features(self) -> Tensor:
        """What enters the last linear layer."""
        return self._trunk_output.features

    @property
    def stages(self) -> Tensor:
        """The pooled statistics of each stage of the trunk, side by side."""
        stages = self._trunk_output.stages
        if stages is None:
            raise FaceuqError("An estimator that reads faces.stages must set needs_stages = True.")
        return stages

    @cached_property
    def embeddings(self) -> Tensor:
        """The recogniser's output, not scaled to unit length."""
        features = self.features
        with precision(features.device):
            return self.layer.embed(features)

    @cached_property
    def samples(self) -> Tensor:
        """Unit stochastic embeddings: (n, passes, dimensions)."""
        if self.dropout.mode == "network":
            return self._sample_the_network()
        return self.layer.sample(self.features, self.dropout.passes, self.dropout.seed)

    def _sample_the_network(self) -> Tensor:
        generator = torch.Generator().manual_seed(self.dropout.seed)
        by_channel = self.layer.run > 1 or self.dropout.kind == "channel"

        def drop(output: Tensor, channel_axis: int) -> Tensor:
            shape = list(output.shape)
            if by_channel:
                shape = [1] * output.ndim
                shape[channel_axis] = output.shape[channel_axis]
            mask = dropout_mask(tuple(shape[1:]), self.dropout.stage_rate, generator)  # one for all faces
            return output * mask.to(output)

        samples = []
        with self._observer.on(self.images().device).trunk.tapped(drop):
            for _ in range(self.dropout.passes):
                features = self._run_trunk(self.images()).features * self.layer.mask(generator)
                samples.append(F.normalize(self.layer.embed(features)))
        return torch.stack(samples, dim=1)

    @cached_property
    def std(self) -> Tensor:
        """The standard deviation of the unit embedding under dropout, per dimension."""
        if self.dropout.mode != "closed_form":
            return self.samples.std(dim=1)
        with precision(self.features.device):
            return self.layer.std(self.features, self.embeddings)
