"""Recurrent layers: first as forward passes in the plain layout, and failing that one step at a time."""

from typing import Literal

from registry import Invalid, decompose
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import INT, Value
from translators.recipes.recurrent import (
    DEFAULT_ACTIVATIONS,
    Cell,
    Direction,
    is_full_length,
    read_activations,
    run_steps,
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
            x = g.move_axis(x, 0, 1)
            states = [state and g.move_axis(state, 0, 1) for state in states]
        lengths = None if is_full_length(lengths, x.shape[0]) else lengths
        backwards = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
        functions = read_activations(op, len(backwards), activations, activation_alpha, activation_beta)

        def flip(sequence: Value) -> Value:
            return g.flip(sequence, 0) if lengths is None else g.ReverseSequence(sequence, g.cast(lengths, INT))

        results = []
        for i, is_backwards in enumerate(backwards):
            biases = (None, None) if bias is None else g.split(g.Gather(bias, i), 0, [weights.size(1)] * 2)
            cell = Cell(
                op,
                weights=g.Gather(weights, i),
                recurrence=g.Gather(recurrence, i),
                bias=biases[0],
                activations=functions[i],
                clip=clip,
                recurrence_bias=biases[1],
                peepholes=peepholes and g.Gather(peepholes, i),
                coupled=bool(input_forget),
                linear_before_reset=bool(linear_before_reset),
            )
            sequence = flip(x) if is_backwards else x
            initial = [state and g.slice(state, 0, i, i + 1) for state in states]
            if layout or direction != "forward":
                y, *last = cell.emit(g, sequence, initial, lengths)
                y = g.squeeze(y, [1])
            else:
                y, *last = run_steps(g, cell, sequence, initial, lengths)
            results.append([g.Unsqueeze(flip(y) if is_backwards else y, [1]), *last])
        ys, *lasts = zip(*results, strict=True)
        y = g.Concat(*ys, axis=1)
        last = [g.Concat(*parts, axis=0) for parts in lasts]
        if layout:
            y = g.move_axis(y, 2, 0)
            last = [g.move_axis(state, 1, 0) for state in last]
        return [y, *last]


for _op in DEFAULT_ACTIVATIONS:
    _register(_op)
