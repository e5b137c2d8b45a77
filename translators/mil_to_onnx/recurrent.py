from collections.abc import Sequence
from typing import Literal

import numpy as np

from registry import Array, Invalid, mil_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.recipes.recurrent import Activation, Cell, run_cell

Function = Literal["linear", "sigmoid", "tanh", "relu", "scaled_tanh", "hard_sigmoid", "sigmoid_hard"]
Direction = Literal["forward", "reverse"]

_FUNCTIONS = {
    "linear": Activation("Affine", 1.0, 0.0),
    "relu": Activation("Relu"),
    "sigmoid": Activation("Sigmoid"),
    "tanh": Activation("Tanh"),
    "scaled_tanh": Activation("Tanh"),
    "hard_sigmoid": Activation("HardSigmoid", 0.2, 0.5),
    "sigmoid_hard": Activation("HardSigmoid", 0.2, 0.5),
}
# For each of ONNX's gates, its place among Core ML's.
LSTM_GATES = (0, 2, 1, 3)  # Core ML has input, forget, output, cell
GRU_GATES = (2, 0, 1)  # Core ML has reset, output, update


def _reordered(g: OnnxBuilder, stacked: Array, order: Sequence[int]) -> Value:
    gates = np.split(stacked, len(order))
    return g.constant(np.concatenate([gates[i] for i in order]))


def _optional(g: OnnxBuilder, stacked: Array | None, order: Sequence[int]) -> Value | None:
    return None if stacked is None else _reordered(g, stacked, order)


def _run(g: OnnxBuilder, cell: Cell, x: Value, states: Sequence[Value], reverse: bool, every_step: bool) -> list[Value]:
    """A reversed op leaves its outputs in the order in which it computed them."""
    if reverse:
        x = g.flip(x, 0)
    sequence, *last_states = run_cell(g, cell, x, states, cell.recurrence.size(1))
    y = sequence if every_step else last_states[0]
    return [y, *(g.squeeze(state, [0]) for state in last_states)]


@mil_to_onnx("rnn")
def rnn(
    g: OnnxBuilder,
    x: Value,
    initial_h: Value,
    weight_ih: Value,
    weight_hh: Value,
    bias: Value | None = None,
    direction: Direction = "forward",
    output_sequence: bool = False,
    activation: Function = "tanh",
) -> list[Value]:
    cell = Cell("RNN", weight_ih, weight_hh, bias, [_FUNCTIONS[activation]])
    return _run(g, cell, x, [initial_h], direction == "reverse", output_sequence)


@mil_to_onnx("gru")
def gru(
    g: OnnxBuilder,
    x: Value,
    initial_h: Value,
    weight_ih: Array,
    weight_hh: Array,
    bias: Array | None = None,
    direction: Direction = "forward",
    output_sequence: bool = False,
    recurrent_activation: Function = "sigmoid",
    activation: Function = "tanh",
    reset_after: bool = False,
    input_bias: Array | None = None,
) -> list[Value]:
    """With `reset_after` this is PyTorch's GRU, and `bias` belongs to the recurrence."""
    cell = Cell(
        "GRU",
        _reordered(g, weight_ih, GRU_GATES),
        _reordered(g, weight_hh, GRU_GATES),
        _reordered(g, np.zeros(len(weight_ih), np.float32) if input_bias is None else input_bias, GRU_GATES),
        [_FUNCTIONS[recurrent_activation], _FUNCTIONS[activation]],
        recurrence_bias=_optional(g, bias, GRU_GATES),
        linear_before_reset=reset_after,
    )
    return _run(g, cell, x, [initial_h], direction == "reverse", output_sequence)


@mil_to_onnx("lstm")
def lstm(
    g: OnnxBuilder,
    x: Value,
    initial_h: Value,
    initial_c: Value,
    weight_ih: Array,
    weight_hh: Array,
    bias: Array | None = None,
    peephole: Array | None = None,
    weight_ih_back: Array | None = None,
    weight_hh_back: Array | None = None,
    bias_back: Array | None = None,
    peephole_back: Array | None = None,
    direction: Literal["forward", "reverse", "bidirectional"] = "forward",
    output_sequence: bool = False,
    recurrent_activation: Function = "sigmoid",
    cell_activation: Function = "tanh",
    activation: Function = "tanh",
    clip: float | None = None,
) -> list[Value]:
    functions = [_FUNCTIONS[name] for name in (recurrent_activation, cell_activation, activation)]

    def cell(w: Array, r: Array, b: Array | None, p: Array | None) -> Cell:
        return Cell(
            "LSTM",
            _reordered(g, w, LSTM_GATES),
            _reordered(g, r, LSTM_GATES),
            _optional(g, b, LSTM_GATES),
            functions,
            peepholes=_optional(g, p, LSTM_GATES[:3]),
            cell_clip=clip,
        )

    forward = cell(weight_ih, weight_hh, bias, peephole)
    if direction != "bidirectional":
        return _run(g, forward, x, [initial_h, initial_c], direction == "reverse", output_sequence)
    if weight_ih_back is None or weight_hh_back is None:
        raise Invalid("its backward weights are missing")
    hidden = weight_hh.shape[1]
    h, h_back = g.split(initial_h, 1, [hidden, hidden])
    c, c_back = g.split(initial_c, 1, [hidden, hidden])
    y, *last = _run(g, forward, x, [h, c], reverse=False, every_step=output_sequence)
    backward = cell(weight_ih_back, weight_hh_back, bias_back, peephole_back)
    y_back, *last_back = _run(g, backward, x, [h_back, c_back], reverse=True, every_step=output_sequence)
    return [g.Concat(*pair, axis=-1) for pair in zip([y, *last], [g.flip(y_back, 0), *last_back], strict=True)]
