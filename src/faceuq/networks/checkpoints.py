"""Loading a recogniser by name and file. A file that does not fit is refused, with the name that does."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..errors import FaceuqError, StrPath, check_choice, existing_file, user_path
from ..imaging.crops import Crop
from ..io.formats import read_safetensors
from ..io.hub import SFACE
from ..io.pickles import load_pickle, load_torch
from .families import FAMILIES, State, Translation, timm_model
from .preprocessing import Preprocessing
from .recognizer import Blueprint, Recognizer
from .timm_trunk import TimmTrunk, timm_preprocessing

NAMES = ("trained", "timm", "onnx", "sface", *FAMILIES)
_SUFFIXES = (".safetensors", ".pt", ".pth", ".ckpt", ".pkl", ".onnx")
_TORCH_SIGNATURES = (b"PK\x03\x04", b"\x80\x02\x8a\x0al\xfc\x9cF")

Scale = float | Sequence[float] | None


def load_recognizer(
    name: str,
    weights: StrPath | None = None,
    *,
    backbone: str | None = None,
    size: int | None = None,
    bgr: bool | None = None,
    mean: Scale = None,
    std: Scale = None,
) -> Recognizer:
    """`weights` is a file, or a folder that holds one named after the recogniser.

    `bgr`, `mean` and `std` replace what the recogniser is known, or assumed, to take. `backbone` and `size` describe
    a `timm` or `onnx` model.
    """
    check_choice("recognizer", name, NAMES)
    check_choice("recognizer.bgr", bgr, (None, True, False))
    overrides: dict[str, Any] = {} if bgr is None else {"bgr": bgr}
    overrides |= {key: _per_channel(key, value) for key, value in (("mean", mean), ("std", std)) if value is not None}
    if min(overrides.get("std", [1])) < 1:
        raise FaceuqError(
            f"recognizer.std={std} is too small, and would crowd all scores near 1. The scaling (x - mean) / std is of"
            " values from 0 to 255: multiply both by 255, as in recognizer.mean=127.5 recognizer.std=127.5."
        )
    if backbone is not None and name != "timm":
        raise FaceuqError(f"recognizer={name} has its own architecture. Leave out recognizer.backbone.")
    recognizer = _load_timm(backbone, weights, size) if name == "timm" else _load(name, weights, size, overrides)
    if size not in (None, recognizer.crop.size):
        raise FaceuqError(f"recognizer={name} takes {recognizer.crop.size} pixels. Leave out recognizer.size.")
    recognizer.name = name
    recognizer.stated = frozenset(overrides)
    return recognizer.fed(replace(recognizer.blueprint.preprocessing, **overrides))


def _per_channel(option: str, value: Scale) -> tuple[float, ...]:
    try:
        return tuple(np.broadcast_to(np.asarray(value, float), 3).tolist())
    except ValueError:
        raise FaceuqError(f"recognizer.{option} must be one number or three, not {value!r}.") from None


def _load_timm(backbone: str | None, weights: StrPath | None, size: int | None) -> Recognizer:
    if backbone is None:
        raise FaceuqError("recognizer=timm needs the model's name, as in recognizer.backbone=resnet18.")
    crop = Crop(size=size or 112)
    if weights is None:
        blueprint = Blueprint("timm", backbone, timm_preprocessing(backbone, crop), None)
        return Recognizer(blueprint, TimmTrunk(backbone, crop.size, pretrained=True)).eval()
    return _translate(_find("timm", weights), f"timm's {backbone}", partial(timm_model, backbone, Preprocessing(crop)))


def _load(name: str, weights: StrPath | None, size: int | None, overrides: dict[str, Any]) -> Recognizer:
    if name == "sface":
        path = _find(name, weights) if weights else SFACE.fetch("recognizer.weights=FILE")
        return _load_onnx(path, None, {"mean": (0.0,) * 3, "std": (1.0,) * 3})
    if weights is None:
        raise FaceuqError(f"recognizer={name} needs its weights. Pass recognizer.weights=FILE.")
    path = _find(name, weights)
    if name == "onnx":
        return _load_onnx(path, size, overrides)
    if name == "trained" and _is_ours(path):
        return Recognizer.load(path)
    return _translate(path, f"recognizer={name}", FAMILIES.get(name, _not_ours))


def _find(name: str, weights: StrPath) -> Path:
    folder = user_path(weights)
    if not folder.is_dir():
        return existing_file(weights, "weights file")
    stem = "recognizer" if name == "trained" else name
    found = [file for suffix in _SUFFIXES if (file := folder / f"{stem}{suffix}").is_file()]
    if len(found) != 1:
        raise FaceuqError(
            f"{folder} holds {len(found)} weights files named {stem}. Pass the file itself as recognizer.weights."
        )
    return found[0]


def _load_onnx(path: Path, size: int | None, overrides: dict) -> Recognizer:
    try:
        from .onnx_graph import read_onnx

        return read_onnx(path, size, overrides)
    except ImportError as error:
        raise FaceuqError('ONNX recognisers need the onnx extra. In a clone, run: pip install ".[onnx]"') from error


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(9)


def _is_safetensors(path: Path) -> bool:
    return _start(path)[8:] == b"{" or path.suffix == ".safetensors"


def _is_ours(path: Path) -> bool:
    return _is_safetensors(path) and read_safetensors(path)[0] is not None


def _not_ours(_state: State) -> Translation:
    raise FaceuqError("train.py did not write it")


def _read_state(path: Path) -> State:
    if path.suffix.lower() == ".onnx":
        raise FaceuqError(f"{path} is an ONNX model. Use recognizer=onnx.")
    if _is_safetensors(path):
        header, state = read_safetensors(path)
        if header is not None:
            raise FaceuqError(f"{path} was written by faceuq. Use recognizer=trained.")
        return state
    saved = load_torch(path) if _start(path).startswith(_TORCH_SIGNATURES) else load_pickle(path)
    if isinstance(saved, dict):
        saved = next(
            (saved[key] for key in ("state_dict", "model_state_dict", "model") if isinstance(saved.get(key), dict)),
            saved,
        )
    if not isinstance(saved, dict):
        raise FaceuqError(f"{path} holds no state dict. Save the model's state_dict(), not the model.")
    return {str(key): torch.tensor(value) if isinstance(value, np.ndarray) else value for key, value in saved.items()}


def _translate(path: Path, wanted: str, translate: Callable[[State], Translation]) -> Recognizer:
    state = _read_state(path)
    try:
        return Recognizer.build(*translate(state))
    except FaceuqError as error:
        fitting = next((name for name, other in FAMILIES.items() if _fits(other, state)), None)
        remedy = (
            f"It fits recognizer={fitting}."
            if fitting
            else "It fits none of the known families: export it to ONNX, and use recognizer=onnx."
        )
        raise FaceuqError(f"{path} does not fit {wanted}: {error}.\n{remedy}") from error


def _fits(translate: Callable[[State], Translation], state: State) -> bool:
    try:
        Recognizer.build(*translate(state))
    except FaceuqError:
        return False
    return True
