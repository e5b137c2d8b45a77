"""ONNX's operator definitions, and the protos that its inference, evaluator and function bodies take."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import defs, helper, numpy_helper

from registry import Invalid
from translators.ir.dims import Symbol
from translators.ir.graph import Value

# Sources are upgraded to this opset. It is fixed, so that a newer onnx cannot change what a translator is given.
CURRENT_OPSET = 29

ML_DOMAIN = "ai.onnx.ml"
ML = f"{ML_DOMAIN}::"  # starts the names of its operators in a graph
ML_OPSET = 1  # of those in a built graph; later forms are rebuilt from these
NEWEST_ML_OPSET = 5

ORT = "com.microsoft::"  # starts the names of onnxruntime's own operators

ELEMENTWISE = frozenset(
    {
        *("Abs", "Acos", "Acosh", "Add", "And", "Asin", "Asinh", "Atan", "Atanh", "BitShift", "BitwiseAnd"),
        *("BitwiseNot", "BitwiseOr", "BitwiseXor", "Cast", "Ceil", "Celu", "Clip", "Cos", "Cosh", "Div", "Elu"),
        *("Equal", "Erf", "Exp", "Expm1", "Floor", "Gelu", "Greater", "GreaterOrEqual", "HardSigmoid", "HardSwish"),
        *("IsInf", "IsNaN", "LeakyRelu", "Less", "LessOrEqual", "Log", "Log1p", "Max", "Mean", "Min", "Mish", "Mod"),
        *("Mul", "Neg", "Not", "Or", "PRelu", "Pow", "Reciprocal", "Relu", "Round", "Selu", "Shrink", "Sigmoid"),
        *("Sign", "Sin", "Sinh", "Softplus", "Softsign", "Sqrt", "Sub", "Sum", "Swish", "Tan", "Tanh"),
        *("ThresholdedRelu", "Where", "Xor"),
    }
)
REDUCTIONS = frozenset(
    f"Reduce{kind}" for kind in ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")
)
RANDOM = frozenset(
    {"Bernoulli", "Dropout", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}
)

# ONNX's own reader gives bytes for text, and is slow for the commonest kinds.
_ATTRIBUTE_READERS: dict[int, Callable[[onnx.AttributeProto], Any]] = {
    onnx.AttributeProto.INT: lambda attribute: attribute.i,
    onnx.AttributeProto.INTS: lambda attribute: attribute.ints[:],
    onnx.AttributeProto.STRING: lambda attribute: attribute.s.decode(errors="replace"),
    onnx.AttributeProto.STRINGS: lambda attribute: [item.decode(errors="replace") for item in attribute.strings],
}


def _lookup(op: str, opset: int) -> tuple[str, int, str]:
    return op.removeprefix(ML), opset, ML_DOMAIN if op.startswith(ML) else ""


@cache
def find_schema(op: str, opset: int) -> defs.OpSchema | None:
    return defs.get_schema(*_lookup(op, opset)) if defs.has(*_lookup(op, opset)) else None


@cache
def attribute_types(op: str, opset: int) -> Mapping[str, Any]:
    return {name: attribute.type for name, attribute in defs.get_schema(*_lookup(op, opset)).attributes.items()}


@cache
def attribute_defaults(op: str, opset: int) -> Mapping[str, Any]:
    attributes = defs.get_schema(*_lookup(op, opset)).attributes
    return {name: plain_attribute(a.default_value) for name, a in attributes.items() if a.default_value.type}


@cache
def input_type_names(op: str, opset: int) -> Sequence[str]:
    """Each input's type or type variable. The last stands for any further inputs."""
    return [formal.type_str for formal in defs.get_schema(*_lookup(op, opset)).inputs]


def plain_attribute(attribute: onnx.AttributeProto) -> Any:
    return _ATTRIBUTE_READERS.get(attribute.type, helper.get_attribute_value)(attribute)


def attribute_proto(op: str, opset: int, name: str, value: Any) -> onnx.AttributeProto:
    if name not in attribute_types(op, opset):
        raise TypeError(f"{op} has no attribute {name!r}")
    kind: Any = int(attribute_types(op, opset)[name])
    if isinstance(value, np.ndarray):
        value = numpy_helper.from_array(value)
    elif kind == onnx.AttributeProto.FLOAT and isinstance(value, int):
        value = float(value)
    try:
        return helper.make_attribute(name, value, attr_type=kind)
    except (AssertionError, TypeError) as error:
        raise Invalid(f"attribute {name!r} has the wrong type") from error
    except ValueError as error:
        raise Invalid(f"attribute {name!r} is out of range: {value}") from error


def node_proto(
    op: str, opset: int, inputs: Sequence[object | None], output_count: int, attributes: Mapping[str, Any]
) -> onnx.NodeProto:
    """A node on its own, whose inputs are named i0, i1, ... and whose outputs o0, o1, ..."""
    return onnx.NodeProto(
        op_type=op,
        input=["" if value is None else f"i{position}" for position, value in enumerate(inputs)],
        output=[f"o{position}" for position in range(output_count)],
        attribute=[attribute_proto(op, opset, name, value) for name, value in attributes.items()],
    )


def type_proto(value: Value, symbol_name: Callable[[Symbol], str | None] = lambda _: None) -> onnx.TypeProto:
    dims = value.known_shape
    if value.dtype.names:
        key, item = (helper.np_dtype_to_tensor_dtype(value.dtype[name]) for name in value.dtype.names)
        dictionary = helper.make_map_type_proto(key, helper.make_tensor_type_proto(item, []))
        return helper.make_sequence_type_proto(dictionary) if dims else dictionary
    shape = None if dims is None else [dim if isinstance(dim, int) else symbol_name(dim) for dim in dims]
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), shape)
