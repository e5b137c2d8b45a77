import math
from typing import Literal

import numpy as np

from registry import Invalid, classic_to_onnx
from translators.builders.coreml.nn_weights import Message
from translators.builders.onnx import ml as onnx_ml
from translators.builders.onnx.builder import OnnxBuilder
from translators.classic_to_onnx.fields import either_vector, matrix, side_by_side
from translators.ir.graph import Value


@classic_to_onnx("glmRegressor")
def glm_regressor(
    g: OnnxBuilder,
    *inputs: Value,
    weights: list[Message],
    offset: list[float],
    postEvaluationTransform: Literal["NoTransform", "Logit", "Probit"],
) -> Value:
    scores = _scores(g, side_by_side(g, inputs), weights, offset)
    return scores if postEvaluationTransform == "NoTransform" else _probability(g, scores, postEvaluationTransform)


@classic_to_onnx("glmClassifier")
def glm_classifier(
    g: OnnxBuilder,
    *inputs: Value,
    weights: list[Message],
    offset: list[float],
    postEvaluationTransform: Literal["Logit", "Probit"],
    classEncoding: Literal["ReferenceClass", "OneVsRest"],
    stringClassLabels: Message,
    int64ClassLabels: Message,
) -> list[Value]:
    labels = either_vector(stringClassLabels, int64ClassLabels)
    scores = _scores(g, side_by_side(g, inputs), weights, offset)
    if len(labels) == 2:
        scores = g.Concat(g.Neg(scores), scores, axis=1)
        probabilities = _probability(g, scores, postEvaluationTransform)
    elif postEvaluationTransform == "Probit":
        raise Invalid(f"Probit is for two classes, and it has {len(labels)}")
    elif classEncoding == "ReferenceClass":
        scores = g.pad(scores, {1: (1, 0)})
        probabilities = g.Softmax(scores, axis=1)
    else:  # Each sigmoid is divided by their sum. All may be tiny, so this is the softmax of their logarithms.
        probabilities = g.Softmax(g.Neg(g.Softplus(g.Neg(scores))), axis=1)
    return [onnx_ml.best_label(g, scores, labels), probabilities]


def _scores(g: OnnxBuilder, x: Value, weights: list[Message], offset: list[float]) -> Value:
    return onnx_ml.linear(g, x, matrix((row.value for row in weights), "weights"), np.array(offset))


def _probability(g: OnnxBuilder, scores: Value, link: str) -> Value:
    """Core ML's Probit is the normal distribution function. ONNX's PROBIT is its inverse."""
    return g.Sigmoid(scores) if link == "Logit" else (g.Erf(scores / math.sqrt(2)) + 1) * 0.5
