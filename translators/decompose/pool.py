import math
from collections.abc import Container
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal

from registry import decompose
from translators.builders.onnx import OnnxBuilder
from translators.decompose.conv import pad_spatially, patches, same_padding
from translators.graph import FLOAT, Size, Value
from translators.windows import AutoPad, Window


@dataclass
class Padding:
    """For each spatial axis, the padding and how far the last window reaches past it."""

    before: list[Size]
    after: list[Size]
    overhang: list[Size]

    @staticmethod
    def of(
        g: OnnxBuilder, x: Value, window: Window, ceil_mode: bool = False, keep_last: Container[int] = ()
    ) -> "Padding":
        """The axes in `keep_last` keep a last window that starts past the input, which ONNX drops."""
        if window.same:
            return Padding(*same_padding(g, x, window), [0] * window.rank)
        padding = Padding(list(window.before), list(window.after), [0] * window.rank)
        for axis, (span, stride) in enumerate(zip(window.spans, window.strides, strict=True)):
            if ceil_mode and window.auto_pad == "NOTSET" and stride > 1:
                filled = g.dim(x, 2 + axis) + window.before[axis]
                last_start = (filled + window.after[axis] - span + stride - 1) // stride * stride
                if axis not in keep_last:
                    last_start = g.minimum(last_start, (filled - 1) // stride * stride)
                padding.overhang[axis] = g.maximum(last_start + span - filled - window.after[axis], 0)
        return padding

    @property
    def ends(self) -> list[Size]:
        return [after + overhang for after, overhang in zip(self.after, self.overhang, strict=True)]


def pool(
    g: OnnxBuilder,
    x: Value,
    window: Window,
    padding: Padding,
    kind: Literal["MAX", "AVERAGE", "SUM"],
    count_pads: bool = False,
) -> Value:
    """Pooling in the forms on which all runtimes agree: no dilation, no `ceil_mode`, and padding within the kernel."""
    before, ends, plain = padding.before, padding.ends, Window.of(window.kernel, window.strides, window.dilations)
    pairs = zip(before + ends, window.kernel * 2, strict=True)
    is_dilated = max(window.dilations) > 1
    if not is_dilated and all(isinstance(amount, int) and amount < size for amount, size in pairs):
        attributes = replace(plain, before=before, after=ends).attributes  # type: ignore[arg-type]
        if kind == "MAX":
            return g.MaxPool(x, **attributes)
        if kind == "SUM":
            return g.AveragePool(x, count_include_pad=1, **attributes) * math.prod(window.kernel)
        if not (count_pads and any(padding.overhang)):
            return g.AveragePool(x, count_include_pad=int(count_pads), **attributes)
    if kind == "AVERAGE" and count_pads and is_dilated:
        # ONNX's tests count a dilated window's overhang. PyTorch and Core ML, which cannot dilate, never count it.
        return pool(g, x, window, padding, "SUM") / math.prod(window.kernel)
    if kind == "AVERAGE":
        counted = g.full([1, 1, *g.dims(x)[2:]], 1, x.dtype)
        divisor = pad_spatially(
            g, pad_spatially(g, counted, before, padding.after, int(count_pads)), [0] * window.rank, padding.overhang
        )
        return pool(g, x, window, padding, "SUM") / pool(g, divisor, plain, Padding.of(g, divisor, plain), "SUM")
    padded = pad_spatially(g, x, before, ends, -math.inf if kind == "MAX" else 0)
    if is_dilated:
        return reduce(g.Max if kind == "MAX" else g.Add, patches(g, padded, plain))
    return pool(g, padded, plain, Padding.of(g, padded, plain), kind)


def _is_plain(window: Window, ceil_mode: int) -> bool:
    fits = all(amount < size for amount, size in zip(window.pads, window.kernel * 2, strict=True))
    return fits and not (ceil_mode or window.same or max(window.dilations) > 1)


@decompose("AveragePool")
def average_pool(
    g: OnnxBuilder,
    x: Value,
    *,
    auto_pad: AutoPad,
    ceil_mode: int,
    count_include_pad: int,
    kernel_shape: list[int],
    dilations: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value | None:
    window = Window.of(kernel_shape, strides, dilations, pads, auto_pad)
    if _is_plain(window, ceil_mode):
        return None
    return pool(g, x, window, Padding.of(g, x, window, bool(ceil_mode)), "AVERAGE", bool(count_include_pad))


@decompose("MaxPool")
def max_pool(
    g: OnnxBuilder,
    x: Value,
    *,
    auto_pad: AutoPad,
    ceil_mode: int,
    storage_order: int,
    kernel_shape: list[int],
    dilations: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
    output_count: int,
) -> list[Value] | None:
    window = Window.of(kernel_shape, strides, dilations, pads, auto_pad)
    if _is_plain(window, ceil_mode) and output_count == 1:
        return None
    real, padding = g.cast(x, FLOAT), Padding.of(g, x, window, bool(ceil_mode))
    y = pool(g, real, window, padding, "MAX")
    if output_count == 1:
        return [g.cast(y, x.dtype)]
    batch, channels, *spatial = g.dims(x)
    positions = g.Reshape(g.arange(g.count(spatial)), [1, 1, *(spatial[::-1] if storage_order else spatial)])
    if storage_order:
        positions = g.Transpose(positions, perm=[0, 1, *range(x.rank - 1, 1, -1)])
    values = patches(g, pad_spatially(g, real, padding.before, padding.ends, float("nan")), window)
    places = patches(g, pad_spatially(g, positions, padding.before, padding.ends), window)
    index = places[-1]
    for value, place in zip(values[-2::-1], places[-2::-1], strict=True):  # backwards, so that the first maximum wins
        index = g.Where(g.Equal(value, y), place, index)
    planes = g.Reshape(g.arange(batch * channels), [batch, channels, *[1] * window.rank])
    return [g.cast(y, x.dtype), index + planes * g.count(spatial)]


@decompose("LpPool")
def lp_pool(
    g: OnnxBuilder,
    x: Value,
    *,
    auto_pad: AutoPad,
    ceil_mode: int,
    p: int,
    kernel_shape: list[int],
    dilations: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    window = Window.of(kernel_shape, strides, dilations, pads, auto_pad)
    return g.Pow(pool(g, g.Pow(g.Abs(x), float(p)), window, Padding.of(g, x, window, bool(ceil_mode)), "SUM"), 1 / p)


@decompose("GlobalAveragePool")
def global_average_pool(g: OnnxBuilder, x: Value) -> Value:
    return g.ReduceMean(x, list(range(2, x.rank)), noop_with_empty_axes=1)


@decompose("GlobalMaxPool")
def global_max_pool(g: OnnxBuilder, x: Value) -> Value:
    return g.ReduceMax(x, list(range(2, x.rank)), noop_with_empty_axes=1)


@decompose("GlobalLpPool")
def global_lp_pool(g: OnnxBuilder, x: Value, *, p: int) -> Value:
    return g.Pow(g.ReduceSum(g.Pow(g.Abs(x), float(p)), list(range(2, x.rank)), noop_with_empty_axes=1), 1 / p)


@decompose("MaxUnpool")
def max_unpool(
    g: OnnxBuilder,
    x: Value,
    indices: Value,
    output_shape: Value | None = None,
    *,
    kernel_shape: list[int],
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    window = Window.of(kernel_shape, strides, None, pads)
    sizes = g.dims(x)
    for axis, (span, stride) in enumerate(zip(window.spans, window.strides, strict=True)):
        sizes[2 + axis] = (sizes[2 + axis] - 1) * stride + span - window.before[axis] - window.after[axis]
    if output_shape is not None:
        sizes = [g.Gather(output_shape, axis) for axis in range(x.rank)]
    flat = g.ScatterElements(g.full([g.count(sizes)], 0, x.dtype), g.Reshape(indices, [-1]), g.Reshape(x, [-1]))
    return g.Reshape(flat, sizes)
