"""The builder of a Core ML pipeline."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from registry import Array, Unsupported
from translators.builders.base import Builder
from translators.ir.graph import DOUBLE, INT, STRING, DType, Node, Value, dictionary_of, present


def size_of(x: Value) -> int:
    return math.prod(x.static_shape)


def is_one_sample(x: Value) -> bool:
    """Whether all the elements of `x` are in one row."""
    return x.rank == 0 or size_of(x) == x.shape[-1]


def vector_fields(values: Array, suffix: str) -> dict[str, Any]:
    """The field of a pair such as stringClassLabels and int64ClassLabels that holds these values."""
    prefix = "string" if values.dtype == STRING else "int64"
    return {prefix + suffix: {"vector": values.tolist()}}


class PipelineBuilder(Builder):
    """`g.stage("scaler", [x], y, scaleValue=[2])` emits that model, with its fields named as in Core ML's schema.

    Translators receive the ONNX graph's values for one sample. The builder knows each one's feature: a double, an
    integer, a string, a flat array of doubles or a dictionary. It adds stages that turn one form into another.
    """

    def __init__(self) -> None:
        super().__init__()
        self.features: dict[Value, Value] = {}
        self.labels: dict[Value, Array] = {}  # the keys of each classifier's dictionary
        self._arrays: dict[Value, Value] = {}

    def stage(self, kind: str, inputs: Sequence[Value], output: Value, **fields: Any) -> Value:
        self.record(Node(kind, list(inputs), [output], fields, self.origin))
        return output

    def classifier(self, kind: str, x: Value, labels: Array, with_chances: bool = True, **fields: Any) -> list[Value]:
        outputs = [self.scalar(labels.dtype)]
        if with_chances:
            outputs.append(self.dictionary(labels))
        fields |= vector_fields(labels, "ClassLabels")
        self.record(Node(kind, [self.row(x)], list(outputs), fields, self.origin))
        return outputs

    def scalar(self, dtype: DType = DOUBLE) -> Value:
        return Value(dtype, ())

    def vector(self, size: int) -> Value:
        return Value(DOUBLE, (size,))

    def dictionary(self, labels: Array) -> Value:
        feature = Value(dictionary_of(labels.dtype), ())
        self.labels[feature] = labels
        return feature

    def feature(self, x: Value) -> Value:
        """The feature that holds `x`. If no stage has written it, it is an array that a network will write."""
        if x.const is not None:
            raise Unsupported("it works on a constant, and a stage of a pipeline takes only inputs")
        return self.features.setdefault(x, self.vector(size_of(x)))

    def array(self, x: Value) -> Value:
        """The feature of `x` as a flat array."""
        feature = self.feature(x)
        if feature.dtype == STRING:
            raise Unsupported("it needs an array of strings, which Core ML lacks")
        if feature.shape:
            return feature
        if feature not in self._arrays:
            source = self.sparse_vector(feature, self.labels[feature]) if feature in self.labels else feature
            self._arrays[feature] = self.joined([source], [size_of(x)])
        return self._arrays[feature]

    def row(self, x: Value) -> Value:
        if not is_one_sample(x):
            raise Unsupported(
                f"Core ML's classical models take one sample at a time, and its input has the shape {list(x.shape)}",
                "export the model with a batch size that is 1 or dynamic",
            )
        return self.array(x)

    def category(self, x: Value) -> Value:
        """The feature of `x` as one integer or one string."""
        if size_of(x) != 1:
            raise Unsupported(
                f"Core ML maps one category at a time, and its input has the shape {list(x.shape)}",
                "export the model with an input for each column",
            )
        if self.feature(x).dtype in (INT, STRING):
            return self.feature(x)
        return self.stage("arrayFeatureExtractor", [self.array(x)], self.scalar(INT), extractIndex=[0])

    def sparse_vector(self, dictionary: Value, keys: Array) -> Value:
        return self.stage(
            "dictVectorizer", [dictionary], Value(dictionary_of(INT), ()), **vector_fields(keys, "ToIndex")
        )

    def joined(self, features: Sequence[Value], sizes: Sequence[int]) -> Value:
        """The features, joined into one array. The writer fills in each column's name from its feature."""
        columns = [{"inputDimensions": size} for size in sizes]
        return self.stage("featureVectorizer", features, self.vector(sum(sizes)), inputList=columns)

    def scaled(self, x: Value, shift: Array | float, scale: Array | float) -> Value:
        fields = {"shiftValue": np.ravel(shift).tolist(), "scaleValue": np.ravel(scale).tolist()}
        return self.stage("scaler", [self.array(x)], self.vector(size_of(x)), **fields)

    def adopt(self, key: Hashable, value: Value) -> Value:
        assert isinstance(key, Value), "this builder takes graphs that the ONNX builder made"
        if value is not key:
            self.features[key] = value
            value.name = value.name or key.name
        return key

    def stand_in(
        self, node: Node[Any], _inputs: Sequence[Value | None], _problem: Unsupported
    ) -> Sequence[Value | None]:
        for key in present(node.outputs):
            self.features[key] = self.scalar(STRING) if key.dtype == STRING else self.vector(1)
        return node.outputs
