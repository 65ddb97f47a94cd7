"""`faceuq.evaluate`: from a data set to its figures, tables and plots."""

from collections.abc import Mapping
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from ..confidence import Calibrated, Confidence, Intuitive, Propagated
from ..errors import StrPath, check_choice
from ..estimators import Dropout, EmbeddingNorm, Estimator, SerFiq
from ..evaluation.decisions import BASELINE
from ..evaluation.results import analyse
from ..evaluation.settings import Settings
from ..evaluation.study import Study
from ..networks.recognizer import Recognizer
from ..records import Faces, present
from ..report.evaluation import Evaluation
from ..report.subject import Subject
from ..verifier.verifier import Verifier
from .data import FaceData, check_arguments
from .request import EvaluationRequest, named_estimators, refuse_without_images
from .runner import Runner
from .scoring import score


def evaluate(
    data: FaceData,
    recognizer: Recognizer | None = None,
    *,
    verifier: Verifier | StrPath | None = None,
    estimators: Mapping[str, Estimator | StrPath | None] | None = None,
    confidences: Mapping[str, Confidence | None] | None = None,
    dropout: Dropout | None = None,
    mirror: bool | None = None,
    fast: bool = False,
    check_inputs: bool = True,
    allow_seen_people: bool = False,
    label: str | None = None,
    cache: bool = True,
    device: str | torch.device | None = None,
    **settings: Any,
) -> Evaluation:
    """Evaluate a recogniser on a datamodule's pairs, as `evaluate.py` does. Nothing is written but the cache.

    Args:
        data: a datamodule, such as `faceuq.datamodules.Folders(path)`.
        recognizer: from `faceuq.load_recognizer`. Scores, embeddings and a verifier need none.
        verifier: a `Verifier` or its folder, whose calibration and policy are then evaluated too.
        estimators: qualities beside `embedding_norm` and `ser_fiq`, by name. A path stands for a trained quality
            network, and None leaves one out.
        confidences: methods beside `intuitive`, `propagated` and `calibrated`, likewise.
        dropout: how the spread is estimated; by default in closed form.
        mirror: whether to add the mirrored image's embedding; by default as the data set's protocol says.
        fast: run the recogniser in bfloat16.
        check_inputs: try on a sample whether the faces, the people and the recogniser's input make sense.
        allow_seen_people: evaluate a verifier on people that it was fitted on.
        label: the run's name in reports and comparisons; by default the recogniser's.
        cache: keep per-face results between runs.
        device: by default a GPU if there is one.
        settings: the options under `evaluation` in `configs/evaluate.yaml`, such as `fmr=1e-4`.
    """
    check_arguments(data, recognizer)
    for name in settings:
        check_choice("An option of evaluate", name, [field.name for field in fields(Settings)])
    chosen = Settings(**settings)
    needing_images = {"recognizer": recognizer, "degradation": data.degradation, **(estimators or {})}
    refuse_without_images(data.stored, [name for name, given in needing_images.items() if given is not None])
    if verifier is not None and not isinstance(verifier, Verifier):
        verifier = Verifier.load(verifier, device="cpu")

    usual_estimators = {"embedding_norm": EmbeddingNorm(), "ser_fiq": SerFiq()}
    usual_confidences = {BASELINE: Intuitive(), "propagated": Propagated(chosen.alpha), "calibrated": Calibrated()}
    methods = {**usual_confidences, **(confidences or {})}
    request = EvaluationRequest(
        data=data,
        recognizer=recognizer,
        verifier=verifier,
        estimators=named_estimators({**usual_estimators, **(estimators or {})}),
        confidences={name: method for name, method in methods.items() if method is not None},
        dropout=dropout or Dropout(seed=chosen.seed),
        mirror=mirror,
        fast=fast,
        check_inputs=check_inputs,
        allow_seen_people=allow_seen_people,
        label=label,
        settings=chosen,
    )
    return present(run_evaluation(request, Runner(device, cache)))


def run_evaluation(request: EvaluationRequest, runner: Runner) -> Evaluation | None:
    """None in every process but the leading one."""
    scored = score(request, runner)
    if scored is None:
        return None
    dataset, pairs = scored.dataset, scored.pairs
    faces = _distinct(dataset.faces)
    picture = None
    if request.settings.pictures and dataset.has_images:
        picture = partial(scored.data.picture, faces)

    study = Study(pairs, request.settings, {BASELINE: Intuitive(), **request.confidences})
    with_examples = bool(picture) and dataset.templates is None
    results = analyse(study, len(faces), scored.status, with_examples, scored.seconds)
    subject = Subject(scored.data.name, request.label, scored.about, (*dataset.notes, *pairs.notes), dataset.edition)
    return Evaluation(subject, results, study, faces, scored.status, picture)


def _distinct(faces: Faces) -> Faces:
    """A score file has a row for each side of each pair. Its faces are the distinct names, if it has names."""
    if pa.types.is_dictionary(faces.names.type):
        _, first_of_each = np.unique(faces.names.indices, return_index=True)
        return faces.take(first_of_each)
    if faces.names.null_count:
        return faces.take(np.empty(0, np.int64))
    return faces
