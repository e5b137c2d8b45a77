"""An ONNX-ML graph in the forms for which Core ML has a model, with each label joined to its scores."""

from collections.abc import Sequence

import numpy as np

from convert.formats.coreml.prediction import scores_behind
from convert.hub.model import Imported
from convert.hub.passes.rewrite import rewrite
from registry import Array
from translators.analysis.schema import ML
from translators.builders.coreml.classic import size_of
from translators.builders.onnx import ml as onnx_ml
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dead_code import remove_dead_code
from translators.ir.graph import STRING, Graph, Node, Value, dictionary_of, is_integer, present
from translators.ir.match import RESHAPES, Constant, Matcher, Op, made_by, match
from translators.onnx_to_classic.linear import ONE_VS_REST, is_mirrored, with_intercepts
from translators.recipes.classical import linear_scores, one_hot_encoded

CLASSIFY = "Classify"  # from scores to the best label and a dictionary, as a network's classifier does
_MOST_REGRESSORS = 16


def fit_classifiers(g: OnnxBuilder, model: Imported) -> None:
    """Rewrites the model's graph so that each ONNX-ML operator left in it can be one stage of a pipeline."""
    matcher = Matcher(model.graph)

    def without_normalizer(node: Node[Value]) -> Sequence[Value] | None:
        x = node.inputs[0] if node.op == f"{ML}Normalizer" and node.attributes["norm"] == "L1" else None
        linear = matcher.made_by(x, f"{ML}LinearClassifier", output=1)
        if x is None or linear is None:
            return None
        if linear.attributes["post_transform"] == "LOGISTIC" and x.size(1) > 2 and matcher.uses[x] == 1:
            linear.attributes["post_transform"] = ONE_VS_REST
        return [x] if _gives_probabilities(linear) else None

    graph = remove_dead_code(rewrite(g, model.graph, without_normalizer))
    model.graph = remove_dead_code(rewrite(g, graph, lambda node: _fitted(g, node)))
    end = g.subgraph(lambda: _classified(g, model))
    model.graph = remove_dead_code(Graph(model.graph.inputs, model.graph.nodes + end.nodes, end.outputs))


def _gives_probabilities(linear: Node[Value]) -> bool:
    settings = linear.attributes
    rows = with_intercepts(settings["coefficients"], settings["intercepts"])
    kind = settings["post_transform"]
    return kind in ("SOFTMAX", ONE_VS_REST) or (kind == "LOGISTIC" and is_mirrored(rows))


def _fitted(g: OnnxBuilder, node: Node[Value]) -> Sequence[Value] | None:
    if not node.op.startswith(ML):
        return None
    (x,) = present(node.inputs)
    op = node.op.removeprefix(ML)
    settings = node.attributes
    if op == "LinearRegressor" and settings["targets"] > 1:
        return [_linear(g, x, settings["coefficients"], settings["intercepts"])]
    if op == "OneHotEncoder" and x.dtype != STRING and size_of(x) > 1:
        return [one_hot_encoded(g, x, settings.get("cats_int64s"), settings["zeros"])]
    if op == "LinearClassifier" and node.outputs[1] is not None and not _gives_probabilities(node):
        scores = _linear(g, x, settings["coefficients"], settings["intercepts"])
        label = g.variable(onnx_ml.class_labels(node).dtype, x.shape[:1])
        g.attach(node.op, [x], [label], settings).defaults = node.defaults
        return [label, onnx_ml.post_transformed(g, scores, settings["post_transform"])]
    return None


def _linear(g: OnnxBuilder, x: Value, coefficients: list[float], intercepts: list[float]) -> Value:
    """A glmRegressor has one result. It computes in double precision, so a few of them are better than a network."""
    if len(intercepts) > _MOST_REGRESSORS:
        return linear_scores(g, x, coefficients, intercepts, len(intercepts))
    rows = with_intercepts(coefficients, intercepts)
    return g.Concat(*(onnx_ml.linear(g, x, row[None, :-1], row[-1:]) for row in rows), axis=1)


def _source(x: Value) -> Value:
    """The value of which `x` is only another shape or type."""
    while node := made_by(x, {*RESHAPES, "Cast"}):
        before = present(node.inputs)[0]
        if is_integer(x.dtype) != is_integer(before.dtype) or "b" in (x.dtype.kind, before.dtype.kind):
            break
        x = before
    return x


def _best_of(y: Value) -> tuple[Value, Array] | None:
    """The scores and the labels, if `y` is the label with the highest score."""
    lookup = match(Op("Gather", Constant("table"), "index"), _source(y))
    if lookup is None or y.dtype.kind not in "iO" or size_of(y) != 1:
        return None
    best = match(Op("ArgMax", "scores", name="best"), _source(lookup["index"]))
    if best is None or best.node("best").attributes.get("select_last_index"):
        return None
    table = lookup.array("table")
    if not table.size == len(set(table.flat)) == size_of(best["scores"]):
        return None
    return _source(best["scores"]), table.ravel().astype(STRING if y.dtype == STRING else np.int64)


def _is_classifier_with(node: Node[Value] | None, labels: Array) -> bool:
    return node is not None and node.op.endswith("Classifier") and np.array_equal(onnx_ml.class_labels(node), labels)


def _classified(g: OnnxBuilder, model: Imported) -> list[Value]:
    """The outputs, with each ZipMap gone. Probabilities that a label is chosen from become a dictionary too."""
    outputs = list(model.graph.outputs)

    def classify(scores: Value, labels: Array) -> list[Value]:
        results = [g.variable(labels.dtype, (1,)), g.variable(dictionary_of(labels.dtype), ())]
        g.attach(CLASSIFY, [g.Reshape(scores, [1, len(labels)])], results, {"labels": labels})
        return results

    # For each output that is a best label: the scores that it is chosen by, and all the labels.
    choices = {position: found for position, y in enumerate(outputs) if (found := _best_of(y))}
    for position, port in enumerate(model.outputs):  # the caller's labels, which may repeat
        if port.role == "label" and port.labels is not None and (ranked := scores_behind(outputs[position])):
            choices[position] = _source(ranked), port.labels
    for position, y in enumerate(model.graph.outputs):
        g.origin = ("output", model.output_names[position])
        labels = None
        if zip_map := made_by(y, f"{ML}ZipMap"):
            labels = onnx_ml.class_labels(zip_map)
            y = present(zip_map.inputs)[0]
        scores = _source(y)
        if labels is not None and _is_classifier_with(scores.producer, labels):
            outputs[position] = scores  # that stage gives the dictionary itself
            continue
        chosen = [
            label_position
            for label_position, (ranked_scores, ranked_labels) in choices.items()
            if ranked_scores is scores and (labels is None or np.array_equal(ranked_labels, labels))
        ]
        if chosen:
            outputs[chosen[0]], outputs[position] = classify(*choices.pop(chosen[0]))
        elif labels is not None:
            outputs[position] = classify(scores, labels)[1]
    return outputs
