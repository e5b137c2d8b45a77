"""Operators that make a tensor: fills, ranges and random numbers."""

from collections.abc import Sequence
from typing import Any

from onnx import helper

from registry import Array, onnx_to_mxnet
from translators.builders.mxnet.builder import MxnetBuilder
from translators.builders.mxnet.limits import check_constant, working_type
from translators.builders.mxnet.sizes import Extent, arange, count_up_to, extents, full
from translators.ir.dims import Symbol
from translators.ir.graph import DOUBLE, INT32, DType, Value, is_integer
from translators.onnx_to_mxnet.numbers import known_number

_NOT_SEEDED = {"seed": "MXNet is seeded as a whole, which the warning says"}


@onnx_to_mxnet("ConstantOfShape")
def constant_of_shape(g: MxnetBuilder, shape: Value, *, value: Array | None = None) -> Value:
    if value is None:
        return full(g, extents(g, shape), 0)
    check_constant(value)
    dtype = working_type(value.dtype)
    return full(g, extents(g, shape), value.astype(dtype).item(), dtype)


@onnx_to_mxnet("Range", ignore={"stash_type": "MXNet computes in float32 at least as precisely"})
def range_(g: MxnetBuilder, start: Value, limit: Value, delta: Value) -> Value:
    (count,) = g.result_shape
    first, last, step = map(known_number, (start, limit, delta))
    if isinstance(first, int) and isinstance(step, int) and isinstance(last, Symbol) and first >= 0 and step > 0:
        whole = arange(g, last)
        return whole if (first, step) == (0, 1) else g.slice(whole, begin=[first], end=[None], step=[step])
    if isinstance(count, int):
        steps = arange(g, count)
    else:
        low, high, stride = (g.cast(x, DOUBLE) if is_integer(x.dtype) else x for x in (start, limit, delta))
        steps = count_up_to(g, g.ceil(g.broadcast_div(g.broadcast_sub(high, low), stride)))
    return g.broadcast_add(g.broadcast_mul(g.cast(steps, g.type_of(start)), delta), start)


def _warn_of_randomness(g: MxnetBuilder) -> None:
    g.warn(
        f"node {g.origin[1]!r} draws random numbers: from the same distribution as in ONNX, but not the same ones, "
        "and seeded by mx.random.seed"
    )


def _drawn(g: MxnetBuilder, kind: str, sizes: Sequence[Extent], dtype: int | DType, **parameters: Any) -> Value:
    _warn_of_randomness(g)
    dtype = working_type(helper.tensor_dtype_to_np_dtype(dtype) if isinstance(dtype, int) else dtype)
    return g.op(f"_random_{kind}_like", full(g, sizes, 0, dtype), **parameters)


@onnx_to_mxnet("RandomNormal", ignore=_NOT_SEEDED)
def random_normal(g: MxnetBuilder, *, shape: list[int], mean: float, scale: float, dtype: int) -> Value:
    return _drawn(g, "normal", shape, dtype, loc=mean, scale=abs(scale))


@onnx_to_mxnet("RandomNormalLike", ignore=_NOT_SEEDED)
def random_normal_like(g: MxnetBuilder, x: Value, *, mean: float, scale: float, dtype: int | None = None) -> Value:
    return _drawn(g, "normal", x.shape, dtype or x.dtype, loc=mean, scale=abs(scale))


@onnx_to_mxnet("RandomUniform", ignore=_NOT_SEEDED)
def random_uniform(g: MxnetBuilder, *, shape: list[int], low: float, high: float, dtype: int) -> Value:
    return _drawn(g, "uniform", shape, dtype, low=min(low, high), high=max(low, high))


@onnx_to_mxnet("RandomUniformLike", ignore=_NOT_SEEDED)
def random_uniform_like(g: MxnetBuilder, x: Value, *, low: float, high: float, dtype: int | None = None) -> Value:
    return _drawn(g, "uniform", x.shape, dtype or x.dtype, low=min(low, high), high=max(low, high))


@onnx_to_mxnet("Multinomial", ignore={**_NOT_SEEDED, "dtype": "the result is cast to it"})
def multinomial(g: MxnetBuilder, x: Value, *, sample_size: int) -> Value:
    _warn_of_randomness(g)
    return g.op("_sample_multinomial", g.softmax(x, axis=1), shape=[sample_size], dtype=INT32)
