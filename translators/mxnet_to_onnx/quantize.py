"""Conversion to and from 8 bits, as MXNet's published CPU builds do it: about zero, and saturating."""

from typing import Literal

import numpy as np

from registry import Invalid, Unsupported, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, DType, Value
from translators.mxnet_to_onnx.numbers import at_least_1d


def _reach(g: OnnxBuilder, low: Value, high: Value, dtype: DType) -> Value:
    if dtype.kind == "u" and low.const is not None and low.const.any():
        raise Unsupported("MXNet's builds disagree on a uint8 range that does not start at 0", "quantize to int8")
    return g.Max(g.Abs(low), g.Abs(high))


def _quantized(g: OnnxBuilder, x: Value, low: Value, high: Value, out_type: str, margin: float) -> list[Value]:
    """The end of the range lies `margin` steps past the largest integer."""
    limits = np.iinfo(out_type)
    reach = _reach(g, low, high, limits.dtype)
    y = g.cast(g.Clip(g.Round(x * ((limits.max + margin) / reach)), limits.min, limits.max), limits.dtype)
    return [y, low, high] if out_type == "uint8" else [y, -reach, reach]


@mxnet_to_onnx("_contrib_quantize")
def quantize(
    g: OnnxBuilder, x: Value, low: Value, high: Value, *, out_type: Literal["int8", "uint8"] = "uint8"
) -> list[Value]:
    return _quantized(g, x, low, high, out_type, margin=0)


@mxnet_to_onnx("_contrib_quantize_v2")
def quantize_v2(
    g: OnnxBuilder,
    x: Value,
    *,
    out_type: Literal["auto", "int8", "uint8"] = "int8",
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> list[Value]:
    if x.dtype != FLOAT:
        raise Unsupported(f"its input is {x.dtype}, not float32")
    if min_calib_range is None or max_calib_range is None:
        low, high = (at_least_1d(g, g.op(op, x, keepdims=0)) for op in ("ReduceMin", "ReduceMax"))
        is_unsigned = out_type == "uint8"
    else:
        low, high = g.value([min_calib_range]), g.value([max_calib_range])
        is_unsigned = out_type == "uint8" or (out_type == "auto" and min_calib_range >= 0)
    return _quantized(g, x, low, high, "uint8" if is_unsigned else "int8", margin=0.5)


@mxnet_to_onnx("_contrib_dequantize")
def dequantize(g: OnnxBuilder, x: Value, low: Value, high: Value, *, out_type: Literal["float32"] = "float32") -> Value:
    if x.dtype not in (np.int8, np.uint8):
        raise Invalid(f"its input is {x.dtype}, not int8 or uint8")
    return g.cast(x, np.dtype(out_type)) * (_reach(g, low, high, x.dtype) / (np.iinfo(x.dtype).max + 0.5))
