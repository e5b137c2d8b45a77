"""How far a target may be from its source. docs/verification.md has the table."""

import math
import numbers
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

from convert.hub.compression.plan import Scheme
from convert.hub.model import FEWEST_COMPRESSED
from convert.hub.outline import Outline
from convert.verification.results import Comparison
from registry import ConversionError

NEGLIGIBLE = 1e-6  # runtimes compute a saturated sigmoid or tanh little closer than this
_LEAST_SNR = 20  # dB; no sensitivity makes a result with more noise than this the source's
_HALF_SNR = 45
_CLEAN_HALF_SNR = 57
_HALF_BITS, _SINGLE_BITS = 11, 21  # of the significand; float32 has 24, and a long sum loses some
_NARROW, _WIDE = range(1, 9), (16, 32, 64)  # bits of a weight
_QUANTIZERS = ("Quantize", "DynamicQuantize", "QLinear", "quantize")
_ROUNDERS = (*_QUANTIZERS, "Round", "round", "rint", "floor")


@dataclass(frozen=True)
class Tolerance:
    """Each number must be within `atol + rtol * |itself| + of_channel * (the usual size in its channel)`."""

    basis: str
    atol: float = 0.0
    rtol: float = 0.0
    of_channel: float = 0.0
    min_snr: float | None = None  # with `of_channel`, each value weighs in it by its own scale
    stray_share: float = 0.0  # of integers and labels
    weight_bits: int | None = None
    is_palette: bool = False
    bits: int = _HALF_BITS  # that each result keeps

    @property
    def is_users(self) -> bool:
        return self.basis == "as given"

    @property
    def is_float32(self) -> bool:
        return self.bits == _SINGLE_BITS

    @property
    def at_first_sight(self) -> "Tolerance":
        """What passes without a measurement of the source's sensitivity."""
        return FLOAT16 if self.weight_bits else replace(self, stray_share=0)

    @property
    def has_room_for_faults(self) -> bool:
        """Whether what passes at first sight may still be far more than rounding explains."""
        return self.at_first_sight == FLOAT16

    @property
    def least_snr(self) -> float:
        return self.min_snr if self.weight_bits and self.min_snr else _LEAST_SNR

    def could_hide_a_fault(self, outputs: Sequence[Comparison]) -> bool:
        """Whether the tensors inside are worth a look, though these outputs pass. Under 4 bits any may be noise."""
        if self.weight_bits:
            return self.weight_bits >= 4
        return self == FLOAT16 and any(y.snr_db is not None and y.snr_db < _CLEAN_HALF_SNR for y in outputs)

    def __str__(self) -> str:
        terms = {"{:g}": self.atol, "{:g} of the value": self.rtol, "{:g} of its channel's usual size": self.of_channel}
        rules = []
        if not math.isinf(self.atol):
            rules.append(f"errors up to {' + '.join(text.format(x) for text, x in terms.items() if x) or 0}")
        if self.min_snr is not None:
            rules.append(f"an SNR of {self.min_snr:.3g} dB or more")
        ending = ", as the model's sensitivity calls for" if self.weight_bits else ""
        return f"{self.basis}: {' and '.join(rules)}{ending}"


FLOAT32 = Tolerance("float32", NEGLIGIBLE, rtol=1e-4, of_channel=1e-4, bits=_SINGLE_BITS)
FLOAT16 = Tolerance("float16", NEGLIGIBLE, rtol=0.02, of_channel=0.02, min_snr=_HALF_SNR)
# A few roundings to float16. What lies between this and FLOAT16 must be explained by the source's sensitivity.
CLEAN_FLOAT16 = replace(FLOAT16, rtol=0.003, of_channel=0.003, min_snr=_CLEAN_HALF_SNR)
UNQUANTIZED = Tolerance("8-bit activations", atol=math.inf, min_snr=25, stray_share=0.05, bits=7)


def _compressed(bits: int) -> Tolerance:
    least = max(3, 3.5 * bits - 8)
    return Tolerance(f"{bits}-bit weights", atol=math.inf, min_snr=least, stray_share=0.4 / bits, weight_bits=bits)


def _narrowest(outline: Outline) -> int:
    """A small table of bytes does not make a model a compressed one."""
    fewest = min(FEWEST_COMPRESSED, sum(entry.count for entry in outline.weights) // 2)
    return min((entry.bits for entry in outline.weights if entry.count >= fewest), default=32)


def _newly_narrow(source: Outline, target: Outline) -> int | None:
    """The bits to which the target compresses weights that the source holds with more."""
    if (bits := _narrowest(target)) <= 8 and bits < _narrowest(source):
        return bits
    # A source that is compressed in part has floats left, such as an embedding.
    floats = _count(source, _WIDE)
    gone = floats - _count(target, _WIDE)
    if gone < max(floats // 2, FEWEST_COMPRESSED):
        return None
    return next((bits for bits in _NARROW if _count(target, [bits]) - _count(source, [bits]) >= gone // 2), None)


def _count(outline: Outline, widths: Container[int]) -> int:
    return sum(entry.count for entry in outline.weights if entry.bits in widths)


def _has(outline: Outline, prefixes: tuple[str, ...]) -> bool:
    return any(name.split("::")[-1].startswith(prefixes) for name in outline.operators)


def suited_to(source: Outline, target: Outline, source_is_exact: bool, quantize: str | None) -> Tolerance:
    """A source `is_exact` if it was run in float32, whichever type it declares.

    `quantize` is the option of the conversion, where that is known. Two outlines do not always show its effect.
    """
    if bits := _newly_narrow(source, target):
        is_palette = any("palette" in entry.type for entry in target.weights) or _has(target, ("constexpr_lut",))
        return replace(_compressed(bits), is_palette=is_palette)
    if _has(source, _QUANTIZERS) and not _has(target, _ROUNDERS):
        return UNQUANTIZED
    if (asked := Scheme.of(quantize)) and _count(target, [asked.bits]):
        return replace(_compressed(asked.bits), is_palette=asked.is_palette)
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
