"""Conversion to and from 8 bits, as MXNet's published CPU builds do it: about zero, and saturating."""

from typing import Literal

import numpy as np

from registry import Invalid, Unsupported, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT8, INT32, UINT8, DType, Value
from translators.mxnet_to_onnx import ranges
from translators.mxnet_to_onnx.numbers import at_least_1d
from translators.mxnet_to_onnx.ranges import STEPS, Quantized

OutType = Literal["auto", "int8", "uint8"]


def _require_from_zero(low: Value, dtype: DType) -> None:
    if dtype == UINT8 and low.const is not None and (low.const < 0).any():
        raise Unsupported("MXNet's builds disagree on a uint8 range that starts below 0", "quantize to int8")


def _quantized(g: OnnxBuilder, x: Value, low: Value, high: Value, dtype: DType, steps: float) -> Quantized:
    """The further end of the range lies `steps` from zero."""
    _require_from_zero(low, dtype)
    reach = ranges.reach(g, low, high)
    y = ranges.saturated(g, x * (steps / reach), dtype)
    return Quantized(y, low, high) if dtype == UINT8 else Quantized(y, -reach, reach)


def _chosen_type(out_type: OutType, min_calib_range: float | None) -> DType:
    if out_type == "auto":
        return UINT8 if min_calib_range is not None and min_calib_range >= 0 else INT8
    return np.dtype(out_type)


def _extremes(g: OnnxBuilder, x: Value) -> tuple[Value, Value]:
    return at_least_1d(g, g.ReduceMin(x, keepdims=0)), at_least_1d(g, g.ReduceMax(x, keepdims=0))


@mxnet_to_onnx("_contrib_quantize")
def quantize(
    g: OnnxBuilder, x: Value, low: Value, high: Value, *, out_type: Literal["int8", "uint8"] = "uint8"
) -> Quantized:
    return _quantized(g, x, low, high, np.dtype(out_type), np.iinfo(out_type).max)


@mxnet_to_onnx("_contrib_quantize_v2")
def quantize_v2(
    g: OnnxBuilder,
    x: Value,
    *,
    out_type: OutType = "int8",
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> Quantized:
    known = ranges.calibrated(g, min_calib_range, max_calib_range)
    if x.dtype in (INT8, UINT8):  # it is quantized already
        whole_range = g.value([0.0 if x.dtype == UINT8 else -STEPS[INT8]]), g.value([STEPS[x.dtype]])
        return Quantized(x, *(known or whole_range))
    if x.dtype != FLOAT:
        raise Unsupported(f"its input is {x.dtype}, not float32")
    dtype = _chosen_type(out_type, min_calib_range if known else None)
    return _quantized(g, x, *(known or _extremes(g, x)), dtype, STEPS[dtype])


@mxnet_to_onnx("_contrib_requantize")
def requantize(
    g: OnnxBuilder,
    x: Value,
    low: Value,
    high: Value,
    *,
    out_type: OutType = "int8",
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> Quantized:
    if x.dtype != INT32:
        raise Invalid(f"its input is {x.dtype}, not int32")
    known = ranges.calibrated(g, min_calib_range, max_calib_range)
    real = g.cast(x, FLOAT) / ranges.scale_of(g, Quantized(x, low, high))
    reach = ranges.reach(g, *(known or _extremes(g, real)))
    dtype = _chosen_type(out_type, min_calib_range if known else None)
    return _quantized(g, real, g.value([0.0]), reach, dtype, np.iinfo(dtype).max)


@mxnet_to_onnx("_contrib_dequantize")
def dequantize(g: OnnxBuilder, x: Value, low: Value, high: Value, *, out_type: Literal["float32"] = "float32") -> Value:
    if x.dtype not in (INT8, UINT8):
        raise Invalid(f"its input is {x.dtype}, not int8 or uint8")
    _require_from_zero(low, x.dtype)
    return g.cast(x, np.dtype(out_type)) * (ranges.reach(g, low, high) / STEPS[x.dtype])
