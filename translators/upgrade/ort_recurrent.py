"""onnxruntime's layers that carry a state from token to token."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from registry import Invalid, Unsupported, upgrade
from translators.analysis.operands import require_rank
from translators.analysis.schema import ORT
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT, Value
from translators.recipes.attention import head_size
from translators.recipes.recurrent import Cell, Direction, is_full_length, read_activations, run_steps

UpdateRule = Literal["linear", "gated", "delta", "gated_delta"]
_L2_EPSILON = 1e-12
_TUNING = {"chunk_size": "a hint about speed"}


def _rounded(g: OnnxBuilder, x: Value) -> Value:
    """`x` rounded to 256 levels over its own range."""
    return g.DequantizeLinear(*g.multi("DynamicQuantizeLinear", 3, x))


@dataclass
class _QuantizingCell(Cell):
    def step(self, g: OnnxBuilder, projected: Value, h: Value, c: Value | None = None) -> list[Value]:
        return super().step(g, projected, _rounded(g, h), c)


def _dequantized(g: OnnxBuilder, weights: Value, scale: Value, zero: Value, direction: int) -> Value:
    """One direction's weights as floats, in the shape [gates, inputs]."""
    codes, scale, zero = (g.Gather(x, direction) for x in (weights, scale, zero))
    return g.DequantizeLinear(g.Transpose(codes), scale, zero, axis=0)


@upgrade(ORT + "DynamicQuantizeLSTM")
def dynamic_quantize_lstm(
    g: OnnxBuilder,
    x: Value,
    weights: Value,
    recurrence: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    h: Value | None = None,
    c: Value | None = None,
    peepholes: Value | None = None,
    *quantization: Value | None,
    hidden_size: int,
    direction: Direction = "forward",
    activations: list[str] | None = None,
    activation_alpha: list[float] | None = None,
    activation_beta: list[float] | None = None,
    clip: float | None = None,
    input_forget: int = 0,
) -> list[Value]:
    """The whole input is quantized once, and the hidden state at every step."""
    given = [value for value in quantization if value is not None]
    if len(given) != 4:
        raise Invalid("it needs a scale and a zero point for each of its two weights")
    require_rank("X", x, 3)
    require_rank("R", recurrence, 3)
    if recurrence.shape[1:] != (hidden_size, 4 * hidden_size):
        raise Invalid(f"hidden_size={hidden_size} contradicts its weights {list(recurrence.shape)}")
    lengths = None if is_full_length(lengths, x.shape[0]) else lengths
    backwards = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
    functions = read_activations("LSTM", len(backwards), activations, activation_alpha, activation_beta)

    def flip(sequence: Value) -> Value:
        return g.flip(sequence, 0) if lengths is None else g.ReverseSequence(sequence, g.cast(lengths, INT))

    results = []
    for i, is_backwards in enumerate(backwards):
        biases = (None, None) if bias is None else g.split(g.Gather(bias, i), 0, [4 * hidden_size] * 2)
        cell = _QuantizingCell(
            "LSTM",
            _dequantized(g, weights, given[0], given[1], i),
            _dequantized(g, recurrence, given[2], given[3], i),
            biases[0],
            functions[i],
            clip,
            biases[1],
            peepholes=peepholes and g.Gather(peepholes, i),
            coupled=bool(input_forget),
        )
        sequence = flip(x) if is_backwards else x
        if lengths is not None:  # steps past the longest sequence stay out of the range
            is_read = g.Less(g.arange(g.dim(x, 0)), g.ReduceMax(g.cast(lengths, INT)))
            sequence = g.Where(g.along(is_read, 0, 3), sequence, 0)
        initial = [state and g.slice(state, 0, i, i + 1) for state in (h, c)]
        y, *last = run_steps(g, cell, _rounded(g, sequence), initial, lengths)
        results.append([g.Unsqueeze(flip(y) if is_backwards else y, [1]), *last])
    ys, *lasts = zip(*results, strict=True)
    return [g.Concat(*ys, axis=1), *(g.Concat(*parts, axis=0) for parts in lasts)]


@upgrade(ORT + "CausalConvWithState")
def causal_conv_with_state(
    g: OnnxBuilder,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    past: Value | None = None,
    *,
    activation: Literal["none", "silu", "swish"] = "none",
    dilation: int = 1,
    channels_last: int = 0,
    ndim: Literal[1] = 1,  # noqa: ARG001
    state_window: Literal[0] = 0,  # noqa: ARG001
) -> list[Value]:
    require_rank("weight", weight, 3)
    if not channels_last:
        return g.multi("CausalConvWithState", 2, x, weight, bias, past, activation=activation, dilation=dilation)
    planes, state = (y and g.move_axis(g.Reshape(y, [0, 0, weight.size(0)]), 2, 1) for y in (x, past))
    results = g.multi("CausalConvWithState", 2, planes, weight, bias, state, activation=activation, dilation=dilation)
    return [g.Reshape(g.move_axis(y, 1, 2), [0, 0, *g.dims(x)[2:]]) for y in results]


def _repeated(g: OnnxBuilder, x: Value, heads: int, wanted: int) -> Value:
    """[batch, sequence, heads * size], with each head repeated in place until there are `wanted`."""
    if heads == wanted:
        return x
    size = head_size(x.size(2), heads)
    entries = np.arange(heads * size).reshape(heads, size).repeat(head_size(wanted, heads), axis=0)
    return g.Gather(x, entries.ravel(), axis=2)


@upgrade(ORT + "LinearAttention", ignore=_TUNING)
def linear_attention(
    g: OnnxBuilder,
    query: Value,
    key: Value,
    value: Value,
    past: Value | None = None,
    decay: Value | None = None,
    beta: Value | None = None,
    *,
    q_num_heads: int,
    kv_num_heads: int,
    scale: float = 0.0,
    update_rule: UpdateRule = "gated_delta",
    state_window: Literal[0] = 0,  # noqa: ARG001
) -> list[Value]:
    """Queries and keys may each have fewer heads than the state."""
    require_rank("query", query, 3)
    require_rank("key", key, 3)
    heads = max(q_num_heads, kv_num_heads)
    key_heads = head_size(key.size(2), head_size(query.size(2), q_num_heads))
    return g.multi(
        "LinearAttention",
        2,
        _repeated(g, query, q_num_heads, heads),
        _repeated(g, key, key_heads, kv_num_heads),
        value,
        past,
        decay if "gated" in update_rule else None,
        beta if "delta" in update_rule else None,
        q_num_heads=heads,
        kv_num_heads=kv_num_heads,
        scale=scale,
        update_rule=update_rule,
    )


def _packed_heads(g: OnnxBuilder, packed: Value, state: Value) -> list[Value]:
    """Queries, keys and values, each with its heads on an axis. The state is [batch, heads, value size, key size]."""
    heads, value_size, key_size = (state.size(axis) for axis in (1, 2, 3))
    width = head_size(packed.size(-1) - heads * value_size, 2)
    parts = g.split(packed, -1, [width, width, heads * value_size])
    shapes = [[head_size(width, key_size), key_size]] * 2 + [[heads, value_size]]
    return [g.Reshape(part, [0] * (packed.rank - 1) + shape) for part, shape in zip(parts, shapes, strict=True)]


def _log_decay(g: OnnxBuilder, raw: Value, a_log: Value | None, bias: Value | None, kind: str, least: float) -> Value:
    """`raw` is [batch, sequence, heads, 1 or key size]."""
    if kind == "none":
        return raw
    if a_log is None or bias is None:
        raise Invalid(f"gate_activation={kind!r} needs the inputs 'a_log' and 'dt_bias'")
    rate = g.Reshape(g.Exp(a_log), [-1, 1])
    shifted = raw + g.Reshape(bias, [raw.size(2), -1])
    return -rate * g.Softplus(shifted) if kind in ("softplus", "qwen") else least * g.Sigmoid(rate * shifted)


@upgrade(ORT + "GatedDeltaNet", ignore=_TUNING)
def gated_delta_net(
    g: OnnxBuilder,
    query: Value,
    key: Value | None = None,
    value: Value | None = None,
    cu_seqlens: Value | None = None,
    decay: Value | None = None,
    beta: Value | None = None,
    state: Value | None = None,
    a_log: Value | None = None,
    dt_bias: Value | None = None,
    *,
    update_rule: UpdateRule = "gated_delta",
    scale: float = 0.0,
    qk_l2_norm: int = 0,
    beta_activation: Literal["none", "sigmoid"] = "none",
    gate_activation: Literal["none", "softplus", "qwen", "sigmoid", "kda"] = "none",
    gate_lower_bound: float = -5.0,
    state_update_capacity: Literal[0] = 0,  # noqa: ARG001
) -> list[Value]:
    """Its tokens lie along one axis or two, and its state is the transpose of LinearAttention's."""
    if cu_seqlens is not None:
        raise Unsupported("it packs sequences of several lengths", "export the model without paged attention")
    if state is None:
        raise Invalid("input 'initial_state' is missing")
    require_rank("initial_state", state, 4)
    if key is None or value is None:
        query, key, value = _packed_heads(g, query, state)
    require_rank("value", value, 3, 4)
    token_axes = value.rank - 2

    def by_head(x: Value) -> Value:
        """As float32 [batch, sequence, heads, size]."""
        size = x.size(-1) if x.rank > token_axes + 1 else 1
        return g.Reshape(g.cast(x, FLOAT), [g.dim(state, 0), -1, x.size(token_axes), size])

    def joined(x: Value) -> Value:
        return g.Reshape(x, [0, 0, x.size(2) * x.size(3)])

    queries, keys = by_head(query), by_head(key)
    gates = rates = None
    if qk_l2_norm:
        queries, keys = (x / g.Sqrt(g.ReduceSumSquare(x, [3]) + _L2_EPSILON) for x in (queries, keys))
    if decay is not None:
        gates = joined(_log_decay(g, by_head(decay), a_log, dt_bias, gate_activation, gate_lower_bound))
    if beta is not None:
        rates = joined(g.Sigmoid(by_head(beta)) if beta_activation == "sigmoid" else by_head(beta))
    y, last = linear_attention(
        g,
        joined(queries),
        joined(keys),
        joined(by_head(value)),
        g.move_axis(state, 3, 2),
        gates,
        rates,
        q_num_heads=queries.size(2),
        kv_num_heads=value.size(-2),
        scale=scale,
        update_rule=update_rule,
    )
    return [g.Reshape(g.cast(y, value.dtype), g.Shape(value)), g.move_axis(last, 3, 2)]
