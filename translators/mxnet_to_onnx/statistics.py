"""Percentiles, and counts of values."""

from typing import Literal

import numpy as np

from registry import Invalid, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import DOUBLE, FLOAT, INT, Size, Value
from translators.mxnet_to_onnx.arguments import (
    Floats,
    Ints,
    optional_input,
    require_count,
)
from translators.mxnet_to_onnx.elementwise import round_away
from translators.mxnet_to_onnx.numbers import as_real, as_type, flat
from translators.mxnet_to_onnx.sort import sort


@mxnet_to_onnx("_npi_percentile")
def percentile(
    g: OnnxBuilder,
    x: Value,
    q: Value | None = None,
    *,
    axis: Ints | None = None,
    interpolation: Literal["linear", "lower", "higher", "midpoint", "nearest"] = "linear",
    keepdims: bool = False,
    q_scalar: float | None = None,
) -> Value:
    percents = as_type(g, optional_input(q, q_scalar is None, "q") or g.value(q_scalar), DOUBLE)
    axes = sorted(map(x.axis, range(x.rank) if axis is None else axis))
    others = [i for i in range(x.rank) if i not in axes]
    ranked = sort(g, g.Flatten(g.Transpose(as_real(g, x), perm=axes + others), axis=len(axes)), axis=0)
    place = g.cast(flat(g, percents) * g.cast(g.dim(ranked, 0) - 1, DOUBLE) / 100, FLOAT)
    below, above = g.Floor(place), g.Ceil(place)
    if interpolation in ("linear", "midpoint"):
        share = place - below if interpolation == "linear" else (above - below) / 2
        share = as_type(g, g.Unsqueeze(share, [1]), ranked.dtype)
        y = g.Gather(ranked, g.cast(below, INT)) * (1 - share) + g.Gather(ranked, g.cast(above, INT)) * share
    elif interpolation == "nearest":
        y = g.Gather(ranked, g.cast(round_away(g, place), INT))
    else:
        y = g.Gather(ranked, g.cast(below if interpolation == "lower" else above, INT))
    sizes = [1 if i in axes else g.dim(x, i) for i in range(x.rank) if keepdims or i in others]
    return g.Reshape(y, [*g.dims(percents), *sizes])


def _tally(g: OnnxBuilder, bins: Value, weights: Value, count: Size) -> Value:
    return g.ScatterElements(g.full([count], 0, weights.dtype), bins, weights, reduction="add")


@mxnet_to_onnx("_npi_bincount")
def bincount(
    g: OnnxBuilder, x: Value, weights: Value | None = None, *, minlength: int = 0, has_weights: bool = False
) -> Value:
    bins, weights = as_type(g, x, INT), optional_input(weights, has_weights, "weights")
    return _tally(g, bins, weights or g.full(g.dims(x), 1, INT), g.Max(g.ReduceMax(bins, keepdims=0) + 1, minlength))


@mxnet_to_onnx("_histogram")
def histogram(
    g: OnnxBuilder, x: Value, edges: Value | None = None, *, bin_cnt: int | None = None, range: Floats | None = None
) -> list[Value]:
    """The last bin includes its upper edge."""
    if bin_cnt is not None and range is not None:
        require_count(2, range=range)
        low, high = range if range[0] != range[1] else (range[0] - 0.5, range[1] + 0.5)
        steps = g.arange(bin_cnt + 1, DOUBLE)
        edges = as_type(g, (steps * high + (bin_cnt - steps) * low) / bin_cnt, x.dtype)
    if edges is None:
        raise Invalid("it has neither the edges of its bins nor their number and range")
    values, count = flat(g, x), g.dim(edges, 0) - 1
    passed = g.ReduceSum(g.cast(g.GreaterOrEqual(g.Unsqueeze(values, [1]), edges), INT), [1], keepdims=0)
    is_inside = g.And(g.Greater(passed, 0), g.LessOrEqual(values, g.Gather(edges, count)))
    return [_tally(g, g.Max(g.Min(passed, count) - 1, 0), g.cast(is_inside, INT), count), edges]


@mxnet_to_onnx("_npi_unique")
def unique(
    g: OnnxBuilder,
    x: Value,
    *,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
) -> list[Value]:
    data = g.cast(x, INT) if np.issubdtype(x.dtype, np.integer) else as_real(g, x)
    values, *others = g.multi("Unique", 4, data, axis=axis)
    wanted = (return_index, return_inverse, return_counts)
    return [as_type(g, values, x.dtype), *(y for y, is_wanted in zip(others, wanted, strict=True) if is_wanted)]
