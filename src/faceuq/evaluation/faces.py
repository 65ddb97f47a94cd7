"""The faces themselves: which could not be acquired, which are best, and example pairs."""

from collections.abc import Callable

import numpy as np
import torch

from ..records import Array, Faces, Status, is_acquired
from ..report.page import Card, Finding, Gallery, Section, Table, label, percent
from .decisions import confidences
from .study import Study

_LISTED = 50
_SHEET = 12
_EXAMPLES = 4


def acquisition(study: Study, status: Array | None, faces: int) -> Section:
    mated, non_mated = len(study.classes.mated), len(study.classes.non_mated)
    lost_mated, lost_non_mated = study.pairs.failed
    failed = lost_mated + lost_non_mated if status is None else int((~is_acquired(status)).sum())
    person = study.pairs.sides.person
    people = None if person is None else int(np.count_nonzero(np.bincount(person)))
    counts = {
        "faces": faces,
        "people": people,
        "mated": mated,
        "non_mated": non_mated,
        "failed": failed,
        "failed_mated": lost_mated,
        "failed_non_mated": lost_non_mated,
    }
    of_people = "" if people is None else f" of {people:,} people"
    text = f"{mated:,} mated and {non_mated:,} non-mated pairs{of_people} were compared."
    section = Section("Data", text, metrics={"counts": counts})
    if status is not None:
        rows = [[Status(code).label, int(total)] for code, total in enumerate(np.bincount(status)) if total]
        section.tables.append(
            Table("acquisition", "How the faces were acquired", ("Outcome", "Faces"), ("", ",d"), rows)
        )
    if failed:
        what = (
            f"{failed:,} pairs have no score"
            if status is None
            else f"{failed:,} of {faces:,} faces ({percent(failed / faces)}) could not be acquired"
        )
        missed = percent((study.point.fnmr * mated + lost_mated) / (mated + lost_mated))
        text = (
            f"{what}. The {lost_mated:,} mated and {lost_non_mated:,} non-mated pairs affected are not in the error"
            f" rates. Counted as non-matches, {missed} of true matches are missed."
        )
        section.findings.append(Finding("bad", text))
    return section


def failures(faces: Faces, status: Array) -> list[tuple[str, str]]:
    rows = np.flatnonzero(~is_acquired(status))
    return list(zip(faces.names.take(rows).to_pylist(), (Status(code).label for code in status[rows]), strict=True))


def failure_list(failed: list[tuple[str, str]]) -> Section | None:
    table = Table("failures", f"The first {min(_LISTED, len(failed))}", ("File", "Reason"), ("", ""), failed[:_LISTED])
    return (
        Section("Failures to acquire", "failures.csv lists them all.", tables=[table], private=True) if failed else None
    )


def ranked(quality: Array, person: Array | None) -> tuple[Array, Array]:
    """The rows with a quality, best first, and for each whether it is its person's best."""
    order = np.argsort(-quality, kind="stable")[: int((~np.isnan(quality)).sum())]
    best = np.zeros(len(order), dtype=bool)
    if person is not None:
        best[np.unique(person[order], return_index=True)[1]] = True
    return order, best


def contact_sheets(name: str, quality: Array, picture: Callable[[int], Array], seed: int = 0) -> Section:
    """Xie et al., Figure 7: faces drawn at random from the top, middle and bottom of the ranking."""
    order, rng = ranked(quality, None)[0], np.random.default_rng(seed)
    size = max(min(_SHEET, len(order) // 3), len(order) // 10, 1)
    starts = {"High": 0, "Middle": (len(order) - size) // 2, "Low": len(order) - size}
    galleries = []
    for title, start in starts.items():
        rows = order[start + np.sort(rng.choice(size, min(size, _SHEET), replace=False))]
        galleries.append(Gallery(title, [Card([picture(row)], [f"{quality[row]:.3g}"]) for row in rows.tolist()]))
    return Section(
        f"Faces ranked by {label(name)}",
        "Drawn at random from the top, middle and bottom tenth.",
        galleries=galleries,
        private=True,
    )


def examples(study: Study) -> Section | None:
    """Huber et al., Figure 3."""
    if study.picture is None:
        return None
    pairs, galleries = study.pairs, []
    kinds = {
        "Missed matches": (True, False),
        "False matches": (False, True),
        "True matches": (True, True),
        "True non-matches": (False, False),
    }
    for title, (mated, matched) in kinds.items():
        rows = ((pairs.mated == mated) & (study.matched == matched)).nonzero()[:, 0]
        if not len(rows):
            continue
        rows = rows[:: max(1, len(rows) // 1000)]
        rows = rows[pairs.scores[rows].argsort()[torch.linspace(0, len(rows) - 1, min(_EXAMPLES, len(rows))).long()]]
        stated = {name: compute() for name, compute in confidences(study, rows).items()}
        cards = []
        for at, row in enumerate(rows.tolist()):
            uncertainty = "".join(f" ± {float(values[row]):.3f}" for values in list(pairs.uncertainties.values())[:1])
            lines = [
                f"Score {float(pairs.scores[row]):.3f}{uncertainty}",
                f"Decision: {'match' if matched else 'no match'}",
            ]
            lines += [
                f"{name.capitalize()}: {float(values[at].sigmoid() if name == 'calibrated' else values[at]):.3f}"
                for name, values in stated.items()
            ]
            cards.append(Card([study.picture(side) for side in pairs.index[row].tolist()], lines))
        galleries.append(Gallery(title, cards))
    return Section(
        "Example pairs",
        f"From low to high score, each with its confidences. The threshold is {study.shown(study.point.threshold)}.",
        galleries=galleries,
        private=True,
    )
