"""Where computed weights are kept: in memory, which is counted, or in mapped temporary files."""

import math
import mmap
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from registry import Array, ConversionError

_FILE_BYTES = 256 << 20  # arrays share files, because each map holds a file descriptor
_ALIGNMENT = 64


class _ScratchFile(mmap.mmap):
    """Mapped for reading, and written as a file, so that a full disk is an error and not a signal."""

    file: Any
    used = 0

    @classmethod
    def create(cls, size: int) -> "_ScratchFile":
        file = tempfile.TemporaryFile()  # noqa: SIM115
        file.truncate(size)
        scratch = cls(file.fileno(), size, access=mmap.ACCESS_READ)
        scratch.file = file
        weakref.finalize(scratch, file.close)
        return scratch


class Store:
    """The computed arrays of this process. Memory and files are given back when their arrays are dropped."""

    def __init__(self) -> None:
        self.in_memory = 0
        self._current: Callable[[], _ScratchFile | None] = lambda: None
        self._lock = threading.Lock()

    def count(self, array: Array) -> None:
        self._add(array.nbytes)
        weakref.finalize(array, self._add, -array.nbytes)

    def _add(self, size: int) -> None:
        self.in_memory += size

    def spill(self, size: int, pieces: Iterable[Array]) -> Array:
        try:
            scratch, start = self._reserve(size)
            end = start
            for piece in pieces:
                with self._lock:
                    scratch.file.seek(end)
                    end += scratch.file.write(piece.ravel().view(np.uint8))
                    scratch.file.flush()
        except OSError as error:
            raise ConversionError(
                f"computed weights cannot be kept in {tempfile.gettempdir()!r} ({error}); set TMPDIR to another folder"
            ) from error
        return np.frombuffer(scratch, np.uint8, size, start)

    def _reserve(self, size: int) -> tuple[_ScratchFile, int]:
        with self._lock:
            scratch = self._current()
            if scratch is None or scratch.used + size > len(scratch):
                scratch = _ScratchFile.create(max(size, _FILE_BYTES))
                self._current = weakref.ref(scratch)
            start = scratch.used
            scratch.used += math.ceil(size / _ALIGNMENT) * _ALIGNMENT
            return scratch, start
