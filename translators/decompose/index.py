import math
from typing import Literal

from registry import decompose
from translators.analysis.values import is_from_zero_up
from translators.builders.onnx.builder import END, OnnxBuilder
from translators.ir.graph import BOOL, FLOAT, INT, Value, is_integer


def _positions(g: OnnxBuilder, x: Value, axis: int) -> Value:
    """The index along `axis`, shaped to broadcast against `x`."""
    return g.along(g.arange(g.dim(x, axis)), axis, x.rank)


@decompose("Slice")
def slice_(
    g: OnnxBuilder, x: Value, starts: Value, ends: Value, axes: list[int] | None = None, steps: Value | None = None
) -> Value | None:
    """Steps that go backwards or are computed at run time, as a Gather for each axis."""
    if steps is None or (steps.const is not None and steps.const.min() > 0):
        return None
    for i, axis in enumerate(axes or range(starts.size(0))):
        size = g.dim(x, axis)
        start, end, step = (g.cast(g.Gather(given, i), INT) for given in (starts, ends, steps))
        start, end = (g.Where(g.Less(bound, 0), bound + size, bound) for bound in (start, end))
        # Going backwards, the start is at most the last index, and the end may be one before the first.
        back = g.cast(g.Less(step, 0), INT)
        start = g.Min(g.Max(start, 0), size - back)
        end = g.Min(g.Max(end, -back), size - back)
        rows = g.Range(start, end, step)
        x = g.Gather(x, rows, axis=axis)
    return x


@decompose("Gather")
def gather(g: OnnxBuilder, x: Value, index: Value, *, axis: int) -> Value | None:
    """A single index into five or more axes, as a slice, or else as an index into three."""
    if index.rank or x.rank < 5:
        return None
    axis = x.axis(axis)
    sizes = g.dims(x)
    if index.const is not None:
        start = int(index.const)
        return g.Squeeze(g.slice(x, axis, start, END if start == -1 else start + 1), [axis])
    before, after = sizes[:axis], sizes[axis + 1 :]
    merged = g.Reshape(x, [g.count(before), sizes[axis], g.count(after)], allowzero=1)
    return g.Reshape(g.Gather(merged, index, axis=1), before + after, allowzero=1)


def _gather_by_offset(g: OnnxBuilder, x: Value, indices: Value) -> Value:
    """The indexed axes are flattened into one."""
    depth = indices.size(-1)
    sizes = g.dims(x)
    if depth == 1:
        return g.Gather(x, g.Squeeze(indices, [-1]))
    indexed = sizes[:depth]
    points = g.cast(indices, INT)
    if not is_from_zero_up(indices):
        points = g.Where(g.Less(points, 0), points + indexed, points)
    strides = [g.count(indexed[axis + 1 :]) for axis in range(depth)]
    rows = g.Reshape(x, [g.count(indexed), *sizes[depth:]], allowzero=1)
    return g.Gather(rows, g.ReduceSum(points * strides, [indices.rank - 1], keepdims=0))


@decompose("GatherND")
def gather_nd(g: OnnxBuilder, x: Value, indices: Value, *, batch_dims: int) -> Value:
    if not batch_dims:
        return _gather_by_offset(g, x, indices)
    shape = [*g.dims(indices)[:-1], 1]
    batch = [g.Expand(_positions(g, indices, axis), shape) for axis in range(batch_dims)]
    return g.GatherND(x, g.Concat(*batch, g.cast(indices, INT), axis=-1))


@decompose("ScatterElements")
def scatter_elements(g: OnnxBuilder, x: Value, indices: Value, updates: Value, *, axis: int, reduction: str) -> Value:
    columns = [g.Expand(_positions(g, indices, i), g.Shape(indices)) for i in range(x.rank)]
    columns[axis] = g.cast(indices, INT)
    points = g.Concat(*(g.Reshape(column, [-1, 1]) for column in columns), axis=1)
    return g.ScatterND(x, points, g.Reshape(updates, [-1]), reduction=reduction)


def _scatter_combined(g: OnnxBuilder, x: Value, indices: Value, updates: Value, op: str) -> Value:
    """The updates are sorted by their place, and each place's are combined into the last, which alone is written."""
    depth = indices.size(-1)
    count = math.prod(indices.static_shape[:-1])
    sizes = g.dims(x)
    points = g.Reshape(g.cast(indices, INT), [count, depth])
    places = g.value(0)
    for axis in range(depth):
        places = places * sizes[axis] + g.Mod(g.Gather(points, axis, axis=1), sizes[axis])
    places, order = g.multi("TopK", 2, places, [count], largest=0)
    rows = g.Gather(g.Reshape(updates, [count, -1]), order)
    steps = g.arange(count)
    for round_number in range((count - 1).bit_length()):  # each round doubles how many updates a row stands for
        earlier = g.Max(steps - 2**round_number, 0)
        joins = g.And(g.GreaterOrEqual(steps, 2**round_number), g.Equal(g.Gather(places, earlier), places))
        rows = g.Where(g.along(joins, 0, 2), g.op(op, rows, g.Gather(rows, earlier)), rows)
    # The other updates are written to a spare row, which is cut off again.
    spare = g.count(sizes[:depth])
    table = g.pad(g.Reshape(x, [spare, -1]), {0: (0, 1)})
    next_places = g.slice(g.Concat(places, [spare], axis=0), 0, 1)
    is_last = g.Less(places, next_places)
    targets = g.along(g.Where(is_last, places, spare), 0, 2)
    combined = g.op(op, g.Gather(table, places), rows)
    written = g.ScatterND(table, targets, combined)
    return g.Reshape(g.slice(written, 0, 0, -1), sizes)


@decompose("ScatterND")
def scatter_nd(g: OnnxBuilder, x: Value, indices: Value, updates: Value, *, reduction: str) -> Value | None:
    if reduction in ("add", "mul", "max", "min"):
        return _scatter_combined(g, x, indices, updates, reduction.title())
    if reduction != "mean":
        return None
    total = g.ScatterND(g.cast(x, FLOAT), indices, g.cast(updates, FLOAT), reduction="add")
    mean = total / g.ScatterND(g.full(g.Shape(x), 1), indices, g.full(g.Shape(updates), 1), reduction="add")
    return g.cast(g.Floor(mean) if is_integer(x.dtype) else mean, x.dtype)


@decompose("TensorScatter")
def tensor_scatter(
    g: OnnxBuilder,
    cache: Value,
    update: Value,
    starts: Value | None = None,
    *,
    axis: int,
    mode: Literal["linear", "circular"],
) -> Value:
    rows = _positions(g, update, axis)
    if starts is not None:
        rows += g.along(starts, 0, update.rank)
    if mode == "circular":
        rows = g.Mod(rows, g.dim(cache, axis))
    return g.ScatterElements(cache, g.Expand(rows, g.Shape(update)), update, axis=axis)


@decompose("OneHot")
def one_hot(g: OnnxBuilder, indices: Value, depth: Value, values: Value, *, axis: int) -> Value:
    count = g.scalar(g.cast(depth, INT))
    indices = g.Unsqueeze(g.cast(indices, INT), [axis])
    from_front = g.Where(g.Less(indices, 0), indices + count, indices)
    is_hot = g.Equal(from_front, g.along(g.arange(count), axis, indices.rank))
    return g.Where(is_hot, g.Gather(values, 1), g.Gather(values, 0))


@decompose("Trilu")
def trilu(g: OnnxBuilder, x: Value, k: Value | None = None, *, upper: int) -> Value:
    offsets = _positions(g, x, -1) - _positions(g, x, -2)
    diagonal = g.scalar(k) if k else 0
    is_kept = g.GreaterOrEqual(offsets, diagonal) if upper else g.LessOrEqual(offsets, diagonal)
    return g.Where(is_kept, x, 0)


@decompose("Compress")
def compress(g: OnnxBuilder, x: Value, condition: Value, *, axis: int | None = None) -> Value:
    chosen = g.Squeeze(g.NonZero(g.cast(condition, BOOL)), [0])
    return g.Gather(g.Reshape(x, [-1]), chosen) if axis is None else g.Gather(x, chosen, axis=axis)
