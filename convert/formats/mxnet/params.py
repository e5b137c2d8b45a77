"""MXNet's `.params` files, in every layout. Dense arrays are views of the mapped file."""

import io
import math
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

from convert.files.reading import map_file
from convert.files.recognise import check_file
from registry import Array, ConversionError
from translators.builders.mxnet.limits import STORED_TYPES
from translators.ir.graph import DType

_NEVER_WRITTEN: list[DType] = [*map(np.dtype, ("int16", "uint16", "uint32", "uint64")), np.dtype(ml_dtypes.bfloat16)]
DTYPES = dict(enumerate(STORED_TYPES + _NEVER_WRITTEN))  # by MXNet's codes

LIST_MAGIC = 0x112
# What an array starts with, in each layout but the oldest. That one starts with its rank.
_V1, V2, _V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA
_INDEX_ARRAYS = {0: 0, 1: 1, 2: 2}  # how many each storage type has: dense, row_sparse and csr
_LARGEST_RANK = 32
_MOST_EXPANDED = 2**31  # bytes. The file's length sets no bound on what sparse or compressed data expands to.


def read_params(path: Path) -> dict[str, Array]:
    """The arrays by the names of their variables."""
    check_file(path, ".params")
    try:
        data = map_file(path).data
        return _by_variable(_read_zip(path, data) if bytes(data[:2]) == b"PK" else _read_list(_Cursor(data)))
    except OSError as error:
        raise ConversionError(f"{str(path)!r} cannot be read: {error.strerror}") from error
    except MemoryError as error:
        raise ConversionError(f"{str(path)!r} cannot be read: its arrays expand past the memory there is") from error
    except ValueError as error:
        raise ConversionError(f"{str(path)!r} is not a valid MXNet params file: {error}") from error


def given_params(params: Mapping[Any, Any]) -> dict[str, Array]:
    """A caller's dict of NumPy's or MXNet's arrays."""
    try:
        arrays = {str(name): np.asarray(x.asnumpy() if hasattr(x, "asnumpy") else x) for name, x in params.items()}
        return _by_variable(arrays)
    except ValueError as error:
        raise ConversionError(f"params is not a valid dict of arrays: {error}") from error


def _by_variable(arrays: Mapping[str, Array]) -> dict[str, Array]:
    weights: dict[str, Array] = {}
    for stored, array in arrays.items():
        name = stored[4:] if stored.startswith(("arg:", "aux:")) else stored
        dtype = array.dtype.newbyteorder("=") if array.dtype.byteorder in "<>" else array.dtype
        if dtype not in DTYPES.values():
            raise ValueError(f"{stored!r} has the type {array.dtype}, which MXNet lacks")
        array = array.astype(np.float32 if dtype == ml_dtypes.bfloat16 else dtype, copy=False)
        if name in weights and not np.array_equal(weights[name], array):
            raise ValueError(f"it has two different arrays for {name!r}")
        weights[name] = array
    return weights


class _Cursor:
    def __init__(self, data: memoryview, position: int = 0) -> None:
        self._data, self._position = data, position

    def take(self, count: int) -> memoryview:
        left = len(self._data) - self._position
        if count > left or self._position < 0:
            raise ValueError(
                f"it is cut short: {count} bytes are declared at offset {self._position}, and {left} remain"
            )
        self._position += count
        return self._data[self._position - count : self._position]

    def number(self, code: str) -> int:
        return struct.unpack(f"<{code}", self.take(struct.calcsize(code)))[0]

    def sizes(self, rank: int, code: str = "q") -> list[int]:
        if rank > _LARGEST_RANK:
            raise ValueError(f"an array has rank {rank}")
        return [self.number(code) for _ in range(rank)]

    def shape(self) -> list[int]:
        return self.sizes(self.number("i"))

    def dtype(self) -> DType:
        if (code := self.number("i")) not in DTYPES:
            raise ValueError(f"an array has the unknown type code {code}")
        return DTYPES[code]

    def array(self, dtype: DType, shape: Sequence[int]) -> Array:
        if min(shape, default=0) < 0:
            raise ValueError(f"an array has the shape {list(shape)}")
        return np.frombuffer(self.take(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)


def _read_list(cursor: _Cursor) -> dict[str, Array]:
    if cursor.number("Q") != LIST_MAGIC:
        raise ValueError("it does not start as one")
    cursor.take(8)
    arrays = [_read_array(cursor) for _ in range(cursor.number("Q"))]
    if (count := cursor.number("Q")) != len(arrays):
        raise ValueError(f"it has {len(arrays)} arrays and {count} names, so they cannot be matched to variables")
    names = [str(cursor.take(cursor.number("Q")), "utf-8") for _ in arrays]
    return {name: array for name, array in zip(names, arrays, strict=True) if array is not None}


def _read_array(cursor: _Cursor) -> Array | None:
    """None for a placeholder, which was saved before it was given a value."""
    layout = cursor.number("I")
    storage = cursor.number("i") if layout in (V2, _V3) else 0
    if storage not in _INDEX_ARRAYS:
        raise ValueError(f"an array has the unknown storage type {storage}")
    stored_shape = cursor.shape() if storage else None
    is_oldest = layout not in (_V1, V2, _V3)
    rank = layout if is_oldest else cursor.number("i")
    shape = cursor.sizes(rank, "I" if is_oldest else "q")
    is_placeholder = (rank < 0 or -1 in shape) if layout == _V3 else rank == 0
    if is_placeholder:
        return None
    cursor.take(8)  # the device that it was on
    dtype = cursor.dtype()
    if stored_shape is None:
        return cursor.array(dtype, shape)
    declared = [(cursor.dtype(), cursor.shape()) for _ in range(_INDEX_ARRAYS[storage])]
    values = cursor.array(dtype, stored_shape)
    *row_starts, indices = [cursor.array(*index) for index in declared]
    return _dense(shape, values, indices, *row_starts)


def _dense(shape: Sequence[int], values: Array, indices: Array, row_starts: Array | None = None) -> Array:
    """`indices` are of rows, or with `row_starts` (csr) of columns."""
    if math.prod(shape) * values.itemsize > _MOST_EXPANDED:
        raise ValueError(f"a sparse array of the shape {list(shape)} takes over 2 GiB as a dense one")
    dense = np.zeros(shape, values.dtype)
    if not values.size:
        return dense
    try:
        if indices.min() < 0:
            raise IndexError
        if row_starts is None:
            dense[indices] = values.reshape(len(indices), *shape[1:])
        else:
            dense[np.searchsorted(row_starts, np.arange(len(values)), side="right") - 1, indices] = values
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(f"the indices of a sparse array do not fit its shape {list(shape)}") from error
    return dense


def _read_zip(path: Path, data: memoryview) -> dict[str, Array]:
    """MXNet 2's form. A sparse array is a folder of its parts."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(m.file_size for m in archive.infolist() if m.compress_type != zipfile.ZIP_STORED) > _MOST_EXPANDED:
                raise ValueError("its compressed arrays take over 2 GiB; save it without compression")
            arrays = {
                member.filename.removesuffix(".npy"): _read_npy(_contents(archive, member, data))
                for member in archive.infolist()
                if not member.is_dir() and not member.filename.endswith("/format.npy")
            }
            sparse = [name.removesuffix("/format.npy") for name in archive.namelist() if name.endswith("/format.npy")]
    except (zipfile.BadZipFile, zlib.error, EOFError, IndexError, RuntimeError, struct.error) as error:
        raise ValueError(f"its zip archive is damaged or cut short ({error})") from error
    for name in sparse:
        try:
            shape, values, indices = (arrays.pop(f"{name}/{part}") for part in ("shape", "data", "indices"))
        except KeyError as error:
            raise ValueError(f"it lacks {error}, a part of a sparse array") from error
        arrays[name] = _dense([int(size) for size in shape.flat], values, indices, arrays.pop(f"{name}/indptr", None))
    return arrays


def _contents(archive: zipfile.ZipFile, member: zipfile.ZipInfo, data: memoryview) -> memoryview:
    if member.compress_type == zipfile.ZIP_DEFLATED:  # MXNet never compresses, but NumPy may have
        with archive.open(member) as file:
            return memoryview(file.read(member.file_size))
    if member.compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{member.filename!r} is compressed by a method other than deflate")
    cursor = _Cursor(data, member.header_offset + 26)  # where its local header has the lengths of two fields
    cursor.take(cursor.number("H") + cursor.number("H"))
    return cursor.take(member.file_size)


def _read_npy(data: memoryview) -> Array:
    header, npy = io.BytesIO(data[:16384]), np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(header) == (1, 0) else npy.read_array_header_2_0
    try:
        shape, is_fortran, dtype = read_header(header)
    except (SyntaxError, TypeError, tokenize.TokenError) as error:
        raise ValueError("an array's header is damaged") from error
    if dtype.hasobject:
        raise ValueError("an array holds Python objects")
    array = _Cursor(data, header.tell()).array(dtype, shape[::-1] if is_fortran else shape)
    return array.T if is_fortran else array
