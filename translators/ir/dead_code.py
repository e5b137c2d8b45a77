"""Removal of the nodes that no output depends on."""

from collections.abc import Container

from translators.ir.graph import Graph, Node, Value, present


def remove_dead_code(graph: Graph[Value]) -> Graph[Value]:
    """Also marks unused outputs as omitted, so that no translator has to produce them."""
    used = sweep(graph)
    for node in graph.all_nodes():
        if not used.issuperset(node.outputs):
            node.outputs = [value if value in used else None for value in node.outputs]
    return graph


def sweep(graph: Graph[Value], always_kept: Container[str] = (), used: set[Value] | None = None) -> set[Value]:
    """Drop dead nodes in place, and return the values that are read."""
    used = set() if used is None else used
    used.update(graph.outputs)
    live: list[Node[Value]] = []
    for node in reversed(graph.nodes):
        # A refused node without outputs must be reported, as no output could ever show that it is needed.
        if not used.isdisjoint(node.outputs) or node.op in always_kept or (node.problem and not node.outputs):
            live.append(node)
            used.update(present(node.inputs))
            for subgraph in node.subgraphs:
                sweep(subgraph, always_kept, used)
    graph.nodes = live[::-1]
    return used
