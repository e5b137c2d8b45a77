from typing import Literal

import numpy as np

from registry import Array, Unsupported, onnx_to_mil
from translators.builders.coreml.mil import MilBuilder
from translators.ir.graph import Value


@onnx_to_mil("LeakyRelu")
def leaky_relu(g: MilBuilder, x: Value, *, alpha: float) -> Value:
    return g.leaky_relu(x=x, alpha=alpha)


@onnx_to_mil("Elu")
def elu(g: MilBuilder, x: Value, *, alpha: float) -> Value:
    return g.elu(x=x, alpha=alpha)


@onnx_to_mil("Selu")
def selu(g: MilBuilder, x: Value, *, alpha: float, gamma: float) -> Value:
    return g.mul(x=g.elu(x=x, alpha=alpha), y=gamma)


@onnx_to_mil("HardSigmoid")
def hard_sigmoid(g: MilBuilder, x: Value, *, alpha: float, beta: float) -> Value:
    return g.sigmoid_hard(x=x, alpha=alpha, beta=beta)


@onnx_to_mil("Swish")
def swish(g: MilBuilder, x: Value) -> Value:
    return g.silu(x=x)


@onnx_to_mil("PRelu")
def prelu(g: MilBuilder, x: Value, slope: Array) -> Value:
    if slope.size == 1:
        return g.leaky_relu(x=x, alpha=float(slope.item()))
    if x.rank != 4 or slope.ndim < 3 or slope.shape[-3] != slope.size or g.variable_of(x).shape[1] != slope.size:
        raise Unsupported("input 'slope' does not go with the channels of an image")
    return g.prelu(x=x, alpha=np.ravel(slope))


@onnx_to_mil("Gelu")
def gelu(g: MilBuilder, x: Value, *, approximate: Literal["none", "tanh"]) -> Value:
    return g.gelu(x=x, mode="EXACT" if approximate == "none" else "TANH_APPROXIMATION")


@onnx_to_mil("Softmax")
def softmax(g: MilBuilder, x: Value, *, axis: int) -> Value:
    return g.softmax(x=x, axis=x.axis(axis))


@onnx_to_mil("LogSoftmax")
def log_softmax(g: MilBuilder, x: Value, *, axis: int) -> Value:
    """The maximum comes off first: a device does not do that itself, and its sum would overflow."""
    shifted = g.sub(x=x, y=g.reduce_max(x=x, axes=[x.axis(axis)], keep_dims=True))
    return g.sub(x=shifted, y=g.reduce_log_sum_exp(x=shifted, axes=[x.axis(axis)], keep_dims=True))
