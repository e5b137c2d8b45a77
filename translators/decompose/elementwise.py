import math

import numpy as np

from registry import Unsupported, decompose
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import BOOL, FLOAT, INT32, Value


@decompose("Sum")
def sum_(_: OnnxBuilder, x: Value, *others: Value) -> Value:
    return sum(others, x)


@decompose("Mean")
def mean(_: OnnxBuilder, x: Value, *others: Value) -> Value:
    return sum(others, x) / (1 + len(others))


@decompose("Reciprocal")
def reciprocal(_: OnnxBuilder, x: Value) -> Value:
    return 1 / x


@decompose("Clip")
def clip(g: OnnxBuilder, x: Value, low: Value | None = None, high: Value | None = None) -> Value:
    x = g.Max(x, g.scalar(low)) if low else x
    return g.Min(x, g.scalar(high)) if high else x


@decompose("IsInf")
def is_inf(g: OnnxBuilder, x: Value, *, detect_negative: int, detect_positive: int) -> Value:
    if detect_negative and detect_positive:
        return g.Equal(g.Abs(x), math.inf)
    if detect_negative or detect_positive:
        return g.Equal(x, math.inf if detect_positive else -math.inf)
    return g.full(g.Shape(x), 0, BOOL)


@decompose("Log1p")
def log1p(g: OnnxBuilder, x: Value) -> Value:
    """Near 0, dividing by what the rounded sum really added cancels its rounding error."""
    if x.dtype == np.float64:
        raise Unsupported(
            "on float64 it resolves inputs near -1 that float32 cannot tell from -1", "export it in float32"
        )
    total = x + 1
    near_zero = g.Where(g.Equal(total, 1), x, g.Log(total) * (x / (total - 1)))
    return g.Where(g.Less(g.Abs(x), 0.5), near_zero, g.Log(total))


@decompose("Expm1")
def expm1(g: OnnxBuilder, x: Value) -> Value:
    power = g.Exp(x)
    near_zero = g.Where(g.Equal(power, 1), x, (power - 1) * (x / g.Log(power)))
    return g.Where(g.Less(g.Abs(x), 0.5), near_zero, power - 1)


def _bit_count(x: Value) -> int:
    if x.dtype.itemsize > 2:
        raise Unsupported(f"the bits of {x.dtype} do not fit in a float32", "use integers of 8 or 16 bits")
    return 8 * x.dtype.itemsize


def _as_type_of(g: OnnxBuilder, real: Value, x: Value) -> Value:
    """`real` in the type of `x`. The cast goes through int32, so that the result wraps round."""
    return g.cast(g.cast(real, INT32), x.dtype)


def _register_bitwise(op: str, weight_of_sum: int, weight_of_and: int) -> None:
    @decompose(op)
    def bitwise(g: OnnxBuilder, a: Value, b: Value) -> Value:
        """a | b is a + b - (a & b), and a ^ b is a + b - 2 (a & b)."""
        left, right = g.cast(a, FLOAT), g.cast(b, FLOAT)
        result = (left + right) * weight_of_sum
        for bit in range(_bit_count(a)):
            first, second = (g.Floor(x / 2**bit) - 2 * g.Floor(x / 2 ** (bit + 1)) for x in (left, right))
            result += first * second * (weight_of_and * 2**bit)
        return _as_type_of(g, result, a)


_register_bitwise("BitwiseAnd", 0, 1)
_register_bitwise("BitwiseOr", 1, -1)
_register_bitwise("BitwiseXor", 1, -2)


@decompose("BitwiseNot")
def bitwise_not(_: OnnxBuilder, x: Value) -> Value:
    if x.dtype.kind == "u":
        return 2 ** _bit_count(x) - 1 - x
    return -1 - x


@decompose("BitShift")
def bit_shift(g: OnnxBuilder, x: Value, amount: Value, *, direction: str) -> Value:
    bits = _bit_count(x)
    real = g.cast(x, FLOAT)
    count = g.cast(amount, FLOAT)
    count = g.Where(g.Less(count, 0), bits, g.Min(count, bits))
    factor = g.Gather(2 ** np.arange(bits + 1, dtype=np.float32), g.cast(count, INT32))
    if direction == "RIGHT":
        return _as_type_of(g, g.Floor(real / factor), x)
    shifted = real * factor
    return _as_type_of(g, shifted - g.Floor(shifted / 2**bits) * 2**bits, x)


def _log_of_root_sum(g: OnnxBuilder, x: Value, sign: int) -> Value:
    """log(x + sqrt(x * x + sign)) for x from 0 up, without squaring a large x or losing a small one."""
    large = g.Log(x) + g.Log(1 + g.Sqrt(1 + sign / x / x))
    small = g.Log1p(x + x * x / (1 + g.Sqrt(x * x + 1))) if sign > 0 else g.Log(x + g.Sqrt((x - 1) * (x + 1)))
    return g.Where(g.Greater(x, 2), large, small)


@decompose("Asinh")
def asinh(g: OnnxBuilder, x: Value) -> Value:
    real = g.cast(x, FLOAT)
    return g.cast(g.Sign(real) * _log_of_root_sum(g, g.Abs(real), 1), x.dtype)


@decompose("Acosh")
def acosh(g: OnnxBuilder, x: Value) -> Value:
    return _log_of_root_sum(g, x, -1)
