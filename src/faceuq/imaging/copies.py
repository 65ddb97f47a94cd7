"""Whether two aligned faces come from one photograph, even if it was mirrored, resized, cropped or saved again."""

from typing import NamedTuple

import cv2
import numpy as np

from ..records import Array


class _Round(NamedTuple):
    """Some steps of aligning, and the correlation that they must reach for the next round to be worth its time."""

    steps: int
    least_correlation: float


_SIDE = 56  # pixels of a thumbnail
THUMBNAIL_SHAPE = (_SIDE, _SIDE)
_MARGIN = 8  # pixels of it, within which the other may shift
_BLANK = 4  # grey levels of contrast: two images that are all black are alike, but no copies

# The difference of these two blurs is the detail that compression keeps and lighting does not change.
_FINE_BLUR = 0.8
_COARSE_BLUR = 3.0

# Correlations of that detail.
_WORTH_ALIGNING = 0.5  # after a shift alone
_ROUNDS = (_Round(3, 0.85), _Round(5, 0.95), _Round(20, 0.975))  # most pairs soon fail
_SETTLED = 1e-4  # a step that gains less ends its round
_NO_BLUR = 1  # the size of the filter that OpenCV applies before it aligns

_BLOCKS = 4  # along each side, in which the error that remains is judged
_MOST_LOCAL_ERROR = 0.06  # in any block, as a share of the variance: another expression changes the mouth or the eyes
_LEAST_SPREAD = 1e-6  # so that a flat image is not divided by zero
_LEFT_TO_RIGHT = 1  # OpenCV's code for mirroring


def thumbnail(crop: Array) -> Array:
    """A small grey copy of an RGB crop, which is all that `are_copies` looks at."""
    grey = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, THUMBNAIL_SHAPE, interpolation=cv2.INTER_AREA)


def are_copies(first: Array, second: Array) -> bool:
    """Whether two thumbnails come from one photograph. Their order does not matter."""
    if np.array_equal(first, second):
        return bool(first.std() > _BLANK)
    first, second = sorted((first, second), key=np.ndarray.tobytes)  # since aligning treats the two differently
    middle = np.ascontiguousarray(_detail(first)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN])
    whole = _detail(second)
    return _fits(middle, whole) or _fits(middle, cv2.flip(whole, _LEFT_TO_RIGHT))


def _detail(small: Array) -> Array:
    grey = small.astype(np.float32)
    return cv2.GaussianBlur(grey, (0, 0), _FINE_BLUR) - cv2.GaussianBlur(grey, (0, 0), _COARSE_BLUR)


def _fits(middle: Array, whole: Array) -> bool:
    """Whether some slight warp of `whole` gives `middle`, in every part of it."""
    warp = _best_warp(middle, whole)
    if warp is None:
        return False
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    warped = cv2.warpAffine(whole, warp, middle.shape, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    errors = (_standardised(warped) - _standardised(middle)) ** 2
    block_errors = cv2.resize(errors, (_BLOCKS, _BLOCKS), interpolation=cv2.INTER_AREA)
    return bool(block_errors.max() < _MOST_LOCAL_ERROR)


def _best_warp(middle: Array, whole: Array) -> Array | None:
    """The affine map from `middle` to its place in `whole`, or None as soon as the two prove too unlike."""
    correlations = cv2.matchTemplate(whole, middle, cv2.TM_CCOEFF_NORMED)
    _, best_correlation, _, (x, y) = cv2.minMaxLoc(correlations)
    if best_correlation < _WORTH_ALIGNING:
        return None
    warp = np.array([[1, 0, x], [0, 1, y]], np.float32)
    for each in _ROUNDS:
        until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, each.steps, _SETTLED)
        try:
            correlation, warp = cv2.findTransformECC(middle, whole, warp, cv2.MOTION_AFFINE, until, None, _NO_BLUR)
        except cv2.error:  # they have nothing in common
            return None
        if correlation < each.least_correlation:
            return None
    return warp


def _standardised(values: Array) -> Array:
    return (values - values.mean()) / max(float(values.std()), _LEAST_SPREAD)
