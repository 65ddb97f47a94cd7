"""Measuring a whole table of faces, with the cache."""

import logging
from pathlib import Path

import numpy as np

from ..errors import FaceuqError
from ..estimators.measuring import Measurer
from ..io.cache_folder import cache_folder, limit_in_bytes, trim
from ..io.hashing import fingerprint, short_hash
from ..records import AnyTransform, Array, Faces, Measurements, present
from .data import FaceData
from .runner import Runner
from .store import MeasurementStore

log = logging.getLogger(__name__)

_VERSION = 2  # raised whenever a change to faceuq changes what is measured


def _refuse_missing(faces: Faces, stamps: list[str | None], allow_missing: bool) -> None:
    missing = stamps.count(None)
    are_all_missing = missing == len(faces)
    if not missing or (allow_missing and not are_all_missing):
        return
    example = Path(present(faces.source).location, faces.names[stamps.index(None)].as_py())
    remedy = "Check data.root"
    if not are_all_missing:
        remedy += ", or pass data.allow_missing=true to count them as failures to acquire"
    raise FaceuqError(f"{missing:,} of {len(faces):,} images are missing, such as {example}. {remedy}.")


def _face_keys(faces: Faces, allow_missing: bool) -> Array:
    """For each face, a number that changes with its file, box and landmarks."""
    names = faces.names.to_pylist()
    stamps = list(present(faces.source).stamps(names))
    _refuse_missing(faces, stamps, allow_missing)
    places = np.empty((len(names), 0), np.float32)
    for given in (faces.boxes, faces.landmarks):
        if given is not None:
            places = np.concatenate([places, given.reshape(len(names), -1)], axis=1)
    keys = []
    for name, stamp, place in zip(names, stamps, places, strict=True):
        keys.append(short_hash(f"{name}\0{stamp}".encode() + place.tobytes()))
    return np.array(keys)


def _open_store(data: FaceData, faces: Faces, measurer: Measurer, runner: Runner, variant: object) -> MeasurementStore:
    """With all that the cache holds of these faces. `variant` says how their images are changed, if they are."""
    location = present(faces.source).location
    acquisition = fingerprint(_VERSION, location, faces.aligned, faces.upright, data.acquirer.settings(), variant)
    observer = present(measurer.observer)
    recognition = observer.fingerprint()

    def passing(name: str) -> Path | None:
        return runner.scratch / fingerprint(acquisition, recognition, name) if runner.scratch else None

    # What each column depends on, beside the acquisition, for those that can be cached.
    causes: dict[str, object] = {"status": "status", "photo": "photo"}
    for name, estimator in measurer.estimators.items():
        own = estimator.fingerprint()
        if own and observer.is_cacheable:
            causes[name] = (recognition, type(estimator), own, estimator.crop)
    cached = {}
    if runner.cache:
        cached = {name: cache_folder("faces") / fingerprint(acquisition, cause) for name, cause in causes.items()}

    folders = {name: cached.get(name) or passing(name) for name in ("status", "photo", *measurer.estimators)}
    # Failures may be passing ones, such as a network drive's, so they are kept for this run alone.
    store = MeasurementStore(folders, passing("failure"), _face_keys(faces, data.allow_missing))
    for name in cached:
        store.columns[name].refresh()
    return store


def measure_faces(
    data: FaceData,
    faces: Faces,
    measurer: Measurer,
    runner: Runner,
    transform: AnyTransform | None = None,
    seed: int = 0,
) -> Measurements:
    """A row for each of these faces of the data. `transform` changes each image first, by the seed and its name."""
    if faces.source is None:
        raise FaceuqError(f"data={data.name} holds no images, and this needs them.")
    data = data.with_acquirer(data.acquirer.but(crops=measurer.crops))
    store = _open_store(data, faces, measurer, runner, None if transform is None else (transform, seed))
    wanted = store.wanted()
    if len(wanted) < len(faces):
        log.info("%s of %s faces come from the cache.", f"{len(faces) - len(wanted):,}", f"{len(faces):,}")
    runner.fill(store, data.predicting(faces, wanted, transform, seed), measurer)
    if runner.leads:
        trim(limit_in_bytes())
    return store.measurements()
