"""The standard nodes that turn a packed weight's initializers into floats."""

import math
from collections.abc import Hashable
from typing import Any

import ml_dtypes
import numpy as np
from onnx import helper

from convert.hub.compression import forms
from convert.hub.compression.forms import Grid
from registry import Array
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.bit_fields import PackedBytes, byte_table, is_signed
from translators.ir.blockwise import Blockwise, Sizes, common_block
from translators.ir.graph import FLOAT, INT32, UINT8, DType, Value
from translators.ir.large_arrays import view_key
from translators.ir.packed import PackedWeight

BLOCKS_OPSET = 21  # from which DequantizeLinear takes blocks, and integers of 4 and 16 bits
_HALF_SCALE_OPSET = 19  # from which its scale may be float16
_CHANNELS_OPSET = 13  # from which it takes a scale for each channel
_FIRST_OPSET = 10
_FOUR_BITS = {True: np.dtype(ml_dtypes.int4), False: np.dtype(ml_dtypes.uint4)}  # by whether they are signed


def dequantize_opset(weight: PackedWeight) -> int | None:
    """Returns the first opset whose DequantizeLinear takes the weight as it is, if any does."""
    if not forms.is_grid(weight) or weight.mask is not None or weight.bits not in (4, 8, 16):
        return None
    if (block := _dequantize_block(weight)) is None:
        return None
    if not Grid.of(weight, block).zero_fits(weight.bits, is_signed(weight.codes.dtype)):
        return None
    if weight.bits != 8 or not forms.is_by_channel(weight):
        return BLOCKS_OPSET
    return _FIRST_OPSET if block == weight.shape else _CHANNELS_OPSET


def _dequantize_block(weight: PackedWeight) -> Sizes | None:
    """The operator has one scale, one for each channel, or blocks along one axis, of which the last may be short."""
    if forms.is_by_channel(weight):
        return common_block(weight.shape, weight.scale, weight.zero)
    blocks = {parameter.block for parameter in weight.parameters.values() if parameter.varying_axes}
    block = blocks.pop() if len(blocks) == 1 else common_block(weight.shape, weight.scale, weight.zero)
    return block if sum(size > 1 for size in block) <= 1 else None


class Unpacker:
    """Its nodes bypass the builder's folding. Initializers that several weights have in common are stored once."""

    def __init__(self, g: OnnxBuilder, opset: int) -> None:
        self._g, self._opset = g, opset
        self._initializers: dict[Hashable, Value] = {}
        self.stored_bytes = 0  # of all initializers so far

    def node(self, op: str, *inputs: Any, dtype: DType | None = None, **attributes: Any) -> Value:
        operands = [self._g.value(x) for x in inputs]
        result = self._g.variable(operands[0].dtype if dtype is None else dtype, None)
        self._g.attach(op, operands, [result], attributes)
        return result

    def _cast(self, x: Value, dtype: DType) -> Value:
        return x if x.dtype == dtype else self.node("Cast", x, dtype=dtype, to=helper.np_dtype_to_tensor_dtype(dtype))

    def _initializer(self, array: Array, dtype: DType | None = None) -> Value:
        """With a `dtype` of four bits, `array` has a byte for each element."""
        dtype = array.dtype if dtype is None else dtype
        if (key := (view_key(array), dtype)) not in self._initializers:
            self._initializers[key] = Value(dtype, array.shape, array)
            self.stored_bytes += array.nbytes // 2 if dtype in _FOUR_BITS.values() else array.nbytes
        return self._initializers[key]

    def _floats(self, array: Array) -> Value:
        return self._cast(self._initializer(array), FLOAT)

    def _rounded(self, values: Value, weight: PackedWeight) -> Value:
        return self._cast(self._cast(values, weight.precision), weight.dtype)

    def by_dequantize(self, weight: PackedWeight) -> Value:
        """Expands the weight with DequantizeLinear, which lets a runtime keep it packed."""
        block = _dequantize_block(weight)
        assert block is not None
        grid, codes = Grid.of(weight, block), weight.codes
        dtype = _FOUR_BITS[is_signed(codes.dtype)] if weight.bits == 4 else codes.dtype
        shape, attributes = grid.scale.counts, {}
        if not forms.is_by_channel(weight):
            attributes = {"axis": block.index(max(block)), "block_size": max(block)}
        elif axes := grid.scale.varying_axes:
            shape, attributes = (-1,), {"axis": axes[0]}
        else:
            shape = ()
        scale = self._initializer(grid.scale.values.reshape(shape))
        if scale.dtype != weight.precision or self._opset < _HALF_SCALE_OPSET:
            scale = self._cast(scale, FLOAT)
        inputs = [self._initializer(codes, dtype), scale]
        if grid.zero.any() or weight.bits == 8:  # tools that run QDQ models expect one
            inputs.append(self._initializer(grid.zero.astype(codes.dtype).reshape(shape), dtype))
        return self._rounded(self.node("DequantizeLinear", *inputs, dtype=scale.dtype, **attributes), weight)

    def by_arithmetic(self, weight: PackedWeight) -> Value:
        """Expands the weight with plain operators, which a runtime folds as it loads the model."""
        if weight.is_only_narrow:
            return self._rounded(self._initializer(weight.codes), weight)
        codes, mask = forms.stored_entries(weight)
        if mask is None:
            shape = codes.shape
            values = self._numbers(codes, weight.bits)
        else:
            # Each place reads the code that its count of set bits gives, or else the 0 that is put before them.
            is_set = self._cast(self.node("Reshape", self._numbers(mask, 1), [-1]), INT32)
            places = self.node("Mul", self.node("CumSum", is_set, 0), is_set)
            stored = self._numbers(np.insert(codes, 0, 0), weight.bits)
            shape = mask.shape
            values = self.node("Reshape", self.node("Gather", stored, places), list(shape))
        values = self._cast(values, FLOAT) if weight.table is None else self._look_up(weight, values, shape)
        zero = _with_sign_offset(weight)
        for op, parameter in (("Sub", zero), ("Mul", weight.scale)):
            if parameter is not None:
                values = self._by_blocks(op, values, weight.shape, parameter)
        if weight.mask is not None and (weight.table is not None or zero is not None):
            values = self.node("Mul", values, self._cast(self._numbers(weight.mask, 1), FLOAT))
        return self._rounded(values, weight)

    def _numbers(self, codes: Array, bits: int) -> Value:
        """Signed codes of under eight bits come out moved up by half their range."""
        if bits >= 8:
            return self._initializer(codes)
        data = PackedBytes(codes, bits, flips_sign=is_signed(codes.dtype)).array
        digit_bits = math.gcd(bits, 8)
        table = byte_table(digit_bits)
        count = codes.size * bits // digit_bits
        digits = self.node("Gather", self._initializer(table), self._cast(self._initializer(data), INT32))
        if data.size * table.shape[1] != count:
            digits = self.node("Slice", self.node("Reshape", digits, [-1]), [0], [count])
        if digit_bits < bits:
            powers = 2.0 ** np.arange(0, bits, digit_bits, dtype=FLOAT)
            digits = self.node("MatMul", self.node("Reshape", self._cast(digits, FLOAT), [-1, len(powers)]), powers)
            digits = self._cast(digits, UINT8)
        return self.node("Reshape", digits, list(codes.shape))

    def _look_up(self, weight: PackedWeight, codes: Value, shape: Sizes) -> Value:
        assert weight.table is not None
        table = weight.table.refined(weight.shape, common_block(weight.shape, weight.table))
        places = self._cast(codes, INT32)
        entries, length = table.values.shape[-2:]
        if table.varying_axes:
            first_entries = np.arange(math.prod(table.counts), dtype=INT32).reshape(table.counts) * entries
            places = self._by_blocks("Add", places, shape, Blockwise.even(first_entries, shape))
        if weight.vector_axis is None:
            return self.node("Gather", self._floats(table.values.reshape(-1)), places)
        vectors = self.node("Gather", self._floats(table.values.reshape(-1, length)), places)
        order = list(range(weight.ndim))
        order.insert(weight.vector_axis + 1, weight.ndim)
        return self.node("Reshape", self.node("Transpose", vectors, perm=order), list(weight.shape))

    def _by_blocks(self, op: str, x: Value, shape: Sizes, parameter: Blockwise) -> Value:
        """An axis with several blocks of several elements is split in two, so that the parameter broadcasts."""
        even = parameter.refined(shape, common_block(shape, parameter))
        view, counts = [], []
        for count, size in zip(even.counts, even.block, strict=True):
            if count > 1 and size > 1:
                view += [count, size]
                counts += [count, 1]
            else:
                view.append(count * size)
                counts.append(count)
        operand = self._cast(self._initializer(even.values.reshape(counts)), x.dtype)
        if len(view) == len(shape):
            return self.node(op, x, operand)
        return self.node("Reshape", self.node(op, self.node("Reshape", x, view), operand), list(shape))


def _with_sign_offset(weight: PackedWeight) -> Blockwise | None:
    """The zero points for the codes as `_numbers` gives them, in as few bytes as hold them."""
    is_moved = weight.bits < 8 and is_signed(weight.codes.dtype)
    if weight.zero is None and not is_moved:
        return None
    zero = weight.zero or Blockwise.broadcast(np.zeros((), FLOAT), weight.shape)
    values = zero.values.astype(FLOAT) + (2 ** (weight.bits - 1) if is_moved else 0)
    for dtype in (np.uint8, np.int8, np.float16):
        with np.errstate(invalid="ignore", over="ignore"):
            if np.array_equal(narrow := values.astype(dtype), values):
                return Blockwise(narrow, zero.block)
    return Blockwise(values, zero.block)
