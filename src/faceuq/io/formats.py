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

VERSIONS = {
    "recognizer": 1,
    "quality": 1,
    "probe": 1,
    "calibrator": 1,
    "verifier": 1,
    "results": 1,
    "checkpoint": 1,
    "outputs": 1,
}


def stamp(kind: str) -> dict[str, Any]:
    return {"format": f"faceuq.{kind}", "format_version": VERSIONS[kind]}


def check_stamp(header: Any, kind: str, path: StrPath) -> dict[str, Any]:
    """The header without its stamp."""
    found = header.get("format") if isinstance(header, dict) else None
    if found != f"faceuq.{kind}":
        raise FaceuqError(f"{path} is not a faceuq.{kind} file" + (f" but a {found} file." if found else "."))
    if header.get("format_version") not in range(1, VERSIONS[kind] + 1):
        raise FaceuqError(f"{path} has format version {header.get('format_version')}. Upgrade faceuq to read it.")
    return {key: value for key, value in header.items() if key not in stamp(kind)}


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(value: Any) -> str:
    return printable(json.dumps(_finite(value), indent=2, ensure_ascii=False), keep_lines=True) + "\n"


def save_document(path: Path, kind: str, content: Mapping[str, Any]) -> None:
    write_text(path, to_json({**stamp(kind), **content}))


def load_document(path: Path, kind: str) -> dict[str, Any]:
    try:
        return check_stamp(json.loads(existing_file(path, f"{kind} file").read_bytes()), kind, path)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise FaceuqError(f"{path} is damaged ({error}). Restore it, or make it again.") from error


def save_weights(path: Path, kind: str, description: Mapping[str, Any], state: Mapping[str, "Tensor"]) -> None:
    from safetensors.torch import save

    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in state.items()}
    write_bytes(path, save(tensors, {"faceuq": json.dumps({**stamp(kind), **description})}))


def read_safetensors(path: Path) -> tuple[Any, dict[str, "Tensor"]]:
    """The faceuq header, or None in another tool's file, and the tensors."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get("faceuq", "null"))
            return header, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, json.JSONDecodeError) as error:
        raise FaceuqError(f"{path} is damaged or is not a safetensors file ({error}).") from error


def load_weights(path: StrPath, kind: str) -> tuple[dict[str, Any], dict[str, "Tensor"]]:
    header, state = read_safetensors(existing_file(path, "weights file"))
    return check_stamp(header, kind, path), state
