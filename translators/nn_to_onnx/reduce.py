from typing import Literal

from registry import Invalid, nn_to_onnx
from translators.analysis.schema import REDUCTIONS
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.recipes.blobs import as_blob, as_count

_AXES = {"CHW": [-3, -2, -1], "HW": [-2, -1], "C": [-3], "H": [-2], "W": [-1]}
_MODES = {"AVG": "ReduceMean", "SUMSQUARE": "ReduceSumSquare"}


def _register_reduction(op: str) -> None:
    @nn_to_onnx(op.replace("Reduce", "reduce"))
    def reduction(g: OnnxBuilder, x: Value, *, axes: list[int], keepDims: bool, reduceAll: bool) -> Value:
        chosen = None if reduceAll or not axes else sorted({x.axis(axis) for axis in axes})
        return as_blob(g, g.op(op, x, chosen, keepdims=int(keepDims)))


for _op in sorted(REDUCTIONS):
    _register_reduction(_op)


@nn_to_onnx("reduce")
def reduce(
    g: OnnxBuilder,
    x: Value,
    *,
    mode: Literal["SUM", "AVG", "PROD", "LOGSUM", "SUMSQUARE", "L1", "L2", "MAX", "MIN", "ARGMAX"],
    epsilon: float,
    axis: Literal["CHW", "HW", "C", "H", "W"],
) -> Value:
    axes = _AXES[axis]
    if mode == "ARGMAX":
        if len(axes) > 1:
            raise Invalid(f"ARGMAX works along one axis, not {axis}")
        return as_blob(g, g.ArgMax(x, axis=axes[0]))
    if mode == "LOGSUM":  # a sum of logarithms, unlike reduceLogSum
        return g.ReduceSum(g.Log(x + (epsilon or 1e-6)), axes)
    return g.op(_MODES.get(mode, f"Reduce{mode.title()}"), x, axes)


@nn_to_onnx("argMax")
def arg_max(g: OnnxBuilder, x: Value, *, axis: int, removeDim: bool) -> Value:
    return as_blob(g, g.ArgMax(x, axis=axis, keepdims=int(not removeDim)))


@nn_to_onnx("argMin")
def arg_min(g: OnnxBuilder, x: Value, *, axis: int, removeDim: bool) -> Value:
    return as_blob(g, g.ArgMin(x, axis=axis, keepdims=int(not removeDim)))


@nn_to_onnx("topK")
def top_k(g: OnnxBuilder, x: Value, count: Value | None = None, *, axis: int, K: int, useBottomK: bool) -> list[Value]:
    k = as_count(g, count) if count else K
    values, indices = g.multi("TopK", 2, x, [k], axis=axis, largest=int(not useBottomK))
    return [values, as_blob(g, indices)]


@nn_to_onnx("argSort")
def arg_sort(g: OnnxBuilder, x: Value, *, axis: int, descending: bool) -> Value:
    _, indices = g.multi("TopK", 2, x, [g.dim(x, axis)], axis=axis, largest=int(descending))
    return as_blob(g, indices)


@nn_to_onnx("cumSum")
def cum_sum(
    g: OnnxBuilder, x: Value, along: Value | None = None, *, axis: int, excludeFinalSum: bool, reverse: bool
) -> Value:
    return g.CumSum(x, as_count(g, along) if along else axis, exclusive=int(excludeFinalSum), reverse=int(reverse))
