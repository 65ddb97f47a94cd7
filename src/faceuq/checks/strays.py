"""A few crops that are turned or not aligned, among many that are right."""

import numpy as np

from ..errors import FaceuqError
from ..imaging.acquisition import Acquirer
from ..records import Array
from .labels import ESCAPE
from .population import Population
from .sampling import Embedder, load_crops
from .variants import other_cuts

_SUSPECTS = 6
_LEAST_STRAYS = 2
_UNRECOGNISED, _RECOGNISED = 2.5, 5.0  # a face's mean standard score against its mates


def refuse_strays(population: Population, as_stored: Array, acquirer: Acquirer, embed: Embedder) -> None:
    """Stop if the faces that match their mates worst match them well once turned or zoomed.

    `as_stored` marks the faces of the data set whose image was taken as an aligned crop.
    """
    places = np.flatnonzero(as_stored[population.rows] & (population.sizes[population.person] > 1))
    scores = population.to_mates(places, population.units[places])
    worst = np.argsort(scores)[:_SUSPECTS]
    suspects = places[worst[scores[worst] < _UNRECOGNISED]]
    if len(suspects) < _LEAST_STRAYS or np.median(scores) < _UNRECOGNISED:
        return
    crops, _ = load_crops(population.faces, population.rows[suspects], acquirer)
    cuts = other_cuts(embed.observer.preprocessing)
    units = np.split(embed(np.concatenate([cut.of(crops) for cut in cuts])), len(cuts))
    best = np.max([population.to_mates(suspects, each) for each in units], axis=0)
    strays = [population.name(place) for place in suspects[best > _RECOGNISED]]
    if len(strays) >= _LEAST_STRAYS:
        raise FaceuqError(
            f"Some images of the input size are not upright, aligned faces, such as {strays[0]} and {strays[1]}. Mend"
            f" them, or pass aligned=false to have every face detected. {ESCAPE}"
        )
