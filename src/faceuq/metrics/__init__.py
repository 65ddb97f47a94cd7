"""Verification metrics as pure functions, and torchmetrics classes over them.

The classes are imported on first use, since torchmetrics takes over a second to import.
"""

from typing import TYPE_CHECKING

from ..lazy import exports, listing
from .functional.calibration import cllr, ece, min_cllr
from .functional.intervals import error_rate_interval
from .functional.operating_points import accuracy, det_curve, eer, fnmr_at_fmr, tar_at_far
from .functional.reject import decision_risk, error_vs_reject

if TYPE_CHECKING:
    from .calibration import ECE, Cllr, MinCllr
    from .contests import ConfidenceComparison, QualityComparison
    from .error_rates import DET, EER, FNMRAtFMR, FoldAccuracy, TARAtFAR
    from .rejection import DecisionRisk, ErrorVsReject, ErrorVsRejectCurve, TARAfterRejection

__all__ = [
    "DET",
    "ECE",
    "EER",
    "Cllr",
    "ConfidenceComparison",
    "DecisionRisk",
    "ErrorVsReject",
    "ErrorVsRejectCurve",
    "FNMRAtFMR",
    "FoldAccuracy",
    "MinCllr",
    "QualityComparison",
    "TARAfterRejection",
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
__getattr__ = exports(
    __name__,
    {
        "Cllr": ".calibration",
        "ConfidenceComparison": ".contests",
        "DET": ".error_rates",
        "DecisionRisk": ".rejection",
        "ECE": ".calibration",
        "EER": ".error_rates",
        "ErrorVsReject": ".rejection",
        "ErrorVsRejectCurve": ".rejection",
        "FNMRAtFMR": ".error_rates",
        "FoldAccuracy": ".error_rates",
        "MinCllr": ".calibration",
        "QualityComparison": ".contests",
        "TARAfterRejection": ".rejection",
        "TARAtFAR": ".error_rates",
    },
)
__dir__ = listing(__all__)
