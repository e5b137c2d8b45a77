"""Types and literal values as an ML Program's protobuf spells them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from convert.files.wire import Stored
from registry import Array
from translators.builders.coreml.mil_types import BY_NAME, MilType, pack_bits
from translators.ir.dims import Dim

_FIELDS = {"fp32": "floats", "int32": "ints", "int64": "longInts", "bool": "bools", "string": "strings"}


@dataclass(frozen=True)
class Packed:
    """A constant, and its bytes in a type that may be narrower than NumPy's."""

    kind: MilType
    shape: tuple[int, ...]
    stored: Stored

    @staticmethod
    def of(array: Array, kind: MilType) -> "Packed":
        if not kind.bits:
            return Packed(kind, array.shape, Stored(array, kind.dtype))
        data = pack_bits(array.astype(kind.dtype), kind.bits, "little")
        return Packed(kind, array.shape, Stored(data, data.dtype))


def tensor_type(kind: MilType, shape: Sequence[Dim] = ()) -> dict[str, Any]:
    dims: list[Any] = [{"constant": {"size": dim}} if isinstance(dim, int) else {"unknown": {}} for dim in shape]
    return {"tensorType": {"dataType": kind.number, "rank": len(dims), "dimensions": dims}}


def immediate(value: Packed) -> dict[str, Any]:
    if field := _FIELDS.get(value.kind.name):
        tensor = {field: {"values": value.stored.array.astype(value.kind.dtype).ravel().tolist()}}
    else:
        tensor = {"bytes": {"values": b"".join(value.stored.chunks())}}
    return {"type": tensor_type(value.kind, value.shape), "immediateValue": {"tensor": tensor}}


def text(string: str) -> dict[str, Any]:
    return {"type": tensor_type(BY_NAME["string"]), "immediateValue": {"tensor": {"strings": {"values": [string]}}}}


def literal_list(items: Array, kind: MilType) -> dict[str, Any]:
    values = [immediate(Packed.of(np.array(item, kind.dtype), kind)) for item in items]
    declared = {"listType": {"type": tensor_type(kind), "length": {"constant": {"size": len(values)}}}}
    return {"type": declared, "immediateValue": {"list": {"values": values}}}
