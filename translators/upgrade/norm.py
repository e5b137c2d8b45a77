from registry import Unsupported, upgrade
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Node, Value


def _normalized(g: OnnxBuilder, x: Value, scale: Value, bias: Value, mean: Value, var: Value, epsilon: float) -> Value:
    """The oldest versions may have parameters for each position, and not only for each channel."""
    if scale.rank == 1:
        return g.BatchNormalization(x, scale, bias, mean, var, epsilon=epsilon)
    return (x - mean) * (scale / g.Sqrt(var + epsilon)) + bias


def _batch_statistics(g: OnnxBuilder, x: Value, like: Value) -> tuple[Value, Value]:
    """The mean and the population variance, in the shape and type of the running ones."""
    axes = [0, *range(1 + like.rank, x.rank)]
    mean = g.ReduceMean(x, axes)
    variance = g.ReduceMean((x - mean) * (x - mean), axes)
    mean, variance = (g.cast(g.Reshape(statistic, g.Shape(like)), like.dtype) for statistic in (mean, variance))
    return mean, variance


def _in_training(
    g: OnnxBuilder, x: Value, scale: Value, bias: Value, mean: Value, variance: Value, epsilon: float, momentum: float
) -> list[Value]:
    """The result by the batch's own statistics, the updated running ones, and the batch's mean."""
    batch_mean, batch_variance = _batch_statistics(g, x, mean)
    return [
        _normalized(g, x, scale, bias, batch_mean, batch_variance, epsilon),
        mean * momentum + batch_mean * (1 - momentum),
        variance * momentum + batch_variance * (1 - momentum),
        batch_mean,
    ]


@upgrade(
    *("BatchNormalization-6", "BatchNormalization-7", "BatchNormalization-9"),
    ignore={"spatial": "the parameters' rank says the same"},
)
def old_batch_normalization(
    g: OnnxBuilder,
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float,
    momentum: float,
    is_test: int = 0,
    output_count: int,
) -> list[Value]:
    """In these versions, a node with more than one output is in training mode."""
    if is_test or output_count == 1:
        return [_normalized(g, x, scale, bias, mean, variance, epsilon)]
    problem = Unsupported("output 'saved_var' is used, and runtimes disagree on whether it is a variance")
    saved_variance = g.stand_in(Node("BatchNormalization", [], ["saved_var"], {}, g.origin), [variance], problem)
    return [*_in_training(g, x, scale, bias, mean, variance, epsilon, momentum), *saved_variance]


@upgrade("BatchNormalization")
def batch_normalization(
    g: OnnxBuilder,
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float,
    momentum: float,
    training_mode: int = 0,
) -> list[Value]:
    if training_mode:
        return _in_training(g, x, scale, bias, mean, variance, epsilon, momentum)[:3]
    return [g.BatchNormalization(x, scale, bias, mean, variance, epsilon=epsilon, momentum=momentum)]


@upgrade("GroupNormalization-18")
def group_normalization(
    g: OnnxBuilder, x: Value, scale: Value, bias: Value, *, epsilon: float, num_groups: int
) -> Value:
    """The builder spreads this version's scale and bias, one for each group, over the channels."""
    return g.GroupNormalization(x, scale, bias, epsilon=epsilon, num_groups=num_groups)


@upgrade("MeanVarianceNormalization-1")
def mean_variance_normalization(
    g: OnnxBuilder, x: Value, *, across_channels: int = 0, normalize_variance: int = 1
) -> Value:
    axes = [axis for axis in range(x.rank) if axis != 1 or across_channels]
    return g.MeanVarianceNormalization(x, axes=axes) if normalize_variance else x - g.ReduceMean(x, axes)
