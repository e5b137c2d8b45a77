"""Core ML's scatters, slices and other ways to index, which both of its kinds have."""

from typing import Literal

import numpy as np

from registry import Array
from translators.builders.onnx.builder import END, OnnxBuilder
from translators.ir.graph import FLOAT, Size, Value
from translators.recipes.blobs import as_index

Combination = Literal["update", "add", "sub", "mul", "div", "max", "min"]


def masked_slice(
    g: OnnxBuilder,
    x: Value,
    begin: Value,
    end: Value,
    strides: Value,
    from_start: Value,
    to_end: Value,
    squeezed: Array,
) -> Value:
    forwards = g.Greater(strides, 0)
    starts = g.Where(from_start, g.Where(forwards, 0, -1), begin)
    ends = g.Where(to_end, g.Where(forwards, END, -END), end)
    if squeezed.any():
        starts = g.Where(squeezed, begin, starts)
        strides = g.Where(squeezed, 1, strides)
        ends = g.Where(squeezed, g.Where(g.Equal(begin, -1), END, begin + 1), ends)
    return g.squeeze(g.Slice(x, starts, ends, list(range(x.rank)), strides), np.flatnonzero(squeezed).tolist())


def _scattered(
    g: OnnxBuilder, op: str, x: Value, indices: Value, updates: Value, mode: Combination, **axis: int
) -> Value:
    if mode == "div":
        return x / g.op(op, g.full(g.Shape(x), 1, x.dtype), indices, updates, reduction="mul", **axis)
    if mode == "sub":
        return g.op(op, x, indices, -updates, reduction="add", **axis)
    return g.op(op, x, indices, updates, reduction=None if mode == "update" else mode, **axis)


def scatter(g: OnnxBuilder, x: Value, indices: Value, updates: Value, axis: int, mode: Combination) -> Value:
    axis = x.axis(axis)
    sizes = g.dims(x)
    rows = g.Reshape(updates, [*sizes[:axis], g.count(g.dims(indices)), *sizes[axis + 1 :]])
    positions = g.along(g.Reshape(as_index(g, indices), [-1]), axis, x.rank)
    return _scattered(g, "ScatterElements", x, g.Expand(positions, g.Shape(rows)), rows, mode, axis=axis)


def scatter_along_axis(g: OnnxBuilder, x: Value, indices: Value, updates: Value, axis: int, mode: Combination) -> Value:
    return _scattered(g, "ScatterElements", x, as_index(g, indices), updates, mode, axis=axis)


def scatter_nd(g: OnnxBuilder, x: Value, indices: Value, updates: Value, mode: Combination) -> Value:
    # A single update is a blob of shape [1], where ONNX wants a scalar.
    updates = g.Reshape(updates, [*g.dims(indices)[:-1], *g.dims(x)[indices.size(-1) :]])
    return _scattered(g, "ScatterND", x, as_index(g, indices), updates, mode)


def sliding_windows(g: OnnxBuilder, x: Value, axis: int, size: int, step: int) -> Value:
    starts = g.Range(0, g.dim(x, axis) - size + 1, step)
    return g.Gather(x, g.Unsqueeze(starts, [1]) + g.arange(size), axis=axis)


def reverse_sequence(g: OnnxBuilder, x: Value, lengths: Value, batch_axis: int, time_axis: int) -> Value:
    first = [x.axis(batch_axis), x.axis(time_axis)]
    perm = first + [axis for axis in range(x.rank) if axis not in first]
    y = g.ReverseSequence(g.Transpose(x, perm=perm), as_index(g, lengths), batch_axis=0, time_axis=1)
    return g.Transpose(y, perm=np.argsort(perm).tolist())


def one_hot(g: OnnxBuilder, x: Value, depth: Size, axis: int, on: float, off: float) -> Value:
    """A negative index gives no hot entry, whereas ONNX's OneHot counts it from the end."""
    positions = g.along(g.arange(depth), axis, x.rank + 1)
    return g.Where(g.Equal(g.Unsqueeze(as_index(g, x), [axis]), positions), g.value(on, FLOAT), off)


def band_part(g: OnnxBuilder, x: Value, below: int, above: int) -> Value:
    """Keeps that many diagonals on each side of the main one. A negative number keeps them all."""
    x = x if below < 0 else g.Trilu(x, -below, upper=1)
    return x if above < 0 else g.Trilu(x, above, upper=0)
