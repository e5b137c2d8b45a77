"""Functions of one tensor. On integers they give integers, except for MXNet 2's NumPy-style ones."""

import math
import sys
from collections.abc import Callable

import numpy as np

from registry import Invalid, Unsupported, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import BOOL, DOUBLE, FLOAT, DType, Value
from translators.mxnet_to_onnx import special
from translators.mxnet_to_onnx.arguments import COUNT
from translators.mxnet_to_onnx.numbers import as_real, as_type, is_real, is_true, scalar_like

Function = Callable[[OnnxBuilder, Value], Value]


def _plain(op: str) -> Function:
    return lambda g, x: g.op(op, x)


def cube_root(g: OnnxBuilder, x: Value) -> Value:
    return g.Sign(x) * g.Pow(g.Abs(x), scalar_like(g, 1 / 3, x.dtype))


def truncate(g: OnnxBuilder, x: Value) -> Value:
    return g.Where(g.Less(x, 0), g.Ceil(x), g.Floor(x))


def round_away(g: OnnxBuilder, x: Value) -> Value:
    """Halves go away from zero. Adding 0.5 first would itself round."""
    whole = truncate(g, x)
    return g.Where(g.GreaterOrEqual(g.Abs(x - whole), 0.5), whole + g.Sign(x), whole)


def _round_down(g: OnnxBuilder, x: Value) -> Value:
    """To the nearest, with halves going down."""
    return g.Where(g.Greater(x - g.Floor(x), 0.5), g.Ceil(x), g.Floor(x))


def _log1p(g: OnnxBuilder, x: Value) -> Value:
    return g.Log(x + 1) if x.dtype == DOUBLE else g.Log1p(x)


_OF_REALS: dict[str, Function] = {
    **{name: _plain(name.title()) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "log", "sqrt")},
    **{name: _plain(name.title()) for name in ("erf", "sigmoid", "softsign", "reciprocal")},
    **{f"arc{name}": _plain(f"A{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "log2": lambda g, x: g.Log(x) / math.log(2),
    "log10": lambda g, x: g.Log(x) / math.log(10),
    "log1p": _log1p,
    "expm1": lambda g, x: g.Expm1(x),
    "rsqrt": lambda g, x: g.Reciprocal(g.Sqrt(x)),
    "cbrt": cube_root,
    "rcbrt": lambda g, x: g.Reciprocal(cube_root(g, x)),
    "degrees": lambda _, x: x * (180 / math.pi),
    "radians": lambda _, x: x * (math.pi / 180),
    "log_sigmoid": lambda g, x: -g.Softplus(-x),
    "mish": lambda g, x: x * g.Tanh(g.Softplus(x)),
    "erfinv": special.erfinv,
    "gamma": special.gamma,
    "gammaln": special.gammaln,
    "digamma": special.digamma,
}
_ROUNDINGS: dict[str, Function] = {
    "ceil": _plain("Ceil"),
    "floor": _plain("Floor"),
    "rint": _round_down,
    **dict.fromkeys(("fix", "trunc"), truncate),
    **dict.fromkeys(("round", "_contrib_round_ste"), round_away),
}
_OF_NUMBERS: dict[str, Function] = {
    **dict.fromkeys(("abs", "_npi_absolute"), _plain("Abs")),
    **dict.fromkeys(("sign", "_contrib_sign_ste"), _plain("Sign")),
    "negative": lambda g, x: 0 - x if x.dtype.kind == "u" else g.Neg(x),
    "square": lambda _, x: x * x,
    "relu": lambda g, x: g.Relu(x) if is_real(x) else g.Max(x, 0),
    "logical_not": lambda g, x: as_type(g, g.Not(is_true(g, x)), x.dtype),
    "_npi_logical_not": lambda g, x: g.Not(is_true(g, x)),
    "_npi_bitwise_not": lambda g, x: g.Not(x) if x.dtype == BOOL else g.BitwiseNot(x),
    "_npi_isnan": lambda g, x: g.IsNaN(as_real(g, x)),
    "_npi_isinf": lambda g, x: g.Equal(g.Abs(as_real(g, x)), math.inf),
    "_npi_isposinf": lambda g, x: g.Equal(as_real(g, x), math.inf),
    "_npi_isneginf": lambda g, x: g.Equal(as_real(g, x), -math.inf),
    "_npi_isfinite": lambda g, x: g.Less(g.Abs(as_real(g, x)), math.inf),
}
# MXNet 2's NumPy-style forms of these give floats for integers.
_PROMOTED = (
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "arcsin", "arccos", "arctan", "arcsinh", "arccosh", "arctanh"),
    *("exp", "expm1", "log", "log2", "log10", "log1p", "sqrt", "cbrt", "degrees", "radians"),
    *("ceil", "floor", "rint", "fix", "trunc"),
)


def _in_own_type(function: Function) -> Function:
    return lambda g, x: as_type(g, function(g, as_real(g, x)), x.dtype)


def _unless_whole(function: Function) -> Function:
    return lambda g, x: function(g, x) if is_real(x) else x


UNARY: dict[str, Function] = {
    **{name: _in_own_type(function) for name, function in _OF_REALS.items()},
    **{name: _unless_whole(function) for name, function in _ROUNDINGS.items()},
    **_OF_NUMBERS,
}


def _register(name: str, function: Function) -> None:
    @mxnet_to_onnx(name)
    def unary(g: OnnxBuilder, x: Value) -> Value:
        return function(g, x)


def _register_numpy(name: str, function: Function) -> None:
    @mxnet_to_onnx(name)
    def unary(g: OnnxBuilder, x: Value, *, mxnet_version: int) -> Value:
        return function(g, as_real(g, x) if mxnet_version >= 20000 else x)


for _name, _function in UNARY.items():
    _register(_name, _function)
for _name in _PROMOTED:
    _register_numpy(f"_npi_{_name}", UNARY[_name])


@mxnet_to_onnx("Cast")
def cast(g: OnnxBuilder, x: Value, *, dtype: DType) -> Value:
    return as_type(g, x, dtype)


@mxnet_to_onnx("amp_cast")
def amp_cast(g: OnnxBuilder, x: Value, *, dtype: DType) -> Value:
    return as_type(g, x, dtype) if is_real(x) else x


@mxnet_to_onnx("amp_multicast", ignore={"num_outputs": COUNT["num_args"]})
def amp_multicast(g: OnnxBuilder, *xs: Value, cast_narrow: bool = False) -> list[Value]:
    types = sorted((x.dtype for x in xs if is_real(x)), key=lambda dtype: dtype.itemsize) or [FLOAT]
    return [amp_cast(g, x, dtype=types[0 if cast_narrow else -1]) for x in xs]


@mxnet_to_onnx("clip")
def clip(g: OnnxBuilder, x: Value, *, a_min: float, a_max: float) -> Value:
    if not is_real(x):
        limits = np.iinfo(x.dtype)
        a_min, a_max = max(a_min, limits.min), min(a_max, limits.max)
    low, high = scalar_like(g, a_min, x.dtype), scalar_like(g, a_max, x.dtype)
    return g.Clip(x, low, high) if a_min <= a_max else g.Where(g.Greater(x, high), high, low)


@mxnet_to_onnx("_npi_around")
def around(g: OnnxBuilder, x: Value, *, decimals: int = 0) -> Value:
    if not is_real(x) and decimals >= 0:
        return x
    if abs(decimals) > sys.float_info.max_10_exp:
        raise Invalid(f"decimals={decimals} is beyond the range of any float")
    real = x if is_real(x) else g.cast(x, DOUBLE)
    scale = 10.0 ** abs(decimals)
    rounded = g.Round(real * scale) / scale if decimals > 0 else g.Round(real / scale) * scale
    return as_type(g, rounded, x.dtype)


@mxnet_to_onnx("_npi_nan_to_num", ignore={"copy": "a symbol's inputs are never changed"})
def nan_to_num(
    g: OnnxBuilder, x: Value, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Value:
    if not is_real(x):
        return x
    largest = float(np.finfo(x.dtype).max)
    y = g.Where(g.Equal(x, math.inf), largest if posinf is None else posinf, x)
    y = g.Where(g.Equal(x, -math.inf), -largest if neginf is None else neginf, y)
    return g.Where(g.IsNaN(x), nan, y)


@mxnet_to_onnx("smooth_l1")
def smooth_l1(g: OnnxBuilder, x: Value, *, scalar: float = 1.0) -> Value:
    if not 1e-19 < abs(scalar) < 1e19:
        raise Unsupported(f"attribute scalar={scalar:g} has a square that float32 cannot divide by")
    knee = 1 / scalar**2
    return g.Where(g.Greater(g.Abs(x), knee), g.Abs(x) - knee / 2, x * x * (0.5 / knee))


@mxnet_to_onnx("_contrib_quadratic")
def quadratic(_: OnnxBuilder, x: Value, *, a: float = 0.0, b: float = 0.0, c: float = 0.0) -> Value:
    return x * (x * a + b) + c
