from typing import Any, Literal

from registry import onnx_to_classic
from translators.analysis.forest import MODES, Branch, Forest, Leaf, onnx_columns
from translators.analysis.schema import ML
from translators.analysis.thresholds import for_unrounded_float32
from translators.builders.coreml.classic import PipelineBuilder
from translators.builders.onnx.ml import labels_of
from translators.ir.graph import FLOAT, Value

_TRANSFORMS = {"NONE": "NoTransform", "SOFTMAX": "Classification_SoftMax", "LOGISTIC": "Regression_Logistic"}


@onnx_to_classic(f"{ML}TreeEnsembleRegressor", ignore=onnx_columns("target"))
def tree_regressor(g: PipelineBuilder, x: Value, *, n_targets: int) -> Value:
    ensemble = _ensemble(x, Forest.of_onnx(g.node, "target", n_targets))
    y = g.scalar() if n_targets == 1 else g.vector(n_targets)
    return g.stage("treeEnsembleRegressor", [g.row(x)], y, treeEnsemble=ensemble)


@onnx_to_classic(f"{ML}TreeEnsembleClassifier", ignore=onnx_columns("class"))
def tree_classifier(
    g: PipelineBuilder,
    x: Value,
    *,
    classlabels_int64s: list[int] | None = None,
    classlabels_strings: list[str] | None = None,
    post_transform: Literal["NONE", "SOFTMAX", "LOGISTIC"],
) -> list[Value]:
    """Two classes have a single score. It is the probability of the second class, or the logit of that."""
    labels = labels_of(classlabels_int64s, classlabels_strings)
    forest = Forest.of_onnx(g.node, "class", 1 if len(labels) == 2 else len(labels))
    return g.classifier(
        "treeEnsembleClassifier",
        x,
        labels,
        treeEnsemble=_ensemble(x, forest),
        postEvaluationTransform=_TRANSFORMS[post_transform],
    )


def _ensemble(x: Value, forest: Forest) -> dict[str, Any]:
    if x.dtype == FLOAT:
        forest = forest.with_thresholds(for_unrounded_float32)
    nodes = [
        {"treeId": number, "nodeId": position, **_fields(node)}
        for number, tree in enumerate(forest.trees)
        for position, node in enumerate(tree)
    ]
    return {"nodes": nodes, "numPredictionDimensions": len(forest.base), "basePredictionValue": forest.base}


def _fields(node: Branch | Leaf) -> dict[str, Any]:
    if not isinstance(node, Branch):
        entries = [{"evaluationIndex": target, "evaluationValue": value} for target, value in node.items()]
        return {"nodeBehavior": "LeafNode", "evaluationInfo": entries}
    return {
        "nodeBehavior": MODES.index(node.mode),
        "branchFeatureIndex": node.feature,
        "branchFeatureValue": node.threshold,
        "trueChildNodeId": node.if_true,
        "falseChildNodeId": node.if_false,
        "missingValueTracksTrueChild": node.missing_is_true,
    }
