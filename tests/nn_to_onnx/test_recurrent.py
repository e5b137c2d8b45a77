"""Recurrent layers as Apple's builder writes them, against the equations of NeuralNetwork.proto."""

import numpy as np
import pytest
from coremltools.models import datatypes
from coremltools.models.neural_network import NeuralNetworkBuilder
from support.running import assert_same, run, to_onnx

INPUT, HIDDEN, BATCH = 3, 4, 2
FUNCTIONS = {
    "SIGMOID": lambda x: 1 / (1 + np.exp(-x)),
    "TANH": np.tanh,
    "SCALED_TANH": np.tanh,  # Apple's tests expect this when alpha and beta are unset, as the builder leaves them
    "RELU": lambda x: np.maximum(x, 0),
    "LINEAR": lambda x: x,
    "SIGMOID_HARD": lambda x: np.clip(0.2 * x + 0.5, 0, 1),
}
STEPS = (1, 5, 60)


def weights(gates, seed=0):
    rng = np.random.default_rng(seed)
    shapes = {"W_x": (HIDDEN, INPUT), "W_h": (HIDDEN, HIDDEN), "b": (HIDDEN,)}
    return {name: list(rng.uniform(-0.5, 0.5, (gates, *shape))) for name, shape in shapes.items()}


def gate(w, index, function, x, h, extra=0):
    return FUNCTIONS[function](np.clip(x @ w["W_x"][index].T + h @ w["W_h"][index].T + w["b"][index] + extra, -50, 50))


def unrolled(step, xs, states):
    outputs = []
    for x in xs:
        states = step(x, *states)
        outputs.append(states[0])
    return np.stack(outputs), [state[None] for state in states]


def check(add_layer, state_count, steps, expected, scale=1):
    """`expected` takes the input [S, B, C] and the states [B, H]."""
    states = [f"state{i}" for i in range(state_count)]
    results = ["y", *(f"{name}_out" for name in states)]
    features = [("x", datatypes.Array(INPUT)), *((name, datatypes.Array(HIDDEN)) for name in states)]
    builder = NeuralNetworkBuilder(features, [(name, None) for name in results])
    add_layer(
        builder, name="layer", hidden_size=HIDDEN, input_size=INPUT, input_names=["x", *states], output_names=results
    )
    rng = np.random.default_rng(1)
    x, initial = scale * rng.uniform(0, 1, (steps, BATCH, INPUT)), rng.uniform(-1, 1, (state_count, BATCH, HIDDEN))
    feeds = {"x": x[..., None, None], **dict(zip(states, initial, strict=True))}
    for length in (steps, "S"):
        model = to_onnx(builder.spec, input_shapes={"x": (length, "B", INPUT, 1, 1)})
        assert_same(run(model, feeds), [y[..., None, None] for y in expected(x, initial)], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("reverse", [False, True])
def test_simple_recurrent(function, reverse):
    w = weights(1)

    def expected(x, states):
        y, last = unrolled(lambda x, h: [gate(w, 0, function, x, h)], x[::-1] if reverse else x, states)
        return [y, *last]

    def add(builder, **sizes):
        builder.add_simple_rnn(
            **{k: v[0] for k, v in w.items()}, activation=function, output_all=True, reverse_input=reverse, **sizes
        )

    check(add, 1, 5, expected, scale=200 if function in ("RELU", "LINEAR") else 1)


@pytest.mark.parametrize(
    ("inner", "outer"), [("SIGMOID", "TANH"), ("SIGMOID_HARD", "LINEAR"), ("SIGMOID_HARD", "RELU")]
)
@pytest.mark.parametrize("every_step", [False, True])
def test_gru(inner, outer, every_step):
    w = weights(3)

    def step(x, h):
        z, r = gate(w, 0, inner, x, h), gate(w, 1, inner, x, h)
        return [(1 - z) * gate(w, 2, outer, x, h * r) + z * h]

    def expected(x, states):
        y, last = unrolled(step, x, states)
        return [y if every_step else y[-1:], *last]

    check(
        lambda b, **sizes: b.add_gru(**w, activation=outer, inner_activation=inner, output_all=every_step, **sizes),
        1,
        5,
        expected,
        scale=150,
    )


def lstm_step(
    w,
    peep=None,
    forget_bias=False,
    coupled_input_forget_gate=False,
    cell_clip_threshold=50,
    inner_activation="SIGMOID",
    output_activation="TANH",
):
    p = np.zeros((3, HIDDEN)) if peep is None else peep

    def step(x, h, c):
        i = gate(w, 0, inner_activation, x, h, p[0] * c)
        f = 1 - i if coupled_input_forget_gate else gate(w, 1, inner_activation, x, h, p[1] * c + forget_bias)
        c = np.clip(c * f + i * gate(w, 3, "TANH", x, h), -cell_clip_threshold, cell_clip_threshold)
        return [FUNCTIONS[output_activation](c) * gate(w, 2, inner_activation, x, h, p[2] * c), c]

    return step


@pytest.mark.parametrize(
    "options",
    [
        {"cell_clip_threshold": 50},
        {"cell_clip_threshold": 0.3},
        {"cell_clip_threshold": 3.5e38, "forget_bias": True, "inner_activation": "SIGMOID_HARD"},
        {"cell_clip_threshold": 3.5e38, "coupled_input_forget_gate": True, "output_activation": "SCALED_TANH"},
        {"cell_clip_threshold": 3.5e38, "peep": weights(3)["b"], "output_activation": "LINEAR"},
        {"cell_clip_threshold": 50, "peep": weights(3)["b"], "coupled_input_forget_gate": True},
    ],
)
@pytest.mark.parametrize("steps", STEPS)
def test_lstm(options, steps):
    w = weights(4)
    w["b"] = [bias + 6 for bias in w["b"]] if options == {"cell_clip_threshold": 50} else w["b"]  # the state reaches 50

    def expected(x, states):
        y, last = unrolled(lstm_step(w, **options), x, states)
        return [y, *last]

    check(lambda builder, **sizes: builder.add_unilstm(**w, output_all=True, **options, **sizes), 2, steps, expected)


@pytest.mark.parametrize("every_step", [False, True])
def test_bidirectional_lstm(every_step):
    forward, backward = weights(4), weights(4, seed=2)

    def expected(x, states):
        y, last = unrolled(lstm_step(forward), x, states[:2])
        y_back, last_back = unrolled(lstm_step(backward), x[::-1], states[2:])
        return [np.concatenate((y, y_back[::-1]) if every_step else (y[-1:], y_back[-1:]), 2), *last, *last_back]

    both = forward | {f"{name}_back": value for name, value in backward.items()}
    check(lambda builder, **sizes: builder.add_bidirlstm(**both, output_all=every_step, **sizes), 4, 5, expected)
