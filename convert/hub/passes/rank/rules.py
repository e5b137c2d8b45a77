"""The pass itself. A wide node goes to its rule, or else is decomposed into operators that have one.

A node that neither helps stays as it is, and the target refuses it by name.
"""

from collections.abc import Sequence

from convert.hub.expansion import Expansion
from convert.hub.passes.rank import along_axes, broadcasting, indexing, reshaping
from convert.hub.passes.rank.control import flatten_carried
from convert.hub.passes.rank.views import Views
from convert.hub.passes.rewrite import rewrite
from convert.walker import Call
from registry import Fault, Unsupported
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Graph, Node, Value, present

_RULES = along_axes.RULES | broadcasting.RULES | indexing.RULES | reshaping.RULES


def reduce_rank(g: OnnxBuilder, graph: Graph[Value], max_rank: int) -> Graph[Value]:
    """Only the graph's own inputs and outputs stay wide, each with a Reshape. `max_rank` is at least 4."""
    return _Reducer(Views(g, max_rank)).run(graph)


def _tensors(node: Node[Value]) -> list[Value]:
    return present([*node.inputs, *node.outputs])


class _Reducer:
    def __init__(self, views: Views) -> None:
        self._views, self._expansion = views, Expansion(views.g)

    def run(self, graph: Graph[Value]) -> Graph[Value]:
        return rewrite(self._views.g, flatten_carried(self._views, graph), self._rewrite)

    def _rewrite(self, node: Node[Value]) -> Sequence[Value] | None:
        tensors = _tensors(node)
        if not any(map(self._views.is_wide, tensors)) or node.subgraphs or not present(node.outputs):
            return None
        if any(x.known_shape is None or x.guessed for x in tensors):
            return None
        try:
            rule = _RULES.get(node.op)
            results = (rule and rule(self._views, node)) or self._decomposed(node)
        except Fault:
            raise
        except Unsupported:  # the node stays, so the target takes it as it is or reports why it cannot
            return None
        if results is None:
            return None
        return [self._sharpened(new, old) for new, old in zip(results, node.outputs, strict=False)]

    def _decomposed(self, node: Node[Value]) -> Sequence[Value] | None:
        if (graph := self._expansion.of(Call(node, node.inputs, node.attributes))) is None:
            return None
        graph = self.run(graph)
        for part in graph.nodes:
            self._views.g.record(part)
        return graph.outputs

    def _sharpened(self, new: Value, old: Value | None) -> Value:
        """`new`, with every size fixed that is fixed in the tensor which it replaces."""
        if old is None or all(a == b or not isinstance(b, int) for a, b in zip(new.shape, old.shape, strict=True)):
            return new
        pairs = zip(self._views.sizes(new), old.shape, strict=True)
        return self._views.reshape(new, [dim if isinstance(dim, int) else size for size, dim in pairs])
