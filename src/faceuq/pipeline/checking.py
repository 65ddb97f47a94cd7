"""Running the checks on a run's input, and putting right what is certain."""

from dataclasses import dataclass, replace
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
from ..records import Array, DataSet, Faces, Measurements, Status, present
from .data import FaceData

_OPTIONS = {Kind.CHANNELS: ("bgr",), Kind.SCALING: ("mean", "std")}  # of a recogniser, that each variant changes
_ANY_MODEL = ("onnx", "timm")  # whose files do not say what input they take


@dataclass(frozen=True)
class Inputs:
    """The data and the recogniser of a run, with notes on what the checks have put right."""

    data: FaceData
    observer: Observer | None
    notes: tuple[str, ...] = ()

    def noting(self, *notes: str) -> "Inputs":
        """With these further notes."""
        return replace(self, notes=(*self.notes, *notes))


@dataclass(frozen=True)
class Checker:
    """Tries on samples whether the input makes sense. docs/checks.md lists what it finds."""

    enabled: bool
    cache: bool

    def before_measuring(self, data: FaceData, observer: Observer | None, is_fixed: bool = False) -> Inputs:
        """Settle how faces are found, who is who, and what the recogniser is fed. Neither argument is changed.

        `is_fixed` says that the recogniser is a verifier's, whose input cannot change.
        """
        if observer is None or data.stored.faces.source is None or not data.stored.has_images:
            inputs = Inputs(data, observer)
            return _find_the_people(inputs, None) if self.enabled else inputs

        needs_template = wants_template(observer.recognizer.name, observer.crop)
        acquirer = data.acquirer.but(crops=[observer.crop])
        if needs_template and acquirer.refines_boxes is None:
            acquirer = acquirer.but(refines_boxes=True)
        if not self.enabled:
            return Inputs(data.with_acquirer(acquirer), observer)

        acquirer, notes = check_placement(data.stored.faces, acquirer, needs_template)
        embedder = self._embedder(observer)
        inputs = Inputs(data.with_acquirer(acquirer), observer, tuple(notes))
        inputs = _find_the_people(inputs, embedder)
        return self._suit_the_recogniser(inputs, embedder, is_fixed)

    def _embedder(self, observer: Observer) -> Embedder:
        return Embedder(observer, cache_folder("faces") if self.cache and observer.is_cacheable else None)

    def _suit_the_recogniser(self, inputs: Inputs, embedder: Embedder, is_fixed: bool) -> Inputs:
        """Mend one thing at a time, until no variant does better. Each step gains on the same sample, so they end."""
        faces = inputs.data.dataset.faces
        scaling_is_known = is_fixed or embedder.observer.recognizer.name not in _ANY_MODEL
        while variant := better_variant(faces, inputs.data.acquirer, embedder, scaling_is_known):
            if variant.kind in _OPTIONS:
                inputs = _change_the_input(inputs, variant, is_fixed)
                embedder = self._embedder(present(inputs.observer))
            else:
                inputs = _align(inputs, variant)
        return inputs

    def _questions_labels(self, data: FaceData) -> bool:
        """Whether the pairs are made from the user's own people."""
        return self.enabled and not data.published and data.dataset.pairs is None

    def before_fitting(self, data: FaceData, faces: Faces, measured: Measurements) -> None:
        """Stop if the faces that a verifier is to be fitted on show wrong labels."""
        if self._questions_labels(data):
            embeddings = present(measured.embeddings)
            usable = measured.acquired & np.isfinite(embeddings).all(axis=1)
            check_people(Population(faces, embeddings, usable), measured.photo)

    def before_analysing(self, inputs: Inputs, dataset: DataSet, measured: Measurements, pairs: PairTable) -> None:
        """Stop if an evaluation's measurements show wrong labels, or stray crops. A benchmark's are not doubted."""
        data, observer, faces = inputs.data, inputs.observer, dataset.faces
        if not self.enabled or data.published or faces.person is None:
            return
        embeddings = present(measured.embeddings)

        def same_photograph(first: int, second: int) -> bool:
            if observer is None:
                return np.array_equal(embeddings[first], embeddings[second])
            return are_copies(thumbnail(data.picture(faces, first)), thumbnail(data.picture(faces, second)))

        population = Population(faces, embeddings, measured.acquired)
        if observer and population.has_a_scale and not data.degradation:
            as_stored = np.isin(measured.status, (Status.ALREADY_ALIGNED, Status.RESIZED_AS_ALIGNED))
            refuse_strays(population, as_stored, data.acquirer, self._embedder(observer))
        if self._questions_labels(data):
            if dataset.templates is None:
                refuse_shared_photographs(pairs, same_photograph)
            check_people(population, measured.photo)


def _stored_units(embeddings: Array, rows: Array) -> Array:
    return to_unit_length(embeddings[rows])


def _find_the_people(inputs: Inputs, embedder: Embedder | None) -> Inputs:
    data, stored = inputs.data, inputs.data.stored
    if not stored.by_folder or data.published or data.person_folder is not None:
        return inputs
    embed: Embed | None = None
    if stored.embeddings is not None:
        embed = partial(_stored_units, stored.embeddings)
    elif embedder:
        embed = partial(embedder.of_faces, stored.faces, data.acquirer)
    levels = find_person_folder(stored.faces.names, embed)
    if levels == [1]:  # as is assumed anyway
        return inputs
    note = f"Each top folder holds several people, who were told apart as by data.person_folder={levels}."
    return replace(inputs, data=data.with_person_folder(levels)).noting(note)


def _change_the_input(inputs: Inputs, variant: Variant, is_fixed: bool) -> Inputs:
    """Only where the user has not said otherwise."""
    observer, better = present(inputs.observer), variant.preprocessing
    cause = f"{variant.kind.value}: it tells these people apart better with {' and '.join(better.describe().values())}"
    if is_fixed:
        raise FaceuqError(f"{cause}, and the verifier was not fitted so. Convert the images, or fit it again. {ESCAPE}")
    options = _OPTIONS[variant.kind]
    if not observer.recognizer.stated.isdisjoint(options):
        raise FaceuqError(f"{cause}. Leave out {' and '.join(f'recognizer.{each}' for each in options)}. {ESCAPE}")
    return replace(inputs, observer=observer.fed(better)).noting(f"{cause}, which was used.")


def _align(inputs: Inputs, variant: Variant) -> Inputs:
    """Only where nothing but their size says that the images are aligned."""
    faces, acquirer = inputs.data.dataset.faces, inputs.data.acquirer
    is_given = faces.landmarks is not None or faces.boxes is not None
    if is_given or acquirer.aligned is not None or faces.aligned is not None:
        remedy = "Check their landmarks or boxes." if is_given else "Align the images, or leave that to aligned=false."
        raise FaceuqError(f"{variant.kind.value}: the recogniser does far better on another cut. {remedy} {ESCAPE}")
    try:
        _ = acquirer.detector.path  # downloads it now, so that a failure can say why it is needed
    except FaceuqError as error:
        raise FaceuqError(f"{variant.kind.value}, though the images have the input size. {error}") from None
    data = inputs.data.with_acquirer(acquirer.but(aligned=False, inspects=True))
    note = f"{variant.kind.value} as they are stored, so they were detected and aligned."
    return replace(inputs, data=data).noting(note)
