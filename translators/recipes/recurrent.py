"""A recurrent cell, as one ONNX operator or a step at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from registry import Array, Invalid, Unsupported
from translators.builders.onnx import flow
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import INT, Value

Direction = Literal["forward", "reverse", "bidirectional"]


DEFAULT_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}


# The defaults of each function's alpha and beta, for those that it has.
_PARAMETERS: dict[str, tuple[float, ...]] = {
    **dict.fromkeys(("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"), ()),
    "Affine": (1.0, 0.0),
    "Elu": (1.0,),
    "HardSigmoid": (0.2, 0.5),
    "LeakyRelu": (0.01,),
    "ScaledTanh": (1.0, 1.0),
    "ThresholdedRelu": (1.0,),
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
    count = len(DEFAULT_ACTIVATIONS[op])
    names = names or DEFAULT_ACTIVATIONS[op] * directions
    if len(names) < count * directions:
        raise Invalid(f"it lists {len(names)} activations, where {count * directions} are needed")
    waiting = [list(alphas or ()), list(betas or ())]
    spelled = {name.lower(): name for name in _PARAMETERS}
    functions = []
    for given in names:
        if (name := spelled.get(given.lower())) is None:
            raise Unsupported(f"the activation {given!r} is not supported")
        pairs = zip(waiting, _PARAMETERS[name], strict=False)
        parameters = [values.pop(0) if values else default for values, default in pairs]
        functions.append(Activation(name, *parameters))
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
        """Emits ONNX's own operator, run forwards. Returns that operator's outputs."""
        bias = None
        if self.bias is not None:
            recurrence_bias = self.recurrence_bias or g.full(g.Shape(self.bias), 0, x.dtype)
            bias = g.Concat(self.bias, recurrence_bias, axis=0)
        w, r, b, p = (part and g.Unsqueeze(part, [0]) for part in (self.weights, self.recurrence, bias, self.peepholes))
        attributes: dict[str, Any] = {"hidden_size": self.recurrence.size(1), "clip": self.clip}
        if (names := [f.name for f in self.activations]) != DEFAULT_ACTIVATIONS[self.op]:
            attributes["activations"] = names
            attributes["activation_alpha"] = [f.alpha for f in self.activations if f.alpha is not None] or None
            attributes["activation_beta"] = [f.beta for f in self.activations if f.beta is not None] or None
        if self.coupled:
            attributes["input_forget"] = 1
        if self.linear_before_reset:
            attributes["linear_before_reset"] = 1
        return g.multi(self.op, 1 + len(states), x, w, r, b, lengths, *states, p, **attributes)

    def step(self, g: OnnxBuilder, projected: Value, h: Value, c: Value | None = None) -> list[Value]:
        """The next states, from the input's share of the gates and the states before."""
        if self.op == "RNN":
            return [self._activate(g, 0, projected + self._recurrent(g, h, 0, 1))]
        if c is None:
            return self._gru_step(g, projected, h)
        return self._lstm_step(g, projected, h, c)

    def _activate(self, g: OnnxBuilder, which: int, x: Value) -> Value:
        clipped = x if self.clip is None else g.Clip(x, -self.clip, self.clip)
        return self.activations[which].apply(g, clipped)

    def _recurrent(self, g: OnnxBuilder, state: Value, first_gate: int, end_gate: int) -> Value:
        """The state's share of the gates in that range."""
        hidden = self.recurrence.size(1)
        start, end = first_gate * hidden, end_gate * hidden
        weights = g.slice(self.recurrence, 0, start, end)
        bias = None if self.recurrence_bias is None else g.slice(self.recurrence_bias, 0, start, end)
        return g.Gemm(state, weights, bias, transB=1)

    def _gru_step(self, g: OnnxBuilder, projected: Value, h: Value) -> list[Value]:
        hidden = self.recurrence.size(1)
        gates, candidate = g.split(projected, 1, [2 * hidden, hidden])
        gates = self._activate(g, 0, gates + self._recurrent(g, h, 0, 2))
        update, reset = g.split(gates, 1, [hidden] * 2)
        if self.linear_before_reset:
            candidate += reset * self._recurrent(g, h, 2, 3)
        else:
            candidate += self._recurrent(g, reset * h, 2, 3)
        return [(1 - update) * self._activate(g, 1, candidate) + update * h]

    def _lstm_step(self, g: OnnxBuilder, projected: Value, h: Value, c: Value) -> list[Value]:
        hidden = self.recurrence.size(1)
        i, o, f, candidate = g.split(projected + self._recurrent(g, h, 0, 4), 1, [hidden] * 4)
        if self.peepholes:
            peep_i, peep_o, peep_f = g.split(self.peepholes, 0, [hidden] * 3)
            i += peep_i * c
            f += peep_f * c
        i = self._activate(g, 0, i)
        f = 1 - i if self.coupled else self._activate(g, 0, f)
        c = f * c + i * self._activate(g, 1, candidate)
        if self.cell_clip is not None:
            c = g.Clip(c, -self.cell_clip, self.cell_clip)
        if self.peepholes:
            o += peep_o * c
        return [self._activate(g, 0, o) * self.activations[2].apply(g, c), c]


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
        before = values[: len(states)]
        after = cell.step(g, values[len(states)], *before)
        if lengths is None:
            return [*after, after[0]]
        # A sequence that has ended keeps its states, and gives zeros.
        is_running = values[-1]
        kept = [g.Where(is_running, new, old) for new, old in zip(after, before, strict=True)]
        return [*kept, g.Where(is_running, after[0], 0)]

    *last, y = flow.scan(g, initial, sequences, step)
    return [y, *(g.Unsqueeze(state, [0]) for state in last)]


def is_full_length(lengths: Value | None, steps: object) -> bool:
    """Exporters often give every sequence its full length."""
    if lengths is None:
        return True
    return lengths.const is not None and isinstance(steps, int) and bool((lengths.const == steps).all())


_TANH_IS_ONE = 10.0  # from here on, in float32


def run_cell(g: OnnxBuilder, cell: Cell, x: Value, states: Sequence[Value | None], hidden: int) -> list[Value]:
    """One forward pass over [S, B, C]. Returns every output as [S, B, H], then each last state as [1, B, H]."""
    initial = [state and g.Reshape(state, [1, -1, hidden]) for state in states]
    if cell.cell_clip is None or _cell_clip_can_wait(cell, x, initial[1]):
        y, *last = cell.emit(g, x, initial)
        if cell.cell_clip is not None and x.shape[0] == 1:
            last[1] = g.Clip(last[1], -cell.cell_clip, cell.cell_clip)
        return [g.squeeze(y, [1]), *last]
    return run_steps(g, cell, x, initial)


def _cell_clip_can_wait(cell: Cell, x: Value, initial: Value | None) -> bool:
    """ONNX's LSTM cannot clip the cell state. It serves where the clip is never reached, or can come last."""
    gate, candidate, output = (activation.name for activation in cell.activations)
    limit = cell.cell_clip or 0.0
    steps = x.shape[0]
    if gate not in ("Sigmoid", "HardSigmoid") or candidate not in ("Tanh", "Sigmoid", "HardSigmoid"):
        return False
    if limit >= np.finfo(np.float32).max:
        return True
    if steps == 1 and output == "Tanh" and limit >= _TANH_IS_ONE and not cell.peepholes:
        return True  # the output is the same with or without the clip, so only the last state needs it
    start: Array | None = np.zeros(1) if initial is None else initial.const
    # Each step adds at most 1 to the state.
    return isinstance(steps, int) and start is not None and np.abs(start).max(initial=0) + steps <= limit
