"""One verification from end to end."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any, Literal

import numpy as np

from convert import progress
from convert.lineage import nodes_behind, written
from convert.running.engine import Arrays, CannotRun, RunFailed
from convert.running.feeds import given_feeds
from convert.running.read_back import ReadBack
from convert.running.runner import Runner
from convert.running.samples import Sample, Sampler
from convert.verification import evidence, tolerance
from convert.verification.checks import Checks
from convert.verification.comparing import Pair, compare, could_fail, excuse_near_ties
from convert.verification.expected import read_expected
from convert.verification.links import OutputLink, labels_of, link_inputs, link_outputs, target_feeds
from convert.verification.names import match_tensors
from convert.verification.overflow import find_overflow
from convert.verification.results import Comparison, Overflow, Verification
from convert.verification.tracing import along_graph, compare_inside, first_divergence
from registry import ConversionError


class Verifier:
    def __init__(self, source: Runner, target: Runner, checks: Checks, may_be_swapped: bool) -> None:
        """`may_be_swapped` says that it is not known which of the two was made from the other."""
        self._source, self._target, self._checks, self._may_be_swapped = source, target, checks, may_be_swapped
        self._options = options = source.file.options
        (ports, outputs), (self._target_ports, theirs) = source.interface(), target.interface()
        self._inputs = link_inputs(source.file, ports, target.file, self._target_ports, options)
        self._outputs = link_outputs(source.file, outputs, target.file, theirs, options)
        self._widened: dict[OutputLink, tolerance.Tolerance] = {}
        fed, compared = {x.target.name for x in self._inputs if x.target}, {y.target for y in self._outputs}
        self._notes = [f"only the target has the input {x.name!r}" for x in self._target_ports if x.name not in fed]
        self._notes += [f"only the target has the output {name!r}" for name in theirs if name not in compared]

    def verify(self, with_trace: bool) -> Verification:
        progress.announce("running the source")
        try:
            samples = self._samples()
        except (CannotRun, RunFailed) as error:
            if self._checks.data is not None and type(error) is RunFailed:
                raise ConversionError(f"the source fails on the given data: {error}") from error
            return self._result("unverified", [f"the source could not be run: {error}"])

        progress.announce("running the target")
        links, results = self._comparable(samples[0]), list[Arrays]()
        feeds = [target_feeds(self._inputs, self._target_ports, sample.feeds) for sample in samples]
        details: dict[str, Any] = {
            "input_shapes": tuple(MappingProxyType({name: x.shape for name, x in s.feeds.items()}) for s in samples)
        }
        try:
            for given in feeds:
                results.append(self._target.run(given, [link.target for link in links if link.target]))
        except CannotRun as error:
            return self._result("unverified", [f"the target could not be run: {error}"])
        except RunFailed as error:
            self._notes.append(f"the target fails where the source runs: {error}")
            outputs = [Comparison(link.name, False, problem="the target does not run") for link in links]
            worst = len(results)
        else:
            outputs, details["overflow"] = self._compare(links, samples, results), self._overflow(feeds)
            if self._tolerance == tolerance.FLOAT16 and not all(output.passed for output in outputs):
                self._allow_for_float16(links, samples, outputs)
                outputs = self._compare(links, samples, results)
            each = (self._compare(links, [sample], [got]) for sample, got in zip(samples, results, strict=True))
            worst = next((i for i, found in enumerate(each) if not all(output.passed for output in found)), 0)

        failed = {link.tensor: y for link, y in zip(links, outputs, strict=True) if not y.passed}
        if failed or with_trace:
            details |= self._trace(samples[worst], feeds[worst], failed)
        doubts = [] if failed else self._doubts(links, samples)
        status: Any = "different" if failed else "unverified" if doubts else "passed"
        return self._result(status, doubts, outputs=tuple(outputs), **details)

    @property
    def _default_tolerance(self) -> tolerance.Tolerance:
        is_exact = self._source.is_read_back and self._checks.expect is None
        return tolerance.suited_to(self._source.file.outline, self._target.file.outline, is_exact)

    @property
    def _tolerance(self) -> tolerance.Tolerance:
        return self._checks.tolerance or self._default_tolerance

    def _result(
        self, status: Literal["passed", "different", "unverified"], reasons: Sequence[str], **details: Any
    ) -> Verification:
        sides = {"source": self._source, "target": self._target}
        fallbacks = [
            f"the {side} was read back, as {x.fallback_reason}" for side, x in sides.items() if x.fallback_reason
        ]
        return Verification(
            status,
            self._source.engine.name if self._checks.expect is None else "saved outputs",
            self._target.engine.name,
            str(self._tolerance),
            notes=(*fallbacks, *self._notes, *reasons),
            **details,
        )

    def _samples(self) -> list[Sample]:
        checks, wanted = self._checks, [link.source for link in self._inputs]
        aliases = {link.source.port.name: link.target.name for link in self._inputs if link.target}
        if checks.expect is not None:
            return [read_expected(checks, wanted, aliases, self._outputs, self._notes.append)]
        tensors = [link.tensor for link in self._outputs]

        def run(feeds: Arrays) -> Arrays:
            return self._source.run(feeds, tensors)

        if checks.data is None:
            return Sampler(self._source.file, wanted, checks.seed, run).several()
        given = [given_feeds(data, wanted, aliases, self._notes.append) for data in checks.samples]
        return [Sample(feeds, run(feeds)) for feeds in given]

    def _comparable(self, sample: Sample) -> list[OutputLink]:
        random, links = evidence.random_outputs(self._source.file), []
        for link in self._outputs:
            if link.tensor in random:
                self._notes.append(f"output {link.name!r} is not compared: it depends on random numbers")
            elif link.tensor not in sample.results:
                self._notes.append(f"output {link.name!r} is not compared: there is no expected value for it")
            else:
                links.append(link)
        return links

    def _compare(
        self, links: Sequence[OutputLink], samples: Sequence[Sample], results: Sequence[Arrays]
    ) -> list[Comparison]:
        pairs = {
            link: [self._pair(link, sample, got) for sample, got in zip(samples, results, strict=True)]
            for link in links
            if link.target in results[0]
        }
        found = {
            link: compare(link.name, tensors, self._widened.get(link, self._tolerance))
            for link, tensors in pairs.items()
        }
        if self._default_tolerance != tolerance.FLOAT32 or self._tolerance.is_users:
            labels = labels_of(self._source.file, self._target.file, self._options)
            found = dict(zip(found, excuse_near_ties(list(found.values()), list(pairs.values()), labels), strict=True))
        return [found.get(link, Comparison(link.name, False, problem="the target lacks it")) for link in links]

    def _allow_for_float16(
        self, links: Sequence[OutputLink], samples: Sequence[Sample], outputs: Sequence[Comparison]
    ) -> None:
        """Some models amplify rounding. How much is measured on the source alone, so no fault can pass for it."""
        progress.announce("measuring what float16 alone does to the source")
        engines = ReadBack(self._source.file, "none"), ReadBack(self._source.file, "all")
        tensors = [link.tensor for link in links]
        try:
            runs = [[engine.run(sample.feeds, tensors) for engine in engines] for sample in samples]
        except (CannotRun, RunFailed) as error:
            self._notes.append(f"what float16 alone does to the source could not be measured: {error}")
            return
        for link in (link for link, output in zip(links, outputs, strict=True) if not output.passed):
            pairs = [(link.expected(exact[link.tensor]), link.expected(half[link.tensor])) for exact, half in runs]
            noise = compare(link.name, pairs, tolerance.FLOAT16)
            if (wider := tolerance.widened(tolerance.FLOAT16, noise)) != tolerance.FLOAT16:
                self._widened[link] = wider
                self._notes.append(
                    f"rounding to float16 leaves the source's own {link.name!r} an SNR of {noise.snr_db:.1f} dB, "
                    f"so its tolerance is {wider}; --precision float32 avoids the loss"
                )

    def _pair(self, link: OutputLink, sample: Sample, results: Arrays) -> Pair:
        expected, got = link.expected(sample.results[link.tensor]), results[link.target or ""]
        if expected.dtype.kind in "OSU" and got.dtype.kind in "iuf" and self._source.file.outline.labels:
            got = np.array(self._source.file.outline.labels).take(got.astype(int), mode="clip")  # MXNet has no text
        if expected.size == got.size:
            if self._checks.expect is not None and np.squeeze(expected).ndim == 1:  # saved flat
                expected = expected.reshape(got.shape)
            is_rounded = self._source.rounds_pixels(link.tensor) or self._target.rounds_pixels(link.target or "")
            if is_rounded and np.squeeze(expected).shape == np.squeeze(got).shape:
                expected = expected.reshape(got.shape)
                got = np.where(abs(got - expected) <= 1, expected, got)
        return expected, got

    def _doubts(self, links: Sequence[OutputLink], samples: Sequence[Sample]) -> list[str]:
        """Why agreement proves too little, if it does."""
        doubts = evidence.doubts(self._source, self._target, self._checks.expect, self._may_be_swapped)
        expected = [[link.expected(sample.results[link.tensor]) for sample in samples] for link in links]
        if not any(could_fail(arrays, self._default_tolerance) for arrays in expected):
            doubts.append(
                "on these inputs no output could have told a wrong target from a right one: each is random, empty, "
                "NaN or next to zero; give inputs that the model responds to with --data"
            )
        return doubts

    def _tensor_names(self) -> dict[str, str]:
        """The target's for the source's. A changed output is another tensor, though it may keep its name."""
        changed = {link.target for link in self._outputs if not link.is_plain or link.target != link.tensor}
        names = match_tensors(written(self._source.file.graph()), set(written(self._target.file.graph())) - changed)
        return names | {link.tensor: link.target for link in self._outputs if link.target and link.is_plain}

    def _overflow(self, feeds: Sequence[Arrays]) -> Overflow | None:
        target = self._target.file
        if target.format == "onnx" or not target.outline.computes_in_float16:
            return None
        progress.announce("looking for float16 overflow")
        try:
            return find_overflow(self._source.file.graph(), target, self._tensor_names(), feeds)
        except (CannotRun, RunFailed) as error:
            self._notes.append(f"float16 overflow could not be looked for: {error}")
            return None

    def _trace(self, sample: Sample, feeds: Arrays, failed: Mapping[str, Comparison]) -> dict[str, Any]:
        progress.announce("comparing the tensors inside")
        graph, names = self._source.file.graph(), self._tensor_names()
        nodes = nodes_behind(graph, [link.tensor for link in self._outputs], sample.feeds)
        names = {name: names[name] for node in nodes for name in node.outputs if name in names}
        try:
            got = self._target.look_inside(feeds, list(names.values()))
            expected = self._source.look_inside(sample.feeds, list(names)) | sample.results
        except (CannotRun, RunFailed) as error:
            self._notes.append(f"the tensors inside could not be compared: {error}")
            return {}
        tensors = {
            name: compare_inside(name, expected[name], got[theirs], self._default_tolerance)
            for name, theirs in names.items()
            if name in expected and theirs in got
        }
        tensors |= {name: replace(y, name=name) for name, y in failed.items() if name not in tensors}
        if failed and self._checks.expect is not None:
            self._notes.append(f"tensors that were not saved are the source's own, by {self._source.engine.name}")
        divergence = first_divergence(nodes, tensors, list(failed)) if failed else None
        return {"trace": tuple(along_graph(nodes, tensors).values()), "divergence": divergence}
