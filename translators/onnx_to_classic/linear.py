from typing import Literal

import numpy as np

from registry import Array, onnx_to_classic
from translators.analysis.schema import ML
from translators.builders.coreml.classic import PipelineBuilder
from translators.builders.onnx.ml import labels_of
from translators.ir.graph import Value

ONE_VS_REST = "NORMALIZED_LOGISTIC"  # stands for a post_transform of LOGISTIC and the L1 Normalizer after it


@onnx_to_classic(f"{ML}LinearRegressor")
def linear_regressor(g: PipelineBuilder, x: Value, *, coefficients: list[float], intercepts: list[float]) -> Value:
    return g.stage("glmRegressor", [g.row(x)], g.scalar(), weights=[{"value": coefficients}], offset=intercepts)


@onnx_to_classic(f"{ML}LinearClassifier")
def linear_classifier(
    g: PipelineBuilder,
    x: Value,
    *,
    coefficients: list[float],
    intercepts: list[float],
    classlabels_ints: list[int] | None = None,
    classlabels_strings: list[str] | None = None,
    post_transform: Literal["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "NORMALIZED_LOGISTIC"],
) -> list[Value]:
    """Core ML's classifier gives only probabilities. `fit_classifiers` has moved other scores to nodes of their own."""
    labels = labels_of(classlabels_ints, classlabels_strings)
    rows = with_intercepts(coefficients, intercepts)
    if post_transform == "LOGISTIC" and is_mirrored(rows):
        rows = rows[1:]
        encoding = "OneVsRest"
    elif post_transform == ONE_VS_REST:
        encoding = "OneVsRest"
    else:
        rows = rows[1:] - rows[0]
        encoding = "ReferenceClass"
    weights = [{"value": row[:-1]} for row in rows.tolist()]
    return g.classifier(
        "glmClassifier", x, labels, weights=weights, offset=rows[:, -1].tolist(), classEncoding=encoding
    )


def with_intercepts(coefficients: list[float], intercepts: list[float]) -> Array:
    return np.column_stack([np.reshape(coefficients, (len(intercepts), -1)), intercepts])


def is_mirrored(rows: Array) -> bool:
    """Whether there are two classes, and one's score is the negative of the other's."""
    return len(rows) == 2 and np.array_equal(rows[0], -rows[1])
