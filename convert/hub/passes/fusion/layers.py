"""Constants and padding, merged into the layer beside them."""

import numpy as np

from registry import Array
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Node, Value, padded, present
from translators.ir.large_arrays import elementwise
from translators.ir.match import Constant, Matcher, Op, number_of
from translators.ir.packed import PackedWeight

_LARGEST_COPIED = 1 << 10  # a weight with more elements, and another reader, is not scaled into a second copy
_DENSE = Op("Add", Op("MatMul", "x", Constant("weights"), name="product", alone=True), Constant("bias"))
_PADDED_CONV = Op("Conv", Op("Pad", "x", Constant("amounts"), name="padded"))


def scale_and_shift(g: OnnxBuilder, matcher: Matcher, node: Node[Value], y: Value) -> Value | None:
    """A constant scale or shift, into the convolution or layer normalization before it."""
    x, *others = sorted(present(node.inputs), key=lambda value: value.const is not None)
    layer = matcher.made_by(x, ("Conv", "ConvTranspose", "LayerNormalization"), alone=True)
    arrays = [value.const for value in others if value.const is not None]
    if layer is None or len(arrays) < len(others) or x.shape != y.shape or node.attributes.get("training_mode"):
        return None
    scale, shift = (arrays[0], np.asarray(0.0)) if node.op == "Mul" else (np.asarray(1.0), arrays[0])
    if node.op == "BatchNormalization":
        gamma, beta, mean, variance = (array.astype(float).reshape([-1] + [1] * (x.rank - 2)) for array in arrays)
        scale = gamma / np.sqrt(variance + node.attributes.get("epsilon", 1e-5))
        shift = beta - mean * scale
    if not (np.isfinite(scale).all() and np.isfinite(shift).all()):
        return None
    if layer.op == "LayerNormalization":
        return _into_layer_norm(g, layer, scale, shift)
    return _into_conv(g, matcher, layer, scale, shift)


def _into_layer_norm(g: OnnxBuilder, norm: Node[Value], scale: Array, shift: Array) -> Value | None:
    x, gamma, beta = padded(norm.inputs, 3)
    if gamma.const is None or (beta and beta.const is None) or any(norm.outputs[1:]):
        return None
    if max(scale.ndim, shift.ndim) > x.rank - x.axis(norm.attributes.get("axis", -1)):
        return None
    gamma, beta = np.broadcast_arrays(gamma.const * scale, (beta.const if beta else 0) * scale + shift)
    return g.LayerNormalization(x, gamma.astype(FLOAT), beta.astype(FLOAT), **norm.attributes)


def _into_conv(g: OnnxBuilder, matcher: Matcher, conv: Node[Value], scale: Array, shift: Array) -> Value | None:
    x, w, bias = padded(conv.inputs, 3)
    if w.const is None or (bias and bias.const is None):
        return None
    if any(p.size > 1 and (p.ndim < x.rank - 1 or p.shape[1 - x.rank] != p.size) for p in (scale, shift)):
        return None
    groups, weights = conv.attributes.get("group", 1), w.const
    channels = len(weights) if conv.op == "Conv" else weights.shape[1] * groups
    factors = np.broadcast_to(scale.ravel(), channels).astype(FLOAT)
    if (factors != 1).any():
        if matcher.uses[w] > 1 and weights.size > _LARGEST_COPIED:
            return None
        if conv.op == "Conv":
            per_weight = factors[:, None]
        else:
            per_weight = factors.reshape(groups, -1).repeat(len(weights) // groups, 0)
        scaled = _scaled(weights, per_weight.reshape(per_weight.shape + (1,) * (x.rank - 2)))
        if scaled is None:
            return None
        weights = scaled
    offsets = (bias.const if bias else 0) * factors + shift.ravel()
    return g.op(conv.op, x, weights, offsets.astype(FLOAT), **conv.attributes)


def _scaled(weights: Array, factors: Array) -> Array | None:
    """None if packed weights would grow: a palette would need a table for each channel."""
    if not isinstance(weights, PackedWeight) or weights.is_only_narrow:
        return elementwise(np.multiply, FLOAT, weights, factors)
    return weights.times(factors) if weights.table is None and weights.mask is None else None


def dense(g: OnnxBuilder, matcher: Matcher, _: Node[Value], y: Value) -> Value | None:
    found = matcher.match(_DENSE, y)
    if found is None or found["weights"].rank != 2 or found["product"].shape != y.shape:
        return None
    bias = found.array("bias")
    return g.Gemm(found["x"], found["weights"], bias.ravel()) if bias.shape[-1:] == (bias.size,) else None


def padded_conv(g: OnnxBuilder, matcher: Matcher, node: Node[Value], y: Value) -> Value | None:
    if (found := matcher.match(_PADDED_CONV, y)) is None:
        return None
    pad, auto_pad = found.node("padded"), node.attributes.get("auto_pad", "NOTSET")
    _, _, fill, axes = padded(pad.inputs, 4)
    pads_with_zeros = pad.attributes.get("mode", "constant") == "constant" and (not fill or number_of(fill) == 0)
    if not pads_with_zeros or axes or auto_pad.startswith("SAME"):
        return None
    sides = found.array("amounts").reshape(2, -1)
    if sides.min() < 0 or sides[:, :2].any():
        return None
    own = node.attributes.get("pads") if auto_pad == "NOTSET" else None
    pads = sides[:, 2:].ravel() + (own or 0)
    return g.Conv(found["x"], *node.inputs[1:], **{**node.attributes, "auto_pad": None, "pads": pads.tolist()})
