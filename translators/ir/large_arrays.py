"""Work on weights a block at a time, so that memory does not grow with the model.

A weight may be a view of a mapped file, whose pages count as memory from when they are read until they are released.
Computed weights stay in memory up to a limit, and past it go to a mapped temporary file.
"""

import math
import mmap
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from registry import Array
from translators.ir.deferred import Deferred, plain
from translators.ir.float16 import cast
from translators.ir.parallel import in_parallel
from translators.ir.scratch import Store

BLOCK_SIZE = 1 << 17  # elements; a block and its temporary arrays fit in the processor's cache
PLAIN_BLOCK_SIZE = 1 << 18  # for work with few temporary arrays, such as a cast or a search

_MOST_BYTES_IN_MEMORY = 256 << 20
_SMALLEST_SPILLED = 64 << 10
_SHORTEST_GATHERED_RUN = 16  # elements, which fill a cache line
_SMALLEST_HANDED_OVER = 1 << 14  # elements of a block that another thread converts
_BLOCKS_AHEAD = 16
# In bytes. A release stalls the other threads, and they may have to map its neighbours again.
_SMALLEST_RELEASED, _LARGEST_RELEASED_WHOLE = 16 << 10, 10 << 20
_READ_AROUND = 2 << 20  # the system maps this much around a page that is read

_STORE = Store()


def view_key(array: Array) -> Hashable:
    """Equal for two views of the same elements in the same order, as long as both exist."""
    if isinstance(array, Deferred):
        return array.key
    return array.__array_interface__["data"][0], array.shape, array.strides, array.dtype


def release(array: Array) -> None:
    """Give back the pages of a read-only mapped array. They are mapped again if they are read again."""
    owner: Any = array
    while isinstance(owner, (np.ndarray, memoryview)):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    if not isinstance(owner, mmap.mmap) or not hasattr(mmap, "MADV_DONTNEED") or not array.size:
        return
    whole = np.frombuffer(owner, np.uint8)
    if not whole.flags.writeable:  # a private map would lose its changes
        first_address, _ = byte_bounds(whole)
        low, high = (address - first_address for address in byte_bounds(array))
        start = max(low - _READ_AROUND, 0) // mmap.PAGESIZE * mmap.PAGESIZE
        owner.madvise(mmap.MADV_DONTNEED, start, high - start)


def _block_indices(shape: tuple[int, ...], size: int = BLOCK_SIZE) -> Iterator[tuple[Any, ...]]:
    """An index for each block. The array is cut along the first axis whose entries each fit in a block."""
    axis = next((axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= size), 0)
    rows = size // math.prod(shape[axis + 1 :])
    for outer in np.ndindex(shape[:axis]):
        for start in range(0, shape[axis], rows):
            yield *outer, slice(start, start + rows)


def row_ranges(shape: tuple[int, ...], multiple: int = 1) -> list[slice]:
    """Parts of the first axis that hold about a block each, and start at multiples of that number."""
    group_size = max(math.prod(shape[1:]) * multiple, 1)
    rows = max(BLOCK_SIZE // group_size, 1) * multiple
    return [slice(start, min(start + rows, shape[0])) for start in range(0, shape[0], rows)]


def blocks(array: Array, size: int = BLOCK_SIZE) -> Iterator[Array]:
    """Arrays whose elements, one block after another, are those of `array` in row-major order."""
    if isinstance(array, Deferred):
        yield from array.pieces()
        return
    for block, spent in _blocks_and_spent(array, size):
        yield block
        if spent is not None:
            release(spent)


def _blocks_and_spent(array: Array, size: int) -> Iterator[tuple[Array, Array | None]]:
    """Each block, with what can be released once it has been used."""
    if array.size <= size:
        yield array, array if array.nbytes >= _SMALLEST_RELEASED else None
    elif array.flags.c_contiguous and array.nbytes > _LARGEST_RELEASED_WHOLE:
        yield from ((array[index], array[index]) for index in _block_indices(array.shape, size))
    else:  # it is small, or each block may read every page
        *others, last = _block_indices(array.shape, size)
        yield from ((array[index], None) for index in others)
        yield array[last], array


class _Conversion(NamedTuple):
    block: Array
    dtype: np.dtype[Any]
    spent: Array | None  # what can be released once the converted block has been used

    def run(self) -> tuple[Array, Array | None]:
        return contiguous(self.block, self.dtype), self.spent

    def is_light(self) -> bool:
        is_ready = self.block.flags.c_contiguous and self.block.dtype == self.dtype
        return is_ready or self.block.size < _SMALLEST_HANDED_OVER


def _conversions(array: Array, dtype: np.dtype[Any]) -> Iterator[_Conversion]:
    if isinstance(array, Deferred):
        yield from (_Conversion(piece, dtype, None) for piece in array.pieces())
    else:
        yield from (_Conversion(block, dtype, spent) for block, spent in _blocks_and_spent(array, PLAIN_BLOCK_SIZE))


def contiguous_blocks(arrays: Iterable[tuple[Array, np.dtype[Any]]]) -> Iterator[Array]:
    """The blocks of one array after another, each in row-major order and of the type that goes with its array.

    Most weights have only a few blocks, so the threads work ahead into the next ones.
    """
    conversions = (conversion for array, dtype in arrays for conversion in _conversions(array, dtype))
    for block, spent in in_parallel(_Conversion.run, conversions, _Conversion.is_light, _BLOCKS_AHEAD):
        yield block
        if spent is not None:
            release(spent)


def contiguous(block: Array, dtype: np.dtype[Any]) -> Array:
    """The block in row-major order. A transposed one is gathered and narrowed first, and reordered in the cache."""
    if not block.flags.c_contiguous and block.ndim == 2 and len(block) >= _SHORTEST_GATHERED_RUN:
        is_transposed = abs(block.strides[0]) < abs(block.strides[1])
        if is_transposed and dtype.itemsize < block.itemsize:
            return np.ascontiguousarray(cast(np.ascontiguousarray(block.T), dtype).T)
    is_scattered = not block.flags.forc and block.shape[0] >= _SHORTEST_GATHERED_RUN
    return cast(np.ascontiguousarray(block.copy("K") if is_scattered else block), dtype)


def stored_order(array: Array) -> list[int]:
    """The transposition that reads `array` as it lies in memory."""
    return sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))


def elementwise(
    function: Callable[..., Array], dtype: np.dtype[Any], *arrays: Array, is_thread_safe: bool = True
) -> Array:
    """`function` of arrays that broadcast together. It is given scalars as they are."""
    arrays = tuple(map(plain, arrays))
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    if math.prod(shape) <= BLOCK_SIZE // 16:
        return np.asarray(function(*arrays)).astype(dtype, copy=False)
    order = stored_order(np.broadcast_to(max(arrays, key=np.size), shape))
    operands = [np.broadcast_to(array, shape).transpose(order) if array.ndim else array for array in arrays]
    stored = tuple(shape[axis] for axis in order)

    def result(index: tuple[Any, ...]) -> Array:
        parts = [operand[index] if operand.ndim else operand for operand in operands]
        block = cast(function(*parts), dtype)
        for part in parts:
            release(part)
        return block

    indices = _block_indices(stored)
    results = in_parallel(result, indices) if is_thread_safe else map(result, indices)
    return assemble(stored, dtype, results).transpose(np.argsort(order))


def converted(array: Array, dtype: np.dtype[Any]) -> Array:
    if isinstance(array, Deferred) and (deferred := array.as_type(dtype)) is not None:
        return deferred
    return array if array.dtype == dtype else elementwise(lambda block: block, dtype, array)


def reshaped(array: Array, shape: tuple[int, ...]) -> Array:
    """A view, unless the elements have to move."""
    if isinstance(array, Deferred):
        return array.reshape(shape)
    only_unit_axes_change = [size for size in array.shape if size != 1] == [size for size in shape if size != 1]
    if array.flags.c_contiguous or only_unit_axes_change or array.size <= BLOCK_SIZE:
        return array.reshape(shape)
    return assemble(shape, array.dtype, blocks(array))


def assemble(shape: tuple[int, ...], dtype: np.dtype[Any], pieces: Iterable[Array]) -> Array:
    """An array from its elements, which `pieces` gives in row-major order."""
    size = math.prod(shape) * dtype.itemsize
    if size >= _SMALLEST_SPILLED and _STORE.in_memory + size > _MOST_BYTES_IN_MEMORY and not dtype.hasobject:
        return _STORE.spill(size, (cast(piece, dtype) for piece in pieces)).view(dtype).reshape(shape)
    flat = np.empty(math.prod(shape), dtype)
    _STORE.count(flat)
    start = 0
    for piece in pieces:
        flat[start : start + piece.size].reshape(piece.shape)[...] = cast(piece, dtype)
        start += piece.size
    return flat.reshape(shape)


# glibc keeps freed memory up to twice the largest allocation that it has freed (see mallopt). So a large one is made
# and freed here. Otherwise each block's temporary arrays are faulted in afresh, which takes nearly as long as the work.
np.empty(16 << 20, np.uint8)
