"""A built ONNX graph into a target: the target's own rule first, then a decomposition, then ONNX's function body."""

from collections.abc import Sequence
from functools import partial

from convert.onnx_import import Importer
from convert.passes.dead_code import remove_dead_code
from convert.passes.rank import reduce_rank
from convert.passes.transposes import cancel_transposes
from convert.walker import Call, Rule, Walker, translators_of
from registry import Direction, decompose
from translators.builders.base import Builder
from translators.builders.onnx import OnnxBuilder
from translators.graph import Graph, Value


class Lowering:
    """`g` is the builder that made the ONNX graph. Its warnings count too."""

    def __init__(self, g: OnnxBuilder, target: Builder, direction: Direction, format_name: str, max_rank: int) -> None:
        self._g, self._target, self._max_rank = g, target, max_rank
        self._decomposition, self._function_body = translators_of(decompose, g), Importer(g).function_body
        rules: list[Rule] = [translators_of(direction, target), self._expand]
        self._walker = Walker(target, rules, f"{format_name} has no counterpart to this operator")

    def run(self, graph: Graph[Value], inputs: Sequence[Value]) -> Graph[Value]:
        graph = self._fit(cancel_transposes(self._g, graph))
        lowered = self._target.subgraph(partial(self._walker.walk, graph), inputs)
        self._walker.raise_refusals()
        return lowered

    def _fit(self, graph: Graph[Value]) -> Graph[Value]:
        return remove_dead_code(reduce_rank(self._g, graph, self._max_rank))

    def _expand(self, call: Call) -> list[Value | None] | None:
        self._g.origin = call.node.origin
        graph = self._g.subgraph(lambda: self._decomposition(call) or self._function_body(call) or ())
        if not graph.outputs:
            return None
        used = [position for position, key in enumerate(call.node.outputs) if key is not None]
        graph.outputs = [graph.outputs[position] for position in used]
        results = dict(zip(used, self._walker.walk(self._fit(graph)), strict=True))
        return [results.get(position) for position in range(len(call.node.outputs))]
