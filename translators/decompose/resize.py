"""Resize, one axis at a time, as weighted sums of gathered rows. With fixed sizes the indices and weights fold."""

import math
from collections.abc import Callable
from typing import Literal

from registry import Array, Unsupported, decompose
from translators.builders.onnx import OnnxBuilder
from translators.graph import FLOAT, INT, Size, Value, is_integer

Coordinates = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
    "tf_half_pixel_for_nn",
]
Rounding = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
Kernel = Callable[[Value], Value]


def linear_kernel(g: OnnxBuilder) -> Kernel:
    return lambda distance: g.Max(1 - distance, 0)


def cubic_kernel(g: OnnxBuilder, a: float) -> Kernel:
    def kernel(d: Value) -> Value:
        near, far = ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4)
        return g.Where(g.LessOrEqual(d, 1), near, g.Where(g.Less(d, 2), far, 0))

    return kernel


def _rows(g: OnnxBuilder, x: Value, axis: int, positions: Value) -> Value:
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
    kernel, radius, base = kernel or linear_kernel(g), math.ceil(reach / shrink), g.Floor(points)
    taps = [base + offset for offset in range(1 - radius, radius + 1)]
    weights = [kernel(g.Abs(tap - points) * shrink) for tap in taps]
    if exclude_outside:
        size = g.cast(g.dim(x, axis), FLOAT)
        inside = (g.And(g.GreaterOrEqual(tap, 0), g.Less(tap, size)) for tap in taps)
        weights = [g.Where(keep, weight, 0) for keep, weight in zip(inside, weights, strict=True)]
    if exclude_outside or shrink < 1:
        total = sum(weights[1:], weights[0])
        weights = [weight / total for weight in weights]
    terms = [
        _rows(g, x, axis, tap) * g.along(g.cast(w, x.dtype), axis, x.rank) for tap, w in zip(taps, weights, strict=True)
    ]
    return sum(terms[1:], terms[0])


def _points(
    g: OnnxBuilder, mode: Coordinates, size: Value, count: Size, scale: Value, roi: tuple[Value, Value] | None
) -> Value:
    """Where in the input each output row lies."""
    steps, length = g.arange(count, FLOAT), g.cast(count, FLOAT)
    gaps, is_single = g.Max(length - 1, 1), g.Equal(length, 1)
    if mode == "align_corners":
        return steps * (size - 1) / gaps
    if roi is not None:
        start, end = roi
        return g.Where(
            is_single, (start + end) / 2 * (size - 1), start * (size - 1) + steps * (end - start) * (size - 1) / gaps
        )
    if mode in ("asymmetric", "tf_half_pixel_for_nn"):
        return (steps if mode == "asymmetric" else steps + 0.5) / scale
    if mode == "half_pixel_symmetric":  # with one division, so that a whole position does not fall just short
        return (steps - (length - 1) / 2) / scale + (size - 1) / 2
    centres = (steps + 0.5) / scale - 0.5
    return g.Where(is_single, 0, centres) if mode == "pytorch_half_pixel" else centres


def _round(g: OnnxBuilder, points: Value, rounding: Rounding) -> Value:
    if rounding.startswith("round"):
        return g.Ceil(points - 0.5) if rounding == "round_prefer_floor" else g.Floor(points + 0.5)
    return g.op(rounding.title(), points)


def _targets(
    g: OnnxBuilder, x: Value, axes: list[int], scales: Value | None, sizes: Value | None, policy: str
) -> list[tuple[Size, Value]]:
    """The output's size and the scale, for each of `axes`."""
    lengths = [g.cast(g.dim(x, axis), FLOAT) for axis in axes]
    if sizes is None:
        factors = [g.Gather(scales, i) for i in range(len(axes))]
        return [(g.cast(length * factor, INT), factor) for length, factor in zip(lengths, factors, strict=True)]
    counts = [g.Gather(sizes, i) for i in range(len(axes))]
    factors = [g.cast(count, FLOAT) / length for count, length in zip(counts, lengths, strict=True)]
    if policy == "stretch":
        return list(zip(counts, factors, strict=True))
    factor = g.op("Min" if policy == "not_larger" else "Max", *factors)
    return [(g.cast(length * factor + 0.5, INT), factor) for length in lengths]


@decompose("Resize")
def resize(
    g: OnnxBuilder,
    x: Value,
    roi: Value | None = None,
    scales: Value | None = None,
    sizes: Value | None = None,
    *,
    antialias: int,
    axes: list[int] | None = None,
    coordinate_transformation_mode: Coordinates,
    cubic_coeff_a: float,
    exclude_outside: int,
    extrapolation_value: float,
    keep_aspect_ratio_policy: Literal["stretch", "not_larger", "not_smaller"],
    mode: Literal["nearest", "linear", "cubic"],
    nearest_mode: Rounding,
) -> Value:
    if mode != "nearest" and is_integer(x.dtype):
        raise Unsupported(
            f"mode={mode!r} on {x.dtype} has no defined rounding", "cast the tensor to float before resizing"
        )
    axes = [x.axis(axis) for axis in axes or range(x.rank)]
    crops = coordinate_transformation_mode == "tf_crop_and_resize"
    kernel, reach = (cubic_kernel(g, cubic_coeff_a), 2) if mode == "cubic" else (linear_kernel(g), 1)
    outside = []
    for i, (count, scale) in enumerate(_targets(g, x, axes, scales, sizes, keep_aspect_ratio_policy)):
        axis, size = axes[i], g.cast(g.dim(x, axes[i]), FLOAT)
        bounds = (g.cast(g.Gather(roi, i), FLOAT), g.cast(g.Gather(roi, i + len(axes)), FLOAT)) if crops else None
        if _known(scale) == 1 and (bounds is None or (_known(bounds[0]), _known(bounds[1])) == (0, 1)):
            continue
        points = _points(g, coordinate_transformation_mode, size, count, scale, bounds)
        if mode == "nearest":
            x = _rows(g, x, axis, _round(g, points, nearest_mode))
        else:
            x = interpolate(
                g, x, axis, points, kernel, reach, _shrink(scale) if antialias else 1.0, bool(exclude_outside)
            )
        if crops:
            outside.append(g.along(g.Or(g.Less(points, 0), g.Greater(points, size - 1)), axis, x.rank))
    for mask in outside:
        x = g.Where(mask, extrapolation_value, x)
    return x


def _known(x: Value) -> float | None:
    constant: Array | None = x.const
    return None if constant is None else float(constant)


def _shrink(scale: Value) -> float:
    if (known := _known(scale)) is None:
        raise Unsupported("antialias=1 needs a fixed scale", "pin the input sizes with --input-shape")
    return min(known, 1.0)
