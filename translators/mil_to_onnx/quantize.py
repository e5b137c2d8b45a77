"""Compressed weights, which are expanded, and quantized activations."""

import math
from typing import Literal

import numpy as np

from registry import Array, Invalid, mil_to_onnx
from translators.builders.coreml.mil_types import unpack_bits
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Value
from translators.ir.match import Op, match


def _along(parameter: Array, axis: int, rank: int) -> Array:
    return parameter.reshape([-1] + [1] * (rank - 1 - axis % rank)) if parameter.ndim == 1 else parameter


def _in_blocks(parameter: Array, shape: tuple[int, ...]) -> tuple[Array, list[int]]:
    """A parameter with one entry for each block, and the view of `shape` against which it broadcasts."""
    if parameter.ndim != len(shape) or any(size % count for size, count in zip(shape, parameter.shape, strict=True)):
        raise Invalid(f"blocks of the shape {list(parameter.shape)} do not divide its data {list(shape)}")
    view = [n for size, count in zip(shape, parameter.shape, strict=True) for n in (count, size // count)]
    return parameter.reshape([n for count in parameter.shape for n in (count, 1)]), view


def _shift_scale(data: Array, scale: Array, offset: Array | None) -> Array:
    factor, view = _in_blocks(scale, data.shape)
    values = data.reshape(view).astype(np.float32)
    if offset is not None:
        values -= offset.reshape(factor.shape).astype(np.float32)
    values *= factor
    return values.reshape(data.shape).astype(scale.dtype, copy=False)


def _look_up(indices: Array, lut: Array, vector_axis: int | None) -> Array:
    """`lut` is [blocks..., entries, vector]."""
    *blocks, entries, length = lut.shape
    first_entry, view = _in_blocks(
        np.arange(math.prod(blocks), dtype=np.int32).reshape(blocks) * entries, indices.shape
    )
    if indices.size and indices.max() >= entries:
        raise Invalid(f"an index is outside its table of {entries} entries")
    vectors = lut.reshape(-1, length)[(first_entry + indices.reshape(view)).reshape(indices.shape)]
    axis, shape = (vector_axis or 0) % indices.ndim, list(indices.shape)
    shape[axis] *= length
    return np.moveaxis(vectors, -1, axis + 1).reshape(shape)


def _dense(nonzero: Array, mask: Array) -> Array:
    dense = np.zeros(mask.shape, nonzero.dtype)
    dense[mask != 0] = nonzero
    return dense


@mil_to_onnx("constexpr_cast")
def constexpr_cast(g: OnnxBuilder, source_val: Array, output_dtype: Literal["fp32"]) -> Value:  # noqa: ARG001
    return g.constant(source_val.astype(FLOAT))


@mil_to_onnx("constexpr_affine_dequantize")
def affine_dequantize(g: OnnxBuilder, quantized_data: Array, zero_point: Array, scale: Array, axis: int) -> Value:
    zero, factor = (_along(p.astype(np.float32), axis, quantized_data.ndim) for p in (zero_point, scale))
    return g.constant(np.asarray((quantized_data - zero) * factor, scale.dtype))


@mil_to_onnx("constexpr_blockwise_shift_scale")
def blockwise_shift_scale(g: OnnxBuilder, data: Array, scale: Array, offset: Array | None = None) -> Value:
    return g.constant(_shift_scale(data, scale, offset))


@mil_to_onnx("constexpr_lut_to_dense")
def lut_to_dense(
    g: OnnxBuilder, indices: Array, lut: Array, shape: list[int] | None = None, vector_axis: int | None = None
) -> Value:
    """`shape` marks the form before iOS 18, whose indices are packed in bytes."""
    if shape is None:
        return g.constant(_look_up(indices, lut, vector_axis))
    return g.constant(lut[unpack_bits(indices.ravel(), lut.size.bit_length() - 1, math.prod(shape))].reshape(shape))


@mil_to_onnx("constexpr_sparse_to_dense")
def sparse_to_dense(g: OnnxBuilder, nonzero_data: Array, mask: Array, shape: list[int] | None = None) -> Value:
    """`shape` marks the form before iOS 18, whose mask is packed in bytes."""
    return g.constant(
        _dense(nonzero_data, mask if shape is None else unpack_bits(mask.ravel(), 1, math.prod(shape)).reshape(shape))
    )


@mil_to_onnx("constexpr_lut_to_sparse")
def lut_to_sparse(
    g: OnnxBuilder, indices_mask: Array, indices_nonzero_data: Array, lut: Array, vector_axis: int | None = None
) -> list[Value]:
    mask = np.repeat(indices_mask, lut.shape[-1], vector_axis or 0)
    return [
        g.constant(mask),
        g.constant(_look_up(_dense(indices_nonzero_data, indices_mask), lut, vector_axis)[mask != 0]),
    ]


@mil_to_onnx("constexpr_sparse_blockwise_shift_scale")
def sparse_shift_scale(
    g: OnnxBuilder, data_mask: Array, nonzero_data: Array, scale: Array, offset: Array | None = None
) -> list[Value]:
    return [
        g.constant(data_mask),
        g.constant(_shift_scale(_dense(nonzero_data, data_mask), scale, offset)[data_mask != 0]),
    ]


@mil_to_onnx("quantize")
def quantize(
    g: OnnxBuilder,
    input: Value,
    scale: Array,
    output_dtype: Literal["int8", "uint8"],
    zero_point: Array | None = None,
    axis: int | None = None,
) -> Value:
    factor, zero = np.broadcast_arrays(
        scale.astype(FLOAT), np.asarray(0 if zero_point is None else zero_point, output_dtype)
    )
    return g.QuantizeLinear(g.cast(input, FLOAT), factor, zero, axis=axis)


@mil_to_onnx("dequantize")
def dequantize(g: OnnxBuilder, input: Value, scale: Array, zero_point: Array | None = None, axis: int = 0) -> Value:
    source = found["source"] if (found := match(Op("Cast", "source"), input)) else None
    if source and source.dtype.itemsize == 1 and source.dtype != bool:  # keeps a QuantizeLinear beside its partner
        factor, zero = np.broadcast_arrays(scale, np.asarray(0 if zero_point is None else zero_point, source.dtype))
        return g.DequantizeLinear(source, factor, zero, axis=axis if factor.ndim else None)
    shift = 0 if zero_point is None else _along(zero_point.astype(FLOAT), axis, input.rank)
    return (g.cast(input, FLOAT) - shift) * _along(scale, axis, input.rank)
