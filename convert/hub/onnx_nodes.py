"""ONNX's nodes, graphs and function bodies as the walker's graphs."""

import graphlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from convert.hub.declarations import Operator
from convert.hub.onnx_tensors import DataFiles, read_tensor
from registry import Array, ConversionError
from translators.analysis.schema import ML_DOMAIN, plain_attribute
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


class GraphReader:
    def __init__(self, opsets: Mapping[str, int], path: Path | None) -> None:
        self.opsets, self._files = opsets, DataFiles(path)
        self.arguments: Mapping[str, Any] = {}  # of the function being read
        self._operators: dict[tuple[str, str, str], Operator] = {}

    def graph(self, graph: onnx.GraphProto) -> Graph[str]:
        constants = {tensor.name: read_tensor(tensor, self._files) for tensor in graph.initializer}
        constants |= {sparse.values.name: read_tensor(sparse, self._files) for sparse in graph.sparse_initializer}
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
        operator = self._operator(proto.domain, proto.op_type, proto.overload)
        inputs, outputs = _names(proto.input), _names(proto.output)
        origin = (operator.name, proto.name or next(filter(None, outputs), ""))
        attributes = proto.attribute[:]
        node = Node(operator.name, inputs, outputs, self.attributes(attributes), origin)
        node.defaults, node.version = operator.defaults, operator.version
        node.problem = operator.problem_of(inputs, len(outputs), attributes)
        return node

    def _operator(self, domain: str, name: str, overload: str) -> Operator:
        key = domain, name, overload
        if key not in self._operators:
            if set(map(type, key)) != {str}:  # protobuf gives bytes for a text that is not UTF-8
                raise ConversionError(f"the name of the operator {name!r} is damaged: it is not UTF-8")
            self._operators[key] = Operator(operator_name(*key), domain, self.opsets.get(domain))
        return self._operators[key]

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
        if isinstance(value, (onnx.TensorProto, onnx.SparseTensorProto)):
            return read_tensor(value, self._files)
        return self.graph(value) if isinstance(value, onnx.GraphProto) else value


def _names(field: Any) -> list[str | None]:
    """None for each that is omitted."""
    names = field[:]
    return [name or None for name in names] if "" in names else names


def _reads(node: Node[str]) -> set[str]:
    names = set(present(node.inputs))
    for graph in node.subgraphs:
        local = {*graph.inputs, *graph.constants, *(name for inner in graph.nodes for name in inner.outputs)}
        names |= set(graph.outputs).union(*map(_reads, graph.nodes)) - local
    return names


def _is_in_order(nodes: Sequence[Node[str]]) -> bool:
    written_later: set[str | None] = set()
    for node in reversed(nodes):
        written_later.update(node.outputs)
        written_later.discard(None)
        if not written_later.isdisjoint(_reads(node) if node.subgraphs else node.inputs):
            return False
    return True


def _in_order(nodes: Sequence[Node[str]]) -> list[Node[str]]:
    """Runtimes accept nodes in any order, so edited models often have them out of order."""
    if _is_in_order(nodes):
        return list(nodes)
    writers = {name: position for position, node in enumerate(nodes) for name in present(node.outputs)}
    needs = {i: sorted(writers[name] for name in _reads(node) if name in writers) for i, node in enumerate(nodes)}
    try:
        return [nodes[position] for position in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError as error:
        names = " -> ".join(repr(nodes[position].origin[1]) for position in error.args[1])
        raise ConversionError(f"the graph has a cycle: {names}") from error
