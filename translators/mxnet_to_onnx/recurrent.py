"""The fused RNN."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from registry import Invalid, Unsupported, mxnet_to_onnx
from translators.builders.onnx import flow
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dims import Dim
from translators.ir.graph import INT, Value
from translators.mxnet_to_onnx.arguments import (
    MOST_UNROLLED,
    bounded,
    require_rank,
    require_size,
    training,
)
from translators.mxnet_to_onnx.numbers import as_type, as_weight, flat
from translators.mxnet_to_onnx.sequence import reversed_in_time

Mode = Literal["lstm", "gru", "rnn_relu", "rnn_tanh"]

_OPERATORS = {"lstm": "LSTM", "gru": "GRU", "rnn_relu": "RNN", "rnn_tanh": "RNN"}
_GATES = {"lstm": [0, 3, 1, 2], "gru": [1, 0, 2], "rnn_relu": [0], "rnn_tanh": [0]}  # MXNet's, in ONNX's order


@dataclass
class _Weights:
    """Of one direction of one layer, with the gates in ONNX's order."""

    input: Value
    recurrence: Value
    projection: Value | None
    biases: list[Value]


@dataclass(frozen=True)
class _Network:
    mode: Mode
    layers: int
    ways: int  # 2 if it is bidirectional
    hidden: int
    projected: int | None

    @property
    def rows(self) -> int:
        """Of a matrix that has all the gates."""
        return len(_GATES[self.mode]) * self.hidden

    @property
    def width(self) -> int:
        """Of one direction's output."""
        return self.projected or self.hidden

    def parameter_count(self, features: int) -> int:
        projection = self.projected * self.hidden if self.projected else 0
        of_every_layer = self.rows * self.width + 2 * self.rows + projection  # the recurrence and two biases
        inputs = features + (self.layers - 1) * self.ways * self.width
        return self.ways * (self.layers * of_every_layer + self.rows * inputs)


def _unpack(g: OnnxBuilder, vector: Value, net: _Network, features: Dim) -> list[_Weights]:
    """The weights of each direction of each layer. In the vector, all the matrices come first, then all the biases."""
    if not isinstance(features, int) or not features:  # the vector's length tells
        features = max((vector.size(0) - net.parameter_count(0)) // (net.ways * net.rows), 1)
    require_size(vector, 0, net.parameter_count(features), f"a network with {features} input features")
    gates, offset = _GATES[net.mode], 0

    def take(*shape: int) -> Value:
        nonlocal offset
        start, offset = offset, offset + math.prod(shape)
        return g.Reshape(g.slice(vector, 0, start, offset), shape)

    def take_gates(*columns: int) -> Value:
        return g.Reshape(g.Gather(take(len(gates), net.hidden, *columns), gates), [net.rows, *columns])

    weights = []
    for layer in range(net.layers):
        for _ in range(net.ways):
            for_input = take_gates(features if layer == 0 else net.ways * net.width)
            recurrence = take_gates(net.width)
            projection = take(net.projected, net.hidden) if net.projected else None
            weights.append(_Weights(for_input, recurrence, projection, []))
    for way in weights:
        way.biases = [take_gates(), take_gates()]
    return weights


def _native_layer(
    g: OnnxBuilder, mode: Mode, x: Value, ways: list[_Weights], states: list[Value], lengths: Value | None
) -> list[Value]:
    y, *last = g.multi(
        _OPERATORS[mode],
        1 + len(states),
        x,
        g.stack([way.input for way in ways], 0),
        g.stack([way.recurrence for way in ways], 0),
        g.stack([g.Concat(*way.biases, axis=0) for way in ways], 0),
        None if lengths is None else g.cast(lengths, np.dtype(np.int32)),
        *states,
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
        if running is None:
            return [y, cell, y]
        # A sequence that has ended keeps its states, and gives zeros.
        return [g.Where(running, y, h), g.Where(running, cell, c), g.Where(running, y, 0)]

    *last, y = flow.scan(g, states, sequences, step)
    return [y, *last]


def _stepped_layer(
    g: OnnxBuilder, x: Value, ways: list[_Weights], states: list[Value], lengths: Value | None, clip: list[float]
) -> list[Value]:
    results = []
    for index, way in enumerate(ways):
        own = [g.Gather(state, index) for state in states]
        if index == 0:
            results.append(_stepped_lstm(g, x, way, own, lengths, clip))
        else:
            y, *last = _stepped_lstm(g, reversed_in_time(g, x, lengths), way, own, lengths, clip)
            results.append([reversed_in_time(g, y, lengths), *last])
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
    net = _Network(mode, num_layers, 2 if bidirectional else 1, state_size, projection_size)
    ways = net.ways
    sizes = [net.width, state_size] if mode == "lstm" else [net.width]  # of the states
    needed = len(sizes) + 1 if use_sequence_length else len(sizes)
    if len(rest) != needed:
        raise Invalid(f"it has {2 + len(rest)} inputs, and needs {2 + needed}")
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
    weights = _unpack(g, flat(g, as_weight(g, parameters, x)), net, x.shape[2])
    finals = []
    for start in range(0, num_layers * ways, ways):
        layer = weights[start : start + ways]
        states = [g.slice(state, 0, start, start + ways) for state in initial]
        if clip or projection_size:
            x, *last = _stepped_layer(g, x, layer, states, lengths, clip)
        else:
            x, *last = _native_layer(g, mode, x, layer, states, lengths)
        finals.append(last)
    return [x, *(g.Concat(*parts, axis=0) for parts in zip(*finals, strict=True))]
