"""A Core ML pipeline, or one classical model, as a built ONNX graph."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from convert.formats.coreml.classic import ports as stage_ports
from convert.formats.coreml.classic.reader import Stage, read_stages
from convert.formats.coreml.features import probabilities_name, read_metadata, read_output
from convert.formats.coreml.mil.source import prepare_program
from convert.formats.coreml.nn.source import prepare_network
from convert.formats.coreml.prepared import Prepared
from convert.formats.coreml.schema import NETWORK_KINDS
from convert.hub.interface import InputShapes, Port, check_input_shapes
from convert.walker import Call, Walker, translators_of
from registry import Array, ConversionError, Invalid, Unsupported, classic_to_onnx
from translators.builders.coreml.nn_weights import Message
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dims import Shape, is_static
from translators.ir.graph import FLOAT, DType, Node, Value, present
from translators.ir.opaque import Opaque

_SUPPRESSION = "nonMaximumSuppression"
_IN_THE_OS = "its weights live in Apple's OS, not in the model"
_REASONS = {
    **dict.fromkeys(("audioFeaturePrint", "textClassifier", "visionFeaturePrint", "wordTagger"), _IN_THE_OS),
    **dict.fromkeys(("gazetteer", "serializedModel", "wordEmbedding"), "only Apple's OS can read its data"),
    "itemSimilarityRecommender": "it is a recommender, whose ranking is done by Apple's OS",
    "soundAnalysisPreprocessing": "its code lives in Apple's OS, not in the model",
    "customModel": "its code is in an app, not in the model",
    "linkedModel": "it only names another, compiled model",
}


def prepare_stages(g: OnnxBuilder, spec: Message, path: Path | None, input_shapes: InputShapes | None) -> Prepared:
    description = spec.description
    stages = _Stages(g, spec, path)
    given = check_input_shapes(input_shapes, stages.graph.inputs)
    ports = [stage_ports.pinned(stages.port(f), given.get(f.name), stages.takes_batch) for f in description.input]
    names = [feature.name for feature in description.output]
    if spec.isUpdatable:
        g.warn("the model is updatable; its settings for training on a device are left out")

    def emit(*inputs: Value) -> list[Value]:
        walker = Walker(g, [stages.translate], "ONNX has no counterpart to this kind of model")
        outputs = walker.walk(stages.graph, *inputs)
        return [_output(g, description, feature, y) for feature, y in zip(description.output, outputs, strict=True)]

    keys: dict[str | None, str] = dict(zip(names, stages.graph.outputs, strict=True))
    labels = stages.labels(keys.get(probabilities_name(description)), keys.get(description.predictedFeatureName))
    outputs = [read_output(feature, description, labels) for feature in description.output]
    return Prepared(description, ports, outputs, read_metadata(description), stages.graph, labels, emit)


def _output(g: OnnxBuilder, description: Message, feature: Message, y: Value) -> Value:
    g.origin = ("output", feature.name)
    if y.dtype.names and not y.guessed:
        raise ConversionError(f"output {feature.name!r} is an input's dictionary, which ONNX cannot hand on as it is")
    is_label = feature.name == description.predictedFeatureName and y.dtype.kind in "iO"
    return g.Reshape(y, [-1]) if is_label and not feature.type.HasField("multiArrayType") else y


class _Stages:
    def __init__(self, g: OnnxBuilder, spec: Message, path: Path | None) -> None:
        self._g = g
        self.graph, stages = read_stages(spec)
        self._stages = {stage.node: stage for stage in stages}
        self._networks: dict[Node[str], Prepared] = {}
        for stage in stages:
            if stage.node.op == "mlProgram":
                self._networks[stage.node] = prepare_program(g, stage.spec, path, None, None)
            elif stage.node.op in NETWORK_KINDS:
                self._networks[stage.node] = prepare_network(g, stage.spec, None)
        self._names = {key for node in self.graph.nodes for key in present([*node.inputs, *node.outputs])}
        self._first_readers = {key: node for node in reversed(self.graph.nodes) for key in node.inputs}
        self._keys: dict[str | None, Array] = {}  # of each dictionary that is held as a row

    @cached_property
    def takes_batch(self) -> bool:
        """Core ML predicts one sample at a time, and most stages can do the same for many."""
        ports = [port for network in self._networks.values() for port in network.ports]
        if not all(port.sizes and port.sizes[0] == stage_ports.BATCH for port in ports):
            return False
        if any(node.op == _SUPPRESSION for node in self.graph.nodes):
            return False
        return not self._has_dictionary_input()

    def _has_dictionary_input(self) -> bool:
        return any(
            feature is not None and feature.type.HasField("dictionaryType") and key in self.graph.inputs
            for node, stage in self._stages.items()
            for key, feature in zip(node.inputs, stage.inputs, strict=True)
        )

    def port(self, feature: Message) -> Port:
        """An input is laid out for the first stage that reads it."""
        node = self._first_readers.get(feature.name)
        if node is not None and node in self._networks:
            port = self._networks[node].ports[node.inputs.index(feature.name)]
            if port.sizes is not None and len(port.sizes) == 1:
                port = port.batched(1)  # a vector is a row, as for a classical model
            return replace(port, description=feature.shortDescription or port.description)
        if node is None or node.op != _SUPPRESSION:
            return stage_ports.batched_port(feature)
        port = stage_ports.declared_port(feature)
        position = node.inputs.index(feature.name)  # among scores, boxes, and the thresholds for IoU and confidence
        if position < 2:
            return replace(port, sizes=port.sizes or ("boxes", 4 if position else "classes"))
        stored = node.attributes.get("iouThreshold" if position == 2 else "confidenceThreshold", 0.0)
        return replace(port, default=stored) if feature.type.isOptional else port

    def labels(self, *outputs: str | None) -> Array | None:
        """Returns the labels of the first stage that has any and writes one of these outputs, or else a detector's."""
        nodes = [node for key in present(outputs) for node in self.graph.nodes if key in node.outputs]
        nodes += [node for node in self.graph.nodes if node.op == _SUPPRESSION]
        return next((labels for node in nodes if (labels := self._labels(self._stages[node])) is not None), None)

    def _labels(self, stage: Stage) -> Array | None:
        if stage.node in self._networks:
            return self._networks[stage.node].labels
        try:
            return stage.labels
        except Invalid:  # the stage is refused for this when it is translated
            return None

    def translate(self, call: Call) -> Sequence[Value] | None:
        stage = self._stages[call.node]
        results = self._network(call) if call.node in self._networks else self._classical(call, stage)
        labels = self._labels(stage)
        for key, feature, y in zip(call.node.outputs, stage.outputs, results or (), strict=False):
            if feature is not None and feature.type.HasField("dictionaryType") and not y.dtype.names:
                self._keys[key] = np.arange(y.size(1)) if labels is None else labels
        if call.node.op == "identity":
            pairs = zip(call.node.outputs, call.node.inputs, strict=False)
            self._keys |= {new: self._keys[old] for new, old in pairs if old in self._keys}
        return results

    def _network(self, call: Call) -> Sequence[Value]:
        g, network = self._g, self._networks[call.node]
        if len(network.ports) != len(call.inputs):
            raise Unsupported("it has a state, which is converted only for a program on its own")
        inputs = [stage_ports.as_port(g, x, port) for x, port in zip(present(call.inputs), network.ports, strict=True)]
        with g.private_names(self._names | set(g.tensors)):
            return network.emit(*inputs)

    def _classical(self, call: Call, stage: Stage) -> Sequence[Value] | None:
        g, node = self._g, call.node
        if not classic_to_onnx.find(node.op):
            if node.op in _REASONS:
                raise self._opaque(call, stage)
            return None
        if node.op != "identity":
            arrange = stage_ports.as_matrix if node.op == _SUPPRESSION else stage_ports.as_rows
            call.inputs = [x and arrange(g, x, feature) for x, feature in zip(call.inputs, stage.inputs, strict=True)]
        if node.op.endswith("Vectorizer"):
            call.attributes["keys"] = [self._keys.get(key) for key in node.inputs]
        results = translators_of(classic_to_onnx, g)(call) or ()
        return [stage_ports.as_declared(g, y, feature) for y, feature in zip(results, stage.outputs, strict=False)]

    def _opaque(self, call: Call, stage: Stage) -> Opaque:
        """The refusal of one of Apple's own stages."""
        node = call.node
        read_later = {key for later in self.graph.nodes if later.op not in _REASONS for key in later.inputs}
        starts = [key for key in present(node.outputs) if key in read_later]
        if starts:
            cut = f"--inputs {shlex.quote(','.join(starts))}"
            remedy = f"compute its result outside the model, and start the model after it with {cut}"
        else:
            remedy = "none, as no stage follows it: use the model with Core ML, or train it again with another tool"
        first = next(iter(present(call.inputs)), None)
        batch = first.shape[:1] if first is not None and first.known_shape else (1,)
        return Opaque(_REASONS[node.op], remedy, [_declared(feature, batch) for feature in stage.outputs])


def _declared(feature: Message, batch: Shape) -> tuple[DType, Shape | None]:
    if feature is None:
        return FLOAT, None
    port = stage_ports.declared_port(feature)
    is_fixed = bool(port.sizes) and is_static(port.sizes or ())
    return port.dtype, (*batch, *(port.symbolic_shape() or ())) if is_fixed else None
