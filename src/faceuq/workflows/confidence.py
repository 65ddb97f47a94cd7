"""`train.py experiment=confidence`: fit a verifier on labelled faces, or on a score table."""

import logging
import math
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from omegaconf import OmegaConf
from torch import Tensor

from ..checks.labels import check_people
from ..checks.population import Population
from ..errors import FaceuqError, check_rate
from ..estimators import Observer
from ..estimators.builtin import Reading
from ..evaluation.fitted import summarise
from ..evaluation.study import check_scores
from ..imaging.non_faces import NonFaces
from ..metrics.functional.inputs import check_both_classes
from ..metrics.functional.operating_points import ScoreDistributions
from ..pairs.protocols import require_people
from ..pairs.table import from_scores
from ..records import Array, DataSet, is_acquired
from ..report.terminal import print_results
from ..verifier.cross_fitting import FOLDS, Recipe, Sample, fit_calibrator, folds_of, sample_from_views
from ..verifier.judging import table_evidence
from ..verifier.parts import Parts, Settings, hash_names
from ..verifier.policy import Policy
from ..verifier.probe import Probe
from ..verifier.views import Views
from .checking import check_inputs, questions_labels
from .devices import uses_gpu
from .measuring import measure
from .run import Run

log = logging.getLogger(__name__)

_NON_FACES = 2500
_MULTIPLICATIONS_PER_SECOND = 8e10  # on two typical cores


def fit_verifier(run: Run) -> None:
    """Writes the verifier, and prints how it did on people that each fit did not see."""
    recipe, limits = Recipe(**OmegaConf.to_container(run.config.confidence, resolve=True)), run.config.policy  # type: ignore[arg-type]
    for name, value in limits.items():
        check_rate(f"policy.{name}", value)
    if limits.level <= 0.5:
        raise FaceuqError(
            "policy.level is the confidence with which each limit holds, such as 0.95. It must be above 0.5."
        )
    gathered = _from_images(run, recipe) if run.data.stored.scores is None else _from_table(run, recipe)
    if gathered is None:
        return
    sample, settings, rest, notes = gathered
    original = sample.original
    check_scores(ScoreDistributions(sample.evidence.similarities[0][original], sample.mated[original]))
    log.info("Fitting the calibrator and the policy.")
    calibrator, llr = fit_calibrator(sample, recipe)
    people = None if sample.people is None else sample.people[original]
    policy = Policy.fit(llr[original], sample.mated[original], people, limits.max_fmr, limits.max_fnmr, limits.level)
    results = summarise(sample, llr, policy, settings.prior, notes)
    verifier = Parts(replace(settings, population=settings.population | results.metrics), policy, calibrator, **rest)
    with run.publishing() as folder:
        verifier.save(folder / run.config.product)
    print_results(results, ("policy",))
    run.announce(results)


Gathered = tuple[Sample, Settings, dict, list[str]]


def _from_table(run: Run, recipe: Recipe) -> Gathered:
    dataset = run.data.dataset
    pairs, names = from_scores(dataset, torch.device("cpu")), list(dataset.faces.qualities)
    if recipe.quality is None and len(names) > 1:
        raise FaceuqError(
            f"The table has several qualities. Choose one with confidence.quality=NAME, from: {', '.join(names)}."
        )
    quality = recipe.quality or next(iter(names), None)
    evidence = table_evidence(pairs, quality)
    known = torch.stack([pairs.scores, *evidence.qualities]).isfinite().all(0)
    mated, notes = (
        pairs.mated[known],
        (
            [f"{skipped:,} pairs without a score or a quality were left out."]
            if (skipped := sum(pairs.failed) + int((~known).sum()))
            else []
        ),
    )
    if dataset.faces.person is None:
        people, fold = None, mated.cumsum(0).where(mated, (~mated).cumsum(0)) % FOLDS
        notes.append(
            "The table does not say who is in each pair, so the bounds treat pairs as independent, and may be too"
            " tight. Add reference_person and probe_person."
        )
    else:
        people = torch.stack(pairs.per_side(dataset.faces.person), dim=1)[known].long()
        dealt = torch.cat([people[mated].flatten(), people.max()[None]])
        fold = folds_of(dealt, people[mated], run.config.seed)[people[:, 0]]
    settings = Settings(
        float(mated.float().mean()), quality, distances=dataset.distances, population={"data": run.data.name}
    )
    seen = {"people": hash_names(dataset.faces.people), "photos": []}
    return (
        Sample(evidence.at(known), mated, people, fold, torch.ones_like(mated)),
        settings,
        {"seen": seen},
        [*dataset.notes, *notes],
    )


def _faces_per_second(run: Run, observer: Observer) -> float:
    """Reckoned from the network's size and never timed, so that a busy machine fits the same verifier."""
    if uses_gpu(run.config.trainer):
        return math.inf
    views = 2 if observer.mirror else 1
    work = observer.recognizer.trunk.multiplications(observer.crop.size)
    return _MULTIPLICATIONS_PER_SECOND / max(1, views * work)


def _has_own_list(dataset: DataSet) -> bool:
    """A benchmark's list does not count, since it is too short to set a policy by."""
    return dataset.pairs is not None and not dataset.official


def _listed_pairs(dataset: DataSet, rows: Array) -> tuple[Tensor, Tensor] | None:
    """The user's own pairs among these rows."""
    if dataset.pairs is None or not _has_own_list(dataset):
        return None
    place = np.full(len(dataset.faces), -1)
    place[rows] = np.arange(len(rows))
    index = place[dataset.pairs.index]
    kept = (index >= 0).all(axis=1)
    check_both_classes(int(dataset.pairs.mated[kept].sum()), int((~dataset.pairs.mated[kept]).sum()))
    return torch.from_numpy(index[kept]), torch.from_numpy(dataset.pairs.mated[kept])


def _choose(person: Array, recipe: Recipe, most: int, seed: int) -> Array:
    """Whole people at random, and those with several images first, until there are `most` faces."""
    rng = np.random.default_rng(seed)
    sizes = np.bincount(person)
    order = np.lexsort((rng.random(len(person)), rng.permutation(len(sizes))[person], sizes[person] < 2))
    starts = np.flatnonzero(np.diff(person[order], prepend=-1))
    place = np.arange(len(order)) - np.repeat(starts, np.diff(starts, append=len(order)))
    return np.sort(order[place < recipe.per_person][:most])


def _from_images(run: Run, recipe: Recipe) -> Gathered | None:
    data, config = run.data, run.config
    if run.recognizer is None:
        raise FaceuqError("experiment=confidence needs a recogniser. Pass recognizer=NAME recognizer.weights=FILE.")
    observer = Observer(run.recognizer, mirror=config.mirror, fast=config.fast)
    notes = [*check_inputs(run, observer), *data.dataset.notes]
    everyone = data.dataset.faces
    if _has_own_list(data.dataset):  # each listed pair counts
        recipe = replace(recipe, per_person=len(everyone))
    wanted = recipe.copies if data.degradation else 0
    affordable = int(min(recipe.seconds * _faces_per_second(run, observer), recipe.max_faces * (1 + wanted)))
    least_views = 2 if wanted else 1  # more faces are worth more than further copies of each
    most_faces = min(recipe.max_faces, max(1, affordable // least_views))
    rows = _choose(require_people(everyone), recipe, most_faces, config.seed)
    faces, copies = everyone.take(rows), min(wanted, max(0, affordable // len(rows) - 1))
    readings = {name: Reading(name) for name in ("embeddings", "stages")}
    measured = [
        measure(run, faces, observer, readings, data.degradation if copy else None, config.seed + copy)
        for copy in range(1 + copies)
    ]
    if questions_labels(run):
        as_given = measured[0]
        usable = is_acquired(as_given["status"]) & np.isfinite(as_given["embeddings"]).all(axis=1)
        check_people(Population(faces, as_given["embeddings"], usable), as_given["photo"])
    some = faces.take(np.arange(0, len(faces), max(1, len(faces) // min(_NON_FACES, max(1, affordable // 8)))))
    non_faces = measure(run, some, observer, readings, NonFaces(), config.seed)["stages"]
    if not run.leads:
        return None
    embeddings, stages = (torch.from_numpy(np.stack([view.pop(name) for view in measured])) for name in readings)
    found = torch.from_numpy(is_acquired(measured[0]["status"])) & embeddings.isfinite().all(2).all(0)
    person, photo = (
        torch.tensor(column, dtype=torch.int64) for column in (require_people(faces), measured[0]["photo"])
    )
    views = Views(F.normalize(embeddings, dim=2), stages, person, photo, _listed_pairs(data.dataset, rows))[found]
    del embeddings, stages  # `views` holds copies, which are the largest thing in memory

    log.info("Fitting the probe on %d folds of the people, and then on all.", FOLDS)
    torch.manual_seed(config.seed)  # as it would be had the cache spared every pass
    sample, novelty_limit = sample_from_views(views, recipe, config.seed)
    probe = Probe.fit(views, recipe.steps, recipe.appearance)
    probe.fit_gate(views.stages.flatten(0, 1), torch.from_numpy(non_faces[np.isfinite(non_faces).all(1)]), recipe.steps)
    population = {
        "data": data.name,
        "people": len(views.person.unique()),
        "faces": len(views.person),
        "degraded_copies": copies,
    }
    settings = Settings(
        float(views.pairs(30)[1].float().mean()),
        recognizer=config.recognizer.name,
        novelty_limit=novelty_limit,
        mirror=config.mirror,
        population=population,
    )
    people = None if faces.people is None else faces.people.take(np.unique(person))
    rest = {
        "seen": {"people": hash_names(people), "photos": views.photo.tolist()},
        "probe": probe,
        "recognizer": run.recognizer,
        "detector": data.acquirer.detector.path if config.detector else None,
    }
    if len(faces) < len(everyone) or copies < wanted:
        notes.append(
            f"{len(faces):,} of {len(everyone):,} faces were used, with {copies} degraded copies. To use more, raise"
            " confidence.per_person, max_faces or seconds."
        )
    if failed := faces.names.filter(~found.numpy()).to_pylist():
        log.warning(
            "%d faces could not be acquired, and were left out: %s%s",
            len(failed),
            ", ".join(map(repr, failed[:10])),
            ", ..." * (len(failed) > 10),
        )
    return sample, settings, rest, notes
