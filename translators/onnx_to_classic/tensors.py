"""Tensor operators that a classical model can do too. Each returns None for a form that needs a network."""

import numpy as np
from onnx import helper

from registry import onnx_to_classic
from translators.builders.coreml.classic import PipelineBuilder, is_one_sample, size_of
from translators.ir.graph import DOUBLE, FLOAT, INT, STRING, Value
from translators.ir.match import RESHAPES

_SAME_ORDER = "a feature is flat, and the order of its elements stays"


@onnx_to_classic(*RESHAPES, ignore=dict.fromkeys(("allowzero", "axis"), _SAME_ORDER))
def reshape(g: PipelineBuilder, x: Value, _shape: Value | None = None) -> Value:
    return g.feature(x)


@onnx_to_classic("Cast", ignore=dict.fromkeys(("saturate", "round_mode"), "it is for 8-bit floats"))
def cast(g: PipelineBuilder, x: Value, *, to: int) -> Value | None:
    dtype = helper.tensor_dtype_to_np_dtype(to)
    keeps_value = (dtype in (FLOAT, DOUBLE) and x.dtype.kind in "fiu") or (dtype == INT and x.dtype.kind == "i")
    return g.feature(x) if keeps_value else None


@onnx_to_classic("Gather")
def gather(g: PipelineBuilder, x: Value, indices: Value, *, axis: int) -> Value | None:
    if x.const is not None and x.dtype == STRING and x.rank == 1:
        names = {"map": dict(enumerate(x.const.tolist()))}
        return g.stage("categoricalMapping", [g.category(indices)], g.scalar(STRING), int64ToStringMap=names)
    if x.const is not None or indices.const is None or x.size(axis) != size_of(x):
        return None
    if size_of(x) == size_of(indices) == 1:
        return g.feature(x)
    positions = (indices.const.ravel() % size_of(x)).tolist()
    return g.stage("arrayFeatureExtractor", [g.array(x)], g.vector(len(positions)), extractIndex=positions)


@onnx_to_classic("Concat")
def concat(g: PipelineBuilder, *inputs: Value, axis: int) -> Value | None:
    if len(inputs) == 1:
        return g.feature(inputs[0])
    for x in inputs:
        is_one_row = all(size == 1 for size in x.shape[: x.axis(axis)])
        if x.const is not None or not is_one_row:
            return None
    features = [_as_numbers(g, x) for x in inputs]
    if len(set(features)) < len(features):  # a vectorizer cannot read a feature twice
        return None
    return g.joined(features, [size_of(x) for x in inputs])


def _as_numbers(g: PipelineBuilder, x: Value) -> Value:
    """The feature of `x` as a number or an array."""
    feature = g.feature(x)
    is_text_or_dictionary = feature.dtype.kind in "OV"
    return g.array(x) if is_text_or_dictionary else feature


def _register_arithmetic(op: str) -> None:
    @onnx_to_classic(op)
    def by_a_constant(g: PipelineBuilder, a: Value, b: Value) -> Value | None:
        x, constant = (a, b.const) if b.const is not None else (b, a.const)
        if constant is None or x.const is not None or x.dtype not in (FLOAT, DOUBLE) or not is_one_sample(x):
            return None
        is_one_for_each = constant.size == size_of(x) and constant.shape[-1:] == (constant.size,)
        if constant.size != 1 and not is_one_for_each:
            return None
        numbers = constant.astype(np.float64)
        if op == "Div":
            return g.scaled(x, 0.0, 1 / numbers) if x is a and numbers.all() else None
        if op == "Sub":
            return g.scaled(x, -numbers, 1.0 if x is a else -1.0)
        return g.scaled(x, numbers, 1.0) if op == "Add" else g.scaled(x, 0.0, numbers)


for _op in ("Add", "Div", "Mul", "Sub"):
    _register_arithmetic(_op)
