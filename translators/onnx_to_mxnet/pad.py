from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from registry import Unsupported, onnx_to_mxnet
from translators.analysis.elements import elements_of
from translators.analysis.windows import Window
from translators.builders.mxnet.builder import MxnetBuilder
from translators.builders.mxnet.sizes import arange, count_up_to, full
from translators.ir.dims import Shape
from translators.ir.graph import FLOAT, Value

Mode = Literal["constant", "reflect", "edge", "wrap"]


def padded(
    g: MxnetBuilder, x: Value, before: Sequence[int], after: Sequence[int], fill: float = 0, mode: Mode = "constant"
) -> Value:
    """With an amount for each axis. MXNet's own operator pads only the spatial axes of a float image or volume."""
    if not any([*before, *after]):
        return x
    is_spatial = len(before) in (4, 5) and not any([*before[:2], *after[:2]])
    if is_spatial and g.type_of(x) == FLOAT and mode != "wrap":
        widths = [amount for pair in zip(before, after, strict=True) for amount in pair]
        return g.Pad(x, mode=mode, pad_width=widths, constant_value=fill if mode == "constant" else None)
    for axis, (first, last) in enumerate(zip(before, after, strict=True)):
        head = [_border(g, x, axis, first, fill, mode, at_end=False)] if first else []
        tail = [_border(g, x, axis, last, fill, mode, at_end=True)] if last else []
        x = g.concat([*head, x, *tail], axis)
    return x


def _border(g: MxnetBuilder, x: Value, axis: int, width: int, fill: float, mode: Mode, at_end: bool) -> Value:
    if mode == "wrap":
        return g.cut(x, axis, 0, width) if at_end else g.cut(x, axis, -width)
    if mode == "reflect":
        return g.reverse(g.cut(x, axis, -width - 1, -1) if at_end else g.cut(x, axis, 1, width + 1), axis=axis)
    edge = g.cut(x, axis, -1) if at_end else g.cut(x, axis, 0, 1)
    row = edge if mode == "edge" else g.filled_like(edge, fill)
    return row if width == 1 else g.repeat(row, repeats=width, axis=axis)


def _odd_one_in_front(window: Window) -> int:
    """How much of an odd SAME padding's last unit goes before the data."""
    return 1 if window.auto_pad == "SAME_LOWER" else 0


def fixed_padding(x: Value, window: Window) -> Window:
    """With SAME padding as amounts, unless those depend on a size that is not fixed."""
    if not window.same:
        return window
    totals = []
    for size, span, stride in zip(x.shape[2:], window.spans, window.strides, strict=True):
        if stride == 1:
            totals.append(span - 1)
        elif isinstance(size, int):
            totals.append(max(span - 1 - (size - 1) % stride, 0))
        else:
            return window
    before = [(total + _odd_one_in_front(window)) // 2 for total in totals]
    after = [total - amount for total, amount in zip(totals, before, strict=True)]
    return replace(window, before=before, after=after, auto_pad="NOTSET")


def padded_for(g: MxnetBuilder, x: Value, sizes: Shape, window: Window, fill: float = 0) -> Value:
    """`x`, whose spatial axes have these sizes, with the window's padding.

    For SAME, each axis grows by one less than the kernel, which gives the right number of windows at any size. Only
    where the input lies in it is then computed at run time.
    """
    if not window.same:
        return padded(g, x, [0, 0, *window.before], [0, 0, *window.after], fill)
    margins = [span - 1 for span in window.spans]
    y = padded(g, x, [0, 0, *margins], [0, 0, *margins], fill)
    for axis, (size, margin, stride) in enumerate(zip(sizes, margins, window.strides, strict=True), 2):
        if margin:
            rest = g.scalar_op("mod", g.scalar_op("minus", g.size(x, axis), 1), stride)
            total = g.scalar_op("maximum", g.scalar_op("rminus", rest, margin), 0)
            before = g.scalar_op("div", g.scalar_op("plus", total, _odd_one_in_front(window)), 2)
            rows = arange(g, g.concat([full(g, [size], 0), full(g, [margin], 0)], 0))
            y = g.take(y, g.broadcast_add(rows, g.scalar_op("rminus", before, margin)), axis=axis)
    return y


def _padded_at_run_time(g: MxnetBuilder, x: Value, pads: Value, fill: Value | None) -> Value:
    known, y = elements_of(pads), x
    for axis in range(x.rank):
        if known is None or (known[axis], known[axis + x.rank]) != (0, 0):
            before, after = (g.cut(pads, 0, i, i + 1) for i in (axis, axis + x.rank))
            size = g.size(x, axis)
            rows = g.broadcast_sub(count_up_to(g, g.broadcast_add(g.broadcast_add(before, after), size)), before)
            is_inside = g.broadcast_mul(g.scalar_op("greater_equal", rows, 0), g.broadcast_lesser(rows, size))
            mask = g.unsqueeze(is_inside, range(1, x.rank - axis))
            y = g.select(mask, g.take(y, rows, axis=axis, mode="clip"), fill or np.zeros(1, g.type_of(x)))
    return y


@onnx_to_mxnet("Pad")
def pad(g: MxnetBuilder, x: Value, pads: Value, fill: Value | None = None, *, mode: Mode) -> Value:
    if pads.const is None and mode == "constant":
        return _padded_at_run_time(g, x, pads, fill)
    if pads.const is None or pads.const.min() < 0 or (fill is not None and fill.const is None):
        raise Unsupported("its amounts are negative, or they or its value are computed at run time")
    before, after = pads.const[: x.rank].tolist(), pads.const[x.rank :].tolist()
    widths = zip(x.shape, map(max, before, after), strict=True)
    if mode in ("reflect", "wrap") and any(isinstance(size, int) and width >= size for size, width in widths):
        raise Unsupported(f"with mode={mode!r} it pads by more than an axis holds")
    number = 0 if fill is None or fill.const is None else fill.const.astype(g.type_of(x)).item()
    return padded(g, x, before, after, number, mode)
