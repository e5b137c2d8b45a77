"""A parameter of a packed weight, such as its scale, with one entry for each block of the weight."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from registry import Array
from translators.ir.large_arrays import view_key

Sizes = tuple[int, ...]
_MOST_COMPARED = 256  # elements


@dataclass(frozen=True, eq=False, repr=False)
class Blockwise:
    """`values` has an axis for each of the weight's, and then those of one entry, such as a table.

    `block` has a block's size on each axis. The last block on an axis may be cut short.
    """

    values: Array
    block: Sizes

    @staticmethod
    def even(values: Array, shape: Sizes) -> "Blockwise":
        """The parameter of a weight of that shape, whose axes `values` divides into equal blocks."""
        return Blockwise(values, tuple(size // count for size, count in zip(shape, values.shape, strict=False)))

    @staticmethod
    def broadcast(values: Array, shape: Sizes) -> "Blockwise":
        """The parameter of a weight of that shape, from an array that broadcasts to it."""
        return Blockwise.even(values.reshape((1,) * (len(shape) - values.ndim) + values.shape), shape)

    @property
    def counts(self) -> Sizes:
        """The number of blocks along each axis."""
        return self.values.shape[: len(self.block)]

    @property
    def varying_axes(self) -> list[int]:
        return [axis for axis, count in enumerate(self.counts) if count > 1]

    @property
    def key(self) -> Hashable:
        if self.values.size > _MOST_COMPARED:
            return view_key(self.values), self.block
        return self.values.dtype, self.values.shape, self.values.tobytes(), self.block

    def is_by_channel(self) -> bool:
        """Whether it has one entry in all, or one for each position on one axis."""
        axes = self.varying_axes
        return not axes or (len(axes) == 1 and self.block[axes[0]] == 1)

    def spread(self, shape: Sizes, rows: slice) -> Array:
        """Entries that broadcast against those rows of a weight of that shape."""
        values = self.values
        for axis in self.varying_axes:
            if axis == 0:
                values = values[np.arange(shape[0])[rows] // self.block[0]]
            elif self.block[axis] > 1:
                within_weight = (slice(None),) * axis + (slice(shape[axis]),)  # the last block may be cut short
                values = values.repeat(self.block[axis], axis)[within_weight]
        return values

    def refined(self, shape: Sizes, block: Sizes) -> "Blockwise":
        """The same parameter with smaller blocks, each of which lies within one of its own."""
        values = self.values
        for axis, (size, own, wanted) in enumerate(zip(shape, self.block, block, strict=True)):
            if min(own, size) != min(wanted, size):
                values = values.take(np.arange(0, size, wanted) // own, axis)
        return Blockwise(values, block)

    def transposed(self, axes: Sizes) -> "Blockwise":
        order = (*axes, *range(len(axes), self.values.ndim))
        return Blockwise(self.values.transpose(order), tuple(self.block[axis] for axis in axes))

    def taken(self, axis: int, positions: Array) -> "Blockwise":
        """The parameter of the part of the weight that is at those positions on an axis."""
        sources = positions // self.block[axis]
        starts = np.flatnonzero(np.diff(sources)) + 1
        size = int(np.gcd.reduce(starts, initial=len(positions)))
        block = (*self.block[:axis], size, *self.block[axis + 1 :])
        return Blockwise(self.values.take(sources[::size], axis), block)

    def reshaped(self, old: Sizes, new: Sizes, most_entries: int) -> "Blockwise | None":
        """The parameter of the weight in another shape. None if its blocks are then not boxes, or too many."""
        even = self.refined(old, common_block(old, self))
        runs = _runs(even)
        # `kept` is the shape of the values by runs, and `repeated` is that shape once they are broadcast.
        kept: list[int] = []
        repeated: list[int] = []
        counts = []
        for size in new:
            own = _take_runs(runs, size)
            if own is None:
                return None
            outer = own if own[-1].varies else own[:-1]  # an innermost run of one entry is the new block
            kept += [run.length if run.varies else 1 for run in outer]
            repeated += [run.length for run in outer]
            counts.append(math.prod(run.length for run in outer))
        if math.prod(counts) > most_entries:
            return None
        entry = self.values.shape[len(old) :]
        values = np.broadcast_to(even.values.reshape((*kept, *entry)), (*repeated, *entry))
        return Blockwise.even(values.reshape((*counts, *entry)), new)


def common_block(shape: Sizes, *parameters: Blockwise | None) -> Sizes:
    """The largest block that divides the weight, and lies within one block of each parameter."""
    given = [parameter for parameter in parameters if parameter is not None]
    return tuple(
        math.gcd(size, *(parameter.block[axis] for parameter in given if parameter.counts[axis] > 1))
        for axis, size in enumerate(shape)
    )


def joined(parts: Sequence[Blockwise], shapes: Sequence[Sizes], axis: int) -> Blockwise:
    """The parameter of weights of those shapes, once they are concatenated on an axis."""
    first = parts[0]
    if all(part.counts[axis] == 1 and np.array_equal(part.values, first.values) for part in parts):
        others = [part.block[:axis] + part.block[axis + 1 :] for part in parts]
        if len(set(others)) == 1:
            total = sum(shape[axis] for shape in shapes)
            return Blockwise(first.values, (*first.block[:axis], total, *first.block[axis + 1 :]))
    own_blocks = [common_block(shape, part) for part, shape in zip(parts, shapes, strict=True)]
    block = tuple(math.gcd(*sizes) for sizes in zip(*own_blocks, strict=True))
    values = [part.refined(shape, block).values for part, shape in zip(parts, shapes, strict=True)]
    return Blockwise(np.concatenate(values, axis), block)


class _Run(NamedTuple):
    """A factor of the weight's size, and whether the parameter's entry changes along it."""

    length: int
    varies: bool


def _runs(parameter: Blockwise) -> list[_Run]:
    """The weight's size as factors in row-major order, outermost first. Neighbours of one kind are merged."""
    runs: list[_Run] = []
    for count, size in zip(parameter.counts, parameter.block, strict=True):
        for length, varies in ((count, True), (size, False)):
            if runs and runs[-1].varies == varies:
                runs[-1] = _Run(runs[-1].length * length, varies)
            elif length > 1:
                runs.append(_Run(length, varies))
    return runs


def _take_runs(runs: list[_Run], size: int) -> list[_Run] | None:
    """Removes from the front the factors that make up an axis of that size, and returns them."""
    if size <= 1:
        return [_Run(1, varies=False)]
    taken = []
    while size > 1:
        if not runs:
            return None
        length, varies = runs.pop(0)
        part = min(length, size)
        if part == 1 or max(length, size) % part:
            return None
        if length > part:
            runs.insert(0, _Run(length // part, varies))
        taken.append(_Run(part, varies))
        size //= part
    return taken
