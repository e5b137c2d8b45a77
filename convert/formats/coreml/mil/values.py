"""Types and literal values as an ML Program's protobuf spells them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from convert.files.wire import Stored
from registry import Array
from translators.builders.coreml.mil_types import MilType
from translators.builders.coreml.nn_weights import Message
from translators.ir.bit_fields import PackedBytes
from translators.ir.dims import Dim

_FIELDS = {"fp32": "floats", "int32": "ints", "int64": "longInts", "bool": "bools", "string": "strings"}


class Packed(NamedTuple):
    """A constant, and its bytes in a type that may be narrower than NumPy's."""

    kind: MilType
    shape: tuple[int, ...]
    stored: Stored

    @staticmethod
    def of(array: Array, kind: MilType, flips_sign: bool = False) -> "Packed":
        """`flips_sign` moves integers by half their range, between an unsigned type and a signed one."""
        if not kind.bits and not flips_sign:
            return Packed(kind, array.shape, Stored(array, kind.dtype))
        numbers = array if array.dtype.itemsize == 1 else array.astype(kind.dtype)
        data = PackedBytes(numbers, kind.bits or 8, flips_sign=flips_sign).array
        return Packed(kind, array.shape, Stored(data, data.dtype))


def tensor_type(kind: MilType, shape: Sequence[Dim] = ()) -> dict[str, Any]:
    dims: list[Any] = [{"constant": {"size": dim}} if isinstance(dim, int) else {"unknown": {}} for dim in shape]
    return {"tensorType": {"dataType": kind.number, "rank": len(dims), "dimensions": dims}}


def set_immediate(tensor: Message, value: Packed) -> None:
    """Puts the constant's elements into a TensorValue message."""
    elements = np.asarray(value.stored.array.astype(value.stored.dtype))
    if field := _FIELDS.get(value.kind.name):
        getattr(tensor, field).values.extend(elements.ravel().tolist())
    else:
        tensor.bytes.values = elements.tobytes()
