"""Diagonals, triangles, determinants and small linear systems."""

import math

import numpy as np

from registry import Invalid, Unsupported, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.mxnet_to_onnx.arguments import bounded
from translators.mxnet_to_onnx.arithmetic import select
from translators.mxnet_to_onnx.linear import swapped
from translators.mxnet_to_onnx.numbers import at_least_1d, flat, scalar_like
from translators.mxnet_to_onnx.shape import moveaxis

_LARGEST_SYSTEM = 32  # elimination is written out, a step for each row


@mxnet_to_onnx("_np_diagonal")
def diagonal(g: OnnxBuilder, x: Value, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    x = moveaxis(g, x, source=[axis1, axis2], destination=[-2, -1])
    *batch, rows, columns = g.dims(x)
    top, left = max(-offset, 0), max(offset, 0)
    steps = g.arange(g.maximum(g.minimum(rows - top, columns - left), 0))
    return g.Gather(g.Reshape(x, [*batch, rows * columns]), (steps + top) * columns + steps + left, axis=x.rank - 2)


@mxnet_to_onnx("_linalg_extractdiag")
def extract_diagonal(g: OnnxBuilder, x: Value, *, offset: int = 0) -> Value:
    return diagonal(g, x, offset=offset, axis1=-2, axis2=-1)


@mxnet_to_onnx("_linalg_makediag")
def make_diagonal(g: OnnxBuilder, x: Value, *, offset: int = 0) -> Value:
    steps = g.arange(g.dim(x, -1) + abs(offset))
    columns = g.Unsqueeze(g.pad(x, {-1: (max(offset, 0), max(-offset, 0))}), [x.rank - 1])
    return select(g, g.Equal(g.Unsqueeze(steps, [1]) + offset, steps), columns, scalar_like(g, 0, x.dtype))


@mxnet_to_onnx("diag", "_np_diag")
def diag(g: OnnxBuilder, x: Value, *, k: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    return make_diagonal(g, x, offset=k) if x.rank == 1 else diagonal(g, x, offset=k, axis1=axis1, axis2=axis2)


@mxnet_to_onnx("_np_diagflat")
def diagflat(g: OnnxBuilder, x: Value, *, k: int = 0) -> Value:
    return make_diagonal(g, flat(g, x), offset=k)


@mxnet_to_onnx("_np_trace")
def trace(g: OnnxBuilder, x: Value, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    return g.ReduceSum(diagonal(g, x, offset=offset, axis1=axis1, axis2=axis2), [-1], keepdims=0)


@mxnet_to_onnx("_linalg_sumlogdiag")
def sumlogdiag(g: OnnxBuilder, x: Value) -> Value:
    return at_least_1d(g, g.ReduceSum(g.Log(extract_diagonal(g, x)), [-1], keepdims=0))


def _triangle(g: OnnxBuilder, x: Value, lower: bool, k: int = 0) -> Value:
    return g.Trilu(x, k or None, upper=int(not lower))


def _register_triangle(name: str, lower: bool) -> None:
    @mxnet_to_onnx(name)
    def triangle(g: OnnxBuilder, x: Value, *, k: int = 0) -> Value:
        return _triangle(g, g.Expand(x, g.dims(x) * 2) if x.rank == 1 else x, lower, k)


_register_triangle("_npi_tril", lower=True)
_register_triangle("_npi_triu", lower=False)


def _triangle_places(size: int, offset: int, lower: bool) -> np.ndarray:
    bounded(size * size, "indices")
    is_lower = lower if offset == 0 else offset < 0
    rows, columns = np.tril_indices(size, offset) if is_lower else np.triu_indices(size, offset)
    return rows * size + columns


@mxnet_to_onnx("_linalg_extracttrian")
def extract_triangle(g: OnnxBuilder, x: Value, *, offset: int = 0, lower: bool = True) -> Value:
    entries = g.Reshape(x, [*g.dims(x)[:-2], x.size(-1) ** 2])
    return g.Gather(entries, _triangle_places(x.size(-1), offset, lower), axis=x.rank - 2)


@mxnet_to_onnx("_linalg_maketrian")
def make_triangle(g: OnnxBuilder, x: Value, *, offset: int = 0, lower: bool = True) -> Value:
    count = x.size(-1)
    side = math.isqrt(2 * count)
    if side * (side + 1) != 2 * count:
        raise Invalid(f"{count} entries do not fill a triangle")
    size = side + abs(offset)
    sources = np.full(bounded(size * size, "indices"), count)
    sources[_triangle_places(size, offset, lower)] = np.arange(count)
    return g.Gather(g.pad(x, {-1: (0, 1)}), sources.reshape(size, size), axis=x.rank - 1)


@mxnet_to_onnx("_linalg_det")
def det(g: OnnxBuilder, x: Value, *, numpy_shapes: bool) -> Value:
    return g.Det(x) if numpy_shapes else at_least_1d(g, g.Det(x))


def _side(x: Value) -> int:
    if x.size(-1) != x.size(-2):
        raise Invalid(f"its matrices {list(x.shape)} are not square")
    if x.size(-1) > _LARGEST_SYSTEM:
        raise Unsupported(f"its matrices are larger than {_LARGEST_SYSTEM} by {_LARGEST_SYSTEM}")
    return x.size(-1)


def _eliminate(g: OnnxBuilder, a: Value, b: Value) -> tuple[Value, list[Value]]:
    """Solves a x = b by Gauss and Jordan's method. Also gives the factors of the determinant, each [..., 1, 1]."""
    size = _side(a)
    rows = g.Unsqueeze(g.arange(size), [1])
    work = g.Concat(a, b, axis=-1)
    factors = []
    for step in range(size):
        # Of the rows that are left, the one with the largest entry in this column changes places with this step's.
        magnitudes = g.Abs(g.slice(work, -1, step, step + 1))
        best = g.ArgMax(g.slice(magnitudes, -2, step), axis=-2) + step
        is_best = g.Equal(rows, best)
        leader = g.ReduceSum(g.Where(is_best, work, 0), [-2])
        pivot = g.slice(leader, -1, step, step + 1)
        work = g.Where(is_best, g.slice(work, -2, step, step + 1), work)
        # It is scaled to a pivot of 1, and clears the column in all other rows.
        leader = leader / g.Where(g.Equal(pivot, 0), 1, pivot)
        work = g.Where(g.Equal(rows, step), leader, work - g.slice(work, -1, step, step + 1) * leader)
        factors.append(g.Where(g.Equal(best, step), pivot, -pivot))
    return g.slice(work, -1, size), factors


@mxnet_to_onnx("_linalg_slogdet")
def slogdet(g: OnnxBuilder, x: Value, *, numpy_shapes: bool) -> list[Value]:
    _, pivots = _eliminate(g, x, g.slice(x, -1, 0, 1))  # any right-hand side will do
    factors = g.Concat(*pivots, axis=-1)
    results = (
        g.ReduceProd(g.Sign(factors), [-2, -1], keepdims=0),
        g.ReduceSum(g.Log(g.Abs(factors)), [-2, -1], keepdims=0),
    )
    return [y if numpy_shapes else at_least_1d(g, y) for y in results]


@mxnet_to_onnx("_npi_solve")
def solve(g: OnnxBuilder, a: Value, b: Value) -> Value:
    if b.rank < a.rank:
        return g.Squeeze(solve(g, a, g.Unsqueeze(b, [b.rank])), [b.rank])
    x, factors = _eliminate(g, a, b)
    return g.Where(g.Equal(g.Min(*map(g.Abs, factors)), 0), math.nan, x)  # MXNet fails on a singular matrix


@mxnet_to_onnx("_linalg_inverse")
def inverse(g: OnnxBuilder, x: Value) -> Value:
    return solve(g, x, g.Expand(np.eye(_side(x), dtype=x.dtype), g.dims(x)))


@mxnet_to_onnx("_linalg_potrf", "_npi_cholesky")
def cholesky(g: OnnxBuilder, x: Value, *, lower: bool = True) -> Value:
    work, columns = swapped(g, x, not lower), []
    for step in range(_side(x)):
        column = g.slice(work, -1, step, step + 1)
        columns.append(column / g.Sqrt(g.slice(column, -2, step, step + 1)))
        work = work - columns[-1] * swapped(g, columns[-1])
    return swapped(g, _triangle(g, g.Concat(*columns, axis=-1), lower=True), not lower)


@mxnet_to_onnx("_linalg_potri")
def potri(g: OnnxBuilder, x: Value, *, lower: bool = True) -> Value:
    factor = inverse(g, swapped(g, _triangle(g, x, lower), not lower))
    return g.MatMul(swapped(g, factor), factor)


def _register_triangular(name: str, solves: bool) -> None:
    @mxnet_to_onnx(name)
    def triangular(
        g: OnnxBuilder,
        a: Value,
        b: Value,
        *,
        transpose: bool = False,
        rightside: bool = False,
        lower: bool = True,
        alpha: float = 1.0,
    ) -> Value:
        # A product from the right is the transpose of one from the left.
        a = swapped(g, _triangle(g, a, lower), transpose != rightside)
        b = swapped(g, b, rightside)
        y = solve(g, a, b) if solves else g.MatMul(a, b)
        return swapped(g, y, rightside) * alpha


_register_triangular("_linalg_trmm", solves=False)
_register_triangular("_linalg_trsm", solves=True)
