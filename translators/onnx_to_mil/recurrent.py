"""Forward passes, and the bidirectional LSTM. Core ML's GRU is avoided: it has zeroed a batch's later rows."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from registry import Array, Unsupported, onnx_to_mil
from translators.builders.coreml.mil import MilBuilder
from translators.ir.graph import Value
from translators.recipes.recurrent import Activation, is_full_length, read_activations

_HIDDEN_SIZE = {"hidden_size": "the weights say the same"}
_LSTM_GATES = (0, 2, 1, 3)  # Core ML has input, forget, output, cell; ONNX has input, output, forget, cell


def _name(function: Activation) -> str:
    """Core ML's recurrent layers clip each gate's input. That is harmless only for functions that level off."""
    if function.is_usual_hard_sigmoid:
        return "hard_sigmoid"
    if function.name not in ("Sigmoid", "Tanh"):
        raise Unsupported(f"the activation {function.name} is not supported")
    return function.name.lower()


def _reordered(stacked: Array, order: Sequence[int]) -> Array:
    gates = np.split(stacked, len(order))
    return np.concatenate([gates[i] for i in order])


def _bias(bias: Array) -> Array:
    """The sum of ONNX's two biases, for the input and for the recurrence."""
    return bias.astype(np.float32).reshape(2, -1).sum(axis=0)


def _state(g: MilBuilder, state: Value | None, x: Value, directions: int, hidden: int) -> Any:
    """[directions, B, H] as [B, directions * H]."""
    batch = x.shape[1]
    if state is None and isinstance(batch, int):
        return np.zeros((batch, directions * hidden), np.float32)
    if state is None:
        shape = g.concat(values=(g.sizes(x, [1]), np.array([directions * hidden])), axis=0, interleave=False)
        return g.fill(shape=shape, value=0.0)
    if state.const is not None:
        return np.concatenate(list(state.const), axis=1)
    if directions == 1:
        return g.squeeze(state, [0])
    return g.reshape(x=g.transpose(x=state, perm=[1, 0, 2]), shape=[-1, 2 * hidden])


def _outputs(g: MilBuilder, results: Sequence[Value], x: Value, directions: int, hidden: int) -> list[Value]:
    """Y as [S, directions, B, H], then each state as [directions, B, H]."""
    y, *states = results
    if directions == 1:
        return [g.unsqueeze(y, [1]), *(g.unsqueeze(state, [0]) for state in states)]
    known = [dim if isinstance(dim, int) else -1 for dim in x.shape[:2]]
    shape: Value | list[int] = [*known, 2, hidden]
    if known == [-1, -1]:  # a reshape can infer only one size
        shape = g.concat(values=(g.sizes(x, [0, 1]), np.array([2, hidden])), axis=0, interleave=False)
    lasts = (g.transpose(x=g.reshape(x=state, shape=[-1, 2, hidden]), perm=[1, 0, 2]) for state in states)
    return [g.transpose(x=g.reshape(x=y, shape=shape), perm=[0, 2, 1, 3]), *lasts]


def _require_full_length(lengths: Value | None, x: Value) -> None:
    if not is_full_length(lengths, x.shape[0]):
        raise Unsupported("input 'sequence_lens' is not supported")


@onnx_to_mil("RNN", ignore=_HIDDEN_SIZE)
def rnn(
    g: MilBuilder,
    x: Value,
    w: Array,
    r: Array,
    bias: Array | None = None,
    lengths: Value | None = None,
    h: Value | None = None,
    *,
    activations: list[str],
) -> list[Value]:
    _require_full_length(lengths, x)
    hidden = r.shape[2]
    (function,) = read_activations("RNN", 1, activations, None, None)[0]
    results = g.multi(
        "rnn",
        x=x,
        initial_h=_state(g, h, x, 1, hidden),
        weight_ih=w[0],
        weight_hh=r[0],
        bias=None if bias is None else _bias(bias[0]),
        direction="forward",
        output_sequence=True,
        activation=_name(function).replace("hard_sigmoid", "sigmoid_hard"),  # this op alone spells it so
    )
    return _outputs(g, results, x, 1, hidden)


@onnx_to_mil("LSTM", ignore=_HIDDEN_SIZE)
def lstm(
    g: MilBuilder,
    x: Value,
    w: Array,
    r: Array,
    bias: Array | None = None,
    lengths: Value | None = None,
    h: Value | None = None,
    c: Value | None = None,
    peepholes: Array | None = None,
    *,
    activation_alpha: list[float] | None = None,
    activation_beta: list[float] | None = None,
    activations: list[str] | None = None,
    direction: Literal["forward", "bidirectional"],
) -> list[Value]:
    _require_full_length(lengths, x)
    directions = 1 if direction == "forward" else 2
    hidden = r.shape[2]
    forward, *backward = read_activations("LSTM", directions, activations, activation_alpha, activation_beta)
    if backward not in ([], [forward]):
        raise Unsupported("its two directions have different activations")
    of_gates, of_cell, of_output = forward
    arguments: dict[str, Any] = {
        "recurrent_activation": _name(of_gates),
        "cell_activation": _name(of_cell),
        "activation": _name(of_output),
    }
    for i in range(directions):
        suffix = "" if i == 0 else "_back"
        arguments[f"weight_ih{suffix}"] = _reordered(w[i], _LSTM_GATES)
        arguments[f"weight_hh{suffix}"] = _reordered(r[i], _LSTM_GATES)
        arguments[f"bias{suffix}"] = None if bias is None else _reordered(_bias(bias[i]), _LSTM_GATES)
        arguments[f"peephole{suffix}"] = None if peepholes is None else _reordered(peepholes[i], _LSTM_GATES[:3])
    states = {"initial_h": _state(g, h, x, directions, hidden), "initial_c": _state(g, c, x, directions, hidden)}
    results = g.multi("lstm", x=x, direction=direction, output_sequence=True, **states, **arguments)
    return _outputs(g, results, x, directions, hidden)
