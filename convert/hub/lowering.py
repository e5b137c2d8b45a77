"""A built ONNX graph into a target: the target's own rule first, then a decomposition, then ONNX's function body."""

from collections.abc import Callable, Sequence

from convert.hub.expansion import Expansion
from convert.hub.passes.masked_scatters import select_by_masks
from convert.hub.passes.phases import settle_phases
from convert.hub.passes.shifts import shift_by_arithmetic
from convert.hub.passes.sizes import merge_sizes
from convert.hub.passes.transposes import cancel_transposes
from convert.walker import Call, Rule, Walker, translators_of
from registry import Direction
from translators.builders.base import Builder
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dead_code import remove_dead_code
from translators.ir.graph import Graph, Value


class Lowering:
    """`g` is the builder that made the ONNX graph. Its warnings count too."""

    def __init__(
        self,
        g: OnnxBuilder,
        target: Builder,
        direction: Direction,
        format_name: str,
        max_rank: int,
        last_pass: Callable[[Graph[Value]], Graph[Value]] = lambda graph: graph,
    ) -> None:
        """`last_pass` is the target's own. It runs on the model, and on each graph that stands for one node."""
        self._g, self._target, self._max_rank, self._last_pass = g, target, max_rank, last_pass
        self._expansion = Expansion(g)
        rules: list[Rule] = [translators_of(direction, target), self._expand]
        self._walker = Walker(target, rules, f"{format_name} has no counterpart to this operator")

    def run(self, graph: Graph[Value], inputs: Sequence[Value]) -> list[Value]:
        """Emit `graph` into the target's open scope, and return its outputs."""
        graph = merge_sizes(graph)
        for run_pass in (settle_phases, select_by_masks, shift_by_arithmetic, cancel_transposes):
            graph = run_pass(self._g, graph)
        outputs = self._walker.walk(self._fit(graph), *inputs)
        self._walker.raise_refusals()
        return outputs

    def _fit(self, graph: Graph[Value]) -> Graph[Value]:
        if _largest_rank(graph) > self._max_rank:
            from convert.hub.passes.rank.rules import reduce_rank  # few models need it

            graph = reduce_rank(self._g, graph, self._max_rank)
        return self._last_pass(remove_dead_code(graph))

    def _expand(self, call: Call) -> list[Value | None] | None:
        if (graph := self._expansion.of(call)) is None:
            return None
        used = [position for position, key in enumerate(call.node.outputs) if key is not None]
        graph.outputs = [graph.outputs[position] for position in used]
        results = dict(zip(used, self._walker.walk(self._fit(graph)), strict=True))
        return [results.get(position) for position in range(len(call.node.outputs))]


def _largest_rank(graph: Graph[Value]) -> int:
    tensors = (x for node in graph.all_nodes() for x in node.inputs + node.outputs if x)
    return max((len(x.known_shape) for x in tensors if x.known_shape), default=0)
