"""Scaled dot-product attention."""

from convert.hub.passes.fusion.products import as_product
from translators.builders.coreml.device_limits import LARGEST_FUSED_HEAD
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Node, Value, present
from translators.ir.match import Either, Matcher, Op, is_close

_LOGITS = Either(Op("Add", "scores", "mask", name="logits", alone=True), "scores")
_ATTENTION = Op("MatMul", Op("Softmax", _LOGITS, name="weights", alone=True), "value")


def _fixed_sizes(x: Value) -> list[int | None]:
    return [dim if isinstance(dim, int) else None for dim in x.shape]


def dot_product_attention(g: OnnxBuilder, matcher: Matcher, _: Node[Value], y: Value) -> Value | None:
    for found in matcher.matches(_ATTENTION, y):
        weights, scores, mask = found["weights"], found["scores"], found.get("mask")
        if weights.axis(found.node("weights").attributes.get("axis", -1)) != weights.rank - 1:
            return None
        if _fixed_sizes(scores) != _fixed_sizes(weights) or (mask and (mask.rank < 2 or mask.shape[-1] == 1)):
            continue
        scaled = as_product(matcher, scores)
        if len(scaled.factors) == 1 and (product := matcher.made_by(scaled.factors[0], "MatMul", alone=True)):
            # PyTorch puts the root of the scale on each operand.
            left, right = present(product.inputs)
            query, query_scale = _unscaled(matcher, left)
            keys, keys_scale = _unscaled(matcher, right)
            return _attend(g, query, keys, found["value"], mask, scaled.coefficient * query_scale * keys_scale, y)
    return None


def _unscaled(matcher: Matcher, x: Value) -> tuple[Value, float]:
    found = as_product(matcher, x)
    if len(found.factors) == 1 and found.factors[0].shape == x.shape:
        return found.factors[0], found.coefficient
    return x, 1.0


def _attend(
    g: OnnxBuilder, query: Value, keys: Value, value: Value, mask: Value | None, scale: float, y: Value
) -> Value | None:
    width = query.shape[-1]
    if query.rank < 3 or not isinstance(width, int):
        return None
    unit_axes = {tuple(dim == 1 for dim in x.shape[:-2]) for x in (query, keys, value)}
    if len(unit_axes) > 1:  # the op does not broadcast
        return None
    if width > LARGEST_FUSED_HEAD:
        return None
    if not is_close(scale, width**-0.5):  # the op has that scale built in
        query = query * (scale * width**0.5)
    result = g.variable(y.dtype, y.shape)
    g.attach("ScaledDotProductAttention", present([query, g.move_axis(keys, -1, -2), value, mask]), [result], {})
    return result
