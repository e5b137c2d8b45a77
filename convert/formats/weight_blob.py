"""A package's `weight.bin`: a 64-byte header, then for each tensor a 64-byte record and its data, all aligned to 64."""

import struct
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from registry import Array
from translators.mil_types import BY_DTYPE, MilType

_HEADER = struct.Struct("<II56x")  # the number of tensors, the version
_RECORD = struct.Struct("<IIQQ40x")  # the sentinel, the type, the data's size, its offset; the rest may hold junk
_SENTINEL, _VERSION, _ALIGNMENT = 0xDEADBEEF, 2, 64


class BlobReader:
    def __init__(self, path: Path) -> None:
        self._bytes = np.asarray(np.memmap(path, np.uint8, "r"))

    def read(self, offset: int, kind: MilType) -> Array:
        """The bytes of the tensor whose record is at `offset`, still in the file."""
        if offset + _RECORD.size > self._bytes.size:
            raise ValueError(f"its offset {offset} is past the end of the weight file")
        sentinel, code, size, start = _RECORD.unpack(self._bytes[offset : offset + _RECORD.size].tobytes())
        if sentinel != _SENTINEL or code != kind.blob_code:
            raise ValueError(f"the weight file has no {kind.name} tensor at offset {offset}")
        if start + size > self._bytes.size:
            raise ValueError("the weight file is cut short")
        return self._bytes[start : start + size]


def next_offset(offset: int, size: int) -> int:
    """Where the record after the one at `offset` goes. The first is at `next_offset(0, 0)`."""
    return offset + _RECORD.size + -(-size // _ALIGNMENT) * _ALIGNMENT


def write_blob(file: BinaryIO, tensors: Sequence[tuple[Array, np.dtype]]) -> None:
    """Each array is converted to its type only as it is written, so that no two copies are held at once."""
    file.write(_HEADER.pack(len(tensors), _VERSION))
    offset = next_offset(0, 0)
    for array, dtype in tensors:
        data = np.ascontiguousarray(array, dtype)
        file.write(bytes(offset - file.tell()))
        file.write(_RECORD.pack(_SENTINEL, BY_DTYPE[dtype].blob_code, data.nbytes, offset + _RECORD.size))
        file.write(data.data.cast("B") if data.dtype != np.float16 else data.view(np.uint16).data.cast("B"))
        offset = next_offset(offset, data.nbytes)
