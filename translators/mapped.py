"""Weights that stay in their file, and passes over them that do not keep them in memory."""

import mmap
from collections.abc import Iterator

import numpy as np

from registry import Array

_BLOCK_ELEMENTS = 1 << 20
_LEAST_RELEASED_BYTES = 1 << 16


def release(array: Array) -> None:
    """If `array` views a mapped file, give the file's pages back: they count as the process's memory until then."""
    owner: object = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED") and array.nbytes >= _LEAST_RELEASED_BYTES:
        with memoryview(owner) as view:
            if view.readonly:  # the pages of a caller's own writable map may hold the only copy
                owner.madvise(mmap.MADV_DONTNEED)


def blocks(array: Array) -> Iterator[Array]:
    """Views that hold the elements of `array` in C order, a few megabytes each. The pages are released as it goes."""
    if array.size <= _BLOCK_ELEMENTS:
        yield array
    elif (rows := _BLOCK_ELEMENTS // (array.size // len(array))) == 0:
        for row in array:
            yield from blocks(row)
    else:
        for start in range(0, len(array), rows):
            yield (block := array[start : start + rows])
            if array.flags.c_contiguous:  # a block of a transposed array would need the same pages again
                release(block)
    release(array)
