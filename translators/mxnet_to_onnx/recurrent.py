"""The fused RNN, and the operators on padded sequences."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from registry import Invalid, Unsupported, mxnet_to_onnx
from translators.builders.onnx import flow
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import INT, Value
from translators.mxnet_to_onnx.arguments import (
    MOST_UNROLLED,
    bounded,
    optional_input,
    require_rank,
    require_size,
    training,
)
from translators.mxnet_to_onnx.numbers import as_type, as_weight, at_least_1d, flat, scalar_like

Mode = Literal["lstm", "gru", "rnn_relu", "rnn_tanh"]

_GATES = {"lstm": [0, 3, 1, 2], "gru": [1, 0, 2], "rnn_relu": [0], "rnn_tanh": [0]}  # MXNet's, in ONNX's order


@dataclass
class _Weights:
    """Of one direction of one layer, with the gates in ONNX's order."""

    input: Value
    recurrence: Value
    projection: Value | None
    biases: list[Value]


def _unpack(
    g: OnnxBuilder,
    vector: Value,
    mode: Mode,
    features: int | None,
    layers: int,
    ways: int,
    hidden: int,
    width: int | None,
) -> list[_Weights]:
    """All the matrices come first, then all the biases. `width` is that of the projection."""
    rows, out = len(_GATES[mode]) * hidden, width or hidden
    fixed = layers * ways * (rows * (out + 2) + (width or 0) * hidden) + (layers - 1) * ways * rows * ways * out
    features = features or max((vector.size(0) - fixed) // (ways * rows), 1)
    require_size(vector, 0, fixed + ways * rows * features, f"a network with {features} input features")
    offset = 0

    def take(*shape: int) -> Value:
        nonlocal offset
        offset += math.prod(shape)
        return g.Reshape(g.slice(vector, 0, offset - math.prod(shape), offset), shape)

    def take_gates(*columns: int) -> Value:
        return g.Reshape(g.Gather(take(len(_GATES[mode]), hidden, *columns), _GATES[mode]), [rows, *columns])

    matrices = [
        (take_gates(ways * out if layer else features), take_gates(out), take(width, hidden) if width else None)
        for layer in range(layers)
        for _ in range(ways)
    ]
    return [_Weights(*three, [take_gates(), take_gates()]) for three in matrices]


def _native_layer(
    g: OnnxBuilder, mode: Mode, x: Value, ways: list[_Weights], states: list[Value], lengths: Value | None
) -> list[Value]:
    parts = [(way.input, way.recurrence, g.Concat(*way.biases, axis=0)) for way in ways]
    y, *last = g.multi(
        *(mode[:3].upper() if mode != "lstm" else "LSTM", 1 + len(states), x),
        *(g.stack(part, 0) for part in zip(*parts, strict=True)),
        *(lengths and g.cast(lengths, np.dtype(np.int32)), *states),
        hidden_size=ways[0].recurrence.size(1),
        direction="bidirectional" if len(ways) == 2 else None,
        linear_before_reset=1 if mode == "gru" else None,
        activations=["Relu"] * len(ways) if mode == "rnn_relu" else None,
    )
    return [g.Squeeze(y, [1]) if len(ways) == 1 else g.Reshape(g.move_axis(y, 1, 2), [0, 0, -1]), *last]


def _stepped_lstm(
    g: OnnxBuilder, x: Value, way: _Weights, states: list[Value], lengths: Value | None, clip: list[float]
) -> list[Value]:
    """ONNX's LSTM neither projects its output nor clips its cell. Returns the outputs, then the last states."""
    sequences = [g.MatMul(x, g.Transpose(way.input)) + (way.biases[0] + way.biases[1])]
    if lengths is not None:
        sequences.append(g.Less(g.along(g.arange(g.dim(x, 0)), 0, 3), g.along(lengths, 1, 3)))

    def step(h: Value, c: Value, item: Value, running: Value | None = None) -> list[Value]:
        i, o, f, candidate = g.split(g.Gemm(h, way.recurrence, transB=1) + item, 1, [c.size(1)] * 4)
        cell = g.Sigmoid(f) * c + g.Sigmoid(i) * g.Tanh(candidate)
        cell = g.Clip(cell, *clip) if clip else cell
        y = g.Sigmoid(o) * g.Tanh(cell)
        y = g.Gemm(y, way.projection, transB=1) if way.projection else y
        return [g.Where(running, new, old) if running else new for new, old in ((y, h), (cell, c), (y, 0))]

    *last, y = flow.scan(g, states, sequences, step)
    return [y, *last]


def _stepped_layer(
    g: OnnxBuilder, x: Value, ways: list[_Weights], states: list[Value], lengths: Value | None, clip: list[float]
) -> list[Value]:
    results = []
    for index, way in enumerate(ways):
        own = [g.Gather(state, index) for state in states]
        y, *last = _stepped_lstm(g, _reverse(g, x, lengths) if index else x, way, own, lengths, clip)
        results.append([_reverse(g, y, lengths) if index else y, *last])
    ys, *lasts = zip(*results, strict=True)
    return [g.Concat(*ys, axis=2), *(g.stack(parts, 0) for parts in lasts)]


@mxnet_to_onnx("RNN", ignore={**training("p"), "state_outputs": "only says whether other nodes may read the states"})
def rnn(
    g: OnnxBuilder,
    x: Value,
    parameters: Value,
    *rest: Value,
    mode: Mode,
    state_size: int,
    num_layers: int,
    bidirectional: bool = False,
    projection_size: int | None = None,
    lstm_state_clip_min: float | None = None,
    lstm_state_clip_max: float | None = None,
    lstm_state_clip_nan: bool = False,
    use_sequence_length: bool = False,
) -> list[Value]:
    require_rank(x, 3)
    ways, sizes = 1 + bidirectional, [projection_size or state_size, state_size][: 1 + (mode == "lstm")]
    if len(rest) != len(sizes) + use_sequence_length:
        raise Invalid(f"it has {2 + len(rest)} inputs, and needs {2 + len(sizes) + use_sequence_length}")
    bounded(num_layers, "layers", MOST_UNROLLED)
    clip = [bound for bound in (lstm_state_clip_min, lstm_state_clip_max) if bound is not None]
    if len(clip) == 1 or ((clip or projection_size) and mode != "lstm"):
        raise Invalid("only an LSTM projects or clips, and clipping needs both its bounds")
    if clip and lstm_state_clip_nan:
        raise Unsupported("attribute lstm_state_clip_nan=True is not supported")
    for state, size in zip(rest, sizes, strict=False):
        require_rank(state, 3)
        require_size(state, 0, num_layers * ways, "num_layers")
        require_size(state, 2, size, "state_size")
    initial = [g.Expand(as_weight(g, state, x), [1, g.dim(x, 1), 1]) for state in rest[: len(sizes)]]
    lengths = as_type(g, rest[-1], INT) if use_sequence_length else None
    vector, features = flat(g, as_weight(g, parameters, x)), x.shape[2] if isinstance(x.shape[2], int) else None
    weights = _unpack(g, vector, mode, features, num_layers, ways, state_size, projection_size)
    finals = []
    for start in range(0, num_layers * ways, ways):
        layer, states = weights[start : start + ways], [g.slice(state, 0, start, start + ways) for state in initial]
        if clip or projection_size:
            x, *last = _stepped_layer(g, x, layer, states, lengths, clip)
        else:
            x, *last = _native_layer(g, mode, x, layer, states, lengths)
        finals.append(last)
    return [x, *(g.Concat(*parts, axis=0) for parts in zip(*finals, strict=True))]


def _reverse(g: OnnxBuilder, x: Value, lengths: Value | None) -> Value:
    return g.flip(x, 0) if lengths is None else g.ReverseSequence(x, as_type(g, lengths, INT))


@mxnet_to_onnx("SequenceReverse")
def sequence_reverse(
    g: OnnxBuilder, x: Value, lengths: Value | None = None, *, use_sequence_length: bool = False, axis: Literal[0] = 0
) -> Value:
    return _reverse(g, g.move_axis(x, axis, 0), optional_input(lengths, use_sequence_length, "sequence_length"))


@mxnet_to_onnx("SequenceMask")
def sequence_mask(
    g: OnnxBuilder,
    x: Value,
    lengths: Value | None = None,
    *,
    use_sequence_length: bool = False,
    value: float = 0.0,
    axis: Literal[0, 1] = 0,
) -> Value:
    if (lengths := optional_input(lengths, use_sequence_length, "sequence_length")) is None:
        return x
    steps, limits = g.along(g.arange(g.dim(x, axis)), axis, x.rank), g.along(as_type(g, lengths, INT), 1 - axis, x.rank)
    return g.Where(g.Less(steps, limits), x, scalar_like(g, value, x.dtype))


@mxnet_to_onnx("SequenceLast")
def sequence_last(
    g: OnnxBuilder,
    x: Value,
    lengths: Value | None = None,
    *,
    use_sequence_length: bool = False,
    axis: Literal[0, 1] = 0,
) -> Value:
    if (lengths := optional_input(lengths, use_sequence_length, "sequence_length")) is None:
        return at_least_1d(g, g.Gather(x, g.dim(x, axis) - 1, axis=axis))
    return g.GatherND(g.move_axis(x, axis, 1), g.Unsqueeze(as_type(g, lengths, INT) - 1, [1]), batch_dims=1)
