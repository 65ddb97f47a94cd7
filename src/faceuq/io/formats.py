"""The versioned formats that faceuq stores: JSON documents, and safetensors that describe themselves."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import FaceuqError, StrPath, existing_file
from .atomic import write_bytes, write_text
from .printing import printable

if TYPE_CHECKING:
    from torch import Tensor

HEADER_KEY = "faceuq"  # in a safetensors file's metadata

# The version in which each kind of file is written. All earlier ones are read too.
VERSIONS = {
    "recognizer": 1,
    "quality": 2,
    "pfe": 1,
    "probe": 2,
    "calibrator": 2,
    "spread": 1,
    "adaptation": 1,
    "verifier": 2,
    "template": 1,
    "gallery": 1,
    "results": 1,
    "checkpoint": 1,
    "outputs": 1,
}


def stamp(kind: str) -> dict[str, Any]:
    """The entries by which a stored file says what kind it is, and of which version."""
    return {"format": f"faceuq.{kind}", "format_version": VERSIONS[kind]}


def check_stamp(header: Any, kind: str, path: StrPath) -> dict[str, Any]:
    """Refuse a file of another kind or a later version. Returns the header without its stamp."""
    found = header.get("format") if isinstance(header, dict) else None
    if not found:
        raise FaceuqError(f"{path} is not a faceuq.{kind} file.")
    if found != f"faceuq.{kind}":
        raise FaceuqError(f"{path} is not a faceuq.{kind} file but a {found} file.")
    version = header.get("format_version")
    if version not in range(1, VERSIONS[kind] + 1):
        raise FaceuqError(f"{path} has format version {version}. Upgrade faceuq to read it.")
    return {key: value for key, value in header.items() if key not in stamp(kind)}


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def to_json(value: Any) -> str:
    """Indented JSON that any parser reads, and that is safe to print to a terminal."""
    text = json.dumps(_finite(value), indent=2, ensure_ascii=False)
    return printable(text, keep_lines=True) + "\n"


def save_document(path: Path, kind: str, content: Mapping[str, Any]) -> None:
    """Write a JSON file that is stamped with its kind."""
    write_text(path, to_json({**stamp(kind), **content}))


def load_document(path: Path, kind: str) -> dict[str, Any]:
    """The content of a file that `save_document` wrote as this kind."""
    file = existing_file(path, f"{kind} file")
    try:
        document = json.loads(file.read_bytes())
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise FaceuqError(f"{path} is damaged ({error}). Restore it, or make it again.") from error
    return check_stamp(document, kind, path)


def save_weights(path: Path, kind: str, description: Mapping[str, Any], state: Mapping[str, "Tensor"]) -> None:
    """Write tensors as a safetensors file, with a stamped `description` of what they belong to."""
    from safetensors.torch import save

    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in state.items()}
    header = json.dumps({**stamp(kind), **description})
    write_bytes(path, save(tensors, metadata={HEADER_KEY: header}))


def read_safetensors(path: Path) -> tuple[Any, dict[str, "Tensor"]]:
    """The header and the tensors of any safetensors file. The header is None in another tool's file."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            header = json.loads(metadata[HEADER_KEY]) if HEADER_KEY in metadata else None
            names = file.keys()
            return header, {name: file.get_tensor(name) for name in names}
    except (SafetensorError, json.JSONDecodeError) as error:
        raise FaceuqError(f"{path} is damaged or is not a safetensors file ({error}).") from error


def load_weights(path: StrPath, kind: str) -> tuple[dict[str, Any], dict[str, "Tensor"]]:
    """The description and the tensors of a file that `save_weights` wrote as this kind."""
    header, state = read_safetensors(existing_file(path, "weights file"))
    return check_stamp(header, kind, path), state


def is_of_kind(path: StrPath, kind: str) -> bool:
    """Whether `save_weights` wrote this file as this kind."""
    header, _ = read_safetensors(existing_file(path, "weights file"))
    return isinstance(header, dict) and header.get("format") == stamp(kind)["format"]
