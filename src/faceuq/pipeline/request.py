"""All that an evaluation is asked for, whether by a Python call or by a configuration."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike

from ..confidence import Confidence
from ..errors import FaceuqError, StrPath
from ..estimators import PFE, Dropout, Estimator, LearnedQuality
from ..evaluation.settings import Settings
from ..io.formats import is_of_kind
from ..networks.recognizer import Recognizer
from ..records import DataSet
from ..verifier.verifier import Verifier
from .data import FaceData


@dataclass(frozen=True, kw_only=True)
class EvaluationRequest:
    """`faceuq.evaluate` explains the fields."""

    data: FaceData
    recognizer: Recognizer | None
    verifier: Verifier | None
    estimators: Mapping[str, Estimator]
    confidences: Mapping[str, Confidence]
    dropout: Dropout
    mirror: bool | None
    fast: bool
    check_inputs: bool
    allow_seen_people: bool
    label: str | None
    settings: Settings


def named_estimators(entries: Mapping[str, Estimator | StrPath | None]) -> dict[str, Estimator]:
    """A path stands for the quality network in that file, and None for nothing. The networks come last."""
    estimators: dict[str, Estimator] = {}
    networks: dict[str, Estimator] = {}
    for name, entry in entries.items():
        if isinstance(entry, str | PathLike):
            networks[name] = PFE(entry) if is_of_kind(entry, "pfe") else LearnedQuality(entry)
        elif entry is not None:
            estimators[name] = entry
    return estimators | networks


def refuse_without_images(dataset: DataSet, options: Iterable[str]) -> None:
    """Stop if any of these options, which need images, was given for data that has none."""
    option = next(iter(options), None)
    if option and not dataset.has_images:
        held = "embeddings" if dataset.scores is None else "scores"
        raise FaceuqError(f"{option}= needs images, and this data holds {held}. Leave it out.")
