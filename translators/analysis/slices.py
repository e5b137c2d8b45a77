"""ONNX's slice bounds in the forms that Python and Core ML take."""

from collections.abc import Mapping, Sequence
from typing import Any

from translators.ir.graph import Value


def clamp_slice(size: int, start: int, end: int, step: int) -> tuple[int, int | None, int]:
    """ONNX's bounds as Python's, inside the axis. The end is None where a backward slice includes index 0."""
    start, end = (bound + size if bound < 0 else bound for bound in (start, end))
    if step > 0:
        return min(max(start, 0), size), min(max(end, 0), size), step
    last = size - 1
    stop = min(end, last) if end >= 0 else None
    return max(min(start, last), 0), stop, step


def masked_bounds(x: Value, bounds: Mapping[int, tuple[int, int, int]], largest: int) -> list[list[Any]]:
    """For every axis: the begins, whether each is open, the ends, whether each is open, and the strides.

    `bounds` has a start, an end and a step for the sliced axes. From `largest` on, a bound means the end of its axis.
    """
    rows = []
    for axis, dim in enumerate(x.shape):
        limit = max(dim, largest) if isinstance(dim, int) else largest
        start, bound, step = (min(max(number, -limit), limit) for number in bounds.get(axis, (0, limit, 1)))
        open_end = limit if step > 0 else -limit
        end = None if bound == open_end else bound
        if isinstance(dim, int):
            start, end, step = clamp_slice(dim, start, bound, step)
        from_start = start == 0 if step > 0 else start == limit
        rows.append((0 if from_start else start, from_start, end or 0, end is None, step))
    return [list(column) for column in zip(*rows, strict=True)]


def may_pass_the_front(x: Value, bounds: Value, axes: Sequence[int], steps: Value | Sequence[int]) -> bool:
    """Whether a backward slice may have a bound before its axis, which ONNX and Core ML clamp in different ways."""
    known = steps.const if isinstance(steps, Value) else steps
    backward = [i for i in range(len(axes)) if known is None or known[i] < 0]
    if bounds.const is None:
        return bool(backward)
    return any(bounds.const[i] < -1 and not isinstance(x.shape[axes[i]], int) for i in backward)
