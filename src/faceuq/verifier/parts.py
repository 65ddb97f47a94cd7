"""What a verifier consists of, and its folder on disk."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from ..errors import FaceuqError, StrPath, existing_file, existing_folder, user_path
from ..io.atomic import write_bytes
from ..io.formats import load_document, save_document
from ..io.hashing import file_sha256, short_hash
from ..io.outputs import complete_interrupted
from ..networks.recognizer import Recognizer
from ..records import Array
from .calibrator import Calibrator
from .policy import Policy
from .probe import Probe

MANIFEST = "verifier.json"
_SEEN, _DETECTOR = "seen.json", "detector.onnx"
_NETWORKS: dict[str, Any] = {"calibrator": Calibrator, "probe": Probe, "recognizer": Recognizer}
FILES = (*(f"{name}.safetensors" for name in _NETWORKS), _SEEN, _DETECTOR, MANIFEST)


def hash_names(names: pa.Array | None) -> list[int]:
    return (
        [] if names is None else [short_hash(normalize("NFD", name).casefold().encode()) for name in names.to_pylist()]
    )


@dataclass(frozen=True)
class Settings:
    prior: float  # the share of mated pairs under the usual protocol, in the data that it was fitted on
    quality: str | None = "probe"
    recognizer: str = ""
    novelty_limit: float | None = None
    mirror: bool = False
    distances: bool = False
    population: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Parts:
    """A verifier that was fitted on a score table has no probe and no recogniser."""

    settings: Settings
    policy: Policy
    calibrator: Calibrator
    seen: dict[str, list[int]]  # hashes of the people and photographs that it was fitted on
    probe: Probe | None = None
    recognizer: Recognizer | None = None
    detector: Path | None = None
    hashes: dict[str, str] = field(default_factory=dict)

    def count_seen(self, kind: str, hashes: Array | list[int]) -> int:
        return int(np.isin(np.unique(np.asarray(hashes, np.int64)), self.seen[kind]).sum())

    def save(self, folder: Path) -> None:
        """Into a new folder."""
        for name in _NETWORKS:
            if (network := getattr(self, name)) is not None:
                network.save(folder / f"{name}.safetensors")
        if self.detector:
            write_bytes(folder / _DETECTOR, self.detector.read_bytes())
        save_document(folder / _SEEN, "verifier", self.seen)
        hashes = {file.name: file_sha256(file) for file in sorted(folder.iterdir())}
        content = {"settings": asdict(self.settings), "policy": asdict(self.policy), "sha256": hashes}
        save_document(folder / MANIFEST, "verifier", content)

    @classmethod
    def load(cls, path: StrPath) -> "Parts":
        for output in (user_path(path), user_path(path).parent):
            complete_interrupted(output)
        folder = existing_folder(path, "verifier folder")
        folder = folder / "verifier" if (folder / "verifier").is_dir() else folder
        manifest = load_document(folder / MANIFEST, "verifier")
        try:
            files = {name: folder / name for name in FILES if name in manifest["sha256"]}
            for name, file in files.items():
                if file_sha256(existing_file(file, "verifier's file")) != manifest["sha256"][name]:
                    raise FaceuqError(
                        f"{file} has changed since the verifier was fitted. Restore it, or fit the verifier again."
                    )
            return cls(
                Settings(**manifest["settings"]),
                Policy.from_dict(manifest["policy"]),
                seen=load_document(files[_SEEN], "verifier"),
                detector=files.get(_DETECTOR),
                hashes={MANIFEST: file_sha256(folder / MANIFEST), **manifest["sha256"]},
                **{
                    name: kind.load(files[stored])
                    for name, kind in _NETWORKS.items()
                    if (stored := f"{name}.safetensors") in files
                },
            )
        except (KeyError, TypeError) as error:
            raise FaceuqError(
                f"{folder / MANIFEST} is incomplete ({error}). Restore it, or fit the verifier again."
            ) from error
