"""A package's `weight.bin`: a 64-byte header, then for each tensor a 64-byte record and its data, all aligned to 64."""

import math
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

from convert.files.reading import map_file
from convert.files.wire import Piece
from convert.formats.coreml.mil.values import Packed
from registry import Array
from translators.builders.coreml.mil_types import MilType

_HEADER = struct.Struct("<II56x")  # the number of tensors, the version
# The sentinel, the type, the data's size, its offset, and its unused bits. Old files hold junk after the offset.
_RECORD = struct.Struct("<IIQQQ32x")
_SENTINEL = 0xDEADBEEF
_VERSION = 2
_ALIGNMENT = 64


class BlobReader:
    def __init__(self, path: Path) -> None:
        self._bytes = map_file(path)

    def read(self, offset: int, kind: MilType) -> Array:
        """The bytes of the tensor whose record is at `offset`, still in the file."""
        if offset + _RECORD.size > self._bytes.size:
            raise ValueError(f"its offset {offset} is past the end of the weight file")
        sentinel, code, size, start, _ = _RECORD.unpack(self._bytes[offset : offset + _RECORD.size].tobytes())
        if sentinel != _SENTINEL or code != kind.blob_code:
            raise ValueError(f"the weight file has no {kind.name} tensor at offset {offset}")
        if start + size > self._bytes.size:
            raise ValueError("the weight file is cut short")
        return self._bytes[start : start + size]


def next_offset(offset: int, size: int) -> int:
    """Where the record after the one at `offset` goes. The first is at `next_offset(0, 0)`."""
    padding = -size % _ALIGNMENT
    return offset + _RECORD.size + size + padding


def blob_pieces(tensors: Sequence[Packed]) -> Iterator[Piece]:
    yield _HEADER.pack(len(tensors), _VERSION)
    end, offset = _HEADER.size, next_offset(0, 0)
    for tensor in tensors:
        size = len(tensor.stored)
        used_bits = math.prod(tensor.shape) * tensor.kind.bits
        unused_bits = -used_bits % 8
        start = offset + _RECORD.size
        yield bytes(offset - end)
        yield _RECORD.pack(_SENTINEL, tensor.kind.blob_code, size, start, unused_bits)
        yield tensor.stored
        end, offset = start + size, next_offset(offset, size)
