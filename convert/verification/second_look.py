"""Whether rounding explains the outputs that are out of tolerance.

Where the source has jumps, it is run again from the target's own values before them. Both models then decide alike,
and each stretch between two jumps is compared by itself. Otherwise its sensitivity is measured from end to end.
"""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

import numpy as np

from convert import progress
from convert.running.engines.base import Arrays, CannotRun, RunFailed
from convert.text import listed
from convert.verification.bench import Bench, Trial
from convert.verification.comparing import compare, decibels, distances, have_one_shape, magnitudes, power
from convert.verification.jumps import Jumps
from convert.verification.links import OutputLink
from convert.verification.noise import Finding, against_noise
from convert.verification.probe import RUNS, Probe
from convert.verification.results import Comparison
from convert.verification.tolerance import CLEAN_FLOAT16
from registry import Array

_LAST_WHOLE_HALF = 2048
_LEAST_LIKENESS = 10  # dB, at which a namesake of another shape is taken for the same tensor


@dataclass(frozen=True)
class Explanation:
    finding: Finding
    cause: str  # in words, for any finding but BEYOND


@dataclass(frozen=True)
class Stages:
    """A trial in which the source reads the target's values before its jumps, and the first of those that is wrong."""

    trial: Trial
    first_wrong: Comparison | None


class SecondLook:
    def __init__(self, bench: Bench) -> None:
        self._bench, self._tolerance = bench, bench.usual_tolerance
        self.stages: Stages | None = None

    def explain(
        self, links: Sequence[OutputLink], trials: Sequence[Trial], failed: Set[OutputLink]
    ) -> dict[OutputLink, Explanation]:
        """`failed` are those of the links that are out of tolerance. Raises if the source cannot be probed."""
        reading = self._bench.source.file.try_reading()
        jumps = Jumps(reading, [link.tensor for link in failed]) if reading else None
        staged, agree_before = dict[OutputLink, Finding](), True
        if jumps and jumps.operators:
            staged, agree_before = self._in_stages(jumps, [link for link in links if link in failed], trials)
        operators = listed(jumps.operators) if jumps else ""
        found = {}
        if agree_before:
            cause = f"values beside a jump or a tie ({operators}) fall on either side"
            cause += ", and the two agree once the source is given the target's values before those"
            found = {link: Explanation(self._named(finding, jumps), cause) for link, finding in staged.items()}
        rest = [link for link in links if link not in found or Finding.UNTOLD <= found[link].finding <= Finding.LOST]
        if not rest:
            return found
        basis = self._tolerance.basis
        cause = f"the source itself moves about as far when it is rounded to {basis}"
        cause += f", at its jumps or ties ({operators})" if operators else ""
        for link, finding in self._with_noise(rest, trials).items():
            if link in staged and not agree_before:
                finding = Finding.SUSPECT if finding is Finding.EXPLAINED else Finding.BEYOND
            finding = self._named(finding, jumps if link in failed else None)
            if link not in found or finding < found[link].finding:
                found[link] = Explanation(finding, cause)
        return found

    def _named(self, finding: Finding, jumps: Jumps | None) -> Finding:
        """A target loses a result by its narrower numbers. Where the source's own do as much, nothing can be told."""
        is_unstable = self._tolerance.is_float32 or (jumps is not None and jumps.has_quantizers)
        return Finding.UNTOLD if finding is Finding.LOST and is_unstable else finding

    def _with_noise(self, links: Sequence[OutputLink], trials: Sequence[Trial]) -> dict[OutputLink, Finding]:
        bench = self._bench
        progress.announce(f"measuring the effect of {self._tolerance.basis} on the source")
        bench.rest()
        probe, findings = Probe(bench.source.file, self._tolerance), dict[OutputLink, Finding]()
        try:
            for runs in RUNS:
                spreads = [bench.shelf.put(probe.spreads(trial.sample.feeds, links, runs)) for trial in trials]
                for link in links:
                    pairs = [bench.pair(link, trial) for trial in trials]
                    moved = [spread.get(link.name, np.zeros(0)) for spread in spreads]
                    findings[link] = against_noise(pairs, moved, self._tolerance)
                if max(findings.values()) is Finding.EXPLAINED:
                    break
        finally:
            probe.close()
        return findings

    def _in_stages(
        self, jumps: Jumps, links: Sequence[OutputLink], trials: Sequence[Trial]
    ) -> tuple[dict[OutputLink, Finding], bool]:
        """The findings on the outputs, if that can be done, and whether the tensors before the jumps agree."""
        bench = self._bench
        if bench.checks.expect is not None or not (bench.source.is_open_to_view and bench.target.is_open_to_view):
            return {}, True
        progress.announce("comparing the stages between jumps")
        try:
            inner, restarted = self._restart(jumps.tensors_before(bench.tensor_names), links, trials)
            if not inner:
                return {}, True
            quick = CLEAN_FLOAT16 if self._tolerance.has_room_for_faults else self._tolerance.at_first_sight
            findings = dict.fromkeys([*inner, *links], Finding.EXPLAINED)
            doubtful = [x for x in findings if not compare("", (bench.pair(x, t) for t in restarted), quick).passed]
            findings |= self._with_noise(doubtful, restarted) if doubtful else {}
        except (CannotRun, RunFailed) as error:
            bench.notes.append(f"the stages between jumps could not be compared: {error}")
            return {}, True
        wrong = next((link for link in inner if findings[link] is Finding.BEYOND), None)
        first_wrong = compare(wrong.tensor, [bench.pair(wrong, restarted[0])], quick) if wrong else None
        self.stages = Stages(restarted[0], first_wrong)
        worst = max(findings[link] for link in inner)
        return {link: max(findings[link], worst) for link in links}, worst is not Finding.BEYOND

    def _restart(
        self, before: Mapping[str, bool], links: Sequence[OutputLink], trials: Sequence[Trial]
    ) -> tuple[list[OutputLink], list[Trial]]:
        """The tensors that the source is given, and the trials in which it is."""
        bench, shelf = self._bench, self._bench.shelf
        names = {name: bench.tensor_names[name] for name in before}
        if not names:
            return [], []
        bench.rest()
        wanted = [*names.values(), *(link.target for link in links if link.target)]
        theirs = [shelf.put(bench.target.look_inside(trial.feeds, wanted)) for trial in trials]
        bench.rest()
        given = []
        for trial, got in zip(trials, theirs, strict=True):
            own = bench.source.look_inside(trial.sample.feeds, list(names))
            given.append(shelf.put(_usable(own, got, names, before)))
        usable = [name for name in names if all(name in values for values in given)]
        if not usable:
            return [], []
        restarted = []
        for trial, values, got in zip(trials, given, theirs, strict=True):
            feeds = {**trial.sample.feeds, **{name: values[name] for name in usable}}
            expected = bench.source.look_inside(feeds, [*usable, *(link.tensor for link in links)])
            if any(link.tensor not in expected for link in links):
                raise RunFailed("the source fails on the target's values")
            results = {**got, **{f"{name} as given": values[name] for name in usable}}
            restarted.append(trial.with_other(shelf.put(feeds), shelf.put(expected), shelf.put(results)))
        return [OutputLink(f"{name} as given", name, f"{name} as given") for name in usable], restarted


def _usable(own: Arrays, theirs: Mapping[str, Array], names: Mapping[str, str], is_whole: Mapping[str, bool]) -> Arrays:
    """The target's values for the source's tensors, where they stand for the same thing."""
    found = {}
    for name, expected in own.items():
        got = theirs.get(names[name])
        if got is None:
            continue
        if got.size != expected.size:  # after a jump, the number of rows may be another
            if got.ndim == expected.ndim and sum(a != b for a, b in zip(got.shape, expected.shape, strict=True)) == 1:
                found[name] = got.astype(expected.dtype)
            continue
        errors = distances(expected, got.reshape(expected.shape))
        is_same = (
            have_one_shape(expected, got) or decibels(power(magnitudes(expected)), power(errors)) > _LEAST_LIKENESS
        )
        # A whole number that float16 cannot hold is not beside an edge: it is lost.
        is_lost = is_whole[name] and bool(((errors >= 1) & (np.abs(expected) > _LAST_WHOLE_HALF)).any())
        if is_same and not is_lost:
            found[name] = got.reshape(expected.shape).astype(expected.dtype)
    return found
