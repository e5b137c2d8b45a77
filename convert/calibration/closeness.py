"""When a result in float16 counts as restored."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from convert.verification.comparing import compare, magnitudes
from convert.verification.tolerance import FLOAT16, UNQUANTIZED, Tolerance
from registry import Array

_MARGIN = 3  # dB


def scale_of(results: Sequence[Array]) -> float:
    """Returns the largest finite magnitude of one output, over all samples."""
    return max((float(magnitudes(y).max(initial=0)) for y in results if y.dtype.kind == "f"), default=0)


def tolerance_for(is_quantized: bool) -> Tolerance:
    """Returns verification's. With quantized activations, any rounding at all flips some levels."""
    return UNQUANTIZED if is_quantized else replace(FLOAT16, stray_share=0.02)


def with_margin(tolerance: Tolerance) -> Tolerance:
    """A search stops at the very edge of its tolerance, and inputs that are not among the samples need room."""
    share = 10 ** (-_MARGIN / 20)
    return replace(
        tolerance,
        rtol=tolerance.rtol * share,
        of_channel=tolerance.of_channel * share,
        min_snr=(tolerance.min_snr or 0) + _MARGIN,
        stray_share=tolerance.stray_share * share,
    )


def is_restored(tolerance: Tolerance, expected: Array, got: Array, scale: float) -> bool:
    """An output that is faint in every sample is scaled up, or its underflow would pass for a negligible error."""
    if 0 < scale < 1:
        expected, got = expected / np.float64(scale), got / np.float64(scale)
    return compare("", [(expected, got)], tolerance).passed
