from typing import Literal

import numpy as np

from registry import Array, Unsupported, onnx_to_nn
from translators.builders.coreml.nn import NeuralNetworkBuilder
from translators.ir.graph import Value


def _register_plain(op: str, kind: str) -> None:
    @onnx_to_nn(op)
    def plain(g: NeuralNetworkBuilder, x: Value) -> Value:
        return g.activation(kind, x)


_register_plain("Relu", "ReLU")
for _op in ("Sigmoid", "Softplus", "Softsign", "Tanh"):
    _register_plain(_op, _op.lower())


@onnx_to_nn("LeakyRelu")
def leaky_relu(g: NeuralNetworkBuilder, x: Value, *, alpha: float) -> Value:
    return g.activation("leakyReLU", x, alpha=alpha)


@onnx_to_nn("Elu")
def elu(g: NeuralNetworkBuilder, x: Value, *, alpha: float) -> Value:
    return g.activation("ELU", x, alpha=alpha)


@onnx_to_nn("Selu")
def selu(g: NeuralNetworkBuilder, x: Value, *, alpha: float, gamma: float) -> Value:
    return g.affine(g.activation("ELU", x, alpha=alpha), gamma)


@onnx_to_nn("HardSigmoid")
def hard_sigmoid(g: NeuralNetworkBuilder, x: Value, *, alpha: float, beta: float) -> Value:
    return g.activation("sigmoidHard", x, alpha=alpha, beta=beta)


@onnx_to_nn("PRelu")
def prelu(g: NeuralNetworkBuilder, x: Value, slope: Array) -> Value:
    if slope.size == 1:
        return g.activation("leakyReLU", x, alpha=float(slope.item()))
    if slope.ndim < 3 or slope.shape[-3] != slope.size:
        raise Unsupported("input 'slope' varies along an axis other than the channels")
    return g.activation("PReLU", x, alpha=np.ravel(slope))


@onnx_to_nn("Gelu")
def gelu(g: NeuralNetworkBuilder, x: Value, *, approximate: Literal["none", "tanh"]) -> Value:
    return g.gelu(x, mode="EXACT" if approximate == "none" else "TANH_APPROXIMATION")


@onnx_to_nn("Softmax")
def softmax(g: NeuralNetworkBuilder, x: Value, *, axis: int) -> Value:
    return g.softmax(x) if x.axis(axis) == x.rank - 3 else g.softmaxND(x, axis=x.axis(axis))
