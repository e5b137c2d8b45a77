"""Functions of two tensors, or of a tensor and a scalar, under their classic and NumPy-style names."""

import math
from collections.abc import Callable
from functools import reduce

from registry import mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import BOOL, DOUBLE, FLOAT, INT, DType, Value
from translators.mxnet_to_onnx.arguments import COUNT
from translators.mxnet_to_onnx.numbers import (
    as_number,
    as_real,
    as_type,
    is_real,
    is_true,
    promoted,
    scalar_like,
)

Function = Callable[[OnnxBuilder, Value, Value], Value]  # of two values of one type


def _plain(op: str) -> Function:
    return lambda g, a, b: as_type(g, g.op(op, as_number(g, a), as_number(g, b)), a.dtype)


def _comparison(op: str) -> Function:
    return lambda g, a, b: g.op(op, as_number(g, a), as_number(g, b))


def _logical(op: str) -> Function:
    return lambda g, a, b: g.op(op, is_true(g, a), is_true(g, b))


def _bitwise(op: str) -> Function:
    return lambda g, a, b: g.op(op if a.dtype == BOOL else f"Bitwise{op}", a, b)


def _of_reals(function: Function) -> Function:
    return lambda g, a, b: function(g, as_real(g, a), as_real(g, b))


def _remainder(follows_divisor: bool) -> Function:
    def remainder(g: OnnxBuilder, a: Value, b: Value) -> Value:
        """Whatever is divided by 0 leaves 0."""
        is_zero = g.Equal(b, 0)
        divisor = g.Where(is_zero, 1, b)
        y = g.Mod(a, divisor, fmod=int(is_real(a) or not follows_divisor))
        if follows_divisor and is_real(a):  # ONNX has only the dividend's sign for floats
            y = g.Where(g.Less(g.Sign(y) * divisor, 0), y + divisor, y)
        is_never_zero = b.const is not None and b.const.all()
        return y if is_never_zero else g.Where(is_zero, 0, y)

    return remainder


def _power(g: OnnxBuilder, a: Value, b: Value) -> Value:
    return g.Pow(a, b) if is_real(a) else g.cast(g.Pow(g.cast(a, DOUBLE), g.cast(b, DOUBLE)), a.dtype)


def _hypot(g: OnnxBuilder, a: Value, b: Value) -> Value:
    """Scaled, so that the squares cannot overflow."""
    larger, smaller = g.Max(g.Abs(a), g.Abs(b)), g.Min(g.Abs(a), g.Abs(b))
    ratio = g.Where(g.Equal(larger, smaller), 1, smaller / larger)
    return larger * g.Sqrt(ratio * ratio + 1)


def _has_minus_sign(g: OnnxBuilder, x: Value) -> Value:
    return g.Or(g.Less(x, 0), g.Less(1 / x, 0))  # the second finds -0


def _arctan2(g: OnnxBuilder, y: Value, x: Value) -> Value:
    angle = g.Where(g.Equal(y, 0), 0, g.Atan(g.Abs(y / x)))
    angle = g.Where(_has_minus_sign(g, x), math.pi - angle, angle)
    return g.Where(_has_minus_sign(g, y), -angle, angle)


def _floor_divide(g: OnnxBuilder, a: Value, b: Value) -> Value:
    return g.Floor(a / b) if is_real(a) else (a - g.Mod(a, b)) / b


def _logaddexp(g: OnnxBuilder, a: Value, b: Value) -> Value:
    return g.Max(a, b) + g.Softplus(g.Where(g.Equal(a, b), 0, -g.Abs(a - b)))


def _skipping_nan(op: str) -> Function:
    def choose(g: OnnxBuilder, a: Value, b: Value) -> Value:
        y = _plain(op)(g, a, b)
        return g.Where(g.IsNaN(a), b, g.Where(g.IsNaN(b), a, y)) if is_real(a) else y

    return choose


def _copysign(g: OnnxBuilder, a: Value, b: Value) -> Value:
    return g.Where(g.Equal(g.Less(a, 0), g.Less(b, 0)), a, -a)


_SHARED: dict[str, Function] = {
    "mod": _remainder(follows_divisor=True),
    "power": _power,
    "hypot": _of_reals(_hypot),
    "equal": _comparison("Equal"),
    "not_equal": lambda g, a, b: g.Not(_comparison("Equal")(g, a, b)),
    "greater": _comparison("Greater"),
    "greater_equal": _comparison("GreaterOrEqual"),
    **{f"logical_{op.lower()}": _logical(op) for op in ("And", "Or", "Xor")},
}
_CLASSIC: dict[str, Function] = {
    **_SHARED,
    **{op.lower(): _plain(op) for op in ("Add", "Sub", "Mul", "Div")},
    "maximum": _plain("Max"),
    "minimum": _plain("Min"),
    "lesser": _comparison("Less"),
    "lesser_equal": _comparison("LessOrEqual"),
}
_NUMPY: dict[str, Function] = {
    **_SHARED,
    "add": _plain("Add"),
    "subtract": _plain("Sub"),
    "multiply": _plain("Mul"),
    "true_divide": _of_reals(_plain("Div")),
    "floor_divide": _floor_divide,
    "fmod": _remainder(follows_divisor=False),
    "fmax": _skipping_nan("Max"),
    "fmin": _skipping_nan("Min"),
    "less": _comparison("Less"),
    "less_equal": _comparison("LessOrEqual"),
    "arctan2": _of_reals(_arctan2),
    "copysign": _copysign,
    "bitwise_left_shift": lambda g, a, b: a * _power(g, scalar_like(g, 2, a.dtype), b),
    "bitwise_right_shift": lambda g, a, b: _floor_divide(g, a, _power(g, scalar_like(g, 2, a.dtype), b)),
    "ldexp": _of_reals(lambda g, a, b: a * g.Pow(scalar_like(g, 2, b.dtype), b)),
    "logaddexp": _of_reals(_logaddexp),
    **{f"bitwise_{op.lower()}": _bitwise(op) for op in ("And", "Or", "Xor")},
}

# These also come with the scalar on the left.
_ORDERED = {
    *("subtract", "true_divide", "floor_divide", "mod", "fmod", "power", "arctan2", "copysign", "ldexp"),
    *("bitwise_left_shift", "bitwise_right_shift"),
}

SAME_SHAPE = {"add_n"}  # the operators that do not broadcast
SCALAR_OPERATORS: set[str] = set()


def _register_binary(name: str, function: Function, is_classic: bool) -> None:
    @mxnet_to_onnx(name)
    def binary(g: OnnxBuilder, a: Value, b: Value) -> Value:
        a, b = promoted(g, a, b)
        return as_type(g, function(g, a, b), a.dtype if is_classic else None)


def _type_with_scalar(name: str, x: Value, is_int: bool) -> DType:
    """The type in which the operator of that name computes."""
    if is_real(x):
        return x.dtype
    if "true_divide" in name:
        return FLOAT
    if not is_int:
        return DOUBLE
    return INT if x.dtype == BOOL and "bitwise" not in name else x.dtype


def _register_scalar(name: str, function: Function, is_classic: bool, is_reversed: bool = False) -> None:
    @mxnet_to_onnx(name)
    def with_scalar(g: OnnxBuilder, x: Value, *, scalar: float = 1.0, is_int: bool = True) -> Value:
        """Files that do not state `is_int` cast any scalar to the tensor's type."""
        x = as_type(g, x, _type_with_scalar(name, x, is_int))
        number = scalar_like(g, scalar, x.dtype)
        y = function(g, number, x) if is_reversed else function(g, x, number)
        return as_type(g, y, x.dtype if is_classic else None)

    SCALAR_OPERATORS.add(name)


for _name, _function in _CLASSIC.items():
    _elementwise = f"elemwise_{_name}" if _name in ("add", "sub", "mul", "div") else f"_{_name}"
    _scalar = {"add": "plus", "sub": "minus"}.get(_name, _name)
    SAME_SHAPE.add(_elementwise)
    _register_binary(_elementwise, _function, is_classic=True)
    _register_binary(f"broadcast_{_name}", _function, is_classic=True)
    _register_scalar(f"_{_scalar}_scalar", _function, is_classic=True)
    if _name in ("sub", "div", "mod", "power"):
        _register_scalar(f"_r{_scalar}_scalar", _function, is_classic=True, is_reversed=True)

for _name, _function in _NUMPY.items():
    _register_binary(f"_npi_{_name}", _function, is_classic=False)
    if _name != "hypot":  # that one is another name of the classic operator
        _register_scalar(f"_npi_{_name}_scalar", _function, is_classic=False)
    if _name in _ORDERED:
        _register_scalar(f"_npi_r{_name}_scalar", _function, is_classic=False, is_reversed=True)


@mxnet_to_onnx("add_n", ignore=COUNT)
def add_n(g: OnnxBuilder, first: Value, *others: Value) -> Value:
    return reduce(g.Add, others, first)


def select(g: OnnxBuilder, condition: Value, a: Value, b: Value) -> Value:
    """Runtimes have no Where for booleans."""
    a, b = promoted(g, a, b)
    return as_type(g, g.Where(is_true(g, condition), as_number(g, a), as_number(g, b)), a.dtype)


@mxnet_to_onnx("where")
def where(g: OnnxBuilder, condition: Value, a: Value, b: Value) -> Value:
    return select(g, g.along(condition, 0, a.rank) if condition.rank == 1 else condition, a, b)


@mxnet_to_onnx("_npi_where")
def numpy_where(g: OnnxBuilder, condition: Value, a: Value, b: Value) -> Value:
    return select(g, condition, a, b)


@mxnet_to_onnx("_npi_where_lscalar")
def where_left_scalar(g: OnnxBuilder, condition: Value, x: Value, *, scalar: float = 0.0) -> Value:
    return select(g, condition, scalar_like(g, scalar, x.dtype), x)


@mxnet_to_onnx("_npi_where_rscalar")
def where_right_scalar(g: OnnxBuilder, condition: Value, x: Value, *, scalar: float = 0.0) -> Value:
    return select(g, condition, x, scalar_like(g, scalar, x.dtype))


@mxnet_to_onnx("_npi_where_scalar2")
def where_scalars(g: OnnxBuilder, condition: Value, *, x: float = 0.0, y: float = 0.0) -> Value:
    return select(g, condition, g.value(x), g.value(y))


@mxnet_to_onnx("_npi_polyval")
def polyval(g: OnnxBuilder, coefficients: Value, x: Value) -> Value:
    terms = (g.Gather(coefficients, index) for index in range(coefficients.size(0)))
    return reduce(lambda total, term: total * x + term, terms, g.full(g.dims(x), 0, x.dtype))
