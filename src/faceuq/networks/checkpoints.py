"""Loading a recogniser by name and file. A file that does not fit is refused, with the name that does."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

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

    The other options describe a `timm` or `onnx` model. All other recognisers carry their own.
    """
    check_choice("recognizer", name, NAMES)
    given = {
        key: tuple(np.broadcast_to(value, 3).astype(float).tolist())
        for key, value in (("mean", mean), ("std", std))
        if value is not None
    }
    overrides = given | ({} if bgr is None else {"bgr": bgr})
    if name == "timm":
        if backbone is None:
            raise FaceuqError("recognizer=timm needs the model's name, as in recognizer.backbone=resnet18.")
        crop = Crop(size=size or 112)
        preprocessing = replace(Preprocessing(crop) if weights else timm_preprocessing(backbone, crop), **overrides)  # type: ignore[arg-type]
        if weights is None:
            return Recognizer(
                Blueprint("timm", backbone, preprocessing, None), TimmTrunk(backbone, crop.size, pretrained=True)
            ).eval()
        return _translate(_find(name, weights), f"timm's {backbone}", partial(timm_model, backbone, preprocessing))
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
    except ImportError as error:
        raise FaceuqError('ONNX recognisers need the onnx extra. In a clone, run: pip install ".[onnx]"') from error
    return read_onnx(path, size, overrides)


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
