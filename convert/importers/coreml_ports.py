"""The inputs and outputs of a Core ML model."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from convert.formats.coreml_features import is_image, probabilities_name, tensor_type
from convert.formats.coreml_schema import enum_name
from convert.hub import Classifier, Imported
from convert.interface import Metadata, Port
from registry import Array, ConversionError, UnknownShape
from translators.builders.onnx import OnnxBuilder
from translators.graph import Graph, Value
from translators.nn_weights import Message


@dataclass(frozen=True)
class Prepared:
    """A model that is ready to be emitted, on its own or as a stage of a pipeline."""

    description: Message
    ports: list[Port]
    output_names: list[str]
    metadata: Metadata
    source_graph: Graph[str]
    labels: Array | None  # if it is a classifier
    emit: Callable[..., list[Value]]  # takes a value for each port

    def build(self, g: OnnxBuilder) -> Imported:
        _warn_of_interface(g, self.description, self.ports)
        graph = g.subgraph(self.emit, [g.variable(port.dtype, port.symbolic_shape(), port.name) for port in self.ports])
        classifier = None
        if self.labels is not None:
            self.metadata.user.setdefault("class_labels", json.dumps(self.labels.tolist(), ensure_ascii=False))
            if self.description.predictedFeatureName in self.output_names:
                classifier = Classifier(
                    self.description.predictedFeatureName, probabilities_name(self.description), self.labels
                )
        return Imported(graph, self.ports, self.output_names, self.metadata, self.source_graph, classifier)


def _warn_of_interface(g: OnnxBuilder, description: Message, ports: list[Port]) -> None:
    has_default = {port.name for port in ports if port.default is not None}
    for feature in description.input:
        if feature.type.isOptional and feature.name not in has_default:
            array = feature.type.multiArrayType
            default = getattr(array, field) if (field := array.WhichOneof("defaultOptionalValue")) else 0
            filler = {"multiArrayType": default, "doubleType": "NaN"}.get(feature.type.WhichOneof("Type"))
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
    """In the range and type that the feature declares."""
    g.origin = ("output", feature.name)
    if y.guessed:
        return y
    require_rank(feature, y)
    if is_image(feature) and enum_name(feature.type.imageType, "colorSpace") != "GRAYSCALE_FLOAT16":
        return g.Clip(g.cast(y, tensor_type(feature)), 0, 255)
    is_label = feature.type.WhichOneof("Type") in ("int64Type", "stringType")
    return y if is_label else g.cast(y, tensor_type(feature))
