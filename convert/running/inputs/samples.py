"""Seeded random inputs that suit a model."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from convert.running.engines.base import Arrays, CannotRun, Rejected, RunFailed
from convert.running.inputs.random_arrays import Range, draw
from convert.running.inputs.sizes import Shapes, candidates
from convert.running.inputs.uses import Uses, find_uses
from convert.running.inputs.wanted import Wanted
from convert.running.model_file import ModelFile
from registry import ConversionError

_MOST_SIZES, _MOST_FAINT = 40, 6  # that are tried for one sample
_FAINTEST = 1e-3
_ENOUGH_NUMBERS, _MOST_SAMPLES = 1024, 32  # a model with few inputs is given more samples


@dataclass(frozen=True)
class Sample:
    feeds: Arrays
    results: Arrays
    name: str = ""  # of the file or the row that it came from


# Tried in turn until the model responds. A logarithm, for one, needs positive numbers.
_RANGES = (Range(), Range((0, 2), (0.1, 0.9)), Range((1, 2), (1.1, 2)))


def _count_nans(results: Arrays) -> int:
    return sum(int(np.isnan(y).sum()) for y in results.values() if y.dtype.kind == "f")


def _responds(results: Arrays) -> bool:
    floats = [y.astype(float) for y in results.values() if y.dtype.kind == "f"]
    is_lively = len(floats) < len(results) or any((np.abs(y) > _FAINTEST).any() for y in floats)
    return is_lively and not _count_nans(results)


class Sampler:
    """`run` runs the model, which is how a guess at sizes and ranges is known to be good."""

    def __init__(
        self, file: ModelFile, inputs: Sequence[Wanted], seed: int | None, run: Callable[[Arrays], Arrays]
    ) -> None:
        if seed is not None and (not isinstance(seed, int | np.integer) or seed < 0):
            raise ConversionError(f"the seed must be a whole number from 0 up, not {seed!r}")
        self._inputs = {wanted.port.name: wanted for wanted in inputs}
        self._run, self._random = run, np.random.default_rng(seed or 0)
        self._spaces = {wanted.port.name: wanted.space for wanted in inputs}
        reading = file.try_reading()
        self._uses = find_uses(reading) if reading else {}
        self._range = _RANGES[0]

    def first(self) -> Sample:
        failure, faint = None, list[tuple[Sample, Range]]()
        for shapes in itertools.islice(candidates(self._spaces, False), _MOST_SIZES):
            for self._range in _RANGES:
                try:
                    sample = self._sample(shapes)
                except (CannotRun, Rejected):
                    raise
                except RunFailed as error:
                    failure = failure or error
                    continue
                if _responds(sample.results):
                    return sample
                faint.append((sample, self._range))
            if len(faint) >= _MOST_FAINT:
                break
        if faint:
            sample, self._range = min(faint, key=lambda entry: _count_nans(entry[0].results))
            return sample
        raise RunFailed(f"it fails on every random input that was tried ({failure}); give it real ones with --data")

    def several(self) -> list[Sample]:
        """At least two where the model allows it, with two sizes for each dynamic dimension."""
        samples = [self.first()]
        sizes = [{name: x.shape for name, x in samples[0].feeds.items()}]
        others = (shapes for shapes in candidates(self._spaces, True) if shapes != sizes[0])
        samples += itertools.islice(self._those_that_run(itertools.islice(others, _MOST_SIZES)), 1)
        numbers = sum(math.prod(shape) for shape in sizes[0].values())
        count = min(_MOST_SAMPLES, max(2, _ENOUGH_NUMBERS // max(numbers, 1))) - len(samples)
        return [samples[0], *self._those_that_run(sizes * count), *samples[1:]]

    def _those_that_run(self, sizes: Iterable[Shapes]) -> Iterable[Sample]:
        for shapes in sizes:
            try:
                yield self._sample(shapes)
            except RunFailed:  # the source does not take this guess, which says nothing of the target
                continue

    def _sample(self, shapes: Shapes) -> Sample:
        feeds = {
            name: draw(self._random, wanted, self._uses.get(name, Uses()), self._range, shapes[name])
            for name, wanted in self._inputs.items()
        }
        return Sample(feeds, self._run(feeds))
