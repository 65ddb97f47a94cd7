"""A few pairs of each outcome, to be looked at (Huber et al., Figure 3)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .study import Study

_EXAMPLES = 4  # of each outcome
_MOST_CANDIDATES = 1000  # about as many pairs are sorted to choose them


@dataclass(frozen=True)
class Example:
    """One pair. `faces` are rows of the data set."""

    faces: list[int]
    mated: bool
    matched: bool
    score: float
    uncertainty: float | None
    confidences: dict[str, float]


def _from_low_to_high(scores: Tensor, chosen: Tensor) -> list[int]:
    """A few of the marked pairs, evenly spread over their scores."""
    rows = chosen.nonzero()[:, 0]
    rows = rows[:: max(1, len(rows) // _MOST_CANDIDATES)]
    places = torch.linspace(0, len(rows) - 1, min(_EXAMPLES, len(rows))).long()
    return rows[scores[rows].argsort()[places]].tolist()


def choose_examples(study: Study) -> list[Example]:
    """Within each outcome, they go from low to high score."""
    pairs, decisions = study.pairs, study.decisions
    rows = []
    for mated in (pairs.mated, ~pairs.mated):
        for matched in (decisions.matched, ~decisions.matched):
            rows += _from_low_to_high(pairs.scores, mated & matched)
    confidences = {name: method.shown(study.confidence(name))[rows].tolist() for name, method in study.methods.items()}

    examples = []
    for at, row in enumerate(rows):
        example = Example(
            faces=pairs.index[row].tolist(),
            mated=bool(pairs.mated[row]),
            matched=bool(decisions.matched[row]),
            score=float(pairs.scores[row]),
            uncertainty=None if decisions.uncertainty is None else float(decisions.uncertainty[row]),
            confidences={name: values[at] for name, values in confidences.items()},
        )
        examples.append(example)
    return examples
