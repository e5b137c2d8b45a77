from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from registry import Array, Invalid, nn_to_onnx
from translators.builders.coreml.nn_weights import Message, Weights, read_weights
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.recipes.recurrent import Activation, Cell, run_cell

_GATE_LIMIT = 50.0  # Core ML clips every gate's input here, and by default the cell state too
# Apple's builder leaves alpha and beta unset. These are the values that Apple's tests expect then.
_ACTIVATIONS = {
    "linear": Activation("Affine", 1.0, 0.0),
    "ReLU": Activation("Relu"),
    "scaledTanh": Activation("ScaledTanh", 1.0, 1.0),
    "sigmoid": Activation("Sigmoid"),
    "sigmoidHard": Activation("HardSigmoid", 0.2, 0.5),
    "tanh": Activation("Tanh"),
}
_LSTM_GATES = ("inputGate", "outputGate", "forgetGate", "blockInput")  # in ONNX's order


def _activations(messages: Sequence[Message], count: int) -> list[Activation]:
    kinds: list[Any] = [None if message is None else message.WhichOneof("NonlinearityType") for message in messages]
    if len(kinds) != count or not set(kinds) <= set(_ACTIVATIONS):
        raise Invalid(f"it needs {count} activations out of {', '.join(_ACTIVATIONS)}, and has {kinds}")
    functions = []
    for message, kind in zip(messages, kinds, strict=True):
        parameters = getattr(message, kind)
        alpha = getattr(parameters, "alpha", 0.0)
        beta = getattr(parameters, "beta", 0.0)
        function = _ACTIVATIONS[kind]
        if alpha or beta:
            function = replace(function, alpha=alpha, beta=beta)
        functions.append(function)
    return functions


def _stacked(g: OnnxBuilder, gates: Sequence[Weights], shape: list[int], name: str) -> Value:
    return g.constant(np.concatenate([read_weights(gate, shape, name) for gate in gates]))


def _as_rows(g: OnnxBuilder, x: Value, width: int) -> Value:
    """[S, B, C, 1, 1] as [S, B, C]."""
    x.axis(-5)  # raises if it has fewer axes
    return g.Reshape(x, [*g.dims(x)[:2], width])


def _as_blob(g: OnnxBuilder, rows: Value) -> Value:
    return g.unsqueeze(rows, [3, 4])


def _gate_limit(activations: Sequence[Activation]) -> float | None:
    """Where to clip the gates' inputs. None if the functions level off, so that clipping changes nothing."""
    if all(function.name in ("Sigmoid", "Tanh") or function.is_usual_hard_sigmoid for function in activations):
        return None
    return _GATE_LIMIT


def _one_direction(
    g: OnnxBuilder, cell: Cell, x: Value, states: Sequence[Value | None], reverse: bool, every_step: bool
) -> list[Value]:
    """A reversed layer leaves its outputs in the order in which it computed them."""
    rows = _as_rows(g, x, cell.weights.size(1))
    if reverse:
        rows = g.flip(rows, 0)
    sequence, *last_states = run_cell(g, cell, rows, states, cell.recurrence.size(1))
    y = sequence if every_step else last_states[0]
    return [_as_blob(g, result) for result in (y, *last_states)]


@nn_to_onnx("simpleRecurrent")
def simple_recurrent(
    g: OnnxBuilder,
    x: Value,
    state: Value | None = None,
    *,
    inputVectorSize: int,
    outputVectorSize: int,
    activation: Message,
    sequenceOutput: bool,
    hasBiasVector: bool,
    weightMatrix: Weights,
    recursionMatrix: Weights,
    biasVector: Weights,
    reverseInput: bool,
) -> list[Value]:
    activations = _activations([activation], 1)
    cell = Cell(
        "RNN",
        _stacked(g, [weightMatrix], [outputVectorSize, inputVectorSize], "weightMatrix"),
        _stacked(g, [recursionMatrix], [outputVectorSize, outputVectorSize], "recursionMatrix"),
        _stacked(g, [biasVector], [outputVectorSize], "biasVector") if hasBiasVector else None,
        activations,
        clip=_gate_limit(activations),
    )
    return _one_direction(g, cell, x, [state], reverseInput, sequenceOutput)


@nn_to_onnx("gru")
def gru(
    g: OnnxBuilder,
    x: Value,
    state: Value | None = None,
    *,
    inputVectorSize: int,
    outputVectorSize: int,
    activations: list[Message],
    sequenceOutput: bool,
    hasBiasVectors: bool,
    updateGateWeightMatrix: Weights,
    resetGateWeightMatrix: Weights,
    outputGateWeightMatrix: Weights,
    updateGateRecursionMatrix: Weights,
    resetGateRecursionMatrix: Weights,
    outputGateRecursionMatrix: Weights,
    updateGateBiasVector: Weights,
    resetGateBiasVector: Weights,
    outputGateBiasVector: Weights,
    reverseInput: bool,
) -> list[Value]:
    weights = [updateGateWeightMatrix, resetGateWeightMatrix, outputGateWeightMatrix]
    recurrence = [updateGateRecursionMatrix, resetGateRecursionMatrix, outputGateRecursionMatrix]
    biases = [updateGateBiasVector, resetGateBiasVector, outputGateBiasVector]
    functions = _activations(activations, 2)
    cell = Cell(
        "GRU",
        _stacked(g, weights, [outputVectorSize, inputVectorSize], "WeightMatrix"),
        _stacked(g, recurrence, [outputVectorSize, outputVectorSize], "RecursionMatrix"),
        _stacked(g, biases, [outputVectorSize], "BiasVector") if hasBiasVectors else None,
        functions,
        clip=_gate_limit(functions),
    )
    return _one_direction(g, cell, x, [state], reverseInput, sequenceOutput)


def _lstm_cell(
    g: OnnxBuilder, gates: Message, params: Message, activations: list[Message], inputs: int, hidden: int
) -> Cell:
    if gates is None or params is None:
        raise Invalid("its weights or parameters are missing")
    coupled = params.coupledInputAndForgetGate

    def read(suffix: str, shape: list[int], names: Sequence[str] = _LSTM_GATES) -> Array:
        parts = []
        for gate in names:
            if coupled and gate == "forgetGate":  # it follows from the input gate, and need not be stored
                parts.append(np.zeros(shape, np.float32))
            else:
                parts.append(read_weights(getattr(gates, gate + suffix), shape, gate + suffix))
        return np.concatenate(parts)

    bias = read("BiasVector", [hidden]) if params.hasBiasVectors else np.zeros(4 * hidden, np.float32)
    if params.forgetBias:
        bias[2 * hidden : 3 * hidden] += 1
    functions = _activations(activations, 3)
    return Cell(
        "LSTM",
        g.constant(read("WeightMatrix", [hidden, inputs])),
        g.constant(read("RecursionMatrix", [hidden, hidden])),
        g.constant(bias),
        functions,
        clip=_gate_limit(functions[:2]),
        peepholes=g.constant(read("PeepholeVector", [hidden], _LSTM_GATES[:3])) if params.hasPeepholeVectors else None,
        coupled=coupled,
        cell_clip=params.cellClipThreshold or _GATE_LIMIT,
    )


@nn_to_onnx("uniDirectionalLSTM")
def lstm(
    g: OnnxBuilder,
    x: Value,
    h: Value | None = None,
    c: Value | None = None,
    *,
    inputVectorSize: int,
    outputVectorSize: int,
    activations: list[Message],
    params: Message,
    weightParams: Message,
    reverseInput: bool,
) -> list[Value]:
    cell = _lstm_cell(g, weightParams, params, activations, inputVectorSize, outputVectorSize)
    return _one_direction(g, cell, x, [h, c], reverseInput, params.sequenceOutput)


@nn_to_onnx("biDirectionalLSTM")
def bidirectional_lstm(
    g: OnnxBuilder,
    x: Value,
    h: Value | None = None,
    c: Value | None = None,
    h_reverse: Value | None = None,
    c_reverse: Value | None = None,
    *,
    inputVectorSize: int,
    outputVectorSize: int,
    activationsForwardLSTM: list[Message],
    activationsBackwardLSTM: list[Message],
    params: Message,
    weightParams: list[Message],
) -> list[Value]:
    forward_gates, backward_gates = weightParams
    forward = _lstm_cell(g, forward_gates, params, activationsForwardLSTM, inputVectorSize, outputVectorSize)
    backward = _lstm_cell(g, backward_gates, params, activationsBackwardLSTM, inputVectorSize, outputVectorSize)
    y, *states = _one_direction(g, forward, x, [h, c], reverse=False, every_step=params.sequenceOutput)
    y_reverse, *reverse_states = _one_direction(
        g, backward, x, [h_reverse, c_reverse], reverse=True, every_step=params.sequenceOutput
    )
    return [g.Concat(y, g.flip(y_reverse, 0), axis=2), *states, *reverse_states]
