"""Shifts of signed integers, as PyTorch exports them. NumPy's operators give the numbers."""

import numpy as np
import pytest
from support.checkpoints import assert_runs_in_mxnet
from support.onnx_cases import assert_converts, parse
from support.running import run

X = np.array([0, 1, -1, 7, -7, 8, -8, 1000, -1001])
LEFT = 'moved = BitShift<direction="LEFT">(bits, amount) y = Cast<to=7>(moved)'
RIGHT = """moved = BitShift<direction="RIGHT">(bits, amount) filled = BitwiseOr(moved, signs)
    negative = Less(x, zero) a = Cast<to=7>(filled) b = Cast<to=7>(moved) y = Where(negative, a, b)"""


@pytest.mark.parametrize(("body", "expected"), [(LEFT, X << 3), (RIGHT, X >> 3)], ids=["left", "right"])
def test_a_shift_through_unsigned_integers(body, expected):
    model = parse(
        f"g (int64[N] x) => (y) {{ bits = Cast<to=13>(x) {body} }}",
        amount=np.array(3, np.uint64),
        signs=np.array(0b111 << 61, np.uint64),
        zero=0,
    )
    np.testing.assert_array_equal(run(model, {"x": X})[0], expected)
    assert_converts(model, {"x": X})
    assert_runs_in_mxnet(model, {"x": X})
