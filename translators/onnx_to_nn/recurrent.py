from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

import numpy as np

from registry import Array, Unsupported, onnx_to_nn
from translators.builders.coreml.nn import NeuralNetworkBuilder
from translators.ir.graph import Value
from translators.recipes.recurrent import Activation, is_full_length, read_activations

_HIDDEN_SIZE = {"hidden_size": "the weights say the same"}
_LARGEST_HALF = float(np.finfo(np.float16).max)


def _activation(function: Activation) -> dict[str, Any]:
    """Core ML clips each gate's input at 50. That is harmless only for functions that level off."""
    if function.is_usual_hard_sigmoid:
        return {"sigmoidHard": {"alpha": 0.2, "beta": 0.5}}
    if function.name not in ("Sigmoid", "Tanh"):
        raise Unsupported(f"the activation {function.name} is not supported")
    return {function.name.lower(): {}}


def _gates(names: Sequence[str], suffix: str, stacked: Array | None) -> dict[str, Array]:
    """Each gate's part of the stacked weights, by the name of its field."""
    if stacked is None:
        return {}
    return {name + suffix: part for name, part in zip(names, np.split(stacked, len(names)), strict=True)}


def _bias(bias: Array | None, direction: int) -> Array | None:
    """The sum of ONNX's two biases, for the input and for the recurrence."""
    return None if bias is None else bias[direction].astype(np.float32).reshape(2, -1).sum(axis=0)


def _run(
    g: NeuralNetworkBuilder,
    kind: str,
    x: Value,
    lengths: Value | None,
    states: Sequence[Value | None],
    w: Array,
    r: Array,
    **parameters: Any,
) -> list[Value]:
    """Emit the layer. Returns ONNX's outputs: Y as [S, directions, B, H], then each state as [directions, B, H]."""
    if not is_full_length(lengths, x.shape[0]):
        raise Unsupported("input 'sequence_lens' is not supported")
    directions, _, hidden = r.shape
    initial = _initial_states(g, x, states, directions, hidden)
    sizes = {"inputVectorSize": w.shape[2], "outputVectorSize": hidden}
    y, *last = g.multi(kind, [5] * (1 + len(initial)), g.unsqueeze(x, [3, 4]), *initial, **sizes, **parameters)
    if directions == 1:
        return [g.unsqueeze(g.squeeze(y, [3, 4]), [1]), *(g.squeeze(state, [3, 4]) for state in last)]
    y = g.rankPreservingReshape(g.squeeze(y, [4]), targetShape=[0, 0, 2, hidden])
    h, c, h_backward, c_backward = last
    return [
        g.transpose(y, axes=[0, 2, 1, 3]),
        g.squeeze(g.concatND(h, h_backward, axis=0), [3, 4]),
        g.squeeze(g.concatND(c, c_backward, axis=0), [3, 4]),
    ]


def _initial_states(
    g: NeuralNetworkBuilder, x: Value, states: Sequence[Value | None], directions: int, hidden: int
) -> list[Value]:
    """The states as blobs of [1, B, H, 1, 1]: those of the forward direction, then any of the backward one."""

    @cache
    def zeros() -> Value:
        batch = g.gather(g.getShape(x, rank=1), [1], axis=0)
        return g.fillDynamic(g.concatND([directions], batch, [hidden], axis=0), value=0.0, rank=3)

    given = [g.blob(state or zeros()) for state in states]
    if directions == 1:
        return [g.unsqueeze(state, [3, 4]) for state in given]
    halves = [g.multi("splitND", [5, 5], g.unsqueeze(state, [3, 4]), axis=0, numSplits=2) for state in given]
    return [forward for forward, _ in halves] + [backward for _, backward in halves]


@onnx_to_nn("RNN", ignore=_HIDDEN_SIZE)
def rnn(
    g: NeuralNetworkBuilder,
    x: Value,
    w: Array,
    r: Array,
    bias: Array | None = None,
    lengths: Value | None = None,
    h: Value | None = None,
    *,
    activation_alpha: list[float] | None = None,
    activation_beta: list[float] | None = None,
    activations: list[str],
) -> list[Value]:
    (function,) = read_activations("RNN", 1, activations, activation_alpha, activation_beta)[0]
    weights = {"weightMatrix": w, "recursionMatrix": r, "hasBiasVector": bias is not None, "biasVector": _bias(bias, 0)}
    return _run(
        g, "simpleRecurrent", x, lengths, [h], w, r, activation=_activation(function), sequenceOutput=True, **weights
    )


@onnx_to_nn("GRU", ignore=_HIDDEN_SIZE)
def gru(
    g: NeuralNetworkBuilder,
    x: Value,
    w: Array,
    r: Array,
    bias: Array | None = None,
    lengths: Value | None = None,
    h: Value | None = None,
    *,
    activation_alpha: list[float] | None = None,
    activation_beta: list[float] | None = None,
    activations: list[str] | None = None,
) -> list[Value]:
    if x.shape[1] != 1:  # the layer has given zeros for a batch's later rows
        raise Unsupported("its batch may be larger than 1")
    functions = [_activation(f) for f in read_activations("GRU", 1, activations, activation_alpha, activation_beta)[0]]
    names = ("updateGate", "resetGate", "outputGate")
    weights = (
        _gates(names, "WeightMatrix", w[0])
        | _gates(names, "RecursionMatrix", r[0])
        | _gates(names, "BiasVector", _bias(bias, 0))
    )
    return _run(
        g,
        "gru",
        x,
        lengths,
        [h],
        w,
        r,
        activations=functions,
        sequenceOutput=True,
        hasBiasVectors=bias is not None,
        **weights,
    )


def _unreached_cell_clip(x: Value, initial: Value | None) -> float:
    """The layer always clips its cell state, and 0 would mean 50. Each step adds at most 1 to the state.

    Apple's converter writes a bound that float16 holds, so one is used wherever it cannot change the result.
    """
    steps = x.shape[0]
    start = np.zeros(1) if initial is None else initial.const
    fits_float16 = isinstance(steps, int) and start is not None and np.abs(start).max() + steps <= _LARGEST_HALF
    return _LARGEST_HALF if fits_float16 else float(np.finfo(np.float32).max)


@onnx_to_nn("LSTM", ignore=_HIDDEN_SIZE)
def lstm(
    g: NeuralNetworkBuilder,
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
    input_forget: int,
) -> list[Value]:
    directions = 1 if direction == "forward" else 2
    forward, *backward = read_activations("LSTM", directions, activations, activation_alpha, activation_beta)
    if backward not in ([], [forward]):
        raise Unsupported("its two directions have different activations")
    functions = [_activation(f) for f in forward]
    names = ("inputGate", "outputGate", "forgetGate", "blockInput")
    weights = [
        _gates(names, "WeightMatrix", w[i])
        | _gates(names, "RecursionMatrix", r[i])
        | _gates(names, "BiasVector", _bias(bias, i))
        | _gates(names[:3], "PeepholeVector", None if peepholes is None else peepholes[i])
        for i in range(directions)
    ]
    params = {
        "sequenceOutput": True,
        "hasBiasVectors": bias is not None,
        "hasPeepholeVectors": peepholes is not None,
        "coupledInputAndForgetGate": bool(input_forget),
        "cellClipThreshold": _unreached_cell_clip(x, c),
    }
    if directions == 1:
        return _run(
            g,
            "uniDirectionalLSTM",
            x,
            lengths,
            [h, c],
            w,
            r,
            params=params,
            weightParams=weights[0],
            activations=functions,
        )
    both = {"activationsForwardLSTM": functions, "activationsBackwardLSTM": functions}
    return _run(g, "biDirectionalLSTM", x, lengths, [h, c], w, r, params=params, weightParams=weights, **both)
