"""ONNX-ML's operators for the ONNX builder. ONNX infers the types of few of them, so each is stated here.

A built graph holds only forms that every runtime reads alike. Predictors take rows: a tensor of [samples, features].
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from registry import Array, Invalid, Unsupported
from translators.analysis.schema import ML, ML_OPSET, attribute_defaults
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dims import Shape
from translators.ir.graph import FLOAT, INT, STRING, DType, Node, Value, dictionary_of

if TYPE_CHECKING:
    from translators.analysis.forest import Forest


def emit(
    g: OnnxBuilder, op: str, x: Value, types: Sequence[tuple[DType, Shape | None]], **attributes: Any
) -> list[Value]:
    outputs = [g.variable(*found) for found in types]
    plain = {name: v.ravel().tolist() if isinstance(v, np.ndarray) else v for name, v in attributes.items()}
    node = g.attach(ML + op, [x], outputs, {name: v for name, v in plain.items() if v is not None and v != []})
    node.defaults = attribute_defaults(ML + op, ML_OPSET)
    return outputs


def transform(g: OnnxBuilder, op: str, x: Value, dtype: DType, **attributes: Any) -> Value:
    """An operator that keeps its input's shape."""
    return emit(g, op, x, [(dtype, x.known_shape)], **attributes)[0]


def regressor(g: OnnxBuilder, op: str, x: Value, width: int, **attributes: Any) -> Value:
    return emit(g, op, x, [(FLOAT, (x.shape[0], width))], **attributes)[0]


def classifier(g: OnnxBuilder, op: str, x: Value, labels: Array, width: int, **attributes: Any) -> list[Value]:
    """The label and the scores."""
    if labels.dtype == STRING:
        attributes["classlabels_strings"] = labels
    elif op == "TreeEnsembleClassifier":
        attributes["classlabels_int64s"] = labels
    else:
        attributes["classlabels_ints"] = labels
    return emit(g, op, x, [(labels.dtype, x.shape[:1]), (FLOAT, (x.shape[0], width))], **attributes)


def labels_of(integers: Sequence[int] | None, strings: Sequence[str] | None) -> Array:
    if bool(integers) == bool(strings):
        raise Invalid("it needs one list of labels")
    return np.array(integers, INT) if integers else np.array(strings, STRING)


def class_labels(node: Node[Value]) -> Array:
    """The labels of a classifier or of a ZipMap."""
    integers = node.attributes.get("classlabels_ints") or node.attributes.get("classlabels_int64s")
    return labels_of(integers, node.attributes.get("classlabels_strings"))


def rows(g: OnnxBuilder, x: Value) -> Value:
    """`x` as [samples, features]. A vector is one sample."""
    if x.rank not in (1, 2):
        raise Unsupported(f"its input has rank {x.rank}, and runtimes agree only on ranks 1 and 2")
    return g.unsqueeze(x, range(2 - x.rank))


def post_transformed(g: OnnxBuilder, scores: Value, kind: str) -> Value:
    if kind == "SOFTMAX_ZERO":  # a score of zero stays zero
        return g.Softmax(g.Where(g.Greater(g.Abs(scores), 1e-7), scores, -math.inf), axis=1)
    if kind == "SOFTMAX":
        return g.Softmax(scores, axis=1)
    if kind == "LOGISTIC":
        return g.Sigmoid(scores)
    if kind == "NONE":
        return scores
    raise Unsupported(f"attribute post_transform={kind!r} is not supported")


def normalized(g: OnnxBuilder, x: Value, norm: str) -> Value:
    """Each row divided by its norm, unless that is zero. `norm` is "Max", "Sum", "L1" or "L2"."""
    size = g.op(f"Reduce{norm}", x, [1])
    return x / g.Where(g.Greater(g.Abs(size), 0), size, 1)


def regression(g: OnnxBuilder, scores: Value, post_transform: str) -> Value:
    if scores.shape[1] == 1 and post_transform != "NONE":
        raise Unsupported(
            f"ONNX applies post_transform={post_transform!r} to a single target, and onnxruntime does not",
            "set it to NONE, and add the function as an operator of its own if it is meant",
        )
    return post_transformed(g, scores, post_transform)


def require_width(x: Value, count: int, at_least: bool = False) -> None:
    width = x.shape[x.axis(-1)]
    if not isinstance(width, int):
        return
    fits = width >= count if at_least else width == count
    if not fits:
        raise Invalid(f"it reads {count} features, and is given {width}")


def linear(g: OnnxBuilder, x: Value, weights: Array, offsets: Array) -> Value:
    """`weights` has a row for each result."""
    require_width(x, weights.shape[1])
    if len(offsets) != len(weights):
        raise Invalid(f"it has {len(weights)} rows of weights and {len(offsets)} offsets")
    return regressor(
        g, "LinearRegressor", x, len(weights), coefficients=weights, intercepts=offsets, targets=len(weights)
    )


def tree_sums(g: OnnxBuilder, x: Value, forest: "Forest") -> Value:
    require_width(x, forest.feature_count, at_least=True)
    width = len(forest.base)
    y = regressor(g, "TreeEnsembleRegressor", x, width, n_targets=width, **forest.onnx_attributes("target"))
    return holding(forest, y)


def holding(forest: "Forest", y: Value) -> Value:
    """Spares a target from reading the forest again from the attributes of the node that makes `y`."""
    assert y.producer is not None
    y.producer.parsed = forest.without_not_equal()
    return y


def kernel_sum(g: OnnxBuilder, x: Value, vectors: Array, coefficients: Array, offset: float, **kernel: Any) -> Value:
    require_width(x, vectors.shape[1])
    if coefficients.shape != vectors.shape[:1]:
        raise Invalid(f"it has {len(vectors)} support vectors and {coefficients.size} coefficients")
    settings = {"support_vectors": vectors, "coefficients": coefficients, "rho": [offset], "n_supports": len(vectors)}
    return regressor(g, "SVMRegressor", x, 1, **settings, **kernel)


def position_in(g: OnnxBuilder, x: Value, keys: Array) -> Value:
    """Where each element of `x` is in `keys`, or `len(keys)` if it is not among them."""
    if x.dtype == STRING:
        positions = np.arange(len(keys))
        return transform(g, "CategoryMapper", x, INT, cats_strings=keys, cats_int64s=positions, default_int64=len(keys))
    matches = g.Equal(g.unsqueeze(x, [x.rank]), keys.astype(x.dtype))
    if keys.dtype.kind == "f" and np.isnan(keys).any():
        matches = g.Or(matches, g.And(g.IsNaN(g.unsqueeze(x, [x.rank])), np.isnan(keys)))
    # The last column stands for no match, and wins only if there is none.
    return g.ArgMax(g.pad(g.cast(matches, FLOAT), {-1: (0, 1)}, 0.5), axis=x.rank, keepdims=0)


def best_label(g: OnnxBuilder, scores: Value, labels: Array) -> Value:
    if isinstance(scores.shape[1], int) and scores.shape[1] != len(labels):
        raise Invalid(f"it has {len(labels)} labels and {scores.shape[1]} scores")
    return g.Gather(labels, g.ArgMax(scores, axis=1, keepdims=0))


def zip_map(g: OnnxBuilder, scores: Value, labels: Array) -> Value:
    require_width(scores, len(labels))
    if labels.dtype.kind in "OU":
        key, name = STRING, "classlabels_strings"
    else:
        key, name = INT, "classlabels_int64s"
    return emit(g, "ZipMap", scores, [(dictionary_of(key), scores.shape[:1])], **{name: labels})[0]
