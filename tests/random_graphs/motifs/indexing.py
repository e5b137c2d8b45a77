"""Slices, gathers, scatters and sorting."""

import itertools
import math

import numpy as np

from random_graphs.conditioning import SIZES
from random_graphs.drawing import BOOL, I64, ONE, fixed, is_fixed

_FAR = (2**31 - 1, 2**63 - 1, 1000)


def slice_(d, x=None):
    x = x or d.pick("fffib")
    axes = d.some_axes(x.rank, 3)
    steps = [d.choice([1, 1, 2, 3, -1, -1, -2]) for _ in axes] if d.opset >= 10 and d.chance(0.6) else None
    starts, ends = [], []
    for axis, step in zip(axes, steps or [1] * len(axes), strict=True):
        size = x.least(axis)
        first = d.randrange(size)
        last = d.randint(first, size - 1)
        start, end = (first, last + 1) if step > 0 else (last, first - 1)
        beyond = d.choice(_FAR) if step > 0 else -d.choice(_FAR) - d.randint(0, 1)
        starts.append(d.choice([start, start, start - size, 0 if step > 0 else -1, -min(1000, max(-1000, beyond))]))
        ends.append(d.choice([end, end - size, beyond]) if 0 <= end < size else d.choice([beyond, end or beyond]))
    if axes == list(range(len(axes))) and d.chance(0.7):
        axes = None
    if max(map(abs, ends)) > 2**24:  # a target's inputs could not hold it
        ends = d.constant(ends, I64) if d.opset >= 10 else ends
    return d.op("Slice", x, starts=starts, ends=ends, axes=axes, steps=steps)


def _indices(d, dims, size, dtype=None):
    low = -size if d.opset >= 11 and d.chance(0.5) else 0
    return d.operand(dims, dtype or d.choice(["int64", "int64", "int32"]), low, size - 1)


def gather(d):
    x = d.pick("fffib")
    axis, dims = d.any_axis(x), [d.dim(high=3) for _ in range(d.randint(0, min(3, 6 - x.rank)))]
    return d.op("Gather", x, _indices(d, dims, x.least(axis)), axis=axis or None)


def _within(d, dim):
    """A dimension that is no larger."""
    return dim if d.is_free(dim) and d.chance(0.7) else fixed(d.randint(1, min(dim)))[0]


def gather_elements(d):
    x = d.pick("fffib")
    axis, dims = d.any_axis(x), [_within(d, dim) for dim in x.dims]
    dims[axis] = d.dim(high=4)
    return d.op("GatherElements", x, _indices(d, dims, x.least(axis)), axis=axis)


def _coordinates(d, dims, limits):
    """A tensor of `dims` rows of coordinates."""
    low = [-size for size in limits] if d.chance(0.5) else 0
    arrays = [d.arrays.integers(low, limits, [*(dim[size] for dim in dims), len(limits)]) for size in range(SIZES)]
    return d.constant(arrays[0]) if all(map(is_fixed, dims)) and d.chance(0.5) else d.fed(*arrays)


def gather_nd(d):
    x = d.pick("fffib")
    batch = d.randrange(min(x.rank, 3)) if d.opset >= 12 and d.chance(0.4) else 0
    limits = [x.least(axis) for axis in range(batch, d.randint(batch + 1, x.rank))]
    dims = x.dims[:batch] + [d.dim(high=3) for _ in range(d.randint(0, 2))]
    return d.op("GatherND", x, _coordinates(d, dims, limits), batch_dims=batch or None)


def _reduction(d):
    return d.maybe(*["none", "add", "mul"], *["max", "min"] * (d.opset >= 18)) if d.opset >= 16 else None


def scatter_elements(d):
    x, reduction = d.pick("fffi"), _reduction(d)
    axis, dims = d.any_axis(x), [_within(d, dim) for dim in x.dims]
    size = x.least(axis)
    dims[axis] = fixed(d.randint(1, size))[0]
    if reduction in (None, "none"):  # the order of writes to one place is undefined
        shapes = [[dim[i] for dim in dims] for i in range(SIZES)]
        offset = size * (d.opset >= 11 and d.chance(0.4))
        arrays = [(np.indices(shape)[axis] + d.arrays.integers(size)) % size - offset for shape in shapes]
        indices = d.given(arrays[0]) if shapes[0] == shapes[1] else d.fed(*arrays)
    else:
        indices = _indices(d, dims, size)
    op = "ScatterElements" if d.opset >= 11 else "Scatter"
    return d.op(op, x, indices, d.operand(dims, x.dtype, -3, 3), axis=axis, reduction=reduction)


def scatter_nd(d):
    x, reduction = d.pick("fffi"), _reduction(d)
    limits = [x.least(axis) for axis in range(d.randint(1, x.rank))]
    shape = d.choice([[1], [2], [3], [2, 2], [1, 2], []])
    if reduction in (None, "none"):
        shape = shape if math.prod(shape) <= math.prod(limits) else [1]
        rows = np.array(d.sample(list(itertools.product(*map(range, limits))), math.prod(shape)))
        indices = d.given((rows - np.array(limits) * d.chance(0.4)).reshape([*shape, len(limits)]))
    else:
        indices = _coordinates(d, fixed(*shape), limits)
    updates = d.operand(fixed(*shape) + x.dims[len(limits) :], x.dtype, -3, 3)
    return d.op("ScatterND", x, indices, updates, reduction=reduction)


def top_k(d):
    x = d.pick("ffi")
    axis = d.any_axis(x)
    k = d.randint(1, x.least(axis))
    count = {"k": k} if d.opset < 10 else {"K": [k]}
    results = d.op("TopK", x, outputs=2, axis=axis, largest=d.maybe(0, 1) if d.opset >= 11 else None, **count)
    return d.sample(results, d.randint(1, 2))


def one_hot(d):
    depth, dims = d.randint(1, 5), [d.dim(high=3) for _ in range(d.randint(1, 3))]
    indices = d.operand(dims, I64, -depth - 1 if d.opset >= 11 else 0, depth, constant=0.1)
    values = d.given(d.values([2], d.choice(["float32", "int64"]), -3, 3), constant=0.8)
    axis = d.axis(d.randint(0, len(dims)), len(dims) + 1)
    return d.op("OneHot", indices, d.constant(d.choice([depth, [depth]])), values, axis=d.maybe(axis))


def triangle(d):
    return d.op("Trilu", d.pick("ffi", (2, 3, 4)), k=d.maybe(*np.arange(-3, 4)), upper=d.maybe(0, 1))


def select(d):
    x = d.pick("ffib", (1, 2, 3))
    if d.chance(0.4):
        return d.op("NonZero", x)
    axis = d.maybe(d.any_axis(x))
    return d.op("Compress", x, d.operand([_within(d, x.dims[axis or 0])], BOOL), axis=axis)


def reverse_sequence(d):
    x, time = d.pick("ffi", (2, 3, 4)), d.randint(0, 1)
    lengths = d.operand([x.dims[1 - time]], I64, 1, x.least(time))
    return d.op("ReverseSequence", x, lengths, time_axis=time, batch_axis=1 - time)


def center_crop(d):
    x = d.pick("ffi", (2, 3, 4), lambda x: ONE not in x.dims)
    axes = d.some_axes(x.rank)
    return d.op("CenterCropPad", x, d.ints(len(axes), 1, 7), axes=axes)


MOTIFS = {
    **{slice_: 8, gather: 5, gather_elements: 3, gather_nd: 3, scatter_elements: 3, scatter_nd: 3, top_k: 2},
    **{one_hot: 1, triangle: 1, select: 1, reverse_sequence: 1, center_crop: 0.5},
}
