"""The section that shows example pairs (Huber et al., Figure 3)."""

from ...evaluation.examples import Example
from ...evaluation.results import Results
from ..page import Card, Gallery, Section
from .faces import PictureOf

_OUTCOMES = {  # by whether the pair is mated, and whether it matched
    (True, False): "Missed matches",
    (False, True): "False matches",
    (True, True): "True matches",
    (False, False): "True non-matches",
}


def _card(example: Example, picture: PictureOf) -> Card:
    score = f"Score {example.score:.3f}"
    if example.uncertainty is not None:
        score += f" ± {example.uncertainty:.3f}"
    decision = "Decision: match" if example.matched else "Decision: no match"
    confidences = [f"{name.capitalize()}: {value:.3f}" for name, value in example.confidences.items()]
    return Card([picture(row) for row in example.faces], [score, decision, *confidences])


def example_pairs(results: Results, picture: PictureOf | None) -> Section | None:
    """A gallery for each outcome that occurs."""
    if picture is None or not results.examples:
        return None
    galleries = []
    for outcome, title in _OUTCOMES.items():
        cards = [_card(each, picture) for each in results.examples if (each.mated, each.matched) == outcome]
        if cards:
            galleries.append(Gallery(title, cards))
    threshold = results.error_rates.headline.shortest_threshold
    return Section(
        "Example pairs",
        f"From low to high score, each with its confidences. The threshold is {threshold:f}.",
        galleries=galleries,
        private=True,
    )
