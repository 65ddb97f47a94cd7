"""What was evaluated, in words."""

from dataclasses import dataclass, field

from ..estimators import Observer
from ..pairs.judgement import Doubt, Judgement

_DROPOUT_METHODS = {
    "closed_form": "closed form",
    "last_layer": "{passes} passes through the last layer",
    "network": "{passes} passes through the network",
}
_NOTED_DOUBTS = {
    Doubt.SAME_PHOTOGRAPH: "are one photograph twice",
    Doubt.SEVERAL_FACES: "have an image with several faces",
}


@dataclass(frozen=True)
class Subject:
    """The head of a report. `about` says how the scores were made, and is empty for a score file."""

    data: str
    label: str | None = None
    about: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    edition: str | None = None  # which of a benchmark's lists was used

    @property
    def recognizer(self) -> str:
        """Its name, and nothing for a score file."""
        return self.about.get("Recogniser", "")

    @property
    def name(self) -> str:
        """By which the run is known in a comparison."""
        return self.label or self.recognizer or "scores"


def about_embeddings() -> dict[str, str]:
    """All that is known of the recogniser behind a file of embeddings."""
    return {"Recogniser": "embeddings"}


def about_recognizer(observer: Observer) -> dict[str, str]:
    """The network, its input and its dropout."""
    recognizer, dropout = observer.recognizer, observer.dropout
    network = [f"{recognizer.blueprint.family} {recognizer.blueprint.variant}".strip(), f"{observer.crop.size} pixels"]
    if observer.mirror:
        network.append("mirrored")
    if observer.fast:
        network.append("bfloat16")
    layer = dropout.last_layer(recognizer)
    method = _DROPOUT_METHODS[dropout.mode].format(passes=dropout.passes)
    unit = "channel" if layer.run > 1 else "element"
    return {
        "Recogniser": recognizer.name,
        "Network": ", ".join(network),
        **observer.preprocessing.describe(),
        "Dropout": f"{method}, rate {layer.rate:g}, by {unit}",
    }


def notes_on_measuring(observer: Observer, is_degraded: bool) -> list[str]:
    """What a reader might not expect of how the faces were measured."""
    notes = []
    if not observer.recognizer.blueprint.dropout_rate:
        rate = observer.dropout.last_layer(observer.recognizer).rate
        notes.append(
            f"This recogniser is not known to have trained with dropout, so a rate of {rate:g} was inserted before"
            " its last linear layer."
        )
    if is_degraded:
        notes.append("The images were degraded on purpose, as the run's degradation= option says.")
    return notes


def notes_on_doubts(judgement: Judgement) -> list[str]:
    """How many pairs a verifier would not answer for, because of what their images are."""
    notes = []
    for doubt, what in _NOTED_DOUBTS.items():
        pairs = int(judgement.has(doubt).count_nonzero())
        if pairs:
            notes.append(f"The verifier reviews {pairs:,} pairs that {what}, with a ratio of 1.")
    return notes
