"""MXNet's quantized tensors. Each is three: integers, and the two ends of the range that they stand for."""

import math
from typing import NamedTuple

import numpy as np

from registry import Invalid
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT8, INT32, UINT8, DType, Value

# How many steps lie between zero and the further end of a range.
STEPS = {INT8: 127.5, UINT8: 255.5, INT32: 2.0**31}


class Quantized(NamedTuple):
    data: Value
    low: Value
    high: Value


def reach(g: OnnxBuilder, low: Value, high: Value) -> Value:
    return g.Max(g.Abs(low), g.Abs(high))


def steps_per_unit(g: OnnxBuilder, dtype: DType, furthest: Value) -> Value:
    """MXNet's scale, for a range that reaches this far from zero."""
    if dtype not in STEPS:
        raise Invalid(f"its input is {dtype}, and is not quantized")
    return g.Where(g.Equal(furthest, 0), 2.0**31, STEPS[dtype] / furthest)


def scale_for(g: OnnxBuilder, dtype: DType, low: Value, high: Value) -> Value:
    return g.scalar(steps_per_unit(g, dtype, reach(g, low, high)))


def scale_of(g: OnnxBuilder, x: Quantized) -> Value:
    return scale_for(g, x.data.dtype, x.low, x.high)


def saturated(g: OnnxBuilder, steps: Value, dtype: DType) -> Value:
    """The nearest integers of that type."""
    limits = np.iinfo(dtype)
    highest = np.nextafter(FLOAT.type(2**31), 0) if dtype == INT32 else limits.max
    return g.cast(g.Clip(g.Round(steps), limits.min, highest), dtype)


def rescaled(g: OnnxBuilder, x: Quantized, scale: Value) -> Value:
    """`x` as floats with `scale` steps to the unit."""
    return g.cast(x.data, FLOAT) * (scale / scale_of(g, x))


def decoded(g: OnnxBuilder, x: Quantized) -> Value:
    return g.DequantizeLinear(x.data, 1 / scale_of(g, x))


def encoded(g: OnnxBuilder, real: Value, dtype: DType, low: Value, high: Value) -> Quantized:
    return Quantized(g.QuantizeLinear(real, 1 / scale_for(g, dtype, low, high), np.zeros((), dtype)), low, high)


def calibrated(g: OnnxBuilder, low: float | None, high: float | None) -> tuple[Value, Value] | None:
    """The range that a node's `min_calib_range` and `max_calib_range` give, if it has both."""
    return None if low is None or high is None else (g.value([low]), g.value([high]))


def as_sums(g: OnnxBuilder, steps: Value, scale: Value, input_type: DType) -> Quantized:
    """The int32 result of an uncalibrated product of int8 and `input_type`, with `scale` steps to the unit.

    MXNet works out its range as if the factors' ranges ended at their largest integers, half a step too early.
    """
    stretch = math.prod(STEPS[dtype] / np.iinfo(dtype).max for dtype in (INT8, input_type))
    high = g.Reshape(STEPS[INT32] * stretch / scale, [1])
    return Quantized(saturated(g, steps, INT32), -high, high)
