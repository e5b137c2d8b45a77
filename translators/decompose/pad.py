from typing import Literal

from registry import decompose
from translators.builders.onnx.builder import END, OnnxBuilder
from translators.ir.graph import BOOL, Size, Value


def _entry(g: OnnxBuilder, vector: Value, index: int) -> Size:
    entry = g.Gather(vector, index)
    return entry if entry.const is None else int(entry.const)


def _source_rows(g: OnnxBuilder, mode: str, size: Size, before: Size, after: Size) -> Value:
    """For each row of the padded axis, the row of the input that it copies."""
    rows = g.Range(-before, size + after, 1)
    if mode == "edge":
        return g.Min(g.Max(rows, 0), size - 1)
    if mode == "wrap":
        return g.Mod(rows, size)
    period = g.maximum(2 * size - 2, 1)  # of a reflection: there and back again
    return size - 1 - g.Abs(g.Mod(rows, period) - (size - 1))


@decompose("Pad")
def pad(
    g: OnnxBuilder,
    x: Value,
    pads: Value,
    fill: Value | None = None,
    axes: list[int] | None = None,
    *,
    mode: Literal["constant", "reflect", "edge", "wrap"],
) -> Value | None:
    chosen = list(range(x.rank)) if axes is None else axes
    widths = {axis: (_entry(g, pads, i), _entry(g, pads, i + len(chosen))) for i, axis in enumerate(chosen)}
    widths = {axis: pair for axis, pair in widths.items() if pair != (0, 0)}
    if axes is not None:
        return g.pad(x, widths, fill, mode)
    if mode == "constant" and fill is not None and fill.const is None:
        return g.Where(g.pad(g.full(g.Shape(x), 1, BOOL), widths), g.pad(x, widths), g.scalar(fill))
    if mode == "constant" and (pads.const is None or pads.const.min() >= 0):
        return None
    added = {axis: (g.maximum(before, 0), g.maximum(after, 0)) for axis, (before, after) in widths.items()}
    if mode == "constant":  # a negative amount may cut into the padding on the other side
        x = g.pad(x, added, fill)
    for axis, (before, after) in widths.items():
        if isinstance(after, int):
            end: Size = after if after < 0 else END
        else:
            end = g.dim(x, axis) + g.minimum(after, 0)
        x = g.slice(x, axis, g.maximum(-before, 0), end)
        if mode != "constant":
            x = g.Gather(x, _source_rows(g, mode, g.dim(x, axis), *added[axis]), axis=axis)
    return x
