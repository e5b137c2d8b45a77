"""Packed weights from the arrays that formats store them in."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import ml_dtypes
import numpy as np

from registry import Array
from translators.ir.bit_fields import BitFields, is_signed
from translators.ir.blockwise import Blockwise
from translators.ir.graph import FLOAT, INT8, UINT8, DType, is_integer
from translators.ir.large_arrays import assemble, blocks, converted, elementwise
from translators.ir.packed import PackedWeight


def bits_of(array: Any) -> int:
    if isinstance(array, BitFields):
        return array.bits
    limits: Any = ml_dtypes.iinfo if is_integer(array.dtype) else ml_dtypes.finfo
    return int(limits(array.dtype).bits)


def from_codes(codes: Array, dtype: DType, bits: int | None = None) -> PackedWeight:
    """Numbers of any narrow type, read as floats. Floats of up to 8 bits become indices into a table of them all."""
    bits = bits or bits_of(codes)
    precision = dtype if dtype.itemsize == 2 and not is_integer(dtype) else FLOAT
    if codes.dtype.itemsize > 1:
        return PackedWeight(codes, bits, dtype, codes.dtype if codes.dtype == np.float16 else precision)
    if is_integer(codes.dtype):
        return PackedWeight(converted(codes, INT8 if is_signed(codes.dtype) else UINT8), bits, dtype, precision)
    every_number = np.arange(2**bits, dtype=UINT8).view(codes.dtype).astype(np.float16)
    return with_table(PackedWeight(codes.view(UINT8), bits, dtype, precision), every_number)


def with_table(weight: PackedWeight, entries: Array) -> PackedWeight:
    """The weight with one table, which all its codes index."""
    return replace(weight, table=Blockwise(entries.reshape(*[1] * weight.ndim, -1, 1), weight.shape))


def on_grid(weight: PackedWeight, scale: Blockwise, zero: Blockwise | None) -> PackedWeight:
    """The weight with a scale and a zero point."""
    return replace(weight, scale=scale, zero=None if zero is None else _simplest_zero(zero, weight.shape))


def _simplest_zero(zero: Blockwise, shape: tuple[int, ...]) -> Blockwise | None:
    """Zero points that are all the same are kept as one, or as none if they are 0."""
    values = np.asarray(zero.values)
    if not values.size:
        return zero
    first = values.flat[0]
    if (values != first).any():
        return replace(zero, values=values)
    return None if first == 0 else Blockwise.broadcast(np.array(first), shape)


def along_axis(parameter: Array, shape: tuple[int, ...], axis: int, block_size: int = 0) -> Blockwise | None:
    """A scale or a zero point as ONNX gives them. None if it does not fit a weight of that shape."""
    if parameter.size == 1 and not (block_size and parameter.ndim == len(shape)):
        return Blockwise.broadcast(parameter.reshape(()), shape)
    if not -len(shape) <= axis < len(shape):
        return None
    axis %= len(shape)
    if not block_size:
        fits = parameter.shape == (shape[axis],)
        return Blockwise.broadcast(parameter.reshape(-1, *[1] * (len(shape) - 1 - axis)), shape) if fits else None
    block = tuple(block_size if position == axis else 1 for position in range(len(shape)))
    counts = tuple(-(-size // length) for size, length in zip(shape, block, strict=True))
    return Blockwise(parameter, block) if block_size > 0 and parameter.shape == counts else None


def scattered(nonzero: Array, mask: Array) -> Array:
    """An array with those values where `mask` is set, and zeros elsewhere."""

    def pieces() -> Iterator[Array]:
        start = 0
        for block in blocks(mask):
            dense = np.zeros(block.shape, nonzero.dtype)
            end = start + int(np.count_nonzero(block))
            dense[block != 0] = nonzero[start:end]
            start = end
            yield dense

    return assemble(mask.shape, nonzero.dtype, pieces())


def multiplied(weights: Array, factor: float) -> Array:
    """The weights times a factor, computed in float32 or wider. Packed weights stay packed if they can."""
    if factor == 1:
        return weights
    factors = np.array(factor, FLOAT)
    scaled = weights.times(factors) if isinstance(weights, PackedWeight) else None
    if scaled is not None:
        return scaled
    return elementwise(np.multiply, np.result_type(weights.dtype, FLOAT), weights, factors)
