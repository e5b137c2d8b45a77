"""Recurrent layers: first as forward passes in the plain layout, and failing that one step at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from registry import Invalid, Unsupported, decompose
from translators.builders import onnx_flow as flow
from translators.builders.onnx import OnnxBuilder
from translators.graph import INT, Value

Direction = Literal["forward", "reverse", "bidirectional"]

_DEFAULT_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
# The defaults of each function's alpha and beta, for those that it has.
_PARAMETERS: dict[str, tuple[float, ...]] = {
    **dict.fromkeys(("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"), ()),
    **{"Affine": (1.0, 0.0), "Elu": (1.0,), "HardSigmoid": (0.2, 0.5), "LeakyRelu": (0.01,)},
    **{"ScaledTanh": (1.0, 1.0), "ThresholdedRelu": (1.0,)},
}


@dataclass(frozen=True)
class Activation:
    name: str
    alpha: float | None = None
    beta: float | None = None

    @property
    def is_usual_hard_sigmoid(self) -> bool:
        return self.name == "HardSigmoid" and np.allclose([self.alpha or 0, self.beta or 0], (0.2, 0.5))

    def apply(self, g: OnnxBuilder, x: Value) -> Value:
        if self.name == "Affine":
            return x * self.alpha + self.beta
        if self.name == "ScaledTanh":
            return g.Tanh(x * self.beta) * self.alpha
        return g.op(self.name, x, alpha=self.alpha, beta=self.beta)


def read_activations(
    op: str, directions: int, names: list[str] | None, alphas: list[float] | None, betas: list[float] | None
) -> list[list[Activation]]:
    """Each direction's functions. ONNX lists an alpha or a beta only for the functions that take one."""
    count = len(_DEFAULT_ACTIVATIONS[op])
    names = names or _DEFAULT_ACTIVATIONS[op] * directions
    if len(names) < count * directions:
        raise Invalid(f"it lists {len(names)} activations, where {count * directions} are needed")
    waiting, spelled = (list(alphas or ()), list(betas or ())), {name.lower(): name for name in _PARAMETERS}
    functions = []
    for given in names:
        if (name := spelled.get(given.lower())) is None:
            raise Unsupported(f"the activation {given!r} is not supported")
        pairs = zip(waiting, _PARAMETERS[name], strict=False)
        functions.append(Activation(name, *(values.pop(0) if values else default for values, default in pairs)))
    return [functions[i * count : (i + 1) * count] for i in range(directions)]


@dataclass
class Cell:
    """One direction of a layer, with its gates in ONNX's order."""

    op: str
    weights: Value
    recurrence: Value
    bias: Value | None
    activations: Sequence[Activation]
    clip: float | None = None  # of the gates' inputs
    recurrence_bias: Value | None = None
    peepholes: Value | None = None
    coupled: bool = False
    linear_before_reset: bool = False
    cell_clip: float | None = None  # Core ML's; ONNX's operator has no such thing

    def emit(
        self, g: OnnxBuilder, x: Value, states: Sequence[Value | None], lengths: Value | None = None
    ) -> list[Value]:
        """As ONNX's own operator, run forwards."""
        bias = self.bias and g.Concat(self.bias, self.recurrence_bias or g.full(g.Shape(self.bias), 0, x.dtype), axis=0)
        w, r, b, p = (part and g.Unsqueeze(part, [0]) for part in (self.weights, self.recurrence, bias, self.peepholes))
        attributes: dict[str, Any] = {"hidden_size": self.recurrence.size(1), "clip": self.clip}
        if (names := [f.name for f in self.activations]) != _DEFAULT_ACTIVATIONS[self.op]:
            attributes["activations"] = names
            attributes["activation_alpha"] = [f.alpha for f in self.activations if f.alpha is not None] or None
            attributes["activation_beta"] = [f.beta for f in self.activations if f.beta is not None] or None
        flags = {"input_forget": self.coupled, "linear_before_reset": self.linear_before_reset}
        attributes |= {name: 1 for name, is_set in flags.items() if is_set}
        return g.multi(self.op, 1 + len(states), x, w, r, b, lengths, *states, p, **attributes)

    def step(self, g: OnnxBuilder, projected: Value, h: Value, c: Value | None = None) -> list[Value]:
        """The next states, from the input's share of the gates and the states before."""
        hidden, functions = self.recurrence.size(1), self.activations

        def activate(which: int, x: Value) -> Value:
            return functions[which].apply(g, x if self.clip is None else g.Clip(x, -self.clip, self.clip))

        def recurrent(state: Value, start: int, end: int) -> Value:
            rows = (
                part and g.slice(part, 0, start * hidden, end * hidden)
                for part in (self.recurrence, self.recurrence_bias)
            )
            return g.Gemm(state, *rows, transB=1)

        if self.op == "RNN":
            return [activate(0, projected + recurrent(h, 0, 1))]
        if c is None:
            gates, candidate = g.split(projected, 1, [2 * hidden, hidden])
            update, reset = g.split(activate(0, gates + recurrent(h, 0, 2)), 1, [hidden] * 2)
            candidate += reset * recurrent(h, 2, 3) if self.linear_before_reset else recurrent(reset * h, 2, 3)
            return [(1 - update) * activate(1, candidate) + update * h]
        i, o, f, candidate = g.split(projected + recurrent(h, 0, 4), 1, [hidden] * 4)
        if self.peepholes:
            peep_i, peep_o, peep_f = g.split(self.peepholes, 0, [hidden] * 3)
            i, f = i + peep_i * c, f + peep_f * c
        i = activate(0, i)
        c = (1 - i if self.coupled else activate(0, f)) * c + i * activate(1, candidate)
        if self.cell_clip is not None:
            c = g.Clip(c, -self.cell_clip, self.cell_clip)
        return [activate(0, o + peep_o * c if self.peepholes else o) * functions[2].apply(g, c), c]


def run_steps(
    g: OnnxBuilder, cell: Cell, x: Value, states: Sequence[Value | None], lengths: Value | None = None
) -> list[Value]:
    """A forward pass over [S, B, C] from states [1, B, H]. Returns the outputs [S, B, H], then the last states."""
    projected = g.MatMul(x, g.Transpose(cell.weights))
    sequences = [projected if cell.bias is None else projected + cell.bias]
    if lengths is not None:
        sequences.append(g.Less(g.along(g.arange(g.dim(x, 0)), 0, 3), g.along(g.cast(lengths, INT), 1, 3)))
    shape = [g.dim(x, 1), cell.recurrence.size(1)]
    initial = [g.Expand(g.squeeze(state, [0]), shape) if state else g.full(shape, 0, x.dtype) for state in states]

    def step(*values: Value) -> list[Value]:
        before, (item, *running) = values[: len(states)], values[len(states) :]
        after = cell.step(g, item, *before)
        if not running:
            return [*after, after[0]]
        return [
            *(g.Where(running[0], new, old) for new, old in zip(after, before, strict=True)),
            g.Where(running[0], after[0], 0),
        ]

    *last, y = flow.scan(g, initial, sequences, step)
    return [y, *(g.Unsqueeze(state, [0]) for state in last)]


def is_full_length(lengths: Value | None, steps: object) -> bool:
    """Exporters often give every sequence its full length."""
    return lengths is None or (
        lengths.const is not None and isinstance(steps, int) and bool((lengths.const == steps).all())
    )


def _register(op: str) -> None:
    @decompose(op)
    def recurrent(
        g: OnnxBuilder,
        x: Value,
        weights: Value,
        recurrence: Value,
        bias: Value | None = None,
        lengths: Value | None = None,
        h: Value | None = None,
        c: Value | None = None,
        peepholes: Value | None = None,
        *,
        activation_alpha: list[float] | None = None,
        activation_beta: list[float] | None = None,
        activations: list[str] | None = None,
        clip: float | None = None,
        direction: Direction,
        hidden_size: int | None = None,
        input_forget: int = 0,
        layout: Literal[0, 1],
        linear_before_reset: int = 0,
    ) -> list[Value]:
        if hidden_size not in (None, recurrence.size(2)):
            raise Invalid(f"hidden_size={hidden_size} contradicts its weights {list(recurrence.shape)}")
        states = [h, c] if op == "LSTM" else [h]
        if layout:
            x, states = g.move_axis(x, 0, 1), [state and g.move_axis(state, 0, 1) for state in states]
        lengths = None if is_full_length(lengths, x.shape[0]) else lengths
        backwards = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
        functions = read_activations(op, len(backwards), activations, activation_alpha, activation_beta)

        def flip(sequence: Value) -> Value:
            return g.flip(sequence, 0) if lengths is None else g.ReverseSequence(sequence, g.cast(lengths, INT))

        results = []
        for i, is_backwards in enumerate(backwards):
            biases = (None, None) if bias is None else g.split(g.Gather(bias, i), 0, [weights.size(1)] * 2)
            cell = Cell(
                *(op, g.Gather(weights, i), g.Gather(recurrence, i), biases[0], functions[i], clip, biases[1]),
                peepholes=peepholes and g.Gather(peepholes, i),
                coupled=bool(input_forget),
                linear_before_reset=bool(linear_before_reset),
            )
            sequence, initial = flip(x) if is_backwards else x, [s and g.slice(s, 0, i, i + 1) for s in states]
            if layout or direction != "forward":
                y, *last = cell.emit(g, sequence, initial, lengths)
                y = g.squeeze(y, [1])
            else:
                y, *last = run_steps(g, cell, sequence, initial, lengths)
            results.append([g.Unsqueeze(flip(y) if is_backwards else y, [1]), *last])
        ys, *lasts = zip(*results, strict=True)
        y, last = g.Concat(*ys, axis=1), [g.Concat(*parts, axis=0) for parts in lasts]
        return [g.move_axis(y, 2, 0), *(g.move_axis(state, 1, 0) for state in last)] if layout else [y, *last]


for _op in _DEFAULT_ACTIVATIONS:
    _register(_op)
