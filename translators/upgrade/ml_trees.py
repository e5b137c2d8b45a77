"""ONNX-ML's three tree operators, as sums of trees."""

import itertools
import math
from collections.abc import Hashable
from typing import Any, Literal

import numpy as np

from registry import Array, Invalid, Unsupported, upgrade
from translators.analysis.forest import MODES, Branch, Forest, Leaf, onnx_branch, onnx_columns
from translators.analysis.schema import ML
from translators.builders.onnx import ml as onnx_ml
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value

_HIT_RATES = dict.fromkeys(("nodes_hitrates", "nodes_hitrates_as_tensor"), "they only help a runtime to order branches")
_MEMBER = len(MODES)  # TreeEnsemble's number for a test of membership in a set
_ROUNDING = 1e-6  # how far a sum of float32 leaves may be from the true one
# TreeEnsemble numbers its branches and its leaves apart, so a node's key is one of these and its number.
_BRANCH, _LEAF = 0, 1


@upgrade(f"{ML}TreeEnsembleRegressor", ignore=_HIT_RATES | onnx_columns("target"))
def tree_regressor(
    g: OnnxBuilder,
    x: Value,
    *,
    n_targets: int,
    aggregate_function: Literal["AVERAGE", "SUM", "MIN", "MAX"],
    post_transform: str,
) -> Value:
    y = _aggregated(g, onnx_ml.rows(g, x), Forest.of_onnx(g.node, "target", n_targets), aggregate_function)
    return onnx_ml.regression(g, y, post_transform)


@upgrade(f"{ML}TreeEnsembleClassifier", ignore=_HIT_RATES | onnx_columns("class"))
def tree_classifier(
    g: OnnxBuilder,
    x: Value,
    *,
    classlabels_int64s: list[int] | None = None,
    classlabels_strings: list[str] | None = None,
    post_transform: str,
    base_values: list[float] | None = None,
    base_values_as_tensor: Array | None = None,
) -> list[Value]:
    x = onnx_ml.rows(g, x)
    labels = onnx_ml.labels_of(classlabels_int64s, classlabels_strings)
    forest = Forest.of_onnx(g.node, "class", len(labels))
    onnx_ml.require_width(x, forest.feature_count, at_least=True)
    base_count = len(base_values or ()) if base_values_as_tensor is None else base_values_as_tensor.size
    is_positive = all(weight >= 0 for leaf in forest.leaves for weight in leaf.values())
    is_one_score = len(labels) == 2 and base_count < 2 and all(set(leaf) <= {0} for leaf in forest.leaves)
    if len(labels) == 2 and (not is_one_score or (is_positive and post_transform == "LOGISTIC")):
        g.warn(f"{g.origin[1]!r} gives the class with the higher score; for its form of trees, onnxruntime may not")
    # Core ML's classifier gives only probabilities.
    least, most = _range_of_total(forest)
    if is_one_score:  # exporters write the second class's score under the first's number
        if post_transform not in ("NONE", "LOGISTIC"):
            raise Unsupported(f"ONNX does not define post_transform={post_transform!r} for two classes with one score")
        forest = Forest(forest.trees, forest.base[:1])
        is_native = post_transform == "LOGISTIC" or (is_positive and least >= 0 and most <= 1 + _ROUNDING)
    else:
        adds_up = is_positive and min(forest.base) >= 0 and 1 - _ROUNDING <= least <= most <= 1 + _ROUNDING
        is_native = len(labels) > 2 and (post_transform == "SOFTMAX" or (post_transform == "NONE" and adds_up))
    if is_native:
        settings = {**forest.onnx_attributes("class"), "post_transform": post_transform}
        label, probabilities = onnx_ml.classifier(g, "TreeEnsembleClassifier", x, labels, len(labels), **settings)
        return [label, onnx_ml.holding(forest, probabilities)]
    if is_one_score:
        # The first class's score is 1 less the second's where they are probabilities, and else its negative.
        total = 1 if is_positive else 0
        base = [total - forest.base[0], forest.base[0]]
        forest = forest.with_leaves(lambda _, leaf: {0: -leaf.get(0, 0), 1: leaf.get(0, 0)}, base)
    scores = onnx_ml.tree_sums(g, x, forest)
    return [onnx_ml.best_label(g, scores, labels), onnx_ml.post_transformed(g, scores, post_transform)]


def _range_of_total(forest: Forest) -> tuple[float, float]:
    """Bounds for the sum of all the results."""
    totals = [[sum(node.values()) for node in tree if not isinstance(node, Branch)] for tree in forest.trees]
    return sum(forest.base) + sum(map(min, totals)), sum(forest.base) + sum(map(max, totals))


@upgrade(f"{ML}TreeEnsemble", ignore=_HIT_RATES)
def tree_ensemble(
    g: OnnxBuilder,
    x: Value,
    *,
    tree_roots: list[int],
    nodes_featureids: list[int],
    nodes_modes: Array,
    nodes_splits: Array,
    nodes_truenodeids: list[int],
    nodes_trueleafs: list[int],
    nodes_falsenodeids: list[int],
    nodes_falseleafs: list[int],
    nodes_missing_value_tracks_true: list[int] | None = None,
    membership_values: Array | None = None,
    leaf_targetids: list[int],
    leaf_weights: Array,
    n_targets: int,
    aggregate_function: Literal[0, 1, 2, 3],
    post_transform: Literal[0, 1, 2, 3],
) -> Value:
    leaves = enumerate(zip(leaf_targetids, leaf_weights.tolist(), strict=True))
    nodes: dict[Hashable, Branch | Leaf] = {(_LEAF, i): {target: weight} for i, (target, weight) in leaves}
    members = iter([] if membership_values is None else membership_values.tolist())
    columns: list[Any] = [
        nodes_featureids,
        nodes_modes.tolist(),
        nodes_splits.tolist(),
        zip(nodes_trueleafs, nodes_truenodeids, strict=True),
        zip(nodes_falseleafs, nodes_falsenodeids, strict=True),
        nodes_missing_value_tracks_true or [0] * len(nodes_featureids),
    ]
    for i, (feature, mode, split, yes, no, missing) in enumerate(zip(*columns, strict=True)):
        if mode != _MEMBER:
            nodes[_BRANCH, i] = onnx_branch(feature, MODES[mode], split, yes, no, missing)
            continue
        # Each set ends at a NaN. It becomes a chain of tests for equality.
        values = list(itertools.takewhile(lambda value: not math.isnan(value), members))
        if not values:
            raise Invalid("a branch tests for membership of an empty set")
        chain = [(_BRANCH, i), *((_BRANCH, i, position) for position in range(1, len(values))), no]
        for key, value, following in zip(chain, values, chain[1:], strict=False):
            nodes[key] = onnx_branch(feature, "BRANCH_EQ", value, yes, following, missing)
    forest = Forest.of(nodes, [(_BRANCH, root) for root in tree_roots], [0.0] * n_targets)
    y = _aggregated(g, onnx_ml.rows(g, x), forest, ("AVERAGE", "SUM", "MIN", "MAX")[aggregate_function])
    return g.cast(onnx_ml.regression(g, y, ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO")[post_transform]), x.dtype)


def _aggregated(g: OnnxBuilder, x: Value, forest: Forest, function: str) -> Value:
    count = len(forest.trees)
    if function == "AVERAGE":
        forest = forest.with_leaves(lambda _, leaf: {target: v / count for target, v in leaf.items()}, forest.base)
    if function in ("AVERAGE", "SUM"):
        return onnx_ml.tree_sums(g, x, forest)
    return _extreme(g, x, forest, function)


def _extreme(g: OnnxBuilder, x: Value, forest: Forest, function: str) -> Value:
    """The MIN or MAX over the trees, where a tree counts only for the results that its leaf adds to.

    Each tree is given results of its own. A second set of results marks with a 1 those that the leaf added to.
    """
    count, width = len(forest.trees), len(forest.base)
    size = count * width

    def set_apart(tree: int, leaf: Leaf) -> Leaf:
        additions = {}
        for target, weight in leaf.items():
            position = tree * width + target
            additions[position] = weight
            additions[size + position] = 1.0
        return additions

    apart = forest.with_leaves(set_apart, [0.0] * (2 * size))
    results = g.Reshape(onnx_ml.tree_sums(g, x, apart), [-1, 2, count, width])
    values, marks = (g.Gather(results, i, axis=1) for i in (0, 1))
    reduce, neutral = (g.ReduceMin, math.inf) if function == "MIN" else (g.ReduceMax, -math.inf)
    best = reduce(g.Where(g.Greater(marks, 0), values, neutral), [1], keepdims=0)
    return g.Where(g.Greater(g.ReduceMax(marks, [1], keepdims=0), 0), best, 0) + np.array(forest.base, np.float32)
