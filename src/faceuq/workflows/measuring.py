"""Running estimators over a table of faces, on any number of processes, with the cache."""

import logging
import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..errors import FaceuqError
from ..estimators import Estimator, Observer
from ..io.cache import CachedColumn
from ..io.cache_folder import cache_folder, limit_in_bytes, trim
from ..io.hashing import fingerprint, short_hash
from ..records import Array, Faces, Status, Transform
from .interfaces import FaceData
from .run import Run, build

log = logging.getLogger(__name__)

_VERSION = 2  # raised whenever a change to faceuq changes what is measured


def face_keys(faces: Faces, allow_missing: bool) -> Array:
    """For each face, a number that changes with its file, box and landmarks."""
    assert faces.source is not None
    names = faces.names.to_pylist()
    stamps = list(faces.source.stamps(names))
    if (missing := stamps.count(None)) and (not allow_missing or missing == len(names)):
        remedy = "Check data.root" + (
            "." if missing == len(names) else ", or pass data.allow_missing=true to count them as failures to acquire."
        )
        raise FaceuqError(
            f"{missing:,} of {len(names):,} images are missing, such as"
            f" {Path(faces.source.location, names[stamps.index(None)])}. {remedy}"
        )
    where = [part.reshape(len(names), -1) for part in (faces.boxes, faces.landmarks) if part is not None]
    places = np.concatenate([np.empty((len(names), 0), np.float32), *where], axis=1)
    return np.array(
        [
            short_hash(f"{name}\0{stamp}".encode() + place.tobytes())
            for name, stamp, place in zip(names, stamps, places, strict=True)
        ]
    )


def _columns(
    run: Run, data: FaceData, faces: Faces, observer: Observer, estimators: Mapping[str, Estimator], variant: object
) -> dict[str, CachedColumn]:
    assert faces.source is not None
    keys = face_keys(faces, data.allow_missing)
    acquisition = fingerprint(
        _VERSION, faces.source.location, faces.aligned, faces.upright, data.acquirer.settings(), variant
    )
    recognition = observer.fingerprint()
    # Failures may be passing ones, such as a network drive's, so they are kept for this run alone.
    lasting: dict[str, object] = {"status": "status", "photo": "photo", "failure": None}
    for name, estimator in estimators.items():
        own = estimator.fingerprint()
        lasting[name] = own and (recognition, type(estimator), own, estimator.crop)

    def folder(name: str) -> Path:
        if lasting[name] and run.config.cache:
            return cache_folder("faces") / fingerprint(acquisition, lasting[name])
        return run.output.scratch / fingerprint(acquisition, recognition, name)

    return {name: CachedColumn(folder(name), keys) for name in lasting}


def measure(
    run: Run,
    faces: Faces,
    observer: Observer,
    estimators: Mapping[str, Estimator],
    transform: Transform | None = None,
    seed: int = 0,
) -> dict[str, Array]:
    """Each estimator's values, NaN for a face that was not acquired, and each face's `status` and `photo` hash."""
    data = run.data
    data.use_crops([observer.crop, *(estimator.crop for estimator in estimators.values() if estimator.crop)])
    columns = _columns(run, data, faces, observer, estimators, transform and (transform, seed))
    results = {name: column for name, column in columns.items() if name != "failure"}
    if run.leads:
        shutil.rmtree(run.output.scratch, ignore_errors=True)
    for column in results.values():
        if column.folder.parent != run.output.scratch:
            column.refresh()
    wanted = ~np.all([column.found for column in results.values()], axis=0)
    trainer = run.trainer(callbacks=[build(run.config.writer, columns)], precision="32-true")
    if not wanted.all():
        log.info("%s of %s faces come from the cache.", f"{(~wanted).sum():,}", f"{len(faces):,}")
    if wanted.any() or trainer.world_size > 1:
        data.predict_on(faces, np.flatnonzero(wanted), transform, seed)
        module = build(run.config.evaluator, observer, estimators, {name: columns[name].found for name in estimators})
        trainer.predict(module, datamodule=data, return_predictions=False)  # type: ignore[arg-type]
    for column in columns.values():
        column.refresh()
    trainer.strategy.barrier()
    if run.leads:
        shutil.rmtree(run.output.scratch, ignore_errors=True)
        trim(limit_in_bytes())
    return _complete(results, columns["failure"])


def _complete(columns: Mapping[str, CachedColumn], failure: CachedColumn) -> dict[str, Array]:
    failed = failure.found
    if failed.all():
        reason = Status(int(np.bincount(failure.values).argmax())).label
        raise FaceuqError(
            f"None of the {len(failed):,} faces could be acquired ({reason}). If the images are aligned crops, pass"
            " aligned=true."
        )
    for name, column in columns.items():
        if not (column.found | failed).all():
            raise FaceuqError(
                f"Some faces have no {name}. If the cache was cleared meanwhile, run the command again. On several"
                " nodes, FACEUQ_CACHE and output_dir must be folders that all of them share."
            )
        if failed.any():
            nothing = np.nan if column.values.dtype.kind == "f" else 0
            column.values[failed] = failure.values[failed] if name == "status" else nothing
    return {name: column.values for name, column in columns.items()}
