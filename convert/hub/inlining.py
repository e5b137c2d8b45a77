"""ONNX nodes into the hub: upgraded to the current opset, with functions inlined."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import onnx

from convert.hub.declarations import check_attribute_types
from convert.hub.leniency import as_specified
from convert.hub.onnx_nodes import read_function
from convert.hub.ort_refusals import known_refusal
from convert.walker import Call, Walker
from registry import Invalid, Translator, decompose, upgrade
from translators.analysis.schema import (
    CURRENT_OPSET,
    attribute_defaults,
    attribute_types,
    find_schema,
    node_proto,
    type_proto,
)
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Graph, Value, present

_OBSOLETE_ATTRIBUTES = {
    "consumed_inputs": "a hint about memory reuse",
    "output_sequence": "only says whether the first output may be omitted",
}


class Importer:
    def __init__(
        self, g: OnnxBuilder, functions: Mapping[str, onnx.FunctionProto] | None = None, path: Path | None = None
    ) -> None:
        self._g, self._functions, self._path = g, functions or {}, path
        self._translator = cache(_translator)  # not for longer, as plugins come and go
        self.walker = Walker(
            g, [self._translate], "it is neither in ONNX's default operator set nor a function of the model"
        )

    def _translate(self, call: Call) -> Sequence[Value] | None:
        node = call.node
        if function := self._functions.get(node.op):
            body = read_function(function, call.attributes, self._path)
            for inner in body.all_nodes():
                inner.origin = (inner.op, f"{node.origin[1]}/{inner.origin[1]}")
            return self._inline(body, call)
        call = as_specified(self._g, call)
        is_standard = find_schema(node.op, CURRENT_OPSET) is not None
        if translator := self._translator(node.op, node.version):
            if not translator.plugin_file and not is_standard:
                check_attribute_types(translator, call.attributes)
            return call.apply(translator, self._g)
        if not is_standard:
            if refusal := known_refusal(node.op):
                raise refusal
            return None
        attributes = _current_attributes(node.op, call.attributes)
        outputs = self._g.multi(node.op, _used_count(node.outputs, node.op), *call.inputs, **attributes)
        # ONNX's inference gives up on some composites with dynamic sizes, whose parts it can follow.
        if not _have_ranks(outputs) and _have_ranks(present(call.inputs)):
            return self.function_body(call) or outputs
        return outputs

    def function_body(self, call: Call) -> Sequence[Value] | None:
        """Emit the function by which ONNX defines a node's operator, if it has one."""
        node = call.node
        schema = find_schema(node.op, CURRENT_OPSET)
        if schema is None or not (schema.has_function or schema.has_context_dependent_function):  # type: ignore[attr-defined]
            return None
        attributes = {**attribute_defaults(node.op, CURRENT_OPSET), **node.attributes}
        body = read_function(_definition(schema, call), attributes)
        for inner in body.all_nodes():
            inner.origin = node.origin
        return self._inline(body, call)

    def _inline(self, body: Graph[str], call: Call) -> list[Value]:
        if len(call.inputs) > len(body.inputs) or len(call.node.outputs) > len(body.outputs):
            raise Invalid("it has more inputs or outputs than its function")
        given = {name: value for name, value in zip(body.inputs, call.inputs, strict=False) if value is not None}
        omitted = set(body.inputs) - set(given)
        for inner in body.all_nodes():
            inner.inputs = [None if name in omitted else name for name in inner.inputs]
        body.inputs = list(given)
        body.outputs = body.outputs[: len(call.node.outputs)]
        with self._g.private_names():
            return self.walker.walk(body, *given.values())


def _translator(op: str, version: int) -> Translator | None:
    """A user's decomposition of an operator that ONNX lacks takes the place of ours."""
    own = upgrade.find(f"{op}-{version}") or upgrade.find(op)
    return own if find_schema(op, CURRENT_OPSET) else decompose.find(op) or own


def _current_attributes(op: str, given: dict[str, Any]) -> dict[str, Any]:
    known = attribute_types(op, CURRENT_OPSET)
    if given.keys() <= known.keys():
        return given
    if unknown := sorted(given.keys() - known.keys() - _OBSOLETE_ATTRIBUTES.keys()):
        raise Invalid(f"attribute {unknown[0]!r} is not part of {op}")
    return {name: value for name, value in given.items() if name in known}


def _have_ranks(values: Sequence[Value]) -> bool:
    return None not in [x.known_shape for x in values]


def _used_count(outputs: Sequence[object], op: str) -> int:
    """Trailing outputs that are omitted do not count, except where their number is what the operator does."""
    count = len(outputs)
    if op in ("Split", "TopK", "DynamicQuantizeLinear"):
        return count
    while count and outputs[count - 1] is None:
        count -= 1
    return count or 1


def _definition(schema: onnx.defs.OpSchema, call: Call) -> onnx.FunctionProto:
    if not schema.has_context_dependent_function:  # type: ignore[attr-defined]
        return schema.function_body
    node = node_proto(call.node.op, CURRENT_OPSET, call.inputs, len(call.node.outputs), call.node.attributes)
    types = [b"" if value is None else type_proto(value).SerializeToString() for value in call.inputs]
    data = schema.get_context_dependent_function(node.SerializeToString(), types)  # type: ignore[attr-defined]
    function = onnx.FunctionProto.FromString(data)
    if not function.node:
        raise Invalid("ONNX defines no result for these inputs and attributes")
    return function
