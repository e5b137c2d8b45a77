from typing import Literal

from registry import mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, DType, Value
from translators.mxnet_to_onnx.numbers import as_type, flat_without_axis


def _ranked(g: OnnxBuilder, x: Value, axis: int | None, is_ascend: bool, count: int = 0) -> list[Value]:
    """The first `count` values in that order, and their indices. A count of 0 means all."""
    x, axis = flat_without_axis(g, x, axis)
    return g.multi("TopK", 2, x, [count if count > 0 else g.dim(x, axis)], axis=axis, largest=int(not is_ascend))


@mxnet_to_onnx("topk")
def topk(
    g: OnnxBuilder,
    x: Value,
    *,
    axis: int | None = -1,
    k: int = 1,
    ret_typ: Literal["indices", "value", "both", "mask"] = "indices",
    is_ascend: bool = False,
    dtype: DType = FLOAT,
) -> list[Value]:
    values, indices = _ranked(g, x, axis, is_ascend, k)
    if ret_typ == "mask":
        data, axis = flat_without_axis(g, x, axis)
        blank = g.full(g.dims(data), 0, x.dtype)
        marked = g.ScatterElements(blank, indices, g.full(g.dims(indices), 1, x.dtype), axis=axis)
        return [g.Reshape(marked, g.dims(x))]
    return [as_type(g, indices, dtype)] if ret_typ == "indices" else [values, as_type(g, indices, dtype)]


@mxnet_to_onnx("sort")
def sort(g: OnnxBuilder, x: Value, *, axis: int | None = -1, is_ascend: bool = True) -> Value:
    return _ranked(g, x, axis, is_ascend)[0]


@mxnet_to_onnx("argsort")
def argsort(g: OnnxBuilder, x: Value, *, axis: int | None = -1, is_ascend: bool = True, dtype: DType = FLOAT) -> Value:
    return as_type(g, _ranked(g, x, axis, is_ascend)[1], dtype)
