"""The types and shapes of a node's results, with its operands checked. Layers repeat, so the answers are remembered."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import onnx

from translators.analysis import shapes, validity
from translators.analysis.elements import MOST_ELEMENTS
from translators.analysis.onnx_inference import SHAPES_SUFFICE
from translators.analysis.operands import check_operands
from translators.analysis.schema import CURRENT_OPSET
from translators.ir.dims import Shape, Symbol, is_newer, unknown
from translators.ir.graph import DType, Value

Types = list[tuple[DType, Shape | None]]

_READ_NO_CONSTANT = SHAPES_SUFFICE - {"Gather"}  # its indices are checked


def result_types(proto: onnx.NodeProto, inputs: Sequence[Value | None], attributes: Mapping[str, Any]) -> Types:
    """Raises for a node that cannot run. `attributes` includes the defaults."""
    check_operands(proto.op_type, inputs, attributes)
    types = shapes.infer(proto, CURRENT_OPSET, inputs, attributes)
    validity.check(proto.op_type, inputs, attributes, Value(*types[0]))
    return types


class Form:
    """An operator with its attributes, its number of outputs and the inputs that it omits."""

    def __init__(self, proto: onnx.NodeProto, defaults: Mapping[str, Any], attributes: Mapping[str, Any]) -> None:
        self.proto, self.op, self.defaults = proto, proto.op_type, defaults
        self.settings = {**defaults, **attributes}
        self._answers: dict[Hashable, Types] = {}

    def result_types(self, inputs: Sequence[Value | None]) -> Types:
        question = tuple([x and self._what_counts(x) for x in inputs])
        if known := self._answers.get(question):
            return known
        before = unknown()
        types = result_types(self.proto, inputs, self.settings)
        sizes = (size for _, shape in types for size in shape or ())
        # Two nodes must not share a size that neither can tell.
        if not any(isinstance(size, Symbol) and is_newer(size, before) for size in sizes):
            self._answers[question] = types
        return types

    def _what_counts(self, x: Value) -> Hashable:
        if self.op in _READ_NO_CONSTANT:
            return x.dtype, x.known_shape, x.guessed
        if x.const is None:
            return x.dtype, x.known_shape, x.guessed, None if x.elements is None else tuple(x.elements.flat)
        is_weight = x.dtype.kind == "f" and x.const.size > MOST_ELEMENTS  # no rule reads it, and it should not be held
        return (x.dtype, x.known_shape) if is_weight else x  # equal small constants are one value
