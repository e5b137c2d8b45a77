"""What the passes look for, and what nearly looks like it. Each motif goes off the pattern here and there."""

import math

import numpy as np

from random_graphs.drawing import F32, ONE, fixed
from random_graphs.motifs import arithmetic, indexing, layers, shapes, windows
from random_graphs.motifs.arithmetic import partner, shuffled


def _about(d, x, number):
    """Mostly the number, as a scalar."""
    number = number if d.chance(0.9) else number * d.choice([1.01, -1, 2])
    return d.constant(np.full([1] * (0 if d.chance(0.85) else d.randint(1, min(5, x.rank + 1))), number), x.dtype)


def _either_way(d, op, a, b):
    return d.op(op, *shuffled(d, a, b))


def _with_leak(d, result, *inner):
    """Sometimes an inner result is an output too."""
    return [d.choice(inner), result] if d.chance(0.15) else result


def gated(d):
    x, kind = d.pick("f", arithmetic.ANY_RANK), d.randrange(3)
    source = x if d.chance(0.9) else partner(d, x)
    if kind == 0:
        gate = d.op("Sigmoid", source if d.chance(0.8) else _either_way(d, "Mul", source, _about(d, x, 1.702)))
        return _with_leak(d, _either_way(d, "Mul", x, gate), gate)
    if kind == 1:
        op, number = d.choice([("Div", 2**0.5), ("Mul", 0.5**0.5)])
        curve = d.op("Erf", d.op(op, source, _about(d, x, number)))
    else:
        cube = d.op("Pow", source, _about(d, x, 3)) if d.chance(0.6) else d.op("Mul", d.op("Mul", x, source), x)
        inner = _either_way(d, "Add", x, _either_way(d, "Mul", cube, _about(d, x, 0.044715)))
        curve = d.op("Tanh", _either_way(d, "Mul", inner, _about(d, x, (2 / math.pi) ** 0.5)))
    a, b, c = shuffled(d, x, _either_way(d, "Add", curve, _about(d, x, 1)), _about(d, x, 0.5))
    return _with_leak(d, _either_way(d, "Mul", d.op("Mul", a, b), c), curve)


def _affine(d, x):
    for _ in range(d.randint(1, 2)):
        if x.rank > 1 and d.chance(0.25):
            x = layers.batch_norm(d, x)
            continue
        per_channel = x.rank > 2 and d.chance(0.5)
        other = d.weight(x.size(1), *[1] * (x.rank - 2), dtype=x.dtype) if per_channel else partner(d, x)
        x = _either_way(d, d.choice(["Add", "Mul", "Add", "Mul", "Sub"]), x, other)
    return x


def spelled_layer_norm(d):
    x = d.pick("f")
    axes = list(range(d.randrange(x.rank), x.rank)) if d.chance(0.8) else d.some_axes(x.rank)
    centred = d.op("Sub", x, d.op("ReduceMean", x, axes=axes))
    base = centred if d.chance(0.9) else x
    squares = d.op("Pow", base, 2.0) if d.chance(0.6) else d.op("Mul", base, centred)
    variance = d.op("ReduceMean", squares, axes=axes if d.chance(0.9) else d.some_axes(x.rank))
    y = d.op("Div", centred, d.op("Sqrt", _either_way(d, "Add", variance, _about(d, x, d.choice([1e-5, 0.1])))))
    return _with_leak(d, _affine(d, y) if d.chance(0.7) else y, centred, variance, y)


def scaled_layer(d):
    y = d.choice([windows.conv, windows.conv, windows.conv_transpose, layers.layer_norm])(d)
    return _with_leak(d, _affine(d, y), y)


def padded_conv(d):
    x = d.image()
    pads = [d.choice([0, 1, 2, 1, 0, -1]) if axis > 1 or d.chance(0.05) else 0 for axis in [*range(x.rank)] * 2]
    fill = {"value" if d.opset < 11 else "constant_value": np.float32(d.choice([0, 0, 1])) if d.chance(0.3) else None}
    padded = d.op("Pad", x, pads=pads, mode="edge" if min(pads) >= 0 and d.chance(0.1) else None, **fill)
    return _with_leak(d, windows.conv(d, padded), padded)


def linear(d):
    x = d.pick("f")
    y = d.op("MatMul", x, d.weight(x.size(-1), d.randint(1, 4), dtype=x.dtype))
    return _with_leak(d, _either_way(d, "Add", y, partner(d, y)), y)


def attention(d):
    batch, width = [d.dim(high=2) for _ in range(d.randint(0, 2))], d.randint(1, 4)
    queries, keys = d.dim(high=3), d.dim(high=4)

    def operand(*dims):
        return d.operand([dim if d.chance(0.9) else ONE for dim in batch] + list(dims), constant=0.1)

    q, k, v = operand(queries, *fixed(width)), operand(*fixed(width), keys), operand(keys, d.dim(dynamic=0.1))
    scores = d.op("MatMul", d.op("Mul", q, 0.7) if d.chance(0.3) else q, k)
    if d.chance(0.7):
        scores = d.op(d.choice(["Div", "Mul"]), scores, _about(d, scores, width ** d.choice([0.5, -0.5])))
    if d.chance(0.4):
        scores = _either_way(d, "Add", scores, partner(d, scores))
    elif d.chance(0.5):
        hidden = d.constant(d.choice([-np.inf, np.finfo(F32).min, -1e9]), F32)
        is_hidden = d.fed(*(np.arange(size) % 2 == 1 for size in keys))
        if d.chance(0.5):
            scores = d.op("Where", is_hidden, hidden, scores, is_passing=True)
        else:
            scores = d.op(
                "Add", scores, d.op("Where", is_hidden, hidden, np.float32(0), is_passing=True), is_passing=True
            )
    weights = d.op("Softmax", scores, axis=scores.rank - d.choice([1, 1, 1, 1, 2]))
    return _with_leak(d, d.op("MatMul", weights, v), weights)


def transposed_elementwise(d):
    x = d.pick("f", (2, 3, 4, 5))
    perm = d.sample(range(x.rank), x.rank)
    y = first = d.op("Transpose", x, perm=perm)
    for _ in range(d.randint(0, 2)):
        form = d.randrange(5)
        if form == 0:
            y = arithmetic.smooth(d, y)
        elif form == 1:
            y = _either_way(d, "Sub", y, d.op("Transpose", d.operand(x.dims, x.dtype), perm=perm))
        elif form == 2:
            y = d.op("Where", arithmetic.compare(d, y), y, partner(d, y))
        else:
            y = d.op("PRelu", y, partner(d, y, grows=False)) if form == 3 else _either_way(d, "Mul", y, partner(d, y))
    undone = y.rank == x.rank and d.chance(0.7)
    return _with_leak(d, d.op("Transpose", y, perm=np.argsort(perm)) if undone else shapes.transpose(d, y), first, y)


def above_rank_five(d):
    x = d.pick("fffi", (3, 4, 5))
    if d.chance(0.5):
        y = d.op("Unsqueeze", x, axes=sorted(d.sample(range(6), 6 - x.rank)))
    else:
        sizes = [dim[0] if dim[0] == dim[1] else shapes.size_of(d, x, axis) for axis, dim in enumerate(x.dims)]
        while len(sizes) < 6:
            at = d.randrange(len(sizes))
            is_even = isinstance(sizes[at], int) and sizes[at] % 2 == 0
            sizes[at : at + 1] = [2, sizes[at] // 2] if is_even else [sizes[at], 1]
        y = d.op("Reshape", x, shapes.joined(d, sizes))
    for _ in range(d.randint(1, 2)):
        form = d.randrange(7)
        if form < 2:
            y = shapes.transpose(d, y)
        elif form == 2:
            dims = [dim if dim[0] == dim[1] and d.chance(0.5) else ONE for dim in y.dims]
            y = _either_way(d, d.choice(["Add", "Mul", "Sub"]), y, d.operand(dims, y.dtype, -3, 3, constant=1))
        elif form == 3:
            y = indexing.slice_(d, y)
        elif form == 4:
            y = d.op("Concat", y, d.op("Neg", y), axis=d.any_axis(y))
        elif form == 5:
            y = d.op("Expand", y, [d.randint(1, 2) if dim == ONE else 1 for dim in y.dims])
        else:
            y = d.op("ReduceMax", y, axes=d.some_axes(y.rank, 2))
    if d.chance(0.4):
        return d.op("ReduceSum", y, axes=d.some_axes(y.rank, 3), keepdims=0)
    return d.op("Flatten", y, axis=d.any_axis(y)) if d.chance(0.5) else d.op("Reshape", y, [0] * d.randint(0, 4) + [-1])


MOTIFS = {
    **{gated: 1.5, spelled_layer_norm: 1.5, scaled_layer: 3, padded_conv: 1.5, linear: 1.5, attention: 1.5},
    **{transposed_elementwise: 2, above_rank_five: 3},
}
