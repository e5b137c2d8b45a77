from registry import upgrade
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value


@upgrade(
    *("BatchNormalization-6", "BatchNormalization-7", "BatchNormalization-9"),
    ignore={"momentum": "only training reads it", "is_test": "a node with one output is in test mode"},
)
def batch_normalization(
    g: OnnxBuilder,
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float,
    spatial: int = 1,
) -> Value:
    if spatial or scale.rank == 1:
        return g.BatchNormalization(x, scale, bias, mean, variance, epsilon=epsilon)
    return (x - mean) * (scale / g.Sqrt(variance + epsilon)) + bias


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
