"""An ONNX file, read without its weights: each large one becomes external data that points into the file itself."""

from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from convert.files import wire
from convert.files.reading import map_file, read_proto
from translators.ir.large_arrays import release

_SMALLEST_LEFT = 4096  # bytes
_DEEPEST = 100  # as protobuf's own parser allows
_Tensor = onnx.TensorProto
_LIST_ENDINGS = {onnx.AttributeProto(type=kind).SerializeToString() for kind in ("FLOATS", "INTS", "STRINGS")}


def read_onnx(path: Path) -> onnx.ModelProto:
    """The file must stay as it is while the model is in use."""

    def outline(path: Path) -> bytes:
        if not path.is_file() or path.name.encode(errors="replace").decode() != path.name:
            return path.read_bytes()  # a pipe cannot be read twice, and protobuf cannot hold such a name
        data = map_file(path)
        try:
            return _without_weights(data.data, 0, len(data), onnx.ModelProto.DESCRIPTOR, path.name, 0)
        finally:
            release(data)

    return read_proto(path, onnx.ModelProto, "an ONNX model", outline)


def _without_weights(data: memoryview, start: int, end: int, kind: Any, file_name: str, depth: int) -> bytes:
    if depth > _DEEPEST:
        raise DecodeError("messages are nested too deep")
    if kind is _Tensor.DESCRIPTOR:
        return _tensor(data, start, end, file_name)
    if kind is onnx.AttributeProto.DESCRIPTOR and _holds_numbers_or_text(data[start:end]):
        return bytes(data[start:end])
    parts: list[Any] = []
    for number, begin, content, stop in wire.long_fields(data, start, end, _SMALLEST_LEFT):
        if (field := kind.fields_by_number.get(number)) and field.message_type:
            inner = _without_weights(data, content, stop, field.message_type, file_name, depth + 1)
            parts += [data[start:begin], *wire.field(number, [inner])]
            start = stop
    return b"".join([*parts, data[start:end]])


def _holds_numbers_or_text(attribute: memoryview) -> bool:
    """A forest's lists have a field for each element. Writers put an attribute's type last, which spares a search."""
    return bytes(attribute[-3:]) in _LIST_ENDINGS


def _tensor(data: memoryview, start: int, end: int, file_name: str) -> bytes:
    fields = list(wire.long_fields(data, start, end, _SMALLEST_LEFT))
    if len(fields) == 1:
        number, begin, content, stop = fields[0]
        tensor = _Tensor.FromString(b"".join([data[start:begin], data[stop:end]]))
        are_floats = number == _Tensor.FLOAT_DATA_FIELD_NUMBER and tensor.data_type == _Tensor.FLOAT
        is_all = not (tensor.raw_data or tensor.float_data or tensor.data_location)
        if is_all and (are_floats or number == _Tensor.RAW_DATA_FIELD_NUMBER):
            tensor.data_location = _Tensor.EXTERNAL
            for key, value in {"location": file_name, "offset": content, "length": stop - content}.items():
                tensor.external_data.add(key=key, value=str(value))
            return tensor.SerializeToString()
    return bytes(data[start:end])
