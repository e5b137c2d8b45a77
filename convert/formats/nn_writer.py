"""A built NeuralNetwork as a Core ML model."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from convert.formats import coreml_description as described
from convert.formats.coreml_schema import Model
from convert.formats.files import LARGEST_PROTO, PathLike, staged
from convert.formats.names import Names
from convert.interface import Metadata, Port
from convert.passes.dead_code import sweep
from registry import Array, ConversionError, Unsupported
from translators.builders.nn import NeuralNetworkBuilder, as_floats
from translators.builders.nn_limits import specification_version
from translators.graph import Graph, Node, Value, present
from translators.nn_weights import Message

_CONTROL_LAYERS = {"branch", "copy", "loop"}


class NeuralNetworkModel:
    """A converted model. `spec` is its Model proto, which coremltools accepts."""

    def __init__(self, spec: Message) -> None:
        self.spec, self.min_ios = spec, {4: 13, 5: 14}[spec.specificationVersion]

    def save(self, path: PathLike) -> None:
        """Write a `.mlmodel` file. A failure leaves an existing file as it was."""
        with staged(Path(path)) as draft:
            draft.write_bytes(self.spec.SerializeToString(deterministic=True))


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
    described.add_metadata(spec, metadata)
    for blob, port, default in zip(graph.inputs, inputs, default_shapes, strict=True):
        described.add_input(g, spec, names.assign(blob, port.name), port, default, largest=-1)
    results, blobs = graph.outputs, _output_blobs(g, graph, output_names)
    for result, blob, name in zip(results, blobs, output_names, strict=True):
        if (chosen := names.assign(blob, name)) != name:
            g.warn(f"output {name!r} is renamed {chosen!r}: Core ML needs a name that no other input or output has")
        described.add_output(g, spec, chosen, result, metadata.output_descriptions.get(name, ""))

    graph.outputs = blobs
    used = sweep(graph, _CONTROL_LAYERS)
    graph.nodes += g.subgraph(lambda: [g.affine(x) for x in graph.inputs if x not in used]).nodes  # none may be unread
    _check_size(graph)
    spec.specificationVersion = max(specification_version(node.op, node.attributes) for node in graph.all_nodes())
    network = spec.neuralNetwork
    network.arrayInputShapeMapping = "EXACT_ARRAY_MAPPING"
    _LayerWriter(names).write_main(graph, network)
    return NeuralNetworkModel(spec)


def _output_blobs(g: NeuralNetworkBuilder, graph: Graph[Value], names: Sequence[str]) -> list[Value]:
    """Each output needs a plain layer of the main network that writes it and no other."""
    free = {blob for node in graph.nodes if node.op not in _CONTROL_LAYERS for blob in node.outputs}

    def own_blob(result: Value, name: str) -> Value:
        g.origin = ("output", name)
        try:
            described.array_type(result.dtype, f"output {name!r}")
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
