"""A built ML Program as a package."""

import math
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from convert.files import wire
from convert.files.reading import PathLike
from convert.formats.coreml import description as described
from convert.formats.coreml.mil import op_bytes
from convert.formats.coreml.mil.constexpr import BLOCKS_IOS
from convert.formats.coreml.mil.ports import float_types
from convert.formats.coreml.mil.values import Packed, set_immediate, tensor_type
from convert.formats.coreml.mil.weight_blob import blob_pieces, next_offset
from convert.formats.coreml.package import MODEL_PATH, WEIGHT_FILE, staged_package
from convert.formats.coreml.schema import Model
from convert.hub.float16.trace import Trace
from convert.hub.interface import Port
from convert.hub.model import Imported
from registry import Array
from translators.builders.coreml.mil import MilBuilder
from translators.builders.coreml.mil_limits import SPECIFICATION_VERSIONS, legal_name
from translators.builders.coreml.mil_types import BY_DTYPE, BY_NAME
from translators.builders.coreml.nn_limits import LARGEST_SAFE_DIMENSION
from translators.builders.coreml.nn_weights import Message
from translators.ir.dims import is_static
from translators.ir.graph import FLOAT, Graph, Node, Value, present
from translators.ir.large_arrays import view_key
from translators.ir.names import Names

_FEWEST_IN_BLOB = 10


class ProgramModel:
    """A converted model. `spec` is its Model proto, whose weights are written beside it by `save`."""

    def __init__(self, spec: Message, weights: Sequence[Packed], min_ios: int) -> None:
        self.spec, self._weights, self.min_ios = spec, weights, min_ios

    def byte_size(self) -> int:
        """Returns the size of the spec and the weights together."""
        return self.spec.ByteSize() + sum(next_offset(0, len(weight.stored)) for weight in self._weights)

    def save(self, path: PathLike) -> list[Path]:
        """Write a `.mlpackage` folder. A failure leaves an existing package as it was."""
        with staged_package(Path(path), self.spec) as folder:
            self.write_weights(folder / WEIGHT_FILE)
        return [Path(path)]

    def write_weights(self, path: Path) -> None:
        wire.write(path, blob_pieces(self._weights))


class Function(NamedTuple):
    """`graph` has the function's inputs, and an output for each of the model's that is not a state."""

    g: MilBuilder
    graph: Graph[Value]
    model: Imported
    default_shapes: Sequence[tuple[int, ...]]
    trace: Trace | None = None


def write_model(functions: Mapping[str, Function]) -> ProgramModel:
    """The first function is the default one. A lone one is called main."""
    first = next(iter(functions.values()))
    ios = first.g.ios
    are_several = len(functions) > 1
    spec = Model(specificationVersion=SPECIFICATION_VERSIONS[ios])
    weights = _WeightFile(ios, by_content=are_several)
    described.add_metadata(spec, first.model.metadata)
    spec.mlProgram.version = 1
    if are_several:
        spec.description.defaultFunctionName = next(iter(functions))
    for name, function in functions.items():
        description = spec.description.functions.add(name=name) if are_several else spec.description
        proto = spec.mlProgram.functions[name if are_several else "main"]
        proto.opset = f"CoreML{spec.specificationVersion - 1}"
        _write_function(function, description, proto, weights)
    return ProgramModel(spec, weights.tensors, ios)


def _write_function(function: Function, description: Message, proto: Message, weights: "_WeightFile") -> None:
    g, graph, model = function.g, function.graph, function.model
    pairs = zip(model.outputs, model.graph.outputs, strict=True)
    results = [(port, y) for port, y in pairs if port.role != "state"]
    # A classifier's outputs are made by `classify`, from the scores that stand for them in the graph.
    returned = {
        y if port.labels is None else g.variable(FLOAT, ()): port
        for (port, _), y in zip(results, graph.outputs, strict=True)
    }
    inputs = dict(zip(graph.inputs, model.inputs, strict=True))
    names = _interface_names(g, {value: port.name for value, port in (inputs | returned).items()})
    interface = described.Interface(g, description, float_types(g.ios))
    for (x, port), default in zip(inputs.items(), function.default_shapes, strict=True):
        if port.role == "state":
            interface.add_state(names.of(x), port, x.dtype)
            proto.inputs.add(name=names.of(x), type={"stateType": {"wrappedType": _type(x)}})
        else:
            interface.add_input(names.of(x), port, default, _largest_size(g, port, default))
            proto.inputs.add(name=names.of(x), type=_type(x))
    for variable, (port, y) in zip(returned, results, strict=True):
        declared = port if port.image else port.without_limits()  # as in Apple's converter
        interface.add_output(names.of(variable), declared, y, with_shape=is_static(variable.shape))
    block = proto.block_specializations[proto.opset]
    writer = _BlockWriter(names, weights)
    writer.write_main(graph, block)
    if classifier := model.classifier:
        by_role = {port.role: names.of(y) for y, port in returned.items()}
        scores = next(y for y, port in zip(graph.outputs, returned.values(), strict=True) if port.role == "label")
        writer.write_classify(scores, classifier.labels, [by_role["label"], by_role["probabilities"]], block)
    block.outputs.extend(map(names.of, returned))


def _largest_size(g: MilBuilder, port: Port, default: tuple[int, ...]) -> int:
    """Returns the upper bound for the dynamic sizes that have none of their own."""
    largest = max(LARGEST_SAFE_DIMENSION, *default, 0)
    if described.is_unbounded(port):
        g.warn(
            f"the dynamic sizes of input {port.name!r} may be 1 to {largest}: an ML Program needs an upper bound; "
            "a range in --dim or --input-shape sets your own"
        )
    return largest


def _interface_names(g: MilBuilder, wanted: Mapping[Value, str]) -> Names:
    names = Names(name for name in wanted.values() if legal_name(name) == name)
    # Names that are legal as they are come first, so that a cleaned one cannot take theirs.
    for value, name in sorted(wanted.items(), key=lambda pair: legal_name(pair[1]) != pair[1]):
        if (chosen := names.assign(value, legal_name(name))) != name:
            g.warn(
                f"{name!r} is renamed {chosen!r}: an ML Program needs distinct names of letters, digits and underscores"
            )
    return names


def _type(value: Value) -> dict[str, Any]:
    return tensor_type(BY_DTYPE[value.dtype], value.shape)


def _set_text(value: Message, string: str) -> None:
    value.type.tensorType.dataType = BY_NAME["string"].number
    value.immediateValue.tensor.strings.values.append(string)


class _BlockWriter:
    def __init__(self, names: Names, weights: "_WeightFile") -> None:
        self._names = names
        self._weights = weights

    def _name(self, value: Value, fallback: str) -> str:
        return self._names.get(value) or self._names.assign(value, legal_name(value.name or fallback))

    def write_main(self, graph: Graph[Value], block: Message) -> None:
        for node in graph.nodes:
            self._write_constants(node, block)
            self._write(node, block)

    def _write_constants(self, node: Node[Value], block: Message) -> None:
        """Constants are defined in the main block, where every inner one can see them."""
        for parameter, x in zip(node.input_names or (), node.inputs, strict=True):
            if x and x.const is not None and x not in self._names:
                op = self._add(block, "const", [x], f"{node.origin[1]}_{parameter}")
                self._weights.write(Packed.of(x.const, BY_DTYPE[x.dtype]), op.attributes["val"])
        for graph in node.subgraphs:
            for inner in graph.nodes:
                self._write_constants(inner, block)

    def write_classify(self, scores: Value, labels: Array, names: Sequence[str], block: Message) -> None:
        kind = BY_DTYPE[labels.dtype]
        probabilities = {"dictionaryType": {"keyType": tensor_type(kind), "valueType": tensor_type(BY_NAME["fp64"])}}
        op = block.operations.add(type="classify")
        _set_text(op.attributes["name"], self._names.fresh("classify"))
        op.inputs["probabilities"].arguments.add(name=self._names.of(scores))
        list_type = {"listType": {"type": tensor_type(kind), "length": {"constant": {"size": len(labels)}}}}
        classes = op.inputs["classes"].arguments.add(value={"type": list_type}).value.immediateValue.list
        for label in labels:  # one at a time, as there may be hundreds of thousands
            if isinstance(label, str):
                _set_text(classes.values.add(), label)
            else:
                self._weights.write(Packed.of(np.array(label, kind.dtype), kind), classes.values.add())
        op.outputs.add(name=names[0], type=tensor_type(kind))
        op.outputs.add(name=names[1], type=probabilities)

    def _add(self, block: Message, kind: str, outputs: Sequence[Value], label: str, *inputs: bytes) -> Message:
        name = self._name(outputs[0], label) if outputs else self._names.fresh(legal_name(label))
        parts = [op_bytes.kind_and_name_part(kind, name), *inputs]
        for y in outputs:
            parts.append(op_bytes.output_part(self._name(y, label), y.dtype, y.shape))
        op = block.operations.add()
        op.MergeFromString(b"".join(parts))
        return op

    def _write(self, node: Node[Value], block: Message) -> None:
        parameters, arguments = node.input_names or (), list(map(self._names.of, present(node.inputs)))
        outputs, label = present(node.outputs), f"{node.origin[1]}_{node.op}"
        if len(set(parameters)) == len(arguments):
            op = self._add(block, node.op, outputs, label, *map(op_bytes.input_part, parameters, arguments))
        else:  # a parameter takes several
            op = self._add(block, node.op, outputs, label)
            for parameter, name in zip(parameters, arguments, strict=True):
                op.inputs[parameter].arguments.add(name=name)
        for parameter, literal in node.attributes.items():
            if isinstance(literal, Packed):
                # Compression ops from before iOS 18 have their arguments as attributes.
                is_old = node.op == "constexpr_affine_dequantize" or self._weights.ios < BLOCKS_IOS
                value = op.attributes[parameter] if is_old else op.inputs[parameter].arguments.add().value
                self._weights.write(literal, value)
        for graph in node.subgraphs:
            inner = op.blocks.add()
            for carried in graph.inputs:
                inner.inputs.add(name=self._name(carried, "carried"), type=_type(carried))
            for step in graph.nodes:
                self._write(step, inner)
            inner.outputs.extend(map(self._names.of, graph.outputs))


class _WeightFile:
    """Views of one weight are stored once. `by_content` also finds equal weights, as several functions share."""

    def __init__(self, ios: int, by_content: bool) -> None:
        self.ios, self._by_content = ios, by_content
        self.tensors: list[Packed] = []
        self._offset = next_offset(0, 0)
        self._offsets: dict[Hashable, int] = {}

    def write(self, value: Packed, message: Message) -> None:
        """Fills a Value message with the constant, or with its place in the file."""
        kind, array = value.kind, value.stored.array
        message.type.MergeFromString(op_bytes.type_bytes(kind.name, value.shape))
        fits_blob = kind.blob_code and (kind.dtype.kind == "f" or kind.dtype.itemsize == 1 or self.ios >= 18)
        if not fits_blob or math.prod(value.shape) < _FEWEST_IN_BLOB:
            set_immediate(message.immediateValue.tensor, value)
            return
        key = (_digest(value) if self._by_content else view_key(array), kind.name)
        if key not in self._offsets:
            self._offsets[key] = self._offset
            self.tensors.append(value)
            self._offset = next_offset(self._offset, len(value.stored))
        place = message.blobFileValue
        place.fileName, place.offset = MODEL_PATH + WEIGHT_FILE, self._offsets[key]


def _digest(value: Packed) -> Hashable:
    import hashlib  # slow to import, and only several functions need it

    digest = hashlib.sha256()
    for chunk in value.stored.chunks():
        digest.update(chunk)
    return value.shape, digest.digest()
