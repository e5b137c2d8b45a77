"""A verification in words, for the terminal and the report alike."""

import math
import shlex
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
    sizes = dict.fromkeys(
        ", ".join(f"{name} {show_shape(shape)}" for name, shape in sample.items())
        for sample in verification.input_shapes
    )
    samples = f"{counted(len(verification.input_shapes), 'sample')}: {'; '.join(sizes)}"
    return [
        ("source", _ENGINES.get(verification.source_engine, verification.source_engine)),
        ("target", _ENGINES.get(verification.target_engine, verification.target_engine)),
        *([("inputs", samples), ("tolerance", verification.tolerance)] if sizes else []),
    ]


def measures(result: "Comparison") -> list[str]:
    snr = result.snr_db
    return [
        *("-" if error is None else f"{error:.2g}" for error in (result.max_abs_error, result.max_rel_error)),
        "-" if snr is None or snr == -math.inf else "exact" if snr == math.inf else f"{snr:.1f} dB",
        "-" if result.top1_agreement is None else f"{result.top1_agreement:.0%}",
    ]


def findings(verification: "Verification") -> list[str]:
    lines = []
    if found := verification.divergence:
        tensor = found.tensor
        detail = tensor.problem or f"its relative error is {tensor.max_rel_error:.2g}"
        lines.append(f"first divergence: node {found.node!r} ({found.operator}), in {tensor.name!r}: {detail}")
        if found.merged:
            names = ", ".join(map(repr, found.merged[-_MOST_NAMES:]))
            more = f" and {len(found.merged) - _MOST_NAMES} more" * (len(found.merged) > _MOST_NAMES)
            lines.append(f"  or just before it, where the target shows no tensor: {names}{more}")
    if overflow := verification.overflow:
        lines.append(
            f"float16 overflow: {overflow.tensor!r}, at node {overflow.node!r}, reaches {overflow.largest:.3g}, "
            f"and float16 ends at 65504"
        )
        flags = " ".join(f"--keep-float32 {shlex.quote(name)}" for name in overflow.keep_float32)
        lines.append(f"  to mend it, convert with {flags or '--precision float32'}")
    return lines
