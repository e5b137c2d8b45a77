"""Protobuf messages as lists of pieces, so that weights go from their source to the file without a copy between."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from registry import Array
from translators.graph import DType
from translators.mapped import blocks


@dataclass(frozen=True)
class Stored:
    """An array, which is converted to `dtype` and C order only as it is written."""

    array: Array
    dtype: DType

    def __len__(self) -> int:
        return self.array.size * self.dtype.itemsize

    def chunks(self) -> Iterator[memoryview]:
        for block in blocks(self.array):
            yield np.ascontiguousarray(block, self.dtype).reshape(-1).view(np.uint8).data


Piece = bytes | Stored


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
    return [varint(number << 3 | 2) + varint(size(content)), *content]


def chunks(pieces: Iterable[Piece]) -> Iterator[bytes | memoryview]:
    for piece in pieces:
        yield from [piece] if isinstance(piece, bytes) else piece.chunks()


def write(path: Path, pieces: Iterable[Piece]) -> None:
    with path.open("wb") as file:
        file.writelines(chunks(pieces))
