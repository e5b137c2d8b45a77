"""The operators that onnxruntime's quantizer writes beside the standard ones, as standard ones."""

from typing import Literal

from registry import upgrade
from translators.analysis.windows import AutoPad
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Value

_DOMAIN = "com.microsoft::"


@upgrade(_DOMAIN + "QuantizeLinear")
def quantize(g: OnnxBuilder, x: Value, scale: Value, zero: Value | None = None, *, axis: int = 1) -> Value:
    return g.QuantizeLinear(x, scale, zero, axis=axis)


@upgrade(_DOMAIN + "DequantizeLinear")
def dequantize(g: OnnxBuilder, x: Value, scale: Value, zero: Value | None = None, *, axis: int = 1) -> Value:
    return g.DequantizeLinear(x, scale, zero, axis=axis)


def _register_binary(op: str) -> None:
    @upgrade(f"{_DOMAIN}QLinear{op}")
    def binary(
        g: OnnxBuilder,
        a: Value,
        a_scale: Value,
        a_zero: Value,
        b: Value,
        b_scale: Value,
        b_zero: Value,
        scale: Value,
        zero: Value,
    ) -> Value:
        return g.QuantizeLinear(
            g.op(op, g.DequantizeLinear(a, a_scale, a_zero), g.DequantizeLinear(b, b_scale, b_zero)), scale, zero
        )


_register_binary("Add")
_register_binary("Mul")


@upgrade(_DOMAIN + "QLinearSigmoid")
def sigmoid(g: OnnxBuilder, x: Value, x_scale: Value, x_zero: Value, scale: Value, zero: Value) -> Value:
    return g.QuantizeLinear(g.Sigmoid(g.DequantizeLinear(x, x_scale, x_zero)), scale, zero)


@upgrade(_DOMAIN + "QLinearLeakyRelu")
def leaky_relu(
    g: OnnxBuilder, x: Value, x_scale: Value, x_zero: Value, scale: Value, zero: Value, *, alpha: float = 0.01
) -> Value:
    return g.QuantizeLinear(g.LeakyRelu(g.DequantizeLinear(x, x_scale, x_zero), alpha=alpha), scale, zero)


@upgrade(_DOMAIN + "QLinearGlobalAveragePool")
def global_average_pool(
    g: OnnxBuilder, x: Value, x_scale: Value, x_zero: Value, scale: Value, zero: Value, *, channels_last: int = 0
) -> Value:
    real = g.DequantizeLinear(x, x_scale, x_zero)
    pooled = g.ReduceMean(real, list(range(1, x.rank - 1))) if channels_last else g.GlobalAveragePool(real)
    return g.QuantizeLinear(pooled, scale, zero)


@upgrade(_DOMAIN + "QLinearAveragePool")
def average_pool(
    g: OnnxBuilder,
    x: Value,
    x_scale: Value,
    x_zero: Value,
    scale: Value,
    zero: Value,
    *,
    kernel_shape: list[int],
    strides: list[int] | None = None,
    pads: list[int] | None = None,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    channels_last: Literal[0] = 0,  # noqa: ARG001
) -> Value:
    pooled = g.AveragePool(
        g.DequantizeLinear(x, x_scale, x_zero),
        kernel_shape=kernel_shape,
        strides=strides,
        pads=pads,
        auto_pad=auto_pad,
        ceil_mode=ceil_mode,
        count_include_pad=count_include_pad,
    )
    return g.QuantizeLinear(pooled, scale, zero)


@upgrade(_DOMAIN + "QLinearSoftmax")
def softmax(
    g: OnnxBuilder, x: Value, x_scale: Value, x_zero: Value, scale: Value, zero: Value, *, opset: int, axis: int = -1
) -> Value:
    real = g.DequantizeLinear(x, x_scale, x_zero)
    result = g.Softmax(real, axis=axis) if opset >= 13 else g.Reshape(g.Softmax(g.Flatten(real, axis=axis)), g.Shape(x))
    return g.QuantizeLinear(result, scale, zero)


@upgrade(_DOMAIN + "QLinearConcat")
def concat(g: OnnxBuilder, scale: Value, zero: Value, *triples: Value, axis: int) -> Value:
    parts = (g.DequantizeLinear(*triples[start : start + 3]) for start in range(0, len(triples), 3))
    return g.QuantizeLinear(g.Concat(*parts, axis=axis), scale, zero)


@upgrade(_DOMAIN + "QGemm")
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
