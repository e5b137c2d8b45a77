"""A copy of a finished ONNX graph in which each node computes in a float type of its own."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from onnx import helper

from convert.hub.float16.slots import float_slots, has_precision
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import DType, Graph, Node, Value, present
from translators.ir.large_arrays import converted
from translators.ir.scoped import scope_of

_TAKE_ANY_TYPE = {"Cast", "Shape", "Size"}


class Retyping:
    """`type_of` gives a node's type, or None to leave it. Nothing is folded, since the opset is already settled."""

    def __init__(self, g: OnnxBuilder, opset: int, type_of: Callable[[Node[Value]], DType | None]) -> None:
        self._g, self._opset, self._type_of = g, opset, type_of
        self._copies: dict[Value, Value] = {}
        self._constants: dict[tuple[Value, DType], Value] = {}
        self._casts: dict[tuple[Value, DType], Value] = {}

    def of(self, graph: Graph[Value], port_type: DType | None = None) -> Graph[Value]:
        """Its float inputs and outputs get `port_type`, or else keep their types."""

        def at_port(x: Value) -> DType:
            return port_type if port_type is not None and has_precision(x) else x.dtype

        def emit(*_: Value) -> list[Value]:
            for node in graph.nodes:
                self._copy(node)
            return [self._read(y, at_port(y)) for y in graph.outputs]

        with scope_of(self._casts):
            return self._g.subgraph(emit, [self._variable(x, at_port(x)) for x in graph.inputs])

    def _copy(self, node: Node[Value]) -> None:
        attributes = {name: self.of(x) if isinstance(x, Graph) else x for name, x in node.attributes.items()}
        self._g.origin = node.origin
        dtype = self._type_of(node)
        slots = float_slots(node, self._opset)

        def wanted(x: Value, is_float_slot: bool) -> DType:
            return dtype if dtype is not None and is_float_slot else x.dtype

        if node.op in _TAKE_ANY_TYPE:
            inputs = [x and self._copies.get(x, x) for x in node.inputs]
        else:
            inputs = [x and self._read(x, wanted(x, i in slots.inputs)) for i, x in enumerate(node.inputs)]
        outputs = [y and self._variable(y, wanted(y, i in slots.outputs)) for i, y in enumerate(node.outputs)]
        if node.op == "Cast":
            x, y = present([*inputs, *outputs])
            attributes["to"] = helper.np_dtype_to_tensor_dtype(y.dtype)
            if x.dtype == y.dtype:
                self._copies[present(node.outputs)[0]] = x
                return
        if node.op == "ConstantOfShape":
            attributes["value"] = node.attributes.get("value", np.zeros(1)).astype(present(outputs)[0].dtype)
        copy = replace(node, inputs=inputs, outputs=outputs, attributes=attributes)
        self._g.record(copy)
        for y in present(outputs):
            y.producer = copy

    def _variable(self, like: Value, dtype: DType) -> Value:
        self._copies[like] = self._g.variable(dtype, like.known_shape, like.name)
        return self._copies[like]

    def _read(self, original: Value, dtype: DType) -> Value:
        x = self._copies.get(original, original)
        if x.dtype == dtype:
            return x
        if x.const is not None:
            if (x, dtype) not in self._constants:
                self._constants[x, dtype] = Value(dtype, x.shape, converted(x.const, dtype), x.name, self._g)
            return self._constants[x, dtype]
        if (x, dtype) not in self._casts:
            y = self._casts[x, dtype] = self._g.variable(dtype, x.known_shape)
            self._g.attach("Cast", [x], [y], {"to": helper.np_dtype_to_tensor_dtype(dtype)})
        return self._casts[x, dtype]
