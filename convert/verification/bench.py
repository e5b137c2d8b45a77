"""A source and a target, ready to be run on the same inputs."""

from collections.abc import Sequence

from convert.running.engines.base import Arrays
from convert.running.engines.runner import Runner
from convert.running.inputs.samples import Sample, Sampler
from convert.running.inputs.test_set import given_samples
from convert.verification.checks import Checks
from convert.verification.expected import read_expected
from convert.verification.links import link_inputs, link_outputs, target_feeds
from convert.verification.tolerance import Tolerance, suited_to


class Bench:
    """`notes` gathers what the user should know of the comparison."""

    def __init__(self, source: Runner, target: Runner, checks: Checks) -> None:
        self.source, self.target, self.checks = source, target, checks
        (ports, outputs), (self._target_ports, theirs) = source.interface(), target.interface()
        self._inputs = link_inputs(source.file, ports, target.file, self._target_ports)
        self.outputs = link_outputs(source.file, outputs, target.file, theirs)
        fed, compared = {x.target.name for x in self._inputs if x.target}, {y.target for y in self.outputs}
        self.notes = [f"only the target has the input {x.name!r}" for x in self._target_ports if x.name not in fed]
        self.notes += [f"only the target has the output {name!r}" for name in theirs if name not in compared]

    @property
    def usual_tolerance(self) -> Tolerance:
        is_exact = self.source.is_read_back and self.checks.expect is None
        return suited_to(self.source.file.outline, self.target.file.outline, is_exact)

    @property
    def tolerance(self) -> Tolerance:
        return self.checks.tolerance or self.usual_tolerance

    def source_samples(self) -> list[Sample]:
        checks, wanted = self.checks, [link.source for link in self._inputs]
        aliases = {link.source.port.name: link.target.name for link in self._inputs if link.target}
        if checks.expect is not None:
            return [read_expected(checks, wanted, aliases, self.outputs, self.notes.append)]

        def run(feeds: Arrays) -> Arrays:
            return self.source.run(feeds, [link.tensor for link in self.outputs])

        if checks.data is None:
            samples = Sampler(self.source.file, wanted, checks.seed, run).several()
            for name in (x.port.name for x in wanted if any(axis.low != axis.high for axis in x.space.axes)):
                if len({sample.feeds[name].shape for sample in samples}) == 1:
                    self.notes.append(f"the source ran at only one of the sizes tried for {name!r}")
            return samples
        given = given_samples(checks.data, wanted, aliases, self.notes.append)
        return [Sample(feeds, run(feeds), name) for name, feeds in given]

    def target_feeds(self, samples: Sequence[Sample]) -> list[Arrays]:
        return [target_feeds(self._inputs, self._target_ports, sample.feeds) for sample in samples]
