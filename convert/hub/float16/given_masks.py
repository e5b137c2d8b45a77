"""An attention mask that the caller gives. PyTorch's are -3.4e38, which is -inf once it is cast to float16."""

from collections.abc import Callable

from convert.hub.float16.masks import MASK
from convert.hub.float16.numbers import MOVERS, is_float
from convert.hub.passes.rewrite import rewrite
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Graph, Node, Value, padded
from translators.ir.match import Op, Through, behind, match

_SCORES = Through(Op("MatMul"), {"Div", "Mul", "Reshape", "Tanh"})
_MASKED = Through(Op("Add", _SCORES, "mask", name="sum"), {"Cast", "Reshape"})


def floor_given_masks(g: OnnxBuilder, graph: Graph[Value], is_apart: Callable[[Node[Value]], bool]) -> Graph[Value]:
    """A row that is all masked, as for a padding token, would be NaN, and the next layer spreads that."""
    masks = {}
    for node in graph.all_nodes():
        reader, mask = _mask_of(node)
        if mask and is_float(mask) and behind(mask, MOVERS | {"Cast"})[-1] in graph.inputs and not is_apart(reader):
            masks[reader] = mask

    def rule(node: Node[Value]) -> None:
        if mask := masks.get(node):
            node.inputs = [g.Max(mask, -MASK) if x is mask else x for x in node.inputs]

    return rewrite(g, graph, rule) if masks else graph


def _mask_of(node: Node[Value]) -> tuple[Node[Value], Value | None]:
    """Returns the node that adds a mask for this one, and the mask."""
    if node.op in ("Attention", "ScaledDotProductAttention"):
        return node, padded(node.inputs, 4)[3]
    if node.op == "Softmax" and (found := match(_MASKED, node.inputs[0])):
        return found.node("sum"), found["mask"]
    return node, None
