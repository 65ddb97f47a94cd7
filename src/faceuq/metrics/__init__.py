"""Verification metrics as pure functions, and torchmetrics classes over them."""

from typing import TYPE_CHECKING

from ..lazy import exports
from .functional.calibration import cllr, ece, min_cllr
from .functional.intervals import error_rate_interval
from .functional.operating_points import accuracy, det_curve, eer, fnmr_at_fmr, tar_at_far
from .functional.reject import decision_risk, error_vs_reject

if TYPE_CHECKING:
    from .classes import DET, EER, DecisionRisk, ErrorVsReject, FNMRAtFMR, FoldAccuracy, TARAtFAR

__all__ = [
    "DET",
    "EER",
    "DecisionRisk",
    "ErrorVsReject",
    "FNMRAtFMR",
    "FoldAccuracy",
    "TARAtFAR",
    "accuracy",
    "cllr",
    "decision_risk",
    "det_curve",
    "ece",
    "eer",
    "error_rate_interval",
    "error_vs_reject",
    "fnmr_at_fmr",
    "min_cllr",
    "tar_at_far",
]
__getattr__ = exports(__name__, {name: ".classes" for name in __all__ if name[0].isupper()})
