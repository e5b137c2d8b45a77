"""What passes share: one sweep over a graph and its subgraphs that replaces some nodes and keeps the rest."""

from collections.abc import Callable, Sequence

from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Graph, Node, Value


def rewrite(g: OnnxBuilder, graph: Graph[Value], rule: Callable[[Node[Value]], Sequence[Value] | None]) -> Graph[Value]:
    """`rule` emits a node's replacement and returns its outputs, or returns None to keep the node."""
    replaced: dict[Value | None, Value] = {}

    def visited(attribute: object) -> object:
        return visit(attribute) if isinstance(attribute, Graph) else attribute

    def visit(current: Graph[Value]) -> Graph[Value]:
        def emit(*_: Value) -> list[Value]:
            for node in current.nodes:
                if not replaced.keys().isdisjoint(node.inputs):
                    node.inputs = [replaced.get(value, value) for value in node.inputs]
                if node.subgraphs:
                    node.set_attributes({name: visited(value) for name, value in node.attributes.items()})
                g.origin = node.origin
                results = None if node.problem else rule(node)
                if results is None:
                    g.record(node)
                    continue
                for old, new in zip(node.outputs, results, strict=False):
                    if old is not None:
                        replaced[old] = g.adopt(old.name, new)
            return [replaced.get(value, value) for value in current.outputs]

        return g.subgraph(emit, current.inputs)

    return visit(graph)
