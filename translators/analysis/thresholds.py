"""The thresholds of a forest, moved so that a change of float type sends no sample down another branch.

Each function is a `change` for `Forest.with_thresholds`.
"""

import numpy as np

from registry import Array


def for_float32(thresholds: Array, outwards: Array) -> Array:
    """Rounds each threshold in the direction that leaves every float32 on its side."""
    nearest = thresholds.astype(np.float32)
    has_crossed = (thresholds - nearest) * outwards < 0
    return np.where(has_crossed, np.nextafter(nearest, -outwards * np.inf), nearest)


def for_unrounded_float32(thresholds: Array, outwards: Array) -> Array:
    """Moves each threshold halfway to the next float32, so that a double goes the way that it would once rounded.

    Some libraries split at the very values they were trained on, and 0.1 as a double is less than 0.1 as a float32.
    """
    rounded = for_float32(thresholds, outwards)
    beyond = np.nextafter(rounded, outwards * np.inf)
    middle = (rounded.astype(np.float64) + beyond) / 2
    moved = np.where(middle.astype(np.float32) == beyond, np.nextafter(middle, rounded), middle)
    can_move = (outwards != 0) & (abs(rounded) < np.finfo(np.float32).max)
    return np.where(can_move, moved, rounded)
