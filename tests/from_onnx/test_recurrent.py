from itertools import product

import numpy as np
from support.onnx_cases import W, X, case, given, table

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
NATIVE = {"RNN": "simpleRecurrent", "GRU": "gru", "LSTM": "uniDirectionalLSTM"}


def recurrent(op, x=None, states=True, lengths=None, peepholes=False, weights=W, **attributes):
    count, rows = 2 if attributes.get("direction") == "bidirectional" else 1, GATES[op] * 4
    batch = 1 if attributes.get("layer") == "gru" else "N"  # that layer is safe for one row alone
    x = x or (X(batch, "S", 3) if attributes.get("layout") else X("S", batch, 3))
    state_shape = (x.shape[0], count, 4) if attributes.get("layout") else (count, x.shape[1], 4)
    initial = [X(*state_shape, low=-1, high=1) if states else None] * (2 if op == "LSTM" else 1)
    inputs = [x, weights(count, rows, 3), W(count, rows, 4) / 2, W(count, 2 * rows), lengths, *initial]
    return case(op, *inputs, *[W(count, 12)] * peepholes, outputs=1 + len(initial), hidden_size=4, **attributes)


test_native = table(
    *(recurrent(op, states=states, layer=NATIVE[op]) for op, states in product(GATES, (True, False))),
    *(recurrent(op, direction="reverse", layer=NATIVE[op]) for op in GATES),
    *(recurrent(op, direction="bidirectional", layer=NATIVE[op]) for op in ("RNN", "GRU")),
    *(
        recurrent("LSTM", direction="bidirectional", states=s, peepholes=True, layer="biDirectionalLSTM")
        for s in (True, False)
    ),
    *(recurrent(op, layout=1, judge="reference", layer=NATIVE[op]) for op in GATES),
    recurrent("LSTM", input_forget=1, layer="uniDirectionalLSTM"),
    recurrent(
        "LSTM",
        activations=["HardSigmoid", "Tanh", "Tanh"],
        activation_alpha=[0.2],
        activation_beta=[0.5],
        layer="uniDirectionalLSTM",
    ),
    recurrent("LSTM", X(5, 2, 3), lengths=np.array([5, 5], np.int32), layer="uniDirectionalLSTM"),
)

test_step_by_step = table(
    recurrent("GRU"),
    *(recurrent("GRU", linear_before_reset=1, direction=d) for d in ("forward", "reverse", "bidirectional")),
    *(recurrent(op, X(5, 3, 3), lengths=given([5, 2, 3], np.int32), direction="bidirectional") for op in GATES),
    *(recurrent(op, clip=0.5) for op in GATES),
    *(recurrent(op, weights=X) for op in GATES),
    recurrent("RNN", X(5, "N", 3, low=-90, high=90), activations=["Relu"]),
    recurrent(
        "GRU", activations=["HardSigmoid", "ScaledTanh"], activation_alpha=[0.3, 0.9], activation_beta=[0.4, 1.2]
    ),
    recurrent("LSTM", peepholes=True, activations=["Sigmoid", "Softsign", "LeakyRelu"], activation_alpha=[0.1]),
)

# The cell state grows by about 1 a step, past the 50 at which Core ML clips it by default.
test_cell_state_is_not_clipped = table(
    case(
        "LSTM",
        X(70, 1, 1, low=20, high=21),
        np.ones((1, 4, 1), "f"),
        np.zeros((1, 4, 1), "f"),
        outputs=3,
        hidden_size=1,
    ),
)
