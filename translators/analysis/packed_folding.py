"""The folding of nodes that make a packed weight, or that can change one without expanding it."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import onnx

from registry import Array
from translators.analysis.schema import plain_attribute
from translators.ir.bit_fields import BitFields, byte_table
from translators.ir.deferred import plain
from translators.ir.graph import FLOAT, UINT8, Value, is_integer, padded
from translators.ir.large_arrays import converted, elementwise
from translators.ir.packed import FEWEST_PACKED, PackedWeight, concatenated
from translators.ir.packing import along_axis, from_codes, on_grid, with_table

Inputs = Sequence[Any]  # arrays, with None for omitted ones
Attributes = Mapping[str, Any]


def fold_packed(proto: onnx.NodeProto, arrays: Inputs, outputs: Sequence[Value]) -> list[Array] | None:
    """The outputs' values, if they are packed weights. The outputs' shapes must be fixed."""
    if proto.op_type not in _RULES or max(array.size for array in arrays if array is not None) < FEWEST_PACKED:
        return None
    attributes = {attribute.name: plain_attribute(attribute) for attribute in proto.attribute}
    result = _RULES[proto.op_type](arrays, attributes, outputs)
    return result if result is None or isinstance(result, list) else [result]


def _can_be_packed(y: Value) -> bool:
    """Whether it has one of the types that a packed weight decodes to."""
    return y.dtype.name in ("float32", "float16", "bfloat16")


def _dequantize(inputs: Inputs, attributes: Attributes, outputs: Sequence[Value]) -> Array | None:
    codes, scale, zero = padded(inputs, 3)
    if codes.dtype.itemsize > 2 or not _can_be_packed(outputs[0]):
        return None
    layout = codes.shape, attributes.get("axis", 1), attributes.get("block_size", 0)
    scales = along_axis(scale if scale.dtype.kind == "f" else scale.astype(FLOAT), *layout)
    zeros = None if zero is None else along_axis(zero.astype(np.int32 if is_integer(zero.dtype) else FLOAT), *layout)
    if scales is None or (zero is not None and zeros is None):
        return None
    return on_grid(from_codes(codes, outputs[0].dtype), scales, zeros).as_read()


def _cast(inputs: Inputs, _: Attributes, outputs: Sequence[Value]) -> Array | None:
    x, y = inputs[0], outputs[0]
    if isinstance(x, PackedWeight):
        return x.as_type(y.dtype)
    is_code = is_integer(x.dtype) and x.dtype.itemsize == 1 and x.ndim > 1
    is_widened = (is_code and _can_be_packed(y)) or (x.dtype == np.float16 and y.dtype == FLOAT)
    return from_codes(x, y.dtype).as_read() if is_widened else None


def _arithmetic(apply: Callable[[PackedWeight, Array], Array | None], commutes: bool = False) -> Callable[..., Any]:
    def rule(inputs: Inputs, _: Attributes, outputs: Sequence[Value]) -> Array | None:
        weight, other = inputs
        if commutes and not isinstance(weight, PackedWeight):
            weight, other = other, weight
        if not isinstance(weight, PackedWeight) or weight.shape != outputs[0].shape or other.size == weight.size:
            return None
        return apply(weight, other.decoded() if isinstance(other, PackedWeight) else other)

    return rule


def _gather(inputs: Inputs, attributes: Attributes, outputs: Sequence[Value]) -> Array | None:
    x, indices = inputs
    y = outputs[0]
    axis = attributes.get("axis", 0)
    if isinstance(x, PackedWeight) and x.ndim == 1:  # a table that was itself stored as float16
        x = x.decoded()
    if isinstance(x, PackedWeight):
        return _gather_from_packed(x, indices, axis, y)
    if x.dtype == UINT8 and axis == 0 and x.shape in ((256, 2), (256, 4), (256, 8)):
        return _as_bit_fields(x, indices, y)
    return _as_palette(x, indices, y)


def _gather_from_packed(x: PackedWeight, indices: Array, axis: int, y: Value) -> Array | None:
    axis %= x.ndim
    if indices.size > x.shape[axis]:
        return None
    taken = x.taken(axis, plain(indices).reshape(-1) % x.shape[axis])
    return None if taken is None else taken.reshape(y.static_shape)


def _as_bit_fields(table: Array, indices: Array, y: Value) -> Array | None:
    """A Gather from `byte_table` unpacks the narrow numbers that its indices hold."""
    bits = 8 // table.shape[1]
    if not np.array_equal(table, byte_table(bits)):
        return None
    return BitFields.of(converted(indices, UINT8), bits, y.static_shape)


def _as_palette(x: Array, indices: Array, y: Value) -> Array | None:
    """ONNX spells a palette as a Gather from a short vector, with many indices."""
    bits = (x.size - 1).bit_length()
    is_table = x.shape == (2**bits,) and 1 <= bits <= 8 and _can_be_packed(y)
    if not is_table or indices.dtype != np.int32 or indices.ndim < 2 or indices.size < 4 * x.size:
        return None
    codes = elementwise(lambda block: block % x.size, UINT8, indices)
    return with_table(from_codes(codes, y.dtype, bits), x).as_read()


def _split(inputs: Inputs, attributes: Attributes, outputs: Sequence[Value]) -> list[Array] | None:
    if not isinstance(weight := inputs[0], PackedWeight):
        return None
    axis = attributes.get("axis", 0) % weight.ndim
    ends = np.cumsum([y.size(axis) for y in outputs]).tolist()
    earlier_axes = (slice(None),) * axis
    return [weight[(*earlier_axes, slice(start, end))] for start, end in pairwise([0, *ends])]


_RULES: dict[str, Callable[[Inputs, Attributes, Sequence[Value]], Any]] = {
    "Cast": _cast,
    "Concat": lambda inputs, attributes, _: concatenated(inputs, attributes["axis"]),
    "DequantizeLinear": _dequantize,
    "Gather": _gather,
    "Mul": _arithmetic(PackedWeight.times, commutes=True),
    "Split": _split,
    "Sub": _arithmetic(PackedWeight.minus),
}
