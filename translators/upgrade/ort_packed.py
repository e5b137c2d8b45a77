"""onnxruntime's operators on packed weights, as MatMul and Gather on constants that stay packed."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from registry import Array, Invalid, Unsupported, upgrade
from translators.analysis.schema import ORT
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.bit_fields import BitFields
from translators.ir.blockwise import Blockwise
from translators.ir.graph import FLOAT, INT, UINT8, Value, is_integer
from translators.ir.packed import PackedWeight
from translators.ir.packing import from_codes, on_grid, with_table

Bits = Literal[2, 4, 8]

_FP4_MAGNITUDES = np.array([0, 0.0625, 8, 12, 4, 6, 2, 3]) / 12
_FP4 = np.concatenate([_FP4_MAGNITUDES, -_FP4_MAGNITUDES]).astype(FLOAT)
# NormalFloat's levels, from appendix E of the QLoRA paper (arXiv 2305.14314).
_NF4 = np.array(
    [
        *(-1.0, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0.0),
        *(0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1.0),
    ],
    FLOAT,
)


def _check_size(name: str, size: int, wanted: int) -> None:
    if size != wanted:
        raise Invalid(f"input {name!r} has {size} elements, where its attributes and other inputs call for {wanted}")


def _check_positive(**attributes: int) -> None:
    for name, number in attributes.items():
        if number <= 0:
            raise Invalid(f"attribute {name}={number} must be positive")


def _unpacked_rows(name: str, data: Array, bits: int, shape: tuple[int, ...]) -> Array:
    """Numbers of that shape, whose rows each start a new byte."""
    row_bytes = -(-shape[-1] * bits // 8)
    _check_size(name, data.size, math.prod(shape[:-1]) * row_bytes)
    numbers = BitFields.of(data, bits, (*shape[:-1], row_bytes * 8 // bits))
    return numbers if numbers.shape == shape else numbers[..., : shape[-1]]


@upgrade(ORT + "MatMulNBits", ignore={"accuracy_level": "the least accuracy that a runtime may compute with"})
def mat_mul_n_bits(
    g: OnnxBuilder,
    a: Value,
    b: Value,
    scales: Value,
    zero_points: Value | None = None,
    g_idx: Array | None = None,
    bias: Value | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: Bits = 4,
    weight_prepacked: int = 0,
) -> Value:
    if weight_prepacked:
        raise Unsupported("its weights are laid out for one kind of GPU", "save the model without weight_prepacked")
    _check_positive(K=K, N=N, block_size=block_size)
    if 0 in b.shape:  # a projection that is left out
        y = g.full([*g.dims(a)[:-1], N], 0, a.dtype)
        return y if bias is None else y + bias
    count = -(-K // block_size)
    groups = np.arange(K) // block_size if g_idx is None else g_idx.reshape(-1)[:K]
    if groups.size != K or groups.min() < 0 or groups.max() >= count:
        raise Invalid(f"input 'g_idx' must give one of {count} blocks for each of {K} features")
    if b.const is None or scales.const is None or (zero_points and zero_points.const is None):
        y = g.MatMul(a, g.Transpose(_dequantized_at_run_time(g, b, scales, zero_points, groups, N, count, bits)))
        return y if bias is None else y + bias
    codes = _unpacked_rows("B", b.const, bits, (N, count * block_size))
    _check_size("scales", scales.const.size, N * count)
    zero = _zero_points(zero_points.const if zero_points else None, bits, (N, count))
    parameters = [Blockwise(values, (1, block_size)) for values in (scales.const.reshape(N, count), zero)]
    if (groups != np.arange(K) // block_size).any():  # reordering the features makes each group a block again
        order = np.argsort(groups, kind="stable")
        a = g.Gather(a, order, axis=-1)
        codes = codes[:, order]
        parameters = [Blockwise(parameter.values, (1, 1)).taken(1, groups[order]) for parameter in parameters]
    elif count * block_size != K:
        codes = codes[:, :K]
    weights = on_grid(from_codes(codes, a.dtype, bits), *parameters).as_read()
    y = g.MatMul(a, g.constant(weights.T))
    return y if bias is None else y + bias


def _zero_points(given: Array | None, bits: int, shape: tuple[int, ...]) -> Array:
    if given is None:
        return np.broadcast_to(UINT8.type(2 ** (bits - 1)), shape)
    if given.dtype == UINT8:
        return _unpacked_rows("zero_points", given, bits, shape)
    _check_size("zero_points", given.size, math.prod(shape))
    return given.reshape(shape)


def _dequantized_at_run_time(
    g: OnnxBuilder, b: Value, scales: Value, zero_points: Value | None, groups: Array, rows: int, count: int, bits: int
) -> Value:
    def unpacked(data: Value) -> Value:
        shifted = g.Reshape(g.cast(data, INT), [rows, -1, 1]) // (2 ** np.arange(0, 8, bits))
        return g.cast(g.Reshape(g.Mod(shifted, 2**bits), [rows, -1]), scales.dtype)

    def for_each_feature(parameter: Value) -> Value:
        return g.Gather(parameter, groups.astype(INT), axis=1)

    zero: Value | int = 2 ** (bits - 1)
    if zero_points:
        is_packed = zero_points.dtype == UINT8
        zero = for_each_feature(unpacked(zero_points) if is_packed else g.Reshape(zero_points, [rows, count]))
    return (g.slice(unpacked(b), 1, 0, len(groups)) - zero) * for_each_feature(g.Reshape(scales, [rows, count]))


@upgrade(ORT + "MatMulBnb4", ignore={"training_mode": "only tells a runtime what it may keep between runs"})
def mat_mul_bnb4(
    g: OnnxBuilder,
    a: Value,
    b: Array,
    absmax: Array,
    *,
    K: int,
    N: int,
    block_size: int,
    quant_type: Literal[0, 1],
    transB: int = 1,
) -> Value:
    _check_positive(K=K, N=N, block_size=block_size)
    _check_size("B", b.size, (N * K + 1) // 2)
    _check_size("absmax", absmax.size, -(-N * K // block_size))
    # The blocks run on from one row into the next.
    scale = Blockwise(absmax.reshape(-1), (block_size,)).refined((N * K,), (math.gcd(K, block_size),))
    codes = from_codes(BitFields.of(b, 4, (N, K), order="big"), a.dtype)
    weight = replace(codes, scale=Blockwise.even(scale.values.reshape(N, -1), (N, K)))
    matrix = with_table(weight, _NF4 if quant_type else _FP4).as_read()
    return g.MatMul(a, g.constant(matrix.T if transB else matrix))


@upgrade(ORT + "GatherBlockQuantized")
def gather_block_quantized(
    g: OnnxBuilder,
    data: Array,
    indices: Value,
    scales: Array,
    zero_points: Array | None = None,
    *,
    bits: Bits = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Value:
    table = g.constant(_block_quantized(data, scales, zero_points, bits, block_size, quantize_axis).as_read())
    axis = table.axis(gather_axis)
    size = table.size(axis)
    in_range = g.And(g.GreaterOrEqual(indices, -size), g.Less(indices, size))
    if in_range.const is not None and in_range.const.all():
        return g.Gather(table, indices, axis=axis)
    # Any other index gives zeros.
    rows = g.Gather(table, g.Where(in_range, indices, 0), axis=axis)
    return rows * g.unsqueeze(g.cast(in_range, table.dtype), range(indices.rank, rows.rank - axis))


def _block_quantized(
    data: Array, scales: Array, zero_points: Array | None, bits: int, block_size: int, axis: int
) -> PackedWeight:
    if not -data.ndim <= axis < data.ndim:
        raise Invalid(f"its data has rank {data.ndim}, so it has no axis {axis}")
    axis %= data.ndim
    are_floats = not is_integer(data.dtype)
    are_bytes = data.dtype == UINT8
    if are_floats and zero_points is not None:
        raise Invalid(f"data of the type {data.dtype} has no zero points")
    codes = BitFields.of(data, bits, (*data.shape[:-1], data.shape[-1] * 8 // bits)) if are_bytes else data
    length = codes.shape[axis] if are_floats and not block_size else block_size
    _check_positive(block_size=length)
    block = [length if position == axis else 1 for position in range(codes.ndim)]
    if are_floats and scales.ndim == codes.ndim:  # a scale may be shared along the other axes
        for position, size in enumerate(codes.shape):
            if scales.shape[position] == 1 and block[position] == 1:
                block[position] = size
    counts = tuple(-(-size // own) for size, own in zip(codes.shape, block, strict=True))
    if scales.shape != counts:
        raise Invalid(f"its scales have the shape {list(scales.shape)}, for blocks of the shape {list(counts)}")
    zero = None
    if are_bytes:
        zero = _zero_points(zero_points, bits, counts)
    elif zero_points is not None:
        _check_size("zero_points", zero_points.size, scales.size)
        zero = zero_points.astype(np.int8).reshape(counts)
    weight = from_codes(codes, scales.dtype, bits if are_bytes else None)
    return on_grid(weight, Blockwise(scales, tuple(block)), None if zero is None else Blockwise(zero, tuple(block)))
