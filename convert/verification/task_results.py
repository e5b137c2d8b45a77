"""What the checks of decoders, detectors and segmenters share: their tolerance, and their verdict."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from convert import progress
from convert.running.engines.base import CannotRun, RunFailed
from convert.running.engines.read_back import ReadBack
from convert.running.engines.rounding import in_float16
from convert.running.engines.runner import Runner
from convert.verification import evidence
from convert.verification.checks import Checks
from convert.verification.results import Comparison, Verification
from convert.verification.tolerance import FLOAT16, Tolerance, suited_to, widened
from registry import ConversionError


def leeway(tolerance: Tolerance, peak: float) -> float:
    """How far one number may be off, in a tensor whose largest magnitude is `peak`."""
    if math.isinf(tolerance.atol):
        return peak * 10 ** (-(tolerance.min_snr or 0) / 20)
    return tolerance.atol + (tolerance.rtol + tolerance.of_peak) * peak


class Verdict:
    """`notes` gathers what the user should know, and `doubts` why an agreement would prove too little."""

    def __init__(self, source: Runner, target: Runner, checks: Checks) -> None:
        self._source, self._target, self._checks = source, target, checks
        is_exact = source.is_read_back and checks.expect is None
        self.tolerance = checks.tolerance or suited_to(source.file.outline, target.file.outline, is_exact)
        self.target_engine: str | None = None  # where it is not the runner's
        self.notes: list[str] = []
        self.doubts: list[str] = []

    def judge(
        self,
        compare: Callable[[Tolerance], list[Comparison]],
        rounding_errors: Callable[[ReadBack, ReadBack], Sequence[Comparison]],
    ) -> list[Comparison]:
        """Float16's tolerance widens to each output's rounding error, between the exact source and the rounded one."""
        outputs, file = compare(self.tolerance), self._source.file
        if all(y.passed for y in outputs) or self.tolerance != FLOAT16:
            return outputs
        progress.announce("measuring the effect of float16 on the source")
        try:
            errors = rounding_errors(ReadBack(file), ReadBack(file, in_float16))
        except (CannotRun, RunFailed) as error:
            self.notes.append(f"the effect of float16 on the source could not be measured: {error}")
            return outputs
        for i, (y, noise) in enumerate(zip(outputs, errors, strict=False)):
            if not y.passed and (again := compare(widened(noise))[i]).passed:
                outputs[i] = again
                self.notes.append(
                    f"the tolerance is wider for {y.name!r}: the source itself loses about as much when it is rounded "
                    "to float16, which --precision float32 avoids"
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
        engines = source.engine.name if expect is None else "saved outputs", self.target_engine or target.engine.name
        found = Verification("different", *engines, str(self.tolerance), tuple(shapes), tuple(outputs))
        doubts: list[str] = []
        if all(y.passed for y in outputs):
            doubts = [*self.doubts, *(evidence.doubts(source, target, expect, False) if outputs else ())]
            found = replace(found, status="unverified" if doubts else "passed")
        return replace(found, notes=tuple(dict.fromkeys((*notes, *self.notes, *doubts))))
