from typing import Literal

from registry import decompose
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.recipes.norm import local_response, standardize

_STASH_TYPE = {"stash_type": "targets compute in float32 at least as precisely"}


@decompose("LRN")
def lrn(g: OnnxBuilder, x: Value, *, size: int, alpha: float, beta: float, bias: float) -> Value:
    return local_response(g, x, 1, (size - 1) // 2, size, alpha, beta, bias)


@decompose("BatchNormalization", ignore={"momentum": "only training reads it"})
def batch_normalization(
    g: OnnxBuilder, x: Value, scale: Value, bias: Value, mean: Value, variance: Value, *, epsilon: float
) -> Value:
    scale, bias, mean, variance = (g.cast(vector, x.dtype) for vector in (scale, bias, mean, variance))
    factor = scale / g.Sqrt(variance + epsilon)
    factor, bias, mean = (g.along(vector, 1, max(x.rank, 2)) for vector in (factor, bias, mean))
    return (x - mean) * factor + bias


@decompose("InstanceNormalization")
def instance_normalization(g: OnnxBuilder, x: Value, scale: Value, bias: Value, *, epsilon: float) -> Value:
    return standardize(g, x, range(2, x.rank), epsilon) * g.along(scale, 1, x.rank) + g.along(bias, 1, x.rank)


@decompose("GroupNormalization", ignore=_STASH_TYPE)
def group_normalization(
    g: OnnxBuilder, x: Value, scale: Value, bias: Value, *, epsilon: float, num_groups: int
) -> Value:
    groups = standardize(g, g.Reshape(x, [0, num_groups, -1]), [2], epsilon)
    return g.Reshape(groups, g.Shape(x)) * g.along(scale, 1, x.rank) + g.along(bias, 1, x.rank)


@decompose("LayerNormalization", ignore=_STASH_TYPE)
def layer_normalization(
    g: OnnxBuilder, x: Value, scale: Value, bias: Value | None = None, *, axis: int, epsilon: float
) -> list[Value]:
    axes = list(range(x.axis(axis), x.rank))
    mean = g.ReduceMean(x, axes)
    deviation = g.Sqrt(g.ReduceMean((x - mean) * (x - mean), axes) + epsilon)
    y = (x - mean) / deviation * scale
    return [y if bias is None else y + bias, mean, 1 / deviation]


@decompose("LpNormalization")
def lp_normalization(g: OnnxBuilder, x: Value, *, axis: int, p: Literal[1, 2]) -> Value:
    norm = g.op(f"ReduceL{p}", x, [axis])
    return x / g.Where(g.Equal(norm, 0), 1, norm)
