"""ONNX-ML's preprocessing. What no target has a model for becomes tensor operators."""

from typing import Any, Literal

import numpy as np

from registry import Array, Invalid, Unsupported, upgrade
from translators.analysis.schema import ML
from translators.builders.onnx import ml as onnx_ml
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT, STRING, Value, is_integer


@upgrade(f"{ML}Scaler")
def scaler(g: OnnxBuilder, x: Value, *, offset: list[float] | None = None, scale: list[float] | None = None) -> Value:
    offset, scale = offset or [0.0], scale or [1.0]
    if len(offset) > 1 and len(scale) > 1 and len(offset) != len(scale):
        raise Invalid("its offsets and its scales differ in number")
    offsets, scales = np.broadcast_arrays(np.array(offset), np.array(scale))
    if len(scales) > 1:
        onnx_ml.require_width(onnx_ml.rows(g, x), len(scales))
    return onnx_ml.transform(g, "Scaler", x, FLOAT, offset=offsets, scale=scales)


@upgrade(f"{ML}Normalizer")
def normalizer(g: OnnxBuilder, x: Value, *, norm: Literal["MAX", "L1", "L2"]) -> Value:
    y = onnx_ml.transform(g, "Normalizer", onnx_ml.rows(g, x), FLOAT, norm=norm)
    return g.squeeze(y, range(2 - x.rank))


@upgrade(f"{ML}Imputer")
def imputer(
    g: OnnxBuilder,
    x: Value,
    *,
    imputed_value_floats: list[float] | None = None,
    imputed_value_int64s: list[int] | None = None,
    replaced_value_float: float,
    replaced_value_int64: int,
) -> Value:
    values = imputed_value_int64s if is_integer(x.dtype) else imputed_value_floats
    if not values:
        raise Invalid("it has no values of its input's type")
    if len(values) > 1:
        onnx_ml.require_width(onnx_ml.rows(g, x), len(values))
    if is_integer(x.dtype):
        return g.Where(g.Equal(x, replaced_value_int64), values, x)
    return onnx_ml.transform(
        g, "Imputer", x, x.dtype, imputed_value_floats=values, replaced_value_float=replaced_value_float
    )


@upgrade(f"{ML}Binarizer")
def binarizer(g: OnnxBuilder, x: Value, *, threshold: float) -> Value:
    return g.cast(g.Greater(g.cast(x, FLOAT) if is_integer(x.dtype) else x, threshold), x.dtype)


@upgrade(f"{ML}ArrayFeatureExtractor")
def array_feature_extractor(g: OnnxBuilder, x: Value, indices: Value) -> Value:
    y = g.Gather(x, g.Reshape(indices, [-1]), axis=x.rank - 1)
    return g.unsqueeze(y, [0]) if x.rank == 1 else y


@upgrade(f"{ML}FeatureVectorizer")
def feature_vectorizer(g: OnnxBuilder, *inputs: Value, inputdimensions: list[int]) -> Value:
    """Each input is cut or filled with zeros to its stated size."""
    parts = []
    for x, size in zip(inputs, inputdimensions, strict=True):
        row = g.Flatten(g.cast(x, FLOAT), axis=1 if x.rank > 1 else 0)
        parts.append(g.slice(row, 1, 0, size) if row.size(1) >= size else g.pad(row, {1: (0, size - row.size(1))}))
    return g.Concat(*parts, axis=1)


@upgrade(f"{ML}OneHotEncoder")
def one_hot_encoder(
    g: OnnxBuilder, x: Value, *, cats_int64s: list[int] | None = None, cats_strings: list[str] | None = None, zeros: int
) -> Value:
    name, categories = ("cats_strings", cats_strings) if x.dtype == STRING else ("cats_int64s", cats_int64s)
    if not categories:
        raise Invalid("it has no categories of its input's type")
    if x.dtype != STRING:
        x = g.cast(x, INT)
    types = [(FLOAT, (*x.shape, len(categories)))]
    return onnx_ml.emit(g, "OneHotEncoder", x, types, zeros=zeros, **{name: categories})[0]


@upgrade(f"{ML}CategoryMapper")
def category_mapper(
    g: OnnxBuilder,
    x: Value,
    *,
    cats_int64s: list[int],
    cats_strings: list[str],
    default_int64: int,
    default_string: str,
) -> Value:
    integers, strings = np.array(cats_int64s, INT), np.array(cats_strings, STRING)
    if x.dtype == STRING:
        return _look_up(g, x, strings, integers, default_int64)
    return _look_up(g, x, integers, strings, default_string)


@upgrade(f"{ML}LabelEncoder-1")
def first_label_encoder(
    g: OnnxBuilder, x: Value, *, classes_strings: list[str], default_int64: int, default_string: str
) -> Value:
    defaults: dict[str, Any] = {"default_int64": default_int64, "default_string": default_string}
    return category_mapper(
        g, x, cats_int64s=list(range(len(classes_strings))), cats_strings=classes_strings, **defaults
    )


@upgrade(f"{ML}LabelEncoder")
def label_encoder(
    g: OnnxBuilder,
    x: Value,
    *,
    keys_floats: list[float] | None = None,
    keys_int64s: list[int] | None = None,
    keys_strings: list[str] | None = None,
    keys_tensor: Array | None = None,
    values_floats: list[float] | None = None,
    values_int64s: list[int] | None = None,
    values_strings: list[str] | None = None,
    values_tensor: Array | None = None,
    default_float: float,
    default_int64: int,
    default_string: str,
    default_tensor: Array | None = None,
) -> Value:
    keys = _given(keys_tensor, keys_floats, keys_int64s, keys_strings)
    values = _given(values_tensor, values_floats, values_int64s, values_strings)
    default = {"f": default_float, "O": default_string}.get(values.dtype.kind, default_int64)
    return _look_up(g, x, keys, values, default if default_tensor is None else default_tensor.item())


def _given(tensor: Array | None, *lists: list[Any] | None) -> Array:
    """The one attribute that is set, of a tensor and of the lists of floats, integers and strings."""
    arrays = [
        np.array(items, dtype) for items, dtype in zip(lists, ("float32", "int64", "object"), strict=True) if items
    ]
    if tensor is not None:
        arrays.append(tensor.ravel())
    if len(arrays) != 1:
        raise Invalid("it needs one list of keys and one of values")
    return arrays[0]


def _look_up(g: OnnxBuilder, x: Value, keys: Array, values: Array, default: Any) -> Value:
    if len(keys) != len(values) or (x.dtype == STRING) != (keys.dtype == STRING):
        raise Invalid("its keys do not match its values or its input")
    pairs = set(zip(keys.tolist(), values.tolist(), strict=True))
    if len(pairs) > len({key for key, _ in pairs}):
        raise Unsupported("it gives one key two values, and runtimes differ in which they take")
    if (x.dtype, values.dtype) == (STRING, INT):
        return onnx_ml.transform(
            g, "CategoryMapper", x, INT, cats_strings=keys, cats_int64s=values, default_int64=default
        )
    if (x.dtype, values.dtype) == (INT, STRING):
        settings = {"cats_int64s": keys, "cats_strings": values, "default_string": default}
        return onnx_ml.transform(g, "CategoryMapper", x, STRING, **settings)
    return g.Gather(np.array([*values, default], values.dtype), onnx_ml.position_in(g, x, keys))


@upgrade(f"{ML}DictVectorizer")
def dict_vectorizer(
    g: OnnxBuilder, x: Value, *, int64_vocabulary: list[int] | None = None, string_vocabulary: list[str] | None = None
) -> Value:
    has_text_keys = bool(x.dtype.names) and x.dtype["key"] == STRING
    keys = string_vocabulary if has_text_keys else int64_vocabulary
    if not x.dtype.names or not keys:
        raise Invalid("it needs a dictionary, and a vocabulary of the type of its keys")
    if x.dtype["value"] == STRING:
        raise Unsupported("its dictionary holds strings, and Core ML's hold only numbers")
    vocabulary = {"string_vocabulary" if has_text_keys else "int64_vocabulary": keys}
    return onnx_ml.emit(g, "DictVectorizer", x, [(x.dtype["value"], (1, len(keys)))], **vocabulary)[0]


@upgrade(f"{ML}CastMap")
def cast_map(
    g: OnnxBuilder, x: Value, *, cast_to: Literal["TO_FLOAT", "TO_INT64"], map_form: Literal["SPARSE"], max_map: int
) -> Value:
    del map_form  # its annotation refuses the other form
    return g.cast(dict_vectorizer(g, x, int64_vocabulary=list(range(max_map))), FLOAT if cast_to == "TO_FLOAT" else INT)


@upgrade(f"{ML}ZipMap")
def zip_map(
    g: OnnxBuilder,
    x: Value,
    *,
    classlabels_int64s: list[int] | None = None,
    classlabels_strings: list[str] | None = None,
) -> Value:
    labels = onnx_ml.labels_of(classlabels_int64s, classlabels_strings)
    return onnx_ml.zip_map(g, onnx_ml.rows(g, x), labels)
