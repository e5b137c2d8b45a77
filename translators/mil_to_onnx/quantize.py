"""Quantized activations."""

from typing import Literal

import numpy as np

from registry import Array, mil_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Value
from translators.ir.match import Op, match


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


@mil_to_onnx("dequantize")
def dequantize(g: OnnxBuilder, input: Value, scale: Array, zero_point: Array | None = None, axis: int = 0) -> Value:
    source = found["source"] if (found := match(Op("Cast", "source"), input)) else None
    if source and source.dtype.itemsize == 1 and source.dtype != bool:  # keeps a QuantizeLinear beside its partner
        factor, zero = np.broadcast_arrays(scale, np.asarray(0 if zero_point is None else zero_point, source.dtype))
        return g.DequantizeLinear(source, factor, zero, axis=axis if factor.ndim else None)
    shift = 0 if zero_point is None else _along(zero_point.astype(FLOAT), axis, input.rank)
    return (g.cast(input, FLOAT) - shift) * _along(scale, axis, input.rank)
