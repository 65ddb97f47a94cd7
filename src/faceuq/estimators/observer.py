"""A recogniser, made ready for the way that a run uses it."""

import copy
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from .._compute.inference import frozen
from .._compute.precision import precision
from ..io.hashing import fingerprint
from ..networks.preprocessing import Preprocessing
from ..networks.recognizer import Recognizer
from ..networks.trunk import Trunk
from .dropout import Dropout
from .last_layer import LastLayer

_PREPARING = threading.Lock()


class Prepared(NamedTuple):
    """A recogniser on one device: its trunk frozen for inference, and its head as one layer with dropout."""

    trunk: Trunk
    layer: LastLayer


class Observer:
    """A recogniser with its dropout, mirroring and precision. Only copies of it run, so it is never changed."""

    def __init__(
        self, recognizer: Recognizer, dropout: Dropout | None = None, mirror: bool = False, fast: bool = False
    ) -> None:
        """`mirror` adds the mirrored image's embedding, and `fast` runs the trunk in bfloat16."""
        self.recognizer = recognizer
        self.dropout = dropout or Dropout()
        self.mirror = mirror
        self.fast = fast
        self.crop = recognizer.crop
        self._copies: dict[tuple[str, torch.device], Any] = {}

    @property
    def preprocessing(self) -> Preprocessing:
        """The input that the recogniser is given."""
        return self.recognizer.blueprint.preprocessing

    @property
    def is_cacheable(self) -> bool:
        """Whether the fingerprint covers the network's code too."""
        return self.recognizer.code_version is not None

    def fingerprint(self) -> str:
        """Text that changes whenever an observation would."""
        recognizer = self.recognizer
        return fingerprint(recognizer.fingerprint(), recognizer.code_version, self.dropout, self.mirror, self.fast)

    def fed(self, preprocessing: Preprocessing) -> "Observer":
        """An observer that gives the same network another input."""
        other = copy.copy(self)
        other.recognizer = self.recognizer.fed(preprocessing)
        return other

    def on(self, device: torch.device) -> Prepared:
        """The recogniser as it runs fastest on this device."""
        return self._once("prepared", device, self._prepare)

    def plain_on(self, device: torch.device) -> Recognizer:
        """A copy of the recogniser with all its layers as they are, in evaluation mode."""
        return self._once("plain", device, self._copy_to).fed(self.preprocessing)

    def _once[T](self, kind: str, device: torch.device, make: Callable[[torch.device], T]) -> T:
        """Each copy is made once for each device, whichever thread asks first."""
        with _PREPARING:
            if (kind, device) not in self._copies:
                # Tensors that are made in inference mode could take no part in a gradient later.
                with torch.inference_mode(False), torch.no_grad():
                    self._copies[kind, device] = make(device)
        return self._copies[kind, device]

    def _copy_to(self, device: torch.device) -> Recognizer:
        return copy.deepcopy(self.recognizer).to(device).eval()

    def _prepare(self, device: torch.device) -> Prepared:
        with precision(device):
            layer = self.dropout.last_layer(self.recognizer)
            layer = replace(layer, weight=layer.weight.to(device), bias=layer.bias.to(device))
            trunk = frozen(self.recognizer, self.crop.size).trunk.to(device)
        trunk.add_taps()
        return Prepared(trunk, layer.doubled() if self.mirror else layer)
