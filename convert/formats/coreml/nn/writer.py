"""A built NeuralNetwork as a Core ML model."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf import message_factory

from convert.files import wire
from convert.files.reading import LARGEST_PROTO, PathLike
from convert.files.staging import staged
from convert.files.wire import Piece, Stored
from convert.formats.coreml import description as described
from convert.formats.coreml.features import channel_names
from convert.formats.coreml.schema import Model
from convert.hub.interface import Image
from convert.hub.model import Imported
from registry import ConversionError, Unsupported
from translators.builders.coreml.nn import NeuralNetworkBuilder, as_floats
from translators.builders.coreml.nn_limits import needs_version_5
from translators.builders.coreml.nn_weights import Message
from translators.ir.dead_code import sweep
from translators.ir.deferred import ARRAYS
from translators.ir.graph import DOUBLE, FLOAT, Graph, Node, Value, present
from translators.ir.names import Names

_CONTROL_LAYERS = {"branch", "copy", "loop"}
_DEFAULTS_SINCE = 5  # the version of the specification from which an optional input has a value
_LAYERS = Model().neuralNetwork.DESCRIPTOR.fields_by_name["layers"]
_Layer: Any = message_factory.GetMessageClass(_LAYERS.message_type)


class NeuralNetworkModel:
    """A converted model. `spec` is its Model proto, which coremltools accepts."""

    def __init__(self, outline: Message, network: list[Piece]) -> None:
        """`outline` is the Model without its network."""
        self.outline = outline
        self.min_ios = {4: 13, 5: 14}[outline.specificationVersion]
        self._pieces = [outline.SerializeToString(deterministic=True), *network]

    @cached_property
    def spec(self) -> Message:
        return Model.FromString(b"".join(wire.chunks(self._pieces)))

    def byte_size(self) -> int:
        return wire.size(self._pieces)

    def save(self, path: PathLike) -> list[Path]:
        """Write a `.mlmodel` file. A failure leaves an existing file as it was."""
        is_edited = "spec" in vars(self)  # a caller that has read `spec` may have changed it
        with staged(Path(path)) as draft:
            wire.write(draft, [self.spec.SerializeToString(deterministic=True)] if is_edited else self._pieces)
        return [Path(path)]


def write_model(
    g: NeuralNetworkBuilder,
    graph: Graph[Value],
    model: Imported,
    default_shapes: Sequence[tuple[int, ...]],
    scalers: Mapping[str, Image],
) -> NeuralNetworkModel:
    """`graph` has blobs as its inputs, and the ONNX graph's values as its outputs."""
    spec, names = Model(), Names(model.output_names)
    interface = described.Interface(g, spec.description, [DOUBLE])
    described.add_metadata(spec, model.metadata)
    for blob, port, default in zip(graph.inputs, model.inputs, default_shapes, strict=True):
        interface.add_input(names.assign(blob, port.name), port, default, largest=-1)
    results = list(zip(model.outputs, graph.outputs, strict=True))
    graph.outputs = _output_blobs(g, graph, [(port.name, y) for port, y in results if port.role != "label"])
    blobs = iter(graph.outputs)
    for port, y in results:
        chosen = names.fresh(port.name) if port.role == "label" else names.assign(next(blobs), port.name)
        if chosen != port.name:
            g.warn(
                f"output {port.name!r} is renamed {chosen!r}: Core ML needs a name that no other input or output has"
            )
        interface.add_output(chosen, port, y)

    used = sweep(graph, _CONTROL_LAYERS)
    # Core ML refuses an input that no layer reads.
    graph.nodes += g.subgraph(lambda: [g.affine(x) for x in graph.inputs if x not in used]).nodes
    has_new_layers = any(needs_version_5(node.op, len(node.inputs), node.attributes) for node in graph.all_nodes())
    spec.specificationVersion = 5 if has_new_layers else 4  # older versions cannot keep an input's rank
    if any(port.default is not None for port in model.inputs):
        spec.specificationVersion = _DEFAULTS_SINCE
    field = Model.DESCRIPTOR.fields_by_name["neuralNetworkClassifier" if model.classifier else "neuralNetwork"]
    writer = _LayerWriter(names)
    network = [*writer.main_layers(graph), *writer.encode(field.message_type, _network_settings(spec, model, scalers))]
    written = NeuralNetworkModel(spec, wire.field(field.number, network))
    check_size(written.byte_size())
    return written


def check_size(size: int) -> None:
    if size > LARGEST_PROTO:
        raise ConversionError(
            f"the weights take {size / 2**30:.1f} GiB, and a .mlmodel file ends at 2 GiB; "
            "write a .mlpackage, or shrink them with --precision float16 or --quantize"
        )


def _network_settings(spec: Message, model: Imported, scalers: Mapping[str, Image]) -> dict[str, Any]:
    settings: dict[str, Any] = {"arrayInputShapeMapping": "EXACT_ARRAY_MAPPING", "preprocessing": []}
    if any(port.image for port in (*model.inputs, *model.outputs)):
        settings["imageInputShapeMapping"] = "RANK4_IMAGE_MAPPING"
    for feature, port in zip(spec.description.input, model.inputs, strict=True):
        if image := scalers.get(port.name):
            biases = {f"{name}Bias": bias for name, bias in zip(channel_names(feature), image.bias, strict=True)}
            scaler = {"channelScale": image.scale[0], **biases}
            settings["preprocessing"].append({"featureName": feature.name, "scaler": scaler})
    if classifier := model.classifier:
        kind = "string" if classifier.labels.dtype == object else "int64"
        settings[f"{kind}ClassLabels"] = {"vector": classifier.labels.tolist()}
        settings["labelProbabilityLayerName"] = spec.description.predictedProbabilitiesName
    return settings


def _output_blobs(g: NeuralNetworkBuilder, graph: Graph[Value], results: Sequence[tuple[str, Value]]) -> list[Value]:
    """Each output needs a plain layer of the main network that writes it and no other."""
    free = {blob for node in graph.nodes if node.op not in _CONTROL_LAYERS for blob in node.outputs}

    def own_blob(name: str, result: Value) -> Value:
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

    extra = g.subgraph(lambda: [own_blob(*pair) for pair in results])
    graph.nodes += extra.nodes
    return list(extra.outputs)


def _constants(node: Node[Value]) -> list[Value]:
    nodes = Graph([], [node], []).all_nodes()
    return [x for inner in nodes for x in present(inner.inputs) if x.const is not None]


class _LayerWriter:
    def __init__(self, blob_names: Names) -> None:
        self._blobs, self._layers = blob_names, Names()

    def main_layers(self, graph: Graph[Value]) -> Iterator[Piece]:
        for node in graph.nodes:
            # Constants are loaded in the main network, where every branch and loop can see them.
            for x in _constants(node):
                if x not in self._blobs:
                    origin = (node.origin[0], self._blobs.of(x, f"{node.origin[1]}_constant"))
                    yield from self._layer(
                        Node("loadConstantND", [], [x], {"shape": list(x.shape), "data": x.const}, origin)
                    )
            yield from self._layer(node)

    def _layer(self, node: Node[Value]) -> list[Piece]:
        """Returns the node, encoded as an entry of a network's `layers`."""
        label = f"{node.origin[1]}_{node.op}"
        inputs, outputs = present(node.inputs), present(node.outputs)
        head = _Layer(
            name=self._layers.fresh(node.origin[1] or node.op),
            input=[self._blobs.of(blob, label) for blob in inputs],
            output=[self._blobs.of(blob, label) for blob in outputs],
            inputTensor=[{"rank": blob.rank} for blob in inputs],
            outputTensor=[{"rank": blob.rank} for blob in outputs],
        )
        parameters = node.attributes
        for name in reversed(node.op.split(".")):
            parameters = {name: parameters}
        return wire.field(_LAYERS.number, [head.SerializeToString(), *self.encode(_Layer.DESCRIPTOR, parameters)])

    def encode(self, descriptor: Any, fields: Mapping[str, Any]) -> list[Piece]:
        """A message of that type, with its fields in the order that protobuf writes them."""
        pieces: list[Piece] = []
        for field in sorted(map(descriptor.fields_by_name.__getitem__, fields), key=lambda field: field.number):
            value = fields[field.name]
            if isinstance(value, ARRAYS):
                value = {"floatValue": Stored(value if value.dtype == np.float16 else as_floats(value), FLOAT)}
            if isinstance(value, Stored):
                pieces += wire.field(field.number, [value])
            elif isinstance(value, Graph):
                pieces += wire.field(field.number, [piece for node in value.nodes for piece in self._layer(node)])
            elif field.message_type and value is not None:
                items = value if isinstance(value, list) else [value]
                for item in items:
                    pieces += wire.field(field.number, self.encode(field.message_type, item))
            else:
                plain = self._blobs.of(value, field.name) if isinstance(value, Value) else value
                pieces.append(_plain_field(descriptor, field.name, plain))
        return pieces


def _plain_field(descriptor: Any, name: str, value: Any) -> bytes:
    try:
        message = message_factory.GetMessageClass(descriptor)(**{name: value})
    except ValueError as error:
        raise ConversionError(f"Core ML's {descriptor.name} cannot hold {name}={value}: {error}") from error
    return message.SerializeToString()
