"""When a result in float16 counts as restored."""

from collections.abc import Sequence

import numpy as np

from registry import Array

# Verification allows 45 dB, 2% and 2%. The margin is for inputs that are not among the samples.
LEAST_SNR, _LARGEST_ERROR, _MOST_STRAYS = 48, 0.014, 0.01
_NEGLIGIBLE = 1e-6  # of an output's largest value in any sample


def scale_of(results: Sequence[Array]) -> float:
    """Returns the largest finite magnitude of one output, over all samples."""
    floats = (y.astype(float) for y in results if y.dtype.kind == "f")
    return max((float(np.abs(y[np.isfinite(y)]).max(initial=0)) for y in floats), default=0)


def is_restored(expected: Array, got: Array, scale: float) -> bool:
    if expected.shape != got.shape:
        return False
    if expected.dtype.kind != "f":
        return bool(np.count_nonzero(expected != got) <= _MOST_STRAYS * expected.size)
    is_finite = np.isfinite(expected)
    if not np.array_equal(expected[~is_finite], got[~is_finite], equal_nan=True):
        return False
    signal = expected[is_finite].astype(float)
    errors = np.abs(got[is_finite] - signal)
    if (largest := errors.max(initial=0)) <= _NEGLIGIBLE * scale:
        return True
    is_quiet = np.linalg.norm(errors) <= np.linalg.norm(signal) * 10 ** (-LEAST_SNR / 20)
    return bool(is_quiet and largest <= _LARGEST_ERROR * np.abs(signal).max())
