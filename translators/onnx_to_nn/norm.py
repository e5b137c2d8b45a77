from typing import Any

import numpy as np

from registry import Array, Unsupported, onnx_to_nn
from translators.builders.coreml.nn import NeuralNetworkBuilder
from translators.ir.graph import Value
from translators.recipes.norm import normalized_shape

_NO_EPSILON = 1e-30  # an epsilon of 0 would mean 1e-5


def _batchnorm(
    g: NeuralNetworkBuilder, x: Value, scale: Array, bias: Array, epsilon: float, **parameters: Any
) -> Value:
    if not 2 <= x.rank <= 4:
        raise Unsupported(f"its input has rank {x.rank}")
    added = range(x.rank, 4)
    y = g.batchnorm(
        g.unsqueeze(x, added), channels=scale.size, gamma=scale, beta=bias, epsilon=epsilon or _NO_EPSILON, **parameters
    )
    return g.squeeze(y, added)


@onnx_to_nn("BatchNormalization", ignore={"momentum": "only training reads it"})
def batch_normalization(
    g: NeuralNetworkBuilder, x: Value, scale: Array, bias: Array, mean: Array, variance: Array, *, epsilon: float
) -> Value:
    return _batchnorm(g, x, scale, bias, epsilon, mean=mean, variance=variance)


@onnx_to_nn("InstanceNormalization")
def instance_normalization(g: NeuralNetworkBuilder, x: Value, scale: Array, bias: Array, *, epsilon: float) -> Value:
    return _batchnorm(g, x, scale, bias, epsilon, computeMeanVar=True, instanceNormalization=True)


@onnx_to_nn("LayerNormalization", ignore={"stash_type": "Core ML chooses the precision"})
def layer_normalization(
    g: NeuralNetworkBuilder, x: Value, scale: Array, bias: Array | None = None, *, axis: int, epsilon: float
) -> Value:
    shape = normalized_shape(x, axis, scale, bias)
    gamma = np.broadcast_to(scale, shape)
    beta = np.broadcast_to(np.float32(0) if bias is None else bias, shape)
    return g.layerNormalization(x, normalizedShape=shape, eps=epsilon, gamma=gamma, beta=beta)


@onnx_to_nn("LRN")
def lrn(g: NeuralNetworkBuilder, x: Value, *, size: int, alpha: float, beta: float, bias: float) -> Value:
    if x.rank != 4 or size % 2 == 0 or bias <= 0:  # Core ML centres an even window differently, and reads k=0 as 1
        raise Unsupported("it needs an image, an odd size and a positive bias")
    return g.lrn(x, localSize=size, alpha=alpha, beta=beta, k=bias)
