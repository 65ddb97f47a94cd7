"""Finding a weights file and reading its tensors, without running any code that it holds."""

from pathlib import Path

import numpy as np
import torch

from ..errors import FaceuqError, StrPath, existing_file, user_path
from ..io.checkpoints import load_torch
from ..io.formats import read_safetensors
from ..io.pickles import load_pickle
from .blueprint import State

_SUFFIXES = (".safetensors", ".pt", ".pth", ".ckpt", ".pkl", ".onnx")
_TORCH_SIGNATURES = (b"PK\x03\x04", b"\x80\x02\x8a\x0al\xfc\x9cF")  # `torch.save`'s zip archive, and its older format
_SAFETENSORS_PREFIX = 8  # bytes that give the length of the JSON header after them
_STATE_KEYS = ("state_dict", "model_state_dict", "model")  # under which trainers keep the network's tensors


def find_weights(name: str, weights: StrPath | None) -> Path:
    """The file that `weights` names, or the one in that folder that is named after the recogniser."""
    if weights is None:
        raise FaceuqError(f"recognizer={name} needs its weights. Pass recognizer.weights=FILE.")
    folder = user_path(weights)
    if not folder.is_dir():
        return existing_file(weights, "weights file")
    stem = "recognizer" if name == "trained" else name
    candidates = [folder / f"{stem}{suffix}" for suffix in _SUFFIXES]
    found = [file for file in candidates if file.is_file()]
    if len(found) != 1:
        raise FaceuqError(
            f"{folder} holds {len(found)} weights files named {stem}. Pass the file itself as recognizer.weights."
        )
    return found[0]


def written_by_faceuq(path: Path) -> bool:
    """Whether this is a safetensors file with faceuq's header."""
    if not _is_safetensors(path):
        return False
    header, _ = read_safetensors(path)
    return header is not None


def read_state(path: Path) -> State:
    """The state dict in another project's file: safetensors, PyTorch's own format, or a pickle of arrays."""
    if path.suffix.lower() == ".onnx":
        raise FaceuqError(f"{path} is an ONNX model. Use recognizer=onnx.")
    if _is_safetensors(path):
        header, state = read_safetensors(path)
        if header is not None:
            raise FaceuqError(f"{path} was written by faceuq. Use recognizer=trained.")
        return state
    saved = load_torch(path) if _first_bytes(path).startswith(_TORCH_SIGNATURES) else load_pickle(path)
    if not isinstance(saved, dict):
        raise FaceuqError(f"{path} holds no state dict. Save the model's state_dict(), not the model.")
    return {
        str(key): torch.tensor(value) if isinstance(value, np.ndarray) else value
        for key, value in _network_state(saved).items()
    }


def _network_state(saved: dict) -> dict:
    """The network's part of a trainer's checkpoint. A bare state dict is that part already."""
    for key in _STATE_KEYS:
        if isinstance(saved.get(key), dict):
            return saved[key]
    return saved


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_SAFETENSORS_PREFIX + 1)


def _is_safetensors(path: Path) -> bool:
    return _first_bytes(path)[_SAFETENSORS_PREFIX:] == b"{" or path.suffix == ".safetensors"
