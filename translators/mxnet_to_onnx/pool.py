from typing import Literal

import numpy as np

from registry import Invalid, mxnet_to_onnx
from translators.analysis.windows import Window
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dims import is_static
from translators.ir.graph import Value
from translators.mxnet_to_onnx.arguments import TUNING, Ints, require_rank
from translators.mxnet_to_onnx.conv import Layout, channels_first, window_of
from translators.mxnet_to_onnx.elementwise import cube_root
from translators.mxnet_to_onnx.numbers import as_real, as_type
from translators.recipes.conv import same_padding
from translators.recipes.pool import Padding, pool

Convention = Literal["valid", "full", "same"]


@mxnet_to_onnx("Pooling", ignore=TUNING)
def pooling(
    g: OnnxBuilder,
    x: Value,
    *,
    kernel: Ints = (),
    pool_type: Literal["max", "avg", "sum", "lp"] = "max",
    global_pool: bool = False,
    pooling_convention: Convention = "valid",
    stride: Ints = (),
    pad: Ints = (),
    p_value: int | None = None,
    count_include_pad: bool = True,
    layout: Layout = "NCHW",
) -> Value:
    if global_pool:
        require_rank(x, 3, 4, 5)
    else:
        require_rank(x, len(kernel) + 2)
    if pool_type == "lp" and p_value not in (1, 2, 3):
        raise Invalid(f"p_value={p_value} is not 1, 2 or 3")

    def reduced(x: Value, kind: Literal["MAX", "AVERAGE", "SUM"]) -> Value:
        if not global_pool:
            return _windows(g, x, window_of(kernel, stride, (), pad), kind, pooling_convention, count_include_pad)
        return g.ReduceSum(x, list(range(2, x.rank))) if kind == "SUM" else g.op(f"Global{kind.title()}Pool", x)

    def emit(x: Value) -> Value:
        if pool_type in ("max", "avg"):
            return reduced(x, "MAX" if pool_type == "max" else "AVERAGE")
        if pool_type == "sum" or p_value == 1:
            return reduced(x, "SUM")
        return g.Sqrt(reduced(x * x, "SUM")) if p_value == 2 else cube_root(g, reduced(x * x * x, "SUM"))

    return as_type(g, channels_first(g, layout, emit, as_real(g, x)), x.dtype)


def _may_have_empty_window(window: Window, rounds_up: bool) -> bool:
    """Whether the last window can lie wholly outside the input. MXNet keeps it, and ONNX's ceil_mode does not."""
    for padding, stride, size in zip(window.after, window.strides, window.kernel, strict=True):
        overhang = stride - 1 if rounds_up else 0
        if padding + overhang >= size:
            return True
    return False


def _windows(
    g: OnnxBuilder,
    x: Value,
    window: Window,
    kind: Literal["MAX", "AVERAGE", "SUM"],
    convention: Convention,
    count_pads: bool,
) -> Value:
    rounds_up = convention == "full"
    may_be_empty = _may_have_empty_window(window, rounds_up)
    if kind == "MAX" and rounds_up and not may_be_empty and not is_static(x.shape[2:]):
        return g.MaxPool(x, ceil_mode=1, **window.attributes)
    padding = Padding.of(g, x, window, rounds_up, keep_last=range(window.rank))
    if convention == "same":
        if window.rank != 1 or kind != "MAX" or any(window.pads):
            raise Invalid("pooling_convention='same' is for max pooling along one axis, without padding")
        padding.overhang = [before + after for before, after in zip(*same_padding(g, x, window), strict=True)]
    y = pool(g, x, window, padding, kind, count_pads)
    if kind == "MAX" and may_be_empty and any(padding.ends):
        return g.Max(y, float(np.finfo(x.dtype).min))
    if kind == "AVERAGE" and may_be_empty and any(padding.ends):  # an empty window's sum has no terms to divide
        ones = g.full([1, 1, *g.dims(x)[2:]], 1, x.dtype)
        return g.Where(g.Greater(pool(g, ones, window, padding, "SUM"), 0), y, 0)
    return y


@mxnet_to_onnx("_contrib_AdaptiveAvgPooling2D", ignore={"kernel": "MXNet 2 fills it in from the sizes"})
def adaptive_avg_pooling(g: OnnxBuilder, x: Value, *, output_size: Ints = ()) -> Value:
    require_rank(x, 4)
    counts = [output_size[0], output_size[-1]] if len(output_size) in (1, 2) else [1, 1]
    if counts == [1, 1]:
        return g.GlobalAveragePool(x)
    if is_static(x.shape[2:]) and not any(x.size(axis) % count for axis, count in enumerate(counts, 2)):
        kernel = [x.size(axis) // count for axis, count in enumerate(counts, 2)]
        return g.AveragePool(x, kernel_shape=kernel, strides=kernel)

    def averages(axis: int) -> Value:
        """A row of weights for each bin. Bins overlap where the sizes do not divide."""
        size, count = g.dim(x, axis), counts[axis - 2]
        bins, places = g.Unsqueeze(g.arange(count), [1]), g.arange(size)
        start = bins * size // count
        end = ((bins + 1) * size + (count - 1)) // count
        is_inside = g.And(g.GreaterOrEqual(places, start), g.Less(places, end))
        return g.cast(is_inside, x.dtype) / g.cast(end - start, x.dtype)

    return g.MatMul(averages(2), g.MatMul(x, g.Transpose(averages(3))))
