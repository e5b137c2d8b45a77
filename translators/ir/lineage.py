"""Which tensors of a file's graph depend on which."""

from collections.abc import Container, Iterable
from typing import Any

from translators.ir.graph import Graph, Node, present


def reads(node: Node[Any]) -> list[Any]:
    """Its inputs, and whatever its subgraphs read, which may come from around them."""
    found = present(node.inputs)
    for graph in node.subgraphs:
        found += graph.outputs
        for inner in graph.nodes:
            found += reads(inner)
    return found


def nodes_behind(graph: Graph[Any], tensors: Iterable[Any], stops: Container[Any] = ()) -> list[Node[Any]]:
    """The nodes that compute `tensors` once `stops` are given, in the graph's order."""
    wanted = set(tensors)
    found = []
    for node in reversed(graph.nodes):
        if not wanted.isdisjoint(node.outputs):
            found.append(node)
            wanted.update(x for x in reads(node) if x not in stops)
    return found[::-1]


def written(graph: Graph[str]) -> list[str]:
    return [name for node in graph.nodes for name in present(node.outputs)]
