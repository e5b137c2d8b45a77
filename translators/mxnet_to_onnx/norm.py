from typing import Literal

from registry import Invalid, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Value
from translators.mxnet_to_onnx.arguments import (
    TUNING,
    require_positive,
    require_rank_from,
    require_size,
    training,
)
from translators.mxnet_to_onnx.numbers import as_type, as_weight
from translators.recipes.norm import local_response, standardize

_HIDDEN = {"output_mean_var": "only says whether other nodes may read its further outputs"}
_BATCH_NORM = {
    **TUNING,
    **_HIDDEN,
    **training("momentum", "use_global_stats", "ndev", "key"),
    **dict.fromkeys(("min_calib_range", "max_calib_range"), "only the quantized form of the operator reads it"),
}


def _require_channels(x: Value, axis: int, *vectors: Value) -> None:
    for vector in vectors:
        if vector.rank != 1:
            raise Invalid(f"{vector.name or 'a weight'!r} has the shape {list(vector.shape)}, and must be a vector")
        if isinstance(size := x.shape[x.axis(axis)], int):
            require_size(vector, 0, size, f"its input {list(x.shape)}")


def _register_batch_norm(name: str, has_relu: bool) -> None:
    @mxnet_to_onnx(name, ignore=_BATCH_NORM)
    def batch_norm(
        g: OnnxBuilder,
        x: Value,
        gamma: Value,
        beta: Value,
        mean: Value,
        variance: Value,
        *,
        eps: float = 1e-3,
        fix_gamma: bool = True,
        axis: int = 1,
        output_count: int,
    ) -> list[Value]:
        _require_channels(x, axis, gamma, beta, mean, variance)
        data = as_type(g, x, FLOAT) if x.dtype.itemsize < 4 else x  # statistics may not fit in float16
        if fix_gamma:
            gamma = g.full(g.dims(beta), 1, data.dtype)
        gamma, beta, mean, variance = (as_weight(g, vector, data) for vector in (gamma, beta, mean, variance))
        batch = g.Unsqueeze(data, [0]) if x.rank == 1 else g.move_axis(data, axis, 1)
        y = g.BatchNormalization(batch, gamma, beta, mean, variance, epsilon=eps)
        y = g.Squeeze(y, [0]) if x.rank == 1 else g.move_axis(y, 1, axis)
        y = as_type(g, g.Relu(y) if has_relu else y, x.dtype)
        return [y] if output_count == 1 else [y, mean, g.Reciprocal(g.Sqrt(variance + eps))]


_register_batch_norm("BatchNorm", has_relu=False)
_register_batch_norm("_contrib_BatchNormWithReLU", has_relu=True)


def _moments(g: OnnxBuilder, x: Value, axis: int, eps: float) -> list[Value]:
    mean = g.ReduceMean(x, [axis])
    return [mean, g.Sqrt(g.ReduceMean((x - mean) * (x - mean), [axis]) + eps)]


@mxnet_to_onnx("LayerNorm", ignore=_HIDDEN)
def layer_norm(
    g: OnnxBuilder, x: Value, gamma: Value, beta: Value, *, axis: int = -1, eps: float = 1e-5, output_count: int
) -> list[Value]:
    _require_channels(x, axis, gamma, beta)
    gamma, beta = as_weight(g, gamma, x), as_weight(g, beta, x)
    if x.axis(axis) == x.rank - 1:
        y = g.LayerNormalization(x, gamma, beta, axis=-1, epsilon=eps)
    else:
        y = standardize(g, x, [axis], eps) * g.along(gamma, axis, x.rank) + g.along(beta, axis, x.rank)
    return [y] if output_count == 1 else [y, *_moments(g, x, axis, eps)]


@mxnet_to_onnx("InstanceNorm")
def instance_norm(g: OnnxBuilder, x: Value, gamma: Value, beta: Value, *, eps: float = 1e-3) -> Value:
    _require_channels(x, 1, gamma, beta)
    return g.InstanceNormalization(x, as_weight(g, gamma, x), as_weight(g, beta, x), epsilon=eps)


@mxnet_to_onnx("GroupNorm", ignore=_HIDDEN)
def group_norm(
    g: OnnxBuilder, x: Value, gamma: Value, beta: Value, *, num_groups: int = 1, eps: float = 1e-5, output_count: int
) -> list[Value]:
    """Its weights are for each group up to MXNet 1.9, and for each channel from 2.0."""
    require_rank_from(x, 2)
    require_positive(num_groups=num_groups)
    if isinstance(channels := x.shape[1], int) and channels % num_groups:
        raise Invalid(f"its {channels} channels do not divide into {num_groups} groups")
    gamma, beta = as_weight(g, gamma, x), as_weight(g, beta, x)
    groups = g.Reshape(x, [0, num_groups, -1])
    if gamma.shape == (num_groups,):
        y = g.Reshape(g.InstanceNormalization(groups, gamma, beta, epsilon=eps), g.dims(x))
    else:
        _require_channels(x, 1, gamma, beta)
        ones, zeros = g.full([num_groups], 1, x.dtype), g.full([num_groups], 0, x.dtype)
        y = g.InstanceNormalization(groups, ones, zeros, epsilon=eps)
        y = g.Reshape(y, g.dims(x)) * g.along(gamma, 1, x.rank) + g.along(beta, 1, x.rank)
    return [y] if output_count == 1 else [y, *(g.Squeeze(moment, [2]) for moment in _moments(g, groups, 2, eps))]


@mxnet_to_onnx("L2Normalization")
def l2_normalization(
    g: OnnxBuilder, x: Value, *, eps: float = 1e-10, mode: Literal["instance", "channel", "spatial"] = "instance"
) -> Value:
    axes = {"instance": range(1, x.rank), "channel": [1], "spatial": range(2, x.rank)}[mode]
    return x / g.Sqrt(g.ReduceSumSquare(x, list(axes), noop_with_empty_axes=None if axes else 1) + eps)


@mxnet_to_onnx("LRN")
def lrn(g: OnnxBuilder, x: Value, *, nsize: int, alpha: float = 1e-4, beta: float = 0.75, knorm: float = 2.0) -> Value:
    if nsize % 2 == 0:
        raise Invalid(f"nsize={nsize} is not odd")
    if x.rank == 4 and min(alpha, beta) > 0:  # onnxruntime takes no other LRN
        return g.LRN(x, alpha=alpha, beta=beta, bias=knorm, size=nsize)
    return local_response(g, x, 1, nsize // 2, nsize, alpha, beta, knorm)
