"""The verdict on each output."""

from collections.abc import Sequence

import numpy as np

from convert import progress
from convert.running.engine import Arrays, CannotRun, RunFailed
from convert.running.read_back import ReadBack
from convert.running.samples import Sample
from convert.verification.bench import Bench
from convert.verification.comparing import Pair, compare, could_fail, excuse_near_ties
from convert.verification.evidence import random_outputs
from convert.verification.links import OutputLink, labels_of
from convert.verification.results import Comparison
from convert.verification.tolerance import FLOAT16, FLOAT32, Tolerance, widened


class OutputJudge:
    """`links` are the outputs that can be compared."""

    def __init__(self, bench: Bench, samples: Sequence[Sample]) -> None:
        self._bench, self._samples = bench, samples
        self._widened: dict[OutputLink, Tolerance] = {}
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
        outputs = self._compare(self._samples, results)
        failed = [link for link, output in zip(self.links, outputs, strict=True) if not output.passed]
        if failed and self._bench.tolerance == FLOAT16:
            self._allow_for_float16(failed)
            outputs = self._compare(self._samples, results)
            for link, output in zip(self.links, outputs, strict=True):
                if output.passed and link in failed:
                    self._bench.notes.append(
                        f"{link.name!r} loses about as much when the source itself is rounded to float16, so it needs "
                        f"only {self._widened.get(link, FLOAT16).min_snr:.0f} dB; --precision float32 avoids the loss"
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
        outputs = [compare(link.name, x, self._widened.get(link, bench.tolerance)) for link, x in pairs.items()]
        if bench.tolerance != FLOAT32:
            outputs = excuse_near_ties(outputs, list(pairs.values()), labels_of(bench.source.file, bench.target.file))
        found = dict(zip(pairs, outputs, strict=True))
        return [found.get(link, Comparison(link.name, False, problem="the target lacks it")) for link in self.links]

    def _pair(self, link: OutputLink, sample: Sample, results: Arrays) -> Pair:
        source, target = self._bench.source, self._bench.target
        expected, got = link.expected(sample.results[link.tensor]), results[link.target or ""]
        if expected.dtype.kind in "OSU" and target.file.format == "mxnet" and source.file.outline.labels:
            got = np.array(source.file.outline.labels).take(got.astype(int), mode="clip")  # MXNet has no text
        if self._bench.checks.expect is not None and np.squeeze(expected).shape == (got.size,):  # it was saved flat
            expected = expected.reshape(got.shape)
        is_rounded = source.rounds_pixels(link.tensor) or target.rounds_pixels(link.target or "")
        if is_rounded and np.squeeze(expected).shape == np.squeeze(got).shape:
            expected = expected.reshape(got.shape)
            got = np.where(abs(got - expected) <= 1, expected, got)
        return expected, got

    def _allow_for_float16(self, links: Sequence[OutputLink]) -> None:
        """Some models amplify rounding. How much is measured on the source alone, so no fault can pass for it."""
        progress.announce("measuring what float16 alone does to the source")
        engines = ReadBack(self._bench.source.file, "none"), ReadBack(self._bench.source.file, "all")
        tensors = [link.tensor for link in links]
        try:
            runs = [[engine.run(sample.feeds, tensors) for engine in engines] for sample in self._samples]
        except (CannotRun, RunFailed) as error:
            self._bench.notes.append(f"what float16 alone does to the source could not be measured: {error}")
            return
        for link in (link for link in links if link.tensor in runs[0][0]):
            pairs = [(link.expected(exact[link.tensor]), link.expected(half[link.tensor])) for exact, half in runs]
            self._widened[link] = widened(FLOAT16, compare(link.name, pairs, FLOAT16))
