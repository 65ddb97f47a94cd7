"""How a run estimates dropout uncertainty."""

from dataclasses import dataclass

from ..errors import check_choice, check_count, check_rate
from ..networks.recognizer import Recognizer
from .last_layer import LastLayer

INSERTED_RATE = 0.4


@dataclass(frozen=True)
class Dropout:
    """`rate` and `kind` default to what the recogniser was trained with."""

    mode: str = "closed_form"
    rate: float | None = None
    kind: str | None = None
    passes: int = 100
    stage_rate: float = 0.05  # after each stage of the trunk, when the whole network is sampled
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("dropout.mode", self.mode, ("closed_form", "last_layer", "network"))
        check_choice("dropout.kind", self.kind, (None, "element", "channel"))
        check_count("dropout.passes", self.passes, least=2)
        if self.rate is not None:
            check_rate("dropout.rate", self.rate)
        if self.stage_rate:
            check_rate("dropout.stage_rate", self.stage_rate)

    def last_layer(self, recognizer: Recognizer) -> LastLayer:
        """The recogniser's head, on the CPU, with this dropout before it."""
        blueprint = recognizer.blueprint
        weight, bias = recognizer.affine_head()
        rate = self.rate or blueprint.dropout_rate or INSERTED_RATE
        by_channel = (self.kind or blueprint.dropout_kind) == "channel"
        return LastLayer(weight, bias, rate, recognizer.trunk.run if by_channel else 1)
