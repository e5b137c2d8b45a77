import math
from typing import Literal

import numpy as np

from registry import Array, Invalid, Unsupported, classic_to_onnx
from translators.builders.coreml.nn_weights import Message
from translators.builders.onnx import ml as onnx_ml
from translators.builders.onnx.builder import OnnxBuilder
from translators.classic_to_onnx.fields import either_vector, side_by_side
from translators.ir.graph import FLOAT, INT, STRING, Value, present


@classic_to_onnx("identity")
def identity(_: OnnxBuilder, *inputs: Value) -> list[Value]:
    return list(inputs)


@classic_to_onnx("scaler")
def scaler(g: OnnxBuilder, x: Value, *, shiftValue: list[float], scaleValue: list[float]) -> Value:
    if len({len(shiftValue), len(scaleValue)} - {0, 1}) > 1:
        raise Invalid("its shifts and its scales differ in number")
    shift, scale = np.broadcast_arrays(np.array(shiftValue or [0.0]), np.array(scaleValue or [1.0]))
    if len(scale) > 1:
        onnx_ml.require_width(x, len(scale))
    return onnx_ml.transform(g, "Scaler", side_by_side(g, [x]), FLOAT, offset=-shift, scale=scale)


@classic_to_onnx("normalizer")
def normalizer(g: OnnxBuilder, x: Value, *, normType: Literal["LMax", "L1", "L2"]) -> Value:
    """ONNX-ML's Normalizer is avoided: in onnxruntime it loses the signs when it writes over its input."""
    return onnx_ml.normalized(g, side_by_side(g, [x]), "Max" if normType == "LMax" else normType)


@classic_to_onnx("imputer")
def imputer(
    g: OnnxBuilder,
    x: Value,
    *,
    imputedDoubleValue: float | None,
    imputedInt64Value: int | None,
    imputedStringValue: str | None,
    imputedDoubleArray: Message,
    imputedInt64Array: Message,
    imputedStringDictionary: Message,
    imputedInt64Dictionary: Message,
    replaceDoubleValue: float | None,
    replaceInt64Value: int | None,
    replaceStringValue: str | None,
) -> Value:
    """An imputer that names no value to replace fills in missing values. In a tensor, those are the NaNs."""
    if imputedStringDictionary is not None or imputedInt64Dictionary is not None:
        raise Unsupported(
            "it fills in the missing keys of a dictionary, and ONNX cannot tell a missing key from a zero",
            "remove this stage, and fill in the keys before calling the model",
        )
    if (imputedStringValue is not None) != (x.dtype == STRING) or x.dtype.names:
        raise Invalid("its value is not of its input's type")
    if imputedStringValue is not None:
        if replaceStringValue is None:
            return x
        is_missing = g.Equal(onnx_ml.position_in(g, x, np.array([replaceStringValue], STRING)), 0)
        return g.Where(is_missing, np.array(imputedStringValue, STRING), x)
    if array := imputedDoubleArray or imputedInt64Array:
        values = list(array.vector)
    else:
        values = present([imputedDoubleValue, imputedInt64Value])
    if len(values) != 1:
        onnx_ml.require_width(x, len(values))
    replaced = replaceInt64Value if replaceDoubleValue is None else replaceDoubleValue
    if replaced is None:
        replaced = math.nan
    if imputedInt64Value is not None and x.dtype == INT:
        return x if math.isnan(replaced) else g.Where(g.Equal(x, replaced), imputedInt64Value, x)
    settings = {"imputed_value_floats": np.array(values, float), "replaced_value_float": float(replaced)}
    return onnx_ml.transform(g, "Imputer", g.cast(x, FLOAT), FLOAT, **settings)


@classic_to_onnx("oneHotEncoder", ignore={"outputSparse": "a sparse vector is a dense one in ONNX"})
def one_hot_encoder(
    g: OnnxBuilder,
    x: Value,
    *,
    stringCategories: Message,
    int64Categories: Message,
    handleUnknown: Literal["ErrorOnUnknown", "IgnoreUnknown"],
) -> Value:
    categories = either_vector(stringCategories, int64Categories, "categories")
    if x.dtype != categories.dtype:
        raise Invalid("its categories are not of its input's type")
    name = "cats_strings" if x.dtype == STRING else "cats_int64s"
    zeros = int(handleUnknown == "IgnoreUnknown")
    types = [(FLOAT, (*x.shape, len(categories)))]
    return g.Flatten(onnx_ml.emit(g, "OneHotEncoder", x, types, zeros=zeros, **{name: categories})[0])


@classic_to_onnx("categoricalMapping")
def categorical_mapping(
    g: OnnxBuilder,
    x: Value,
    *,
    stringToInt64Map: Message,
    int64ToStringMap: Message,
    strValue: str | None,
    int64Value: int | None,
) -> Value:
    mapping = {STRING: stringToInt64Map, INT: int64ToStringMap}.get(x.dtype)
    if mapping is None or not mapping.map:
        raise Invalid("it has no map for its input's type")
    keys = sorted(mapping.map)
    values = [mapping.map[key] for key in keys]
    if x.dtype == STRING:
        number = _for_unknown_categories(g, int64Value, -1)
        return onnx_ml.transform(
            g, "CategoryMapper", x, INT, cats_strings=keys, cats_int64s=values, default_int64=number
        )
    text = _for_unknown_categories(g, strValue, "")
    return onnx_ml.transform(g, "CategoryMapper", x, STRING, cats_int64s=keys, cats_strings=values, default_string=text)


def _for_unknown_categories(g: OnnxBuilder, stored: int | str | None, fallback: int | str) -> int | str:
    if stored is not None:
        return stored
    g.warn(f"{g.origin[1]!r} gives {fallback!r} for a category that it does not know, where Core ML raises an error")
    return fallback


@classic_to_onnx("arrayFeatureExtractor")
def array_feature_extractor(g: OnnxBuilder, x: Value, *, extractIndex: list[int]) -> Value:
    if not extractIndex:
        raise Invalid("it has no index")
    onnx_ml.require_width(x, max(extractIndex) + 1, at_least=True)
    return g.Gather(x, extractIndex, axis=1)


@classic_to_onnx("dictVectorizer")
def dict_vectorizer(
    g: OnnxBuilder, x: Value, *, stringToIndex: Message, int64ToIndex: Message, keys: list[Array | None]
) -> Value:
    return _columns(g, x, keys[0], either_vector(stringToIndex, int64ToIndex, "keys"))


@classic_to_onnx("featureVectorizer")
def feature_vectorizer(g: OnnxBuilder, *inputs: Value, inputList: list[Message], keys: list[Array | None]) -> Value:
    """The reader has put the inputs in the list's order."""
    parts = []
    for x, known, column in zip(inputs, keys, inputList, strict=True):
        if known is not None or x.dtype.names:
            x = _columns(g, x, known, np.arange(column.inputDimensions))
        onnx_ml.require_width(x, column.inputDimensions)
        parts.append(g.Reshape(x, [-1, column.inputDimensions]))
    return side_by_side(g, parts)


def _columns(g: OnnxBuilder, dictionary: Value, keys: Array | None, wanted: Array) -> Value:
    """The values of the wanted keys, with zero for each that the dictionary lacks."""
    if keys is None:
        if not dictionary.dtype.names or dictionary.dtype["key"] != wanted.dtype:
            raise Invalid(f"it needs a dictionary whose keys are {'strings' if wanted.dtype == STRING else 'integers'}")
        vocabulary = {"string_vocabulary" if wanted.dtype == STRING else "int64_vocabulary": wanted}
        return onnx_ml.emit(g, "DictVectorizer", dictionary, [(FLOAT, (1, len(wanted)))], **vocabulary)[0]
    if keys.tolist() == wanted.tolist():
        return dictionary
    positions = {key: position for position, key in enumerate(keys.tolist())}
    zero_column = len(keys)
    columns = [positions.get(key, zero_column) for key in wanted.tolist()]
    return g.Gather(g.pad(dictionary, {1: (0, 1)}), columns, axis=1)
