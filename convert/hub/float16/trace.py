"""What a float16 target computes, and in which precision, in a form that can be run here."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Graph, Node, Value


@dataclass
class Trace:
    """`graph` is the hub's, in its stable forms. `parts` has the graph that the target computes in place of a node."""

    g: OnnxBuilder
    graph: Graph[Value]
    float32: set[Node[Any] | None]
    parts: dict[Node[Value], Graph[Value]] = field(default_factory=dict)

    def leaves(self, graph: Graph[Value]) -> Iterator[Node[Value]]:
        """Yields the nodes that have no parts."""
        for node in graph.all_nodes():
            yield from self.leaves(self.parts[node]) if node in self.parts else [node]
