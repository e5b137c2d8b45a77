"""A packed weight in another form with the same values, for a target that lacks its own."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from registry import Array
from translators.ir.bit_fields import is_signed
from translators.ir.blockwise import Blockwise, common_block
from translators.ir.deferred import plain
from translators.ir.graph import FLOAT
from translators.ir.packed import PackedWeight


class Grid(NamedTuple):
    """A scale and a zero point for the same blocks, which divide the weight evenly."""

    scale: Blockwise
    zero: Array  # float32, of the scale's shape

    @staticmethod
    def of(weight: PackedWeight, block: tuple[int, ...] | None = None) -> "Grid":
        shape = weight.shape
        block = block or common_block(shape, weight.scale, weight.zero)
        scale = weight.scale or Blockwise.broadcast(np.ones((), FLOAT), shape)
        zero = weight.zero or Blockwise.broadcast(np.zeros((), FLOAT), shape)
        return Grid(scale.refined(shape, block), zero.refined(shape, block).values.astype(FLOAT))

    def zero_fits(self, bits: int, signed: bool) -> bool:
        """Whether the zero points are integers of that type."""
        least = -(2 ** (bits - 1)) if signed else 0
        return bool(np.array_equal(self.zero, np.rint(self.zero).clip(least, least + 2**bits - 1)))


def has_small_codes(weight: PackedWeight) -> bool:
    return weight.codes.dtype.itemsize == 1


def is_grid(weight: PackedWeight) -> bool:
    return weight.table is None and weight.codes.dtype.kind in "iu"


def is_by_channel(weight: PackedWeight) -> bool:
    """Whether its scales and zero points are one in all, or one for each position on the same axis."""
    block = common_block(weight.shape, weight.scale, weight.zero)
    parted = [own for own, size in zip(block, weight.shape, strict=True) if own < size]
    return parted in ([], [1])


def table_count(weight: PackedWeight) -> int:
    """How many tables `as_palette` makes."""
    return weight.size // int(np.prod(common_block(weight.shape, *weight.parameters.values())))


def as_palette(weight: PackedWeight) -> PackedWeight:
    """Returns the weight with its scales and zero points folded into a table for each block. Codes must fit a byte."""
    shape, codes = weight.shape, weight.codes
    if weight.table is not None and len(weight.parameters) == 1:
        return weight
    block = common_block(shape, *weight.parameters.values())
    if weight.table is None:
        entries = np.arange(2**weight.bits)
        if is_signed(codes.dtype):  # the table is in the order of their bit patterns
            entries[len(entries) // 2 :] -= len(entries)
            codes = plain(codes).view(np.uint8) & (len(entries) - 1)
        table = entries[:, None].astype(FLOAT)
    else:
        table = weight.table.refined(shape, block).values.astype(FLOAT)
    grid = Grid.of(weight, block)
    values = (table - grid.zero[..., None, None]) * grid.scale.values[..., None, None].astype(FLOAT)
    return replace(weight, codes=codes, table=Blockwise(values.astype(weight.precision), block), zero=None, scale=None)


def with_bits(palette: PackedWeight, bits: int) -> PackedWeight:
    """Returns the palette with codes of that width. Its tables are filled up with zeros."""
    assert palette.table is not None
    values = palette.table.values
    if palette.bits == bits:
        return palette
    values = np.pad(values, [(0, 0)] * palette.ndim + [(0, 2**bits - values.shape[-2]), (0, 0)])
    return replace(palette, bits=bits, table=Blockwise(values, palette.table.block))


def without_mask(weight: PackedWeight) -> PackedWeight | None:
    """Returns the weight with a code for 0 in place of its mask, or None if there is no room for such a code."""
    if weight.mask is None:
        return weight
    if weight.table is None:
        grid = Grid.of(weight)
        if is_grid(weight) and not grid.zero_fits(weight.bits, is_signed(weight.codes.dtype)):
            return None
        filler = Blockwise(grid.zero, grid.scale.block).spread(weight.shape, slice(None))
    elif weight.bits < 8:
        filler = np.array(2**weight.bits)  # the first of the zeros with which one more bit fills the table
        weight = with_bits(as_palette(weight), weight.bits + 1)
    else:
        return None
    codes = np.where(plain(weight.mask), weight.codes, filler.astype(weight.codes.dtype))
    return replace(weight, codes=codes, mask=None)


def stored_entries(weight: PackedWeight) -> tuple[Array, Array | None]:
    """The codes as formats store them, and the mask: one for each vector, and none where the mask is 0."""
    codes, mask = weight.codes, weight.mask
    if weight.vector_axis is not None:
        firsts = (slice(None),) * weight.vector_axis + (slice(None, None, weight.vector_length),)
        codes = codes[firsts]
        if mask is not None:
            mask = mask[firsts]
    if mask is not None:
        codes = plain(codes)[plain(mask) != 0]
    return codes, mask
