"""Verification metrics as pure functions, and torchmetrics classes over them.

The classes are imported on first use, since torchmetrics takes over a second to import.
"""

from typing import TYPE_CHECKING

from ..lazy import exports, listing
from .functional.calibration import cllr, ece, min_cllr
from .functional.intervals import error_rate_interval
from .functional.operating_points import accuracy, det_curve, eer, fnmr_at_fmr, tar_at_far
from .functional.reject import decision_risk, error_vs_reject
from .functional.search import cmc, fnir_at_fpir

if TYPE_CHECKING:
    from .calibration import ECE, Cllr, MinCllr
    from .contests import ConfidenceComparison, QualityComparison
    from .error_rates import DET, EER, FNMRAtFMR, FoldAccuracy, TARAtFAR
    from .rejection import DecisionRisk, ErrorVsReject, ErrorVsRejectCurve, TARAfterRejection
    from .search import CMC, CandidateECE, FNIRAtFPIR, SearchErrorVsReject

__all__ = [
    "CMC",
    "DET",
    "ECE",
    "EER",
    "CandidateECE",
    "Cllr",
    "ConfidenceComparison",
    "DecisionRisk",
    "ErrorVsReject",
    "ErrorVsRejectCurve",
    "FNIRAtFPIR",
    "FNMRAtFMR",
    "FoldAccuracy",
    "MinCllr",
    "QualityComparison",
    "SearchErrorVsReject",
    "TARAfterRejection",
    "TARAtFAR",
    "accuracy",
    "cllr",
    "cmc",
    "decision_risk",
    "det_curve",
    "ece",
    "eer",
    "error_rate_interval",
    "error_vs_reject",
    "fnir_at_fpir",
    "fnmr_at_fmr",
    "min_cllr",
    "tar_at_far",
]
__getattr__ = exports(
    __name__,
    {
        "CMC": ".search",
        "CandidateECE": ".search",
        "Cllr": ".calibration",
        "ConfidenceComparison": ".contests",
        "DET": ".error_rates",
        "DecisionRisk": ".rejection",
        "ECE": ".calibration",
        "EER": ".error_rates",
        "ErrorVsReject": ".rejection",
        "ErrorVsRejectCurve": ".rejection",
        "FNIRAtFPIR": ".search",
        "FNMRAtFMR": ".error_rates",
        "FoldAccuracy": ".error_rates",
        "MinCllr": ".calibration",
        "QualityComparison": ".contests",
        "SearchErrorVsReject": ".search",
        "TARAfterRejection": ".rejection",
        "TARAtFAR": ".error_rates",
    },
)
__dir__ = listing(__all__)
