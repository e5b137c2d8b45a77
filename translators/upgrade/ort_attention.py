"""onnxruntime's Attention and MultiHeadAttention. They differ in their inputs, and mask and attend alike."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from registry import Invalid, upgrade
from translators.analysis.operands import require_rank
from translators.analysis.schema import ORT
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT, Size, Value
from translators.recipes.attention import (
    Rotation,
    additive_mask,
    head_size,
    scaled_scores,
    split_heads,
    weighted_values,
)
from translators.recipes.caches import appended, overwrite_rows

_FILTER_VALUE = -10000.0
_ROTARY_BASE = 10000.0


@dataclass(frozen=True)
class _Masking:
    padding: Value | None
    filter_value: float  # added to the scores of padding
    bias: Value | None
    unidirectional: int
    before: Size = 0  # tokens in the past cache
    filled: Size | None = None  # rows that hold tokens, where the cache is a buffer with room to spare


def _keys_within_bounds(g: OnnxBuilder, bounds: Value, batch: Size, keys: Size) -> Value:
    """`bounds` holds each entry's end. If it is twice as long as the batch, each entry's start follows."""
    bounds = g.cast(bounds, INT)
    columns = g.arange(keys)
    count = g.dim(bounds, 0)
    visible = g.Less(columns, g.unsqueeze(g.slice(bounds, 0, 0, batch), [1]))
    if count is batch or (isinstance(count, int) and isinstance(batch, int) and count != 2 * batch):
        return visible
    # Whether starts follow may be known only at run time. Where they do not, they are 0.
    second_half = g.Gather(bounds, g.Min(g.arange(batch) + batch, count - 1))
    starts = second_half * g.cast(g.Equal(count, 2 * batch), INT)
    return g.And(visible, g.GreaterOrEqual(columns, g.unsqueeze(starts, [1])))


def _unpadded(g: OnnxBuilder, mask: Value, query: Value, before: Size, keys: Size) -> Value:
    """Which keys are not padding, as [batch, 1, sequence or 1, keys]."""
    require_rank("mask", mask, 1, 2, 3, 4)
    if mask.rank == 1:
        batch = g.dim(mask if mask.shape[0] == query.shape[0] else query, 0)
        return g.unsqueeze(_keys_within_bounds(g, mask, batch, keys), [1, 2])
    if mask.rank == 4:  # a table for the longest sequence
        return g.Greater(g.slice(g.slice(mask, 2, before, before + g.dim(query, 2)), 3, 0, keys), 0)
    return g.Greater(g.unsqueeze(mask, [1, 2] if mask.rank == 2 else [1]), 0)


def _causal(g: OnnxBuilder, length: Size, before: Size, keys: Size) -> Value:
    """Which keys each query may see, as [sequence, keys]. The last sees all, even with more new keys than queries."""
    rows = g.unsqueeze(g.arange(length), [1])
    return g.LessOrEqual(g.arange(keys), g.Where(g.Equal(rows, length - 1), keys, rows + before))


def _attend(
    g: OnnxBuilder, query: Value, keys: Value, values: Value, scale: float, masking: _Masking
) -> tuple[Value, Value]:
    """Returns the result, and the scores that entered the softmax."""
    if masking.filled is not None:
        keys, values = (g.slice(x, 2, 0, masking.filled) for x in (keys, values))
    scores = scaled_scores(g, query, keys, scale)
    count = g.dim(keys, 2)
    dtype = query.dtype
    mask = None
    if masking.padding is not None:
        visible = _unpadded(g, masking.padding, query, masking.before, count)
        mask = additive_mask(g, visible, dtype, masking.filter_value)
    if masking.unidirectional and query.shape[2] != 1:
        causal = _causal(g, g.dim(query, 2), masking.before, count)
        if mask is None:
            mask = additive_mask(g, causal, dtype)
        else:  # finite, since padding may hide the rest of a row
            mask = g.Where(causal, mask, np.array(np.finfo(dtype).min, dtype))
    if masking.bias is not None:
        mask = masking.bias if mask is None else mask + masking.bias
    logits = scores if mask is None else scores + mask
    return weighted_values(g, g.Softmax(logits, axis=3), values), logits


def _neox_rotation(g: OnnxBuilder, query: Value, before: Size, turned: int) -> Rotation:
    frequencies = _ROTARY_BASE ** -(np.arange(0, turned, 2) / turned)
    angles = g.unsqueeze(g.cast(g.arange(g.dim(query, 2)) + before, FLOAT), [0, 1, 3]) * frequencies.astype(FLOAT)
    return Rotation(g.cast(g.Cos(angles), query.dtype), g.cast(g.Sin(angles), query.dtype), interleaved=False)


def _self_attention(
    g: OnnxBuilder,
    projected: Value,
    mask: Value | None,
    past: Value | None,
    bias: Value | None,
    past_length: Value | None,
    *,
    num_heads: int,
    widths: list[int] | None,
    scale: float,
    filter_value: float,
    unidirectional: int,
    turned: int | None,
    with_present: bool,
) -> list[Value]:
    """`turned` is how many of a head's entries rotate: 0 for all, and None for none."""
    widths = widths or [head_size(projected.size(-1), 3)] * 3
    if len(widths) != 3 or sum(widths) != projected.size(-1) or widths[0] != widths[1]:
        raise Invalid(f"qkv_hidden_sizes={widths} does not fit weights with {projected.size(-1)} columns")
    query, key, value = (split_heads(g, part, num_heads) for part in g.split(projected, -1, widths))
    past_key, past_value = (None, None) if past is None else (g.squeeze(x, [0]) for x in g.split(past, 0, [1, 1]))
    before, filled = _tokens_before(g, past_key, past_length, g.dim(key, 2))
    if turned is not None:
        rotation = _neox_rotation(g, query, before, turned or query.size(3))
        query, key = rotation.apply(g, query), rotation.apply(g, key)
    keys, values = _cached(g, past_key, key, past_length), _cached(g, past_value, value, past_length)
    y, _ = _attend(g, query, keys, values, scale, _Masking(mask, filter_value, bias, unidirectional, before, filled))
    return [y, g.stack([keys, values], 0)] if with_present else [y]


def _tokens_before(g: OnnxBuilder, past: Value | None, stated: Value | None, added: Size) -> tuple[Size, Size | None]:
    """The tokens in the past cache. Where a number is `stated`, also those that fill the buffer afterwards."""
    if past is None:
        return 0, None
    require_rank("past", past, 4)
    if stated is None:
        return g.dim(past, 2), None
    before = g.scalar(g.cast(stated, INT))
    return before, before + added


def _cached(g: OnnxBuilder, past: Value | None, new: Value, past_length: Value | None) -> Value:
    if past is None or past_length is None:
        return appended(g, past, new)
    return overwrite_rows(g, past, new, g.scalar(g.cast(past_length, INT)))


@upgrade(ORT + "Attention")
def attention(
    g: OnnxBuilder,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    mask_index: Value | None = None,
    past: Value | None = None,
    attention_bias: Value | None = None,
    past_sequence_length: Value | None = None,
    *,
    num_heads: int,
    qkv_hidden_sizes: list[int] | None = None,
    scale: float = 0.0,
    mask_filter_value: float = _FILTER_VALUE,
    unidirectional: int = 0,
    do_rotary: int = 0,
    rotary_embedding_dim: int = 0,
    past_present_share_buffer: int = 0,
    output_count: int,
) -> list[Value]:
    if past_present_share_buffer and past is not None and past_sequence_length is None:
        raise Invalid("past_present_share_buffer is set, and input 'past_sequence_length' is missing")
    product = g.MatMul(x, weights)
    return _self_attention(
        g,
        product if bias is None else product + bias,
        mask_index,
        past,
        attention_bias,
        past_sequence_length if past_present_share_buffer else None,
        num_heads=num_heads,
        widths=qkv_hidden_sizes,
        scale=scale,
        filter_value=mask_filter_value,
        unidirectional=unidirectional,
        turned=rotary_embedding_dim if do_rotary else None,
        with_present=output_count > 1,
    )


@upgrade(ORT + "QAttention")
def quantized_attention(
    g: OnnxBuilder,
    x: Value,
    weights: Value,
    bias: Value,
    x_scale: Value,
    weight_scale: Value,
    mask_index: Value | None = None,
    x_zero: Value | None = None,
    weight_zero: Value | None = None,
    past: Value | None = None,
    *,
    num_heads: int,
    scale: float = 0.0,
    mask_filter_value: float = _FILTER_VALUE,
    unidirectional: int = 0,
    do_rotary: Literal[0] = 0,  # noqa: ARG001
    past_present_share_buffer: Literal[0] = 0,  # noqa: ARG001
    output_count: int,
) -> list[Value]:
    product = g.cast(g.MatMulInteger(x, weights, x_zero, weight_zero), bias.dtype) * (x_scale * weight_scale)
    return _self_attention(
        g,
        product + bias,
        mask_index,
        past,
        None,
        None,
        num_heads=num_heads,
        widths=None,
        scale=scale,
        filter_value=mask_filter_value,
        unidirectional=unidirectional,
        turned=None,
        with_present=output_count > 1,
    )


def _unpack(g: OnnxBuilder, packed: Value, count: int) -> list[Value]:
    """[batch, sequence, heads, count, size] as that many tensors [batch, sequence, heads * size]."""
    if packed.rank != 5 or packed.size(3) != count:
        raise Invalid(f"an input is missing, and the shape {list(packed.shape)} does not hold {count} packed ones")
    width = packed.size(2) * packed.size(4)
    return [g.Reshape(part, [0, 0, width]) for part in g.split(packed, 3, [1] * count)]


def _from_beams(g: OnnxBuilder, cache: Value, beams: Value, before: Size) -> Value:
    """Each past token comes from the beam that `beams`, [batch, width, rows], names for it."""
    require_rank("cache_indirection", beams, 3)
    entries = g.along(g.arange(g.dim(cache, 0)), 0, 2)
    rows = g.arange(g.dim(cache, 2))
    width = g.dim(beams, 1)
    named = entries // width * width + g.Reshape(g.cast(beams, INT), [-1, g.dim(cache, 2)])
    sources = g.unsqueeze(g.Where(g.Less(rows, before), named, entries), [1, 3])
    return g.GatherElements(cache, g.Expand(sources, g.Shape(cache)), axis=0)


@upgrade(ORT + "MultiHeadAttention")
def multi_head_attention(
    g: OnnxBuilder,
    query: Value,
    key: Value | None = None,
    value: Value | None = None,
    bias: Value | None = None,
    key_padding_mask: Value | None = None,
    attention_bias: Value | None = None,
    past_key: Value | None = None,
    past_value: Value | None = None,
    past_sequence_length: Value | None = None,
    cache_indirection: Value | None = None,
    *,
    num_heads: int,
    scale: float = 0.0,
    mask_filter_value: float = _FILTER_VALUE,
    unidirectional: int = 0,
) -> list[Value]:
    if key is None:
        query, key, value = _unpack(g, query, 3)
    elif value is None:
        key, value = _unpack(g, key, 2)
    if (past_key is None) != (past_value is None):
        raise Invalid("it has only one of the inputs 'past_key' and 'past_value'")
    if bias is not None:
        width = query.size(-1)
        query += g.slice(bias, 0, 0, width)
        if key.rank == 3:  # those that come as heads have had their bias
            key += g.slice(bias, 0, width, 2 * width)
            value += g.slice(bias, 0, 2 * width)
    query = split_heads(g, query, num_heads)
    key, value = (x if x.rank == 4 else split_heads(g, x, num_heads) for x in (key, value))
    before, filled = _tokens_before(g, past_key, past_sequence_length, g.dim(key, 2))
    presents = [_cached(g, past_key, key, past_sequence_length), _cached(g, past_value, value, past_sequence_length)]
    keys, values = (x if cache_indirection is None else _from_beams(g, x, cache_indirection, before) for x in presents)
    masking = _Masking(key_padding_mask, mask_filter_value, attention_bias, unidirectional, before, filled)
    y, logits = _attend(g, query, keys, values, scale, masking)
    return [y, *presents, logits]
