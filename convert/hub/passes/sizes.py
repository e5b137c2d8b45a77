"""Merging of shape arithmetic. Exporters ask each layer's input for sizes that an earlier node has already given."""

from collections import ChainMap
from collections.abc import Hashable

from translators.ir.graph import Graph, Value


def merge_sizes(graph: Graph[Value]) -> Graph[Value]:
    """Readers are given the first value with the same entries. The others are left as dead code."""
    first_of: dict[Value | None, Value] = {}

    def visit(current: Graph[Value], seen: ChainMap[Hashable, Value]) -> None:
        for node in current.nodes:
            if first_of:
                node.inputs = [first_of.get(x, x) for x in node.inputs]
            for subgraph in node.subgraphs:
                visit(subgraph, seen.new_child())
            for y in node.outputs:
                if y is None or y.elements is None:
                    continue
                entries = tuple(y.elements.flat)
                if None not in entries:
                    first_of[y] = seen.setdefault((node.op, y.dtype, y.shape, entries), y)

    visit(graph, ChainMap())
    return graph
