"""Pooling in the forms on which all runtimes agree."""

import math
from collections.abc import Container
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal

from translators.analysis.windows import Window
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Size, Value
from translators.recipes.conv import pad_spatially, patches, same_padding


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
    before, ends = padding.before, padding.ends
    plain = Window.of(window.kernel, window.strides, window.dilations)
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
        if not any(before + padding.after):
            return g.AveragePool(x, count_include_pad=0, **attributes)
    if kind == "AVERAGE" and count_pads and is_dilated:
        # ONNX's tests count a dilated window's overhang. PyTorch, which cannot dilate, never counts it.
        return pool(g, x, window, padding, "SUM") / math.prod(window.kernel)
    if kind == "AVERAGE":
        # The divisor is the sum, over each window, of a 1 at every place that counts.
        ones = g.full([1, 1, *g.dims(x)[2:]], 1, x.dtype)
        counted = pad_spatially(g, ones, before, padding.after, fill=1 if count_pads else 0)
        divisor = pad_spatially(g, counted, [0] * window.rank, padding.overhang)
        return pool(g, x, window, padding, "SUM") / pool(g, divisor, plain, Padding.of(g, divisor, plain), "SUM")
    padded = pad_spatially(g, x, before, ends, -math.inf if kind == "MAX" else 0)
    if is_dilated:
        return reduce(g.Max if kind == "MAX" else g.Add, patches(g, padded, plain))
    return pool(g, padded, plain, Padding.of(g, padded, plain), kind)
