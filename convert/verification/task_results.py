"""What the checks of decoders, detectors and segmenters share: their tolerance, and their verdict."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from convert import progress
from convert.running.engines.base import CannotRun, RunFailed
from convert.running.engines.runner import Runner
from convert.verification import evidence
from convert.verification.checks import Checks
from convert.verification.noise import Finding
from convert.verification.probe import Probe
from convert.verification.results import Comparison, Verification
from convert.verification.tolerance import Tolerance, suited_to
from registry import ConversionError

_RUNS = 2, 6  # of the rounded source; the few explain most differences
# From a probe and its number of runs to a finding for each output.
Explain = Callable[[Probe, int], Sequence[Finding]]


def leeway(tolerance: Tolerance, peak: float) -> float:
    """How far one number may be off, in a tensor whose largest magnitude is `peak`."""
    if math.isfinite(tolerance.atol):
        return tolerance.atol + max(tolerance.rtol, tolerance.of_channel) * peak
    return 0.0 if tolerance.min_snr is None else peak * 10 ** (-tolerance.min_snr / 20)


class Verdict:
    """`notes` gathers what the user should know, and `doubts` why an agreement would prove too little."""

    def __init__(self, source: Runner, target: Runner, checks: Checks) -> None:
        self._source, self._target, self._checks = source, target, checks
        is_exact = source.is_read_back and checks.expect is None
        usual = suited_to(source.file.outline, target.file.outline, is_exact, source.file.options.quantize)
        self.tolerance = checks.read_tolerance() or usual
        self.notes: list[str] = []
        self.doubts: list[str] = []

    def judge(self, outputs: list[Comparison], explain: Explain) -> list[Comparison]:
        """`outputs` are judged at first sight. `explain` holds each against what rounding alone does to the source."""
        if self.tolerance.is_users or all(y.passed for y in outputs):
            return outputs
        progress.announce(f"measuring the effect of {self.tolerance.basis} on the source")
        self._source.rest()
        self._target.rest()
        probe = Probe(self._source.file, self.tolerance)
        try:
            for runs in _RUNS:
                findings = explain(probe, runs)
                if all(y.passed or found is Finding.EXPLAINED for y, found in zip(outputs, findings, strict=True)):
                    break
        except (CannotRun, RunFailed) as error:
            self.notes.append(f"the effect of rounding on the source could not be measured: {error}")
            return outputs
        finally:
            probe.close()
        return [y if y.passed else self._explained(y, finding) for y, finding in zip(outputs, findings, strict=True)]

    def _explained(self, output: Comparison, finding: Finding) -> Comparison:
        name, basis = repr(output.name), self.tolerance.basis
        cause = f"the source itself moves about as far when it is rounded to {basis}"
        if finding is Finding.BEYOND:
            return output
        if finding is Finding.LOST and not self.tolerance.is_float32:
            self.notes.append(f"{basis} is too coarse for {name}: {cause}")
            return output
        if finding is Finding.EXPLAINED:
            self.notes.append(f"the tolerance is wider for {name}: {cause}")
        elif finding is Finding.SUSPECT:
            self.doubts.append(f"{name}: the difference is small, but more than rounding explains")
        else:
            self.doubts.append(f"{name}: a fault could not be told from rounding, as {cause}")
        return replace(output, passed=True, problem=None)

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
