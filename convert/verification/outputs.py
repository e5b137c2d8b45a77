"""The verdict on each output."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from convert import progress
from convert.running.engines.base import Arrays, CannotRun, RunFailed
from convert.running.engines.read_back import ReadBack
from convert.running.engines.rounding import Rounding, in_float16, with_coarse_weights
from convert.running.inputs.samples import Sample
from convert.verification.bench import Bench
from convert.verification.comparing import Pair, compare, could_fail, excuse_near_ties
from convert.verification.evidence import random_outputs
from convert.verification.links import OutputLink, labels_of
from convert.verification.results import Comparison
from convert.verification.tolerance import FLOAT16, FLOAT32, Tolerance, tightened, widened


class OutputJudge:
    """`links` are the outputs that can be compared."""

    def __init__(self, bench: Bench, samples: Sequence[Sample]) -> None:
        self._bench, self._samples = bench, samples
        self._own: dict[OutputLink, Tolerance] = {}  # where an output has a tolerance of its own
        self.links: list[OutputLink] = []
        random = random_outputs(bench.source.file)
        for link in bench.outputs:
            if link.tensor in random:
                bench.notes.append(f"output {link.name!r} is not compared: it depends on random numbers")
            elif link.tensor not in samples[0].results:
                bench.notes.append(f"output {link.name!r} is not compared: there is no expected value for it")
            else:
                self.links.append(link)

    def could_fail(self) -> bool:
        expected = ([link.expected(sample.results[link.tensor]) for sample in self._samples] for link in self.links)
        return any(could_fail(arrays, self._bench.usual_tolerance) for arrays in expected)

    def judge(self, results: Sequence[Arrays]) -> tuple[list[Comparison], int]:
        """From the target's results for each sample. Also returns the first sample that fails on its own, or else 0."""
        if bits := self._bench.tolerance.weight_bits:
            noise = self._noise(self.links, partial(with_coarse_weights, bits), f"{bits}-bit weights")
            self._own = {link: tightened(self._bench.tolerance, found) for link, found in noise.items()}
        outputs = self._compare(self._samples, results)
        failed = [link for link, output in zip(self.links, outputs, strict=True) if not output.passed]
        if failed and self._bench.tolerance == FLOAT16:
            self._own = {link: widened(found) for link, found in self._noise(failed, in_float16, "float16").items()}
            outputs = self._compare(self._samples, results)
            if names := [
                repr(y.name) for link, y in zip(self.links, outputs, strict=True) if y.passed and link in failed
            ]:
                self._bench.notes.append(
                    f"the tolerance is wider for {', '.join(names)}: the source itself loses about as much when it is "
                    f"rounded to float16, which --precision float32 avoids"
                )
        each = (self._compare([sample], [got]) for sample, got in zip(self._samples, results, strict=True))
        return outputs, next((i for i, found in enumerate(each) if not all(y.passed for y in found)), 0)

    def _compare(self, samples: Sequence[Sample], results: Sequence[Arrays]) -> list[Comparison]:
        bench = self._bench
        pairs = {
            link: [self._pair(link, sample, got) for sample, got in zip(samples, results, strict=True)]
            for link in self.links
            if link.target in results[0]
        }
        outputs = [compare(link.name, x, self._own.get(link, bench.tolerance)) for link, x in pairs.items()]
        if bench.tolerance != FLOAT32:
            outputs = excuse_near_ties(outputs, list(pairs.values()), labels_of(bench.source.file, bench.target.file))
        found = dict(zip(pairs, outputs, strict=True))
        return [found.get(link, Comparison(link.name, False, problem="the target lacks it")) for link in self.links]

    def _pair(self, link: OutputLink, sample: Sample, results: Arrays) -> Pair:
        source, target = self._bench.source, self._bench.target
        expected, got = link.expected(sample.results[link.tensor]), results[link.target or ""]
        if expected.dtype.kind in "OSU" and not target.file.format.has_text and source.file.outline.labels:
            got = np.array(source.file.outline.labels).take(got.astype(int), mode="clip")
        if self._bench.checks.expect is not None and np.squeeze(expected).shape == (got.size,):  # it was saved flat
            expected = expected.reshape(got.shape)
        is_rounded = source.rounds_pixels(link.tensor) or target.rounds_pixels(link.target or "")
        if is_rounded and np.squeeze(expected).shape == np.squeeze(got).shape:
            expected = expected.reshape(got.shape)
            got = np.where(abs(got - expected) <= 1, expected, got)
        return expected, got

    def _noise(self, links: Sequence[OutputLink], rounding: Rounding, cause: str) -> dict[OutputLink, Comparison]:
        """How far rounding alone moves each output. It is measured on the source, so no fault can pass for it."""
        progress.announce(f"measuring the effect of {cause} on the source")
        engines = ReadBack(self._bench.source.file), ReadBack(self._bench.source.file, rounding)
        tensors, found = [link.tensor for link in links], {}
        try:
            runs = [[engine.run(sample.feeds, tensors) for engine in engines] for sample in self._samples]
        except (CannotRun, RunFailed) as error:
            self._bench.notes.append(f"the effect of {cause} on the source could not be measured: {error}")
            return {}
        for link in (link for link in links if link.tensor in runs[0][0]):
            pairs = [(link.expected(exact[link.tensor]), link.expected(rough[link.tensor])) for exact, rough in runs]
            found[link] = compare(link.name, pairs, FLOAT16)
        return found
