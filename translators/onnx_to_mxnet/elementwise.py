import math
from functools import reduce
from typing import Literal

import numpy as np
from onnx import helper

from registry import Unsupported, onnx_to_mxnet
from translators.analysis.values import is_whole
from translators.builders.mxnet.builder import MxnetBuilder
from translators.builders.mxnet.limits import working_type
from translators.ir.graph import BOOL, DOUBLE, FLOAT, INT, Value, is_integer
from translators.ir.match import made_by
from translators.onnx_to_mxnet.numbers import scalar_of, wrapped

_FUNCTIONS = {
    **{op: op.lower() for op in ("Ceil", "Erf", "Exp", "Expm1", "Floor", "Log", "Log1p", "Reciprocal", "Sqrt")},
    **{op: op.lower() for op in ("Cos", "Cosh", "Sin", "Sinh", "Tan")},
    **{op: "arc" + op[1:] for op in ("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh")},
    "Not": "logical_not",
    "Round": "_npi_around",  # the only one that rounds halves to even
}
# Each broadcasting operator's twins that take a number: on the right, and on the left.
_WITH_SCALAR = {
    "add": ("plus", "plus"),
    "sub": ("minus", "rminus"),
    "div": ("div", "rdiv"),
    "mod": ("mod", "rmod"),
    **{kind: (kind, kind) for kind in ("mul", "maximum", "minimum", "equal")},
    **{f"greater{tail}": (f"greater{tail}", f"lesser{tail}") for tail in ("", "_equal")},
    **{f"lesser{tail}": (f"lesser{tail}", f"greater{tail}") for tail in ("", "_equal")},
}


def binary(g: MxnetBuilder, kind: str, a: Value, b: Value) -> Value:
    for twin, x, other in zip(_WITH_SCALAR.get(kind, ()), (a, b), (b, a), strict=False):
        if x.known_shape is not None and (number := scalar_of(other, x)) is not None:
            return g.scalar_op(twin, x, number)
    return g.op(f"broadcast_{kind}", a, b)


def _register_function(op: str, name: str) -> None:
    @onnx_to_mxnet(op)
    def function(g: MxnetBuilder, x: Value) -> Value:
        return g.op(name, x)


def _register_binary(op: str, kind: str, overflows: bool = False) -> None:
    @onnx_to_mxnet(op)
    def operator(g: MxnetBuilder, first: Value, *others: Value) -> Value:
        y = reduce(lambda a, b: binary(g, kind, a, b), others, first)
        return wrapped(g, y, first.dtype) if overflows else y


def _register_bitwise(kind: str) -> None:
    @onnx_to_mxnet(f"Bitwise{kind}")
    def bitwise(g: MxnetBuilder, a: Value, b: Value) -> Value:
        return g.op(f"_npi_bitwise_{kind.lower()}", a, b)


for _op, _name in _FUNCTIONS.items():
    _register_function(_op, _name)
for _op in ("Add", "Sub", "Mul", "Div"):
    _register_binary(_op, _op.lower(), overflows=True)
for _op in ("And", "Or", "Xor"):
    _register_binary(_op, f"logical_{_op.lower()}")
    _register_bitwise(_op)
_register_binary("Max", "maximum")
_register_binary("Min", "minimum")
_register_binary("Equal", "equal")
_register_binary("Less", "lesser")
_register_binary("LessOrEqual", "lesser_equal")
_register_binary("Greater", "greater")
_register_binary("GreaterOrEqual", "greater_equal")


@onnx_to_mxnet("Neg")
def neg(g: MxnetBuilder, x: Value) -> Value:
    return wrapped(g, g.negative(x), x.dtype)


@onnx_to_mxnet("Abs")
def abs_(g: MxnetBuilder, x: Value) -> Value:
    """MXNet's own goes through a double, which cannot hold every int64."""
    return wrapped(g, g.broadcast_maximum(x, g.negative(x)) if g.type_of(x) == INT else g.abs(x), x.dtype)


@onnx_to_mxnet("Sign")
def sign(g: MxnetBuilder, x: Value) -> Value:
    """MXNet's own gives 0 for NaN."""
    return g.sign(x) if is_integer(x.dtype) else g.where(is_nan(g, x), x, g.sign(x))


@onnx_to_mxnet("IsNaN")
def is_nan(g: MxnetBuilder, x: Value) -> Value:
    return g.broadcast_not_equal(x, x)


@onnx_to_mxnet("Mod")
def mod(g: MxnetBuilder, a: Value, b: Value, *, fmod: int) -> Value:
    """MXNet's remainder has the divisor's sign, is 0 for a divisor of 0, and goes through a double."""
    if is_integer(a.dtype):
        rest = g.broadcast_sub(a, g.broadcast_mul(binary(g, "div", a, b), b))
        signs_differ = g.scalar_op("lesser", g.broadcast_mul(g.sign(rest), g.sign(b)), 0)
        return rest if fmod else g.broadcast_add(rest, g.broadcast_mul(signs_differ, b))
    y = g.broadcast_mul(g.broadcast_mod(g.abs(a), g.abs(b)), g.sign(a)) if fmod else binary(g, "mod", a, b)
    is_never_zero = b.const is not None and b.const.all()
    return y if is_never_zero else g.select(b, y, np.array(math.nan, g.type_of(a)))


@onnx_to_mxnet("Pow")
def pow_(g: MxnetBuilder, base: Value, exponent: Value) -> Value:
    if is_integer(base.dtype):  # MXNet would compute it in float32
        y = g.broadcast_power(g.cast(base, DOUBLE), g.cast(exponent, DOUBLE))
        return wrapped(g, g.cast(y, g.type_of(base)), base.dtype)
    if (number := scalar_of(exponent, base)) is not None:
        return g.square(base) if number == 2 else g.scalar_op("power", base, number)
    return g.broadcast_power(base, g.cast(exponent, g.type_of(base)))


@onnx_to_mxnet("Clip")
def clip(g: MxnetBuilder, x: Value, low: float, high: float) -> Value:
    if g.type_of(x) != FLOAT or not low <= high:
        raise Unsupported("MXNet's clip takes two float32 bounds in order")
    return g.clip(x, a_min=low, a_max=high)


@onnx_to_mxnet("Where")
def where(g: MxnetBuilder, condition: Value, a: Value, b: Value) -> Value:
    if condition.shape == a.shape == b.shape:
        return g.where(condition, a, b, gives=g.type_of(a))
    return g.select(condition, a, b)


@onnx_to_mxnet("BitwiseNot")
def bitwise_not(g: MxnetBuilder, x: Value) -> Value:
    if x.dtype == np.uint64:
        raise Unsupported("it sets the top bit of a uint64, which MXNet's int64 cannot hold")
    return g.scalar_op("rminus", x, int(np.iinfo(x.dtype).max) if x.dtype.kind == "u" else -1)


@onnx_to_mxnet("BitShift")
def bit_shift(g: MxnetBuilder, x: Value, amount: Value, *, direction: Literal["LEFT", "RIGHT"]) -> Value:
    """By powers of two in int64, at most 32 bits at a time. An amount outside the type shifts every bit out."""
    bits = 8 * x.dtype.itemsize
    y, count = g.cast(x, INT), g.cast(amount, INT)
    count = g.where(g.scalar_op("lesser", count, 0), g.filled_like(count, bits), g.scalar_op("minimum", count, bits))
    parts = [count] if bits <= 32 else [g.scalar_op("minimum", count, 32), g.scalar_op("minus", count, 32)]
    for part in parts:
        factor = g.take(2 ** np.arange(33, dtype=INT), part, mode="clip")
        if direction == "LEFT":
            y = g.broadcast_mul(y, factor)
        else:  # division rounds towards zero, so the bits that fall off are cleared first
            y = g.broadcast_div(g.op("_npi_bitwise_and", y, g.negative(factor)), factor)
    return wrapped(g, y, x.dtype)


@onnx_to_mxnet("Cast", ignore=dict.fromkeys(("saturate", "round_mode"), "only for 8-bit floats, which are refused"))
def cast(g: MxnetBuilder, x: Value, *, to: int) -> Value:
    dtype = helper.tensor_dtype_to_np_dtype(to)
    if dtype == BOOL:
        return g.scalar_op("not_equal", x, 0)
    if dtype == np.float16:
        return g.cast(x, dtype)
    if issubclass(dtype.type, np.integer):
        y = g.cast(x, working_type(dtype))
        may_overflow = is_integer(x.dtype) and not np.can_cast(x.dtype, dtype)
        return wrapped(g, y, dtype) if may_overflow else y
    # Integers below 8 bits cannot be wrapped round, but quantizing has already clipped them to their range.
    is_saturated = is_integer(dtype) and made_by(x, "Clip") is not None and is_whole(x)
    is_float = issubclass(dtype.type, np.floating) or dtype.name == "bfloat16"
    if not (is_float or is_saturated):
        raise Unsupported(f"attribute to={'string' if dtype.kind == 'O' else dtype} is not supported")
    return g.cast(x, working_type(dtype))
