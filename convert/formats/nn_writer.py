"""A built NeuralNetwork as a Core ML model."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from convert.formats.coreml_schema import Model
from convert.formats.files import LARGEST_PROTO, PathLike, staged
from convert.formats.names import Names
from convert.interface import Metadata, Port, shape_flag, show
from convert.passes.dead_code import sweep
from registry import Array, ConversionError, Unsupported
from translators.builders.nn import NeuralNetworkBuilder, as_floats
from translators.builders.nn_limits import LARGEST_EXACT_INTEGER, MAX_RANK, specification_version
from translators.dims import is_static
from translators.graph import BOOL, DType, Graph, Node, Value, is_integer, present
from translators.nn_weights import Message

_CONTROL_LAYERS = {"branch", "copy", "loop"}
_FLOAT_TYPES = {"float16", "bfloat16", "float32", "float64"}


class NeuralNetworkModel:
    """A converted model. `spec` is its Model proto, which coremltools accepts."""

    def __init__(self, spec: Message) -> None:
        self.spec = spec

    def save(self, path: PathLike) -> None:
        """Write a `.mlmodel` file. A failure leaves an existing file as it was."""
        with staged(Path(path)) as draft:
            draft.write_bytes(self.spec.SerializeToString(deterministic=True))


def check_inputs(ports: Sequence[Port]) -> None:
    if not ports:
        raise ConversionError("the model has no inputs, and Core ML needs at least one")
    for port in ports:
        _array_type(port.dtype, f"input {port.name!r}")
        if len(port.symbolic_shape()) > MAX_RANK:
            raise ConversionError(
                f"input {port.name!r} has rank {len(port.sizes or ())}, and Core ML allows {MAX_RANK}"
            )
        if port.sizes and 0 in port.sizes:
            raise ConversionError(
                f"input {port.name!r} has the shape {show(port.sizes)}, and Core ML cannot hold an empty tensor; "
                f"if 0 stands for any size, give the shape with {shape_flag(port.name)}"
            )


def _array_type(dtype: DType, label: str) -> str:
    if dtype.name in _FLOAT_TYPES:
        return "FLOAT32"
    if is_integer(dtype) or dtype == BOOL:
        return "INT32"
    raise ConversionError(
        f"{label} has the type {'string' if dtype.kind == 'O' else dtype}, which a Core ML network lacks"
    )


def write_model(
    g: NeuralNetworkBuilder,
    graph: Graph[Value],
    inputs: Sequence[Port],
    default_shapes: Sequence[tuple[int, ...]],
    output_names: Sequence[str],
    metadata: Metadata,
) -> NeuralNetworkModel:
    """`graph` has blobs as its inputs, and the ONNX graph's values as its outputs."""
    spec, names = Model(), Names(output_names)
    description = spec.description
    _describe(description.metadata, metadata)
    for blob, port, default in zip(graph.inputs, inputs, default_shapes, strict=True):
        feature = description.input.add(name=names.assign(blob, port.name), shortDescription=port.description)
        _declare(g, feature, "input", port.dtype, default)
        if not is_static(port.sizes or ()):
            for size in port.sizes or ():
                low, high = (size, size) if isinstance(size, int) else (1, -1)
                feature.type.multiArrayType.shapeRange.sizeRanges.add(lowerBound=low, upperBound=high)

    results, blobs = graph.outputs, _output_blobs(g, graph, output_names)
    for result, blob, name in zip(results, blobs, output_names, strict=True):
        text = metadata.output_descriptions.get(name, "")
        feature = description.output.add(name=names.assign(blob, name), shortDescription=text)
        if feature.name != name:
            g.warn(
                f"output {name!r} is renamed {feature.name!r}: Core ML needs a name that no other input or output has"
            )
        _declare(g, feature, "output", result.dtype, result.static_shape if is_static(result.shape) else None)

    graph.outputs = blobs
    used = sweep(graph, _CONTROL_LAYERS)
    graph.nodes += g.subgraph(lambda: [g.affine(x) for x in graph.inputs if x not in used]).nodes  # none may be unread
    _check_size(graph)
    spec.specificationVersion = max(specification_version(node.op, node.attributes) for node in graph.all_nodes())
    network = spec.neuralNetwork
    network.arrayInputShapeMapping = "EXACT_ARRAY_MAPPING"
    _LayerWriter(names).write_main(graph, network)
    return NeuralNetworkModel(spec)


def _describe(message: Message, metadata: Metadata) -> None:
    message.shortDescription, message.versionString = metadata.description, metadata.version
    message.author, message.license = metadata.author, metadata.license
    message.userDefined.update(metadata.user)


def _declare(g: NeuralNetworkBuilder, feature: Message, role: str, dtype: DType, shape: tuple[int, ...] | None) -> None:
    array, label = feature.type.multiArrayType, f"{role} {feature.name!r}"
    array.dataType = kind = _array_type(dtype, label)
    if kind.lower() != dtype.name:
        exact = f", exact up to {LARGEST_EXACT_INTEGER}" if is_integer(dtype) and dtype.itemsize >= 4 else ""
        g.warn(f"{label} changes from {dtype} to {kind.lower()}{exact}")
    if shape == ():
        g.warn(f"{label} changes from a scalar to the shape [1]")
    if shape is not None:
        array.shape.extend(shape or [1])


def _output_blobs(g: NeuralNetworkBuilder, graph: Graph[Value], names: Sequence[str]) -> list[Value]:
    """Each output needs a plain layer of the main network that writes it and no other."""
    free = {blob for node in graph.nodes if node.op not in _CONTROL_LAYERS for blob in node.outputs}

    def own_blob(result: Value, name: str) -> Value:
        g.origin = ("output", name)
        try:
            _array_type(result.dtype, f"output {name!r}")
            blob = g.blob(result)
            if result.known_shape is None:
                raise Unsupported("its rank is not known before run time; pin the input sizes with --input-shape")
            blob = blob if blob in free else g.affine(blob)
        except Unsupported as error:
            raise ConversionError(f"output {name!r} cannot be converted: {error}") from error
        free.discard(blob)
        return blob

    extra = g.subgraph(lambda: [own_blob(*pair) for pair in zip(graph.outputs, names, strict=True)])
    graph.nodes += extra.nodes
    return list(extra.outputs)


def _arrays(parameter: Any) -> Iterator[Array]:
    if isinstance(parameter, np.ndarray):
        yield parameter
    elif isinstance(parameter, dict | list):
        for item in parameter.values() if isinstance(parameter, dict) else parameter:
            yield from _arrays(item)


def _constants(node: Node[Value]) -> list[Value]:
    nodes = Graph([], [node], []).all_nodes()
    return [x for inner in nodes for x in present(inner.inputs) if x.const is not None]


def _check_size(graph: Graph[Value]) -> None:
    count = sum(array.size for node in graph.all_nodes() for array in _arrays(node.attributes))
    count += sum(x.const.size for x in {x for node in graph.nodes for x in _constants(node)} if x.const is not None)
    if 4 * count > LARGEST_PROTO:
        raise ConversionError(f"the weights take {4 * count / 2**30:.1f} GiB, and a .mlmodel file ends at 2 GiB")


def _packed_floats(array: Array) -> bytes:
    """A WeightParams message's bytes. Merging these is far quicker than filling its repeated field."""
    floats = np.ascontiguousarray(as_floats(array), "<f4")
    header, size = bytearray(b"\x0a"), floats.nbytes
    while size > 0x7F:
        header.append(size & 0x7F | 0x80)
        size >>= 7
    return b"".join([header, bytes([size]), floats.data.cast("B")])


class _LayerWriter:
    def __init__(self, blob_names: Names) -> None:
        self._blobs, self._layers = blob_names, Names()

    def write_main(self, graph: Graph[Value], network: Message) -> None:
        for node in graph.nodes:
            # Constants are loaded in the main network, where every branch and loop can see them.
            for x in _constants(node):
                if x not in self._blobs:
                    origin = (node.origin[0], self._blobs.of(x, f"{node.origin[1]}_constant"))
                    self._write(
                        Node("loadConstantND", [], [x], {"shape": list(x.shape), "data": x.const}, origin), network
                    )
            self._write(node, network)

    def _write(self, node: Node[Value], network: Message) -> None:
        layer = network.layers.add(name=self._layers.fresh(node.origin[1] or node.op))
        for names, tensors, blobs in (
            (layer.input, layer.inputTensor, node.inputs),
            (layer.output, layer.outputTensor, node.outputs),
        ):
            for blob in present(blobs):
                names.append(self._blobs.of(blob, f"{node.origin[1]}_{node.op}"))
                tensors.add(rank=blob.rank)
        parameters = layer
        for field in node.op.split("."):
            parameters = getattr(parameters, field)
        self._fill(parameters, node.attributes)

    def _fill(self, message: Message, fields: Mapping[str, Any]) -> None:
        message.SetInParent()
        for name, value in fields.items():
            field = getattr(message, name)
            if isinstance(value, Graph):
                for node in value.nodes:
                    self._write(node, field)
            elif isinstance(value, Value):
                setattr(message, name, self._blobs.of(value, name))
            elif isinstance(value, np.ndarray):
                field.MergeFromString(_packed_floats(value))
            elif isinstance(value, dict):
                self._fill(field, value)
            elif isinstance(value, list) and value and isinstance(value[0], dict):
                for item in value:
                    self._fill(field.add(), item)
            elif isinstance(value, list):
                field.extend(value)
            elif value is not None:
                setattr(message, name, value)
