"""How names and rates are written."""

import numpy as np

_LEAST_SHARE = 1e-9
_NEARLY_ALL = 0.999
_NEGLIGIBLE = 1e-3  # the lower end of an interval, as a share of its upper end
_LABELS = {
    "pcnet": "PCNet",
    "magface": "MagFace's quality",
    "mnet": "MNet",
    "qnet": "QNet",
    "cr_fiqa": "CR-FIQA",
    "sdd_fiqa": "SDD-FIQA",
    "pfe": "PFE",
    "faceqan": "FaceQAN",
    "grafiqs": "GraFIQs",
    "second_grafiqs": "GraFIQs, second recogniser",
    "second_norm": "norm, second recogniser",
    "onnx_quality": "ONNX quality",
    "ediffiqa": "eDifFIQA(T)",
    "ofiq": "OFIQ",
    "lightqnet": "LightQNet",
    "pic_score": "PIC-Score",
    "qmagface": "QMagFace",
    "ser_fiq": "SER-FIQ",
    "insightface": "InsightFace's pooling",
    "mean": "unweighted mean",
    "score_uncertainty_full": "score uncertainty, full covariance",
}


def label(name: str) -> str:
    """The name of an estimator, a confidence or a pooling, as a reader knows it."""
    return _LABELS.get(name, name.replace("_", " "))


def percent(share: float, digits: int = 3) -> str:
    """With so many significant digits, since error rates span many decades. Only 0 and 1 are shown as 0% and 100%."""
    if 0 < share < _LEAST_SHARE:
        return f"under {percent(_LEAST_SHARE)}"
    if _NEARLY_ALL < share < 1:
        return f"over {percent(_NEARLY_ALL)}"
    return np.format_float_positional(100 * share, precision=digits, fractional=False, trim="-") + "%"


def percent_interval(low: float, high: float, digits: int = 3) -> str:
    """Both ends in per cent. A lower end that is as good as nothing is rounded down to it."""
    if low < _NEGLIGIBLE * high:
        low = 0
    return f"{percent(low, digits)} to {percent(high, digits)}"
