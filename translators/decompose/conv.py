from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from registry import Array, Unsupported, decompose
from translators.builders.onnx import OnnxBuilder
from translators.dims import is_static
from translators.graph import Size, Value
from translators.windows import AutoPad, Window


def same_padding(g: OnnxBuilder, x: Value, window: Window) -> tuple[list[Size], list[Size]]:
    """The amounts before and after each spatial axis that SAME padding stands for."""
    before: list[Size] = []
    after: list[Size] = []
    for axis, (span, stride) in enumerate(zip(window.spans, window.strides, strict=True)):
        size = 1 if stride == 1 else g.dim(x, 2 + axis)
        total = g.maximum((size - 1) // stride * stride + span - size, 0)
        before.append((total + int(window.auto_pad == "SAME_LOWER")) // 2)
        after.append(total - before[-1])
    return before, after


def pad_spatially(
    g: OnnxBuilder, x: Value, before: Sequence[Size], after: Sequence[Size], fill: float | None = None
) -> Value:
    return g.pad(x, dict(enumerate(zip(before, after, strict=True), 2)), fill)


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
        ends = [start + 1 - span or 2**31 for start, span in zip(starts, window.spans, strict=True)]
        result.append(g.Slice(x, starts, ends, axes, window.strides))
    return result


def _dilated(w: Array, window: Window) -> Array:
    spread = np.zeros((*w.shape[:2], *window.spans), w.dtype)
    spread[tuple(slice(None, None, step) for step in (1, 1, *window.dilations))] = w
    return spread


@decompose("Conv")
def conv(
    g: OnnxBuilder,
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    auto_pad: AutoPad,
    group: int,
    dilations: list[int] | None = None,
    kernel_shape: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value | None:
    window = Window.of(kernel_shape or [w.size(axis) for axis in range(2, w.rank)], strides, dilations, pads, auto_pad)
    if bias is not None and (bias.const is None or w.const is None):
        return add_bias(g, g.Conv(x, w, group=group, **window.attributes), bias)
    if window.same:
        x, window = explicitly_padded(g, x, window)
        return g.Conv(x, w, bias, group=group, **window.attributes)
    if w.const is not None:
        return None
    # Weights computed at run time: a matrix product with every patch of the input.
    columns = patches(g, pad_spatially(g, x, window.before, window.after), window)
    batch, _, *spatial = g.dims(columns[0])
    matrix = g.Reshape(g.stack([g.Reshape(c, [0, 0, -1]) for c in columns], 2), [batch, group, -1, g.count(spatial)])
    y = g.MatMul(g.Reshape(w, [group, w.size(0) // group, -1]), matrix)
    return g.Reshape(y, [batch, w.size(0), *spatial])


def transposed_crop(
    g: OnnxBuilder, x: Value, window: Window, output_padding: list[int] | None, output_shape: list[int] | None
) -> tuple[list[Size], list[Size]]:
    """How much ONNX's ConvTranspose cuts from each end of its full output. A negative amount adds zeros."""
    before: list[Size] = list(window.before)
    after: list[Size] = list(window.after)
    for axis, (span, stride) in enumerate(zip(window.spans, window.strides, strict=True)):
        extra = output_padding[axis] if output_padding else 0
        if output_shape or window.same:
            shortfall = (
                (g.dim(x, 2 + axis) - 1) * stride - output_shape[axis - window.rank] if output_shape else -stride
            )
            excess = shortfall + span + extra
            before[axis] = (g.maximum(excess, 0) + int(window.auto_pad != "SAME_UPPER")) // 2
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


@decompose("ConvTranspose")
def conv_transpose(
    g: OnnxBuilder,
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    auto_pad: AutoPad,
    group: int,
    dilations: list[int] | None = None,
    kernel_shape: list[int] | None = None,
    output_padding: list[int] | None = None,
    output_shape: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value | None:
    window = Window.of(kernel_shape or w.static_shape[2:], strides, dilations, pads, auto_pad)
    before, after = transposed_crop(g, x, window, output_padding, output_shape)
    plain = Window.of(window.kernel, window.strides, window.dilations)
    if w.const is None:
        full = _as_convolution(g, x, w, plain, group)
        return add_bias(g, pad_spatially(g, full, [-amount for amount in before], [-amount for amount in after]), bias)
    if max(window.dilations) > 1:
        spread = g.constant(_dilated(w.const, window))
        return cropped_conv_transpose(g, x, spread, bias, Window.of(window.spans, window.strides), group, before, after)
    if bias is not None and bias.const is None:
        return add_bias(g, cropped_conv_transpose(g, x, w, None, plain, group, before, after), bias)
    if window.same or output_shape or any(output_padding or ()):
        return cropped_conv_transpose(g, x, w, bias, plain, group, before, after)
    return None


def _as_convolution(g: OnnxBuilder, x: Value, w: Value, window: Window, group: int) -> Value:
    """The full output, as a convolution of the input spread out with zeros, with the kernel turned round."""
    if window.rank > 3:
        raise Unsupported(f"it has {window.rank} spatial axes")
    for axis, stride in enumerate(window.strides, 2):
        w = g.flip(w, axis)
        if stride > 1:
            size = g.dim(x, axis)
            steps = g.arange((size - 1) * stride + 1)
            source = g.Where(g.Equal(g.Mod(steps, stride), 0), steps // stride, size)
            x = g.Gather(g.pad(x, {axis: (0, 1)}), source, axis=axis)
    inputs, outputs, *kernel = w.static_shape
    swapped = g.Transpose(g.Reshape(w, [group, inputs // group, outputs, -1]), perm=[0, 2, 1, 3])
    margins = [span - 1 for span in window.spans]
    return g.Conv(
        x, g.Reshape(swapped, [group * outputs, -1, *kernel]), group=group, dilations=window.dilations, pads=margins * 2
    )
