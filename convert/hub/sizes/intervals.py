"""Arithmetic on intervals. The ends are numbers, or arrays that hold many intervals at once.

A result holds every value that the operation can give. Where each operand is a single point, it is that one value.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np

Interval = tuple[Any, Any]

GIVE_WHOLE = {"floor", "floor_divide", "is_from_zero_up", "is_zero", "round"}
GIVE_FRACTIONS = {"divide", "square_root"}

_HUGE = 1e30  # in place of infinity, which gives NaN when it is multiplied by 0


def point(x: Any) -> Interval:
    value = x if isinstance(x, np.ndarray) else float(x)
    return value, value


def _rising(function: Callable[..., Any]) -> Callable[..., Interval]:
    """For a function that never falls when an operand grows."""

    def on_intervals(*operands: Interval) -> Interval:
        low = function(*(low for low, _ in operands))
        if all(low is high for low, high in operands):
            return low, low
        return low, function(*(high for _, high in operands))

    return on_intervals


def _at_corners(function: Callable[[Any, Any], Any], a: Interval, b: Interval) -> Interval:
    firsts, seconds = (ends[:1] if ends[0] is ends[1] else ends for ends in (a, b))
    corners = [function(x, y) for x in firsts for y in seconds]
    if not isinstance(corners[0], np.ndarray) and not isinstance(corners[-1], np.ndarray):
        return min(corners), max(corners)
    return reduce(np.minimum, corners), reduce(np.maximum, corners)


_add = _rising(lambda a, b: a + b)


def _multiply(a: Interval, b: Interval) -> Interval:
    return _at_corners(lambda x, y: x * y, a, b)


def polynomial(monomials: Iterable[tuple[Sequence[Interval], int]]) -> Interval:
    return reduce(_add, (reduce(_multiply, factors, point(count)) for factors, count in monomials))


def _divide(a: Interval, b: Interval) -> Interval:
    low, high = _at_corners(lambda x, y: x / np.where(y == 0, 1, y), a, b)
    may_be_zero = (b[0] <= 0) & (b[1] >= 0)
    if not np.any(may_be_zero):
        return low, high
    return np.where(may_be_zero, -_HUGE, low), np.where(may_be_zero, _HUGE, high)


def _in_float32(operation: Callable[..., Interval]) -> Callable[..., Interval]:
    """Models compute fractions of sizes in float32, where 10 * 0.7 is 7 and not just below."""
    narrow = _rising(lambda x: np.clip(x, -_HUGE, _HUGE).astype(np.float32).astype(float))
    return lambda *operands: narrow(operation(*operands))


def _one_where(holds: Any) -> Any:
    return np.asarray(holds, float)


def _is_zero(x: Interval) -> Interval:
    low, high = x
    return _one_where((low == 0) & (high == 0)), _one_where((low <= 0) & (high >= 0))


def _where(condition: Interval, a: Interval, b: Interval) -> Interval:
    always, ever = condition[0] > 0, condition[1] > 0
    low = np.where(always, a[0], np.where(ever, np.minimum(a[0], b[0]), b[0]))
    high = np.where(always, a[1], np.where(ever, np.maximum(a[1], b[1]), b[1]))
    return low, high


_floor = _rising(np.floor)

OPERATIONS: dict[str, Callable[..., Interval]] = {
    "add": _in_float32(_add),
    "multiply": _in_float32(_multiply),
    "divide": _in_float32(_divide),
    "square_root": _in_float32(_rising(lambda x: np.sqrt(np.maximum(x, 0)))),
    "floor_divide": lambda a, b: _floor(_divide(a, b)),
    "floor": _floor,
    "round": _rising(np.round),
    "minimum": _rising(np.minimum),
    "maximum": _rising(np.maximum),
    "where": _where,
    "is_from_zero_up": _rising(lambda x: _one_where(x >= 0)),
    "is_zero": _is_zero,
}
