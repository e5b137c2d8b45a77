from collections.abc import Sequence
from typing import Literal

import numpy as np

from registry import Unsupported, onnx_to_mxnet
from translators.analysis.elements import elements_of
from translators.analysis.slices import clamp_slice, may_pass_the_front
from translators.analysis.values import is_from_zero_up
from translators.builders.mxnet.builder import MxnetBuilder
from translators.builders.mxnet.limits import MAX_RANK, MOST_ELEMENTS
from translators.builders.mxnet.sizes import arange, full, is_at_hand
from translators.ir.dims import Dim, Shape, Symbol, is_static, unknown_shape
from translators.ir.graph import INT, Value
from translators.onnx_to_mxnet.numbers import wrapped


@onnx_to_mxnet("Gather")
def gather(g: MxnetBuilder, x: Value, indices: Value, *, axis: int) -> Value:
    """MXNet clamps a negative index to 0, unless it is told to wrap it."""
    axis = x.axis(axis)
    if x.const is not None and x.rank == 2 and axis == 0 and x.dtype.kind == "f":
        ids = indices if is_from_zero_up(indices) else g.scalar_op("mod", indices, x.size(0))
        y = g.Embedding(ids, x, input_dim=x.size(0), output_dim=x.size(1), dtype=g.type_of(x))
    else:
        y = g.take(x, indices, axis=axis, mode="wrap")
    return y if indices.rank else g.squeeze(y, [axis], x.rank)


def _positions(g: MxnetBuilder, like: Value, axis: int, rank: int) -> Value:
    """The index along an axis of an int64 tensor, shaped to broadcast against it."""
    steps = g.op("_contrib_arange_like", like, axis=axis)
    return g.Reshape(steps, shape=[-1 if i == axis else 1 for i in range(rank)])


def _along_axis(g: MxnetBuilder, x: Value, indices: Value, axis: int, rank: int) -> Value:
    points = g.cast(indices, INT)
    columns = [points if i == axis else g.broadcast_like(_positions(g, points, i, rank), points) for i in range(rank)]
    return g.gather_nd(x, g.stack(*columns, axis=0, num_args=rank))


@onnx_to_mxnet("GatherElements")
def gather_elements(g: MxnetBuilder, x: Value, indices: Value, *, axis: int) -> Value:
    return _along_axis(g, x, indices, x.axis(axis), x.rank)


@onnx_to_mxnet("GatherND")
def gather_nd(g: MxnetBuilder, x: Value, indices: Value) -> Value:
    """MXNet has the coordinates on the first axis, and needs a second."""
    if indices.rank > 1:
        return g.gather_nd(x, g.transpose(indices, axes=[indices.rank - 1, *range(indices.rank - 1)]))
    return g.squeeze(g.gather_nd(x, g.unsqueeze(indices, [1])), [0], 1 + x.rank - indices.size(0))


@onnx_to_mxnet("ScatterND")
def scatter_nd(
    g: MxnetBuilder, x: Value, indices: Value, updates: Value, *, reduction: Literal["none", "add"]
) -> Value:
    """MXNet scatters into zeros of a fixed shape, and takes no negative index."""
    if reduction == "none" and not is_static(x.shape):
        return _copy_rows(g, x, indices, updates)
    depth, shape = indices.size(-1), x.static_shape
    points = g.broadcast_mod(g.Reshape(g.cast(indices, INT), shape=[-1, depth]), np.array(shape[:depth], INT))
    points = g.transpose(points, axes=[1, 0])
    rows = g.Reshape(updates, shape=[-1, *shape[depth:]])
    if reduction == "add":
        return wrapped(g, g.broadcast_add(x, g.op("_backward_gather_nd", rows, points, shape=shape)), x.dtype)
    is_written = g.scatter_nd(g.ones_like(rows), points, shape=shape)
    return g.where(is_written, g.scatter_nd(rows, points, shape=shape), x)


def _copy_rows(g: MxnetBuilder, x: Value, indices: Value, updates: Value) -> Value:
    """A scatter into a tensor of dynamic shape, as a copy of rows into a table with the indexed axes merged."""
    depth = indices.size(-1)
    sizes = g.cut(g.shape_array(x, gives=INT), 0, 0, depth)
    points = g.broadcast_mod(g.Reshape(g.cast(indices, INT), shape=[-1, depth]), sizes)
    places = g.cut(points, 1, 0, 1)
    for axis in range(1, depth):
        places = g.broadcast_add(g.broadcast_mul(places, g.size(x, axis)), g.cut(points, 1, axis, axis + 1))
    row_shape = [-1] + [0] * (x.rank - depth)
    table, rows = (g.Reshape(g.unsqueeze(y, [0]), shape=row_shape, reverse=True) for y in (x, updates))
    # MXNet takes no more rows than the table has, which repeated indices can exceed.
    written = g.op("_contrib_index_copy", g.concat([table, rows], 0), g.Reshape(places, shape=[-1]), rows)
    return g.reshape_like(g.slice_like(written, table, axes=[0]), x)


@onnx_to_mxnet("Slice")
def slice_(
    g: MxnetBuilder, x: Value, starts: Value, ends: Value, axes: list[int] | None = None, steps: list[int] | None = None
) -> Value:
    axes = [x.axis(axis) for axis in axes or range(starts.size(0))]
    steps = steps or [1] * len(axes)
    if may_pass_the_front(x, starts, axes, steps):
        raise Unsupported("it may start before the front of an axis whose size is not fixed")
    y = x
    for i, (axis, start, end, step) in enumerate(zip(axes, _bounds(starts), _bounds(ends), steps, strict=True)):
        if isinstance(start, int) and isinstance(end, int):
            y = _fixed_slice(g, y, x.shape, axis, start, end, step)
        elif isinstance(start, int) and start >= 0 and step > 0 and (head := _up_to(g, y, axis, x.shape[axis], end)):
            y = _fixed_slice(g, head, unknown_shape(x.rank), axis, start, MOST_ELEMENTS, step)
        elif step > 0:
            first, last = (g.cast(g.cut(bounds, 0, i, i + 1), INT) for bounds in (starts, ends))
            y = _computed_slice(g, y, axis, first, last, step)
        else:
            raise Unsupported("it goes backwards between bounds that are computed at run time")
    return y


def _bounds(given: Value) -> Sequence[int | Symbol | None]:
    if given.const is not None:
        return given.const.ravel().tolist()
    known = elements_of(given)
    return [None] * given.size(0) if known is None else list(known.flat)


def _up_to(g: MxnetBuilder, x: Value, axis: int, size: Dim, end: Dim | None) -> Value | None:
    """Cut at another tensor's size. `slice_like` does not clamp, so the smaller of the two must be at hand."""
    if end == size:
        return x
    if not (isinstance(size, int) and is_at_hand(end, g)):
        return None
    like = g.slice(full(g, [1] * axis + [end], 0), begin=[0] * (axis + 1), end=[1] * axis + [size])
    return g.slice_like(x, like, axes=[axis])


def _fixed_slice(g: MxnetBuilder, x: Value, shape: Shape, axis: int, start: int, end: int, step: int) -> Value:
    size = shape[axis]
    stop: int | None
    start, end, step = (min(max(number, -MOST_ELEMENTS), MOST_ELEMENTS) for number in (start, end, step))
    if isinstance(size, int):
        start, stop, step = clamp_slice(size, start, end, min(max(step, -size), size))
    else:
        stop = None if end == (MOST_ELEMENTS if step > 0 else -MOST_ELEMENTS) else end
    if step == 1 and start in (0, -MOST_ELEMENTS) and stop in (None, size):
        return x
    if step == 1 and (isinstance(size, int) or (stop is None and start >= 0)):  # this one does not clamp its bounds
        return g.cut(x, axis, start, stop)
    if step == -1 and stop is None and start == (size - 1 if isinstance(size, int) else -1):
        return g.reverse(x, axis=axis)
    whole = [None] * axis
    if step == 1 and start < -1 and len(shape) < MAX_RANK:
        # MKL-DNN does not clamp a start before the front. It leaves a slice alone that has a stride on any axis.
        y = g.slice(g.unsqueeze(x, [0]), begin=[0, *whole, start], end=[1, *whole, stop], step=[2, *whole, 1])
        return g.squeeze(y, [0], 1 + len(shape))
    return g.slice(x, begin=[*whole, start], end=[*whole, stop], step=[*whole, step])


def _computed_slice(g: MxnetBuilder, x: Value, axis: int, start: Value, end: Value, step: int) -> Value:
    size = g.size(x, axis)
    start, end = (g.where(g.scalar_op("lesser", b, 0), g.broadcast_add(b, size), b) for b in (start, end))
    rows = g.op("_contrib_arange_like", g.cast(x, INT), axis=axis)
    offsets = g.broadcast_sub(rows, g.scalar_op("maximum", start, 0))
    is_kept = g.broadcast_mul(g.scalar_op("greater_equal", offsets, 0), g.broadcast_lesser(rows, end))
    if step > 1:
        is_kept = g.broadcast_mul(is_kept, g.logical_not(g.scalar_op("mod", offsets, step)))
    return g.take(x, g.op("_contrib_boolean_mask", rows, is_kept), axis=axis)


@onnx_to_mxnet("NonZero")
def non_zero(g: MxnetBuilder, x: Value) -> Value:
    if not 1 <= x.rank <= 5:
        raise Unsupported(f"its input has rank {x.rank}")
    return g.transpose(g.op("_npx_nonzero", x, gives=INT), axes=[1, 0])


@onnx_to_mxnet("ReverseSequence")
def reverse_sequence(
    g: MxnetBuilder, x: Value, lengths: Value, *, batch_axis: Literal[0, 1], time_axis: Literal[0, 1]
) -> Value:
    """As a gather, since MXNet's SequenceReverse leaves the padding unwritten."""
    steps = g.unsqueeze(arange(g, x.shape[time_axis]), [batch_axis])
    mirrored = g.broadcast_sub(g.unsqueeze(g.scalar_op("minus", lengths, 1), [time_axis]), steps)
    return _along_axis(g, x, g.select(g.scalar_op("lesser", mirrored, 0), steps, mirrored), time_axis, 2)
