import math
from typing import Literal

from registry import Unsupported, onnx_to_mxnet
from translators.builders.mxnet.builder import MxnetBuilder
from translators.ir.graph import FLOAT, Value, is_integer


def _register_plain(op: str, kind: str) -> None:
    @onnx_to_mxnet(op)
    def plain(g: MxnetBuilder, x: Value) -> Value:
        return g.op(kind, x) if is_integer(x.dtype) else g.Activation(x, act_type=kind)


def _register_softmax(op: str, name: str) -> None:
    @onnx_to_mxnet(op)
    def softmax(g: MxnetBuilder, x: Value, *, axis: int) -> Value:
        """MKL-DNN's kernel for the last axis crashes on what its convolutions give. A temperature turns it off."""
        may_crash = x.rank > 2 and x.axis(axis) == x.rank - 1
        return g.op(name, x, axis=x.axis(axis), temperature=1.0 if may_crash else None)


for _op in ("Relu", "Sigmoid", "Softsign", "Tanh"):
    _register_plain(_op, _op.lower())
_register_softmax("Softmax", "softmax")
_register_softmax("LogSoftmax", "log_softmax")


@onnx_to_mxnet("Softplus")
def softplus(g: MxnetBuilder, x: Value) -> Value:
    """MKL-DNN's `softrelu` errs by some 1e-6 either way where the result is near 0, and Mish multiplies that."""
    return g.broadcast_add(g.scalar_op("maximum", x, 0), g.log1p(g.exp(g.negative(g.abs(x)))))


@onnx_to_mxnet("LeakyRelu")
def leaky_relu(g: MxnetBuilder, x: Value, *, alpha: float) -> Value:
    return g.LeakyReLU(x, act_type="leaky", slope=alpha)


@onnx_to_mxnet("Elu")
def elu(g: MxnetBuilder, x: Value, *, alpha: float) -> Value:
    return g.LeakyReLU(x, act_type="elu", slope=alpha)


@onnx_to_mxnet("Selu")
def selu(g: MxnetBuilder, x: Value, *, alpha: float, gamma: float) -> Value:
    return g.scalar_op("mul", elu(g, x, alpha=alpha), gamma)


@onnx_to_mxnet("HardSigmoid")
def hard_sigmoid(g: MxnetBuilder, x: Value, *, alpha: float, beta: float) -> Value:
    return g.hard_sigmoid(x, alpha=alpha, beta=beta)


@onnx_to_mxnet("Swish")
def swish(g: MxnetBuilder, x: Value, *, alpha: float) -> Value:
    scaled = x if alpha == 1 else g.scalar_op("mul", x, alpha)
    return g.broadcast_mul(x, g.Activation(scaled, act_type="sigmoid"))


@onnx_to_mxnet("PRelu")
def prelu(g: MxnetBuilder, x: Value, slope: Value) -> Value:
    sizes = (1,) * (x.rank - slope.rank) + slope.shape
    if is_integer(x.dtype) or slope.const is None or not 2 <= x.rank <= 5 or sizes[1] != slope.const.size:
        raise Unsupported("input 'slope' is not a weight with one float for each channel")
    if slope.const.size == 1:
        return leaky_relu(g, x, alpha=float(slope.const.item()))
    return g.LeakyReLU(x, g.weight(slope.const.ravel(), slope.name), act_type="prelu")


@onnx_to_mxnet("Gelu")
def gelu(g: MxnetBuilder, x: Value, *, approximate: Literal["none", "tanh"]) -> Value:
    if approximate == "tanh":
        cubic = g.broadcast_add(x, g.scalar_op("mul", g.broadcast_mul(x, g.square(x)), 0.044715))
        curve = g.tanh(g.scalar_op("mul", cubic, math.sqrt(2 / math.pi)))
    elif g.type_of(x) == FLOAT:  # the layer computes in float32, whatever it is given
        return g.LeakyReLU(x, act_type="gelu")
    else:
        curve = g.erf(g.scalar_op("mul", x, math.sqrt(0.5)))
    return g.broadcast_mul(g.scalar_op("mul", x, 0.5), g.scalar_op("plus", curve, 1))
