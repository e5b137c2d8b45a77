"""A model's nodes, with the types and symbolic shapes that our reader infers."""

from dataclasses import dataclass

from convert.hub.outline import Feature
from convert.hub.size_names import SizeNames
from convert.running.model_file import Reading
from translators.ir.graph import Graph, present
from translators.ir.lineage import reads


@dataclass(frozen=True)
class GraphNode:
    """A node of the main graph. `inputs` include what its subgraphs read from there."""

    name: str
    operator: str
    inputs: tuple[str, ...]
    outputs: tuple[Feature, ...]


def list_nodes(graph: Graph[str], reading: Reading | None) -> tuple[GraphNode, ...]:
    """Without a reading, as when an input's shape is missing, no type or shape is known."""
    sizes = SizeNames(reading.imported if reading else None)
    values = reading.tensors if reading else {}
    known = {*graph.inputs, *graph.constants, *(name for node in graph.nodes for name in node.outputs)}

    def tensor(name: str) -> Feature:
        value = values.get(name)
        if value is None or value.guessed:
            return Feature(name, "unknown", None)
        shape = None if value.known_shape is None else sizes.of(value.known_shape)
        return Feature(name, "string" if value.dtype.kind == "O" else value.dtype.name, shape)

    nodes = []
    for node in graph.nodes:
        inputs = present(node.inputs)
        captured = dict.fromkeys(name for name in reads(node) if name in known and name not in inputs)
        operator, name = node.origin
        nodes.append(GraphNode(name, operator, (*inputs, *captured), tuple(map(tensor, present(node.outputs)))))
    return tuple(nodes)
