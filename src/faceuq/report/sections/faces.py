"""The sections on single faces: those that failed, and samples of high, middle and low quality."""

from collections.abc import Callable, Sequence

import numpy as np

from ...evaluation.ranking import rank_faces
from ...records import Array
from ..page import TEXT, Card, Gallery, Section, Table
from ..wording import label

PictureOf = Callable[[int], Array]
"""From a row of a table of faces to that face, as the recogniser sees it."""

_MOST_LISTED = 50
_SHEET = 12  # faces in each gallery
_SEED = 0


def failure_list(failures: Sequence[tuple[str, str]]) -> Section | None:
    """From the file and the reason of each failure to acquire."""
    if not failures:
        return None
    listed = failures[:_MOST_LISTED]
    table = Table.of("failures", f"The first {len(listed)}", (("File", TEXT), ("Reason", TEXT)), listed)
    return Section("Failures to acquire", "failures.csv lists them all.", tables=[table], private=True)


def contact_sheets(estimator: str, quality: Array, picture: PictureOf) -> Section | None:
    """Xie et al., Figure 7: faces drawn at random from the top, middle and bottom of the ranking."""
    order = rank_faces(quality).rows
    if not len(order):
        return None
    rng = np.random.default_rng(_SEED)
    a_tenth, a_third = len(order) // 10, len(order) // 3
    size = max(min(_SHEET, a_third), a_tenth, 1)  # of each part; in a small set, more than a tenth
    starts = {"High": 0, "Middle": (len(order) - size) // 2, "Low": len(order) - size}
    galleries = []
    for title, start in starts.items():
        places = start + np.sort(rng.choice(size, min(size, _SHEET), replace=False))
        cards = [Card([picture(row)], [f"{quality[row]:.3g}"]) for row in order[places].tolist()]
        galleries.append(Gallery(title, cards))
    return Section(
        f"Faces ranked by {label(estimator)}",
        "Drawn at random from the top, middle and bottom tenth.",
        galleries=galleries,
        private=True,
    )
