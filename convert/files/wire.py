"""Protobuf messages as lists of pieces, so that weights go from their source to the file without a copy between."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from registry import Array
from translators.ir.graph import UINT8, DType
from translators.ir.large_arrays import contiguous_blocks


class Stored:
    """An array, which is converted to `dtype` and C order only as it is written."""

    def __init__(self, array: Array, dtype: DType) -> None:
        self.array, self.dtype = array, dtype

    def __len__(self) -> int:
        return self.array.size * self.dtype.itemsize

    def chunks(self) -> Iterator[memoryview]:
        return chunks([self])


Piece = bytes | Stored

_SENT_AT_ONCE = 4 << 20  # bytes

# A field's tag is its number, followed by three bits for one of these wire types.
_VARINT = 0
_FIXED_64 = 1
_LENGTH_DELIMITED = 2
_FIXED_32 = 5


def varint(number: int) -> bytes:
    groups = bytearray()
    while number > 0x7F:
        groups.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*groups, number])


def size(pieces: Iterable[Piece]) -> int:
    return sum(map(len, pieces))


def field(number: int, content: list[Piece]) -> list[Piece]:
    """A field of bytes, of packed numbers, or of a message."""
    return [varint(number << 3 | _LENGTH_DELIMITED) + varint(size(content)), *content]


def _as_arrays(pieces: Iterable[Piece]) -> Iterator[tuple[Array, DType]]:
    """Each array with the type that it is written in. The bytes between two arrays are joined into one."""
    between: list[bytes] = []
    for piece in pieces:
        if isinstance(piece, bytes):
            between.append(piece)
            continue
        if between:
            yield np.frombuffer(b"".join(between), UINT8), UINT8
            between.clear()
        yield piece.array, piece.dtype
    if between:
        yield np.frombuffer(b"".join(between), UINT8), UINT8


def chunks(pieces: Iterable[Piece]) -> Iterator[memoryview]:
    for block in contiguous_blocks(_as_arrays(pieces)):
        yield block.reshape(-1).view(UINT8).data


def write(path: Path, pieces: Iterable[Piece]) -> None:
    pieces = list(pieces)
    with path.open("wb") as file:
        if (total := size(pieces)) >= _SENT_AT_ONCE and hasattr(os, "posix_fallocate"):
            with suppress(OSError):  # only a saving of time; a full disk fails the writes too
                os.posix_fallocate(file.fileno(), 0, total)
        sent = 0
        for chunk in chunks(pieces):
            file.write(chunk)
            if (unsent := file.tell() - sent) >= _SENT_AT_ONCE and hasattr(os, "posix_fadvise"):
                # This advice starts the disk on its work, so that the flush at the end has little to wait for.
                os.posix_fadvise(file.fileno(), sent, unsent, os.POSIX_FADV_DONTNEED)
                sent += unsent


def _read_varint(data: memoryview, position: int) -> tuple[int, int]:
    """The number at that position, and the position after it."""
    if position < len(data) and data[position] < 0x80:
        return data[position], position + 1
    number = 0
    for count, byte in enumerate(data[position : position + 10]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, position + count + 1
    raise DecodeError("a number is cut short")


def long_fields(data: memoryview, start: int, end: int, least: int) -> Iterator[tuple[int, int, int, int]]:
    """The fields of `least` bytes or more in that span: each one's number, start, start of content, and end."""
    while start < end:
        tag, content = _read_varint(data, start)
        wire_type = tag & 7
        if wire_type == _LENGTH_DELIMITED:
            length, content = _read_varint(data, content)
        elif wire_type == _VARINT:
            _, content = _read_varint(data, content)
            length = 0  # the number has been skipped, and nothing follows it
        elif wire_type == _FIXED_64:
            length = 8
        elif wire_type == _FIXED_32:
            length = 4
        else:
            raise DecodeError("a field is of no known kind")
        if content + length > end:
            raise DecodeError("a field is cut short")
        if length >= least:
            yield tag >> 3, start, content, content + length
        start = content + length
