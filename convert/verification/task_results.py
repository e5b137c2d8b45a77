"""What the checks of decoders, detectors and segmenters share: their tolerance, and their verdict."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from convert import progress
from convert.running.engines.base import CannotRun, RunFailed
from convert.running.engines.read_back import ReadBack
from convert.running.engines.rounding import Rounding, in_float16
from convert.running.engines.runner import Runner
from convert.verification import evidence
from convert.verification.checks import Checks
from convert.verification.results import Comparison, Verification
from convert.verification.tolerance import FLOAT16, Tolerance, suited_to, widened
from registry import ConversionError

_MARGIN = 12  # dB, for one rounding error being unlike another
_MOST_SNR = 45  # dB, as of float16


def leeway(tolerance: Tolerance, peak: float) -> float:
    """How far one number may be off, in a tensor whose largest magnitude is `peak`."""
    if math.isinf(tolerance.atol):
        return peak * 10 ** (-(tolerance.min_snr or 0) / 20)
    return tolerance.atol + max(tolerance.rtol, tolerance.of_channel, tolerance.of_peak) * peak


def _tightened(usual: Tolerance, noise: Comparison) -> Tolerance:
    if noise.snr_db is None:
        return usual
    return replace(usual, min_snr=max(usual.least_snr, min(noise.snr_db - _MARGIN, _MOST_SNR)))


class Verdict:
    """`notes` gathers what the user should know, and `doubts` why an agreement would prove too little."""

    def __init__(self, source: Runner, target: Runner, checks: Checks) -> None:
        self._source, self._target, self._checks = source, target, checks
        is_exact = source.is_read_back and checks.expect is None
        self.tolerance = checks.tolerance or suited_to(source.file.outline, target.file.outline, is_exact)
        self.notes: list[str] = []
        self.doubts: list[str] = []

    def judge(
        self,
        compare: Callable[[Tolerance], list[Comparison]],
        rounding_errors: Callable[[ReadBack, ReadBack], Sequence[Comparison]],
    ) -> list[Comparison]:
        """The tolerance follows each output's rounding error, between the exact source and a rounded one.

        Float16's may widen. That of compressed weights tightens: what they hardly move, a fault may not move either.
        """

        def measured(rounding: Rounding, cause: str) -> Sequence[Comparison]:
            progress.announce(f"measuring the effect of {cause} on the source")
            self._source.rest()
            self._target.rest()
            try:
                return rounding_errors(ReadBack(self._source.file), ReadBack(self._source.file, rounding))
            except (CannotRun, RunFailed) as error:
                self.notes.append(f"the effect of {cause} on the source could not be measured: {error}")
                return []

        outputs, usual = compare(self.tolerance), self.tolerance
        if usual == FLOAT16 and not all(y.passed for y in outputs):
            for i, noise in enumerate(measured(in_float16, usual.basis)):
                if not outputs[i].passed and (again := compare(widened(noise))[i]).passed:
                    outputs[i] = again
                    self.notes.append(
                        f"the tolerance is wider for {again.name!r}: the source itself moves about as far when it is "
                        "rounded to float16"
                    )
        return outputs

    def source_failed(self, error: ConversionError) -> Verification:
        if self._checks.data is not None and type(error) is RunFailed:
            raise ConversionError(f"the source fails on the given data: {error}") from error
        self.doubts.append(f"the source could not be run: {error}")
        return self.result([], [])

    def target_failed(self, error: ConversionError, name: str) -> Verification:
        if isinstance(error, CannotRun):
            self.doubts.append(f"the target could not be run: {error}")
            return self.result([], [])
        self.notes.append(f"the target fails where the source runs: {error}")
        return self.result([Comparison(name, False, problem="the target does not run")], [])

    def result(self, outputs: Sequence[Comparison], shapes: Sequence[dict[str, tuple[int, ...]]]) -> Verification:
        source, target, expect = self._source, self._target, self._checks.expect
        sides = {"source": source, "target": target}
        notes = [f"the {side} was read back, as {x.fallback_reason}" for side, x in sides.items() if x.fallback_reason]
        notes += [*source.notes, *target.notes]
        engines = source.engine.name if expect is None else "saved outputs", target.engine.name
        found = Verification("different", *engines, str(self.tolerance), tuple(shapes), tuple(outputs))
        doubts: list[str] = []
        if all(y.passed for y in outputs):
            doubts = [*self.doubts, *(evidence.doubts(source, target, expect, False) if outputs else ())]
            found = replace(found, status="unverified" if doubts else "passed")
        return replace(found, notes=tuple(dict.fromkeys((*notes, *self.notes, *doubts))))
