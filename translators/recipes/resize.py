"""Interpolation along one axis."""

import math
from collections.abc import Callable

from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT, Value

Kernel = Callable[[Value], Value]


def linear_kernel(g: OnnxBuilder) -> Kernel:
    return lambda distance: g.Max(1 - distance, 0)


def cubic_kernel(g: OnnxBuilder, a: float) -> Kernel:
    def kernel(d: Value) -> Value:
        near = ((a + 2) * d - (a + 3)) * d * d + 1
        far = a * (((d - 5) * d + 8) * d - 4)
        return g.Where(g.LessOrEqual(d, 1), near, g.Where(g.Less(d, 2), far, 0))

    return kernel


def rows_at(g: OnnxBuilder, x: Value, axis: int, positions: Value) -> Value:
    last = g.cast(g.dim(x, axis) - 1, FLOAT)
    return g.Gather(x, g.cast(g.Min(g.Max(positions, 0), last), INT), axis=axis)


def interpolate(
    g: OnnxBuilder,
    x: Value,
    axis: int,
    points: Value,
    kernel: Kernel | None = None,
    reach: int = 1,
    shrink: float = 1.0,
    exclude_outside: bool = False,
) -> Value:
    """`x` sampled at `points`. The kernel reaches `reach` rows each way, and `shrink` below 1 widens it."""
    kernel = kernel or linear_kernel(g)
    radius = math.ceil(reach / shrink)
    base = g.Floor(points)
    taps = [base + offset for offset in range(1 - radius, radius + 1)]
    weights = [kernel(g.Abs(tap - points) * shrink) for tap in taps]
    if exclude_outside:
        weights = [g.Where(_is_inside(g, x, axis, tap), w, 0) for tap, w in zip(taps, weights, strict=True)]
    if exclude_outside or shrink < 1:
        total = sum(weights[1:], weights[0])
        weights = [weight / total for weight in weights]
    terms = [
        rows_at(g, x, axis, tap) * g.along(g.cast(w, x.dtype), axis, x.rank)
        for tap, w in zip(taps, weights, strict=True)
    ]
    return sum(terms[1:], terms[0])


def antialiased(
    g: OnnxBuilder, x: Value, axis: int, points: Value, kernel: Kernel, reach: int, shrink: Value, exclude_outside: bool
) -> Value:
    """As `interpolate`, where `shrink` is known only at run time. The number of taps is then the size of an axis."""
    radius = g.cast(g.Ceil(reach / shrink), INT)
    centres = g.along(points, 0, 2)
    taps = g.Floor(centres) + g.cast(g.Range(1 - radius, radius + 1, 1), FLOAT)
    weights = kernel(g.Abs(taps - centres) * shrink)
    if exclude_outside:
        weights = g.Where(_is_inside(g, x, axis, taps), weights, 0)
    weights = g.cast(weights / g.ReduceSum(weights, [1]), x.dtype)
    terms = rows_at(g, x, axis, taps) * g.unsqueeze(weights, range(2, x.rank + 1 - axis))
    return g.ReduceSum(terms, [axis + 1], keepdims=0)


def _is_inside(g: OnnxBuilder, x: Value, axis: int, positions: Value) -> Value:
    return g.And(g.GreaterOrEqual(positions, 0), g.Less(positions, g.cast(g.dim(x, axis), FLOAT)))
