import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from registry import Invalid, Unsupported, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import BOOL, FLOAT, INT, DType, Value
from translators.mxnet_to_onnx.arguments import MOST_UNROLLED, Ints, bounded, optional_input
from translators.mxnet_to_onnx.numbers import (
    as_number,
    as_real,
    as_type,
    at_least_1d,
    flat,
    flat_without_axis,
    is_real,
    is_true,
    scalar_like,
)

Prepare = Callable[[OnnxBuilder, Value], Value]


def _axes(x: Value, axis: Ints | None) -> list[int]:
    if axis is None or x.rank == 0:
        return list(range(x.rank))
    return sorted(x.axis(each) for each in axis)


def _reduce(g: OnnxBuilder, kind: str, x: Value, axes: Ints, keepdims: bool) -> Value:
    if not is_real(x) and x.dtype.itemsize < 4:  # ONNX sums no narrow integers
        return g.cast(_reduce(g, kind, g.cast(x, INT), axes, keepdims), x.dtype)
    if kind == "Mean" and not is_real(x):  # runtimes round it in different ways
        return _reduce(g, "Sum", x, axes, keepdims) / g.cast(g.count([g.dim(x, axis) for axis in axes]), x.dtype)
    return g.op(f"Reduce{kind}", x, list(axes), keepdims=int(keepdims)) if axes else x


def _without_nan(neutral: int) -> Prepare:
    return lambda g, x: g.Where(g.IsNaN(x), neutral, x) if is_real(x) else x


def _register_classic(name: str, kind: str, prepare: Prepare = as_number) -> None:
    @mxnet_to_onnx(name)
    def classic(g: OnnxBuilder, x: Value, *, axis: Ints = (), keepdims: bool = False, exclude: bool = False) -> Value:
        axes = _axes(x, axis or None)
        if exclude and axis:
            axes = [other for other in range(x.rank) if other not in axes]
        return at_least_1d(g, as_type(g, _reduce(g, kind, prepare(g, x), axes, keepdims), x.dtype))


def _is_widening(x: Value, dtype: DType) -> bool:
    keeps_fractions = dtype.kind == "f" or not is_real(x)
    return keeps_fractions and dtype.itemsize >= x.dtype.itemsize


def _register_numpy(name: str, kind: str) -> None:
    @mxnet_to_onnx(name)
    def numpy(
        g: OnnxBuilder, x: Value, *, axis: Ints | None = None, keepdims: bool = False, dtype: DType | None = None
    ) -> Value:
        data = as_real(g, x) if kind == "Mean" else as_number(g, x)
        if dtype is not None and _is_widening(data, dtype):  # a narrower type applies only to the result
            data = as_type(g, data, dtype)
        y = _reduce(g, kind, data, _axes(x, axis), keepdims)
        return as_type(g, y, x.dtype if kind in ("Max", "Min") else dtype)


def _register_logical(name: str, kind: str) -> None:
    @mxnet_to_onnx(name)
    def logical(g: OnnxBuilder, x: Value, *, axis: Ints | None = None, keepdims: bool = False) -> Value:
        return g.cast(_reduce(g, kind, g.cast(is_true(g, x), FLOAT), _axes(x, axis), keepdims), BOOL)


def _register_arg(name: str, op: str, is_classic: bool) -> None:
    @mxnet_to_onnx(name)
    def arg(g: OnnxBuilder, x: Value, *, axis: int | None = None, keepdims: bool = False) -> Value:
        if axis is None:
            y = g.Reshape(g.op(op, flat(g, as_number(g, x)), axis=0), [1] * x.rank if keepdims else [])
        else:
            y = g.op(op, as_number(g, x), axis=axis, keepdims=int(keepdims))
        return at_least_1d(g, as_type(g, y, x.dtype)) if is_classic else y


for _kind in ("Sum", "Mean", "Prod", "Max", "Min"):
    _register_classic(_kind.lower(), _kind)
    _register_numpy("_npi_mean" if _kind == "Mean" else f"_np_{_kind.lower()}", _kind)
_register_classic("nansum", "Sum", _without_nan(0))
_register_classic("nanprod", "Prod", _without_nan(1))
_register_classic("_square_sum", "Sum", lambda _, x: x * x)
_register_logical("_np_any", "Max")
_register_logical("_np_all", "Min")
for _op in ("ArgMax", "ArgMin"):
    _register_arg(_op.lower(), _op, is_classic=True)
    _register_arg(f"_npi_{_op.lower()}", _op, is_classic=False)


@mxnet_to_onnx("argmax_channel")
def argmax_channel(g: OnnxBuilder, x: Value) -> Value:
    return as_type(g, g.ArgMax(x, axis=1, keepdims=0), x.dtype)


@mxnet_to_onnx("norm")
def norm(
    g: OnnxBuilder,
    x: Value,
    *,
    ord: Literal[1, 2] = 2,
    axis: Ints = (),
    out_dtype: DType | None = None,
    keepdims: bool = False,
) -> Value:
    y = _reduce(g, f"L{ord}", as_real(g, at_least_1d(g, x)), _axes(x, axis or None) or [0], keepdims)
    return at_least_1d(g, as_type(g, y, out_dtype or x.dtype))


@mxnet_to_onnx("_npi_norm")
def numpy_norm(
    g: OnnxBuilder, x: Value, *, ord: float = 2.0, axis: Ints | None = None, keepdims: bool = False, flag: int = -1
) -> Value:
    """`flag` is -2 for all the elements, 1 for Frobenius' norm and 2 for the nuclear one."""
    axes, sizes = _axes(x, axis), g.Abs(as_real(g, x))
    if flag == -2 or (len(axes) == 2 and flag == 1):
        return _reduce(g, "L2", sizes, axes, keepdims)
    if len(axes) != 1:
        raise Unsupported("of the norms of matrices, only Frobenius' needs no singular values")
    if kind := {1: "Sum", 2: "L2", math.inf: "Max", -math.inf: "Min"}.get(ord):
        return _reduce(g, kind, sizes, axes, keepdims)
    if ord == 0:
        return _reduce(g, "Sum", g.Sign(sizes), axes, keepdims)
    total = _reduce(g, "Sum", g.Pow(sizes, scalar_like(g, ord, sizes.dtype)), axes, keepdims)
    return g.Pow(total, scalar_like(g, 1 / ord, sizes.dtype))


def _moments(g: OnnxBuilder, x: Value, axes: Ints, keepdims: bool, ddof: int = 0) -> list[Value]:
    centred = x - _reduce(g, "Mean", x, axes, keepdims=True)
    count = g.cast(g.count([g.dim(x, axis) for axis in axes]) - ddof, x.dtype)
    return [_reduce(g, "Mean", x, axes, keepdims), _reduce(g, "Sum", centred * centred, axes, keepdims) / count]


@mxnet_to_onnx("moments")
def moments(g: OnnxBuilder, x: Value, *, axes: Ints = (), keepdims: bool = False) -> list[Value]:
    return [at_least_1d(g, y) for y in _moments(g, x, _axes(x, axes or None), keepdims)]


def _register_spread(name: str, is_root: bool) -> None:
    @mxnet_to_onnx(name)
    def spread(
        g: OnnxBuilder,
        x: Value,
        *,
        axis: Ints | None = None,
        dtype: DType | None = None,
        ddof: int = 0,
        keepdims: bool = False,
    ) -> Value:
        if not is_real(x):
            raise Unsupported(f"MXNet would compute it in {x.dtype}", "cast its input to float32")
        variance = _moments(g, x, _axes(x, axis), keepdims, ddof)[1]
        return as_type(g, g.Sqrt(variance) if is_root else variance, dtype)


_register_spread("_npi_std", is_root=True)
_register_spread("_npi_var", is_root=False)


@mxnet_to_onnx("_npi_average", ignore={"returned": "only says whether other nodes may read the sum of the weights"})
def average(
    g: OnnxBuilder, x: Value, weights: Value | None = None, *, axis: Ints | None = None, weighted: bool = True
) -> list[Value]:
    axes, x = _axes(x, axis), as_real(g, x)
    weights = as_type(g, optional_input(weights, weighted, "weights") or g.value(1.0), x.dtype)
    if 0 < weights.rank < x.rank:
        if weights.rank != 1 or len(axes) != 1:
            raise Invalid("weights of a lower rank must be a vector, along one axis")
        weights = g.along(weights, axes[0], x.rank)
    total = _reduce(g, "Sum", g.Expand(weights, g.dims(x)), axes, keepdims=False)
    return [_reduce(g, "Sum", x * weights, axes, keepdims=False) / total, total]


@mxnet_to_onnx("_np_cumsum")
def cumsum(g: OnnxBuilder, x: Value, *, axis: int | None = None, dtype: DType | None = None) -> Value:
    x = as_number(g, as_type(g, x, dtype))
    data, axis = flat_without_axis(g, x, axis)
    if not is_real(x) and x.dtype.itemsize < 4:  # ONNX sums no narrow integers
        data = g.cast(data, INT)
    return as_type(g, g.CumSum(data, axis), x.dtype)


@mxnet_to_onnx("_npi_diff")
def diff(g: OnnxBuilder, x: Value, *, n: int = 1, axis: int = -1) -> Value:
    for _ in range(bounded(n, "differences", MOST_UNROLLED)):
        x = g.slice(x, axis, 1) - g.slice(x, axis, 0, -1)
    return x


@mxnet_to_onnx("_npi_ediff1d")
def ediff1d(
    g: OnnxBuilder,
    x: Value,
    *ends: Value,
    to_begin_arr_given: bool = False,
    to_end_arr_given: bool = False,
    to_begin_scalar: float | None = None,
    to_end_scalar: float | None = None,
) -> Value:
    def end(position: int, is_given: bool, scalar: float | None) -> list[Value]:
        if is_given:
            return [ends[position]]
        return [] if scalar is None else [scalar_like(g, scalar, x.dtype)]

    parts = [
        *end(0, to_begin_arr_given, to_begin_scalar),
        diff(g, flat(g, x)),
        *end(-1, to_end_arr_given, to_end_scalar),
    ]
    return g.Concat(*(flat(g, part) for part in parts), axis=0)


@mxnet_to_onnx("softmax_cross_entropy")
def softmax_cross_entropy(g: OnnxBuilder, x: Value, labels: Value) -> Value:
    chosen = g.GatherElements(g.Softmax(x, axis=1), g.Unsqueeze(as_type(g, labels, INT), [1]), axis=1)
    return -g.ReduceSum(g.Log(g.Max(chosen, 1e-8)), [0], keepdims=0)


@mxnet_to_onnx("_contrib_allclose")
def allclose(
    g: OnnxBuilder, a: Value, b: Value, *, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = True
) -> Value:
    a, b = as_real(g, a), as_real(g, b)
    is_close = g.Or(g.Equal(a, b), g.LessOrEqual(g.Abs(a - b), g.Abs(b) * rtol + atol))
    if equal_nan:
        is_close = g.Or(is_close, g.And(g.IsNaN(a), g.IsNaN(b)))
    return g.cast(g.ReduceMin(g.cast(is_close, FLOAT), keepdims=0), np.dtype(np.uint8))
