"""A weight as small integers: on an even grid, or as entries of a table. It is read a block at a time."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from registry import Array
from translators.ir.bit_fields import BitFields, packed_pieces
from translators.ir.blockwise import Blockwise, Sizes
from translators.ir.float16 import cast
from translators.ir.graph import FLOAT, INT8, UINT8, DType
from translators.ir.large_arrays import assemble, blocks, release, row_ranges
from translators.ir.packed import PackedWeight
from translators.ir.packing import with_table
from translators.ir.parallel import in_parallel

_PALETTE_SAMPLE, _PALETTE_ROUNDS = 1 << 18, 60
_MOST_COMPARED_BORDERS = 31  # with more, a binary search is faster


class Fit(NamedTuple):
    weight: PackedWeight
    error: float  # the largest in any element
    magnitude: float  # of the largest element


def fit_grid(weights: Array, block: Sizes, bits: int, dtype: DType) -> Fit | None:
    """Each block has a scale that `dtype` holds, and zero stays exact. None if a weight is not finite there."""
    spans_all_rows = block[0] == len(weights)
    spans = row_ranges(weights.shape, 1 if spans_all_rows else block[0])
    least, most = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
    low, high = _limits(weights, spans, block)
    magnitude = float(np.maximum(-low.min(), high.max()))
    if not magnitude <= float(np.finfo(dtype).max):
        return None
    scale = _rounded_up(high / (most - least) - low / (most - least), dtype)
    zero = (np.rint(-low / scale) + least).astype(INT8)
    del low, high  # for small blocks they are large

    def encode(span: slice, rows: Array) -> tuple[Array, Array]:
        own = slice(None) if spans_all_rows else slice(span.start // block[0], span.stop // block[0])
        step, offset = cast(scale[own], FLOAT), zero[own].astype(FLOAT)
        codes = _in_blocks(rows, block) / step
        np.rint(codes, out=codes)
        codes += offset
        codes.clip(least, most, out=codes)
        return codes.astype(INT8).reshape(rows.shape), ((codes - offset) * step).reshape(rows.shape)

    codes, error = _encoded(weights, spans, encode, bits, INT8)
    scales, zeros = (Blockwise(values.reshape(values.shape[::2]), block) for values in (scale, zero))
    return Fit(PackedWeight(codes, bits, dtype, dtype, zero=zeros, scale=scales), error, magnitude)


def _in_blocks(rows: Array, block: Sizes) -> Array:
    """Each axis as two: the blocks, and the positions in one. The rows may be only part of a block."""
    sizes = (min(block[0], len(rows)), *block[1:])
    return rows.reshape([n for total, size in zip(rows.shape, sizes, strict=True) for n in (total // size, size)])


def _limits(weights: Array, spans: list[slice], block: Sizes) -> tuple[Array, Array]:
    """The least and the greatest of each block and of 0, shaped to broadcast against `_in_blocks`."""
    within = tuple(range(1, 2 * weights.ndim, 2))

    def of_rows(span: slice) -> tuple[Array, Array]:
        rows = _in_blocks(cast(weights[span], FLOAT), block)
        found = rows.min(within, keepdims=True), rows.max(within, keepdims=True)
        release(weights[span])
        return found

    shape = [n for total, size in zip(weights.shape, block, strict=True) for n in (total // size, 1)]
    low, high = np.zeros(shape, FLOAT), np.zeros(shape, FLOAT)
    for span, (least, greatest) in zip(spans, in_parallel(of_rows, spans), strict=True):
        own = slice(span.start // block[0], span.start // block[0] + len(least))
        np.minimum(low[own], least, out=low[own])
        np.maximum(high[own], greatest, out=high[own])
    return low, high


def _rounded_up(wanted: Array, dtype: DType) -> Array:
    scale = wanted.astype(dtype)
    return np.where((scale < wanted) | (scale == 0), np.nextafter(scale, dtype.type(np.inf)), scale)


def _encoded(
    weights: Array, spans: list[slice], encode: Callable[[slice, Array], tuple[Array, Array]], bits: int, dtype: DType
) -> tuple[Array, float]:
    """The codes and their largest error. `encode` gives some rows' codes, and the values that those stand for."""
    errors = []

    def measured(span: slice) -> tuple[Array, float]:
        rows = cast(weights[span], FLOAT)
        codes, values = encode(span, rows)
        values -= rows
        release(weights[span])
        return codes, float(max(values.max(), -values.min()))

    def pieces() -> Iterator[Array]:
        for codes, error in in_parallel(measured, spans):
            errors.append(error)
            yield codes

    data = assemble((-(-weights.size * bits // 8),), UINT8, packed_pieces(pieces(), bits))
    return BitFields.of(data, bits, weights.shape, dtype), max(errors)


def fit_palette(weights: Array, bits: int, dtype: DType) -> Fit | None:
    """One table for all the weights. None if a weight is not finite."""
    sample = _sorted_sample(weights)
    if not np.isfinite(sample).all():
        return None
    centres = _k_means(sample, 2**bits)
    table = np.pad(centres, (0, 2**bits - len(centres)), "edge").astype(dtype)
    entries = table.astype(FLOAT)
    borders = entries[1:] / 2 + entries[:-1] / 2

    def encode(_: slice, rows: Array) -> tuple[Array, Array]:
        if len(borders) > _MOST_COMPARED_BORDERS:
            codes = np.searchsorted(borders, rows).astype(UINT8)
        else:
            codes = np.zeros(rows.shape, UINT8)
            for border in borders:
                codes += (rows > border).view(UINT8)
        return codes, entries.take(codes)

    codes, error = _encoded(weights, row_ranges(weights.shape), encode, bits, UINT8)
    return Fit(with_table(PackedWeight(codes, bits, dtype, dtype), table), error, float(max(-sample[0], sample[-1])))


def _sorted_sample(weights: Array) -> Array:
    """Returns a random sample of the weights, sorted, that includes the least and the greatest."""
    share = _PALETTE_SAMPLE / weights.size
    random = np.random.default_rng(0)
    parts, extremes = [], []
    for block in blocks(weights):
        flat = cast(block, FLOAT).reshape(-1)
        parts.append(flat.copy() if share >= 1 else flat[random.integers(flat.size, size=math.ceil(flat.size * share))])
        extremes += [flat.min(), flat.max()]
    return np.sort(np.concatenate([*parts, [np.min(extremes), np.max(extremes)]])).astype(np.float64)


def _k_means(sample: Array, count: int) -> Array:
    """Returns the centres of `count` clusters. In one dimension that needs only a sorted sample and its running sum."""
    centres = np.unique(sample)
    if len(centres) <= count:
        return centres
    # The best spacing follows the cube root of the density, so few rounds are needed from there.
    density, edges = np.histogram(sample, math.isqrt(sample.size))
    spread = np.append(0, np.cumsum(np.cbrt(density)))
    centres = np.interp((np.arange(count) + 0.5) / count * spread[-1], spread, edges)
    sums = np.append(0, np.cumsum(sample))
    for _ in range(_PALETTE_ROUNDS):
        ends = np.r_[0, np.searchsorted(sample, (centres[1:] + centres[:-1]) / 2), sample.size]
        members = np.diff(ends)
        means = np.diff(sums[ends]) / np.maximum(members, 1)
        centres = np.sort(np.where(members > 0, means, centres))
    return centres
