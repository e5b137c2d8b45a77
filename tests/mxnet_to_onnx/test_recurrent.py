from support.real_mxnet_cases import Data, Row, table, whole


def fused(mode, layers, ways, width=None):
    rows, out = {"lstm": 4, "gru": 3}.get(mode, 1) * 4, width or 4
    count = sum(ways * (rows * ((ways * out if layer else 3) + out + 2) + 4 * (width or 0)) for layer in range(layers))
    cell = {"c": f"{layers * ways},N,4"} if mode == "lstm" else {}
    return Row(
        f"list(S.RNN(x, p, h, {'c, ' * len(cell)}mode={mode!r}, state_size=4, num_layers={layers}, "
        f"bidirectional={ways == 2}, projection_size={width}, state_outputs=True))",
        **{"x": "T,N,3", "p": (count,), "h": f"{layers * ways},N,{out}", **cell},
    )


test_fused = table(
    *(fused(mode, *form) for mode in ("lstm", "gru", "rnn_relu", "rnn_tanh") for form in ((1, 1), (2, 2))),
    fused("lstm", 2, 1, width=2),
    fused("lstm", 1, 2, width=2),
    Row("S.RNN(x, p, S.zeros((1, 0, 2)), mode='gru', state_size=2, num_layers=1)", x="T,N,3", p="42"),
    Row(
        "S.tanh(S.FullyConnected(S.zeros((0, 3)), w, b, num_hidden=3) + x) * S.split(S.ones((0, 6)), 2)[0]",
        **{"x": "N,3", "w": (3, 3), "b": (3,)},
    ),
)

test_sequences = table(
    Row("[f(x, n, True) for f in (S.SequenceMask, S.SequenceLast, S.SequenceReverse)]", x="T,N,2", n=whole("N", 1, 5)),
    Row("[f(x) for f in (S.SequenceMask, S.SequenceLast, S.SequenceReverse)]", x="T,N"),
    Row("[S.SequenceMask(x, n, True, -3, axis=1), S.SequenceLast(x, n, True, axis=1)]", x="N,T", n=whole("N", 1, 5)),
)


test_control = table(
    Row(
        "S.contrib.foreach(lambda a, s: ([a * s[0], a], [S.dot(a + s[0], w)]), x, [h])",
        x="T,N,3",
        h="N,3",
        w=(3, 3),
    ),
    Row("S.contrib.foreach(lambda a, s: ([a[0] + a[1]], []), [x, y], [])", x="T,2", y="T,2"),
    Row("S.contrib.foreach(lambda a, s: ([a * 2], []), x, [])[0]", x="T"),
    Row("[S.SequenceLast(x), S.SequenceMask(y, n, True)]", x="T,1", y="T,N", n=Data("N", 0, 4)),
    Row("S.contrib.foreach(lambda a, s: ([s[0]], [s[0] + a]), x, [h])", x="40,N", h="N"),
    *(
        Row(
            "S.contrib.cond(S.sum(x) > 0, lambda: [x * y, y], lambda: [x - 1, x])", x=Data("N,2", low, low + 1), y="N,2"
        )
        for low in (-2, 1)
    ),
    Row(
        "S.contrib.while_loop(lambda i, a: i < n, lambda i, a: ([a * w], [i + 1, a + w]), [i, x], max_iterations=3)",
        **{"i": whole("1", 0, 1), "n": whole("1", 5, 6), "x": "3", "w": (3,)},
    ),
    Row(
        "S.contrib.while_loop(lambda a: S.sum(a) < 50, lambda a: ([], [a * 2]), [x], max_iterations=99)[1]",
        x=Data("N,2", 1, 2),
    ),
)
