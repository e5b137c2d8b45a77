"""One function of an ML Program as the walker's graph.

A state is read as a tensor that `write_state` rebinds. Branches and loops list the states they write as outputs.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from convert.files.reading import inside
from convert.files.recognise import check_file
from convert.formats.coreml.mil.weight_blob import BlobReader
from convert.formats.coreml.package import MODEL_PATH
from registry import Array, ConversionError
from translators.builders.coreml.mil_types import BY_NUMBER, MilType
from translators.builders.coreml.nn_weights import Message
from translators.ir.bit_fields import BitFields
from translators.ir.dims import is_absurd
from translators.ir.graph import DType, Graph, Node, present

_BLOCK_NAMES = {"cond": ("true_block", "false_block"), "while_loop": ("condition", "body")}


def tensor_type(declared: Message) -> Message:
    """A tensor's type, or that of the tensors in a state or a list."""
    if declared.HasField("stateType"):
        return declared.stateType.wrappedType.tensorType
    return declared.listType.type.tensorType if declared.HasField("listType") else declared.tensorType


def element_type(declared: Message) -> MilType:
    number = tensor_type(declared).dataType
    if number not in BY_NUMBER:
        raise ValueError(f"its element type {number} is not known")
    return BY_NUMBER[number]


class FunctionReader:
    """`file` is the spec's, and is None for one that did not come from a package."""

    def __init__(self, function: Message, file: Path | None) -> None:
        if function.opset not in function.block_specializations:
            raise ConversionError(f"the function has no block for its opset {function.opset!r}")
        self._file = file
        self._blobs: dict[str, BlobReader] = {}
        self.states = [item.name for item in function.inputs if item.type.HasField("stateType")]
        self.dtypes: dict[str, DType] = {}  # of each op's outputs
        self.graph = self._block(function.block_specializations[function.opset])
        self.graph.inputs = [item.name for item in function.inputs]

    def _block(self, block: Message) -> Graph[str]:
        nodes = []
        constants: dict[str, Array] = {}
        for op in block.operations:
            name = op.outputs[0].name if op.outputs else op.type
            if op.type == "const":
                constants[name] = self._value(op.attributes.get("val"), name)
            else:
                nodes.append(self._node(op, name, constants))
        return Graph([item.name for item in block.inputs], nodes, list(block.outputs), constants)

    def _node(self, op: Message, name: str, constants: dict[str, Array]) -> Node[str]:
        arguments: list[tuple[str, str]] = []

        def literal(parameter: str, value: Message) -> str:
            key = f"{name}.{parameter}.{len(constants)}"
            constants[key] = self._value(value, f"{name}.{parameter}")
            return key

        for parameter, argument in sorted(op.inputs.items()):
            arguments += [(parameter, item.name or literal(parameter, item.value)) for item in argument.arguments]
        kind = op.type
        unread = {"name"}
        if kind == "custom_layer":  # its attributes only name its class and list its arguments
            class_name = self._value(op.attributes.get("class_name"), name).item()
            kind = f"custom::{class_name}"
            unread = set(op.attributes)
        # Before iOS 18 the compression ops have their arguments as attributes.
        arguments += [(key, literal(key, value)) for key, value in sorted(op.attributes.items()) if key not in unread]
        node = Node[str](kind, [key for _, key in arguments], [item.name for item in op.outputs], {}, (kind, name))
        node.input_names = [parameter for parameter, _ in arguments]
        for item in op.outputs:
            if tensor_type(item.type).dataType in BY_NUMBER:
                self.dtypes[item.name] = element_type(item.type).dtype
        names = _BLOCK_NAMES.get(op.type, [f"block {i}" for i in range(len(op.blocks))])
        node.set_attributes({key: self._block(block) for key, block in zip(names, op.blocks, strict=False)})
        if op.type == "write_state":
            node.outputs = [key for parameter, key in arguments if parameter == "input"]
        self._thread_states(node)
        return node

    def _thread_states(self, node: Node[str]) -> None:
        written = {name for block in node.subgraphs for inner in block.nodes for name in present(inner.outputs)}
        states = [name for name in self.states if name in written]
        node.outputs += states
        for key, block in node.attributes.items():
            if key != "condition":
                block.outputs = [*block.outputs, *states]
            if node.op == "while_loop":
                block.inputs = [*block.inputs, *states]
        if node.op == "while_loop":
            node.inputs += states
            node.input_names = [*(node.input_names or ()), *["loop_vars"] * len(states)]

    def _value(self, value: Message, name: str) -> Array:
        try:
            if value is None:
                raise ValueError("it has no value")
            if value.immediateValue.HasField("list"):
                entries = [self._value(item, name) for item in value.immediateValue.list.values]
                return np.array([entry.item() for entry in entries], entries[0].dtype if entries else object)
            kind = element_type(value.type)
            shape = [dim.constant.size for dim in value.type.tensorType.dimensions]
            if is_absurd(shape):
                raise ValueError(f"its shape {shape} is out of range")
            if value.HasField("blobFileValue"):
                place = value.blobFileValue
                return _from_bytes(self._blob(place.fileName).read(place.offset, kind), kind, shape)
            return _from_immediate(value.immediateValue.tensor, kind, shape)
        except (OSError, ValueError) as error:
            raise ConversionError(f"the constant {name!r} cannot be read: {error}") from error

    def _blob(self, file_name: str) -> BlobReader:
        if self._file is None:
            raise ValueError("it is in the package's weight file; pass the package's path or its MLModel")
        if file_name not in self._blobs:
            path = inside(self._file, file_name.removeprefix(MODEL_PATH))
            if not path.is_file():
                raise ValueError(f"the weight file {file_name!r} is missing")
            check_file(path)
            self._blobs[file_name] = BlobReader(path)
        return self._blobs[file_name]


def _from_immediate(tensor: Message, kind: MilType, shape: list[int]) -> Array:
    field = tensor.WhichOneof("value")
    items: Iterable[object] = getattr(tensor, field).values if field else ()
    if isinstance(items, bytes):
        return _from_bytes(np.frombuffer(items, np.uint8), kind, shape)
    is_text = kind.dtype.kind == "O"
    if field and is_text != (field == "strings"):
        raise ValueError(f"it is declared as {kind.name} and stored as {field}")
    if field in ("strings", "bools"):
        items = list(items)
    return np.array(items).astype(kind.dtype).reshape(shape)


def _from_bytes(data: Array, kind: MilType, shape: list[int]) -> Array:
    if kind.dtype.kind == "O":
        raise ValueError("it is declared as text and stored as bytes")
    if not kind.bits:
        return data.view(kind.dtype).reshape(shape)
    return BitFields.of(data, kind.bits, tuple(shape), kind.dtype)
