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
    if layer is None or len(arrays) < len(others) or x.shape != y.shape:
        return None
    scale, shift = _as_scale_and_shift(node, arrays, x.rank)
    if not (np.isfinite(scale).all() and np.isfinite(shift).all()):
        return None
    if layer.op == "LayerNormalization":
        return _into_layer_norm(g, layer, scale, shift)
    return _into_conv(g, matcher, layer, scale, shift)


def _as_scale_and_shift(node: Node[Value], constants: list[Array], rank: int) -> tuple[Array, Array]:
    if node.op == "Mul":
        return constants[0], np.asarray(0.0)
    if node.op == "Add":
        return np.asarray(1.0), constants[0]
    per_channel = [-1] + [1] * (rank - 2)
    gamma, beta, mean, variance = (array.astype(float).reshape(per_channel) for array in constants)
    scale = gamma / np.sqrt(variance + node.attributes.get("epsilon", 1e-5))
    return scale, beta - mean * scale


def _is_per_channel(array: Array, rank: int) -> bool:
    """Whether it varies along no other axis of a tensor of that rank than axis 1."""
    return array.size <= 1 or (array.ndim >= rank - 1 and array.shape[1 - rank] == array.size)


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
    if not (_is_per_channel(scale, x.rank) and _is_per_channel(shift, x.rank)):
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
    is_one_row = bias.shape[-1:] == (bias.size,)
    return g.Gemm(found["x"], found["weights"], bias.ravel()) if is_one_row else None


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
    pads = sides[:, 2:].ravel()
    if auto_pad == "NOTSET" and node.attributes.get("pads"):
        pads = pads + node.attributes["pads"]
    return g.Conv(found["x"], *node.inputs[1:], **{**node.attributes, "auto_pad": None, "pads": pads.tolist()})
