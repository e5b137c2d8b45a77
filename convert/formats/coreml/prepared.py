"""The inputs and outputs of a Core ML model."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace

from convert.formats.coreml.features import is_image, optional_value, tensor_type
from convert.formats.coreml.scaling import leading_scaling
from convert.formats.coreml.schema import enum_name
from convert.hub.interface import Metadata, Port
from convert.hub.model import Imported
from registry import Array, ConversionError, UnknownShape
from translators.builders.coreml.nn_weights import Message
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Graph, Value


@dataclass(frozen=True)
class Prepared:
    """A model that is ready to be emitted, on its own or as a stage of a pipeline."""

    description: Message
    ports: list[Port]
    outputs: list[Port]
    metadata: Metadata
    source_graph: Graph[str]
    labels: Array | None  # if it is a classifier
    emit: Callable[..., list[Value]]  # takes a value for each port

    def build(self, g: OnnxBuilder, keeps_roles: bool) -> Imported:
        ports = self.ports
        if keeps_roles:
            defaults = {feature.name: optional_value(feature) for feature in self.description.input}
            ports = [replace(port, default=defaults.get(port.name)) if port.default is None else port for port in ports]
        else:
            _warn_of_interface(g, self.description, ports)
            if self.labels is not None:
                self.metadata.user.setdefault("class_labels", json.dumps(self.labels.tolist(), ensure_ascii=False))
        graph = g.subgraph(self.emit, [g.variable(port.dtype, port.symbolic_shape(), port.name) for port in ports])
        ports = [
            replace(port, image=leading_scaling(graph, x, port.image).image) if port.image else port
            for port, x in zip(ports, graph.inputs, strict=True)
        ]
        outputs = [_fitted(port, y) for port, y in zip(self.outputs, graph.outputs, strict=True)]
        return Imported(graph, ports, outputs, self.metadata, self.source_graph)


def _fitted(port: Port, y: Value) -> Port:
    """What the file declares of an output holds only where it has the rank that the graph gives."""
    fits = y.known_shape is not None and y.rank == len(port.sizes or ())
    return port if fits else replace(port.without_limits(), sizes=None)


def _warn_of_interface(g: OnnxBuilder, description: Message, ports: list[Port]) -> None:
    has_default = {port.name for port in ports if port.default is not None}
    for feature in description.input:
        if feature.type.isOptional and feature.name not in has_default:
            filler = "NaN" if feature.type.HasField("doubleType") else optional_value(feature)
            advice = "" if filler is None else f"; fill it with {filler} to leave it out"
            g.warn(f"the optional input {feature.name!r} is required in ONNX{advice}")
    for name in sorted({f.name for f in description.input} & {f.name for f in description.output}):
        g.warn(f"output {name!r} gets a number after its name: in ONNX it cannot share the name of an input")


def require_rank(feature: Message, y: Value) -> Value:
    if y.known_shape is None:
        raise ConversionError(
            f"the rank of output {feature.name!r} is not known before run time; {UnknownShape.remedy}"
        )
    return y


def finish_output(g: OnnxBuilder, feature: Message, y: Value) -> Value:
    """Returns `y` in the range and type that the feature declares."""
    g.origin = ("output", feature.name)
    if y.guessed:
        return y
    require_rank(feature, y)
    if is_image(feature) and enum_name(feature.type.imageType, "colorSpace") != "GRAYSCALE_FLOAT16":
        return g.Clip(g.cast(y, tensor_type(feature)), 0, 255)
    is_label = feature.type.WhichOneof("Type") in ("int64Type", "stringType")
    return y if is_label else g.cast(y, tensor_type(feature))
