"""The description of a recogniser that is stored beside its weights."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from .preprocessing import Preprocessing

State = dict[str, Any]  # a checkpoint's tensors, by name


@dataclass(frozen=True)
class Blueprint:
    """All that is needed to build a recogniser and feed it."""

    family: str  # the `stored_name` of the family that builds the trunk
    variant: str  # which of the family's networks: a timm name, a depth, ...
    preprocessing: Preprocessing = Preprocessing()  # noqa: RUF009
    embedding_size: int | None = 512  # None: the trunk's features are the embedding
    head_norm: bool = True  # whether a batch norm follows the embedding layer
    eps: float = 1e-5  # of the batch norms
    dropout_rate: float = 0.0  # in training
    dropout_kind: str = "element"  # or "channel"

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Blueprint":
        """The inverse of `dataclasses.asdict`, also after a passage through JSON."""
        fields = dict(saved)
        fields["preprocessing"] = Preprocessing.from_dict(saved["preprocessing"])
        return cls(**fields)


class Translation(NamedTuple):
    """Another project's checkpoint in faceuq's terms. Tensors are named `trunk.*`, `head.linear.*` or `head.norm.*`."""

    blueprint: Blueprint
    state: State
