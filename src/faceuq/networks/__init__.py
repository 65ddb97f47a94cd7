"""Plain PyTorch networks and their weights. The names here are those that a recogniser family of your own needs."""

from typing import TYPE_CHECKING

from ..lazy import exports

if TYPE_CHECKING:
    from ..imaging.crops import Crop
    from .blueprint import Blueprint, Translation
    from .families.base import Family
    from .families.own_network import NetworkFamily
    from .preprocessing import Preprocessing
    from .recognizer import Recognizer
    from .trunk import Trunk

__all__ = ["Blueprint", "Crop", "Family", "NetworkFamily", "Preprocessing", "Recognizer", "Translation", "Trunk"]
__getattr__ = exports(
    __name__,
    {
        "Blueprint": ".blueprint",
        "Crop": "..imaging.crops",
        "Family": ".families.base",
        "NetworkFamily": ".families.own_network",
        "Preprocessing": ".preprocessing",
        "Recognizer": ".recognizer",
        "Translation": ".blueprint",
        "Trunk": ".trunk",
    },
)
