"""Forms that MXNet 1.9.1 cannot judge on a CPU: MXNet 2's, cuDNN's, and those that it runs unreliably."""

import math

import numpy as np
import pytest
from support.real_mxnet_cases import assert_agrees, symbol_of

from convert import convert_mxnet

RNG = np.random.default_rng(0)
X, Y = RNG.uniform(-3, 3, (2, 4, 3)).astype(np.float32)
WHOLE, SMALL = RNG.integers(-20, 20, (4, 3)), RNG.integers(1, 4, (4, 3))
STACKS = ("hstack", "vstack", "dstack", "column_stack")
HOLES = np.where(X > 1, np.nan, X)


def converted(op, attributes, inputs, heads=1):
    feeds = {f"x{position}": x for position, x in enumerate(inputs)}
    symbol = symbol_of(*feeds, (op, "y", list(feeds), attributes), heads=heads, version=20000, numpy_shapes=True)
    shapes, dtypes = ({name: getattr(x, part) for name, x in feeds.items()} for part in ("shape", "dtype"))
    return convert_mxnet(symbol, {}, input_shapes=shapes, input_dtypes=dtypes), feeds


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def digamma(x):
    return np.float32([(math.lgamma(v + 1e-6) - math.lgamma(v - 1e-6)) / 2e-6 for v in x.astype(float).flat])


def masked_softmax(x, mask):
    odds = np.exp(x) * mask
    return odds / np.maximum(odds.sum(-1, keepdims=True), 1e-30)


def added_at(x, indices, values):
    np.add.at(x := x.copy(), indices, values)
    return x


def group_norm(x, gamma, beta):
    groups = x.reshape(len(x), 2, -1)
    y = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    return y.reshape(x.shape) * gamma[:, None] + beta[:, None]


ROWS = [
    ("Activation", {"act_type": "mish"}, [X], X * np.tanh(np.log1p(np.exp(X)))),
    ("log_sigmoid", {}, [X], np.log(sigmoid(X))),
    ("LeakyReLU", {"act_type": "gelu_tanh"}, [X], X * (1 + np.tanh((2 / math.pi) ** 0.5 * (X + 0.044715 * X**3))) / 2),
    ("LeakyReLU", {"act_type": "rrelu", "lower_bound": 0.1, "upper_bound": 0.3}, [X], np.maximum(X, 0.2 * X)),
    ("digamma", {}, [X.ravel()], digamma(X)),
    ("masked_softmax", {"temperature": 2}, [X, Y > 1], masked_softmax(X / 2, Y > 1)),
    ("GroupNorm", {"num_groups": 2}, [X[None], Y[:, 0], Y[:, 1]], group_norm(X[None], Y[:, 0], Y[:, 1])),
    (
        "Pooling",
        {"kernel": (3,), "stride": (2,), "pooling_convention": "same"},
        [X[None]],
        np.stack([X.max(1), X[:, 2]], 1)[None],
    ),
    (
        "Convolution",
        {"kernel": (1,), "num_filter": 4, "no_bias": 1, "layout": "NWC"},
        [X[None], Y[:, None]],
        (X @ Y.T)[None],
    ),
    ("_npi_sqrt", {}, [SMALL], np.sqrt(SMALL).astype(np.float32)),
    ("_npi_floor_divide", {}, [WHOLE, -SMALL], WHOLE // -SMALL),
    ("_npi_rfloor_divide_scalar", {"scalar": 5}, [X], 5 // X),
    ("_npi_fmod", {}, [X, Y], np.fmod(X, Y)),
    ("_npi_fmax", {}, [HOLES, Y], np.fmax(HOLES, Y)),
    ("_npi_logaddexp", {}, [X, Y], np.logaddexp(X, Y)),
    ("_npi_logical_xor", {}, [X > 0, Y > 0], (X > 0) ^ (Y > 0)),
    ("_npi_bitwise_left_shift", {}, [WHOLE, SMALL], WHOLE << SMALL),
    ("_npi_bitwise_right_shift_scalar", {"scalar": 2}, [WHOLE], WHOLE >> 2),
    ("_npi_sum", {"axis": [1], "dtype": None, "initial": None, "keepdims": 0}, [X], X.sum(1)),
    ("_npi_kron", {}, [X, Y[0]], np.kron(X, Y[0])),
    ("_npi_cross", {"axisc": 0}, [X, Y[:, :2]], np.cross(X, Y * np.float32([1, 1, 0]), axisc=0)),
    ("_npi_triu", {"k": -1}, [X], np.triu(X, -1)),
    ("_npi_tri", {"N": 2, "M": 3, "k": 1}, [], np.tri(2, 3, 1, np.float32)),
    ("_npi_rollaxis", {"axis": 0, "start": 2}, [X[None]], np.rollaxis(X[None], 0, 2)),
    ("_npi_repeats", {"repeats": [2, 0, 1], "axis": 1}, [X], np.repeat(X, [2, 0, 1], 1)),
    ("_npi_atleast_3d", {"num_args": 1}, [X], np.atleast_3d(X)),
    ("_npi_concatenate", {"axis": None}, [X, Y[0]], np.concatenate([X, Y[0]], None)),
    *((f"_npi_{name}", {}, [X[0], Y[0]], getattr(np, name)([X[0], Y[0]])) for name in STACKS),
    ("_npi_hstack", {}, [X, Y], np.hstack([X, Y])),
    ("_npi_dstack", {}, [X, Y], np.dstack([X, Y])),
    ("Concat", {"dim": None}, [X, Y], np.concatenate([X, Y], None)),
    ("_npx_index_add", {}, [X, SMALL[:, 0], Y], added_at(X, SMALL[:, 0], Y)),
    ("_npi_advanced_indexing", {}, [X, -SMALL], X[-SMALL]),
    ("_npi_advanced_indexing", {}, [X, Y[:, 0] > 0], X[Y[:, 0] > 0]),
    ("_npi_boolean_mask_assign_scalar", {"value": 2, "start_axis": 0}, [X, Y[:, 0] > 0], np.where(Y[:, :1] > 0, 2, X)),
    ("_npx_nonzero", {}, [SMALL - 1], np.argwhere(SMALL - 1)),
    ("_npi_bincount", {"minlength": 6}, [SMALL.ravel()], np.bincount(SMALL.ravel(), minlength=6)),
    ("_npi_delete", {"int_ind": -1, "axis": 1}, [X], np.delete(X, -1, 1)),
    ("_npi_delete", {"step": -2}, [X], np.delete(X, slice(None, None, -2))),
    ("_npi_delete", {"axis": 0}, [X, SMALL[0]], np.delete(X, SMALL[0], 0)),
]


@pytest.mark.parametrize(("op", "attributes", "inputs", "expected"), ROWS, ids=[row[0] for row in ROWS])
def test_operator(op, attributes, inputs, expected):
    assert_agrees(*converted(op, attributes, inputs), [expected])


def test_unique():
    model, feeds = converted("_npi_unique", {"return_index": 1, "return_counts": 1}, [SMALL], heads=3)
    assert_agrees(model, feeds, np.unique(SMALL, return_index=True, return_counts=True))


@pytest.mark.parametrize("bound", [None, 0.2])
def test_a_bidirectional_lstm_with_lengths_and_a_clipped_cell(bound):
    x, (h, c), lengths = RNG.normal(size=(4, 3, 2)), RNG.normal(size=(2, 2, 3, 2)), np.array([4, 1, 2])
    matrices, biases = RNG.normal(size=(2, 2, 8, 2)), RNG.normal(size=(2, 2, 8))
    y, last_h, last_c = np.zeros((4, 3, 2, 2)), h.copy(), c.copy()
    for way, row in np.ndindex(2, 3):
        for time in range(lengths[row])[:: 1 - 2 * way]:
            gates = matrices[way, 0] @ x[time, row] + matrices[way, 1] @ last_h[way, row] + biases[way].sum(0)
            i, f, candidate, o = gates.reshape(4, 2)
            cell = sigmoid(f) * last_c[way, row] + sigmoid(i) * np.tanh(candidate)
            last_c[way, row] = np.clip(cell, -bound, bound) if bound else cell
            y[time, row, way] = last_h[way, row] = sigmoid(o) * np.tanh(last_c[way, row])
    attributes = {"mode": "lstm", "state_size": 2, "num_layers": 1, "bidirectional": 1, "use_sequence_length": 1}
    attributes |= {"lstm_state_clip_min": bound and -bound, "lstm_state_clip_max": bound}
    inputs = [*map(np.float32, (x, np.concatenate([matrices, biases], None), h, c)), lengths]
    expected = [np.float32(result) for result in (y.reshape(4, 3, 4), last_h, last_c)]
    assert_agrees(*converted("RNN", attributes, inputs, heads=3), expected)


def test_a_foreach_whose_body_reads_only_its_second_state():
    body = symbol_of("item", "total", ("_npi_add", "sum", ["item", "total"], {}), ("negative", "minus", ["item"], {}))
    attributes = {
        "num_out_data": 0,
        "in_data_locs": [0],
        "in_state_locs": [1],
        "remain_locs": [],
        "in_state_index": [1],
    }
    symbol = symbol_of("x", "start", ("_npx_foreach", "loop", ["x", "start"], attributes), heads=2, version=20000)
    symbol["nodes"][-1]["subgraphs"] = [body | {"heads": [[3, 0, 0], [2, 0, 0]]}]
    model = convert_mxnet(symbol, {"start": Y[0]}, input_shapes={"x": ("T", 3)})
    assert_agrees(model, {"x": X}, [-X[-1], X.sum(0) + Y[0]])
