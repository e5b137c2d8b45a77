"""Seeded random inputs that suit a model."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from convert.running.engines.base import Arrays, CannotRun, Rejected, RunFailed
from convert.running.inputs.coverage import Branches
from convert.running.inputs.random_arrays import Drawer, Style
from convert.running.inputs.sizes import Shapes, candidates
from convert.running.inputs.uses import Uses, find_uses
from convert.running.inputs.wanted import Wanted
from convert.running.model_file import ModelFile
from registry import Array, ConversionError

_MOST_SIZES = 40  # that are tried for one sample
_MOST_FAINT = 6  # runs that give NaN or next to nothing, after which the best of them is taken
_FAINTEST = 1e-3
_ENOUGH_NUMBERS, _MOST_SAMPLES = 4096, 32  # a model with few inputs and outputs is given more samples
_MOST_ROWS = 256  # for trees, and for many categories
_FEWEST_UNUSUAL = 2  # samples with missing values, and with unknown categories

# Tried in turn until the model responds. A logarithm, for one, needs positive numbers.
_STYLES = (Style(), Style((0, 2), (0.1, 0.9)), Style((1, 2), (1.1, 2)))
_WIDE_DEVIATION = 4
# Tried in turn for a branch that no sample has taken.
_FAR_STYLES = (
    *[Style()] * 4,
    *(Style(mean=mean, integers=(mean - 1, mean + 2)) for mean in (1, -1, 10, -10, 1000, -1000)),
    *(Style(deviation=deviation) for deviation in (0.01, 0, 10, 1000)),
    Style(with_special=True),
    *_STYLES[1:],
)


@dataclass(frozen=True)
class Sample:
    feeds: Mapping[str, Array]
    results: Mapping[str, Array]
    name: str = ""  # of the file or the row that it came from


def _count_nans(results: Mapping[str, Array]) -> int:
    return sum(int(np.isnan(y).sum()) for y in results.values() if y.dtype.kind == "f")


def _responds(results: Mapping[str, Array]) -> bool:
    floats = [y for y in results.values() if y.dtype.kind == "f"]
    is_lively = len(floats) < len(results) or any((np.abs(y) > _FAINTEST).any() for y in floats)
    return is_lively and not _count_nans(results)


class Sampler:
    """`run` runs the model, which is how a guess at sizes and ranges is known to be good."""

    def __init__(
        self, file: ModelFile, inputs: Sequence[Wanted], seed: int | None, run: Callable[[Arrays], Arrays]
    ) -> None:
        if seed is not None and (not isinstance(seed, int | np.integer) or seed < 0):
            raise ConversionError(f"the seed must be a whole number from 0 up, not {seed!r}")
        self._run = run
        random = np.random.default_rng(seed or 0)
        self._spaces = {wanted.port.name: wanted.space for wanted in inputs}
        reading = file.try_reading()
        self._model = reading.imported if reading else None
        uses = find_uses(self._model) if self._model else {}
        self._drawers = {x.port.name: Drawer(random, x, uses.get(x.port.name, Uses())) for x in inputs}
        self._style = _STYLES[0]

    def first(self) -> Sample:
        """Returns a sample to which the model responds, if one is found. Later samples are drawn in its style."""
        failure = None
        faint: list[tuple[Sample, Style]] = []
        for shapes in itertools.islice(candidates(self._spaces, False, self._model), _MOST_SIZES):
            for style in _STYLES:
                feeds = self._draw(style, shapes)
                try:
                    sample = Sample(feeds, self._run(feeds))
                except (CannotRun, Rejected):
                    raise
                except RunFailed as error:
                    failure = failure or error
                    continue
                if _responds(sample.results):
                    self._style = style
                    return sample
                faint.append((sample, style))
            if len(faint) >= _MOST_FAINT:
                break
        if faint:
            sample, self._style = min(faint, key=lambda entry: _count_nans(entry[0].results))
            return sample
        raise RunFailed(f"it fails on every random input that was tried ({failure}); give it real ones with --data")

    def several(self, branches: Branches, with_wide: bool) -> list[Sample]:
        """At least two where the model allows it, with two sizes for each dynamic dimension.

        `with_wide` adds one of larger numbers, which reaches the ends of clips and other curves.
        """
        first = self.first()
        shapes = {name: x.shape for name, x in first.feeds.items()}
        count = self._count(first)
        samples = [first, *self._those_that_run(self._draw(self._style, shapes) for _ in range(count - 1))]
        unusual = (self._draw(style, shapes) for style in self._unusual_styles(count, with_wide))
        samples += (sample for sample in self._those_that_run(unusual) if not _count_nans(sample.results))
        samples += self._at_other_sizes(shapes)
        for sample in samples:
            branches.take(sample.feeds)
        return [*samples, *self._for_other_branches(branches, shapes)]

    def _at_other_sizes(self, shapes: Shapes) -> Iterator[Sample]:
        """Yields samples until each flexible input has had a second shape."""
        unvaried = {name for name, space in self._spaces.items() if any(x.low != x.high for x in space.axes)}
        if not unvaried:
            return
        for found in itertools.islice(candidates(self._spaces, True, self._model), _MOST_SIZES):
            changed = {name for name in unvaried if found[name] != shapes[name]}
            if not changed:
                continue
            for sample in self._those_that_run([self._draw(self._style, found)]):
                unvaried -= changed
                yield sample
            if not unvaried:
                return

    def _count(self, first: Sample) -> int:
        numbers = sum(array.size for array in (*first.feeds.values(), *first.results.values()))
        count = min(_MOST_SAMPLES, max(2, _ENOUGH_NUMBERS // max(numbers, 1)))
        for name, drawer in self._drawers.items():
            array = first.feeds[name]
            for place, column in drawer.uses.columns.items():
                at_once = array.size if place is None else math.prod(array.shape[:-1])
                count = max(count, math.ceil(len(column.categories) / max(at_once, 1)) + 1)
            if drawer.uses.has_trees:
                count = _MOST_ROWS
        return min(count, _MOST_ROWS)

    def _unusual_styles(self, count: int, with_wide: bool) -> list[Style]:
        columns = [column for drawer in self._drawers.values() for column in drawer.uses.columns.values()]
        share = max(_FEWEST_UNUSUAL, count // 2)
        styles = []
        if any(column.special for column in columns):
            styles += [replace(self._style, with_special=True)] * share
        if any(column.categories for column in columns):
            styles += [replace(self._style, with_unknown=True)] * min(share, _MOST_SAMPLES)
        if with_wide and self._style == _STYLES[0]:
            styles.append(Style(deviation=_WIDE_DEVIATION))
        return styles

    def _for_other_branches(self, branches: Branches, shapes: Shapes) -> Iterator[Sample]:
        for style in _FAR_STYLES:
            if branches.missing and branches.new_in(feeds := self._draw(style, shapes)):
                for sample in self._those_that_run([feeds]):
                    branches.take(feeds)
                    yield sample

    def _those_that_run(self, drawn: Iterable[Arrays]) -> Iterator[Sample]:
        for feeds in drawn:
            try:
                yield Sample(feeds, self._run(feeds))
            except RunFailed:  # the source does not take this guess, which says nothing of the target
                continue

    def _draw(self, style: Style, shapes: Shapes) -> Arrays:
        return {name: drawer.draw(style, shapes[name]) for name, drawer in self._drawers.items()}
