"""ONNX tensors as arrays: dense, sparse, or in an external file."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from convert.files.reading import LARGEST_PROTO, inside, map_file
from convert.files.recognise import check_file
from registry import Array, ConversionError
from translators.ir.bit_fields import BitFields
from translators.ir.packing import from_codes

_PACKED_BITS = {"int2": 2, "uint2": 2, "int4": 4, "uint4": 4}


class DataFiles:
    """Those in which a model's tensors lie. `model` is its own file, and is None for a model in memory."""

    def __init__(self, model: Path | None) -> None:
        self._model = model
        self._opened: dict[str, tuple[Path, Array]] = {}

    def open(self, location: str) -> tuple[Path, Array]:
        """The path and the bytes of the file that a tensor names."""
        if location not in self._opened:
            shown = repr(str(Path(location)))
            if self._model is None:
                raise ValueError(f"it is stored in {shown}; pass the model's path, or load it with its external data")
            path = inside(self._model, location)
            if not path.is_file():
                raise ValueError(f"its data file {shown} is missing: it must be beside the model")
            self._opened[location] = path, map_file(path)
        return self._opened[location]


def read_tensor(tensor: onnx.TensorProto | onnx.SparseTensorProto, files: DataFiles) -> Array:
    name = tensor.values.name if isinstance(tensor, onnx.SparseTensorProto) else tensor.name
    try:
        if min(tensor.dims, default=0) < 0:
            raise ValueError(f"its shape {list(tensor.dims)} has a negative size")
        if isinstance(tensor, onnx.SparseTensorProto):
            return _read_sparse(tensor, files)
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            return _read_external(tensor, files)
        return numpy_helper.to_array(tensor)
    except (IndexError, KeyError, OSError, TypeError, ValueError) as error:
        raise ConversionError(f"the tensor {name!r} cannot be read: {error}") from error


def _read_sparse(tensor: onnx.SparseTensorProto, files: DataFiles) -> Array:
    values, indices = read_tensor(tensor.values, files), read_tensor(tensor.indices, files)
    if math.prod(tensor.dims) * values.itemsize > LARGEST_PROTO:  # the file's length sets no bound on this
        raise ValueError(f"it is sparse, and its shape {list(tensor.dims)} takes over 2 GiB as a dense one")
    if indices.min(initial=0) < 0:
        raise ValueError("it is sparse, and has a negative index")
    dense = np.zeros(tuple(tensor.dims), values.dtype)
    places = np.unravel_index(indices, dense.shape) if indices.ndim == 1 else tuple(indices.T)
    dense[places] = values
    if dense.ndim < 2 or dense.dtype not in (np.float32, np.float16) or values.size > dense.size // 2:
        return dense
    mask = np.zeros(dense.shape, np.uint8)
    mask[places] = 1
    return replace(from_codes(dense, dense.dtype), mask=mask).as_read()  # a weight, which stays sparse


def _read_external(tensor: onnx.TensorProto, files: DataFiles) -> Array:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    path, whole = files.open(entries["location"])
    offset = int(entries.get("offset", 0))
    dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
    shape = tuple(tensor.dims)
    available = len(whole) - offset
    length = int(entries.get("length", min(math.prod(shape) * dtype.itemsize, max(available, 0))))
    is_in_file = offset >= 0 and 0 <= length <= available
    if not is_in_file or length < math.prod(shape):
        check_file(path)  # raises a better message if it is, say, a Git LFS pointer
    if not is_in_file:
        raise ValueError(f"its data file {entries['location']!r} is cut short")
    data = whole[offset : offset + length]
    if dtype.isbuiltin == 1:
        return data.view(dtype.newbyteorder("<")).reshape(shape)
    if dtype.name in _PACKED_BITS:
        return BitFields.of(data, _PACKED_BITS[dtype.name], shape, dtype)
    # ONNX knows how its narrow types are packed.
    return numpy_helper.to_array(onnx.TensorProto(data_type=tensor.data_type, dims=shape, raw_data=data.tobytes()))
