from registry import Array, nn_to_onnx
from translators.builders.coreml.nn_weights import Weights, read_weights
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.recipes import activation


def _register_plain(layer: str, op: str) -> None:
    @nn_to_onnx(f"activation.{layer}")
    def plain(g: OnnxBuilder, x: Value) -> Value:
        return g.op(op, x)


_register_plain("ReLU", "Relu")
for _layer in ("sigmoid", "softplus", "softsign", "tanh"):
    _register_plain(_layer, _layer.title())


@nn_to_onnx("activation.linear")
def linear(_: OnnxBuilder, x: Value, *, alpha: float, beta: float) -> Value:
    return x * alpha + beta


@nn_to_onnx("activation.leakyReLU")
def leaky_relu(g: OnnxBuilder, x: Value, *, alpha: float) -> Value:
    return g.LeakyRelu(x, alpha=alpha)


@nn_to_onnx("activation.thresholdedReLU")
def thresholded_relu(g: OnnxBuilder, x: Value, *, alpha: float) -> Value:
    return activation.thresholded_relu(g, x, alpha)


@nn_to_onnx("activation.ELU")
def elu(g: OnnxBuilder, x: Value, *, alpha: float) -> Value:
    return g.Elu(x, alpha=alpha)


@nn_to_onnx("activation.scaledTanh")
def scaled_tanh(g: OnnxBuilder, x: Value, *, alpha: float, beta: float) -> Value:
    return alpha * g.Tanh(beta * x)


@nn_to_onnx("activation.sigmoidHard")
def hard_sigmoid(g: OnnxBuilder, x: Value, *, alpha: float, beta: float) -> Value:
    return g.HardSigmoid(x, alpha=alpha, beta=beta)


def _per_channel(x: Value, weights: Weights, name: str) -> Array:
    """Reads one number for all channels, or one for each, in a shape that broadcasts with `x`."""
    values = read_weights(weights, None, name)
    if values.size == 1:
        return values
    channels = x.shape[x.axis(-3)]
    if isinstance(channels, int):
        return read_weights(weights, (channels, 1, 1), name)  # which checks their count
    return values.reshape(-1, 1, 1)


@nn_to_onnx("activation.PReLU")
def prelu(g: OnnxBuilder, x: Value, *, alpha: Weights) -> Value:
    return g.PRelu(x, _per_channel(x, alpha, "alpha"))


@nn_to_onnx("activation.parametricSoftplus")
def parametric_softplus(g: OnnxBuilder, x: Value, *, alpha: Weights, beta: Weights) -> Value:
    return g.Softplus(x * _per_channel(x, beta, "beta")) * _per_channel(x, alpha, "alpha")


@nn_to_onnx("clampedReLU")
def clamped_relu(g: OnnxBuilder, x: Value, *, alpha: float, beta: float) -> Value:
    return activation.clamped_relu(g, x, alpha, beta)


@nn_to_onnx("gelu")
def gelu(g: OnnxBuilder, x: Value, *, mode: activation.GeluMode) -> Value:
    return activation.gelu(g, x, mode)


@nn_to_onnx("softmax")
def softmax(g: OnnxBuilder, x: Value) -> Value:
    return g.Softmax(x, axis=x.axis(-3))


@nn_to_onnx("softmaxND")
def softmax_nd(g: OnnxBuilder, x: Value, *, axis: int) -> Value:
    return g.Softmax(x, axis=axis)
