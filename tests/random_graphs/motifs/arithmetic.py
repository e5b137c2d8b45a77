"""Elementwise operators, broadcasting, integer arithmetic and reductions."""

import numpy as np

from random_graphs.conditioning import Rejected
from random_graphs.draft import code
from random_graphs.drawing import BOOL, F32, ONE, fixed

ANY_RANK = (0, 1, 2, 2, 3, 3, 4, 5)
_SMOOTH = (
    *("Abs", "Neg", "Relu", "Sigmoid", "Tanh", "Exp", "Erf", "Softplus", "Softsign", "Sin", "Cos", "Atan", "Sinh"),
    *("Cosh", "Asinh", "HardSwish", "Mish", "Identity", "Dropout"),
)
_PARAMETERS = {
    **dict.fromkeys(("LeakyRelu", "Elu", "Celu", "ThresholdedRelu", "Swish"), ("alpha",)),
    **{"Selu": ("alpha", "gamma"), "HardSigmoid": ("alpha", "beta"), "Shrink": ("bias", "lambd")},
}
_REDUCTIONS = ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp")


def partner(d, x, dtype=None, low=None, high=None, grows=True):
    """A tensor that broadcasts with `x`, in either direction if it `grows`."""
    dtype = dtype or x.dtype
    known = [y for y in d.pool if y.dtype == dtype and y.dims == x.dims[x.rank - y.rank :]]
    if known and low is None and d.chance(0.2):
        return d.choice(known)
    dims = []
    for dim in x.dims[d.choice([0, 0, d.randint(0, x.rank), x.rank]) :]:
        if dim == ONE and grows and d.chance(0.5):
            dims.append(d.dim(high=3))
        elif d.chance(0.08):
            dims.append(d.unit_at_one_size(dim))
        else:
            dims.append(dim if d.is_free(dim) and d.chance(0.65) else ONE)
    if grows and len(dims) == x.rank < 5 and d.chance(0.15):
        dims.insert(0, d.dim(high=2))
    return d.operand(dims, dtype, low, high)


def shuffled(d, *operands):
    return d.sample(operands, len(operands))


def smooth(d, x=None):
    return d.op(d.choice(_SMOOTH), x or d.pick("f", ANY_RANK))


def activation(d):
    x, op = d.pick("f", ANY_RANK), d.choice([*_PARAMETERS, "Gelu", "PRelu", "PRelu"])
    if op == "PRelu":
        return d.op(op, x, partner(d, x, grows=False))
    if op == "Gelu":
        return d.op(op, x, approximate=d.maybe("tanh", "none"))
    return d.op(op, x, **{name: d.maybe(0.25, 0.5, 1.0, 1.5, 3.0) for name in _PARAMETERS[op]})


def partial_function(d):
    x = d.pick("f", ANY_RANK)
    op = d.choice(["Log", "Sqrt", "Reciprocal", "Acosh", "Asin", "Acos", "Atanh", "Tan"])
    if op in ("Asin", "Acos", "Atanh", "Tan"):
        return d.op(op, d.op("Softsign", x))
    return d.op(op, d.op("Add", d.op("Abs", x), 1.25))


def step(d):
    return d.op(d.choice(["Floor", "Ceil", "Round", "Round", "Sign", "IsNaN", "IsInf"]), d.pick("f", ANY_RANK))


def clip(d):
    x = d.pick("ffi", ANY_RANK)
    low, high = (d.maybe(*np.array(bounds, x.dtype)) for bounds in ([-1, 0, 0, 2], [0, 1, 6]))
    if d.opset < 11:
        low, high = (None if bound is None else float(bound) for bound in (low, high))
    return d.op("Clip", x, min=low, max=high)


def binary(d):
    x = d.pick("f", ANY_RANK)
    op = d.choice(["Add", "Sub", "Mul", "Div", "Mod", "Max", "Min", "Sum", "Mean"])
    if op in ("Div", "Mod"):
        divisor = partner(d, x, low=0.3, high=3) if d.chance(0.6) else partner(d, x, low=-3, high=-0.5)
        return d.op(op, x, divisor, fmod=1 if op == "Mod" else None)
    count = 1 if op in ("Add", "Sub", "Mul") else d.choice([0, 1, 1, 2])
    return d.op(op, *shuffled(d, x, *(partner(d, x) for _ in range(count))))


def with_number(d):
    x = d.pick("ffi", ANY_RANK)
    number = d.constant(np.full([1] * d.choice([0, 0, 1, x.rank]), d.choice([0, 1, 1, -1, 2, 3, 0.5, -7])), x.dtype)
    op = d.choice(["Add", "Sub", "Mul", "Div", "Max", "Min"])
    a, b = shuffled(d, x, number)
    return d.op(op, a, _nonzero(b) if op == "Div" else b)


def _nonzero(x):
    if not all(run.all() for run in x.runs):
        raise Rejected("division by zero")
    return x


def power(d):
    x = d.pick("ffi", ANY_RANK)
    if x.dtype.kind == "i":
        return d.op("Pow", x, partner(d, x, low=0, high=3))
    form = d.randrange(4)
    if form == 0:
        return d.op("Pow", x, d.constant(d.choice([0, 1, 2, 2, 3, 4, -1, -2]), d.choice([x.dtype, x.dtype, "int64"])))
    if form == 1:
        return d.op("Pow", d.constant(d.choice([2, 0.5, 10, 1]), x.dtype), x)
    if form == 2:
        return d.op("Pow", x, partner(d, x, np.dtype("int32"), 0, 3))
    return d.op("Pow", d.op("Add", d.op("Abs", x), 0.5), partner(d, x))


def integer(d):
    x = d.pick("iiiu", ANY_RANK)
    op = d.choice(["Add", "Sub", "Mul", "Div", "Div", "Mod", "Mod", "Max", "Min", "Neg", "Abs", "Sign", "Relu"])
    if op in ("Neg", "Abs", "Sign", "Relu"):
        return d.op(op, x)
    if op in ("Div", "Mod"):
        reach = d.choice([3, 9, 100])
        low, high = (-reach, -2) if x.dtype.kind == "i" and d.chance(0.4) else (1, reach)
        return d.op(op, x, partner(d, x, low=low, high=high), fmod=d.maybe(0, 1) if op == "Mod" else None)
    return d.op(op, *shuffled(d, x, partner(d, x)))


def bits(d):
    x = d.pick("iu", ANY_RANK, lambda x: x.dtype.itemsize <= 2)
    if x.dtype.itemsize > 2:
        x = d.op("Cast", x, to=code(d.choice(["int8", "uint8", "int16"])))
    op = d.choice(["BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot", "BitShift"])
    if op == "BitShift":
        return d.op(op, x, partner(d, x, low=0, high=7), direction=d.choice(["LEFT", "RIGHT"]))
    return d.op(op, x) if op == "BitwiseNot" else d.op(op, x, partner(d, x))


def compare(d, x=None):
    x = x or d.pick("ffi", ANY_RANK)
    return d.op(d.choice(["Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual"]), *shuffled(d, x, partner(d, x)))


def logic(d):
    x, op = d.pick("b", ANY_RANK), d.choice(["And", "Or", "Xor", "Not", "Equal"])
    return d.op(op, x) if op == "Not" else d.op(op, *shuffled(d, x, partner(d, x)))


def where(d):
    x = d.pick("ffi", ANY_RANK)
    condition = compare(d, x) if d.chance(0.5) else partner(d, x, BOOL)
    return d.op("Where", condition, *shuffled(d, x, partner(d, x)))


def cast(d):
    x, dtype = d.pick("ffiub", ANY_RANK), d.dtype("ffiiub")
    if x.dtype.kind == "f" and dtype.kind in "iu":
        limits = np.iinfo(dtype)
        if any(run.min() < limits.min or run.max() > limits.max for run in x.runs):
            raise Rejected("the result is undefined")
    if d.chance(0.1):
        return d.op("CastLike", x, d.operand(fixed(1), dtype, constant=1))
    return d.op("Cast", x, to=code(dtype))


def reduction(d):
    x = d.pick("fffi")
    kind = d.choice(_REDUCTIONS if x.dtype.kind == "f" else _REDUCTIONS[:8])
    axes = d.some_axes(x.rank) if d.chance(0.8) else None
    if kind == "LogSum":
        x = d.op("Abs", x)
    if x.dtype.kind == "i" and kind in ("Prod", "L2", "SumSquare") and max(abs(run).max() for run in x.runs) > 9:
        raise Rejected("it may overflow")
    noop = d.maybe(0, 1) if d.opset >= 18 and d.chance(0.3) else None
    return d.op(f"Reduce{kind}", x, axes=axes, keepdims=d.maybe(0, 0, 1), noop_with_empty_axes=noop)


def arg_reduction(d):
    x, last = d.pick("ffi"), d.maybe(0, 1, 1) if d.opset >= 12 else None
    axis = d.any_axis(x) if d.chance(0.9) else None
    return d.op(d.choice(["ArgMax", "ArgMin"]), x, axis=axis, keepdims=d.maybe(0, 1), select_last_index=last)


def cumulative(d):
    x = d.pick("ffi")
    axis = d.constant(d.any_axis(x), d.choice(["int32", "int64"]))
    return d.op("CumSum", x, axis, exclusive=d.maybe(0, 1), reverse=d.maybe(0, 1))


def quantize(d):
    x, dtype = d.pick("f"), d.choice(["uint8", "int8"])
    axis = d.any_axis(x) if d.opset >= 13 and d.chance(0.4) else None
    dims = [] if axis is None else fixed(x.size(axis))
    scale = d.operand(dims, F32, 0.01, 0.2, constant=0.9)
    zero = d.operand(dims, dtype, 0, 100, constant=0.9) if d.chance(0.8) else None
    y = d.op("QuantizeLinear", x, scale, y_zero_point=zero, axis=axis)
    return d.op("DequantizeLinear", y, scale, x_zero_point=zero, axis=axis) if d.chance(0.7) else y


MOTIFS = {
    **{smooth: 3, activation: 3, partial_function: 1, step: 2, clip: 2, binary: 5, with_number: 3, power: 2},
    **{integer: 6, bits: 1, compare: 2, logic: 1, where: 3, cast: 4, reduction: 7, arg_reduction: 2},
    **{cumulative: 1, quantize: 1},
}
