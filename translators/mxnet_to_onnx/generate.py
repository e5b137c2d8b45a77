import math
from collections.abc import Callable

import numpy as np

from registry import Array, Invalid, Unsupported, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT, INT32, DType, Size, Value
from translators.mxnet_to_onnx.arguments import (
    DEVICE,
    Ints,
    bounded,
    require_count,
)
from translators.mxnet_to_onnx.numbers import as_type, scalar_like

_FILL_VALUES = {"_zeros": 0, "_zeros_without_dtype": 0, "_ones": 1}
FILLS = {*_FILL_VALUES, "_full"}


def open_axes(shape: Ints, numpy_shapes: bool) -> list[int]:
    """Those whose size MXNet infers from the nodes that read the tensor."""
    return [axis for axis, size in enumerate(shape) if size < (0 if numpy_shapes else 1)]


def _filled(g: OnnxBuilder, sizes: list[Size], value: float, dtype: DType) -> Value:
    number = np.asarray(scalar_like(g, value, dtype).const)
    return g.ConstantOfShape(sizes, value=number.reshape(1))


@mxnet_to_onnx("_full", ignore=DEVICE)
def full(g: OnnxBuilder, *, value: float, shape: Ints | None = None, dtype: DType = FLOAT, numpy_shapes: bool) -> Value:
    """An open axis gets size 1. The importer expands it where its size is known."""
    if shape is None or not (shape or numpy_shapes):
        raise Unsupported("it has no shape, and leaves MXNet to infer one from the nodes after it", "give it a shape")
    unknown = open_axes(shape, numpy_shapes)
    return _filled(g, [1 if axis in unknown else size for axis, size in enumerate(shape)], value, dtype)


def _register_fill(name: str, value: int) -> None:
    @mxnet_to_onnx(name, ignore=DEVICE)
    def fill(g: OnnxBuilder, *, shape: Ints = (), dtype: DType = FLOAT, numpy_shapes: bool) -> Value:
        return full(g, value=value, shape=shape, dtype=dtype, numpy_shapes=numpy_shapes)


for _name, _value in _FILL_VALUES.items():
    _register_fill(_name, _value)


@mxnet_to_onnx("_npi_full_like", ignore=DEVICE)
def full_like(g: OnnxBuilder, x: Value, *, fill_value: float, dtype: DType | None = None) -> Value:
    return _filled(g, g.dims(x), fill_value, dtype or x.dtype)


_UNREAD_TYPE = {"dtype": "MXNet does not read it, and keeps the input's type"}


@mxnet_to_onnx("zeros_like", ignore=_UNREAD_TYPE)
def zeros_like(g: OnnxBuilder, x: Value) -> Value:
    return full_like(g, x, fill_value=0)


@mxnet_to_onnx("ones_like", ignore=_UNREAD_TYPE)
def ones_like(g: OnnxBuilder, x: Value) -> Value:
    return full_like(g, x, fill_value=1)


def _steps(g: OnnxBuilder, count: Size, start: float, step: float, repeat: int, dtype: DType) -> Value:
    if repeat < 1:
        raise Invalid(f"repeat={repeat} is not positive")
    return as_type(g, g.arange(count) // repeat, dtype) * scalar_like(g, step, dtype) + scalar_like(g, start, dtype)


@mxnet_to_onnx("_arange", ignore=DEVICE)
def arange(
    g: OnnxBuilder,
    *,
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    infer_range: bool = False,
    dtype: DType = FLOAT,
) -> Value:
    if stop is None and infer_range:
        raise Unsupported("infer_range=True leaves MXNet to infer its length from the nodes after it", "give it a stop")
    if stop is None:
        start, stop = 0.0, start
    if not step or not math.isfinite((stop - start) / step):
        raise Invalid(f"the steps of {step} from {start} to {stop} have no end")
    return _steps(g, max(math.ceil((stop - start) / step), 0) * repeat, start, step, repeat, dtype)


@mxnet_to_onnx("_contrib_arange_like", ignore=DEVICE)
def arange_like(
    g: OnnxBuilder, x: Value, *, start: float = 0.0, step: float = 1.0, repeat: int = 1, axis: int | None = None
) -> Value:
    sizes = g.dims(x) if axis is None else [g.dim(x, axis)]
    return g.Reshape(_steps(g, g.count(sizes), start, step, repeat, x.dtype), sizes)


@mxnet_to_onnx("_linspace", ignore=DEVICE)
def linspace(
    g: OnnxBuilder, *, start: float, stop: float, num: int, endpoint: bool = True, dtype: DType = FLOAT
) -> Value:
    return g.constant(np.linspace(start, stop, bounded(num, "elements"), endpoint).astype(dtype))


@mxnet_to_onnx("_npi_logspace", ignore=DEVICE)
def logspace(
    g: OnnxBuilder,
    *,
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: DType = FLOAT,
) -> Value:
    return g.constant(np.logspace(start, stop, bounded(num, "elements"), endpoint, base).astype(dtype))


def _columns_less_rows(g: OnnxBuilder, rows: int, columns: int) -> Value:
    return g.arange(columns) - g.Unsqueeze(g.arange(rows), [1])


@mxnet_to_onnx("_npi_eye", ignore=DEVICE)
def numpy_eye(g: OnnxBuilder, *, N: int, M: int | None = None, k: int = 0, dtype: DType = FLOAT) -> Value:
    return as_type(g, g.Equal(_columns_less_rows(g, N, N if M is None else M), k), dtype)


@mxnet_to_onnx("_eye", ignore=DEVICE)
def eye(g: OnnxBuilder, *, N: int, M: int = 0, k: int = 0, dtype: DType = FLOAT) -> Value:
    return numpy_eye(g, N=N, M=M or N, k=k, dtype=dtype)


@mxnet_to_onnx("_npi_identity", ignore=DEVICE)
def identity(g: OnnxBuilder, *, shape: Ints, dtype: DType = FLOAT) -> Value:
    require_count(2, shape=shape)
    return numpy_eye(g, N=shape[0], M=shape[1], dtype=dtype)


@mxnet_to_onnx("_npi_tri", ignore=DEVICE)
def tri(g: OnnxBuilder, *, N: int, M: int | None = None, k: int = 0, dtype: DType = FLOAT) -> Value:
    return as_type(g, g.LessOrEqual(_columns_less_rows(g, N, N if M is None else M), k), dtype)


@mxnet_to_onnx("_npi_indices", ignore=DEVICE)
def indices(g: OnnxBuilder, *, dimensions: Ints, dtype: DType = INT32) -> Value:
    bounded(math.prod(dimensions) * len(dimensions), "elements")
    return g.constant(np.indices(dimensions, INT).astype(dtype))


def _register_window(name: str, make: Callable[[int], Array]) -> None:
    @mxnet_to_onnx(f"_npi_{name}", ignore=DEVICE)
    def window(g: OnnxBuilder, *, M: int, dtype: DType = FLOAT) -> Value:
        return g.constant(make(bounded(max(M, 0), "elements")).astype(dtype))


for _name in ("blackman", "hamming", "hanning"):
    _register_window(_name, getattr(np, _name))
