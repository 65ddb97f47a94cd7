"""From whatever a data set holds (images, embeddings or scores) to its pair table."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from omegaconf import OmegaConf

from .._compute.arrays import as_tensor
from .._compute.kernels import best_device
from ..errors import FaceuqError
from ..estimators import Estimator, LearnedQuality, Observer
from ..estimators.builtin import InverseVariance, MagFaceQuality, Reading, Thumbnail
from ..estimators.covariance import correlated_uncertainty
from ..estimators.dropout import Dropout
from ..evaluation.study import Settings
from ..imaging.detection import Detector
from ..metrics.functional.inputs import check_both_classes
from ..pairs.protocols import only_paired
from ..pairs.table import PairTable, from_faces, from_scores, from_sets
from ..records import Array, DataSet, Status, is_acquired
from ..verifier.judging import judge_measured, judge_table, refuse_seen
from ..verifier.parts import Parts
from .checking import check_inputs, check_measured
from .measuring import measure
from .run import Run, build

_LEARNED = ("mnet", "qnet", "pcnet")
_RESERVED = (
    "embeddings",
    "std",
    "features",
    "status",
    "photo",
    "failure",
    "descriptor",
    "thumbnail",
    "probe",
    "oracle",
    "random",
    "mean",
    "insightface",
    "score_uncertainty",
)


@dataclass(frozen=True)
class Compared:
    dataset: DataSet  # with the measured qualities
    pairs: PairTable
    about: dict[str, str]
    status: Array | None = None
    from_images: bool = False


def compare_pairs(run: Run, settings: Settings) -> Compared | None:
    """None in every process but the leading one, once it has done its share of the faces."""
    config, stored = run.config, run.data.stored
    device = torch.device("cpu") if config.trainer.accelerator == "cpu" else best_device()
    verifier = Parts.load(config.verifier) if config.verifier else None
    if stored.scores is None and stored.embeddings is None:
        return _from_images(run, settings, verifier, device)
    dataset = _benchmark(run, verifier, check_inputs(run, None))
    if given := [option for option in ("recognizer", "degradation", "magface", *_LEARNED) if config.get(option)]:
        raise FaceuqError(
            f"{given[0]}= needs images, and this data holds {'embeddings' if dataset.scores is None else 'scores'}."
            " Leave it out."
        )
    if not run.leads:
        return None
    if config.mirror:
        dataset = replace(
            dataset, notes=(*dataset.notes, "There are no images to mirror. The stored values are used as they are.")
        )
    if dataset.embeddings is None:
        compared = Compared(dataset, from_scores(dataset, device), {})
    else:
        norms = torch.linalg.vector_norm(as_tensor(dataset.embeddings), dim=1).numpy()
        measured = {"embeddings": dataset.embeddings, "status": np.zeros(len(norms), np.int64), "embedding_norm": norms}
        unit_length = np.nanstd(norms) <= 1e-3 * np.nanmean(norms)
        informative = [] if unit_length else ["embedding_norm"]
        compared = _compare(dataset, measured, informative, settings, device, {"Recogniser": "embeddings"})
        check_measured(run, compared.dataset, compared.pairs, measured)
    if verifier:
        compared.pairs.judgement = judge_table(verifier, compared.pairs, dataset.distances)
    return compared


def _benchmark(run: Run, verifier: Parts | None, notes: list[str]) -> DataSet:
    dataset = run.data.benchmark()
    assert dataset.pairs is not None
    check_both_classes(int(dataset.pairs.mated.sum()), int((~dataset.pairs.mated).sum()))
    if verifier and not run.config.allow_seen_people:
        refuse_seen(verifier, dataset.faces)
    return replace(dataset, notes=(*notes, *dataset.notes))


def _compare(
    dataset: DataSet,
    measured: dict[str, Array],
    qualities: list[str],
    settings: Settings,
    device: torch.device,
    about: dict[str, str],
) -> Compared:
    norms = torch.linalg.vector_norm(as_tensor(measured["embeddings"]), dim=1).numpy()
    status = measured["status"]
    status[is_acquired(status) & ~(np.isfinite(norms) & (norms > 0))] = Status.UNUSABLE_EMBEDDING
    if odd := [name for name in qualities if measured[name].ndim != 1]:
        raise FaceuqError(
            f"The estimator {odd[0]} must return one number per face, not the shape {measured[odd[0]].shape[1:]}."
        )
    found = {name: np.where(is_acquired(status), measured[name], np.nan) for name in qualities}
    dataset = replace(dataset, faces=replace(dataset.faces, qualities=dataset.faces.qualities | found))
    pairs = (
        from_sets(dataset, measured, settings.pooling, device)
        if dataset.templates
        else from_faces(dataset, measured, device)
    )
    return Compared(dataset, pairs, about, status)


def _observer(run: Run, dataset: DataSet, verifier: Parts | None) -> Observer:
    config, recognizer = run.config, run.recognizer
    dropout = Dropout(**OmegaConf.to_container(config.dropout, resolve=True))  # type: ignore[arg-type]
    mirror = dataset.mirror if config.mirror is None else config.mirror
    if verifier and verifier.recognizer:
        if recognizer and recognizer.fingerprint() != verifier.recognizer.fingerprint():
            raise FaceuqError(
                "The verifier was fitted for another recogniser. Leave out recognizer=, since the verifier holds its"
                " own."
            )
        if config.mirror not in (None, verifier.settings.mirror):
            raise FaceuqError(
                f"The verifier was fitted with mirror={str(verifier.settings.mirror).lower()}. Leave out mirror=."
            )
        recognizer, mirror = verifier.recognizer, verifier.settings.mirror
    if recognizer is None:
        raise FaceuqError(
            "Evaluating images needs a recogniser. Pass recognizer=NAME recognizer.weights=FILE, or verifier=DIR."
        )
    return Observer(recognizer, dropout, mirror, config.fast)


def _qualities(run: Run, dataset: DataSet) -> dict[str, Estimator]:
    config = run.config
    estimators = {name: build(entry) for name, entry in config.get("estimators", {}).items() if entry is not None}
    estimators |= {name: LearnedQuality(config[name]) for name in _LEARNED if config[name]}
    if config.magface:
        estimators["magface"] = MagFaceQuality(config.magface)
    names = [*estimators, *dataset.faces.qualities]
    for name in names:
        if name in _RESERVED or names.count(name) > 1:
            raise FaceuqError(f"A quality cannot be named {name!r}, which is already in use. Choose another name.")
        if name in estimators and not isinstance(estimators[name], Estimator):
            raise FaceuqError(f"estimators.{name} must be a subclass of faceuq.estimators.Estimator.")
    return estimators


def _describe(run: Run, observer: Observer, verifier: Parts | None) -> tuple[dict[str, str], list[str]]:
    dropout, blueprint = observer.dropout, observer.recognizer.blueprint
    layer = dropout.last_layer(observer.recognizer)
    method = {
        "closed_form": "closed form",
        "last_layer": f"{dropout.passes} passes through the last layer",
        "network": f"{dropout.passes} passes through the network",
    }
    about = {
        "Recogniser": verifier.settings.recognizer if verifier and verifier.recognizer else run.config.recognizer.name,
        "Network": (
            f"{blueprint.family} {blueprint.variant}".strip()
            + f", {observer.crop.size} pixels"
            + ", mirrored" * observer.mirror
            + ", bfloat16" * observer.fast
        ),
        **observer.preprocessing.describe(),
        "Dropout": f"{method[dropout.mode]}, rate {layer.rate:g}, by {'channel' if layer.run > 1 else 'element'}",
    }
    inserted = (
        f"This recogniser is not known to have trained with dropout, so a rate of {layer.rate:g} was inserted before"
        " its last linear layer."
    )
    degraded = "The images were degraded on purpose, as the run's degradation= option says."
    return about, [inserted] * (not blueprint.dropout_rate) + [degraded] * (run.data.degradation is not None)


def _from_images(run: Run, settings: Settings, verifier: Parts | None, device: torch.device) -> Compared | None:
    observer, own_recognizer = _observer(run, run.data.stored, verifier), None
    if verifier and verifier.recognizer:
        own_recognizer = verifier.settings.recognizer
        if verifier.detector and not run.config.detector:
            run.data.acquirer = run.data.acquirer.but(detector=Detector(verifier.detector))
    dataset = _benchmark(run, verifier, check_inputs(run, observer, own_recognizer))
    qualities = _qualities(run, dataset)
    about, notes = _describe(run, observer, verifier)
    readings = ["embeddings"]
    assert dataset.pairs is not None
    if dataset.templates:
        qualities = {"score_uncertainty": InverseVariance(), **qualities}
    else:
        readings.append("std")
        if dataset.official:
            faces, pairs = only_paired(dataset.faces, dataset.pairs)
            dataset = replace(dataset, faces=faces, pairs=pairs)
        work = max(len(dataset.pairs or ()), len(dataset.faces)) * observer.recognizer.trunk.width
        if work <= settings.full_covariance_limit:
            readings.append("features")
        elif settings.full_covariance_limit:
            option = f"evaluation.full_covariance_limit={1.05 * work:.1e}"
            notes.append(f"The score uncertainty with full covariance was skipped. It takes {option}.")
    estimators = (
        {name: Reading(name) for name in readings}
        | qualities
        | ({"descriptor": verifier.probe, "thumbnail": Thumbnail()} if verifier and verifier.probe else {})
    )
    measured = measure(run, dataset.faces, observer, estimators, run.data.degradation, run.data.seed)
    if not run.leads:
        return None
    names = list(qualities)
    if verifier and verifier.probe:
        if not run.config.allow_seen_people:
            refuse_seen(verifier, dataset.faces, measured["photo"])
        measured["probe"] = verifier.probe.quality(measured["descriptor"])
        names.append("probe")
    compared = _compare(replace(dataset, notes=(*dataset.notes, *notes)), measured, names, settings, device, about)
    check_measured(run, compared.dataset, compared.pairs, measured, observer)
    table = compared.pairs
    if "features" in measured:
        features = as_tensor(measured["features"], device).nan_to_num()
        table.uncertainties["score_uncertainty_full"] = correlated_uncertainty(
            observer.on(device)[1], features, table.index
        )
    if verifier and dataset.templates:
        table.notes.append("The verifier was calibrated on single faces, so only its probe is used here, as a weight.")
    elif verifier and verifier.probe:
        table.judgement = judge_measured(verifier, table, measured)
    elif verifier:
        table.judgement = judge_table(verifier, table, distances=False)
    return replace(compared, from_images=True)
