"""Which rules are tried for which nodes."""

from collections.abc import Callable, Sequence

from convert.hub.passes.fusion import activations, layers, norms
from convert.hub.passes.fusion.attention import dot_product_attention
from convert.hub.passes.rewrite import rewrite
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dead_code import remove_dead_code
from translators.ir.graph import FLOAT, Graph, Node, Value, present
from translators.ir.match import Matcher

# Takes a node and its result. It emits and returns a better result, or returns None.
Rule = Callable[[OnnxBuilder, Matcher, Node[Value], Value], Value | None]
_RULES: dict[str, Sequence[Rule]] = {
    "Add": [layers.scale_and_shift, layers.dense],
    "BatchNormalization": [layers.scale_and_shift],
    "Conv": [layers.padded_conv],
    "Div": [norms.layer_norm, activations.gated],
    "Mul": [activations.gated, layers.scale_and_shift],
}


def fuse(g: OnnxBuilder, graph: Graph[Value], attention: bool, is_apart: Callable[[Node[Value]], bool]) -> Graph[Value]:
    """`attention` also makes ScaledDotProductAttention nodes. A node that `is_apart` is never merged with another."""
    rules = {**_RULES, "MatMul": [dot_product_attention]} if attention else _RULES
    matcher = Matcher(graph, is_apart)

    def fused(node: Node[Value]) -> list[Value] | None:
        old = node.outputs[0] if node.op in rules else None
        if old is None or old.dtype != FLOAT or is_apart(node):
            return None
        if any(x.known_shape is None or x.guessed for x in present([*node.inputs, old])):
            return None
        for rule in rules[node.op]:
            if (new := rule(g, matcher, node, old)) is not None and new.rank == old.rank:
                matcher.replaced(old, new)
                return [new]
        return None

    return remove_dead_code(rewrite(g, graph, fused))
