from registry import mil_to_onnx
from translators.analysis.operands import require_rank
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.recipes import activation


def _register_plain(name: str) -> None:
    @mil_to_onnx(name)
    def plain(g: OnnxBuilder, x: Value) -> Value:
        return g.op(name.title(), x)


for _name in ("relu", "sigmoid", "softplus", "softsign"):
    _register_plain(_name)


@mil_to_onnx("relu6")
def relu6(g: OnnxBuilder, x: Value) -> Value:
    return g.Clip(x, 0, 6)


@mil_to_onnx("silu")
def silu(g: OnnxBuilder, x: Value) -> Value:
    return x * g.Sigmoid(x)


@mil_to_onnx("clamped_relu")
def clamped_relu(g: OnnxBuilder, x: Value, alpha: float, beta: float) -> Value:
    return activation.clamped_relu(g, x, alpha, beta)


@mil_to_onnx("elu")
def elu(g: OnnxBuilder, x: Value, alpha: float = 1.0) -> Value:
    return g.Elu(x, alpha=alpha)


@mil_to_onnx("gelu")
def gelu(g: OnnxBuilder, x: Value, mode: activation.GeluMode = "EXACT") -> Value:
    return activation.gelu(g, x, mode)


@mil_to_onnx("leaky_relu")
def leaky_relu(g: OnnxBuilder, x: Value, alpha: float = 0.01) -> Value:
    return g.LeakyRelu(x, alpha=alpha)


@mil_to_onnx("linear_activation")
def linear_activation(_: OnnxBuilder, x: Value, alpha: float, beta: float = 0.0) -> Value:
    return x * alpha + beta


@mil_to_onnx("prelu")
def prelu(g: OnnxBuilder, x: Value, alpha: Value) -> Value:
    require_rank("alpha", alpha, 1)
    return g.PRelu(x, g.along(alpha, 1, x.rank))


@mil_to_onnx("scaled_tanh")
def scaled_tanh(g: OnnxBuilder, x: Value, alpha: float = 1.0, beta: float = 1.0) -> Value:
    return alpha * g.Tanh(beta * x)


@mil_to_onnx("sigmoid_hard")
def sigmoid_hard(g: OnnxBuilder, x: Value, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return g.HardSigmoid(x, alpha=alpha, beta=beta)


@mil_to_onnx("softplus_parametric")
def softplus_parametric(g: OnnxBuilder, x: Value, alpha: Value, beta: Value) -> Value:
    require_rank("alpha", alpha, 1)
    require_rank("beta", beta, 1)
    return g.along(alpha, 1, x.rank) * g.Softplus(g.along(beta, 1, x.rank) * x)


@mil_to_onnx("thresholded_relu")
def thresholded_relu(g: OnnxBuilder, x: Value, alpha: float = 1.0) -> Value:
    return activation.thresholded_relu(g, x, alpha)


@mil_to_onnx("softmax")
def softmax(g: OnnxBuilder, x: Value, axis: int = -1) -> Value:
    return g.Softmax(x, axis=axis)
