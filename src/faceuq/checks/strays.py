"""A few crops that are turned or not aligned, among many that are right."""

import numpy as np

from ..errors import FaceuqError
from ..imaging.acquisition import Acquirer
from ..records import Array
from .labels import ESCAPE
from .population import Population
from .sampling import Embedder, load_crops
from .variants import other_cuts

_SUSPECTS = 6  # faces that are embedded again, in every other cut
_LEAST_STRAYS = 2  # one face may do better by chance

# A face's mean standard score against its mates.
_UNRECOGNISED = 2.5
_RECOGNISED = 5.0


def refuse_strays(population: Population, as_stored: Array, acquirer: Acquirer, embed: Embedder) -> None:
    """Stop if the faces that match their mates worst match them well once turned or zoomed.

    `as_stored` marks the faces of the data set whose image was taken as an aligned crop.
    """
    has_mates = population.sizes[population.person] > 1
    places = np.flatnonzero(as_stored[population.rows] & has_mates)
    scores = population.to_mates(places, population.units[places])
    worst = np.argsort(scores)[:_SUSPECTS]
    suspects = places[worst[scores[worst] < _UNRECOGNISED]]
    if len(suspects) < _LEAST_STRAYS:
        return
    if np.median(scores) < _UNRECOGNISED:  # most faces match poorly, so these do not stand out
        return
    best = _best_in_other_cuts(population, suspects, acquirer, embed)
    strays = [population.name(place) for place in suspects[best > _RECOGNISED]]
    if len(strays) >= _LEAST_STRAYS:
        raise FaceuqError(
            f"Some images of the input size are not upright, aligned faces, such as {strays[0]} and {strays[1]}. Mend"
            f" them, or pass aligned=false to have every face detected. {ESCAPE}"
        )


def _best_in_other_cuts(population: Population, places: Array, acquirer: Acquirer, embed: Embedder) -> Array:
    """For the face at each place, the best mean standard score against its mates that a turn or a zoom gives."""
    crops, _ = load_crops(population.faces, population.rows[places], acquirer)
    cuts = other_cuts(embed.observer.preprocessing)
    units = embed(np.concatenate([cut.of(crops) for cut in cuts]))
    scores_by_cut = [population.to_mates(places, of_one_cut) for of_one_cut in np.split(units, len(cuts))]
    return np.max(scores_by_cut, axis=0)
