"""Layers that compute in integers as float layers between quantizers, which is the form that Core ML has ops for."""

import numpy as np

from convert.hub.passes.rewrite import rewrite
from translators.analysis.quantized import quantizer_of
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dead_code import remove_dead_code
from translators.ir.graph import FLOAT, Graph, Node, Value, present
from translators.ir.match import RESHAPES, made_by, number_of

_INTEGER_LAYERS = ("QLinearConv", "QLinearMatMul")
# These give the same whether integers are dequantized before or after them.
_KEEP_LEVELS = RESHAPES | {"DepthToSpace", "MaxPool", "Slice", "SpaceToDepth", "Transpose"}
_LONGEST_RUN = 8


def has_quantized_activations(graph: Graph[Value]) -> bool:
    return any(_is_integer_layer(node) or quantizer_of(node) for node in graph.all_nodes())


def as_qdq(g: OnnxBuilder, graph: Graph[Value]) -> Graph[Value]:
    """Rewrites the integer layers. Their sums are then not exact, so a value between two levels may go to either."""
    if not (graph.has("DequantizeLinear") or any(map(_is_integer_layer, graph.all_nodes()))):
        return graph

    def rule(node: Node[Value]) -> list[Value] | None:
        if _is_integer_layer(node):
            return [_float_layer(g, node)]
        if node.op == "DequantizeLinear" and len(node.inputs) == 3 and not node.attributes.get("output_dtype"):
            x, scale, zero = present(node.inputs)
            if made_by(x, _KEEP_LEVELS) and _are_fixed(scale, zero):
                return [_dequantized(g, x, scale, zero)]
        return None

    return remove_dead_code(rewrite(g, graph, rule))


def _are_fixed(scale: Value, zero: Value) -> bool:
    """Whether they are one positive scale and one 8-bit zero point."""
    is_byte = zero.dtype in (np.int8, np.uint8)
    return scale.dtype == FLOAT and (number_of(scale) or 0) > 0 and is_byte and number_of(zero) is not None


def _is_integer_layer(node: Node[Value]) -> bool:
    if node.op not in _INTEGER_LAYERS or node.problem:
        return False
    _, x_scale, x_zero, w, w_scale, w_zero, scale, zero, *_bias = present(node.inputs)
    if not (_are_fixed(x_scale, x_zero) and _are_fixed(scale, zero)):
        return False
    has_constant_weights = all(x.const is not None for x in (w, w_scale, w_zero))
    return (has_constant_weights and w_scale.rank <= 1 and w.rank > 1) or _are_fixed(w_scale, w_zero)


def _float_layer(g: OnnxBuilder, node: Node[Value]) -> Value:
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero, *bias = present(node.inputs)
    real = _dequantized(g, x, x_scale, x_zero)
    if _are_fixed(w_scale, w_zero):
        weights = _dequantized(g, w, w_scale, w_zero)
    else:
        axis = 0 if node.op == "QLinearConv" else w.rank - 1
        scales, zeros = (g.Expand(parameter, [w.size(axis)]) for parameter in (w_scale, w_zero))
        weights = g.DequantizeLinear(w, scales, zeros, axis=axis)
    if node.op == "QLinearMatMul":
        y = g.MatMul(real, weights)
    else:
        offsets = g.cast(bias[0], FLOAT) * (g.scalar(x_scale) * w_scale) if bias else None
        y = g.Conv(real, weights, offsets, **node.attributes)
    return g.QuantizeLinear(y, g.scalar(scale), g.scalar(zero))


def _dequantized(g: OnnxBuilder, x: Value, scale: Value, zero: Value, depth: int = _LONGEST_RUN) -> Value:
    """Where a node only moves the integers, it moves floats in their place, and they are quantized again after it."""
    scale, zero = g.scalar(scale), g.scalar(zero)
    mover = made_by(x, _KEEP_LEVELS) if depth else None
    if mover and not any(mover.outputs[1:]):
        real = _dequantized(g, present(mover.inputs)[0], scale, zero, depth - 1)
        x = g.QuantizeLinear(g.op(mover.op, real, *mover.inputs[1:], **mover.attributes), scale, zero)
    return g.DequantizeLinear(x, scale, zero)
