"""Integers of under eight bits, which lie one after another in bytes."""

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

import numpy as np

from registry import Array
from translators.ir.deferred import Deferred
from translators.ir.graph import INT8, UINT8, DType
from translators.ir.large_arrays import BLOCK_SIZE, assemble, blocks, contiguous_blocks, release, row_ranges, view_key

BitOrder = Literal["little", "big"]  # whether a number's least or most significant bit comes first
_SMALLEST_BAND = 1 << 23  # elements
_MOST_BANDS = 8


def is_signed(dtype: DType) -> bool:
    return dtype.name.startswith("int")  # NumPy's own test does not know int4


def _byte_count(count: int, bits: int) -> int:
    """How many bytes hold `count` numbers of that many bits."""
    return (count * bits + 7) // 8


def unpack_bits(data: Array, bits: int, count: int, order: BitOrder = "little") -> Array:
    """The first `count` numbers in `data`, as uint8."""
    if data.size * 8 < count * bits:
        raise ValueError(f"{data.size} bytes cannot hold {count} values of {bits} bits")
    if 8 % bits:
        digits = np.unpackbits(data, count=count * bits, bitorder=order).reshape(count, bits)
        numbers = np.packbits(digits, axis=1, bitorder=order)[:, 0]
        return numbers if order == "little" else numbers >> (8 - bits)
    numbers = np.empty((data.size, 8 // bits), UINT8)
    for place, shift in enumerate(_shifts(bits, order)):
        numbers[:, place] = (data >> shift) & (2**bits - 1)
    return numbers.reshape(-1)[:count]


def pack_bits(numbers: Array, bits: int, order: BitOrder = "little") -> Array:
    """The low `bits` of each of these 8-bit integers. The last byte is filled with zeros."""
    flat: Array = numbers.reshape(-1).view(UINT8)
    if bits == 8:
        return flat
    if 8 % bits:
        aligned: Array = flat if order == "little" else flat << (8 - bits)
        return np.packbits(np.unpackbits(aligned[:, None], axis=1, count=bits, bitorder=order), bitorder=order)
    data = np.zeros(_byte_count(flat.size, bits), UINT8)
    for place, shift in enumerate(_shifts(bits, order)):
        part = flat[place :: 8 // bits]
        data[: part.size] |= (part & (2**bits - 1)) << shift
    return data


def packed_pieces(pieces: Iterable[Array], bits: int, order: BitOrder = "little") -> Iterator[Array]:
    """As `pack_bits`, for numbers that come a piece at a time."""
    left_over: Array = np.zeros(0, UINT8)
    for piece in pieces:
        flat = np.concatenate([left_over, piece.reshape(-1).view(UINT8)])
        whole = flat.size - flat.size % 8
        left_over = flat[whole:]
        yield pack_bits(flat[:whole], bits, order)
    yield pack_bits(left_over, bits, order)


@cache
def byte_table(bits: int) -> Array:
    """For each of the 256 bytes, the numbers that it holds. With it a Gather unpacks them."""
    return unpack_bits(np.arange(256, dtype=UINT8), bits, 256 * 8 // bits).reshape(256, -1)


def _shifts(bits: int, order: BitOrder) -> range:
    return range(0, 8, bits) if order == "little" else range(8 - bits, -1, -bits)


@dataclass(frozen=True, eq=False, repr=False)
class BitFields(Deferred):
    """An array of `stored_shape` in `data`, transposed by `axes`. `dtype` takes one byte, and may be signed."""

    data: Array
    bits: int
    dtype: DType
    stored_shape: tuple[int, ...]
    axes: tuple[int, ...]
    order: BitOrder

    @staticmethod
    def of(data: Array, bits: int, shape: tuple[int, ...], dtype: DType = UINT8, order: BitOrder = "little") -> Array:
        flat = data.reshape(-1).view(UINT8)
        count = math.prod(shape)
        if flat.size * 8 < count * bits:
            raise ValueError(f"{flat.size} bytes cannot hold {count} values of {bits} bits")
        used = flat[: _byte_count(count, bits)]
        if bits == 8:
            return used.view(dtype).reshape(shape)
        return BitFields(used, bits, dtype, shape, tuple(range(len(shape))), order).array

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return tuple(self.stored_shape[axis] for axis in self.axes)

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(math.prod(self.stored_shape[axis + 1 :]) for axis in self.axes)

    @property
    def key(self) -> Hashable:
        return view_key(self.data), self.bits, self.dtype, self.stored_shape, self.axes, self.order

    @property
    def is_in_stored_order(self) -> bool:
        longer = [axis for axis in self.axes if self.stored_shape[axis] != 1]
        return longer == sorted(longer)

    def elements(self) -> Array:
        spans = (self._span(start, min(start + BLOCK_SIZE, self.size)) for start in range(0, self.size, BLOCK_SIZE))
        return assemble(self.stored_shape, self.dtype, spans).transpose(self.axes)

    def pieces(self) -> Iterator[Array]:
        if not self.shape:
            yield self.elements()
        elif self.is_in_stored_order:
            yield from map(self.rows, row_ranges(self.shape))
        else:
            for band in self._bands():
                yield from contiguous_blocks([(band, self.dtype)])

    def _bands(self) -> Iterator[Array]:
        """A transposed array in parts along its first axis. Each takes a pass over all the bytes, so they are few."""
        count = min(math.ceil(self.size / _SMALLEST_BAND), _MOST_BANDS)
        stored = replace(self, axes=tuple(range(self.ndim)))
        for positions in np.array_split(np.arange(len(self)), min(count, len(self))):
            span = slice(int(positions[0]), int(positions[-1]) + 1)
            if self.axes[0] == 0:
                band = stored.rows(span)
            else:
                index = (slice(None),) * self.axes[0] + (span,)
                shape = np.broadcast_to(0, self.stored_shape)[index].shape
                band = assemble(shape, self.dtype, (piece[index] for piece in stored.pieces()))
            yield band.transpose(self.axes)

    def rows(self, span: slice) -> Array:
        """That part of the first axis, unpacked. The array must be in its stored order."""
        length = math.prod(self.shape[1:])
        return self._span(span.start * length, span.stop * length).reshape(span.stop - span.start, *self.shape[1:])

    def _span(self, start: int, stop: int) -> Array:
        """The numbers from `start` to `stop`, counted in the stored order."""
        first = start - start % 8  # every eighth number starts a byte
        data = self.data[first * self.bits // 8 : _byte_count(stop, self.bits)]
        numbers = unpack_bits(data, self.bits, stop - first, self.order)[start - first :]
        release(data)
        if is_signed(self.dtype):  # shifting up and down again copies the sign into the high bits
            numbers = (numbers << (8 - self.bits)).view(INT8) >> (8 - self.bits)
        return numbers.astype(self.dtype, copy=False)

    def as_type(self, dtype: np.dtype[Any]) -> Array | None:
        byte_type = INT8 if is_signed(self.dtype) else UINT8
        return replace(self, dtype=dtype).array if dtype == byte_type else None

    def _transposed(self, axes: tuple[int, ...]) -> Array:
        return replace(self, axes=tuple(self.axes[axis] for axis in axes)).array

    def _reshaped(self, shape: tuple[int, ...]) -> Array:
        if not self.is_in_stored_order:
            return super()._reshaped(shape)
        return replace(self, stored_shape=shape, axes=tuple(range(len(shape)))).array


@dataclass(frozen=True, eq=False, repr=False)
class PackedBytes(Deferred):
    """The bytes that hold the low `bits` of each of `numbers`, which are 8-bit integers.

    `flips_sign` inverts the top bit of each, which moves the numbers by half their range: from unsigned to signed,
    or back.
    """

    numbers: Array
    bits: int
    order: BitOrder = "little"
    flips_sign: bool = False
    dtype = UINT8

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return (_byte_count(self.numbers.size, self.bits),)

    @property
    def key(self) -> Hashable:
        return view_key(self.numbers), self.bits, self.order, self.flips_sign

    def elements(self) -> Array:
        return assemble(self.shape, self.dtype, self.pieces())

    def pieces(self) -> Iterator[Array]:
        top_bit = 2 ** (self.bits - 1) if self.flips_sign else 0
        if (data := self._stored_bytes()) is not None:
            top_bits = sum(top_bit << shift for shift in range(0, 8, self.bits))
            yield from (block ^ top_bits for block in blocks(data))
            return
        numbers = contiguous_blocks([(self.numbers, self.numbers.dtype)])
        yield from packed_pieces((block.view(UINT8) ^ top_bit for block in numbers), self.bits, self.order)

    def _stored_bytes(self) -> Array | None:
        """The bytes that `numbers` are stored in, if they are already packed in the way that is wanted."""
        source: Any = self.numbers
        if not isinstance(source, BitFields) or (source.bits, source.order) != (self.bits, self.order):
            return None
        fills_bytes = 8 % self.bits == 0 and source.size % 8 == 0
        return source.data if fills_bytes and source.is_in_stored_order else None
