"""Running the checks on a run's input, and putting right what is certain."""

from functools import partial

import numpy as np

from ..checks.folders import find_person_folder
from ..checks.labels import ESCAPE, check_people, refuse_shared_photographs
from ..checks.placement import check_placement
from ..checks.population import Population
from ..checks.sampling import Embed, Embedder, to_unit_length
from ..checks.strays import refuse_strays
from ..checks.variants import Kind, Variant, better_variant
from ..errors import FaceuqError
from ..estimators import Observer
from ..imaging.acquisition import wants_template
from ..imaging.copies import are_copies, thumbnail
from ..io.cache_folder import cache_folder
from ..pairs.table import PairTable
from ..records import Array, DataSet, Faces, Status, is_acquired
from .run import Run

_OPTIONS = {Kind.CHANNELS: ("bgr",), Kind.SCALING: ("mean", "std")}
_ANY_MODEL = ("onnx", "timm")  # whose files do not say what input they take


def check_inputs(run: Run, observer: Observer | None, name: str | None = None) -> list[str]:
    """Settle how faces are found, who is who, and what the recogniser is fed. Returns notes on what was put right.

    It is called before the data set is first used. `name` is given for a verifier's recogniser, which cannot change.
    """
    data = run.data
    if observer is None or data.stored.faces.source is None or data.stored.embeddings is not None:
        return _find_the_people(run, None) if run.config.check_inputs else []
    is_fixed, name = name is not None, name or run.config.recognizer.name
    needs_template = wants_template(name, observer.crop)
    data.use_crops([observer.crop])
    if needs_template and data.acquirer.refines_boxes is None:
        data.acquirer = data.acquirer.but(refines_boxes=True)
    if not run.config.check_inputs:
        return []
    embedder = _embedder(run, observer)
    data.acquirer, notes = check_placement(data.stored.faces, data.acquirer, needs_template)
    notes += _find_the_people(run, embedder)
    return notes + _suit_the_recogniser(run, embedder, is_fixed, scaling_is_known=is_fixed or name not in _ANY_MODEL)


def questions_labels(run: Run) -> bool:
    """Whether the run's pairs are made from the user's own people, whose labels are then checked."""
    return run.config.check_inputs and not run.data.published and run.data.dataset.pairs is None


def check_measured(
    run: Run, dataset: DataSet, pairs: PairTable, measured: dict[str, Array], observer: Observer | None = None
) -> None:
    """Stop if an evaluation's measurements show wrong labels, or stray crops. A benchmark's are taken as they are."""
    faces, embeddings = dataset.faces, measured["embeddings"]
    if not run.config.check_inputs or run.data.published or faces.person is None:
        return

    def same_photograph(first: int, second: int) -> bool:
        if observer is None:
            return np.array_equal(embeddings[first], embeddings[second])
        return are_copies(*(thumbnail(run.data.picture(faces, row)) for row in (first, second)))

    population = Population(faces, embeddings, is_acquired(measured["status"]))
    if observer and population.has_a_scale and not run.data.degradation:
        as_stored = measured["status"] <= Status.RESIZED_AS_ALIGNED
        refuse_strays(population, as_stored, run.data.acquirer, _embedder(run, observer))
    if questions_labels(run):
        if dataset.templates is None:
            refuse_shared_photographs(pairs, same_photograph)
        check_people(population, measured.get("photo"))


def _embedder(run: Run, observer: Observer) -> Embedder:
    return Embedder(observer, cache_folder("faces") if run.config.cache else None)


def _find_the_people(run: Run, embedder: Embedder | None) -> list[str]:
    data, stored = run.data, run.data.stored
    if not stored.by_folder or data.published or data.person_folder is not None:
        return []
    data.person_folder = find_person_folder(stored.faces.names, _embed(run, embedder))
    if data.person_folder == [1]:
        return []
    return [f"Each top folder holds several people, who were told apart as by data.person_folder={data.person_folder}."]


def _embed(run: Run, embedder: Embedder | None) -> Embed | None:
    stored = run.data.stored
    if (embeddings := stored.embeddings) is not None:
        return lambda rows: to_unit_length(embeddings[rows])
    return partial(embedder.of_faces, stored.faces, run.data.acquirer) if embedder else None


def _suit_the_recogniser(run: Run, embedder: Embedder, is_fixed: bool, scaling_is_known: bool) -> list[str]:
    """Mend one thing at a time, until no variant does better. Each step gains on the same sample, so they end."""
    faces, notes = run.data.dataset.faces, []
    while variant := better_variant(faces, run.data.acquirer, embedder, scaling_is_known):
        if variant.kind in _OPTIONS:
            notes.append(_change_the_input(run, embedder.observer, variant, is_fixed))
        else:
            notes.append(_align(run, faces, variant))
    return notes


def _change_the_input(run: Run, observer: Observer, variant: Variant, is_fixed: bool) -> str:
    """Only where the user has not said otherwise."""
    better = variant.preprocessing
    cause = f"{variant.kind.value}: it tells these people apart better with {' and '.join(better.describe().values())}"
    if is_fixed:
        raise FaceuqError(f"{cause}, and the verifier was not fitted so. Convert the images, or fit it again. {ESCAPE}")
    options = _OPTIONS[variant.kind]
    if any(run.config.recognizer.get(option) is not None for option in options):
        raise FaceuqError(f"{cause}. Leave out {' and '.join(f'recognizer.{each}' for each in options)}. {ESCAPE}")
    observer.feed(better)
    return f"{cause}, which was used."


def _align(run: Run, faces: Faces, variant: Variant) -> str:
    """Only where nothing but their size says that the images are aligned."""
    acquirer = run.data.acquirer
    is_given = faces.landmarks is not None or faces.boxes is not None
    if is_given or acquirer.aligned is not None or faces.aligned is not None:
        remedy = "Check their landmarks or boxes." if is_given else "Align the images, or leave that to aligned=false."
        raise FaceuqError(f"{variant.kind.value}: the recogniser does far better on another cut. {remedy} {ESCAPE}")
    run.data.acquirer = acquirer.but(aligned=False, inspects=True)
    try:
        run.data.acquirer.detector.path  # noqa: B018
    except FaceuqError as error:
        raise FaceuqError(f"{variant.kind.value}, though the images have the input size. {error}") from None
    return f"{variant.kind.value} as they are stored, so they were detected and aligned."
