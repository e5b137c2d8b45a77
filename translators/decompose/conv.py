import numpy as np

from registry import Array, Unsupported, decompose
from translators.analysis.windows import AutoPad, Window
from translators.builders.onnx.builder import END, OnnxBuilder
from translators.ir.graph import Value
from translators.recipes.conv import (
    add_bias,
    cropped_conv_transpose,
    explicitly_padded,
    pad_spatially,
    patches,
    transposed_crop,
)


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
    if w.const is not None and window.rank <= 3:
        return None
    # Weights computed at run time, or more axes than any target has: a matrix product with every patch of the input.
    columns = patches(g, pad_spatially(g, x, window.before, window.after), window)
    batch, _, *spatial = g.dims(columns[0])
    stacked = g.stack([g.Reshape(column, [0, 0, -1]) for column in columns], 2)
    matrix = g.Reshape(stacked, [batch, group, -1, g.count(spatial)])
    y = g.MatMul(g.Reshape(w, [group, w.size(0) // group, -1]), matrix)
    return g.Reshape(y, [batch, w.size(0), *spatial])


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
    if window.before == window.after:
        return None
    y = g.ConvTranspose(x, w, bias, group=group, **plain.attributes)
    ends = [-amount if amount else END for amount in window.after]
    return g.Slice(y, window.before, ends, list(range(2, x.rank)))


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
    weights = g.Reshape(swapped, [group * outputs, -1, *kernel])
    return g.Conv(x, weights, group=group, dilations=window.dilations, pads=margins + margins)
