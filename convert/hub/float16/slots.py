"""Which of a node's inputs and outputs take the precision that it computes in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from onnx import defs

from translators.analysis.schema import find_schema
from translators.ir.graph import Node, Value

_FLOATS = {"bfloat16", "float16", "float32", "float64"}
# Their floats are scales, or are not read.
_WITHOUT_PRECISION = {"DequantizeLinear", "QLinearConv", "QLinearMatMul", "QuantizeLinear", "Shape", "Size"}
_TYPED_BY_ATTRIBUTE = {"Cast", "ConstantOfShape"}


@dataclass(frozen=True)
class Slots:
    inputs: tuple[int, ...] = ()
    outputs: tuple[int, ...] = ()


def has_precision(x: Value | None) -> bool:
    return x is not None and x.dtype.name in _FLOATS


def float_slots(node: Node[Value], opset: int) -> Slots:
    """Returns none for a node that has no float16 form at that opset."""
    inputs = tuple(position for position, x in enumerate(node.inputs) if has_precision(x))
    outputs = tuple(position for position, y in enumerate(node.outputs) if has_precision(y))
    if node.op in _WITHOUT_PRECISION or node.subgraphs:
        return Slots()
    if node.op in _TYPED_BY_ATTRIBUTE:
        return Slots((), outputs)
    if (schema := find_schema(node.op, opset)) is None:  # one that a pass made for its target
        return Slots(inputs, outputs)
    free = _free_types(node.op, opset)
    inputs = (0,) if node.op == "Resize" and 0 in inputs else inputs  # the others place its samples
    inputs = tuple(position for position in inputs if _type_at(schema.inputs, position) in free)
    bound = {_type_at(schema.inputs, position) for position in inputs}
    following = tuple(position for position in outputs if _type_at(schema.outputs, position) in bound)
    return Slots(inputs, following) if following[:1] == outputs[:1] else Slots()


@cache
def _free_types(op: str, opset: int) -> set[str]:
    """Returns the type variables that may be either float16 or float32."""
    schema, both = find_schema(op, opset), {"tensor(float)", "tensor(float16)"}
    assert schema is not None
    return {rule.type_param_str for rule in schema.type_constraints if both.issubset(rule.allowed_type_strs)}


def _type_at(parameters: Sequence[defs.OpSchema.FormalParameter], position: int) -> str:
    return parameters[min(position, len(parameters) - 1)].type_str
