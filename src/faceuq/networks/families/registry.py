"""Finding a family, by the name that a user types or by the one that a file stores.

A file may come from anyone, so the name in it never decides what is imported.
"""

import importlib
import inspect
import os
import sys

from ..stored import PluginError
from .adaface import AdaFace
from .arcface import ArcFace
from .base import Family
from .curricularface import CurricularFace
from .edgeface import EdgeFace
from .magface import MagFace
from .onnx_models import Onnx
from .sface import SFace
from .timm_models import Timm, TimmMap
from .vggface2 import VGGFace2, VGGFace2SENet

# By the name after `recognizer=`. A state dict that is refused is tried on each of PUBLISHED, to say which it fits.
GENERAL: dict[str, Family] = {"timm": Timm(), "onnx": Onnx(), "sface": SFace()}
PUBLISHED: dict[str, Family] = {
    "arcface": ArcFace(),
    "magface": MagFace(),
    "curricularface": CurricularFace(),
    "adaface": AdaFace(),
    "vggface2_resnet50": VGGFace2(depth=50),
    "vggface2_senet50": VGGFace2SENet(depth=50),
    "vggface2_resnet101": VGGFace2(depth=101),
    "edgeface_xxs": EdgeFace("edgenext_xx_small"),
    "edgeface_xs": EdgeFace("edgenext_x_small"),
    "edgeface_s": EdgeFace("edgenext_small"),
    "edgeface_base": EdgeFace("edgenext_base"),
}

_PLUGINS = "FACEUQ_PLUGINS"  # the environment variable in which the user lists the modules that may be imported


def stored_family(name: str) -> Family:
    """The family that `Blueprint.family` names: one of faceuq's, or the user's class with this dotted name."""
    # Families that share a stored name build the same trunk, so the first will do.
    for family in (*GENERAL.values(), *PUBLISHED.values(), TimmMap()):
        if family.stored_name == name:
            return family
    own_class = _own_class(str(name))
    try:
        return own_class()
    except TypeError as error:
        raise PluginError(
            f"{name} cannot be constructed without arguments, which a saved recogniser needs ({error})."
        ) from error


def check_can_be_stored(family: object) -> None:
    """Refuse a family that could not be found again by its stored name, before any work is done with it."""
    if not isinstance(family, Family):
        raise PluginError(
            f"recognizer.family must be an instance of faceuq.networks.Family, not {family!r}. Write"
            " family=MyFamily() in Python, or `family: {_target_: my_package.MyFamily}` in YAML."
        )
    if type(family).__qualname__ != type(family).__name__:
        raise PluginError(
            f"{family.stored_name} could not be found again by its name. Define it at the top level of its module."
        )


def _own_class(name: str) -> type[Family]:
    """The subclass of `Family` with this dotted name, from a module that the user has imported or listed."""
    module_name, _, class_name = name.rpartition(".")
    if not module_name:
        raise PluginError(
            f"There is no recogniser family named {name!r}. If a file names it, upgrade faceuq. A family of your own"
            " must put its stored_name in the blueprint."
        )
    if sys.modules.get(module_name) is None:
        _import_listed_plugins()
    module = sys.modules.get(module_name)
    if module is None:
        raise PluginError(
            f"This recogniser is of the family {name}, and faceuq imports no module just because a file names it."
            f" If you trust {module_name}, install it or put it on PYTHONPATH, and set {_PLUGINS}={module_name}"
            " (with commas between several). In Python, importing it first is enough."
        )
    # `getattr` would run the module's `__getattr__`, and `isinstance` would ask a lazy object for its `__class__`.
    found = inspect.getattr_static(module, class_name, None)
    is_class = issubclass(type(found), type)
    if found is not None and is_class and issubclass(found, Family):
        return found
    if module_name == "__main__":
        remedy = (
            f"It was defined in a script or notebook. Define {class_name} here too, or move it to a module and save"
            " the recogniser again."
        )
    else:
        remedy = f"Install the version of {module_name} with which the recogniser was saved."
    raise PluginError(f"This recogniser is of the family {name}, but no subclass of Family has that name. {remedy}")


def _import_listed_plugins() -> None:
    listed = [name.strip() for name in os.environ.get(_PLUGINS, "").split(",")]
    for name in filter(None, listed):
        try:
            importlib.import_module(name)
        except ImportError as error:
            raise PluginError(
                f"{_PLUGINS} lists {name}, which cannot be imported ({error}). Install it, or put it on PYTHONPATH."
            ) from error
