"""onnxruntime's GroupQueryAttention, which also keeps the cache and works out positions and masks."""

from dataclasses import dataclass
from typing import Literal

from registry import Invalid, Unsupported, upgrade
from translators.analysis.operands import require_rank
from translators.analysis.schema import ORT
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import INT, Size, Value
from translators.recipes.attention import (
    Rotation,
    additive_mask,
    head_size,
    scaled_scores,
    split_heads,
    weighted_values,
)
from translators.recipes.caches import Storage, appended, resident_rows, take_rows, write_rows

Quantization = Literal["NONE", "PER_TENSOR", "PER_CHANNEL"]


@dataclass(frozen=True)
class _Step:
    """Where one step's tokens lie in the cache. No size here depends on data, unless the node's own total does."""

    positions: Value  # of the queries: [batch or 1, sequence]
    held: Size  # the rows of the past cache
    total: Size
    # The rest are [batch, 1], and None where every entry fills the past cache and has no padding.
    start: Value | None = None  # tokens before the step
    end: Value | None = None  # tokens after it
    written: Size | None = None  # rows that it adds, where padding must stay out of the cache
    window: int = 0  # where the cache is window-sized
    is_chunk: bool = False  # the node is told how many of the tokens are padding

    def first_position(self, g: OnnxBuilder) -> Size:
        """The position of the token in the past cache's first row."""
        if self.start is None or not self.window:
            return 0
        return self.start - resident_rows(g, self.start, self.held, self.window)

    def extend(self, g: OnnxBuilder, past: Value | None, new: Value) -> Value:
        """The rows that attention reads."""
        if self.start is None:
            return appended(g, past, new)
        length = g.dim(new, 2)
        if self.written is None:
            return write_rows(g, past, new, self.start - self.first_position(g), length, self.held + length)
        capacity = self.held + length if self.window else g.maximum(self.held + length, self.total)
        return write_rows(g, past, new, self.start - self.first_position(g), self.written, capacity)

    def present(self, g: OnnxBuilder, extended: Value) -> Value:
        if self.end is None:
            return extended
        if not self.window:
            return g.slice(extended, 2, 0, g.maximum(self.total, self.held))
        resident = resident_rows(g, self.end, self.held, self.window)
        rows = g.unsqueeze(g.arange(self.held), [0])
        return take_rows(g, extended, rows + (self.end - resident - self.first_position(g)), g.Less(rows, resident))


def _step(
    g: OnnxBuilder, length: Size, held: Size, seqlens: Value, total: Value, counts: Value | None, window: int
) -> _Step:
    end = g.Max(g.Reshape(g.cast(seqlens, INT), [-1, 1]) + 1, 1)
    written = None if counts is None else g.Reshape(g.cast(counts, INT), [-1, 1])
    # Only a first prompt may be shorter than the step: it is padded on the right.
    start = g.Max(end - (length if written is None else written), 0)
    if window and written is None:
        written = end - start
    longest = g.scalar(g.cast(total, INT))
    known: Size = longest if longest.const is None else int(longest.const)
    return _Step(start + g.arange(length), held, known, start, end, written, window, counts is not None)


def _unpadded_step(g: OnnxBuilder, length: Size, held: Size, added: Size) -> _Step:
    before = held - length if added == 0 else held
    return _Step(g.unsqueeze(g.arange(length) + before, [0]), held, held + added)


def _heads(
    g: OnnxBuilder, query: Value, key: Value | None, value: Value | None, heads: int, kv_heads: int
) -> tuple[Value, Value, Value]:
    head_size(heads, kv_heads)  # raises unless the query heads divide into groups
    if key is None and value is None:
        size = head_size(query.size(-1), heads + 2 * kv_heads)
        query, key, value = g.split(query, -1, [heads * size, kv_heads * size, kv_heads * size])
    if key is None or value is None:
        raise Invalid("it has only one of the inputs 'key' and 'value'")
    return split_heads(g, query, heads), split_heads(g, key, kv_heads), split_heads(g, value, kv_heads)


def _rotary_positions(g: OnnxBuilder, step: _Step, given: Value | None) -> Value:
    if given is None:
        return step.positions
    require_rank("position_ids", given, 2)
    if step.end is None or step.is_chunk:
        return given
    # For a first prompt onnxruntime counts on from the very first entry.
    length = g.dim(step.positions, 1)
    counted = g.slice(g.slice(given, 0, 0, 1), 1, 0, 1) + g.arange(length)
    return g.Where(g.Equal(step.total, length), counted, given)


def _visible(g: OnnxBuilder, step: _Step, columns: Value, causal: int, window: int) -> Value | None:
    """[batch or 1, 1, sequence, keys]. `columns` holds the keys' positions."""
    rows, columns = g.unsqueeze(step.positions, [1, 3]), g.unsqueeze(columns, [1, 2])
    if step.end is None:
        last = rows if causal else None
    else:
        newest = g.unsqueeze(step.end, [1, 3]) - 1
        last = g.Min(rows, newest) if causal else newest
    if last is None:
        return None
    visible = g.LessOrEqual(columns, last)
    if window > 0:  # a row of padding keeps one key, so that its softmax is not NaN
        visible = g.And(visible, g.GreaterOrEqual(columns, g.Min(rows - (window - 1), last)))
    return visible


def _bias_by_column(g: OnnxBuilder, bias: Value, step: _Step, columns: Value, scores: Value) -> Value:
    require_rank("attention_bias", bias, 4)
    within = g.Min(columns, g.dim(bias, 3) - 1)
    if not step.window:
        return g.Gather(bias, g.squeeze(within, [0]), axis=3)
    spread = g.Expand(bias, [*g.dims(scores)[:3], 1])
    return g.GatherElements(spread, g.Expand(g.unsqueeze(within, [1, 2]), g.Shape(scores)), axis=3)


def _softmax_with_sink(g: OnnxBuilder, logits: Value, sink: Value) -> Value:
    """The sink is one more logit, whose weight is dropped."""
    top = g.Max(g.ReduceMax(logits, [3]), sink)
    powers = g.Exp(logits - top)
    return powers / (g.ReduceSum(powers, [3]) + g.Exp(sink - top))


@upgrade(ORT + "GroupQueryAttention")
def group_query_attention(
    g: OnnxBuilder,
    query: Value,
    key: Value | None = None,
    value: Value | None = None,
    past_key: Value | None = None,
    past_value: Value | None = None,
    seqlens_k: Value | None = None,
    total_sequence_length: Value | None = None,
    cos_cache: Value | None = None,
    sin_cache: Value | None = None,
    position_ids: Value | None = None,
    attention_bias: Value | None = None,
    head_sink: Value | None = None,
    k_scale: Value | None = None,
    v_scale: Value | None = None,
    q_norm_weight: Value | None = None,
    k_norm_weight: Value | None = None,
    query_seqlens: Value | None = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    scale: float = 0.0,
    softcap: float = 0.0,
    causal: Literal[0, 1] = 1,
    local_window_size: int = -1,
    sliding_window_cache: Literal[0, 1] = 0,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    smooth_softmax: int = -1,
    qk_output: Literal[0, 1, 2] = 0,
    qk_norm_epsilon: float = 1e-6,
    q_norm_epsilon: float | None = None,
    k_norm_epsilon: float | None = None,
    k_quant_type: Quantization = "NONE",
    v_quant_type: Quantization = "NONE",
    kv_cache_bit_width: Literal[0, 4, 8] = 0,
) -> list[Value]:
    if seqlens_k is None or total_sequence_length is None:
        raise Invalid("input 'seqlens_k' or 'total_sequence_length' is missing")
    if (past_key is None) != (past_value is None):
        raise Invalid("it has only one of the inputs 'past_key' and 'past_value'")
    if local_window_size == 0 or (local_window_size > 0 and not causal):
        raise Invalid(f"local_window_size={local_window_size} needs to be positive, and the attention causal")
    if sliding_window_cache and (local_window_size < 0 or past_key is None or qk_output):
        raise Invalid("sliding_window_cache needs a window and a past cache, and excludes qk_output")
    if past_key is not None and "float8" in past_key.dtype.name:
        raise Unsupported("its cache is float8", "export the model with a float or int8 cache")

    query, key, value = _heads(g, query, key, value, num_heads, kv_num_heads)
    held = 0 if past_key is None else g.dim(past_key, 2)
    length = g.dim(query, 2)
    if g.unpadded_caches:
        step = _unpadded_step(g, length, held, g.dim(key, 2))
    else:
        cache_window = local_window_size if sliding_window_cache else 0
        step = _step(g, length, held, seqlens_k, total_sequence_length, query_seqlens, cache_window)

    if q_norm_weight is not None:
        query = g.RMSNormalization(query, q_norm_weight, epsilon=q_norm_epsilon or qk_norm_epsilon)
    if k_norm_weight is not None:
        key = g.RMSNormalization(key, k_norm_weight, epsilon=k_norm_epsilon or qk_norm_epsilon)
    shares_cache = key.shape[2] == 0  # it reads another layer's, and adds nothing
    if do_rotary:
        if cos_cache is None or sin_cache is None:
            raise Invalid("do_rotary is set, and input 'cos_cache' or 'sin_cache' is missing")
        positions = _rotary_positions(g, step, position_ids)
        rotation = Rotation.at(g, positions, cos_cache, sin_cache, rotary_interleaved)
        query = rotation.apply(g, query)
        if not shares_cache:
            key = rotation.apply(g, key)

    def cached(past: Value | None, new: Value, storage: Storage) -> tuple[Value, Value]:
        if shares_cache and past is not None:
            return storage.decode(g, past, new), past
        extended = step.extend(g, past, storage.encode(g, new))
        return storage.decode(g, extended, new), step.present(g, extended)

    keys, present_key = cached(past_key, key, Storage.of(g, k_quant_type, k_scale, kv_cache_bit_width, kv_num_heads))
    values, present_value = cached(
        past_value, value, Storage.of(g, v_quant_type, v_scale, kv_cache_bit_width, kv_num_heads)
    )

    scores = scaled_scores(g, query, keys, scale)
    columns = g.unsqueeze(g.arange(g.dim(keys, 2)), [0]) + step.first_position(g)
    if softcap > 0:
        scores = g.Tanh(scores / softcap) * softcap
    if attention_bias is not None:
        scores += _bias_by_column(g, attention_bias, step, columns, scores)
    visible = _visible(g, step, columns, causal, local_window_size)
    logits = scores if visible is None else scores + additive_mask(g, visible, scores.dtype)
    if head_sink is not None:
        weights = _softmax_with_sink(g, logits, g.Reshape(head_sink, [num_heads, 1, 1]))
    elif smooth_softmax == 1:
        weights = _softmax_with_sink(g, logits, g.value(0, logits.dtype))
    else:
        weights = g.Softmax(logits, axis=3)
    if step.end is not None and local_window_size > 0:  # padding whose window holds no token gets zeros
        sees_a_token = g.Less(step.positions, step.end + (local_window_size - 1))
        weights *= g.cast(g.unsqueeze(sees_a_token, [1, 3]), weights.dtype)

    outputs = [weighted_values(g, weights, values), present_key, present_value]
    if qk_output:
        masked = scores if visible is None else g.Where(visible, scores, 0)
        outputs.append(g.slice(masked if qk_output == 1 else weights, 3, 0, step.total))
    return outputs
