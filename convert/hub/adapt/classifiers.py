"""A classifier that ONNX spells out, recognised for a target that has classifiers and no other text or dictionaries."""

import json
from typing import NamedTuple

import numpy as np

from convert.hub.interface import Port
from convert.hub.model import Imported
from registry import Array
from translators.analysis.schema import ML
from translators.builders.onnx import ml as onnx_ml
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, STRING, Node, Value, present
from translators.ir.match import RESHAPES, Constant, Op, Through, made_by, match
from translators.recipes.classify import classify

_SAME_VALUES = {*RESHAPES, "Cast"}
_SQUASHING = {*_SAME_VALUES, "Sigmoid", "Softmax", f"{ML}Normalizer"}
_LOG_SIGMOID = Op("Neg", Op("Softplus", Op("Neg", "x")))
_BEST_POSITION = Through(Op("ArgMax", "scores", name="best"), _SAME_VALUES)
_BEST_LABEL = Through(Op("Gather", Constant("labels"), _BEST_POSITION), _SAME_VALUES)


class Prediction(NamedTuple):
    """`label` and `probabilities` are the positions of the outputs that hold them, where the model has one."""

    scores: Value
    labels: Array
    label: int | None
    probabilities: int | None


def find_prediction(model: Imported) -> Prediction | None:
    """A model is a classifier if it ends in ZipMap, gives the text of its best label, or was one in Core ML."""
    outputs = model.graph.outputs
    declared = model.output_with("label")
    if declared and made_by(outputs[model.outputs.index(declared)], "Gather"):  # it has the target's form already
        return None
    choices = {position: choice for position, y in enumerate(outputs) if (choice := _choice(y))}
    for position, y in enumerate(outputs):
        if zip_map := made_by(y, f"{ML}ZipMap"):
            scores = present(zip_map.inputs)[0]
            labels = onnx_ml.class_labels(zip_map)
            agreeing = (
                label
                for label, (ranked, own) in choices.items()
                if np.array_equal(own, labels) and _ranks_alike(scores, ranked)
            )
            return Prediction(scores, labels, next(agreeing, None), position)
    for label, (ranked, labels) in choices.items():
        was_a_classifier = model.metadata.user.get("class_labels") == json.dumps(labels.tolist(), ensure_ascii=False)
        if labels.dtype == STRING or was_a_classifier or model.outputs[label] is declared:
            alike = (position for position, y in enumerate(outputs) if y.dtype.kind == "f" and _ranks_alike(y, ranked))
            probabilities = next(alike, None)
            return Prediction(ranked if probabilities is None else outputs[probabilities], labels, label, probabilities)
    return None


def make_native(g: OnnxBuilder, model: Imported, found: Prediction) -> None:
    """Gives the outputs their roles, and the graph the form in which a target looks for the scores."""
    g.origin = ("output", model.output_names[present([found.label, found.probabilities])[0]])
    end = g.subgraph(lambda: classify(g, g.cast(found.scores, FLOAT), g.constant(found.labels)))
    label, probabilities = end.outputs
    outputs = list(model.graph.outputs)
    labels = found.labels
    if found.probabilities is not None:
        old = model.outputs[found.probabilities]
        outputs[found.probabilities] = probabilities
        model.outputs[found.probabilities] = Port.of(
            old.name, probabilities, role="probabilities", labels=labels, description=old.description
        )
    if found.label is None:
        g.warn("a Core ML classifier also gives its likeliest label, so the output 'classLabel' is added")
        outputs.append(label)
        model.outputs.append(Port.of("classLabel", label, role="label", labels=labels))
    else:
        old = model.outputs[found.label]
        outputs[found.label] = label
        model.outputs[found.label] = Port.of(old.name, label, role="label", labels=labels, description=old.description)
    model.graph.nodes += end.nodes
    model.graph.outputs = outputs
    model.metadata.user.pop("class_labels", None)


def _choice(y: Value) -> tuple[Value, Array] | None:
    """The scores and the labels, if `y` is the label with the highest score."""
    if y.dtype.kind not in "iO" or y.guessed:
        return None
    linear = made_by(_before_squashing(y), f"{ML}LinearClassifier")
    if linear and (scores := linear.outputs[1]) and linear.attributes["post_transform"] != "SOFTMAX_ZERO":
        return scores, onnx_ml.class_labels(linear)
    found = match(_BEST_LABEL, y)
    if found is None:
        return None
    scores = found["scores"]
    labels = found.array("labels")
    settings = found.node("best").attributes
    is_of_rows = scores.known_shape is not None and scores.shape[1:] == labels.shape and labels.ndim == 1
    if not is_of_rows or settings.get("axis") not in (1, -1) or settings.get("select_last_index"):
        return None
    return scores, labels if labels.dtype == STRING else labels.astype(np.int64)


def _ranks_alike(scores: Value, ranked: Value) -> bool:
    """Whether the highest of each is in the same place."""
    return scores.known_shape == ranked.known_shape and _before_squashing(scores) is _before_squashing(ranked)


def _before_squashing(x: Value) -> Value:
    while True:
        if found := match(_LOG_SIGMOID, x):
            x = found["x"]
        elif (node := made_by(x, _SQUASHING)) and _keeps_the_order(node):
            x = present(node.inputs)[0]
        else:
            return x


def _keeps_the_order(node: Node[Value]) -> bool:
    x, y = present(node.inputs)[0], present(node.outputs)[0]
    if node.op == "Cast":
        return x.dtype.kind == y.dtype.kind
    if node.op == "Softmax":
        return x.axis(node.attributes.get("axis", -1)) == x.rank - 1
    return node.attributes.get("norm") != "MAX"  # dividing by a negative maximum would reverse the order
