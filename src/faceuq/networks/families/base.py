"""The interface of a recogniser family."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from torch import Tensor

from ...errors import FaceuqError, StrPath
from ..blueprint import Blueprint, State, Translation
from ..trunk import Trunk
from ..weights_files import find_weights


@dataclass(frozen=True)
class Request:
    """What the user asked of `load_recognizer`."""

    name: str
    weights: StrPath | None
    backbone: str | None
    size: int | None
    overrides: dict[str, Any]  # fields of `Preprocessing`

    def refuse_backbone(self) -> None:
        """Raise if a backbone was named, for a recogniser that leaves no choice of one."""
        if self.backbone is not None:
            raise FaceuqError(f"recognizer={self.name} has its own architecture. Leave out recognizer.backbone.")


class Family(ABC):
    """Networks that are built alike, and whose checkpoints name their tensors alike.

    A subclass defines `translate` and `build_trunk`. To rebuild a saved recogniser, it is constructed with no
    arguments, so all that `build_trunk` needs must be in the blueprint. It must not be a dataclass, which Hydra would
    turn into a configuration.
    """

    # What `translate` puts in `Blueprint.family`. Only faceuq's own families set it. Any other has its dotted name.
    stored_name: ClassVar[str]
    # Text that changes whenever the network's code does. With None its results are never cached, and so never stale.
    code_version: ClassVar[str | None] = "faceuq's own"
    # "meta" spares drawing weights that are about to be replaced, but needs every buffer to be in the state dict.
    building_device: ClassVar[str] = "cpu"
    misfit_remedy: ClassVar[str] = "It fits none of the known families: export it to ONNX, and use recognizer=onnx."

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "stored_name" not in vars(cls):
            cls.stored_name = f"{cls.__module__}.{cls.__qualname__}"
            cls.code_version = vars(cls).get("code_version")

    @abstractmethod
    def translate(self, state: State) -> Translation:
        """Describe a checkpoint in a blueprint, and give its tensors faceuq's names.

        For a checkpoint of another kind, raise a `FaceuqError` whose text can follow "FILE does not fit NAME: ".
        """

    @abstractmethod
    def build_trunk(self, blueprint: Blueprint) -> Trunk:
        """Make the trunk that the blueprint describes, with untrained weights."""

    def trunk_for(self, blueprint: Blueprint, state: Mapping[str, Tensor]) -> Trunk:
        """Make the trunk that is about to be given these tensors. Few families need to look at them."""
        return self.build_trunk(blueprint)

    def configured(self, request: Request) -> "Family":
        """The family with the user's options applied. Most take none."""
        request.refuse_backbone()
        return self

    def locate(self, request: Request) -> Path:
        """Find the weights file."""
        return find_weights(request.name, request.weights)

    def label(self, request: Request) -> str:
        """What an error message calls the recogniser that was asked for."""
        return f"recognizer={request.name}"
