import numpy as np

from registry import Array, Unsupported, onnx_to_mxnet
from translators.builders.mxnet.builder import MxnetBuilder
from translators.ir.graph import FLOAT, Value
from translators.recipes.norm import normalized_shape


def _check_float32(g: MxnetBuilder, *tensors: Value) -> None:
    if any(g.type_of(x) != FLOAT for x in tensors):
        raise Unsupported("MXNet's layer takes only float32")


@onnx_to_mxnet("BatchNormalization", ignore={"momentum": "only training reads it"})
def batch_normalization(
    g: MxnetBuilder, x: Value, scale: Value, bias: Value, mean: Value, variance: Value, *, epsilon: float
) -> Value:
    _check_float32(g, x, scale, bias, mean, variance)
    if mean.const is None or variance.const is None or g.is_in_subgraph or not 2 <= x.rank <= 5:
        raise Unsupported("MXNet's layer takes its statistics as auxiliary states of the main graph")
    moving_mean = g.weight(mean.const, mean.name, role="mean")
    moving_variance = g.weight(variance.const, variance.name, role="variance")
    return g.BatchNorm(x, scale, bias, moving_mean, moving_variance, eps=epsilon, fix_gamma=False)


@onnx_to_mxnet("InstanceNormalization")
def instance_normalization(g: MxnetBuilder, x: Value, scale: Value, bias: Value, *, epsilon: float) -> Value:
    _check_float32(g, x)
    if x.rank < 3:
        raise Unsupported(f"its input has rank {x.rank}")
    return g.InstanceNorm(x, scale, bias, eps=epsilon)


@onnx_to_mxnet("LayerNormalization", ignore={"stash_type": "MXNet computes in float32 at least as precisely"})
def layer_normalization(
    g: MxnetBuilder, x: Value, scale: Array, bias: Array | None = None, *, axis: int, epsilon: float
) -> Value:
    """MXNet normalizes one axis, so several are merged for it."""
    shape = normalized_shape(x, axis, scale, bias)
    gamma = np.broadcast_to(scale, shape).ravel()
    beta = np.zeros_like(gamma) if bias is None else np.broadcast_to(bias, shape).ravel()
    if len(shape) == 1:
        return g.LayerNorm(x, gamma, beta, axis=-1, eps=epsilon)
    rows = g.Reshape(x, shape=[0] * x.axis(axis) + [-1])
    return g.reshape_like(g.LayerNorm(rows, gamma, beta, axis=-1, eps=epsilon), x)


@onnx_to_mxnet("LRN")
def lrn(g: MxnetBuilder, x: Value, *, size: int, alpha: float, beta: float, bias: float) -> Value:
    _check_float32(g, x)
    if x.rank != 4 or size % 2 == 0:
        raise Unsupported("it needs an image and an odd size")
    return g.LRN(x, nsize=size, alpha=alpha, beta=beta, knorm=bias)
