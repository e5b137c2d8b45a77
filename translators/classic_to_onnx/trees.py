from typing import Literal

import numpy as np

from registry import Array, Invalid, Unsupported, classic_to_onnx
from translators.analysis.forest import MODES, Branch, Forest, Leaf
from translators.analysis.thresholds import for_float32
from translators.builders.coreml.nn_weights import Message
from translators.builders.onnx import ml as onnx_ml
from translators.builders.onnx.builder import OnnxBuilder
from translators.classic_to_onnx.fields import either_vector, has_entries, side_by_side
from translators.ir.graph import Value

_MOST_SCORES = 2**31 - 1  # a file that lists no base values sets no other bound


@classic_to_onnx("treeEnsembleRegressor")
def tree_regressor(
    g: OnnxBuilder,
    *inputs: Value,
    treeEnsemble: Message,
    postEvaluationTransform: Literal["NoTransform", "Classification_SoftMax", "Regression_Logistic"],
) -> Value:
    sums = onnx_ml.tree_sums(g, side_by_side(g, inputs), _forest(treeEnsemble))
    return _transformed(g, sums, postEvaluationTransform)


@classic_to_onnx("treeEnsembleClassifier")
def tree_classifier(
    g: OnnxBuilder,
    *inputs: Value,
    treeEnsemble: Message,
    postEvaluationTransform: Literal[
        "NoTransform", "Classification_SoftMax", "Regression_Logistic", "Classification_SoftMaxWithZeroClassReference"
    ],
    stringClassLabels: Message,
    int64ClassLabels: Message,
) -> list[Value]:
    """TreeEnsembleClassifier is avoided: for two classes, onnxruntime guesses its meaning from the leaves' signs."""
    scores = onnx_ml.tree_sums(g, side_by_side(g, inputs), _forest(treeEnsemble))
    labels = tree_labels(treeEnsemble, stringClassLabels, int64ClassLabels)
    kind = postEvaluationTransform
    width = scores.size(1)
    if kind == "Classification_SoftMaxWithZeroClassReference":
        if len(labels) != width + 1:
            raise Unsupported(f"Apple does not say what {kind} gives when the reference class has a score of its own")
        scores = g.pad(scores, {1: (1, 0)})
        kind = "Classification_SoftMax"
    elif width == 1 and kind == "Classification_SoftMax":
        raise Unsupported("Apple does not say what a softmax of one score gives for two classes")
    elif width == 1:  # the one score belongs to the second class
        of_first_class = 1 - scores if kind == "NoTransform" else g.Neg(scores)
        scores = g.Concat(of_first_class, scores, axis=1)
    # Apple's converter leaves the votes of a forest undivided, and Core ML gives their shares.
    are_votes = kind == "NoTransform" and width > 1
    chances = onnx_ml.normalized(g, scores, "Sum") if are_votes else _transformed(g, scores, kind)
    return [onnx_ml.best_label(g, scores, labels), chances]


def tree_labels(ensemble: Message, strings: Message, integers: Message) -> Array:
    """A forest without labels numbers its classes."""
    if has_entries(strings) or has_entries(integers):
        return either_vector(strings, integers)
    score_count = 0 if ensemble is None else _score_count(ensemble)
    return np.arange(max(score_count, 2), dtype=np.int64)


def _score_count(ensemble: Message) -> int:
    count: int = ensemble.numPredictionDimensions
    if len(ensemble.basePredictionValue) not in (0, count) or count > _MOST_SCORES:
        raise Invalid(f"it has {count} results and {len(ensemble.basePredictionValue)} base values")
    return count


def _transformed(g: OnnxBuilder, scores: Value, kind: str) -> Value:
    if kind == "NoTransform":
        return scores
    return g.Sigmoid(scores) if kind == "Regression_Logistic" else g.Softmax(scores, axis=1)


def _forest(ensemble: Message) -> Forest:
    if ensemble is None:
        raise Invalid("it has no trees")
    nodes = {(node.treeId, node.nodeId): _node(node) for node in ensemble.nodes}
    count = _score_count(ensemble)
    base = list(ensemble.basePredictionValue) or [0.0] * count
    if len(nodes) < len(ensemble.nodes):
        raise Invalid("two of its nodes have the same number")
    return Forest.of_numbered(nodes, base).with_thresholds(for_float32)


def _node(node: Message) -> Branch | Leaf:
    if node.nodeBehavior == node.LeafNode:
        return {entry.evaluationIndex: entry.evaluationValue for entry in node.evaluationInfo}
    if not 0 <= node.nodeBehavior < len(MODES):
        raise Unsupported(f"the behaviour {node.nodeBehavior} of a node is newer than the installed coremltools")
    yes = (node.treeId, node.trueChildNodeId)
    no = (node.treeId, node.falseChildNodeId)
    mode = MODES[node.nodeBehavior]
    return Branch(node.branchFeatureIndex, mode, node.branchFeatureValue, yes, no, node.missingValueTracksTrueChild)
