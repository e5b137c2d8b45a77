import numpy as np

from registry import upgrade
from translators.analysis.lengths import most_entries
from translators.builders.onnx.builder import END, OnnxBuilder
from translators.ir.graph import INT, Value


@upgrade("Slice-1")
def slice_(g: OnnxBuilder, x: Value, *, starts: list[int], ends: list[int], axes: list[int] | None = None) -> Value:
    return g.Slice(x, starts, ends, axes)


@upgrade("Slice")
def current_slice(
    g: OnnxBuilder, x: Value, starts: Value, ends: Value, axes: Value | None = None, steps: Value | None = None
) -> Value:
    if ends.const is not None and steps is not None and steps.const is not None:
        is_open = np.isin(ends.const, [2**31 - 1, END]) & (steps.const < 0)
        if is_open.any():
            g.warn(
                f"{g.origin[1]!r} steps backwards to the largest integer: read, as onnxruntime does, as 'to the start'"
            )
            ends = g.constant(np.where(is_open, np.iinfo(ends.dtype).min, ends.const))
    if axes is None and steps is None and (count := _most_bounds(x, starts)):
        starts = _filled(g, starts, 0, count)
        ends = _filled(g, ends, np.iinfo(ends.dtype).max, count)
    return g.Slice(x, starts, ends, axes, steps)


def _most_bounds(x: Value, starts: Value) -> int | None:
    """How many axes a Slice may cut, where that is decided at run time, as in PyTorch's EmbeddingBag."""
    if x.known_shape is None or len(starts.known_shape or ()) != 1 or isinstance(starts.shape[0], int):
        return None
    return min(most_entries(starts, 0) or x.rank, x.rank)


def _filled(g: OnnxBuilder, bounds: Value, number: int, count: int) -> Value:
    """Exactly `count` bounds, with `number` for those that are missing."""
    return g.Gather(g.Concat(bounds, [number] * count, axis=0), list(range(count)))


@upgrade("DynamicSlice-1")
def dynamic_slice(g: OnnxBuilder, x: Value, starts: Value, ends: Value, axes: Value | None = None) -> Value:
    return g.Slice(x, starts, ends, axes)


@upgrade("Scatter-9", "Scatter-11")
def scatter(g: OnnxBuilder, x: Value, indices: Value, updates: Value, *, axis: int) -> Value:
    return g.ScatterElements(x, indices, updates, axis=axis)


@upgrade("OneHot-9")
def one_hot(g: OnnxBuilder, indices: Value, depth: Value, values: Value, *, axis: int) -> Value:
    """In this version a negative index is out of range, where later ones count it from the end."""
    indices = g.cast(indices, INT)
    return g.OneHot(g.Where(g.Less(indices, 0), g.scalar(g.cast(depth, INT)), indices), depth, values, axis=axis)
