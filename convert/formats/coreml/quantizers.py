"""A weight as small integers: on an even grid, or as entries of a table."""

import math
from dataclasses import dataclass

import numpy as np

from registry import Array
from translators.ir.graph import DType

_PALETTE_SAMPLE, _PALETTE_ROUNDS = 1 << 20, 60
_GRID_SAMPLE, _GRID_TOLERANCE = 24, 2e-4  # in steps; float32 rounds 255 steps to within 3e-5


@dataclass(frozen=True)
class Grid:
    """Each row is (codes - zero) * scale. `codes` is [rows, length], and the others are [rows, 1]."""

    bits: int
    codes: Array  # uint8
    scale: Array  # float32
    zero: Array  # float32

    def values(self) -> Array:
        return (self.codes - self.zero) * self.scale


@dataclass(frozen=True)
class Palette:
    bits: int
    codes: Array  # uint8
    table: Array  # float32, with 2 ** bits entries

    def values(self) -> Array:
        return self.table[self.codes]


def fit_grid(rows: Array, bits: int, dtype: DType) -> Grid:
    """Zero stays exact, and the scale is one that `dtype` holds."""
    top = 2**bits - 1
    low, high = np.minimum(rows.min(1, keepdims=True), 0), np.maximum(rows.max(1, keepdims=True), 0)
    wanted = high / top - low / top
    scale = wanted.astype(dtype)
    scale = np.where((scale < wanted) | (scale == 0), np.nextafter(scale, dtype.type(np.inf)), scale).astype(np.float32)
    zero = np.rint(-low / scale)
    return Grid(bits, (np.rint(rows / scale) + zero).clip(0, top).astype(np.uint8), scale, zero)


def find_grid(rows: Array) -> Grid | None:
    """The 8-bit grids that the rows already lie on, if they all do. Folding may have scaled each row since."""
    largest = np.abs(rows).max(1, keepdims=True)
    largest[largest == 0] = 1
    counts = np.zeros_like(largest)
    for index, row in enumerate(rows):
        if not (count := _step_count(row / largest[index])):
            return None
        counts[index] = count
    scale = largest / counts
    steps = np.rint(rows / scale)
    # The division may miss the original scale by its last bit.
    nearby = np.stack([scale, np.nextafter(scale, np.inf), np.nextafter(scale, 0)])
    errors = [np.abs(steps * candidate - rows).sum(1, keepdims=True) for candidate in nearby]
    scale = np.take_along_axis(nearby, np.argmin(errors, axis=0)[None], axis=0)[0]
    zero = -np.minimum(steps.min(1, keepdims=True), 0)
    codes = steps + zero
    return Grid(8, codes.astype(np.uint8), scale, zero) if codes.max() <= 255 else None


def _step_count(row: Array) -> int:
    """The fewest steps from 0 to 1 that hit every number of `row`, or 0 if 255 do not."""
    counts = np.arange(1, 256, dtype=np.float32)
    sample = row[:: -(-row.size // _GRID_SAMPLE), None] * counts
    for count in counts[np.abs(sample - np.rint(sample)).max(0) < _GRID_TOLERANCE]:
        if np.abs((steps := row * count) - np.rint(steps)).max() < _GRID_TOLERANCE:
            return int(count)
    return 0


def fit_palette(weights: Array, bits: int, dtype: DType) -> Palette:
    """By k-means, which in one dimension needs only a sorted sample and its running sum."""
    flat, count = weights.reshape(-1), 2**bits
    chosen = np.random.default_rng(0).integers(flat.size, size=_PALETTE_SAMPLE) if flat.size > _PALETTE_SAMPLE else ...
    sample = np.sort(np.append(flat[chosen], [flat.min(), flat.max()])).astype(np.float64)
    centres = np.unique(sample)
    if len(centres) > count:
        # The best spacing follows the cube root of the density, so few rounds are needed from there.
        density, edges = np.histogram(sample, math.isqrt(sample.size))
        spread = np.append(0, np.cumsum(np.cbrt(density)))
        centres = np.interp((np.arange(count) + 0.5) / count * spread[-1], spread, edges)
        sums = np.append(0, np.cumsum(sample))
        for _ in range(_PALETTE_ROUNDS):
            ends = np.r_[0, np.searchsorted(sample, (centres[1:] + centres[:-1]) / 2), sample.size]
            centres = np.sort(np.where(np.diff(ends), np.diff(sums[ends]) / np.maximum(np.diff(ends), 1), centres))
    table = np.pad(centres, (0, count - len(centres)), "edge").astype(dtype).astype(np.float32)
    borders = table[1:].astype(np.float64) / 2 + table[:-1] / 2
    return Palette(bits, np.searchsorted(borders, weights).astype(np.uint8), table)
