"""Activations that a model rounds to 8 bits with fixed scales, as a QDQ model does."""

from typing import NamedTuple

import numpy as np

from registry import Array
from translators.ir.graph import INT8, UINT8, Node, Value, padded, present
from translators.ir.match import made_by

_BYTES = (INT8, UINT8)


class Levels(NamedTuple):
    """A positive scale and a zero point: scalars, or vectors along `axis`."""

    scale: Array
    zero: Array
    axis: int | None


def levels_of(node: Node[Value]) -> Levels | None:
    """The levels of a QuantizeLinear or DequantizeLinear between floats and 8-bit integers, if they are constants."""
    x, scale, zero = padded(node.inputs, 3)
    y = node.outputs[0]
    if y is None or x.known_shape is None or scale.const is None or (zero and zero.const is None):
        return None
    real, codes = (x, y) if node.op == "QuantizeLinear" else (y, x)
    if codes.dtype not in _BYTES or real.dtype.kind != "f" or node.attributes.get("block_size") or scale.rank > 1:
        return None
    if not (np.isfinite(scale.const) & (scale.const > 0)).all():
        return None
    zeros = zero.const if zero else np.zeros(scale.shape, codes.dtype)
    if scale.const.size == zeros.size == 1:
        return Levels(scale.const.reshape(()), zeros.reshape(()), None)
    axis = x.axis(node.attributes.get("axis", 1))
    return Levels(scale.const, zeros, axis) if scale.shape == zeros.shape == (x.shape[axis],) else None


def quantizer_of(node: Node[Value]) -> Node[Value] | None:
    """The QuantizeLinear that a DequantizeLinear reads, if both have fixed levels."""
    if node.op != "DequantizeLinear" or node.problem:
        return None
    quantizer = made_by(present(node.inputs)[0], "QuantizeLinear")
    return quantizer if quantizer and levels_of(quantizer) and levels_of(node) else None
