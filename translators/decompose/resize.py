"""Resize, one axis at a time, as weighted sums of gathered rows. With fixed sizes the indices and weights fold."""

from typing import Literal

from registry import Array, Unsupported, decompose
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT, Size, Value, is_integer
from translators.recipes.resize import antialiased, cubic_kernel, interpolate, linear_kernel, rows_at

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


def _points(
    g: OnnxBuilder, mode: Coordinates, size: Value, count: Size, scale: Value, roi: tuple[Value, Value] | None
) -> Value:
    """Where in the input each output row lies."""
    steps = g.arange(count, FLOAT)
    length = g.cast(count, FLOAT)
    gaps = g.Max(length - 1, 1)
    is_single = g.Equal(length, 1)
    if mode == "align_corners":
        return steps * (size - 1) / gaps
    if roi is not None:
        start, end = roi
        middle = (start + end) / 2 * (size - 1)
        spaced = start * (size - 1) + steps * (end - start) * (size - 1) / gaps
        return g.Where(is_single, middle, spaced)
    if mode == "asymmetric":
        return steps / scale
    if mode == "tf_half_pixel_for_nn":
        return (steps + 0.5) / scale
    if mode == "half_pixel_symmetric":  # with one division, so that a whole position does not fall just short
        return (steps - (length - 1) / 2) / scale + (size - 1) / 2
    centres = (steps + 0.5) / scale - 0.5
    return g.Where(is_single, 0, centres) if mode == "pytorch_half_pixel" else centres


def _round(g: OnnxBuilder, points: Value, rounding: Rounding) -> Value:
    if rounding == "round_prefer_floor":
        return g.Ceil(points - 0.5)
    if rounding == "round_prefer_ceil":
        return g.Floor(points + 0.5)
    return g.Floor(points) if rounding == "floor" else g.Ceil(points)


def _is_size_of(count: Value, x: Value, axis: int) -> bool:
    return count.elements is not None and count.elements.item() == x.shape[axis]


def _targets(
    g: OnnxBuilder, x: Value, axes: list[int], scales: Value | None, sizes: Value | None, policy: str
) -> list[tuple[Size, Value]]:
    """The output's size and the scale, for each of `axes`."""
    lengths = [g.cast(g.dim(x, axis), FLOAT) for axis in axes]
    if sizes is None:
        factors = [g.Gather(scales, i) for i in range(len(axes))]
        return [(g.cast(length * factor, INT), factor) for length, factor in zip(lengths, factors, strict=True)]
    counts = [g.Gather(sizes, i) for i in range(len(axes))]
    factors = [
        g.value(1.0) if _is_size_of(count, x, axis) else g.cast(count, FLOAT) / length
        for axis, count, length in zip(axes, counts, lengths, strict=True)
    ]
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
        axis = axes[i]
        size = g.cast(g.dim(x, axis), FLOAT)
        bounds = (g.cast(g.Gather(roi, i), FLOAT), g.cast(g.Gather(roi, i + len(axes)), FLOAT)) if crops else None
        fixed_scale = _known(scale)
        is_whole_axis = bounds is None or (_known(bounds[0]) == 0 and _known(bounds[1]) == 1)
        if fixed_scale == 1 and is_whole_axis:
            continue
        points = _points(g, coordinate_transformation_mode, size, count, scale, bounds)
        if mode == "nearest":
            x = rows_at(g, x, axis, _round(g, points, nearest_mode))
        elif antialias and fixed_scale is None:
            x = antialiased(g, x, axis, points, kernel, reach, g.Min(scale, 1), bool(exclude_outside))
        else:
            shrink = min(fixed_scale, 1.0) if antialias and fixed_scale else 1.0
            x = interpolate(g, x, axis, points, kernel, reach, shrink, bool(exclude_outside))
        if crops:
            outside.append(g.along(g.Or(g.Less(points, 0), g.Greater(points, size - 1)), axis, x.rank))
    for mask in outside:
        x = g.Where(mask, extrapolation_value, x)
    return x


def _known(x: Value) -> float | None:
    constant: Array | None = x.const
    return None if constant is None else float(constant)
