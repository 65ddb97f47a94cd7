"""A verifier's folder on disk."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..errors import FaceuqError, StrPath, existing_file, existing_folder, user_path
from ..io.atomic import write_bytes
from ..io.formats import load_document, save_document
from ..io.hashing import file_sha256
from ..io.outputs import Output, complete_interrupted
from ..io.ownership import trained_files
from ..networks.recognizer import Recognizer
from .adaptation import Adaptation
from .calibrator import Calibrator
from .error_curve import ErrorCurve
from .model import FaceModel, Model, ScoreModel
from .policy import ErrorCurves, Policy
from .seen import Seen
from .spread import Spread
from .stage_probe import StageProbe

MANIFEST = "verifier.json"
_CALIBRATOR = "calibrator.safetensors"
_PROBE = "probe.safetensors"
_RECOGNIZER = "recognizer.safetensors"
_SPREAD = "spread.safetensors"
_ADAPTATION = "adaptation.safetensors"
_CURVES = "error_curves.json"
_SEEN = "seen.json"
_DETECTOR = "detector.onnx"
FILES = (_CALIBRATOR, _PROBE, _RECOGNIZER, _SPREAD, _ADAPTATION, _CURVES, _SEEN, _DETECTOR, MANIFEST)


def _settings(model: Model) -> dict[str, Any]:
    """Both kinds store the same keys."""
    settings = {
        "prior": model.prior,
        "quality": model.quality,
        "recognizer": "",
        "novelty_limit": None,
        "mirror": False,
        "distances": False,
        "population": model.population,
    }
    if isinstance(model, FaceModel):
        settings.update(recognizer=model.recognizer.name, novelty_limit=model.novelty_limit, mirror=model.mirror)
    if isinstance(model, ScoreModel):
        settings.update(distances=model.distances)
    return settings


def save_model(model: Model, folder: Path) -> None:
    """Write a verifier's files into a new or empty folder."""
    model.calibrator.save(folder / _CALIBRATOR)
    if isinstance(model, FaceModel):
        model.probe.save(folder / _PROBE)
        model.recognizer.save(folder / _RECOGNIZER)
        if model.spread is not None:
            model.spread.save(folder / _SPREAD)
        if model.adaptation is not None:
            model.adaptation.save(folder / _ADAPTATION)
        if model.detector:
            write_bytes(folder / _DETECTOR, model.detector.read_bytes())
    if model.curves is not None:
        curves = {name: asdict(curve) for name, curve in model.curves._asdict().items()}
        save_document(folder / _CURVES, "verifier", curves)
    save_document(folder / _SEEN, "verifier", asdict(model.seen))
    hashes = {file.name: file_sha256(file) for file in sorted(folder.iterdir())}
    manifest = {"settings": _settings(model), "policy": asdict(model.policy), "sha256": hashes}
    save_document(folder / MANIFEST, "verifier", manifest)


def _stored_files(folder: Path) -> list[str]:
    """The files of the verifier in this folder, if it holds one."""
    return [Path(name).name for name in trained_files(".", folder)]


@contextmanager
def publishing(folder: Path, overwrite: bool, option: str) -> Iterator[Callable[[Model], None]]:
    """Claim a folder, and yield what writes a verifier there. `option` is how the user asks to `overwrite` one."""
    with Output(folder, "verifier", _stored_files) as output:
        output.check(FILES, overwrite, option)

        def publish(model: Model) -> None:
            with output.replacing(marker=MANIFEST) as new:
                save_model(model, new)

        yield publish


def load_model(path: StrPath) -> Model:
    """From a verifier's folder, or from the `output_dir` of the run that fitted it."""
    for output in (user_path(path), user_path(path).parent):
        complete_interrupted(output)
    folder = existing_folder(path, "verifier folder")
    if (folder / "verifier").is_dir() and not (folder / MANIFEST).exists():
        folder = folder / "verifier"
    manifest = load_document(folder / MANIFEST, "verifier")
    try:
        return _read(folder, manifest)
    except (KeyError, TypeError) as error:
        raise FaceuqError(
            f"{folder / MANIFEST} is incomplete ({error}). Restore it, or fit the verifier again."
        ) from error


def _intact_files(folder: Path, hashes: dict[str, str]) -> dict[str, Path]:
    files = {name: folder / name for name in FILES if name in hashes}
    for name, file in files.items():
        if file_sha256(existing_file(file, "verifier's file")) != hashes[name]:
            raise FaceuqError(
                f"{file} has changed since the verifier was fitted. Restore it, or fit the verifier again."
            )
    return files


def _read_curves(file: Path) -> ErrorCurves:
    return ErrorCurves(**{name: ErrorCurve(**curve) for name, curve in load_document(file, "verifier").items()})


def _read(folder: Path, manifest: dict[str, Any]) -> Model:
    """A verifier of format 1 is one that lacks the parts which came later."""
    files = _intact_files(folder, manifest["sha256"])
    settings = manifest["settings"]
    common = {
        "calibrator": Calibrator.load(files[_CALIBRATOR]),
        "policy": Policy.from_dict(manifest["policy"]),
        "curves": _read_curves(files[_CURVES]) if _CURVES in files else None,
        "prior": settings["prior"],
        "quality": settings["quality"],
        "seen": Seen(**load_document(files[_SEEN], "verifier")),
        "population": settings["population"],
        "hashes": {MANIFEST: file_sha256(folder / MANIFEST), **manifest["sha256"]},
    }
    if _PROBE not in files:
        return ScoreModel(**common, distances=settings["distances"])
    recognizer = Recognizer.load(files[_RECOGNIZER])
    recognizer.name = settings["recognizer"]
    return FaceModel(
        **common,
        recognizer=recognizer,
        mirror=settings["mirror"],
        probe=StageProbe.load(files[_PROBE]),
        novelty_limit=settings["novelty_limit"],
        spread=Spread.load(files[_SPREAD]) if _SPREAD in files else None,
        adaptation=Adaptation.load(files[_ADAPTATION]) if _ADAPTATION in files else None,
        detector=files.get(_DETECTOR),
    )
