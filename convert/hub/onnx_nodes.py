"""ONNX's nodes, graphs and function bodies as the walker's graphs."""

import graphlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from convert.hub.declarations import declaration_problem, opset_problem
from convert.hub.onnx_tensors import read_tensor
from registry import Array, ConversionError
from translators.analysis.schema import ML_DOMAIN, attribute_defaults, find_schema, plain_attribute
from translators.ir.graph import Graph, Node, present

_STANDARD_DOMAINS = ("", "ai.onnx")


_CONSTANT_TYPES = {"value_float": np.float32, "value_floats": np.float32, "value_int": np.int64, "value_ints": np.int64}


def read_function(function: onnx.FunctionProto, attributes: Mapping[str, Any], path: Path | None = None) -> Graph[str]:
    """The body of one call of a function."""
    reader = GraphReader(read_opsets(function.opset_import), path)
    reader.arguments = {**reader.attributes(function.attribute_proto), **attributes}
    return reader.body(function.input, function.node, function.output, {})


def read_opsets(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    """The version of each domain whose operators ONNX defines, or 0 where the model does not say."""
    versions = [(entry.domain, entry.version) for entry in imports]
    standard = max((version for domain, version in versions if domain in _STANDARD_DOMAINS), default=0)
    return {**dict.fromkeys(_STANDARD_DOMAINS, standard), ML_DOMAIN: dict(versions).get(ML_DOMAIN, 0)}


def operator_name(domain: str, name: str, overload: str) -> str:
    qualified = name if domain in _STANDARD_DOMAINS else f"{domain}::{name}"
    return f"{qualified}:{overload}" if overload else qualified


@dataclass
class GraphReader:
    opsets: Mapping[str, int]
    path: Path | None
    arguments: Mapping[str, Any] = field(default_factory=dict)  # of the function being read

    def graph(self, graph: onnx.GraphProto) -> Graph[str]:
        constants = {tensor.name: read_tensor(tensor, self.path) for tensor in graph.initializer}
        constants |= {sparse.values.name: read_tensor(sparse, self.path) for sparse in graph.sparse_initializer}
        inputs = [info.name for info in graph.input if info.name not in constants]
        return self.body(inputs, graph.node, [info.name for info in graph.output], constants)

    def body(
        self,
        inputs: Iterable[str],
        protos: Iterable[onnx.NodeProto],
        outputs: Iterable[str],
        constants: dict[str, Array],
    ) -> Graph[str]:
        nodes = []
        for node in map(self._node, protos):
            if node.op == "Constant" and not node.problem and len(node.attributes) == len(node.outputs) == 1:
                ((kind, value),) = node.attributes.items()
                dtype = object if "string" in kind else _CONSTANT_TYPES.get(kind)
                constants[node.outputs[0] or ""] = np.asarray(value, dtype)
            else:
                nodes.append(node)
        return Graph(list(inputs), _in_order(nodes), list(outputs), constants)

    def _node(self, proto: onnx.NodeProto) -> Node[str]:
        # Protobuf gives bytes for a text that is not UTF-8.
        if {type(proto.domain), type(proto.op_type), type(proto.overload)} != {str}:
            raise ConversionError(f"the name of the operator {proto.op_type!r} is damaged: it is not UTF-8")
        op = operator_name(proto.domain, proto.op_type, proto.overload)
        inputs = [name or None for name in proto.input]
        outputs = [name or None for name in proto.output]
        origin = (op, proto.name or next(iter(present(outputs)), ""))
        node: Node[str] = Node(op, inputs, outputs, self.attributes(proto.attribute), origin, version=1)
        if (opset := self.opsets.get(proto.domain)) is not None:
            node.problem = opset_problem(op, proto.domain, opset)
            if not node.problem and (schema := find_schema(op, opset)):
                node.version, node.defaults = schema.since_version, attribute_defaults(op, opset)
                node.problem = declaration_problem(proto, op, opset, schema)
        return node

    def attributes(self, protos: Iterable[onnx.AttributeProto]) -> dict[str, Any]:
        values = {}
        for proto in protos:
            if not proto.ref_attr_name:
                values[proto.name] = self._attribute(proto)
            elif proto.ref_attr_name in self.arguments:
                values[proto.name] = self.arguments[proto.ref_attr_name]
        return values

    def _attribute(self, proto: onnx.AttributeProto) -> Any:
        if not proto.type:
            raise ConversionError(f"the attribute {proto.name!r} has no type")
        value = plain_attribute(proto)
        if isinstance(value, onnx.TensorProto | onnx.SparseTensorProto):
            return read_tensor(value, self.path)
        return self.graph(value) if isinstance(value, onnx.GraphProto) else value


def _reads(node: Node[str]) -> set[str]:
    names = set(present(node.inputs))
    for graph in node.subgraphs:
        local = {*graph.inputs, *graph.constants, *(name for inner in graph.nodes for name in inner.outputs)}
        names |= set(graph.outputs).union(*map(_reads, graph.nodes)) - local
    return names


def _in_order(nodes: Sequence[Node[str]]) -> list[Node[str]]:
    """Runtimes accept nodes in any order, so edited models often have them out of order."""
    writers = {name: position for position, node in enumerate(nodes) for name in present(node.outputs)}
    if all(writers.get(name, -1) < position for position, node in enumerate(nodes) for name in _reads(node)):
        return list(nodes)
    needs = {i: sorted(writers[name] for name in _reads(node) if name in writers) for i, node in enumerate(nodes)}
    try:
        return [nodes[position] for position in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError as error:
        names = " -> ".join(repr(nodes[position].origin[1]) for position in error.args[1])
        raise ConversionError(f"the graph has a cycle: {names}") from error
