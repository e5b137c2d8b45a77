"""An ONNX-ML graph in the forms for which Core ML has a model, with each label joined to its scores."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from convert.hub import Imported
from convert.passes.dead_code import remove_dead_code
from convert.passes.rewrite import rewrite
from registry import Array
from translators.builders import onnx_ml
from translators.builders.classic import size_of
from translators.builders.onnx import OnnxBuilder
from translators.decompose import classical
from translators.graph import STRING, Graph, Node, Value, dictionary_of, is_integer, present
from translators.onnx_schema import ML, RESHAPES
from translators.onnx_to_classic.linear import ONE_VS_REST, is_mirrored, with_intercepts

CLASSIFY = "Classify"  # from scores to the best label and a dictionary, as a network's classifier does
_MOST_REGRESSORS = 16


def fit_classifiers(g: OnnxBuilder, model: Imported) -> None:
    """Each ONNX-ML operator that is left has a stage of its own."""
    readers = Counter([*(x for node in model.graph.all_nodes() for x in node.inputs), *model.graph.outputs])

    def without_normalizer(node: Node[Value]) -> Sequence[Value] | None:
        x = node.inputs[0] if node.op == f"{ML}Normalizer" and node.attributes["norm"] == "L1" else None
        if x is None or x.producer is None or x.producer.op != f"{ML}LinearClassifier":
            return None
        settings = x.producer.attributes
        if settings["post_transform"] == "LOGISTIC" and x.size(1) > 2 and readers[x] == 1:
            settings["post_transform"] = ONE_VS_REST
        return [x] if _gives_probabilities(x.producer) else None

    graph = remove_dead_code(rewrite(g, model.graph, without_normalizer))
    model.graph = remove_dead_code(rewrite(g, graph, lambda node: _fitted(g, node)))
    end = g.subgraph(lambda: _classified(g, model))
    model.graph = remove_dead_code(Graph(model.graph.inputs, model.graph.nodes + end.nodes, end.outputs))


def _gives_probabilities(linear: Node[Value]) -> bool:
    settings = linear.attributes
    rows, kind = with_intercepts(settings["coefficients"], settings["intercepts"]), settings["post_transform"]
    return kind in ("SOFTMAX", ONE_VS_REST) or (kind == "LOGISTIC" and is_mirrored(rows))


def _fitted(g: OnnxBuilder, node: Node[Value]) -> Sequence[Value] | None:
    if not node.op.startswith(ML):
        return None
    (x,), op, settings = present(node.inputs), node.op.removeprefix(ML), node.attributes
    if op == "LinearRegressor" and settings["targets"] > 1:
        return [_linear(g, x, settings["coefficients"], settings["intercepts"])]
    if op == "OneHotEncoder" and x.dtype != STRING and size_of(x) > 1:
        return [classical.one_hot_encoder(g, x, **settings)]
    if op == "LinearClassifier" and node.outputs[1] is not None and not _gives_probabilities(node):
        scores = _linear(g, x, settings["coefficients"], settings["intercepts"])
        label = g.variable(_labels(node).dtype, x.shape[:1])
        g.attach(node.op, [x], [label], settings).defaults = node.defaults
        return [label, onnx_ml.post_transformed(g, scores, settings["post_transform"])]
    return None


def _linear(g: OnnxBuilder, x: Value, coefficients: list[float], intercepts: list[float]) -> Value:
    """A glmRegressor has one result. It computes in double precision, so a few of them are better than a network."""
    if len(intercepts) > _MOST_REGRESSORS:
        return classical.linear_regressor(
            g, x, coefficients=coefficients, intercepts=intercepts, targets=len(intercepts)
        )
    rows = with_intercepts(coefficients, intercepts)
    return g.Concat(*(onnx_ml.linear(g, x, row[None, :-1], row[-1:]) for row in rows), axis=1)


def _labels(node: Node[Value]) -> Array:
    integers = node.attributes.get("classlabels_ints") or node.attributes.get("classlabels_int64s")
    return onnx_ml.labels_of(integers, node.attributes.get("classlabels_strings"))


def _source(x: Value) -> Value:
    """The value of which `x` is only another shape or type."""
    while (node := x.producer) and node.op in (*RESHAPES, "Cast"):
        before = present(node.inputs)[0]
        if is_integer(x.dtype) != is_integer(before.dtype) or "b" in (x.dtype.kind, before.dtype.kind):
            break
        x = before
    return x


def _best_of(y: Value) -> tuple[Value, Array] | None:
    """The scores and the labels, if `y` is the label with the highest score."""
    lookup = _source(y).producer
    if lookup is None or lookup.op != "Gather" or y.dtype.kind not in "iO" or size_of(y) != 1:
        return None
    table, index = present(lookup.inputs)
    best = _source(index).producer
    if table.const is None or best is None or best.op != "ArgMax" or best.attributes.get("select_last_index"):
        return None
    scores = present(best.inputs)[0]
    if not table.const.size == len(set(table.const.flat)) == size_of(scores):
        return None
    return _source(scores), table.const.ravel().astype(STRING if y.dtype == STRING else np.int64)


def _classified(g: OnnxBuilder, model: Imported) -> list[Value]:
    """The outputs, with each ZipMap gone. Probabilities that a label is chosen from become a dictionary too."""
    outputs = list(model.graph.outputs)

    def classify(scores: Value, labels: Array) -> list[Value]:
        results = [g.variable(labels.dtype, (1,)), g.variable(dictionary_of(labels.dtype), ())]
        g.attach(CLASSIFY, [g.Reshape(scores, [1, len(labels)])], results, {"labels": labels})
        return results

    choices = {position: found for position, y in enumerate(outputs) if (found := _best_of(y))}
    for position, y in enumerate(model.graph.outputs):
        g.origin, labels = ("output", model.output_names[position]), None
        if y.producer and y.producer.op == f"{ML}ZipMap":
            labels, y = _labels(y.producer), present(y.producer.inputs)[0]
        scores = _source(y)
        maker = scores.producer
        if labels is not None and maker and maker.op.endswith("Classifier") and np.array_equal(_labels(maker), labels):
            outputs[position] = scores
            continue
        chosen = [
            i for i, (x, names) in choices.items() if x is scores and (labels is None or np.array_equal(names, labels))
        ]
        if chosen:
            outputs[chosen[0]], outputs[position] = classify(*choices.pop(chosen[0]))
        elif labels is not None:
            outputs[position] = classify(scores, labels)[1]
    if (given := model.classifier) and given.label not in model.output_names:  # the caller's labels
        position = model.output_names.index(str(given.probabilities))
        outputs[position : position + 1] = classify(outputs[position], given.labels)
        model.output_names.insert(position, given.label)
    return outputs
