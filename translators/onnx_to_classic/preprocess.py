from typing import Literal

import numpy as np

from registry import onnx_to_classic
from translators.analysis.schema import ML
from translators.builders.coreml.classic import PipelineBuilder, size_of, vector_fields
from translators.builders.onnx.ml import labels_of
from translators.ir.graph import INT, STRING, Value


@onnx_to_classic(f"{ML}Scaler")
def scaler(g: PipelineBuilder, x: Value, *, offset: list[float], scale: list[float]) -> Value:
    g.row(x)  # refuses more than one sample
    return g.scaled(x, -np.array(offset), np.array(scale))


@onnx_to_classic(f"{ML}Normalizer")
def normalizer(g: PipelineBuilder, x: Value, *, norm: Literal["MAX", "L1", "L2"]) -> Value:
    return g.stage("normalizer", [g.row(x)], g.vector(size_of(x)), normType="LMax" if norm == "MAX" else norm)


@onnx_to_classic(f"{ML}Imputer")
def imputer(g: PipelineBuilder, x: Value, *, imputed_value_floats: list[float], replaced_value_float: float) -> Value:
    row = g.row(x)
    values = {"vector": np.broadcast_to(imputed_value_floats, size_of(x)).tolist()}
    return g.stage(
        "imputer", [row], g.vector(size_of(x)), imputedDoubleArray=values, replaceDoubleValue=replaced_value_float
    )


@onnx_to_classic(f"{ML}OneHotEncoder")
def one_hot_encoder(
    g: PipelineBuilder,
    x: Value,
    *,
    cats_int64s: list[int] | None = None,
    cats_strings: list[str] | None = None,
    zeros: int,
) -> Value:
    categories = labels_of(cats_int64s, cats_strings)
    unknown = "IgnoreUnknown" if zeros else "ErrorOnUnknown"
    fields = vector_fields(categories, "Categories")
    return g.stage("oneHotEncoder", [g.category(x)], g.vector(len(categories)), handleUnknown=unknown, **fields)


@onnx_to_classic(f"{ML}CategoryMapper")
def category_mapper(
    g: PipelineBuilder,
    x: Value,
    *,
    cats_int64s: list[int],
    cats_strings: list[str],
    default_int64: int,
    default_string: str,
) -> Value:
    if x.dtype == STRING:
        table = {"map": dict(zip(cats_strings, cats_int64s, strict=True))}
        return g.stage(
            "categoricalMapping", [g.category(x)], g.scalar(INT), stringToInt64Map=table, int64Value=default_int64
        )
    names = {"map": dict(zip(cats_int64s, cats_strings, strict=True))}
    return g.stage(
        "categoricalMapping", [g.category(x)], g.scalar(STRING), int64ToStringMap=names, strValue=default_string
    )


@onnx_to_classic(f"{ML}DictVectorizer")
def dict_vectorizer(
    g: PipelineBuilder,
    x: Value,
    *,
    int64_vocabulary: list[int] | None = None,
    string_vocabulary: list[str] | None = None,
) -> Value:
    keys = labels_of(int64_vocabulary, string_vocabulary)
    return g.joined([g.sparse_vector(g.feature(x), keys)], [len(keys)])
