"""onnxruntime's normalizations, most of which take in the additions before them."""

from typing import Literal

import numpy as np

from registry import Invalid, upgrade
from translators.analysis.operands import require_rank
from translators.analysis.schema import ORT
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT32, Value, present
from translators.recipes.attention import head_size

_SKIP_EPSILON = 1e-12


def _inverse_rms(g: OnnxBuilder, x: Value, axis: int, epsilon: float) -> Value:
    x = g.cast(x, FLOAT)
    return 1 / g.Sqrt(g.ReduceMean(x * x, list(range(x.axis(axis), x.rank))) + epsilon)


def _total(first: Value, *others: Value | None) -> Value:
    return sum(present(others), first)


@upgrade("SimplifiedLayerNormalization", ORT + "SimplifiedLayerNormalization")
def simplified_layer_normalization(
    g: OnnxBuilder, x: Value, scale: Value, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> list[Value]:
    y = g.RMSNormalization(x, scale, axis=axis, epsilon=epsilon, stash_type=stash_type)
    return [y, _inverse_rms(g, x, axis, epsilon)]


@upgrade(ORT + "SkipSimplifiedLayerNormalization")
def skip_simplified_layer_normalization(
    g: OnnxBuilder, x: Value, skip: Value, gamma: Value, bias: Value | None = None, *, epsilon: float = _SKIP_EPSILON
) -> list[Value]:
    total = _total(x, skip, bias)
    inverse = _inverse_rms(g, total, -1, epsilon)
    return [g.RMSNormalization(total, gamma, epsilon=epsilon), g.full(g.Shape(inverse), 0), inverse, total]


@upgrade(ORT + "SkipLayerNormalization")
def skip_layer_normalization(
    g: OnnxBuilder,
    x: Value,
    skip: Value,
    gamma: Value,
    beta: Value | None = None,
    bias: Value | None = None,
    *,
    epsilon: float = _SKIP_EPSILON,
) -> list[Value]:
    total = _total(x, skip, bias)
    mean = g.ReduceMean(g.cast(total, FLOAT), [-1])
    inverse = _inverse_rms(g, g.cast(total, FLOAT) - mean, -1, epsilon)
    return [g.LayerNormalization(total, gamma, beta, epsilon=epsilon), mean, inverse, total]


@upgrade(ORT + "EmbedLayerNormalization", ignore={"mask_index_type": "only shape inference reads it"})
def embed_layer_normalization(
    g: OnnxBuilder,
    ids: Value,
    segment_ids: Value | None = None,
    words: Value | None = None,
    positions: Value | None = None,
    segments: Value | None = None,
    gamma: Value | None = None,
    beta: Value | None = None,
    mask: Value | None = None,
    position_ids: Value | None = None,
    *,
    epsilon: float = _SKIP_EPSILON,
) -> list[Value]:
    if words is None or positions is None or gamma is None or beta is None:
        raise Invalid("it lacks its word or position embedding, gamma or beta")
    require_rank("input_ids", ids, 2)
    total = g.Gather(words, ids) + g.Gather(positions, position_ids or g.arange(g.dim(ids, 1)))
    if segment_ids is not None and segments is not None:
        total += g.Gather(segments, segment_ids)
    elif segment_ids is not None or segments is not None:
        raise Invalid("it has only one of the inputs 'segment_ids' and 'segment_embedding'")
    if mask is None:
        lengths = g.full([g.dim(ids, 0)], 0, INT32)
    else:
        lengths = g.ReduceSum(g.cast(g.Equal(mask, 1), INT32), [1], keepdims=0)
    return [g.LayerNormalization(total, gamma, beta, epsilon=epsilon), lengths, total]


@upgrade(ORT + "QEmbedLayerNormalization")
def quantized_embed_layer_normalization(
    g: OnnxBuilder, *inputs: Value | None, epsilon: float = _SKIP_EPSILON
) -> list[Value]:
    """Its inputs are the ids, the segment ids, five quantized tables, the mask, five scales and five zero points."""
    if len(inputs) != 18 or inputs[0] is None:
        raise Invalid("it needs 18 inputs, of which the first is 'input_ids'")
    tables = zip(inputs[2:7], inputs[8:13], inputs[13:18], strict=True)
    words, positions, segments, gamma, beta = (table and g.DequantizeLinear(table, *rest) for table, *rest in tables)
    return embed_layer_normalization(
        g, inputs[0], inputs[1], words, positions, segments, gamma, beta, inputs[7], epsilon=epsilon
    )[:2]


@upgrade(ORT + "GroupNorm")
def group_norm(
    g: OnnxBuilder,
    x: Value,
    gamma: Value,
    beta: Value,
    *,
    groups: int,
    activation: Literal[0, 1],
    channels_last: int = 1,
    epsilon: float = 1e-5,
) -> Value:
    require_rank("X", x, 3, 4)
    require_rank("gamma", gamma, 1)
    if groups < 1 or gamma.size(0) % groups:
        raise Invalid(f"{gamma.size(0)} channels do not divide into {groups} groups")
    planes = g.move_axis(x, -1, 1) if channels_last else x
    y = g.GroupNormalization(planes, g.cast(gamma, x.dtype), g.cast(beta, x.dtype), num_groups=groups, epsilon=epsilon)
    y = y * g.Sigmoid(y) if activation else y
    return g.move_axis(y, 1, -1) if channels_last else y


@upgrade(ORT + "SkipGroupNorm")
def skip_group_norm(
    g: OnnxBuilder,
    x: Value,
    gamma: Value,
    beta: Value,
    skip: Value,
    bias: Value | None = None,
    *,
    groups: int,
    activation: Literal[0, 1],
    channels_last: int = 1,
    epsilon: float = 1e-5,
) -> list[Value]:
    if skip.rank == 2:  # one number for each sample and channel
        skip = g.unsqueeze(skip, [1, 2] if channels_last else [2, 3])
    if bias is not None and not channels_last:
        bias = g.along(bias, 1, x.rank)
    total = _total(x, skip, bias)
    y = group_norm(
        g, total, gamma, beta, groups=groups, activation=activation, channels_last=channels_last, epsilon=epsilon
    )
    return [y, total]


def _rms_of_groups(g: OnnxBuilder, x: Value, size: int, epsilon: float) -> Value:
    """Each run of `size` entries of the last axis is normalized by itself."""
    leading = [0] * (x.rank - 1)  # a 0 keeps the size that the axis has
    grouped = g.Reshape(x, [*leading, head_size(x.size(-1), size), size])
    return g.Reshape(g.RMSNormalization(grouped, np.ones(size, x.dtype), epsilon=epsilon), [*leading, -1])


@upgrade(ORT + "GatedRMSNorm")
def gated_rms_norm(
    g: OnnxBuilder,
    x: Value,
    scale: Value,
    gate: Value,
    *,
    activation: Literal["silu", "swish", "sigmoid"] = "silu",
    epsilon: float = 1e-5,
) -> Value:
    size = scale.size(0)
    y = _rms_of_groups(g, x, size, epsilon) * g.Tile(scale, [x.size(-1) // size])
    return y * (g.Sigmoid(gate) if activation == "sigmoid" else gate * g.Sigmoid(gate))


@upgrade(ORT + "BranchwiseRMSNorm")
def branchwise_rms_norm(
    g: OnnxBuilder, x: Value, scale: Value | None = None, *, num_branches: int = 0, epsilon: float = 1e-5
) -> Value:
    size = head_size(x.size(-1), num_branches or 1)
    y = _rms_of_groups(g, x, size, epsilon)
    if scale is None:
        return y
    rows = g.Reshape(g.cast(scale, x.dtype), [-1, size])
    return y * (g.Reshape(g.Expand(rows, [num_branches, size]), [-1]) if num_branches else rows)
