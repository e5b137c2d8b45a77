"""Large values, infinities and NaN that never reach an output, and empty tensors that vanish again."""

import numpy as np

from random_graphs.drawing import F32, I64
from random_graphs.motifs.arithmetic import partner, shuffled
from random_graphs.motifs.shapes import bound

_SATURATING = ("Sigmoid", "Tanh", "Softplus", "Softsign", "Erf", "Elu", "Selu", "Celu", "Mish", "Gelu", "HardSwish")


def large_values(d):
    x = d.operand([d.dim() for _ in range(d.randint(1, 3))], F32, -120, 120, constant=0.1)
    if d.chance(0.6):
        return d.op(d.choice([*_SATURATING, "Asinh", "Atan"]), x)
    if d.chance(0.5):
        return d.op("ReduceLogSumExp", x, axes=d.some_axes(x.rank))
    return d.op(d.choice(["Softmax", "LogSoftmax"]), x, axis=d.any_axis(x))


def guarded(d):
    x = d.pick("f")
    op, *others = d.choice([("Log",), ("Sqrt",), ("Pow", 0.5), ("Reciprocal",), ("Acosh",)])
    undefined = d.op(op, x if d.chance(0.5) else d.op("Relu", x), *others, is_passing=True)
    if d.chance(0.6):
        return d.op("Where", d.op("Greater", x, 1.1), undefined, partner(d, x))
    is_bad = d.op("Or", d.op("IsNaN", undefined), d.op("IsInf", undefined))
    return d.op("Where", is_bad, partner(d, x), undefined)


def masked(d):
    x, sign = d.pick("f"), d.choice([1, -1])
    far = d.constant(sign * d.choice([np.inf, np.finfo(F32).max]), x.dtype)
    y = d.op("Where", partner(d, x, np.dtype(bool)), far, x, is_passing=True)
    if d.chance(0.3):
        y = d.op("Gather", y, d.constant(d.ints(2, 0, y.least(0) - 1), I64), is_passing=True)
    form = d.randrange(4)
    if form == 0:
        return d.op("Min" if sign > 0 else "Max", *shuffled(d, y, partner(d, y)))
    if form == 1:
        return d.op("Clip", y, min=np.array(-1, y.dtype), max=np.array(1, y.dtype))
    if form == 2:
        return d.op("ReduceMin" if sign > 0 else "ReduceMax", y, axes=d.some_axes(y.rank))
    return d.op(d.choice(["Sigmoid", "Tanh", "Sign", *["Exp", "Relu"] * (sign < 0)]), y)


def empty_part(d):
    x = d.pick("ffi")
    axis = d.any_axis(x)
    start, end = d.choice([(0, 0), (1, 1), (x.size(axis), 1000), (1000, 2000), (-1, 0)])
    empty = d.op("Slice", x, starts=bound(d, start), ends=bound(d, end), axes=[axis], is_passing=True)
    if d.chance(0.4):
        empty = d.op("Neg", empty, is_passing=True)
    return d.op("Concat", *shuffled(d, x, empty), axis=axis)


MOTIFS = {large_values: 1.5, guarded: 1.5, masked: 1.5, empty_part: 1}
