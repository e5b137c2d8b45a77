"""The size against which the error in a value is judged, so that large values do not hide the others."""

import math

import numpy as np

from registry import Array

_FEWEST_IN_A_CHANNEL = 8
_MOST_UNLIKE = 16  # on so short an axis each place may be another quantity, even if it has only one value
_GAP = 6  # powers of two with no value, which set those above apart, such as a mask of -1e9
# One or two values are near zero by chance, so there must be more below a gap, or they must reach this power of two.
_FEWEST_BELOW_A_GAP = 4
_LEAST_BELOW_A_GAP = -5
_LOWEST_POWER = -1100


def usual_sizes(sizes: Array) -> Array:
    """For each of these finite magnitudes, that of its channel. The result broadcasts to them.

    A channel is a position on one axis. No format says which axis that is, so the one with the smallest values counts.
    """
    limit = _start_of_giants(sizes)
    if math.isinf(limit):
        return _smallest_channel(sizes)
    is_giant = sizes >= limit
    return np.where(is_giant, _smallest_channel(sizes), _smallest_channel(np.where(is_giant, 0, sizes)))


def _start_of_giants(sizes: Array) -> float:
    counts = np.bincount(np.frexp(sizes[sizes > 0])[1] - _LOWEST_POWER)
    powers = np.flatnonzero(counts)
    below = np.cumsum(counts[powers])
    for position in np.flatnonzero(np.diff(powers) > _GAP):
        power = int(powers[position]) + _LOWEST_POWER
        if below[position] >= _FEWEST_BELOW_A_GAP or power >= _LEAST_BELOW_A_GAP:
            return math.ldexp(1, power)
    return math.inf


def _smallest_channel(sizes: Array) -> Array:
    """By the mean of what is not zero: a rectifier's zeros say nothing of the size of its rounding errors."""
    is_set = sizes > 0
    found = np.asarray(sizes.sum() / max(np.count_nonzero(is_set), 1))
    for axis, length in enumerate(sizes.shape):
        fewest = 1 if length <= _MOST_UNLIKE else _FEWEST_IN_A_CHANNEL
        if length > 1 and sizes.size >= length * fewest:
            others = tuple(other for other in range(sizes.ndim) if other != axis)
            counts = is_set.sum(others, keepdims=True)
            means = sizes.sum(others, keepdims=True) / np.maximum(counts, 1)
            found = np.minimum(
                found, np.where(counts >= min(_FEWEST_IN_A_CHANNEL, sizes.size // length), means, np.inf)
            )
    return found
