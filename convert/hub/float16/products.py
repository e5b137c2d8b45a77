"""Attention's scale, applied to the queries. Unscaled scores overflow where the scaled ones would fit."""

from collections.abc import Callable

from convert.hub.passes.rewrite import rewrite
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dead_code import remove_dead_code
from translators.ir.graph import Graph, Node, Value
from translators.ir.match import Either, Matcher, Number, Op

_SMALLEST_SCALE = 2.0**-8  # a smaller one would cost the queries their own digits
_SCORES = Op("MatMul", "queries", "keys", name="scores", alone=True)
_SCALED = Either(Op("Mul", _SCORES, Number(name="number")), Op("Div", _SCORES, Number(name="number")))


def scale_before_products(g: OnnxBuilder, graph: Graph[Value], is_apart: Callable[[Node[Value]], bool]) -> Graph[Value]:
    if not (graph.has("MatMul") and graph.has("Div", "Mul")):
        return graph
    matcher = Matcher(graph, is_apart)

    def rule(node: Node[Value]) -> list[Value] | None:
        found = matcher.match(_SCALED, y := node.outputs[0]) if node.op in ("Div", "Mul") else None
        if found is None or y is None or y.dtype.kind != "f" or not (number := found.number("number")):
            return None
        queries, keys, scale = found["queries"], found["keys"], number if node.op == "Mul" else 1 / number
        if queries.const is not None or keys.const is not None or not _SMALLEST_SCALE <= scale < 1:
            return None
        if y.known_shape is None or y.rank != found["scores"].rank:
            return None
        scaled = queries * scale
        g.origin = found.node("scores").origin
        return [g.MatMul(scaled, keys)]

    return remove_dead_code(rewrite(g, graph, rule))
