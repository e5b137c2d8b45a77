import math
from functools import reduce

import numpy as np
from onnx import helper

from registry import onnx_to_nn
from translators.analysis.values import is_whole
from translators.builders.coreml.common_limits import check_cast
from translators.builders.coreml.nn import NeuralNetworkBuilder
from translators.ir.graph import BOOL, Value, is_integer
from translators.onnx_to_nn.numbers import scalar_of, typed, wrapped


def _register_layer(op: str, layer: str) -> None:
    @onnx_to_nn(op)
    def same_layer(g: NeuralNetworkBuilder, *inputs: Value) -> Value:
        return g.layer(layer, *inputs)


def _register_function(op: str) -> None:
    @onnx_to_nn(op)
    def function(g: NeuralNetworkBuilder, x: Value) -> Value:
        return g.unary(op.upper(), x)


def _register_comparison(op: str, layer: str) -> None:
    @onnx_to_nn(op)
    def comparison(g: NeuralNetworkBuilder, a: Value, b: Value) -> Value:
        alpha = scalar_of(b, a)
        return g.layer(layer, a, b) if alpha is None else g.layer(layer, a, alpha=alpha)


def _register_commutative(op: str, layer: str) -> None:
    @onnx_to_nn(op)
    def commutative(g: NeuralNetworkBuilder, a: Value, b: Value) -> Value:
        if op == "Mul" and a.dtype.kind in "iu" and a.dtype.itemsize == 2:
            return _product_of_16_bits(g, a, b)
        for x, other in ((a, b), (b, a)):
            if (alpha := scalar_of(other, x)) is not None:
                return wrapped(g, g.layer(layer, x, alpha=alpha), a.dtype)
        # The older layer runs on more compute units, but does not broadcast.
        kind = layer if a.shape == b.shape else f"{layer}Broadcastable"
        return wrapped(g, g.layer(kind, a, b), a.dtype)


def _product_of_16_bits(g: NeuralNetworkBuilder, a: Value, b: Value) -> Value:
    """Multiplies by one byte of `b` at a time, since a float would round the whole product before it wraps."""
    high = g.floor(g.affine(b, 1 / 256))
    low = g.addBroadcastable(b, g.affine(high, -256.0))
    upper = wrapped(g, g.multiplyBroadcastable(a, high), a.dtype)
    lower = wrapped(g, g.multiplyBroadcastable(a, low), a.dtype)
    shifted = wrapped(g, g.affine(upper, 256.0), a.dtype)
    return wrapped(g, g.addBroadcastable(shifted, lower), a.dtype)


def _register_extreme(op: str) -> None:
    @onnx_to_nn(op)
    def extreme(g: NeuralNetworkBuilder, *inputs: Value) -> Value:
        return reduce(lambda a, b: g.layer(f"{op.lower()}Broadcastable", a, b), inputs)


for _op in ("Ceil", "Floor", "Sign", "Erf", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan"):
    _register_layer(_op, _op.lower())
for _op in ("Sinh", "Cosh", "Asinh", "Acosh", "Atanh"):
    _register_layer(_op, _op.lower())
for _op in ("And", "Not", "Or", "Xor"):
    _register_layer(_op, f"logical{_op}")
for _op in ("Exp", "Sqrt"):
    _register_function(_op)
_register_layer("Where", "whereBroadcastable")
_register_comparison("Equal", "equal")
_register_comparison("Less", "lessThan")
_register_comparison("LessOrEqual", "lessEqual")
_register_comparison("Greater", "greaterThan")
_register_comparison("GreaterOrEqual", "greaterEqual")
_register_commutative("Add", "add")
_register_commutative("Mul", "multiply")
_register_extreme("Max")
_register_extreme("Min")


@onnx_to_nn("Abs")
def abs_(g: NeuralNetworkBuilder, x: Value) -> Value:
    return wrapped(g, g.unary("ABS", x), x.dtype)


@onnx_to_nn("Log")
def log(g: NeuralNetworkBuilder, x: Value) -> Value:
    """The layer always adds an epsilon, which would make the logarithm of 0 finite."""
    return g.whereBroadcastable(g.equal(x, alpha=0.0), -math.inf, g.unary("LOG", x))


@onnx_to_nn("Neg")
def neg(g: NeuralNetworkBuilder, x: Value) -> Value:
    return wrapped(g, g.multiply(x, alpha=-1.0), x.dtype)


@onnx_to_nn("Sub")
def sub(g: NeuralNetworkBuilder, a: Value, b: Value) -> Value:
    alpha = scalar_of(b, a)
    return wrapped(g, g.subtractBroadcastable(a, b) if alpha is None else g.add(a, alpha=-alpha), a.dtype)


@onnx_to_nn("Div")
def div(g: NeuralNetworkBuilder, a: Value, b: Value) -> Value:
    if not is_integer(a.dtype):
        return g.divideBroadcastable(a, b)
    # Taking off the remainder first keeps the quotient whole on devices that divide by a reciprocal.
    multiple = g.subtractBroadcastable(a, _remainder(g, a, b))
    return wrapped(g, g.round(g.divideBroadcastable(multiple, b)), a.dtype)


def _remainder(g: NeuralNetworkBuilder, a: Value, b: Value) -> Value:
    """The remainder with the dividend's sign. Reports of what Core ML's layer gives agree only for positive numbers."""
    return g.multiplyBroadcastable(g.modBroadcastable(g.unary("ABS", a), g.unary("ABS", b)), g.sign(a))


@onnx_to_nn("Mod")
def mod(g: NeuralNetworkBuilder, a: Value, b: Value, *, fmod: int) -> Value:
    remainder = _remainder(g, a, b)
    if fmod:
        return remainder
    signs_differ = g.lessThan(g.multiplyBroadcastable(g.sign(remainder), g.sign(b)), alpha=0.0)
    return g.whereBroadcastable(signs_differ, g.addBroadcastable(remainder, b), remainder)


@onnx_to_nn("Pow")
def pow_(g: NeuralNetworkBuilder, base: Value, exponent: Value) -> Value:
    if (alpha := scalar_of(exponent, base)) is not None:
        y = g.unary("POWER", base, alpha)
    elif scalar_of(base, exponent) == 2:  # with a constant base of 2, devices have returned the exponent's square
        y = g.exp2(exponent)
    elif base.const is not None and (base.const == 2).all():
        y = g.multiplyBroadcastable(g.exp2(exponent), np.ones(base.const.shape))
    else:
        y = g.powBroadcastable(base, exponent)
    if is_integer(base.dtype) and is_whole(exponent):  # a float power may fall just short of the whole number
        y = g.addBroadcastable(y, g.affine(g.sign(y), 0.25))
    return typed(g, y, base.dtype)


@onnx_to_nn("Round")
def round_(g: NeuralNetworkBuilder, x: Value) -> Value:
    """Compute units round ties differently. So a tie is halved, rounded and doubled, which gives the even neighbour."""
    nearest = g.round(x)
    is_tie = g.equal(g.unary("ABS", g.subtractBroadcastable(x, nearest)), alpha=0.5)
    return g.whereBroadcastable(is_tie, g.affine(g.round(g.affine(x, 0.5)), 2.0), nearest)


@onnx_to_nn("Clip")
def clip(g: NeuralNetworkBuilder, x: Value, low: float = -math.inf, high: float = math.inf) -> Value:
    if not math.isinf(low) and not math.isinf(high):
        return g.clip(x, minVal=min(low, high), maxVal=high)
    if low != -math.inf:
        x = g.unary("THRESHOLD", x, low)
    if high != math.inf:
        x = g.minBroadcastable(x, high)
    return x


@onnx_to_nn("IsNaN")
def is_nan(g: NeuralNetworkBuilder, x: Value) -> Value:
    return g.notEqual(x, x)


@onnx_to_nn("Cast", ignore=dict.fromkeys(("saturate", "round_mode"), "only for 8-bit floats, which are refused"))
def cast(g: NeuralNetworkBuilder, x: Value, *, to: int) -> Value:
    dtype = helper.tensor_dtype_to_np_dtype(to)
    if dtype == BOOL:
        return g.notEqual(x, alpha=0.0)
    check_cast(x, dtype)
    if dtype.name in ("float16", "bfloat16"):
        g.warn(f"tensors of the type {dtype} are kept in float32, without its rounding")
    if not is_integer(dtype):
        return x
    y = x if is_whole(x) else g.truncate(x)
    return wrapped(g, y, dtype) if is_integer(x.dtype) and not np.can_cast(x.dtype, dtype) else y
