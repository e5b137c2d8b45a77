"""Operators that rearrange, and arithmetic on shapes as exporters write it."""

import math

import numpy as np
from onnx import numpy_helper

from random_graphs.conditioning import Rejected
from random_graphs.draft import code
from random_graphs.drawing import F32, I64, ONE, is_fixed

KINDS = "ffffib"


def transpose(d, x=None):
    x = x or d.pick(KINDS, (2, 3, 4, 5))
    return d.op("Transpose", x, perm=d.sample(range(x.rank), x.rank) if d.chance(0.9) else None)


def size_of(d, x, axis):
    """As a tensor of one element."""
    axis %= x.rank
    if d.opset >= 15 and d.chance(0.3):
        return d.op("Shape", x, start=d.axis(axis, x.rank), end=axis + 1)
    if d.chance(0.5):
        return d.op("Slice", d.op("Shape", x), starts=bound(d, axis), ends=bound(d, axis + 1))
    return d.op("Gather", d.op("Shape", x), [d.axis(axis, x.rank)])


def bound(d, number):
    """For a Slice, and never fed."""
    return d.constant([number]) if d.opset >= 10 else [number]


def joined(d, sizes):
    """A shape from numbers and tensors of one element."""
    if all(isinstance(size, int) for size in sizes):
        return d.constant(sizes, I64)
    return d.op("Concat", *([size] if isinstance(size, int) else size for size in sizes), axis=0)


def reshape(d):
    x, sizes, axis = d.pick(KINDS), [], 0
    while axis < x.rank:
        group = range(axis, d.randint(axis + 1, min(axis + 2, x.rank)))
        if all(is_fixed(x.dims[i]) for i in group) and d.chance(0.8):
            count = math.prod(x.size(i) for i in group)
            factor = d.choice([i for i in range(1, count + 1) if count % i == 0])
            sizes += [factor, count // factor] if d.chance(0.4) else [count]
        elif len(group) == 1:
            sizes.append(0 if len(sizes) == axis and d.chance(0.5) else size_of(d, x, axis))
        else:
            sizes.append(d.op("Mul", size_of(d, x, axis), size_of(d, x, axis + 1)))
        axis = group.stop
    if 0 not in sizes and d.chance(0.3):
        d.shuffle(sizes)
    if d.chance(0.5):
        sizes[d.randrange(len(sizes))] = -1
    return d.op("Reshape", x, joined(d, sizes))


def unit_axes(d):
    x = d.pick(KINDS, (0, 1, 2, 3, 4))
    if (units := [axis for axis, dim in enumerate(x.dims) if dim == ONE]) and d.chance(0.7):
        axes = [d.axis(axis, x.rank) for axis in d.sample(units, d.randint(1, len(units)))]
        return d.op("Squeeze", x, axes=None if not d.is_dynamic and d.chance(0.3) else axes)
    rank = x.rank + d.randint(1, 2)
    return d.op("Unsqueeze", x, axes=[d.axis(axis, rank) for axis in d.sample(range(rank), rank - x.rank)])


def flatten(d):
    x = d.pick(KINDS)
    return d.op("Flatten", x, axis=d.choice([None, x.rank, d.any_axis(x), d.any_axis(x)]))


def concat(d):
    x = d.pick(KINDS)
    axis, parts = d.any_axis(x), [x]
    for _ in range(d.randint(0, 2)):
        dims = list(x.dims)
        dims[axis] = d.dim(high=3)
        parts.append(d.operand(dims, x.dtype) if all(map(d.is_free, dims)) and d.chance(0.8) else x)
    return d.op("Concat", *d.sample(parts, len(parts)), axis=axis)


def split(d):
    x = d.pick(KINDS)
    axis = d.any_axis(x)
    count = d.randint(1, min(3, x.least(axis)))
    if d.chance(0.5):
        parts = d.op("Split", x, outputs=count, axis=axis, num_outputs=count if d.opset >= 18 else None)
    else:
        cuts = sorted(d.sample(range(1, x.size(axis)), count - 1))
        parts = d.op("Split", x, outputs=count, axis=axis, split=np.diff([0, *cuts, x.size(axis)]))
    return d.sample(parts, d.randint(1, count))


def tile(d):
    x = d.pick(KINDS)
    return d.op("Tile", x, repeats=[d.choice([1, 1, 2, 3]) for _ in x.dims])


def expand(d):
    x = d.pick(KINDS, (0, 1, 2, 3, 4))
    sizes = [d.randint(1, 3) if dim == ONE else d.choice([1, size_of(d, x, axis)]) for axis, dim in enumerate(x.dims)]
    if d.chance(0.5) or not sizes:
        sizes.insert(0, size_of(d, d.pick(KINDS), 0) if d.chance(0.5) else d.randint(1, 3))
    return d.op("Expand", x, joined(d, sizes[d.choice([0, 0, len(sizes) - 1]) :]))


def computed_size(d, x):
    size = size_of(d, x, d.randrange(x.rank))
    for _ in range(d.randint(0, 2)):
        op = d.choice(["Add", "Sub", "Mul", "Div", "Mod", "Max", "Min", "Neg", "float", "Where"])
        other = size_of(d, x, d.randrange(x.rank)) if d.chance(0.3) else d.constant([d.choice([1, 2, 2, 3, -1, -2])])
        if op == "float":
            scaled = d.op(d.choice(["Mul", "Div"]), d.op("Cast", size, to=code(F32)), d.choice([0.5, 2.0, 1.5, 4.0]))
            size = d.op("Cast", d.op(d.choice(["Floor", "Ceil", "Identity"]), scaled), to=code(I64))
        elif op == "Where":
            size = d.op(op, d.op(d.choice(["Equal", "Less"]), size, other), d.constant([2]), size)
        else:
            size = d.op(op, size) if op == "Neg" else d.op(op, size, other)
    return size


def size_arithmetic(d):
    x = d.pick(KINDS)
    size, use = computed_size(d, x), d.randrange(8)
    if use == 0:
        return d.op("Mul", x, d.op("Cast", size, to=code(x.dtype)))
    if use in (1, 2):
        bounds = d.choice([(d.constant([0]), size), (size, d.constant([2**63 - 1]))])
        return d.op("Slice", x, *bounds, [d.any_axis(x)])
    if use == 3:
        bounds = [d.constant(d.randint(-1, 2)), d.op("Squeeze", size, axes=[0])]
        step = d.choice([1, 1, 2, -1, -2])
        bounds = [*bounds[:: 1 if step > 0 else -1], d.constant(step)]
        return d.op("Range", *(bounds if d.chance(0.7) else [d.op("Cast", b, to=code(F32)) for b in bounds]))
    if use == 4:
        return d.choice([size, d.op("Size", x)])
    if min(run.min() for run in size.runs) < 1 or max(run.max() for run in size.runs) > 12:
        raise Rejected("not a small size")
    if use == 5:
        value = numpy_helper.from_array(d.values([1], d.dtype("ffib"), -3, 3))
        y = d.op("ConstantOfShape", joined(d, d.sample([size, d.randint(1, 3)], 2)), value=d.maybe(value))
        return d.op("EyeLike", y, k=d.maybe(-1, 1, 2)) if d.chance(0.3) else y
    if use == 6:
        return d.op("Tile", x, joined(d, d.sample([size, *[1] * (x.rank - 1)], x.rank)))
    return d.op("Pad", x, joined(d, d.sample([size, *[0] * (2 * x.rank - 1)], 2 * x.rank)))


MOTIFS = {
    transpose: 3,
    reshape: 4,
    unit_axes: 3,
    flatten: 1,
    concat: 2,
    split: 2,
    tile: 1,
    expand: 2,
    size_arithmetic: 6,
}
