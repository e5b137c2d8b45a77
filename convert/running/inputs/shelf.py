"""Arrays that wait in a temporary file, so that memory grows with neither a test set nor a model's depth."""

import os
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import IO

import numpy as np

from registry import Array, ConversionError

_MOST_BYTES_IN_MEMORY = 16 << 20
_SMALLEST_STORED = 4096  # bytes


class Shelf:
    def __init__(self) -> None:
        self._bytes_in_memory = 0

    def put(self, arrays: Mapping[str, Array]) -> Mapping[str, Array]:
        return _Shelved(self, {name: self._store(array) for name, array in arrays.items()})

    @cached_property
    def file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the shelf)
        weakref.finalize(self, file.close)
        return file

    def _store(self, array: Array) -> Array | int:
        """The array itself, or its position in the file."""
        if array.nbytes < _SMALLEST_STORED or array.dtype.kind not in "biuf":
            return array
        if self._bytes_in_memory + array.nbytes <= _MOST_BYTES_IN_MEMORY:
            self._bytes_in_memory += array.nbytes
            return array
        try:
            position = self.file.seek(0, os.SEEK_END)
            np.save(self.file, array, allow_pickle=False)
        except OSError as error:
            raise ConversionError(f"the temporary folder cannot hold the tensors to compare: {error}") from error
        return position


class _Shelved(Mapping[str, Array]):
    def __init__(self, shelf: Shelf, entries: dict[str, Array | int]) -> None:
        self._shelf, self._entries = shelf, entries

    def __getitem__(self, name: str) -> Array:
        entry = self._entries[name]
        if not isinstance(entry, int):
            return entry
        self._shelf.file.seek(entry)
        return np.load(self._shelf.file)

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
