"""A source and a target, ready to be run on the same inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from convert import progress
from convert.running.engines.base import Arrays, RunFailed
from convert.running.engines.runner import Runner
from convert.running.inputs.coverage import Branches, unseen_categories
from convert.running.inputs.samples import Sample, Sampler
from convert.running.inputs.shelf import Shelf
from convert.running.inputs.test_set import given_samples
from convert.running.inputs.uses import find_uses
from convert.text import listed
from convert.verification.checks import Checks
from convert.verification.comparing import Pair, have_one_shape, is_text
from convert.verification.expected import read_expected
from convert.verification.labels import column_order
from convert.verification.links import OutputLink, link_inputs, link_outputs, target_feeds
from convert.verification.names import match_tensors
from convert.verification.tolerance import Tolerance, suited_to
from registry import Array
from translators.ir.graph import present
from translators.ir.lineage import written


@dataclass(frozen=True)
class Trial:
    """A sample of the source's, with the target's inputs and results for it."""

    sample: Sample
    feeds: Mapping[str, Array]
    results: Mapping[str, Array]

    def with_other(
        self, feeds: Mapping[str, Array], expected: Mapping[str, Array], results: Mapping[str, Array]
    ) -> "Trial":
        """`feeds` and `expected` are the source's."""
        return Trial(Sample(feeds, expected, self.sample.name), self.feeds, results)


class Bench:
    """`notes` gathers what the user should know of the comparison."""

    def __init__(self, source: Runner, target: Runner, checks: Checks) -> None:
        self.source, self.target, self.checks, self.shelf = source, target, checks, Shelf()
        (ports, outputs), (self._target_ports, theirs) = source.interface(), target.interface()
        self._inputs = link_inputs(source.file, ports, target.file, self._target_ports)
        self.outputs = link_outputs(source.file, outputs, target.file, theirs)
        self._columns = column_order(source.file, target.file)
        self.notes = [*source.notes, *target.notes]
        fed, compared = {x.target.name for x in self._inputs if x.target}, {y.target for y in self.outputs}
        self._note("only the target has the input", [x.name for x in self._target_ports if x.name not in fed])
        self._note("only the target has the output", [name for name in theirs if name not in compared])
        kept = set(outputs)
        self.left_out = [y.name for y in source.file.outline.outputs if y.name not in kept]
        self._note("the target leaves out the source's output", self.left_out)

    def _note(self, words: str, names: Sequence[str]) -> None:
        if names:
            self.notes.append(f"{words}{'s' if len(names) > 1 else ''} {listed(names)}")

    @cached_property
    def _tolerances(self) -> dict[bool, Tolerance]:
        outlines = self.source.file.outline, self.target.file.outline
        quantize = self.source.file.options.quantize
        return {is_exact: suited_to(*outlines, is_exact, quantize) for is_exact in (False, True)}

    @property
    def usual_tolerance(self) -> Tolerance:
        return self._tolerances[self.source.is_read_back and self.checks.expect is None]

    @property
    def tolerance(self) -> Tolerance:
        return self.checks.read_tolerance() or self.usual_tolerance

    @cached_property
    def tensor_names(self) -> dict[str, str]:
        """The target's for the source's. An output that was changed or renamed is another tensor than its namesake."""
        changed = {link.target for link in self.outputs if not link.is_plain or link.target != link.tensor}
        source, target = written(self.source.file.graph()), self.target.file.graph()
        names = match_tensors(source, set(written(target)) - changed)
        if not self.target.file.format.names_tensors:  # a tensor gave its name to a node, whose outputs have suffixes
            firsts = {node.origin[1]: y for node in target.nodes for y in present(node.outputs)[:1] if y not in changed}
            names = {name: firsts[node] for name, node in match_tensors(source, firsts).items()} | names
        return names | {link.tensor: link.target for link in self.outputs if link.target and link.is_plain}

    @property
    def image_biases(self) -> dict[str, float]:
        """For each input that the target makes from pixels, the size of the largest bias that it adds to them."""
        images = {link.source.port.name: link.source.image for link in self._inputs if link.is_decoded}
        return {name: float(np.abs(image.bias).max()) for name, image in images.items() if image}

    def rest(self) -> None:
        """Only one model at a time holds its weights in memory."""
        self.source.rest()
        self.target.rest()

    def source_samples(self) -> list[Sample]:
        checks, wanted = self.checks, [link.source for link in self._inputs]
        aliases = {link.source.port.name: link.target.name for link in self._inputs if link.target}
        if checks.expect is not None:
            return [read_expected(checks, wanted, aliases, self.outputs, self.notes.append)]
        tensors, branches = [link.tensor for link in self.outputs], Branches(self.source.file)

        def run(feeds: Arrays) -> Arrays:
            return self.source.run(feeds, tensors)

        if checks.data is None:
            sampler = Sampler(self.source.file, wanted, checks.seed, run)
            samples = sampler.several(branches, with_wide=self.usual_tolerance.is_float32)
            flexible = (x.port.name for x in wanted if any(axis.low != axis.high for axis in x.space.axes))
            unvaried = [name for name in flexible if len({sample.feeds[name].shape for sample in samples}) == 1]
            if unvaried:
                self.notes.append(f"the source ran at only one of the sizes tried for {listed(unvaried)}")
        else:
            samples = []
            for name, feeds in given_samples(checks.data, wanted, aliases, self.notes.append):
                progress.announce(f"running the source: sample {len(samples) + 1:,}")
                try:
                    results = run(feeds)
                except RunFailed as error:
                    raise type(error)(f"{name}: {error}") from error
                samples.append(Sample(self.shelf.put(feeds), self.shelf.put(results), name))
                branches.take(feeds)
        self.source.rest()
        self.notes += [*branches.notes(), *self._unseen_categories(samples)]
        return samples

    def _unseen_categories(self, samples: Sequence[Sample]) -> list[str]:
        reading = self.source.file.try_reading()
        return [
            note
            for name, uses in (find_uses(reading.imported) if reading else {}).items()
            for note in unseen_categories(name, uses, (x.feeds[name] for x in samples if name in x.feeds))
        ]

    def target_feeds(self, samples: Sequence[Sample]) -> list[Arrays]:
        return [target_feeds(self._inputs, self._target_ports, sample.feeds) for sample in samples]

    def pair(self, link: OutputLink, trial: Trial) -> Pair:
        """What the target should give, and what it gives, in the same terms."""
        source, target = self.source, self.target
        expected, got = link.expected(trial.sample.results[link.tensor]), trial.results[link.target or ""]
        if is_text(expected) and not target.file.format.has_text and source.file.outline.labels:
            got = np.array(source.file.outline.labels).take(got.astype(int), mode="clip")
        if self.checks.expect is not None and np.squeeze(expected).shape == (got.size,):  # it was saved flat
            expected = expected.reshape(got.shape)
        if self._columns and got.dtype.kind == "f" and got.shape[-1:] == (len(self._columns),):
            got = got[..., self._columns]
        if link.is_reversed and got.ndim >= 3:
            got = np.flip(got, -3)
        is_rounded = source.rounds_pixels(link.tensor) or target.rounds_pixels(link.target or "")
        if is_rounded and have_one_shape(expected, got):
            expected = expected.reshape(got.shape)
            got = np.where(abs(got - expected) <= 1, expected, got)
        return expected, got
