import math
from collections.abc import Callable
from typing import Literal

from registry import Invalid, mxnet_to_onnx
from translators.analysis.windows import Window
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dims import is_static
from translators.ir.graph import Size, Value
from translators.mxnet_to_onnx.arguments import (
    MOST_UNROLLED,
    TUNING,
    Ints,
    bounded,
    optional_input,
    require_rank,
    require_size,
)
from translators.mxnet_to_onnx.numbers import as_weight
from translators.recipes.conv import add_bias, pad_spatially, patches

Layout = Literal["NCW", "NCHW", "NCDHW", "NWC", "NHWC", "NDHWC"]


def _unless_all(given: Ints, default: int) -> list[int]:
    return [] if set(given) == {default} else list(given)


def window_of(kernel: Ints, stride: Ints, dilate: Ints, pad: Ints) -> Window:
    if not kernel:
        raise Invalid("attribute 'kernel' is empty")
    # Old files list two strides, dilations and pads by default, whatever the kernel's rank.
    return Window.of(kernel, _unless_all(stride, 1), _unless_all(dilate, 1), _unless_all(pad, 0) * 2)


def channels_first(g: OnnxBuilder, layout: str, function: Callable[..., Value], *xs: Value) -> Value:
    if not layout.endswith("C"):
        return function(*xs)
    return g.move_axis(function(*(g.move_axis(x, -1, 1) for x in xs)), 1, -1)


def bias_of(g: OnnxBuilder, x: Value, bias: Value | None, no_bias: bool, count: int) -> Value | None:
    if (bias := optional_input(bias, not no_bias, "bias")) is None:
        return None
    bias = g.squeeze(bias, range(1, bias.rank))  # sparse biases are columns
    require_size(bias, 0, count, "its number of outputs")
    return as_weight(g, bias, x)


@mxnet_to_onnx("Convolution", ignore=TUNING)
def convolution(
    g: OnnxBuilder,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    *,
    kernel: Ints,
    num_filter: int,
    stride: Ints = (),
    dilate: Ints = (),
    pad: Ints = (),
    num_group: int = 1,
    no_bias: bool = False,
    layout: Layout = "NCHW",
) -> Value:
    window, bias = window_of(kernel, stride, dilate, pad), bias_of(g, x, bias, no_bias, num_filter)
    require_rank(x, window.rank + 2)
    require_size(weight, 0, num_filter, "num_filter")
    return channels_first(
        g, layout, lambda x, w: g.Conv(x, w, bias, group=num_group, **window.attributes), x, as_weight(g, weight, x)
    )


def _margins_to_cut(
    g: OnnxBuilder, x: Value, window: Window, adj: Ints, target_shape: Ints
) -> tuple[list[Size], list[Size]]:
    """How much a Deconvolution takes off each end of its whole output. A negative amount is added."""
    if not any(target_shape):
        extras = adj if any(adj) else [0] * window.rank
        return list(window.before), [amount - extra for amount, extra in zip(window.after, extras, strict=True)]
    axes = zip(g.dims(x)[2:], window.strides, window.spans, target_shape, strict=True)
    surplus = [(size - 1) * step + span - target for size, step, span, target in axes]
    if any(isinstance(amount, int) and amount < 0 for amount in surplus):
        raise Invalid(f"target_shape={list(target_shape)} is larger than its whole output")
    return [(amount + 1) // 2 for amount in surplus], [amount // 2 for amount in surplus]


def _fits_attributes(before: list[Size], after: list[Size], window: Window) -> bool:
    """ONNX takes only fixed amounts, and adds less than a stride."""
    pairs = zip(after, window.strides, strict=True)
    return is_static(before) and all(isinstance(amount, int) and -amount < stride for amount, stride in pairs)


@mxnet_to_onnx("Deconvolution", ignore=TUNING)
def deconvolution(
    g: OnnxBuilder,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    *,
    kernel: Ints,
    num_filter: int,
    stride: Ints = (),
    dilate: Ints = (),
    pad: Ints = (),
    adj: Ints = (),
    target_shape: Ints = (),
    num_group: int = 1,
    no_bias: bool = True,
    layout: Layout = "NCHW",
) -> Value:
    window, bias = window_of(kernel, stride, dilate, pad), bias_of(g, x, bias, no_bias, num_filter)
    require_rank(x, window.rank + 2)

    if num_group < 1 or any(any(sizes) and len(sizes) != window.rank for sizes in (adj, target_shape)):
        raise Invalid("num_group must be positive, and adj and target_shape as long as the kernel")

    def emit(x: Value, w: Value) -> Value:
        require_size(w, 1, num_filter // num_group, "num_filter")
        before, after = _margins_to_cut(g, x, window, adj, target_shape)
        if _fits_attributes(before, after, window):
            pads = before + [g.maximum(amount, 0) for amount in after]
            added = [g.maximum(-amount, 0) for amount in after]
            attributes = {**window.attributes, "pads": pads, "output_padding": added if any(added) else None}
            return g.ConvTranspose(x, w, bias, group=num_group, **attributes)
        whole = g.ConvTranspose(x, w, group=num_group, **{**window.attributes, "pads": None})
        return add_bias(g, pad_spatially(g, whole, [-b for b in before], [-a for a in after]), bias)

    return channels_first(g, layout, emit, x, as_weight(g, weight, x))


@mxnet_to_onnx("im2col")
def im2col(g: OnnxBuilder, x: Value, *, kernel: Ints, stride: Ints = (), dilate: Ints = (), pad: Ints = ()) -> Value:
    window = window_of(kernel, stride, dilate, pad)
    require_rank(x, window.rank + 2)
    bounded(math.prod(kernel), "slices", MOST_UNROLLED)
    columns = g.stack(patches(g, pad_spatially(g, x, window.before, window.after), window), 2)
    return g.Reshape(columns, [g.dim(x, 0), g.dim(x, 1) * math.prod(kernel), -1])


@mxnet_to_onnx("col2im")
def col2im(
    g: OnnxBuilder, x: Value, *, output_size: Ints, kernel: Ints, stride: Ints = (), dilate: Ints = (), pad: Ints = ()
) -> Value:
    window = window_of(kernel, stride, dilate, pad)
    return g.Col2Im(x, output_size, kernel, strides=window.strides, dilations=window.dilations, pads=window.pads)


@mxnet_to_onnx("Correlation")
def correlation(
    g: OnnxBuilder,
    first: Value,
    second: Value,
    *,
    kernel_size: int = 1,
    max_displacement: int = 1,
    stride1: int = 1,
    stride2: int = 1,
    pad_size: int = 0,
    is_multiply: bool = True,
) -> Value:
    require_rank(first, 4)
    if kernel_size % 2 == 0:
        raise Invalid(f"kernel_size={kernel_size} is not odd")
    first, second = (pad_spatially(g, x, [pad_size] * 2, [pad_size] * 2) for x in (first, second))

    def shifted(x: Value, *shifts: int) -> Value:
        ends = [2**31 if shift == max_displacement else shift - max_displacement for shift in shifts]
        return g.Slice(x, [max_displacement + shift for shift in shifts], ends, [2, 3])

    centre = shifted(first, 0, 0)
    reach = max_displacement // stride2 * stride2
    steps = range(-reach, reach + 1, stride2)
    bounded(len(steps) ** 2, "displacements", MOST_UNROLLED)
    others = (shifted(second, down, across) for down in steps for across in steps)
    maps = [g.ReduceMean(centre * other if is_multiply else g.Abs(centre - other), [1]) for other in others]
    return g.AveragePool(g.Concat(*maps, axis=1), kernel_shape=[kernel_size] * 2, strides=[stride1] * 2)
