"""The verdict on each output."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from convert.running.engines.base import CannotRun, RunFailed
from convert.running.inputs.samples import Sample
from convert.text import listed
from convert.verification.bench import Bench, Trial
from convert.verification.comparing import Fit, Pair, Tally, compare, could_fail, is_discrete
from convert.verification.evidence import random_outputs
from convert.verification.labels import are_near_ties, labels_of
from convert.verification.links import OutputLink
from convert.verification.noise import Finding
from convert.verification.results import Comparison
from convert.verification.second_look import Explanation, SecondLook, Stages
from convert.verification.tolerance import CLEAN_FLOAT16

_MOST_AT_ONCE = 32  # samples that get a second look together
_MOST_NUMBERS_AT_ONCE = 1 << 18  # in their outputs
_FIRST_NUMBERS = 1024  # the first look is brief, as it is often the only one
_DOUBTS = {
    Finding.SUSPECT: "{names}: the difference is small, but more than rounding explains; verify in float32 to be sure",
    Finding.UNTOLD: "{names}: a fault could not be told from rounding, as {cause}",
}


def comparable_outputs(bench: Bench, samples: Sequence[Sample]) -> list[OutputLink]:
    random = random_outputs(bench.source, bench.target, bench.checks.expect)
    drawn = [link.name for link in bench.outputs if link.tensor in random]
    unsaved = [link.name for link in bench.outputs if link.tensor not in samples[0].results]
    for names, reason in ((drawn, "it depends on random numbers"), (unsaved, "there is no expected value for it")):
        if names:
            bench.notes.append(f"output {listed(names)} is not compared: {reason}")
    return [link for link in bench.outputs if link.tensor not in random and link.tensor in samples[0].results]


def silent_outputs(bench: Bench, links: Sequence[OutputLink], samples: Sequence[Sample]) -> list[OutputLink]:
    """Those that a target could match with zeros."""

    def is_silent(link: OutputLink) -> bool:
        return not could_fail((link.expected(x.results[link.tensor]) for x in samples), bench.usual_tolerance)

    return list(filter(is_silent, links))


class OutputJudge:
    """`doubts` are the reasons why outputs that do not fail do not pass either."""

    def __init__(self, bench: Bench, links: Sequence[OutputLink], trials: Sequence[Trial]) -> None:
        self._bench, self._trials, self._tolerance = bench, trials, bench.tolerance
        self._links = [link for link in links if link.target in trials[0].results]
        self.outputs = {link: Comparison(link.name, False, problem="the target lacks it") for link in links}
        self.fits: dict[OutputLink, list[Fit]] = {}
        self.doubts: list[str] = []
        self._untold: set[OutputLink] = set()
        self.stages: Stages | None = None
        self.is_lost = False  # whether the target's precision alone spoils an output
        for link in self._links:
            tally = Tally(self._tolerance.at_first_sight).add(self._pairs(link))
            self.outputs[link], self.fits[link] = tally.comparison(link.name), tally.fits
        self._excuse_near_ties()
        if not self._tolerance.is_users:
            self._look_again()
            self._excuse_near_ties()

    @property
    def failed(self) -> list[OutputLink]:
        return [link for link, output in self.outputs.items() if not output.passed]

    def reported(self) -> tuple[Comparison, ...]:
        """An output of which nothing can be told has not passed, though it has not failed."""
        return tuple(
            replace(output, passed=False, problem="a fault could not be told from rounding")
            if link in self._untold
            else output
            for link, output in self.outputs.items()
        )

    def worst_first(self, links: Sequence[OutputLink]) -> list[int]:
        """The numbers of the trials."""

        def badness(number: int) -> tuple[bool, float]:
            fits = [self.fits[link][number] for link in links if link in self.fits]
            return not all(fit.is_within for fit in fits), max((fit.error for fit in fits), default=0)

        return sorted(range(len(self._trials)), key=badness, reverse=True)

    def _pairs(self, link: OutputLink) -> Iterator[Pair]:
        return (self._bench.pair(link, trial) for trial in self._trials)

    def _pass(self, link: OutputLink) -> None:
        self.outputs[link] = replace(self.outputs[link], passed=True, problem=None)

    def _excuse_near_ties(self) -> None:
        labels = labels_of(self._bench.source.file, self._bench.target.file)
        failed = [link for link in self.failed if link in self.fits and is_discrete(next(self._pairs(link))[0])]
        if not failed or not len(labels):
            return
        scores = [x for x in self._links if self.outputs[x].passed and not is_discrete(next(self._pairs(x))[0])]
        for link in failed:
            if any(are_near_ties(self._pairs(link), self._pairs(other), labels) for other in scores):
                self._pass(link)
                self._bench.notes.append(f"{link.name!r} differs only where two classes have nearly the same score")

    def _look_again(self) -> None:
        failed = [link for link in self.failed if link in self.fits and not link.is_label]
        unclean = []
        if (
            self._tolerance.has_room_for_faults
            and self._bench.target.is_open_to_view
            and self._bench.checks.expect is None
        ):
            passing = (link for link in self._links if self.outputs[link].passed)
            unclean = [link for link in passing if not compare("", self._pairs(link), CLEAN_FLOAT16).passed]
            unclean = [link for link in unclean if not is_discrete(next(self._pairs(link))[0])]
        if not failed and not unclean:
            return
        try:
            explanations = self._explain(failed, unclean)
        except (CannotRun, RunFailed) as error:
            self._bench.notes.append(f"the effect of rounding on the source could not be measured: {error}")
            self.outputs |= {link: compare(link.name, self._pairs(link), self._tolerance) for link in failed}
            return
        names = defaultdict[Explanation, list[str]](list)
        for link, explanation in explanations.items():
            if not self.outputs[link].passed or explanation.finding is Finding.SUSPECT:
                names[explanation].append(link.name)
            if explanation.finding is Finding.UNTOLD and not self.outputs[link].passed:
                self._untold.add(link)
            if explanation.finding <= Finding.UNTOLD:
                self._pass(link)
        for explanation, group in names.items():
            self._tell(explanation, listed(group))

    def _explain(self, failed: list[OutputLink], unclean: list[OutputLink]) -> dict[OutputLink, Explanation]:
        """The worst samples first, and then only those that are out of tolerance, until one is unexplained."""
        waiting, second_look = self.worst_first(failed or unclean), SecondLook(self._bench)
        numbers = max(1, sum(self._trials[waiting[0]].results[x.target or ""].size for x in [*failed, *unclean]))
        found: dict[OutputLink, Explanation] = {}
        explained = dict.fromkeys(failed, 0.0)  # the largest error of each that has had its look
        links, count = [*failed, *unclean], _FIRST_NUMBERS // numbers
        while waiting:
            count = max(1, min(count, _MOST_AT_ONCE))
            group, waiting = sorted(waiting[:count]), waiting[count:]
            trials = [self._trials[number] for number in group]
            for link, explanation in second_look.explain(links, trials, {x for x in links if x in explained}).items():
                if link not in found or explanation.finding > found[link].finding:
                    found[link] = explanation
            self.stages = second_look.stages
            for link in failed:
                explained[link] = max(explained[link], *(self.fits[link][number].error for number in group))
            links = [] if any(found[link].finding >= Finding.LOST for link in failed) else failed
            waiting = [i for i in waiting if any(self._needs_a_look(self.fits[x][i], explained[x]) for x in links)]
            count = _MOST_NUMBERS_AT_ONCE // numbers
        # An output within the usual tolerance is at worst a suspect.
        return found | {
            link: replace(found[link], finding=Finding.SUSPECT)
            for link in unclean
            if found[link].finding is Finding.BEYOND
        }

    def _needs_a_look(self, fit: Fit, explained: float) -> bool:
        """With compressed weights no sample is within tolerance at first sight, so the worst stand for the rest."""
        return fit.error > explained if self._tolerance.weight_bits else not fit.is_within

    def _tell(self, explanation: Explanation, names: str) -> None:
        finding, cause = explanation.finding, explanation.cause
        if finding in _DOUBTS:
            self.doubts.append(_DOUBTS[finding].format(names=names, cause=cause))
        elif finding is Finding.LOST:
            self.is_lost = True
            self._bench.notes.append(f"{self._tolerance.basis} is too coarse for {names}: {cause}")
        elif finding is Finding.EXPLAINED and not self._tolerance.weight_bits:
            self._bench.notes.append(f"the tolerance is wider for {names}: {cause}")
