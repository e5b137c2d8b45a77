"""Convolution, pooling and recurrence, against NumPy written from Apple's descriptions."""

import numpy as np
import pytest
from coremltools.converters.mil.mil import Builder as mb
from numpy.lib.stride_tricks import sliding_window_view
from support.mil_cases import case, check, table
from support.onnx_cases import W, X

IMAGE = X("N", 2, "H", "W")


def windows(x, pad, fill=0.0):
    """3 by 2, at strides of 2 and 1."""
    padded = np.pad(x, [(0, 0), (0, 0), pad[:2], pad[2:]], constant_values=fill)
    return sliding_window_view(padded, (3, 2), (2, 3))[:, :, ::2]


def same(x, is_lower=False):
    rows = 2 - (x.shape[2] + 1) % 2
    return [(rows + 1) // 2, rows // 2, 1, 0] if is_lower else [rows // 2, (rows + 1) // 2, 0, 1]


def convolved(x, pad):
    return np.einsum("nchwij,ocij->nohw", windows(x, pad), W(4, 2, 3, 2)) + W(4)[:, None, None]


CONV = {"x": IMAGE, "weight": W(4, 2, 3, 2), "bias": W(4), "strides": [2, 1]}
POOL, PAD = {"x": IMAGE, "kernel_sizes": [3, 2], "strides": [2, 1], "pad_type": "custom"}, [1, 2, 0, 1]

test_windows = table(
    case("conv", lambda x: convolved(x, PAD), pad_type="custom", pad=PAD, **CONV),
    case("conv", lambda x: convolved(x, same(x)), pad_type="same", **CONV),
    case("conv", lambda x: convolved(x, same(x, True)), pad_type="same_lower", **CONV),
    case("max_pool", lambda x: windows(x, PAD, -np.inf).max((4, 5)), pad=PAD, **POOL),
    case("avg_pool", lambda x: windows(x, PAD).mean((4, 5)), pad=PAD, **POOL),
    case(
        "avg_pool",
        lambda x: np.nanmean(windows(x, PAD, np.nan), (4, 5)),
        pad=PAD,
        exclude_padding_from_average=True,
        **POOL,
    ),
    case("l2_pool", lambda x: np.sqrt(np.square(windows(x, PAD)).sum((4, 5))), pad=PAD, **POOL),
    case(
        "upsample_nearest_neighbor",
        lambda x: x.repeat(2, 2).repeat(3, 3),
        x=IMAGE,
        scale_factor_height=2,
        scale_factor_width=3,
    ),
)


@pytest.mark.parametrize("direction", ["forward", "reverse"])
def test_lstm_gate_order(direction):
    w, r, bias, start = W(12, 4), W(12, 3), W(12), W(2, 3)

    def expected(x):
        h, c, steps = start, start, []
        for row in x if direction == "forward" else x[::-1]:
            *gates, cell = np.split(row @ w.T + h @ r.T + bias, 4, axis=1)
            keep_input, keep_old, show = (1 / (1 + np.exp(-gate)) for gate in gates)
            c = keep_old * c + keep_input * np.tanh(cell)
            steps.append(h := show * np.tanh(c))
        return [np.stack(steps), h, c]

    weights = {"weight_ih": w, "weight_hh": r, "bias": bias, "initial_h": start, "initial_c": start}
    check(lambda x: mb.lstm(x=x, direction=direction, output_sequence=True, **weights), {"x": X("S", 2, 4)}, expected)
