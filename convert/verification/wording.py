"""A verification in words, for the terminal and the report alike."""

import math
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from convert.text import counted, show_shape

if TYPE_CHECKING:  # the command imports this file before it can print its help
    from convert.verification.results import Comparison, Verification

MEASURES = ("max error", "relative", "SNR", "top-1")
VERDICTS = {
    "passed": "passed: the target gives the source's numbers",
    "different": "different: the target does not give the source's numbers",
    "unverified": "unverified: the target may or may not give the source's numbers",
}
_ENGINES = {"read-back": "read-back (our own reader, then onnxruntime)"}
_MOST_NAMES = 4


def facts(verification: "Verification") -> list[tuple[str, str]]:
    found = [
        ("source", _ENGINES.get(verification.source_engine, verification.source_engine)),
        ("target", _ENGINES.get(verification.target_engine, verification.target_engine)),
    ]
    if verification.functions:
        found.append(("functions", ", ".join(f"{name} ({status})" for name, status in verification.functions.items())))
    if samples := verification.input_shapes:
        sizes = [
            _first_few([f"{name} {show_shape(shape)}" for name, shape in shapes], ", ")
            for shapes in dict.fromkeys(tuple(sample.items()) for sample in samples)
        ]
        found.append(("inputs", f"{counted(len(samples), 'sample')}: {_first_few(sizes, '; ')}"))
        found.append(("tolerance", verification.tolerance))
    return found


def _first_few(texts: Sequence[str], separator: str) -> str:
    rest = f" and {len(texts) - _MOST_NAMES:,} more" if len(texts) > _MOST_NAMES else ""
    return separator.join(texts[:_MOST_NAMES]) + rest


def measures(result: "Comparison") -> list[str]:
    return [
        *("-" if error is None else f"{error:.2g}" for error in (result.max_abs_error, result.max_rel_error)),
        _decibels(result.snr_db),
        "-" if result.top1_agreement is None else f"{result.top1_agreement:.0%}",
    ]


def _decibels(snr: float | None) -> str:
    if snr is None or snr == -math.inf:
        return "-"
    return "exact" if snr == math.inf else f"{snr:.1f} dB"


def findings(verification: "Verification") -> list[str]:
    lines = []
    if agreement := verification.agreement:
        lines.append(
            f"agreement: {agreement.within:,} of {agreement.samples:,} samples have every value within tolerance"
        )
        lines += [f"  worst: {x.name}, where {x.output!r} is off by {_share(x.error)}" for x in agreement.worst]
    if found := verification.divergence:
        tensor = found.tensor
        detail = tensor.problem or f"its relative error is {tensor.max_rel_error:.2g}"
        lines.append(f"first divergence: node {found.node!r} ({found.operator}), in {tensor.name!r}: {detail}")
        if found.merged:
            names = _first_few([repr(name) for name in reversed(found.merged)], ", ")
            lines.append(f"  or just before it, where the target shows no tensor: {names}")
    if nan := verification.first_nan:
        lines.append(f"first NaN: node {nan.node!r} ({nan.operator}), in the {nan.side}")
    if overflow := verification.overflow:
        lines.append(
            f"float16 overflow: {overflow.tensor!r}, at node {overflow.node!r}, reaches {overflow.largest:.3g}, "
            f"and float16 ends at 65504"
        )
    if mending := verification.mending:
        flags = " ".join(f"--keep-float32 {shlex.quote(name)}" for name in mending.keep_float32)
        lines.append(f"tried, and it passes: convert with {flags or f'--precision {mending.precision}'}")
    return lines


def _share(error: float) -> str:
    return f"{error * 100:.2g}%" if error < 1 else "its whole size or more"
