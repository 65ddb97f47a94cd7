"""Whether two aligned faces come from one photograph, even if it was mirrored, resized, cropped or saved again."""

import cv2
import numpy as np

from ..records import Array

_SIDE = 56  # of a thumbnail
_MARGIN = 8  # of it, within which the other may shift
_FINE, _COARSE = 0.8, 3.0  # blurs, whose difference is the detail that compression keeps and lighting does not change
_BLOCKS = 4  # a side
_BLANK = 4  # grey levels of contrast: two images that are all black are alike, but no copies

# Correlations of that detail.
_WORTH_ALIGNING = 0.5
_ROUNDS = ((3, 0.85), (5, 0.95), (20, 0.975))  # steps of aligning, and what they must reach: most pairs soon fail
_SETTLED = 1e-4
_MOST_LOCAL_ERROR = 0.06  # in any block, as a share of the variance: another expression changes the mouth or the eyes


def thumbnail(crop: Array) -> Array:
    """All of an RGB crop that `are_copies` looks at."""
    return cv2.resize(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)


def _detail(small: Array) -> Array:
    grey = small.astype(np.float32)
    return cv2.GaussianBlur(grey, (0, 0), _FINE) - cv2.GaussianBlur(grey, (0, 0), _COARSE)


def _standard(values: Array) -> Array:
    return (values - values.mean()) / max(float(values.std()), 1e-6)


def _fits(middle: Array, whole: Array) -> bool:
    """Whether some slight warp of `whole` gives `middle`."""
    _, rough, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(whole, middle, cv2.TM_CCOEFF_NORMED))
    if rough < _WORTH_ALIGNING:
        return False
    warp = np.array([[1, 0, x], [0, 1, y]], np.float32)
    for steps, least in _ROUNDS:
        until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, steps, _SETTLED)
        try:
            correlation, warp = cv2.findTransformECC(middle, whole, warp, cv2.MOTION_AFFINE, until, None, 1)
        except cv2.error:  # they have nothing in common
            return False
        if correlation < least:
            return False
    warped = cv2.warpAffine(
        whole, warp, middle.shape, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REPLICATE
    )
    errors = (_standard(warped) - _standard(middle)) ** 2
    return bool(cv2.resize(errors, (_BLOCKS, _BLOCKS), interpolation=cv2.INTER_AREA).max() < _MOST_LOCAL_ERROR)


def are_copies(first: Array, second: Array) -> bool:
    """For two thumbnails, in either order."""
    if np.array_equal(first, second):
        return bool(first.std() > _BLANK)
    first, second = sorted((first, second), key=np.ndarray.tobytes)
    middle = np.ascontiguousarray(_detail(first)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN])
    whole = _detail(second)
    return _fits(middle, whole) or _fits(middle, cv2.flip(whole, 1))
