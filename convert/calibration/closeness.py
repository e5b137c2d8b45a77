"""When a result in float16 counts as restored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from convert.verification.comparing import compare, magnitudes
from convert.verification.tolerance import NEGLIGIBLE, Tolerance
from registry import Array

_MARGIN = 3  # dB


@dataclass(frozen=True)
class Closeness:
    """An output needs `snr` as a whole. No value may be off by more than `share` of itself and its channel's size."""

    snr: float
    share: float
    stray_share: float  # of integers and labels

    def with_margin(self) -> "Closeness":
        """A search stops at the very edge, and inputs that are not among the samples need room."""
        factor = 10 ** (-_MARGIN / 20)
        return Closeness(self.snr + _MARGIN, self.share * factor, self.stray_share * factor)

    def holds(self, expected: Array, got: Array, scale: float) -> bool:
        """An output that is faint in every sample is scaled up, or its underflow would pass for a negligible error."""
        if 0 < scale < 1:
            expected, got = expected / np.float64(scale), got / np.float64(scale)
        tolerances = [Tolerance("whole", atol=math.inf, min_snr=self.snr, stray_share=self.stray_share)]
        if math.isfinite(self.share):
            tolerances.append(Tolerance("values", NEGLIGIBLE, self.share, self.share, stray_share=self.stray_share))
        return all(compare("", [(expected, got)], tolerance).passed for tolerance in tolerances)


# Plain rounding moves single values of a deep network by up to 5%, and that is no reason to keep anything.
PLAIN = Closeness(snr=45, share=0.1, stray_share=0.02)
# With quantized activations, any rounding at all flips some levels.
QUANTIZED = Closeness(snr=25, share=math.inf, stray_share=0.05)


def scale_of(results: Sequence[Array]) -> float:
    """Returns the largest finite magnitude of one output, over all samples."""
    return max((float(magnitudes(y).max(initial=0)) for y in results if y.dtype.kind == "f"), default=0)
