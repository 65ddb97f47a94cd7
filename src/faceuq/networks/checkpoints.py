"""Loading a recogniser by name and file. A file that does not fit is refused, with the name that does."""

from dataclasses import replace

from .._compute.randomness import undisturbed
from ..errors import FaceuqError, StrPath, check_choice
from .blueprint import State
from .families.base import Family, Request
from .families.onnx_models import Onnx
from .families.registry import GENERAL, PUBLISHED, check_can_be_stored
from .families.timm_models import Timm
from .preprocessing import Scale, input_overrides
from .recognizer import Recognizer
from .stored import PluginError
from .weights_files import find_weights, read_state, written_by_faceuq

_FAMILIES = GENERAL | PUBLISHED
NAMES = ("trained", *_FAMILIES)


def load_recognizer(
    name: str,
    weights: StrPath | None = None,
    *,
    backbone: str | None = None,
    size: int | None = None,
    bgr: bool | None = None,
    mean: Scale = None,
    std: Scale = None,
    family: Family | None = None,
) -> Recognizer:
    """Load the recogniser of this name from `weights`: a file, or a folder that holds one named after it.

    `bgr`, `mean` and `std` replace what the recogniser is known, or assumed, to take. `backbone` and `size` describe
    a `timm` or `onnx` model. With a `family` of your own, the name is yours to choose.
    """
    if family is None:
        check_choice("recognizer", name, NAMES)
        family = _FAMILIES.get(name)
    else:
        check_can_be_stored(family)
    request = Request(name, weights, backbone, size, input_overrides("recognizer", bgr, mean, std))

    with undisturbed():
        recognizer = _load_trained(request) if family is None else _load(family.configured(request), request)
    if size not in (None, recognizer.crop.size):
        raise FaceuqError(f"recognizer={name} takes {recognizer.crop.size} pixels. Leave out recognizer.size.")
    recognizer.name = name
    recognizer.stated = frozenset(request.overrides)
    return recognizer.fed(replace(recognizer.blueprint.preprocessing, **request.overrides))


def _load_trained(request: Request) -> Recognizer:
    """Load a file that faceuq wrote, which names its own family."""
    request.refuse_backbone()
    path = find_weights(request.name, request.weights)
    if written_by_faceuq(path):
        return Recognizer.load(path)
    remedy = _advice_on_name(read_state(path)) or Family.misfit_remedy
    raise FaceuqError(f"{path} does not fit recognizer=trained: train.py did not write it.\n{remedy}")


def _load(family: Family, request: Request) -> Recognizer:
    """Load another project's weights."""
    if isinstance(family, Timm) and request.weights is None:  # timm fetches its own, so there is no file
        return Recognizer(*family.pretrained()).eval()
    path = family.locate(request)
    if isinstance(family, Onnx):  # the file holds the network itself, so it cannot fail to fit
        return Recognizer.build(*family.read(path))
    state = read_state(path)
    try:
        return Recognizer.build(*family.translate(state))
    except PluginError:
        raise
    except FaceuqError as error:
        remedy = _advice_on_name(state) or family.misfit_remedy
        raise FaceuqError(f"{path} does not fit {family.label(request)}: {error}.\n{remedy}") from error


def _advice_on_name(state: State) -> str | None:
    """A sentence that names the published recogniser that these tensors fit, if there is one."""
    for name, family in PUBLISHED.items():
        try:
            Recognizer.build(*family.translate(state))
        except FaceuqError:
            continue
        return f"It fits recognizer={name}."
    return None
