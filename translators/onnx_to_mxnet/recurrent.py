"""MXNet's fused layer, for the cells that it has. Others are run a step at a time."""

from typing import Literal

import numpy as np

from registry import Array, Unsupported, onnx_to_mxnet
from translators.builders.mxnet.builder import MxnetBuilder
from translators.builders.mxnet.sizes import full
from translators.ir.graph import FLOAT, Value
from translators.recipes.recurrent import is_full_length, read_activations

_MODES = {
    ("RNN", "Tanh"): "rnn_tanh",
    ("RNN", "Relu"): "rnn_relu",
    ("GRU", "Sigmoid", "Tanh"): "gru",
    ("LSTM", "Sigmoid", "Tanh", "Tanh"): "lstm",
}
_GATE_ORDER = {"RNN": [0], "GRU": [1, 0, 2], "LSTM": [0, 2, 3, 1]}  # where ONNX has each of MXNet's gates


def _parameters(op: str, weights: Array, recurrence: Array, bias: Array | None) -> Array:
    """One vector: both matrices of each direction, then both biases of each."""
    order = _GATE_ORDER[op]
    directions, rows, _ = weights.shape
    biases = np.zeros((2 * directions, rows), weights.dtype) if bias is None else bias.reshape(-1, rows)
    parts = [*(matrix for pair in zip(weights, recurrence, strict=True) for matrix in pair), *biases]
    return np.concatenate([part.reshape(len(order), -1)[order].ravel() for part in parts])


def _register(op: str) -> None:
    @onnx_to_mxnet(op)
    def recurrent(
        g: MxnetBuilder,
        x: Value,
        weights: Value,
        recurrence: Value,
        bias: Value | None = None,
        lengths: Value | None = None,
        h: Value | None = None,
        c: Value | None = None,
        *,
        activations: list[str] | None = None,
        direction: Literal["forward", "bidirectional"],
        hidden_size: int | None = None,
        linear_before_reset: int = 0,
    ) -> list[Value]:
        count = 2 if direction == "bidirectional" else 1
        hidden = recurrence.size(2)
        functions = read_activations(op, count, activations, None, None)
        mode, *others = {_MODES.get((op, *(f.name for f in own))) for own in functions}
        if mode is None or others or (op == "GRU" and not linear_before_reset) or hidden_size not in (None, hidden):
            raise Unsupported("MXNet's layer has no such cell")
        w, r = weights.const, recurrence.const
        if w is None or r is None or (bias and bias.const is None) or g.type_of(x) != FLOAT:
            raise Unsupported("its weights are not float32 constants")
        if not is_full_length(lengths, x.shape[0]):
            raise Unsupported("input 'sequence_lens' is not supported on a CPU")
        parameters = g.packed([weights, recurrence, bias], lambda: _parameters(op, w, r, bias.const if bias else None))
        given = [h, c] if op == "LSTM" else [h]
        states = [state or full(g, [count, x.shape[1], hidden], 0) for state in given]
        if any(g.entry(operand).is_unplanned for operand in (x, *states)):
            raise Unsupported("MXNet's layer needs its inputs' shapes before the model runs")
        settings = {"mode": mode, "state_size": hidden, "num_layers": 1, "bidirectional": count == 2}
        y, *last = g.multi("RNN", [FLOAT] * (1 + len(states)), x, parameters, *states, state_outputs=True, **settings)
        if count == 1:
            return [g.unsqueeze(y, [1]), *last]
        return [g.transpose(g.Reshape(y, shape=[0, 0, count, hidden]), axes=[0, 2, 1, 3]), *last]


for _op in _GATE_ORDER:
    _register(_op)
