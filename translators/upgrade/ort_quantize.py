"""The operators that onnxruntime's quantizer writes beside the standard ones, as standard ones."""

import numpy as np

from registry import Invalid, upgrade
from translators.analysis.schema import ORT
from translators.analysis.windows import AutoPad
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Value


@upgrade(ORT + "QuantizeLinear")
def quantize(g: OnnxBuilder, x: Value, scale: Value, zero: Value | None = None, *, axis: int = 1) -> Value:
    return g.QuantizeLinear(x, scale, zero, axis=axis)


@upgrade(ORT + "DequantizeLinear")
def dequantize(g: OnnxBuilder, x: Value, scale: Value, zero: Value | None = None, *, axis: int = 1) -> Value:
    return g.DequantizeLinear(x, scale, zero, axis=axis)


def _requantized(g: OnnxBuilder, real: Value, scale: Value | None, zero: Value | None, like: Value) -> Value:
    """Without a zero point, the result has the type of the quantized input `like`."""
    if scale is None:
        raise Invalid("the scale of its output is missing")
    return g.QuantizeLinear(real, scale, zero or np.zeros((), like.dtype))


def _register_binary(op: str) -> None:
    @upgrade(f"{ORT}QLinear{op}")
    def binary(
        g: OnnxBuilder,
        a: Value,
        a_scale: Value,
        a_zero: Value | None = None,
        b: Value | None = None,
        b_scale: Value | None = None,
        b_zero: Value | None = None,
        scale: Value | None = None,
        zero: Value | None = None,
    ) -> Value:
        real = g.op(op, g.DequantizeLinear(a, a_scale, a_zero), g.DequantizeLinear(b, b_scale, b_zero))
        return _requantized(g, real, scale, zero, a)


_register_binary("Add")
_register_binary("Mul")


@upgrade(ORT + "QLinearSigmoid")
def sigmoid(
    g: OnnxBuilder,
    x: Value,
    x_scale: Value,
    x_zero: Value | None = None,
    scale: Value | None = None,
    zero: Value | None = None,
) -> Value:
    return _requantized(g, g.Sigmoid(g.DequantizeLinear(x, x_scale, x_zero)), scale, zero, x)


@upgrade(ORT + "QLinearLeakyRelu")
def leaky_relu(
    g: OnnxBuilder,
    x: Value,
    x_scale: Value,
    x_zero: Value | None = None,
    scale: Value | None = None,
    zero: Value | None = None,
    *,
    alpha: float = 0.01,
) -> Value:
    return _requantized(g, g.LeakyRelu(g.DequantizeLinear(x, x_scale, x_zero), alpha=alpha), scale, zero, x)


@upgrade(ORT + "QLinearGlobalAveragePool")
def global_average_pool(
    g: OnnxBuilder,
    x: Value,
    x_scale: Value,
    x_zero: Value | None = None,
    scale: Value | None = None,
    zero: Value | None = None,
    *,
    channels_last: int = 0,
) -> Value:
    real = g.DequantizeLinear(x, x_scale, x_zero)
    pooled = g.ReduceMean(real, list(range(1, x.rank - 1))) if channels_last else g.GlobalAveragePool(real)
    return _requantized(g, pooled, scale, zero, x)


@upgrade(ORT + "QLinearAveragePool")
def average_pool(
    g: OnnxBuilder,
    x: Value,
    x_scale: Value,
    x_zero: Value | None = None,
    scale: Value | None = None,
    zero: Value | None = None,
    *,
    kernel_shape: list[int],
    strides: list[int] | None = None,
    pads: list[int] | None = None,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    channels_last: int = 0,
) -> Value:
    real = g.DequantizeLinear(x, x_scale, x_zero)
    pooled = g.AveragePool(
        g.move_axis(real, -1, 1) if channels_last else real,
        kernel_shape=kernel_shape,
        strides=strides,
        pads=pads,
        auto_pad=auto_pad,
        ceil_mode=ceil_mode,
        count_include_pad=count_include_pad,
    )
    return _requantized(g, g.move_axis(pooled, 1, -1) if channels_last else pooled, scale, zero, x)


@upgrade(ORT + "QLinearSoftmax")
def softmax(
    g: OnnxBuilder,
    x: Value,
    x_scale: Value,
    x_zero: Value | None = None,
    scale: Value | None = None,
    zero: Value | None = None,
    *,
    opset: int,
    axis: int = -1,
) -> Value:
    real = g.DequantizeLinear(x, x_scale, x_zero)
    result = g.Softmax(real, axis=axis) if opset >= 13 else g.Reshape(g.Softmax(g.Flatten(real, axis=axis)), g.Shape(x))
    return _requantized(g, result, scale, zero, x)


@upgrade(ORT + "QLinearConcat")
def concat(g: OnnxBuilder, scale: Value, zero: Value, *triples: Value, axis: int) -> Value:
    if len(triples) % 3:
        raise Invalid("each of its tensors needs a scale and a zero point")
    parts = (g.DequantizeLinear(*triples[start : start + 3]) for start in range(0, len(triples), 3))
    return g.QuantizeLinear(g.Concat(*parts, axis=axis), scale, zero)


@upgrade(ORT + "QGemm")
def gemm(
    g: OnnxBuilder,
    a: Value,
    a_scale: Value,
    a_zero: Value,
    b: Value,
    b_scale: Value,
    b_zero: Value,
    c: Value | None = None,
    scale: Value | None = None,
    zero: Value | None = None,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    total = g.MatMulInteger(g.Transpose(a) if transA else a, g.Transpose(b) if transB else b, a_zero, b_zero)
    real = g.cast(total if c is None else total + c, FLOAT) * (a_scale * b_scale * alpha)
    return real if scale is None else g.QuantizeLinear(real, scale, zero)


@upgrade(ORT + "QLinearWhere")
def where(
    g: OnnxBuilder,
    condition: Value,
    a: Value,
    a_scale: Value,
    a_zero: Value,
    b: Value,
    b_scale: Value,
    b_zero: Value,
    scale: Value,
    zero: Value,
) -> Value:
    real = g.Where(condition, g.DequantizeLinear(a, a_scale, a_zero), g.DequantizeLinear(b, b_scale, b_zero))
    return g.QuantizeLinear(real, scale, zero)


@upgrade(ORT + "QLinearReduceMean")
def reduce_mean(
    g: OnnxBuilder,
    x: Value,
    x_scale: Value,
    x_zero: Value | None = None,
    scale: Value | None = None,
    zero: Value | None = None,
    *,
    axes: list[int],
    keepdims: int,
) -> Value:
    mean = g.ReduceMean(g.DequantizeLinear(x, x_scale, x_zero), axes or None, keepdims=keepdims)
    return _requantized(g, mean, scale, zero, x)


@upgrade(ORT + "QLinearConv")
def conv(
    g: OnnxBuilder,
    x: Value,
    *operands: Value | None,
    channels_last: int = 0,
    auto_pad: AutoPad = "NOTSET",
    dilations: list[int] | None = None,
    group: int = 1,
    kernel_shape: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    y = g.op(
        "QLinearConv",
        g.move_axis(x, -1, 1) if channels_last else x,
        *operands,
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        kernel_shape=kernel_shape,
        pads=pads,
        strides=strides,
    )
    return g.move_axis(y, 1, -1) if channels_last else y


@upgrade(ORT + "MatMulIntegerToFloat")
def mat_mul_integer_to_float(
    g: OnnxBuilder,
    a: Value,
    b: Value,
    a_scale: Value,
    b_scale: Value,
    a_zero: Value | None = None,
    b_zero: Value | None = None,
    bias: Value | None = None,
) -> Value:
    """The sum is scaled in float32, since it often exceeds float16's range."""
    product = g.cast(g.MatMulInteger(a, b, a_zero, b_zero), FLOAT)
    y = g.cast(product * (g.cast(a_scale, FLOAT) * g.cast(b_scale, FLOAT)), b_scale.dtype)
    return y if bias is None else y + bias


@upgrade(ORT + "DynamicQuantizeMatMul")
def dynamic_quantize_mat_mul(
    g: OnnxBuilder, a: Value, b: Value, b_scale: Value, b_zero: Value | None = None, bias: Value | None = None
) -> Value:
    codes, scale, zero = g.multi("DynamicQuantizeLinear", 3, a)
    return mat_mul_integer_to_float(g, codes, b, scale, b_scale, zero, b_zero, bias)
