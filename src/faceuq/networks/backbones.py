"""New recognisers, to be trained: a timm model or an IResNet, with one of two heads."""

import logging

from ..errors import FaceuqError, check_choice
from ..imaging.crops import Crop
from .blueprint import Blueprint
from .families.arcface import ArcFace
from .families.timm_models import Timm, TimmMap
from .recognizer import Recognizer
from .resnets import FACE_DEPTHS
from .timm_trunk import TimmMapTrunk, TimmTrunk, timm_preprocessing

log = logging.getLogger(__name__)

IRESNETS = {f"iresnet{depth}": depth for depth in FACE_DEPTHS}


def new_recognizer(
    backbone: str, head: str, crop: Crop, embedding_size: int, dropout: float, pretrained: bool
) -> Recognizer:
    """A `flat` head reads a whole feature map, and a `pooled` one its mean. An IResNet's head is always flat."""
    check_choice("model.head", head, ("flat", "pooled"))
    if backbone in IRESNETS:
        return _new_iresnet(backbone, crop, embedding_size, dropout, pretrained)
    family, trunk = (TimmMap, TimmMapTrunk) if head == "flat" else (Timm, TimmTrunk)
    preprocessing = timm_preprocessing(backbone, crop)
    blueprint = Blueprint(family.stored_name, backbone, preprocessing, embedding_size, dropout_rate=dropout)
    return Recognizer(blueprint, trunk(backbone, crop.size, pretrained))


def _new_iresnet(backbone: str, crop: Crop, embedding_size: int, dropout: float, pretrained: bool) -> Recognizer:
    if crop != Crop():
        raise FaceuqError(f"{backbone} takes aligned faces. Pass data.crop.kind=landmarks data.crop.size=112.")
    if pretrained:
        log.warning("%s has no ImageNet weights, so it starts at random and needs many steps.", backbone)
    depth = str(IRESNETS[backbone])
    return Recognizer(Blueprint(ArcFace.stored_name, depth, embedding_size=embedding_size, dropout_rate=dropout))
