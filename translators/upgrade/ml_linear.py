"""ONNX-ML's linear models and support vector machines."""

import itertools
from typing import Any, Literal

import numpy as np

from registry import Array, Invalid, Unsupported, upgrade
from translators.analysis.schema import ML
from translators.builders.onnx import ml as onnx_ml
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Value

Kernel = Literal["LINEAR", "POLY", "RBF", "SIGMOID"]


@upgrade(f"{ML}LinearRegressor")
def linear_regressor(
    g: OnnxBuilder,
    x: Value,
    *,
    coefficients: list[float],
    intercepts: list[float] | None = None,
    targets: int,
    post_transform: str,
) -> Value:
    weights = _in_rows(coefficients, targets, "coefficients")
    offsets = np.array(intercepts or [0.0] * targets)
    return onnx_ml.regression(g, onnx_ml.linear(g, onnx_ml.rows(g, x), weights, offsets), post_transform)


@upgrade(f"{ML}LinearClassifier", ignore={"multi_class": "it only tells how the model was trained"})
def linear_classifier(
    g: OnnxBuilder,
    x: Value,
    *,
    coefficients: list[float],
    intercepts: list[float] | None = None,
    classlabels_ints: list[int] | None = None,
    classlabels_strings: list[str] | None = None,
    post_transform: Literal["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"],
) -> list[Value]:
    x = onnx_ml.rows(g, x)
    labels = onnx_ml.labels_of(classlabels_ints, classlabels_strings)
    score_count = len(intercepts) if intercepts else len(coefficients) // max(x.size(1), 1)
    weights = _in_rows(coefficients, score_count, "coefficients")
    offsets = np.array(intercepts or [0.0] * len(weights))
    onnx_ml.require_width(x, weights.shape[1])
    is_one_score = len(weights) == 1
    if is_one_score:
        weights, offsets = np.concatenate([-weights, weights]), np.concatenate([-offsets, offsets])
    if len(weights) != len(labels):
        raise Invalid(f"it has {len(labels)} labels and {len(weights)} rows of coefficients")
    settings = {"coefficients": weights, "intercepts": offsets, "post_transform": post_transform}
    label, scores = onnx_ml.classifier(g, "LinearClassifier", x, labels, len(labels), **settings)
    if is_one_score and post_transform != "LOGISTIC":  # ONNX does not define this; it is what onnxruntime gives
        score = onnx_ml.linear(g, x, weights[1:], offsets[1:])
        scores = g.Concat(1 - score, score, axis=1)
    return [label, scores]


@upgrade(f"{ML}SVMRegressor")
def svm_regressor(
    g: OnnxBuilder,
    x: Value,
    *,
    coefficients: list[float],
    rho: list[float],
    support_vectors: list[float] | None = None,
    n_supports: int,
    kernel_type: Kernel,
    kernel_params: list[float] | None = None,
    one_class: int,
    post_transform: str,
) -> Value:
    x = onnx_ml.rows(g, x)
    if not rho:
        raise Invalid("attribute 'rho' is empty")
    if n_supports:
        vectors = _in_rows(support_vectors or [], n_supports, "support_vectors")
        kernel = _kernel(kernel_type, kernel_params)
        y = onnx_ml.kernel_sum(g, x, vectors, np.array(coefficients), rho[0], **kernel)
    else:
        y = onnx_ml.linear(g, x, np.array([coefficients]), np.array(rho[:1]))
    if one_class:  # 1 for a sample of the class, and -1 for an outlier
        y = g.cast(g.Greater(y, 0), FLOAT) * 2 - 1
    return onnx_ml.regression(g, y, post_transform)


@upgrade(f"{ML}SVMClassifier")
def svm_classifier(
    g: OnnxBuilder,
    x: Value,
    *,
    coefficients: list[float],
    rho: list[float],
    support_vectors: list[float] | None = None,
    vectors_per_class: list[int] | None = None,
    kernel_type: Kernel,
    kernel_params: list[float] | None = None,
    prob_a: list[float] | None = None,
    prob_b: list[float] | None = None,
    classlabels_ints: list[int] | None = None,
    classlabels_strings: list[str] | None = None,
    post_transform: str,
) -> list[Value]:
    """The label is won by votes, even where another class is likelier. So it is computed apart from the scores."""
    x = onnx_ml.rows(g, x)
    labels = onnx_ml.labels_of(classlabels_ints, classlabels_strings)
    if not support_vectors or not vectors_per_class:
        raise Unsupported("ONNX does not define its result without support vectors", "export it as a LinearClassifier")
    count = len(labels)
    kernel = _kernel(kernel_type, kernel_params)
    pairs = list(itertools.combinations(range(count), 2))
    fits_pairs = len(rho) == len(pairs) and all(len(given) == len(pairs) for given in (prob_a, prob_b) if given)
    if len(vectors_per_class) != count or not fits_pairs:
        raise Invalid(f"its support vectors, rho and probabilities do not fit {count} classes")
    vectors = _in_rows(support_vectors, sum(vectors_per_class), "support_vectors")
    alphas = _in_rows(coefficients, count - 1, "coefficients")
    if alphas.shape[1] != len(vectors):
        raise Invalid(f"it has {len(vectors)} support vectors, and coefficients for {alphas.shape[1]}")
    owners = np.repeat(range(count), vectors_per_class)  # the class of each support vector
    onnx_ml.require_width(x, vectors.shape[1])
    settings = {"support_vectors": vectors, "vectors_per_class": vectors_per_class, "coefficients": alphas, "rho": rho}

    def margin(pair: int) -> Value:
        first, second = pairs[pair]
        used = (owners == first) | (owners == second)
        weights: Array = np.where(owners == first, alphas[second - 1], alphas[first])
        return onnx_ml.kernel_sum(g, x, vectors[used], weights[used], rho[pair], **kernel)

    label = onnx_ml.classifier(g, "SVMClassifier", x, labels, max(len(pairs), 2), **settings, **kernel)[0]
    if prob_a and prob_b and count == 2:
        first = _coupled(g, g.Sigmoid(margin(0) * -prob_a[0] - prob_b[0]))
        scores = g.Concat(first, 1 - first, axis=1)
    elif prob_a and prob_b:
        kernel |= {"prob_a": prob_a, "prob_b": prob_b}
        scores = onnx_ml.classifier(g, "SVMClassifier", x, labels, count, **settings, **kernel)[1]
    elif count > 2:
        scores = g.Concat(*map(margin, range(len(pairs))), axis=1)
    elif post_transform in ("NONE", "LOGISTIC"):
        score = margin(0)
        scores = g.Concat(-score, score, axis=1)
    else:
        raise Unsupported(f"ONNX does not define post_transform={post_transform!r} for the one score of two classes")
    return [label, onnx_ml.post_transformed(g, scores, post_transform)]


def _in_rows(numbers: list[float], count: int, attribute: str) -> Array:
    if count < 1 or not numbers or len(numbers) % count:
        raise Invalid(f"its {len(numbers)} {attribute} do not make {count} rows of one length")
    return np.reshape(numbers, (count, -1))


def _kernel(kind: str, parameters: list[float] | None) -> dict[str, Any]:
    gamma, constant, degree = parameters or [0.0] * 3
    return {"kernel_type": kind, "kernel_params": [gamma, constant, degree]}


def _coupled(g: OnnxBuilder, chance: Value) -> Value:
    """Pairwise coupling (Wu, Lin and Weng, 2004) for two classes, where it ends within two rounds.

    Its limit is `chance` itself, which Core ML gives. ONNX's runtimes stop as far as 0.005 from that.
    """
    a = g.Clip(chance, 1e-7, 1 - 1e-7)
    b = 1 - a
    p = g.value([0.5])
    for _ in range(2):
        gap = p - a
        error = g.Max(g.Abs(gap * (b - gap)), g.Abs(gap * (a + gap)))
        moved = 1 - (1 - p) / (1 + gap / b * ((gap - b) / b))
        gap = moved - a
        p = g.Where(g.Less(error, 0.0025), p, moved / (1 + gap / a * ((gap + a) / a)))
    return p
