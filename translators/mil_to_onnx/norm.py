from registry import mil_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.recipes.norm import local_response, standardize


@mil_to_onnx("batch_norm")
def batch_norm(
    g: OnnxBuilder,
    x: Value,
    mean: Value,
    variance: Value,
    gamma: Value | None = None,
    beta: Value | None = None,
    epsilon: float = 1e-5,
) -> Value:
    channels = [mean.size(0)]
    return g.BatchNormalization(
        x, gamma or g.full(channels, 1), beta or g.full(channels, 0), mean, variance, epsilon=epsilon
    )


@mil_to_onnx("instance_norm")
def instance_norm(
    g: OnnxBuilder, x: Value, gamma: Value | None = None, beta: Value | None = None, epsilon: float = 1e-5
) -> Value:
    channels = [g.dim(x, 1)]
    return g.InstanceNormalization(x, gamma or g.full(channels, 1), beta or g.full(channels, 0), epsilon=epsilon)


@mil_to_onnx("layer_norm")
def layer_norm(
    g: OnnxBuilder,
    x: Value,
    axes: list[int] | None = None,
    gamma: Value | None = None,
    beta: Value | None = None,
    epsilon: float = 1e-5,
) -> Value:
    chosen = sorted(x.axis(axis) for axis in axes or range(x.rank))
    if chosen == list(range(chosen[0], x.rank)):
        scale = gamma or g.full(g.dims(x)[chosen[0] :], 1)
        return g.LayerNormalization(x, scale, beta, axis=chosen[0], epsilon=epsilon)
    others = [axis for axis in range(x.rank) if axis not in chosen]
    y = standardize(g, x, chosen, epsilon)
    if gamma is not None:
        y = y * g.unsqueeze(gamma, others)
    if beta is not None:
        y = y + g.unsqueeze(beta, others)
    return y


@mil_to_onnx("l2_norm")
def l2_norm(g: OnnxBuilder, x: Value, epsilon: float = 1e-6) -> Value:
    return x / g.Sqrt(g.ReduceSumSquare(x, [-3, -2, -1]) + epsilon)


@mil_to_onnx("local_response_norm")
def local_response_norm(
    g: OnnxBuilder, x: Value, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Value:
    if x.rank == 4 and size % 2 and min(alpha, beta) > 0:  # onnxruntime takes no other LRN
        return g.LRN(x, alpha=alpha, beta=beta, bias=k, size=size)
    return local_response(g, x, 1, size // 2, size, alpha, beta, k)
