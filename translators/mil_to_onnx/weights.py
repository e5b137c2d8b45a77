"""Compressed weights, which stay packed."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from registry import Array, Invalid, mil_to_onnx
from translators.builders.coreml.nn_limits import MAX_RANK
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.bit_fields import BitFields
from translators.ir.blockwise import Blockwise
from translators.ir.deferred import Deferred, plain
from translators.ir.graph import FLOAT, Value
from translators.ir.large_arrays import blocks, converted
from translators.ir.packed import PackedWeight
from translators.ir.packing import along_axis, bits_of, from_codes, on_grid, scattered, with_table


@dataclass(frozen=True, eq=False)
class _Nonzero(Deferred):
    """The entries of a sparse weight where its mask is set, on their way to `constexpr_sparse_to_dense`."""

    weight: PackedWeight
    shape: tuple[int, ...]
    dtype: np.dtype[np.generic]

    def elements(self) -> Array:
        return self.weight.decoded()[plain(self.weight.mask) != 0]


def _parameter(array: Array) -> Array:
    """A table or a scale as a plain array. It may have been compressed itself."""
    return array.decoded() if isinstance(array, PackedWeight) else plain(array)


def _in_blocks(parameter: Array, shape: tuple[int, ...], entry_rank: int = 0) -> Blockwise:
    """Spreads a parameter over data of that shape. Its last `entry_rank` axes are those of one block's entry."""
    counts = parameter.shape[: parameter.ndim - entry_rank]
    if 0 in shape:
        raise Invalid(f"its data {list(shape)} is empty")
    if len(counts) != len(shape) or any(not count or size % count for size, count in zip(shape, counts, strict=True)):
        raise Invalid(f"blocks of the shape {list(counts)} do not divide its data {list(shape)}")
    return Blockwise.even(_parameter(parameter), shape)


def _shift_scale(data: PackedWeight, scale: Array, offset: Array | None) -> PackedWeight:
    zero = None if offset is None else _in_blocks(offset, data.shape)
    return on_grid(replace(data, dtype=scale.dtype, precision=scale.dtype), _in_blocks(scale, data.shape), zero)


def _look_up(indices: PackedWeight, lut: Array, vector_axis: int | None) -> PackedWeight:
    """`lut` is [blocks..., entries, vector]."""
    table = _in_blocks(lut, indices.shape, entry_rank=2)
    entries, length = lut.shape[-2:]
    if entries < 2**indices.bits and any(block.max(initial=0) >= entries for block in blocks(indices.codes)):
        raise Invalid(f"an index is outside its table of {entries} entries")
    # The table loses the entries that no index can reach, and is then padded to a power of two.
    values = table.values[..., : 2**indices.bits, :]
    bits = max((values.shape[-2] - 1).bit_length(), 1)
    values = np.pad(values, [(0, 0)] * indices.ndim + [(0, 2**bits - values.shape[-2]), (0, 0)])
    weight = replace(indices, bits=bits, dtype=lut.dtype, precision=lut.dtype)
    if length > 1:
        axis = (vector_axis or 0) % indices.ndim
        mask = None if weight.mask is None else np.repeat(weight.mask, length, axis)
        weight = replace(weight, codes=np.repeat(weight.codes, length, axis), mask=mask, vector_axis=axis)
    return replace(weight, table=Blockwise.even(values, weight.shape))


def _sparse(nonzero: Array, mask: Array) -> PackedWeight:
    count = sum(np.count_nonzero(block) for block in blocks(mask))
    if nonzero.shape != (count,):
        raise Invalid(f"its mask marks {count} values, and it is given the shape {list(nonzero.shape)}")
    weight = from_codes(scattered(_parameter(nonzero), mask), nonzero.dtype, bits_of(nonzero))
    return replace(weight, mask=mask)


def _with_mask(g: OnnxBuilder, weight: PackedWeight) -> list[Value]:
    assert weight.mask is not None
    count = sum(int(np.count_nonzero(block)) for block in blocks(weight.mask))
    return [g.constant(weight.mask), g.constant(_Nonzero(weight, (count,), weight.dtype).array)]


def _from_bytes(data: Array, bits: int, shape: list[int]) -> Array:
    """Before iOS 18, indices and masks are given as bytes."""
    if len(shape) > MAX_RANK:
        raise Invalid(f"its shape has {len(shape)} axes, and Core ML allows {MAX_RANK}")
    if not 1 <= bits <= 8 or data.size * 8 < math.prod(shape) * bits:
        raise Invalid(f"{data.size} bytes do not hold the shape {shape} at {bits} bits")
    return BitFields.of(data, bits, tuple(shape))


@mil_to_onnx("constexpr_cast")
def constexpr_cast(g: OnnxBuilder, source_val: Array, output_dtype: Literal["fp32"]) -> Value:  # noqa: ARG001
    return g.cast(g.constant(source_val), FLOAT)


@mil_to_onnx("constexpr_affine_dequantize")
def affine_dequantize(g: OnnxBuilder, quantized_data: Array, zero_point: Array, scale: Array, axis: int) -> Value:
    scales, zeros = (along_axis(_parameter(array), quantized_data.shape, axis) for array in (scale, zero_point))
    if scales is None or zeros is None:
        raise Invalid(f"its scale or its zero point does not fit axis {axis} of the shape {list(quantized_data.shape)}")
    return g.constant(on_grid(from_codes(_parameter(quantized_data), scale.dtype), scales, zeros).as_read())


@mil_to_onnx("constexpr_blockwise_shift_scale")
def blockwise_shift_scale(g: OnnxBuilder, data: Array, scale: Array, offset: Array | None = None) -> Value:
    if not isinstance(data, PackedWeight):
        return g.constant(_shift_scale(from_codes(data, scale.dtype), scale, offset).as_read())
    # An offset would also move the zeros of a sparse weight.
    if data.scale is None and data.zero is None and (data.mask is None or offset is None):
        return g.constant(_shift_scale(data, scale, offset).as_read())
    return g.constant(_shift_scale(from_codes(converted(data.elements(), FLOAT), FLOAT), scale, offset).decoded())


@mil_to_onnx("constexpr_lut_to_dense")
def lut_to_dense(
    g: OnnxBuilder, indices: Array, lut: Array, shape: list[int] | None = None, vector_axis: int | None = None
) -> Value:
    """`shape` marks the form before iOS 18."""
    if shape is None:
        return g.constant(_look_up(from_codes(_codes(indices), FLOAT), lut, vector_axis).as_read())
    codes = from_codes(_from_bytes(indices, lut.size.bit_length() - 1, shape), lut.dtype)
    return g.constant(with_table(codes, _parameter(lut)[: 2**codes.bits]).as_read())


def _codes(array: Array) -> Array:
    return array.elements() if isinstance(array, PackedWeight) else array


@mil_to_onnx("constexpr_sparse_to_dense")
def sparse_to_dense(g: OnnxBuilder, nonzero_data: Array, mask: Array, shape: list[int] | None = None) -> Value:
    """`shape` marks the form before iOS 18."""
    if isinstance(nonzero_data, _Nonzero) and np.array_equal(plain(nonzero_data.weight.mask), mask):
        return g.constant(nonzero_data.weight.as_read())
    return g.constant(_sparse(nonzero_data, mask if shape is None else _from_bytes(mask, 1, shape)).as_read())


@mil_to_onnx("constexpr_lut_to_sparse")
def lut_to_sparse(
    g: OnnxBuilder, indices_mask: Array, indices_nonzero_data: Array, lut: Array, vector_axis: int | None = None
) -> list[Value]:
    return _with_mask(g, _look_up(_sparse(indices_nonzero_data, indices_mask), lut, vector_axis))


@mil_to_onnx("constexpr_sparse_blockwise_shift_scale")
def sparse_shift_scale(
    g: OnnxBuilder, data_mask: Array, nonzero_data: Array, scale: Array, offset: Array | None = None
) -> list[Value]:
    return _with_mask(g, _shift_scale(_sparse(nonzero_data, data_mask), scale, offset))
