"""Special functions that ONNX lacks, from series that reach float32's precision."""

import math
from collections.abc import Sequence

from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import DOUBLE, Value

# The coefficients of M. Giles, "Approximating the erfinv function", highest power first.
_ERFINV_CENTRE = (
    *(2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087),
    *(-0.00125372503, -0.00417768164, 0.246640727, 1.50140941),
)
_ERFINV_TAILS = (
    *(-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773),
    *(-0.0076224613, 0.00943887047, 1.00167406, 2.83297682),
)
_SHIFT = 4  # Stirling's series is precise enough from here up


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = x * coefficients[0] + coefficients[1]
    for coefficient in coefficients[2:]:
        total = total * x + coefficient
    return total


def _note_precision(g: OnnxBuilder, x: Value) -> None:
    if x.dtype == DOUBLE:
        g.warn(f"{g.origin[0]} is computed to float32's precision, although its input is float64")


def erfinv(g: OnnxBuilder, x: Value) -> Value:
    _note_precision(g, x)
    w = -g.Log((1 - x) * (1 + x))
    factor = g.Where(g.Less(w, 5), _polynomial(w - 2.5, _ERFINV_CENTRE), _polynomial(g.Sqrt(w) - 3, _ERFINV_TAILS))
    return g.Where(g.Equal(g.Abs(x), 1), math.inf, factor) * x


def _log_gamma_of_positive(g: OnnxBuilder, x: Value) -> Value:
    _note_precision(g, x)
    is_small = g.Less(x, _SHIFT)
    z = g.Where(is_small, x + _SHIFT, x)
    series = _polynomial(1 / (z * z), (-1 / 1680, 1 / 1260, -1 / 360, 1 / 12)) / z
    stirling = (z - 0.5) * (g.Log(z) - 1) + (math.log(2 * math.pi) - 1) / 2 + series
    return stirling - g.Log(g.Where(is_small, math.prod((x + step for step in range(1, _SHIFT)), start=x), 1))


def _sine_size(g: OnnxBuilder, x: Value) -> Value:
    """|sin(pi x)|, which is exactly 0 at whole numbers."""
    return g.Sin(g.Abs(x - g.Round(x)) * math.pi)


def gammaln(g: OnnxBuilder, x: Value) -> Value:
    is_negative = g.Less(x, 0)
    y = _log_gamma_of_positive(g, g.Where(is_negative, 1 - x, x))
    return g.Where(is_negative, math.log(math.pi) - g.Log(_sine_size(g, x)) - y, y)


def gamma(g: OnnxBuilder, x: Value) -> Value:
    size, whole = g.Exp(gammaln(g, x)), g.Floor(x)
    is_odd = g.Not(g.Equal(g.Floor(whole / 2) * 2, whole))
    left = g.Where(g.Equal(x, whole), math.nan, g.Where(is_odd, -size, size))
    return g.Where(g.Less(x, 0), left, size)


def digamma(g: OnnxBuilder, x: Value) -> Value:
    _note_precision(g, x)
    is_negative = g.Less(x, 0)
    positive = g.Where(is_negative, 1 - x, x)
    z = positive + _SHIFT
    y = g.Log(z) - 0.5 / z + _polynomial(1 / (z * z), (1 / 240, -1 / 252, 1 / 120, -1 / 12, 0))
    for step in range(_SHIFT):
        y -= 1 / (positive + step)
    y = g.Where(is_negative, y - math.pi / g.Tan((x - g.Round(x)) * math.pi), y)
    return g.Where(g.And(g.LessOrEqual(x, 0), g.Equal(x, g.Floor(x))), math.inf, y)
