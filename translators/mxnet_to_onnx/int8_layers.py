"""The layers between the products of a model in 8 bits, as MXNet's published CPU builds compute them."""

import math
from functools import reduce
from typing import Literal

from registry import Invalid, Unsupported, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT8, INT32, UINT8, Value
from translators.mxnet_to_onnx import ranges
from translators.mxnet_to_onnx.arguments import TUNING, Ints, training
from translators.mxnet_to_onnx.conv import Layout
from translators.mxnet_to_onnx.index import embedding
from translators.mxnet_to_onnx.pool import Convention, pooling
from translators.mxnet_to_onnx.ranges import STEPS, Quantized, rescaled, scale_for


@mxnet_to_onnx("_contrib_quantized_flatten")
def flatten(g: OnnxBuilder, x: Value, low: Value, high: Value) -> Quantized:
    return Quantized(g.Flatten(x), low, high)


@mxnet_to_onnx("_contrib_quantized_act")
def activation(g: OnnxBuilder, x: Value, low: Value, high: Value, *, act_type: Literal["relu"]) -> Quantized:
    return Quantized(g.cast(g.op(act_type.title(), g.cast(x, FLOAT)), x.dtype), low, high)


@mxnet_to_onnx("_contrib_quantized_pooling", ignore={**TUNING, "p_value": "only pool_type='lp' reads it"})
def quantized_pooling(
    g: OnnxBuilder,
    x: Value,
    low: Value,
    high: Value,
    *,
    kernel: Ints = (),
    pool_type: Literal["max", "avg"] = "max",
    global_pool: bool = False,
    pooling_convention: Convention = "valid",
    stride: Ints = (),
    pad: Ints = (),
    count_include_pad: bool = True,
    layout: Layout = "NCHW",
) -> Quantized:
    y = pooling(
        g,
        g.cast(x, FLOAT),
        kernel=kernel,
        pool_type=pool_type,
        global_pool=global_pool,
        pooling_convention=pooling_convention,
        stride=stride,
        pad=pad,
        count_include_pad=count_include_pad,
        layout=layout,
    )
    return Quantized(ranges.saturated(g, y, x.dtype), low, high)


@mxnet_to_onnx("_contrib_quantized_embedding", ignore={**training("sparse_grad"), "dtype": "its weights say the same"})
def quantized_embedding(
    g: OnnxBuilder, indices: Value, weight: Value, low: Value, high: Value, *, input_dim: int, output_dim: int
) -> Quantized:
    return Quantized(embedding(g, indices, weight, input_dim=input_dim, output_dim=output_dim), low, high)


@mxnet_to_onnx("_contrib_quantized_concat")
def concat(g: OnnxBuilder, *inputs: Value, num_args: int, dim: int = 1) -> Quantized:
    """The inputs are the parts, and then the range of each."""
    if len(inputs) != 3 * num_args or not inputs:
        raise Invalid(f"it has {len(inputs)} inputs, and num_args={num_args}")
    lows, highs = inputs[num_args::2], inputs[num_args + 1 :: 2]
    parts = list(map(Quantized, inputs, lows, highs))
    low, high = reduce(g.Min, lows, g.value([0.0])), reduce(g.Max, highs, g.value([0.0]))
    dtype = INT8 if any(part.data.dtype == INT8 for part in parts) else UINT8
    joined = g.Concat(*(rescaled(g, part, scale_for(g, dtype, low, high)) for part in parts), axis=dim)
    return Quantized(ranges.saturated(g, joined, dtype), low, high)


@mxnet_to_onnx("_contrib_quantized_elemwise_add")
def add(
    g: OnnxBuilder,
    a: Value,
    b: Value,
    a_low: Value,
    a_high: Value,
    b_low: Value,
    b_high: Value,
    *,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> Quantized:
    terms = Quantized(a, a_low, a_high), Quantized(b, b_low, b_high)
    if output_range := ranges.calibrated(g, min_calib_range, max_calib_range):
        dtype, (low, high) = a.dtype if a.dtype == b.dtype else INT8, output_range
    elif a.dtype == b.dtype:
        high = ranges.reach(g, a_low, a_high) + ranges.reach(g, b_low, b_high)
        dtype, low = INT32, -high
    else:
        raise Unsupported("it adds int8 to uint8 without a calibrated range", "quantize the model with calibration")
    first, second = (rescaled(g, term, scale_for(g, dtype, low, high)) for term in terms)
    if a.dtype != b.dtype:  # the unsigned term is first made an int8
        unsigned, signed = (first, second) if a.dtype == UINT8 else (second, first)
        first, second = g.cast(ranges.saturated(g, unsigned, INT8), FLOAT), signed
    return Quantized(ranges.saturated(g, first + second, dtype), low, high)


@mxnet_to_onnx("_contrib_quantized_elemwise_mul")
def multiply(
    g: OnnxBuilder,
    a: Value,
    b: Value,
    a_low: Value,
    a_high: Value,
    b_low: Value,
    b_high: Value,
    *,
    enable_float_output: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> list[Value]:
    product = g.cast(a, FLOAT) * g.cast(b, FLOAT)
    scale = scale_for(g, a.dtype, a_low, a_high) * scale_for(g, b.dtype, b_low, b_high)
    if enable_float_output:
        return [product / scale]
    if output_range := ranges.calibrated(g, min_calib_range, max_calib_range):
        steps = product * (scale_for(g, INT8, *output_range) / scale)
        return [g.cast(g.cast(steps, INT32), INT8), *output_range]  # MXNet truncates, and does not saturate
    return list(ranges.as_sums(g, product, scale, INT8))


_BATCH_NORM = {
    **TUNING,
    **training("momentum", "use_global_stats"),
    "output_mean_var": "this form has no such outputs",
    "fix_gamma": "this form always multiplies by gamma",
}


@mxnet_to_onnx("_contrib_quantized_batch_norm", ignore=_BATCH_NORM)
def batch_norm(
    g: OnnxBuilder,
    x: Value,
    gamma: Value,
    beta: Value,
    mean: Value,
    variance: Value,
    low: Value,
    high: Value,
    *,
    eps: float = 1e-3,
    axis: Literal[1] = 1,
    min_calib_range: float,
    max_calib_range: float,
) -> Quantized:
    if x.dtype == UINT8:
        x = ranges.saturated(g, g.cast(x, FLOAT) * (STEPS[INT8] / STEPS[UINT8]), INT8)
    factor = gamma / g.Sqrt(variance + eps)
    offset = g.along(beta - mean * factor, axis, x.rank)
    factor = g.along(factor / math.sqrt(1 + eps), axis, x.rank)  # MXNet normalizes once more, with a variance of 1
    y = ranges.decoded(g, Quantized(x, low, high)) * factor + offset
    return ranges.encoded(g, y, INT8, g.value([min_calib_range]), g.value([max_calib_range]))
