"""From whatever a data set holds (images, embeddings or scores) to its pair table."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from .._compute.arrays import as_tensor
from ..errors import FaceuqError
from ..estimators import Comparator, Estimator, Observer
from ..estimators.builtin import InverseVariance
from ..estimators.covariance import correlated_uncertainty
from ..estimators.measuring import Measurer, embedding_norms, without_unusable
from ..metrics.functional.inputs import check_both_classes
from ..pairs.building import FULL_COVARIANCE, SCORE_UNCERTAINTY, compare_faces, from_faces, from_scores, from_sets
from ..pairs.comparators import own_scores
from ..pairs.protocols import only_paired
from ..pairs.table import PairTable
from ..records import Array, DataSet, Faces, Measurements, Status, present
from ..report.subject import about_embeddings, about_recognizer, notes_on_doubts, notes_on_measuring
from ..verifier.evidence import table_evidence
from ..verifier.fused_rows import fuse_templates
from ..verifier.judge import Reading, judge_faces, weigh
from ..verifier.model import PROBE_QUALITY, FaceModel, Model, ScoreModel
from .checking import Checker, Inputs
from .data import FaceData
from .measuring import measure_faces
from .request import EvaluationRequest
from .runner import Runner
from .searching import with_searches
from .timing import seconds_per_face

# Names that stand beside the qualities' in the results: of faceuq's own rankings, poolings and columns.
_TAKEN = (
    *(PROBE_QUALITY, SCORE_UNCERTAINTY, FULL_COVARIANCE, "oracle", "random"),
    *("mean", "insightface", "cosine"),
    *("file", "person", "status"),
)
_UNIT_LENGTH = (
    1e-3  # the relative spread of norms below which stored embeddings were scaled, and their norm says nothing
)
_HEADROOM = 1.05  # so that a limit which is printed with two digits is high enough


@dataclass(frozen=True)
class Scored:
    """A pair table, and what the report needs beside it. The measurements are let go, since they are large."""

    data: FaceData  # as the checks left it
    dataset: DataSet  # with the measured qualities, and all notes so far
    pairs: PairTable
    status: Array | None = None
    about: dict[str, str] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)  # that each estimator takes for a face


def score(request: EvaluationRequest, runner: Runner) -> Scored | None:
    """None in every process but the leading one, once it has done its share of the faces."""
    if request.data.stored.has_images:
        return _from_images(request, runner)
    return _from_stored_values(request, runner)


def _model(request: EvaluationRequest) -> Model | None:
    return request.verifier.model if request.verifier else None


def _noting(dataset: DataSet, *notes: str) -> DataSet:
    return replace(dataset, notes=(*dataset.notes, *notes))


def _benchmark(request: EvaluationRequest, inputs: Inputs) -> DataSet:
    """The data set with its pairs, if they can be evaluated."""
    dataset = inputs.data.benchmark()
    mated = int(present(dataset.pairs).mated.sum())
    check_both_classes(mated, len(present(dataset.pairs)) - mated)
    model = _model(request)
    if model and not request.allow_seen_people:
        model.seen.refuse_people(dataset.faces.people)
    return replace(dataset, notes=(*inputs.notes, *dataset.notes))


def _pair_up(
    request: EvaluationRequest, runner: Runner, inputs: Inputs, dataset: DataSet, measured: Measurements
) -> tuple[DataSet, PairTable]:
    """The data set with its measured qualities, and its checked pair table."""
    faces = replace(dataset.faces, qualities=dataset.faces.qualities | measured.qualities)
    dataset = replace(dataset, faces=faces)
    if dataset.templates:
        pairs = from_sets(dataset, measured, request.settings.pooling, runner.device)
    else:
        pairs = from_faces(dataset, measured, runner.device)
    Checker(request.check_inputs, runner.cache).before_analysing(inputs, dataset, measured, pairs)
    return dataset, pairs


def _judged_by_score(model: Model | None, pairs: PairTable) -> PairTable:
    if model is None:
        return pairs
    if not isinstance(model, ScoreModel):
        raise FaceuqError(
            "This verifier reads images, and the data has none. Fit one on scores, with experiment=confidence"
            " data=scores."
        )
    if pairs.distances != model.distances:
        kind = "distances" if model.distances else "similarities"
        raise FaceuqError(f"This verifier was fitted on {kind}, and these scores are not.")
    return replace(pairs, judgement=weigh(model, Reading(table_evidence(pairs, model.quality))))


def _as_measured(embeddings: Array) -> Measurements:
    norms = embedding_norms(embeddings)
    have_one_length = np.nanstd(norms) <= _UNIT_LENGTH * np.nanmean(norms)
    qualities = {} if have_one_length else {"embedding_norm": norms}
    status = np.full(len(embeddings), Status.ALREADY_ALIGNED, np.int64)
    return without_unusable(Measurements(status, embeddings=embeddings, qualities=qualities))


def _from_stored_values(request: EvaluationRequest, runner: Runner) -> Scored | None:
    inputs = Checker(request.check_inputs, runner.cache).before_measuring(request.data, None)
    dataset = _benchmark(request, inputs)
    if not runner.leads:
        return None
    if request.mirror:
        dataset = _noting(dataset, "There are no images to mirror. The stored values are used as they are.")
    if dataset.embeddings is None:
        return Scored(inputs.data, dataset, _judged_by_score(_model(request), from_scores(dataset, runner.device)))
    measured = _as_measured(dataset.embeddings)
    dataset, pairs = _pair_up(request, runner, inputs, dataset, measured)
    pairs = with_searches(pairs, dataset, measured, None, request.settings.fpir)
    return Scored(inputs.data, dataset, _judged_by_score(_model(request), pairs), measured.status, about_embeddings())


def _checked_inputs(request: EvaluationRequest, runner: Runner) -> Inputs:
    """With the recogniser that was named, or else the verifier's own."""
    checker = Checker(request.check_inputs, runner.cache)
    data, recognizer, model = request.data, request.recognizer, _model(request)
    if not isinstance(model, FaceModel):
        if recognizer is None:
            raise FaceuqError(
                "Evaluating images needs a recogniser. Pass recognizer=NAME recognizer.weights=FILE, or verifier=DIR."
            )
        mirror = data.stored.mirror if request.mirror is None else request.mirror
        return checker.before_measuring(data, Observer(recognizer, request.dropout, mirror, request.fast))

    if recognizer and recognizer.fingerprint() != model.recognizer.fingerprint():
        raise FaceuqError(
            "The verifier was fitted for another recogniser. Leave out recognizer=, since the verifier holds its own."
        )
    if request.mirror not in (None, model.mirror):
        raise FaceuqError(f"The verifier was fitted with mirror={str(model.mirror).lower()}. Leave out mirror=.")
    detector = present(request.verifier).acquirer.detector
    if detector.local and not data.names_detector:
        data = data.with_acquirer(data.acquirer.but(detector=detector))
    observer = Observer(model.recognizer, request.dropout, model.mirror, request.fast)
    return checker.before_measuring(data, observer, is_fixed=True)


def _refuse_taken_names(estimators: Mapping[str, Estimator], faces: Faces) -> None:
    names = [*estimators, *faces.qualities]
    for name in names:
        if name in _TAKEN or names.count(name) > 1:
            raise FaceuqError(f"A quality cannot be named {name!r}, which is already in use. Choose another name.")


def _measurer(request: EvaluationRequest, observer: Observer, dataset: DataSet) -> tuple[Measurer, list[str]]:
    """What must be measured for this protocol, and notes on what is left out."""
    _refuse_taken_names(request.estimators, dataset.faces)
    readings, qualities, notes = ["embeddings"], dict(request.estimators), []
    if dataset.templates:  # a set's score has no uncertainty, but its faces' own can weight them
        qualities = {SCORE_UNCERTAINTY: InverseVariance(), **qualities}
    else:
        readings.append("std")
        work = max(len(present(dataset.pairs)), len(dataset.faces)) * observer.recognizer.trunk.width
        limit = request.settings.full_covariance_limit
        if work <= limit:
            readings.append("features")
        elif limit:
            option = f"evaluation.full_covariance_limit={_HEADROOM * work:.1e}"
            notes.append(f"The score uncertainty with full covariance was skipped. It takes {option}.")
    model = _model(request)
    if isinstance(model, FaceModel):
        return model.measurer(observer, readings, qualities), notes
    return Measurer(observer, readings, qualities), notes


def _with_full_covariance(pairs: PairTable, observer: Observer, features: Array, device: torch.device) -> PairTable:
    uncertainty = correlated_uncertainty(
        observer.on(device).layer, as_tensor(features, device).nan_to_num(), pairs.index
    )
    return replace(pairs, uncertainties=pairs.uncertainties | {FULL_COVARIANCE: uncertainty})


def _with_other_scores(
    pairs: PairTable, estimators: Mapping[str, Estimator], dataset: DataSet, measured: Measurements
) -> PairTable:
    scores = {}
    for name, estimator in estimators.items():
        if isinstance(estimator, Comparator):
            descriptions = measured.descriptions[name]
            scores[name] = own_scores(estimator, descriptions, measured.acquired, dataset.templates, pairs.index)
    return replace(pairs, other_scores=scores)


def _judged(model: Model | None, dataset: DataSet, sides: Measurements, pairs: PairTable) -> PairTable:
    if isinstance(model, ScoreModel) and dataset.templates:
        note = "The verifier was fitted on a score table, and so does not judge sets."
        return replace(pairs, notes=(*pairs.notes, note))
    if not isinstance(model, FaceModel):
        return _judged_by_score(model, pairs)
    scores = compare_faces(sides, pairs.index).scores if dataset.templates else pairs.scores
    judgement, _ = judge_faces(model, sides, pairs.index, scores)
    notes = (*pairs.notes, *notes_on_doubts(judgement))
    return replace(pairs, judgement=judgement, notes=notes)


def _from_images(request: EvaluationRequest, runner: Runner) -> Scored | None:
    inputs = _checked_inputs(request, runner)
    data, observer, model = inputs.data, present(inputs.observer), _model(request)
    dataset = _benchmark(request, inputs)
    if dataset.official and not dataset.templates:
        faces, listed = only_paired(dataset.faces, present(dataset.pairs))
        dataset = replace(dataset, faces=faces, pairs=listed)
    measurer, left_out = _measurer(request, observer, dataset)
    dataset = _noting(dataset, *notes_on_measuring(observer, data.degradation is not None), *left_out)

    measured = measure_faces(data, dataset.faces, measurer, runner, data.degradation, data.seed)
    if not runner.leads:
        return None
    if isinstance(model, FaceModel):
        if not request.allow_seen_people:
            model.seen.refuse_photographs(present(measured.photo))
        measured = model.with_quality(measured)
    measured = without_unusable(measured)

    dataset, pairs = _pair_up(request, runner, inputs, dataset, measured)
    pairs = replace(pairs, recognizer=observer.recognizer.fingerprint())
    pairs = _with_other_scores(pairs, request.estimators, dataset, measured)
    if measured.features is not None:
        pairs = _with_full_covariance(pairs, observer, measured.features, runner.device)
    sides, verifier = measured, None
    if isinstance(model, FaceModel):
        dataset = _noting(dataset, *model.seen.notes_on_adapting(present(measured.photo)))
        if dataset.templates:
            sides = fuse_templates(model, dataset.templates, measured)
        verifier = (model, sides)
    pairs = with_searches(_judged(model, dataset, sides, pairs), dataset, measured, verifier, request.settings.fpir)
    seconds = {}
    if request.settings.timed:
        seconds = seconds_per_face(data, dataset.faces, measured.acquired, measurer, runner.device)
    return Scored(data, dataset, pairs, measured.status, about_recognizer(observer), seconds)
