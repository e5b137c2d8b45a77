"""Seeded random inputs that suit a model."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from convert.interface import Port
from convert.model_file import ModelFile
from convert.running.engine import Arrays, CannotRun, Rejected, RunFailed
from convert.running.images import Encoding
from convert.running.index_limits import Limits, find_limits
from convert.running.sizes import Shapes, Space, candidates
from registry import Array, ConversionError
from translators.graph import is_integer

_MOST_SIZES, _MOST_FAINT = 40, 6  # that are tried for one sample
_FAINTEST = 1e-3
_USUAL_INTEGERS = {"bool": (0, 2), "uint8": (0, 256), "int8": (-128, 128)}
_ENOUGH_NUMBERS, _MOST_SAMPLES = 1024, 32  # a model with few inputs is given more samples


@dataclass(frozen=True)
class Sample:
    feeds: Arrays
    results: Arrays


@dataclass(frozen=True)
class Wanted:
    port: Port
    space: Space
    image: Encoding | None = None


@dataclass(frozen=True)
class _Range:
    integers: tuple[int, int] | None = None  # or else whatever the input's use suggests
    floats: tuple[float, float] | None = None  # uniform, or else the standard normal


# Tried in turn until the model responds. A logarithm, for one, needs positive numbers.
_RANGES = (_Range(), _Range((0, 2), (0.1, 0.9)), _Range((1, 2), (1.1, 2)))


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
        self._inputs, self._run, self._random = inputs, run, np.random.default_rng(seed or 0)
        self._spaces = {wanted.port.name: wanted.space for wanted in inputs}
        reading = file.try_reading()
        self._limits: Mapping[str, Limits] = find_limits(reading, list(self._spaces)) if reading else {}
        self._range = _RANGES[0]

    def first(self) -> Sample:
        failure, faint = None, list[tuple[Sample, _Range]]()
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
        feeds = {x.port.name: self._draw(x, shapes[x.port.name]).astype(x.port.dtype) for x in self._inputs}
        return Sample(feeds, self._run(feeds))

    def _draw(self, wanted: Wanted, shape: tuple[int, ...]) -> Array:
        port, random, limits = wanted.port, self._random, self._limits.get(wanted.port.name, Limits())
        if wanted.image:
            pixels = random.integers(0, 256, wanted.image.decode(np.zeros(shape)).shape)
            return wanted.image.encode(pixels).reshape(shape)
        if port.dtype.kind == "O":
            return np.asarray(random.choice(limits.compared_with or ["a", "b"], shape))
        if "mask" in port.name.lower() and shape and not limits.table_size:  # ones, and then padding
            return np.broadcast_to(np.arange(shape[-1]) <= random.integers(shape[-1] // 2, shape[-1]), shape)
        if port.dtype == bool or is_integer(port.dtype) or limits.table_size:
            return np.asarray(self._integers(port, limits, shape))
        values = random.uniform(*self._range.floats, shape) if self._range.floats else random.standard_normal(shape)
        # As float32, so that a float64 source and its float32 target are given the same numbers.
        return np.asarray(values, np.float32)

    def _integers(self, port: Port, limits: Limits, shape: tuple[int, ...]) -> Array:
        if self._range.integers:
            return self._random.integers(*self._range.integers, shape) % (limits.table_size or 2)
        if limits.compared_with and math.prod(shape) == 1 and not limits.table_size:  # a switch, such as a sample rate
            return self._random.choice(limits.compared_with, shape)
        low, high = (0, limits.table_size) if limits.table_size else _USUAL_INTEGERS.get(port.dtype.name, (1, 8))
        return self._random.integers(low, high, shape)
