"""The fast float16 casts give NumPy's bits."""

import numpy as np
import pytest

from translators.ir.float16 import cast

HALF, FLOAT = np.dtype(np.float16), np.dtype(np.float32)
EVERY_HALF = np.arange(1 << 16, dtype=np.uint16).view(HALF)


def test_widening():
    halves = EVERY_HALF.reshape(256, 256).T
    np.testing.assert_array_equal(cast(halves, FLOAT).view(np.uint32), halves.astype(FLOAT).view(np.uint32))


@pytest.mark.parametrize("limit", [32768, 65520, np.inf])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_narrowing_at_and_beside_every_tie(limit):
    floats = (np.arange(1 << 20, dtype=np.uint32)[:, None] << 12) + np.array([-1, 0, 1]).astype(np.uint32)
    floats = floats.view(FLOAT).ravel()
    floats = floats if limit == np.inf else floats[abs(floats) < limit]
    floats = floats[: floats.size // 2 * 2].reshape(2, -1).T
    np.testing.assert_array_equal(cast(floats, HALF).view(np.uint16), floats.astype(HALF).view(np.uint16))
