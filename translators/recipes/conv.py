"""Convolutions with explicit padding and cropping."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from registry import Array
from translators.analysis.windows import Window
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dims import is_static
from translators.ir.graph import Size, Value


def _half(amount: Size, rounds_up: bool) -> Size:
    return (amount + 1) // 2 if rounds_up else amount // 2


def same_padding(g: OnnxBuilder, x: Value, window: Window) -> tuple[list[Size], list[Size]]:
    """The amounts before and after each spatial axis that SAME padding stands for."""
    before: list[Size] = []
    after: list[Size] = []
    for axis, (span, stride) in enumerate(zip(window.spans, window.strides, strict=True)):
        size = 1 if stride == 1 else g.dim(x, 2 + axis)  # with a stride of 1, every size gives the same total
        total = g.maximum((size - 1) // stride * stride + span - size, 0)
        before.append(_half(total, rounds_up=window.auto_pad == "SAME_LOWER"))
        after.append(total - before[-1])
    return before, after


def pad_spatially(
    g: OnnxBuilder, x: Value, before: Sequence[Size], after: Sequence[Size], fill: float | None = None
) -> Value:
    pairs = zip(before, after, strict=True)
    return g.pad(x, dict(enumerate(pairs, start=2)), fill)


def explicitly_padded(g: OnnxBuilder, x: Value, window: Window) -> tuple[Value, Window]:
    """The same convolution without SAME padding, which runtimes get wrong or refuse for some strides and dilations."""
    if not window.same:
        return x, window
    before, after = same_padding(g, x, window)
    if is_static(before + after):
        return x, replace(window, before=before, after=after, auto_pad="NOTSET")  # type: ignore[arg-type]
    return pad_spatially(g, x, before, after), replace(window, auto_pad="NOTSET")


def add_bias(g: OnnxBuilder, y: Value, bias: Value | Array | None) -> Value:
    return y if bias is None else y + g.along(g.value(bias), 1, y.rank)


def patches(g: OnnxBuilder, x: Value, window: Window) -> list[Value]:
    """For each position in the kernel, the elements of the padded `x` that it meets, shaped like the output."""
    axes = list(range(2, x.rank))
    result = []
    for position in np.ndindex(*window.kernel):
        starts = [index * dilation for index, dilation in zip(position, window.dilations, strict=True)]
        margins = [span - 1 - start for start, span in zip(starts, window.spans, strict=True)]
        ends = [-margin if margin else 2**31 for margin in margins]
        result.append(g.Slice(x, starts, ends, axes, window.strides))
    return result


def transposed_crop(
    g: OnnxBuilder, x: Value, window: Window, output_padding: list[int] | None, output_shape: list[int] | None
) -> tuple[list[Size], list[Size]]:
    """How much ONNX's ConvTranspose cuts from each end of its full output. A negative amount adds zeros."""
    before: list[Size] = list(window.before)
    after: list[Size] = list(window.after)
    for axis, (span, stride) in enumerate(zip(window.spans, window.strides, strict=True)):
        extra = output_padding[axis] if output_padding else 0
        if output_shape or window.same:
            if output_shape:
                excess = (g.dim(x, 2 + axis) - 1) * stride - output_shape[axis - window.rank] + span + extra
            else:
                excess = span - stride + extra
            before[axis] = _half(g.maximum(excess, 0), rounds_up=window.auto_pad != "SAME_UPPER")
            after[axis] = excess - before[axis]
        after[axis] -= extra
    return before, after


def cropped_conv_transpose(
    g: OnnxBuilder,
    x: Value,
    w: Value,
    bias: Value | Array | None,
    window: Window,
    group: int,
    before: list[Size],
    after: list[Size],
) -> Value:
    """A ConvTranspose whose crop is any amount, known or not."""
    if all(isinstance(amount, int) and amount >= 0 for amount in before + after):
        return g.ConvTranspose(x, w, bias, group=group, **replace(window, before=before, after=after).attributes)  # type: ignore[arg-type]
    full = g.ConvTranspose(x, w, group=group, **Window.of(window.kernel, window.strides, window.dilations).attributes)
    return add_bias(g, pad_spatially(g, full, [-amount for amount in before], [-amount for amount in after]), bias)


def convolve(g: OnnxBuilder, x: Value, w: Value, bias: Value | Array | None, window: Window, groups: int) -> Value:
    x, window = explicitly_padded(g, x, window)
    return g.Conv(x, w, bias, group=groups, **window.attributes)


def deconvolve(
    g: OnnxBuilder, x: Value, w: Value, bias: Value | Array | None, window: Window, groups: int, output_shape: list[int]
) -> Value:
    """Core ML's transposed convolution. `output_shape` is empty where the layer states none."""
    before: list[Size] = list(window.before)
    after: list[Size] = list(window.after)
    for axis, (span, stride) in enumerate(zip(window.spans, window.strides, strict=True)):
        if not (output_shape or window.same):
            continue
        excess = (g.dim(x, 2 + axis) - 1) * stride + span - output_shape[axis] if output_shape else span - stride
        # Apple's converters write explicit padding beside the output shape, and it says where the output starts.
        if not any(window.pads):
            before[axis] = _half(g.maximum(excess, 0), rounds_up=window.auto_pad == "SAME_LOWER")
        after[axis] = excess - before[axis]
    return cropped_conv_transpose(g, x, w, bias, replace(window, auto_pad="NOTSET"), groups, before, after)
