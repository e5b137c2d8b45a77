"""ONNX-ML's operators that are plain arithmetic. The others have a counterpart only in a `.mlmodel` file."""

import math
from typing import Literal

from registry import Unsupported, decompose
from translators.analysis.schema import ML, ML_OPSET, attribute_types
from translators.builders.onnx import ml as onnx_ml
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Value
from translators.recipes.classical import linear_scores, one_hot_encoded

_REMEDY = "write a .mlmodel file, or from a Core ML model a .onnx file; only these hold classical models"
_NO_TEXT = "it works on strings or dictionaries, which this target lacks"


def _register_refusal(op: str, reason: str) -> None:
    @decompose(ML + op, ignore=dict.fromkeys(attribute_types(ML + op, ML_OPSET), "the node is refused anyway"))
    def refuse(_: OnnxBuilder, _x: Value) -> Value:
        raise Unsupported(reason, _REMEDY)


for _kind in ("Classifier", "Regressor"):
    _register_refusal(f"TreeEnsemble{_kind}", "this target has no decision trees")
    _register_refusal(f"SVM{_kind}", "this target has no support vector machines")
for _op in ("CategoryMapper", "DictVectorizer", "ZipMap"):
    _register_refusal(_op, _NO_TEXT)


@decompose(f"{ML}Scaler")
def scaler(g: OnnxBuilder, x: Value, *, offset: list[float], scale: list[float]) -> Value:
    return g.Reshape((g.cast(x, FLOAT) - offset) * scale, g.dims(x))


@decompose(f"{ML}Imputer")
def imputer(g: OnnxBuilder, x: Value, *, imputed_value_floats: list[float], replaced_value_float: float) -> Value:
    is_missing = g.IsNaN(x) if math.isnan(replaced_value_float) else g.Equal(x, replaced_value_float)
    return g.Where(is_missing, imputed_value_floats, x)


@decompose(f"{ML}Normalizer")
def normalizer(g: OnnxBuilder, x: Value, *, norm: Literal["MAX", "L1", "L2"]) -> Value:
    return onnx_ml.normalized(g, g.cast(x, FLOAT), "Max" if norm == "MAX" else norm)


@decompose(f"{ML}OneHotEncoder")
def one_hot_encoder(
    g: OnnxBuilder, x: Value, *, cats_int64s: list[int] | None = None, cats_strings: list[str] | None = None, zeros: int
) -> Value:
    if cats_strings:
        raise Unsupported(_NO_TEXT, _REMEDY)
    return one_hot_encoded(g, x, cats_int64s, zeros)


@decompose(f"{ML}LinearRegressor")
def linear_regressor(
    g: OnnxBuilder, x: Value, *, coefficients: list[float], intercepts: list[float], targets: int
) -> Value:
    return linear_scores(g, x, coefficients, intercepts, targets)


@decompose(f"{ML}LinearClassifier")
def linear_classifier(
    g: OnnxBuilder,
    x: Value,
    *,
    coefficients: list[float],
    intercepts: list[float],
    classlabels_ints: list[int] | None = None,
    classlabels_strings: list[str] | None = None,
    post_transform: str,
) -> list[Value]:
    assert g.node is not None
    if classlabels_strings and g.node.outputs[0] is not None:  # a classifier target needs only the scores
        raise Unsupported(_NO_TEXT, _REMEDY)
    scores = linear_scores(g, x, coefficients, intercepts, len(intercepts))
    labels = onnx_ml.labels_of(classlabels_ints, classlabels_strings)
    return [onnx_ml.best_label(g, scores, labels), onnx_ml.post_transformed(g, scores, post_transform)]
