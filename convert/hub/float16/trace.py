"""What a float16 target computes, and in which precision, in a form that can be run here."""

from dataclasses import dataclass, field
from typing import Any

from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Graph, Node, Value, padded, present


@dataclass(eq=False, repr=False)
class Trace:
    """`graph` is the hub's, in its stable forms. `parts` has the graph that the target computes in place of a node."""

    g: OnnxBuilder
    graph: Graph[Value]
    float32: set[Node[Any] | None]
    parts: dict[Node[Value], Graph[Value]] = field(default_factory=dict)
    opset: int | None = None  # that the nodes are spelled for, if it is not the hub's

    def flat_graph(self) -> Graph[Value]:
        """Returns the graph in standard operators, with each node's parts in its place."""

        def emit(*_: Value) -> list[Value]:
            self._emit(self.graph)
            return list(self.graph.outputs)

        return self.g.subgraph(emit, self.graph.inputs)

    def _emit(self, graph: Graph[Value]) -> None:
        for node in graph.nodes:
            parts = self._attention(node) if node.op == "ScaledDotProductAttention" else self.parts.get(node)
            if parts is None:
                self.g.record(node)
                continue
            self._emit(parts)
            for result, y in zip(parts.outputs, present(node.outputs), strict=True):
                self.float32.add(self.g.attach("Identity", [result], [y], {}))

    def _attention(self, node: Node[Value]) -> Graph[Value]:
        g, (queries, keys, values, mask) = self.g, padded(node.inputs, 4)

        def emit() -> list[Value]:
            scores = g.MatMul(queries * queries.size(-1) ** -0.5, g.move_axis(keys, -1, -2))
            return [g.MatMul(g.Softmax(scores + mask if mask else scores, axis=-1), values)]

        g.origin = node.origin
        parts = g.subgraph(emit)
        if node in self.float32:
            self.float32.update(parts.nodes)
        return parts
