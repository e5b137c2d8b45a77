"""Quantized activations."""

from typing import Literal

import numpy as np

from registry import Array, mil_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Value, present
from translators.ir.match import RESHAPES, made_by


def _along(parameter: Array, axis: int, rank: int) -> Array:
    return parameter.reshape([-1] + [1] * (rank - 1 - axis % rank)) if parameter.ndim == 1 else parameter


@mil_to_onnx("quantize")
def quantize(
    g: OnnxBuilder,
    input: Value,
    scale: Array,
    output_dtype: Literal["int8", "uint8"],
    zero_point: Array | None = None,
    axis: int | None = None,
) -> Value:
    factor, zero = np.broadcast_arrays(
        scale.astype(FLOAT), np.asarray(0 if zero_point is None else zero_point, output_dtype)
    )
    return g.QuantizeLinear(g.cast(input, FLOAT), factor, zero, axis=axis)


def _as_bytes(g: OnnxBuilder, x: Value) -> Value | None:
    """The 8-bit integers that the reader widened to `x`, if any. Using them keeps each quantizing pair together."""
    if (node := made_by(x, {"Cast", "Transpose", *RESHAPES})) is None:
        return None
    source, *parameters = present(node.inputs)
    if node.op == "Cast":
        return source if source.dtype in (np.int8, np.uint8) else None
    narrow = _as_bytes(g, source)
    return None if narrow is None else g.op(node.op, narrow, *parameters, **node.attributes)


@mil_to_onnx("dequantize")
def dequantize(g: OnnxBuilder, input: Value, scale: Array, zero_point: Array | None = None, axis: int = 0) -> Value:
    if source := _as_bytes(g, input):
        factor, zero = np.broadcast_arrays(scale, np.asarray(0 if zero_point is None else zero_point, source.dtype))
        return g.DequantizeLinear(source, factor, zero, axis=axis if factor.ndim else None)
    shift = 0 if zero_point is None else _along(zero_point.astype(FLOAT), axis, input.rank)
    return (g.cast(input, FLOAT) - shift) * _along(scale, axis, input.rank)
