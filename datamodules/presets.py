"""The degradations of `configs/degradation/`, for a program that does not use Hydra."""

from importlib.resources import files
from typing import Any

import yaml

from faceuq.errors import check_choice

from .degradations import Degradation

_NAMES = ("paper", "wide")


def _transforms(name: str) -> dict[str, Any]:
    """Those of one file, after those of the files that it builds on."""
    settings = yaml.safe_load((files("faceuq.configs") / "degradation" / f"{name}.yaml").read_bytes())
    transforms: dict[str, Any] = {}
    for base in settings.get("defaults", []):
        transforms |= _transforms(base)
    return transforms | settings["transforms"]


def named_degradation(name: str, probability: float = 1.0) -> Degradation:
    """The transforms of `degradation=NAME`, for this share of the images."""
    check_choice("degradation", name, _NAMES)
    return Degradation(_transforms(name), probability)
