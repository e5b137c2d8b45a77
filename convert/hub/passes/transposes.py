"""Removal of transposes that cancel across elementwise operators, as in channels-last exports.

The builder merges adjacent transposes, so it is enough to move each one down until it meets the next.
"""

from convert.hub.passes.rewrite import rewrite
from translators.analysis.schema import ELEMENTWISE
from translators.analysis.simplify import permutation
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Graph, Node, Value, present
from translators.ir.match import made_by


def cancel_transposes(g: OnnxBuilder, graph: Graph[Value]) -> Graph[Value]:
    leading = _nodes_leading_to_a_transpose(graph)

    def rule(node: Node[Value]) -> list[Value] | None:
        if node.op != "Transpose" and node not in leading:
            return None
        inputs = present(node.inputs)
        if any(x.known_shape is None or x.guessed for x in inputs):
            return None
        if node.op == "Transpose" and _perm_of(inputs[0]):
            return [g.Transpose(inputs[0], **node.attributes)]
        return _sink(g, node) if node in leading else None

    return rewrite(g, graph, rule)


def _nodes_leading_to_a_transpose(graph: Graph[Value]) -> set[Node[Value]]:
    leading = set()
    transposed: set[Value | None] = set()
    for node in reversed(list(graph.all_nodes())):
        if node.op in ELEMENTWISE and node.outputs[0] in transposed:
            leading.add(node)
        if node in leading or node.op == "Transpose":
            transposed.update(present(node.inputs))
    return leading


def _perm_of(x: Value) -> tuple[int, ...] | None:
    node = made_by(x, "Transpose")
    return tuple(permutation(x, node.attributes.get("perm"))) if node else None


def _sink(g: OnnxBuilder, node: Node[Value]) -> list[Value] | None:
    inputs = present(node.inputs)
    perms = {_perm_of(x) for x in inputs if x.const is None and x.rank}
    if len(perms) != 1 or (perm := perms.pop()) is None or any(x.rank > len(perm) for x in inputs):
        return None
    inverse = [perm.index(axis) for axis in range(len(perm))]

    def untransposed(x: Value | None) -> Value | None:
        if x is None or not x.rank:
            return x
        return g.Transpose(g.unsqueeze(x, range(len(perm) - x.rank)), perm=inverse)

    return [g.Transpose(g.op(node.op, *map(untransposed, node.inputs), **node.attributes), perm=list(perm))]
