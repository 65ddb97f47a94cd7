"""Other tools' `torch.save` files, read without running anything that they name."""

import warnings
import zipfile
from pathlib import Path
from typing import Any

import torch

from ..errors import FaceuqError
from .old_checkpoints import load_old_checkpoint
from .pickles import Inert


def _stand_ins(path: Path) -> list[Any]:
    """An inert class for each name in a checkpoint that torch does not know to be safe, paired with that name."""
    names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    return [(type("Inert", (Inert,), {}), name) for name in names]


def load_torch(path: Path) -> Any:
    """A `torch.save` file. Objects beside the tensors, such as a trainer's settings, become inert stand-ins."""
    try:
        if not zipfile.is_zipfile(path):
            return load_old_checkpoint(path)
        with torch.serialization.safe_globals(_stand_ins(path)), warnings.catch_warnings(action="ignore"):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise FaceuqError(
            f"{path} is damaged, or holds more than weights, and loading it could run code. "
            "Save the model's state_dict() alone, best as safetensors."
        ) from error
