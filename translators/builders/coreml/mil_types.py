"""ML Program's element types."""

from typing import NamedTuple

import ml_dtypes
import numpy as np

from translators.ir.graph import DType


class MilType(NamedTuple):
    number: int  # in MIL.proto's DataType
    name: str  # as `cast` spells it
    dtype: DType
    blob_code: int = 0  # in the file of weights; 0 for a type that it cannot hold
    bits: int = 0  # of a type that is packed closer than bytes


def _type(number: int, name: str, dtype: object, blob_code: int = 0, bits: int = 0) -> MilType:
    return MilType(number, name, np.dtype(dtype), blob_code, bits)  # type: ignore[call-overload]


_TYPES = [
    _type(1, "bool", "?"),
    _type(2, "string", object),
    _type(10, "fp16", "<f2", blob_code=1),
    _type(11, "fp32", "<f4", blob_code=2),
    _type(12, "fp64", "<f8"),
    _type(13, "bf16", ml_dtypes.bfloat16, blob_code=5),
    _type(21, "int8", "i1", blob_code=4),
    _type(22, "int16", "<i2", blob_code=6),
    _type(23, "int32", "<i4", blob_code=14),
    _type(24, "int64", "<i8"),
    _type(25, "int4", "i1", blob_code=8, bits=4),
    _type(31, "uint8", "u1", blob_code=3),
    _type(32, "uint16", "<u2", blob_code=7),
    _type(33, "uint32", "<u4", blob_code=15),
    _type(34, "uint64", "<u8"),
    _type(35, "uint4", "u1", blob_code=11, bits=4),
    _type(36, "uint2", "u1", blob_code=10, bits=2),
    _type(37, "uint1", "u1", blob_code=9, bits=1),
    _type(38, "uint6", "u1", blob_code=13, bits=6),
    _type(39, "uint3", "u1", blob_code=12, bits=3),
    _type(40, "fp8e4m3fn", ml_dtypes.float8_e4m3fn, blob_code=16),
    _type(41, "fp8e5m2", ml_dtypes.float8_e5m2, blob_code=17),
]
BY_NUMBER = {kind.number: kind for kind in _TYPES}
BY_NAME = {kind.name: kind for kind in _TYPES}
BY_DTYPE = {kind.dtype: kind for kind in _TYPES if not kind.bits}
MASK = np.dtype("V1")  # stands for uint1, which NumPy lacks, as the type of a variable
BY_DTYPE[MASK] = BY_NAME["uint1"]
