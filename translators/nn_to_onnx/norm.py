from registry import nn_to_onnx
from translators.builders.coreml.nn_weights import Weights, read_weights
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.recipes.blobs import on_images
from translators.recipes.norm import local_response, standardize


@nn_to_onnx("batchnorm")
def batchnorm(
    g: OnnxBuilder,
    x: Value,
    *,
    channels: int,
    computeMeanVar: bool,
    instanceNormalization: bool,
    epsilon: float,
    gamma: Weights,
    beta: Weights,
    mean: Weights,
    variance: Weights,
) -> Value:
    scale = read_weights(gamma, [channels], "gamma")
    bias = read_weights(beta, [channels], "beta")
    epsilon = epsilon or 1e-5
    if not computeMeanVar:
        statistics = read_weights(mean, [channels], "mean"), read_weights(variance, [channels], "variance")
        return on_images(g, x, lambda image: g.BatchNormalization(image, scale, bias, *statistics, epsilon=epsilon))
    if instanceNormalization:
        return on_images(g, x, lambda image: g.InstanceNormalization(image, scale, bias, epsilon=epsilon))
    axes = [axis for axis in range(x.rank) if axis != x.axis(-3)]
    return standardize(g, x, axes, epsilon) * scale.reshape(-1, 1, 1) + bias.reshape(-1, 1, 1)


@nn_to_onnx("mvn")
def mvn(g: OnnxBuilder, x: Value, *, acrossChannels: bool, normalizeVariance: bool, epsilon: float) -> Value:
    axes = [-3, -2, -1] if acrossChannels else [-2, -1]
    return standardize(g, x, axes, epsilon or 1e-6) if normalizeVariance else x - g.ReduceMean(x, axes)


@nn_to_onnx("l2normalize")
def l2_normalize(g: OnnxBuilder, x: Value, *, epsilon: float) -> Value:
    return x / g.Sqrt(g.ReduceSumSquare(x, [-3, -2, -1]) + (epsilon or 1e-6))


@nn_to_onnx("lrn")
def lrn(g: OnnxBuilder, x: Value, *, alpha: float, beta: float, localSize: int, k: float) -> Value:
    if localSize % 2 and alpha > 0 and beta > 0:  # onnxruntime takes no other LRN
        return on_images(g, x, lambda image: g.LRN(image, alpha=alpha, beta=beta, bias=k or 1.0, size=localSize))
    return local_response(g, x, x.axis(-3), localSize // 2, localSize, alpha, beta, k or 1.0)


@nn_to_onnx("layerNormalization")
def layer_normalization(
    g: OnnxBuilder, x: Value, *, normalizedShape: list[int], eps: float, gamma: Weights, beta: Weights
) -> Value:
    scale = read_weights(gamma, normalizedShape, "gamma")
    bias = read_weights(beta, normalizedShape, "beta")
    return g.LayerNormalization(x, scale, bias, axis=-len(normalizedShape), epsilon=eps)
