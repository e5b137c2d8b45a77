"""The parts of an ML Program's op as bytes, which is several times as quick as setting its nested fields.

Protobuf merges messages that follow each other, so an op is its parts joined. Each part ends in a name. What comes
before that depends only on the name's length, so protobuf writes it once for a stand-in, and it is remembered.
"""

from functools import lru_cache

from convert.files import wire
from convert.formats.coreml.mil.values import tensor_type
from convert.formats.coreml.schema import MIL
from translators.builders.coreml.mil_types import BY_DTYPE, BY_NAME
from translators.ir.dims import Shape, is_static, unknown
from translators.ir.graph import DType

_MOST_REMEMBERED = 4096
_ANY_SIZE = unknown()  # the file does not tell one unknown size from another
_OUTPUTS = MIL.Operation.OUTPUTS_FIELD_NUMBER


def input_part(parameter: str, name: str) -> bytes:
    """For a parameter with one argument. A second part for the same parameter would replace the first."""
    return _before_input(parameter, len(name)) + name.encode("ascii")


def output_part(name: str, dtype: DType, shape: Shape) -> bytes:
    if not is_static(shape):
        shape = tuple(size if isinstance(size, int) else _ANY_SIZE for size in shape)
    return _before_output(dtype, shape, len(name)) + name.encode("ascii")


def kind_and_name_part(kind: str, name: str) -> bytes:
    return _before_name(kind, len(name)) + name.encode("ascii")


@lru_cache(_MOST_REMEMBERED)
def type_bytes(kind: str, shape: Shape) -> bytes:
    """A ValueType message."""
    return MIL.ValueType(**tensor_type(BY_NAME[kind], shape)).SerializeToString()


@lru_cache(_MOST_REMEMBERED)
def _before_input(parameter: str, length: int) -> bytes:
    op = MIL.Operation(inputs={parameter: {"arguments": [{"name": "x" * length}]}})
    return op.SerializeToString()[:-length]


@lru_cache(_MOST_REMEMBERED)
def _before_output(dtype: DType, shape: Shape, length: int) -> bytes:
    typed = MIL.NamedValueType(type=tensor_type(BY_DTYPE[dtype], shape)).SerializeToString()
    named = MIL.NamedValueType(name="x" * length).SerializeToString()
    return b"".join(wire.chunks(wire.field(_OUTPUTS, [typed, named])))[:-length]


@lru_cache(_MOST_REMEMBERED)
def _before_name(kind: str, length: int) -> bytes:
    text = {
        "type": {"tensorType": {"dataType": BY_NAME["string"].number}},
        "immediateValue": {"tensor": {"strings": {"values": ["x" * length]}}},
    }
    return MIL.Operation(type=kind, attributes={"name": text}).SerializeToString()[:-length]
