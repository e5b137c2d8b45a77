"""A Core ML NeuralNetwork as a built ONNX graph: preprocessing, the layers, and a classifier's outputs."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from convert.formats.coreml.features import channel_names, is_image, read_input, read_metadata, read_output
from convert.formats.coreml.nn.reader import read_network
from convert.formats.coreml.nn.shape_mapping import RECURRENT_LAYERS, ShapeMapping
from convert.formats.coreml.prepared import Prepared, finish_output, require_rank
from convert.hub.interface import InputShapes, check_input_shapes
from convert.walker import Call, Walker, translators_of
from registry import Array, ConversionError, nn_to_onnx
from translators.builders.coreml.nn_weights import Message
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dims import product
from translators.ir.graph import FLOAT, Graph, Value
from translators.nn_to_onnx.control import UNWRITTEN
from translators.recipes.classify import classify


def prepare_network(
    g: OnnxBuilder, spec: Message, input_shapes: InputShapes | None, with_batch: bool = True
) -> Prepared:
    """`with_batch` gives the ports a dynamic batch where the network would take one."""
    kind, description = spec.WhichOneof("Type"), spec.description
    if not description.output:
        raise ConversionError("the model declares no outputs")
    network = getattr(spec, kind)
    metadata = read_metadata(description)
    names = [feature.name for feature in description.input]
    given = check_input_shapes(input_shapes, names)
    labels = _labels(network) if kind == "neuralNetworkClassifier" else None
    blobs = [_blob_of(feature, description, network, labels is not None) for feature in description.output]
    layers = read_network(network.layers, names, blobs)
    mapping = ShapeMapping(network, description.input, layers, list(given.values()), with_batch)
    ports = [mapping.port(feature, read_input(feature), given.get(feature.name)) for feature in description.input]
    _warn_of_differences(g, spec, layers, mapping)

    def emit(*inputs: Value) -> list[Value]:
        walker = Walker(g, [partial(_translate, g)], "ONNX has no counterpart to this layer")
        pairs = zip(description.input, inputs, strict=True)
        results = walker.walk(layers, *(mapping.blob(g, f, _preprocess(g, network, f, x)) for f, x in pairs))
        outputs = []
        for feature, y in zip(description.output, results, strict=True):
            g.origin = ("output", feature.name)
            if y.guessed:
                outputs.append(y)
            elif labels is not None and _is_prediction(feature, description):
                label, scores = classify(g, require_rank(feature, y), g.constant(labels))
                is_label = feature.name == description.predictedFeatureName
                outputs.append(label if is_label else scores)
            else:
                outputs.append(finish_output(g, feature, mapping.output(g, feature, require_rank(feature, y))))
        return outputs

    declared = [read_output(feature, description, labels) for feature in description.output]
    return Prepared(description, ports, declared, metadata, layers, labels, emit)


def _translate(g: OnnxBuilder, call: Call) -> Sequence[Value] | None:
    for name, x in zip(call.node.inputs, call.inputs, strict=True):
        if x is not None and x.const is UNWRITTEN and call.node.op != "loop":
            raise ConversionError(f"node {call.node.origin[1]!r} reads {name!r} before a loop has written it")
    return translators_of(nn_to_onnx, g)(call)


def _warn_of_differences(g: OnnxBuilder, spec: Message, layers: Graph[str], mapping: ShapeMapping) -> None:
    if spec.isUpdatable:
        g.warn("the model is updatable; its settings for training on a device are left out")
    if mapping.has_one_step and any(node.op in RECURRENT_LAYERS for node in layers.nodes):
        g.warn("the recurrent layers are given one step at a time; for a sequence, give the input's shape as S,B,C,H,W")


def _preprocess(g: OnnxBuilder, network: Message, feature: Message, x: Value) -> Value:
    g.origin = ("input", feature.name)
    x = g.cast(x, FLOAT)
    for step in network.preprocessing:
        # Early converters left the name out.
        if not is_image(feature) or step.featureName not in ("", feature.name):
            continue
        if step.HasField("scaler"):
            if not step.scaler.channelScale:
                g.warn(f"the scale of the image {feature.name!r} is not set, and is read as 1")
            biases = [getattr(step.scaler, f"{channel}Bias") for channel in channel_names(feature)]
            scale = step.scaler.channelScale or 1.0
            bias = np.array(biases, np.float32).reshape(-1, 1, 1) if any(biases) else 0
            x = x * scale + bias
        elif step.HasField("meanImage"):
            image = feature.type.imageType
            mean = np.array(step.meanImage.meanImage, np.float32)
            shape = (len(channel_names(feature)), image.height, image.width)
            if mean.size != product(shape):
                raise ConversionError(
                    f"the mean image of {feature.name!r} has {mean.size} values, for the shape {shape}"
                )
            x = x - mean.reshape(shape)
    return x


def _labels(network: Message) -> Array:
    if network.stringClassLabels.vector:
        return np.array(list(network.stringClassLabels.vector), object)
    if network.int64ClassLabels.vector:
        return np.array(network.int64ClassLabels.vector, np.int64)
    raise ConversionError("the classifier has no labels")


def _is_prediction(feature: Message, description: Message) -> bool:
    return feature.name == description.predictedFeatureName or feature.type.HasField("dictionaryType")


def _blob_of(feature: Message, description: Message, network: Message, is_classifier: bool) -> str:
    if not (is_classifier and _is_prediction(feature, description)):
        return feature.name
    last_blob = next((layer.output[0] for layer in reversed(network.layers) if layer.output), "")
    return network.labelProbabilityLayerName or last_blob
