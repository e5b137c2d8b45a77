from functools import reduce
from typing import Literal

from registry import Array, Invalid, nn_to_onnx
from translators.builders.coreml.nn_weights import Weights, read_weights
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.recipes.blobs import as_blob, as_bool


def _register_unary(layer: str) -> None:
    @nn_to_onnx(layer)
    def unary(g: OnnxBuilder, x: Value) -> Value:
        return g.op(layer.title(), x)


def _register_binary(layer: str, op: str) -> None:
    @nn_to_onnx(f"{layer}Broadcastable")
    def binary(g: OnnxBuilder, a: Value, b: Value) -> Value:
        return g.op(op, a, b)


def _register_comparison(layer: str, op: str) -> None:
    @nn_to_onnx(layer)
    def comparison(g: OnnxBuilder, a: Value, b: Value | None = None, *, alpha: float) -> Value:
        return as_blob(g, g.op(op, a, b or alpha))


def _register_logical(op: str) -> None:
    @nn_to_onnx(f"logical{op}")
    def logical(g: OnnxBuilder, *operands: Value) -> Value:
        return as_blob(g, g.op(op, *(as_bool(g, x) for x in operands)))


def _register_variadic(layer: str, op: str) -> None:
    @nn_to_onnx(layer)
    def variadic(g: OnnxBuilder, x: Value, *others: Value) -> Value:
        return g.op(op, x, *others)


def _register_arithmetic(layer: str, op: str) -> None:
    @nn_to_onnx(layer)
    def arithmetic(g: OnnxBuilder, x: Value, *others: Value, alpha: float) -> Value:
        """`alpha` is the second operand where there is no other."""
        return reduce(lambda a, b: g.op(op, a, b), others, x) if others else g.op(op, x, alpha)


for _layer in ("ceil", "floor", "sign", "round", "erf", "sin", "cos", "tan", "asin", "acos", "atan"):
    _register_unary(_layer)
for _layer in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"):
    _register_unary(_layer)
for _op in ("And", "Not", "Or", "Xor"):
    _register_logical(_op)
_register_binary("add", "Add")
_register_binary("subtract", "Sub")
_register_binary("multiply", "Mul")
_register_binary("divide", "Div")
_register_binary("pow", "Pow")
_register_binary("min", "Min")
_register_binary("max", "Max")
_register_comparison("equal", "Equal")
_register_comparison("lessThan", "Less")
_register_comparison("lessEqual", "LessOrEqual")
_register_comparison("greaterThan", "Greater")
_register_comparison("greaterEqual", "GreaterOrEqual")
_register_variadic("max", "Max")
_register_variadic("min", "Min")
_register_arithmetic("add", "Add")
_register_arithmetic("multiply", "Mul")


@nn_to_onnx("average")
def average(_: OnnxBuilder, x: Value, *others: Value) -> Value:
    return sum(others, x) / (1 + len(others))


@nn_to_onnx("notEqual")
def not_equal(g: OnnxBuilder, a: Value, b: Value | None = None, *, alpha: float) -> Value:
    return as_blob(g, g.Not(g.Equal(a, b or alpha)))


@nn_to_onnx("modBroadcastable")
def mod(g: OnnxBuilder, a: Value, b: Value) -> Value:
    """The sign is the dividend's, as devices compute it."""
    return g.Mod(a, b, fmod=1)


@nn_to_onnx("floorDivBroadcastable")
def floor_div(g: OnnxBuilder, a: Value, b: Value) -> Value:
    return g.Floor(a / b)


@nn_to_onnx("exp2")
def exp2(g: OnnxBuilder, x: Value) -> Value:
    return g.Pow(2.0, x)


@nn_to_onnx("clip")
def clip(g: OnnxBuilder, x: Value, *, minVal: float, maxVal: float) -> Value:
    return g.Clip(x, minVal, maxVal)


@nn_to_onnx("whereBroadcastable")
def where(g: OnnxBuilder, condition: Value, a: Value, b: Value) -> Value:
    return g.Where(as_bool(g, condition), a, b)


@nn_to_onnx("unary")
def unary_function(
    g: OnnxBuilder,
    x: Value,
    *,
    type: Literal["SQRT", "RSQRT", "INVERSE", "POWER", "EXP", "LOG", "ABS", "THRESHOLD"],
    alpha: float,
    epsilon: float,
    shift: float,
    scale: float,
) -> Value:
    x = x * (scale or 1.0) + shift
    if type in ("RSQRT", "INVERSE", "LOG"):  # the schema's formula for LOG leaves epsilon out; Apple's tests add it
        x = x + (epsilon or 1e-6)
    if type == "RSQRT":
        return g.Reciprocal(g.Sqrt(x))
    if type == "INVERSE":
        return g.Reciprocal(x)
    if type == "POWER":
        return g.Pow(x, alpha)
    if type == "THRESHOLD":
        return g.Max(x, alpha)
    return g.op(type.title(), x)


def _operand(weights: Weights, shape: list[int], name: str) -> Array:
    if len(shape) not in (1, 3):
        raise Invalid(f"the shape of {name!r} must have 1 or 3 entries, not {len(shape)}")
    if len(shape) == 1 and shape != [1]:  # one for each channel
        shape = [shape[0], 1, 1]
    return read_weights(weights, shape, name)


@nn_to_onnx("bias")
def bias(_: OnnxBuilder, x: Value, *, shape: list[int], bias: Weights) -> Value:
    return x + _operand(bias, shape, "bias")


@nn_to_onnx("scale")
def scale(
    _: OnnxBuilder,
    x: Value,
    *,
    shapeScale: list[int],
    scale: Weights,
    hasBias: bool,
    shapeBias: list[int],
    bias: Weights,
) -> Value:
    y = x * _operand(scale, shapeScale, "scale")
    return y + _operand(bias, shapeBias, "bias") if hasBias else y
