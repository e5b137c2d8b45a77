"""Float16 forms that are valid ONNX, and that onnxruntime fails on."""

from collections.abc import Callable

from convert.hub.passes.fusion.norms import layer_norm
from convert.hub.passes.rewrite import rewrite
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dead_code import remove_dead_code
from translators.ir.graph import FLOAT, Graph, Node, Value, present
from translators.ir.match import Matcher, made_by


def gather_layer_norms(g: OnnxBuilder, graph: Graph[Value], is_apart: Callable[[Node[Value]], bool]) -> Graph[Value]:
    """Spelled out, a norm needs casts around its squares. Onnxruntime fuses across them, and then rejects the types."""
    matcher = Matcher(graph, is_apart)

    def rule(node: Node[Value]) -> list[Value] | None:
        y = node.outputs[0]
        if node.op != "Div" or y is None or y.dtype != FLOAT or y.known_shape is None:
            return None
        return present([layer_norm(g, matcher, node, y)]) or None

    return remove_dead_code(rewrite(g, graph, rule))


def failing_in_float16(graph: Graph[Value]) -> set[Node[Value]]:
    failing = set[Node[Value]]()
    for node in graph.all_nodes():
        if node.op in ("ScatterElements", "ScatterND") and node.attributes.get("reduction", "none") != "none":
            failing.add(node)
        elif node.op == "MatMul" and len({len(x.known_shape or ()) for x in present(node.inputs)}) > 1:
            # Version 1.32 crashes as it loads a product of two ranks that follows a move of the batch axis.
            transposes = filter(None, (made_by(x, "Transpose") for x in node.inputs))
            failing.update(filter(_moves_the_batch, transposes))
    return failing


def _moves_the_batch(transpose: Node[Value]) -> bool:
    perm = transpose.attributes.get("perm", [])
    return len(perm) > 2 and perm[0] == 1
