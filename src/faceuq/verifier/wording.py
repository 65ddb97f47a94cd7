"""How a likelihood ratio is written."""

import numpy as np


def odds(ratio: float) -> str:
    """How many times the favoured answer is favoured, in two significant digits."""
    rounded = float(np.format_float_positional(max(ratio, 1 / ratio), precision=2, fractional=False))
    return f"{rounded:,.0f}" if rounded >= 10 else f"{rounded:g}"


def in_words(ratio: float) -> str:
    """Such as "1,200 to 1 for the same person"."""
    favoured = "the same person" if ratio >= 1 else "different people"
    return f"{odds(ratio)} to 1 for {favoured}"
