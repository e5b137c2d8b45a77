"""Readers of the fields and inputs that several kinds of model have in common."""

from collections.abc import Iterable, Sequence

import numpy as np

from registry import Array, Invalid
from translators.builders.coreml.nn_weights import Message
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT, STRING, Value


def has_entries(field: Message) -> bool:
    return field is not None and len(field.vector) > 0


def either_vector(strings: Message, integers: Message, what: str = "labels") -> Array:
    """The entries of whichever is set, of a pair of fields such as stringClassLabels and int64ClassLabels."""
    if has_entries(strings):
        return np.array(list(strings.vector), STRING)
    if has_entries(integers):
        return np.array(integers.vector, INT)
    raise Invalid(f"it has no {what}")


def matrix(rows: Iterable[Sequence[float]], what: str) -> Array:
    arrays = [np.array(row, np.float64) for row in rows]
    if len({len(row) for row in arrays}) != 1 or not arrays[0].size:
        raise Invalid(f"its {what} are missing, or differ in length")
    return np.stack(arrays)


def side_by_side(g: OnnxBuilder, inputs: Sequence[Value]) -> Value:
    """A predictor reads its inputs as one vector."""
    if not inputs or any(x.dtype.kind not in "fiu" for x in inputs):
        raise Invalid("its inputs must be numbers or arrays")
    return g.Concat(*(g.cast(x, FLOAT) for x in inputs), axis=1)
