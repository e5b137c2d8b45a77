"""How far a target may be from its source. docs/verification.md has the table."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace

from convert.hub.outline import Outline
from convert.verification.results import Comparison
from registry import ConversionError

NEGLIGIBLE = 1e-6  # runtimes compute a saturated sigmoid or tanh little closer than this
_FLOAT16_SNR, _MARGIN = 45, 12  # dB; the margin is for one rounding error being unlike another
_QUANTIZERS = ("Quantize", "QLinear", "quantize")


@dataclass(frozen=True)
class Tolerance:
    """Each number must be within `atol + rtol * |itself| + of_peak * (its tensor's largest magnitude)`."""

    basis: str
    atol: float = 0.0
    rtol: float = 0.0
    of_peak: float = 0.0
    min_snr: float | None = None
    stray_share: float = 0.0  # of integers and labels, which flip at a near tie
    weight_bits: int | None = None

    @property
    def is_users(self) -> bool:
        return self.basis == "as given"

    def could_hide_a_fault(self, outputs: Sequence[Comparison]) -> bool:
        """Whether the tensors inside are worth a look, though these outputs pass. Under 4 bits any may be noise."""
        if self.weight_bits:
            return self.weight_bits >= 4
        return self == FLOAT16 and any(y.snr_db is not None and y.snr_db < _FLOAT16_SNR + _MARGIN for y in outputs)

    def __str__(self) -> str:
        terms = [f"{self.atol:g}"] * bool(self.atol) + [f"{self.rtol:g} of the value"] * bool(self.rtol)
        terms += [f"{self.of_peak:.2g} of the largest value"] * bool(self.of_peak)
        rules = [] if math.isinf(self.atol) else [f"errors up to {' + '.join(terms) or 0}"]
        rules += [] if self.min_snr is None else [f"an SNR of {self.min_snr:.3g} dB or more"]
        return f"{self.basis}: {' and '.join(rules)}" + ", as the model's sensitivity calls for" * bool(
            self.weight_bits
        )


FLOAT32 = Tolerance("float32", atol=NEGLIGIBLE, rtol=1e-4, of_peak=1e-4)
FLOAT16 = Tolerance("float16", atol=NEGLIGIBLE, of_peak=0.02, min_snr=_FLOAT16_SNR, stray_share=0.02)
QUANTIZED = Tolerance("8-bit activations", atol=math.inf, min_snr=25, stray_share=0.05)


def _compressed(bits: int) -> Tolerance:
    least = max(3, 3.5 * bits - 8)
    return Tolerance(f"{bits}-bit weights", atol=math.inf, min_snr=least, stray_share=0.4 / bits, weight_bits=bits)


def _below(noise: Comparison) -> float:
    return min(_FLOAT16_SNR, math.inf if noise.snr_db is None else noise.snr_db - _MARGIN)


def widened(noise: Comparison) -> Tolerance:
    """Float16's, for an output that rounding alone moves as far as `noise` says."""
    share = min(max(FLOAT16.of_peak, 4 * (noise.max_rel_error or 0)), 0.5)
    return replace(FLOAT16, of_peak=share, min_snr=max(_below(noise), 20))


def tightened(compressed: Tolerance, noise: Comparison) -> Tolerance:
    """An output that coarse weights hardly move may not be moved much by a fault either."""
    return replace(compressed, min_snr=max(_below(noise), compressed.min_snr or 0))


def _narrowest(outline: Outline) -> int:
    return min((entry.bits for entry in outline.weights), default=32)


def suited_to(source: Outline, target: Outline, source_is_exact: bool) -> Tolerance:
    """A source `is_exact` if it was run in float32, whichever type it declares."""
    quantizes = any(name.split("::")[-1].startswith((*_QUANTIZERS, "DynamicQuantize")) for name in source.operators)
    if (bits := _narrowest(target)) <= 8 and bits < _narrowest(source):
        return _compressed(bits)
    if quantizes:
        return QUANTIZED
    is_halved = target.computes_in_float16 or _narrowest(target) == 16 < _narrowest(source)
    return FLOAT16 if is_halved or (source.computes_in_float16 and not source_is_exact) else FLOAT32


def as_given(rtol: float | None, atol: float | None, min_snr: float | None) -> Tolerance | None:
    """Any of them replaces the whole default."""
    for name, value in (("rtol", rtol), ("atol", atol), ("min_snr", min_snr)):
        if value is not None and not (isinstance(value, numbers.Real) and 0 <= float(value) < math.inf):
            raise ConversionError(f"{name} must be a finite number from 0 up, not {value!r}")
    if rtol is None and atol is None:
        return None if min_snr is None else Tolerance("as given", atol=math.inf, min_snr=min_snr)
    return Tolerance("as given", atol or 0.0, rtol or 0.0, min_snr=min_snr)
