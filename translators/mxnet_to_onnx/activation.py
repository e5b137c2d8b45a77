import math
from typing import Literal

from registry import Invalid, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import INT, DType, Value
from translators.mxnet_to_onnx.arguments import optional_input, require_rank, require_size
from translators.mxnet_to_onnx.elementwise import UNARY
from translators.mxnet_to_onnx.numbers import as_type, as_weight, is_true
from translators.recipes.activation import gelu


@mxnet_to_onnx("Activation")
def activation(
    g: OnnxBuilder,
    x: Value,
    *,
    act_type: Literal["relu", "sigmoid", "tanh", "softrelu", "softsign", "log_sigmoid", "mish"],
) -> Value:
    return g.Softplus(x) if act_type == "softrelu" else UNARY[act_type](g, x)


@mxnet_to_onnx("LeakyReLU")
def leaky_relu(
    g: OnnxBuilder,
    x: Value,
    gamma: Value | None = None,
    *,
    act_type: Literal["leaky", "prelu", "rrelu", "elu", "selu", "gelu", "gelu_erf", "gelu_tanh"] = "leaky",
    slope: float = 0.25,
    lower_bound: float = 0.125,
    upper_bound: float = 0.334,
) -> Value:
    if slopes := optional_input(gamma, act_type == "prelu", "gamma"):
        require_rank(slopes, 1, 2)
        if x.rank > 1 and isinstance(x.shape[1], int) and slopes.shape[-1] != 1:
            require_size(slopes, -1, x.size(1), f"its input {list(x.shape)}")
        return g.PRelu(x, g.unsqueeze(as_weight(g, slopes, x), range(slopes.rank, slopes.rank + x.rank - 2)))
    if act_type == "leaky":
        return g.LeakyRelu(x, alpha=slope)
    if act_type == "rrelu":  # inference takes the mean of the slopes that training draws
        return g.LeakyRelu(x, alpha=(lower_bound + upper_bound) / 2)
    if act_type == "elu":
        return g.Elu(x, alpha=slope)
    if act_type == "selu":
        return g.Selu(x)
    return gelu(g, x, "TANH_APPROXIMATION" if act_type == "gelu_tanh" else "EXACT")


@mxnet_to_onnx("hard_sigmoid")
def hard_sigmoid(g: OnnxBuilder, x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return g.HardSigmoid(x, alpha=alpha, beta=beta)


@mxnet_to_onnx("SoftmaxActivation")
def softmax_activation(g: OnnxBuilder, x: Value, *, mode: Literal["instance", "channel"] = "instance") -> Value:
    return g.Softmax(x, axis=1 if mode == "channel" else -1)


def _masked(g: OnnxBuilder, op: str, x: Value, mask: Value, axis: int, fill: float) -> Value:
    """A row that is masked whole gives NaN, which the second Where replaces."""
    return g.Where(mask, g.op(op, g.Where(mask, x, -math.inf), axis=axis), fill)


def _register_softmax(name: str, op: str, sign: int) -> None:
    @mxnet_to_onnx(name)
    def softmax(
        g: OnnxBuilder,
        x: Value,
        length: Value | None = None,
        *,
        axis: int = -1,
        temperature: float | None = None,
        dtype: DType | None = None,
        use_length: bool = False,
    ) -> Value:
        result_type = dtype or x.dtype
        if result_type.itemsize > x.dtype.itemsize or x.dtype.kind != "f":
            x = as_type(g, x, result_type)
        x = x / (sign * (1.0 if temperature is None else temperature))
        if (length := optional_input(length, use_length, "length")) is None:
            return as_type(g, g.op(op, x, axis=axis), result_type)
        if x.rank > 1 and length.rank != x.rank - 1:
            raise Invalid(f"its lengths {list(length.shape)} do not fit its input {list(x.shape)}")
        limits = as_type(g, length, INT)
        if length.rank < x.rank:
            limits = g.Unsqueeze(limits, [x.axis(axis)])
        mask = g.Less(g.along(g.arange(g.dim(x, axis)), axis, x.rank), limits)
        return as_type(g, _masked(g, op, x, mask, axis, 0), result_type)


def _register_masked_softmax(name: str, op: str, fill: float) -> None:
    @mxnet_to_onnx(name, ignore={"normalize": "subtracting the maximum changes no result"})
    def masked_softmax(g: OnnxBuilder, x: Value, mask: Value, *, axis: int = -1, temperature: float = 1.0) -> Value:
        return _masked(g, op, x / temperature, is_true(g, mask), axis, fill)


_register_softmax("softmax", "Softmax", 1)
_register_softmax("softmin", "Softmax", -1)
_register_softmax("log_softmax", "LogSoftmax", 1)
_register_masked_softmax("masked_softmax", "Softmax", 0)
_register_masked_softmax("masked_log_softmax", "LogSoftmax", -math.inf)
