import numpy as np

from registry import Unsupported, onnx_to_mxnet
from translators.builders.mxnet.builder import MxnetBuilder
from translators.ir.dims import Shape
from translators.ir.graph import DOUBLE, INT, Value, is_integer, present
from translators.onnx_to_mxnet.numbers import wrapped


def _dense(g: MxnetBuilder, x: Value, weights: Value, count: int, bias: Value | None = None) -> Value:
    """`weights` has a row for each of the `count` outputs."""
    rows = g.unsqueeze(x, [0]) if x.rank == 1 else x
    y = g.FullyConnected(*present([rows, weights, bias]), num_hidden=count, flatten=False, no_bias=bias is None)
    return g.squeeze(y, [0], 2) if x.rank == 1 else y


@onnx_to_mxnet("Gemm")
def gemm(
    g: MxnetBuilder, a: Value, b: Value, c: Value | None = None, *, alpha: float, beta: float, transA: int, transB: int
) -> Value:
    if is_integer(a.dtype) and a.rank == b.rank == 2:
        product = g.dot(g.cast(a, DOUBLE), g.cast(b, DOUBLE), transpose_a=bool(transA), transpose_b=bool(transB))
        y = g.scalar_op("mul", product, alpha)
        return g.cast(y if c is None else g.broadcast_add(y, g.scalar_op("mul", g.cast(c, DOUBLE), beta)), INT)
    if b.const is None or is_integer(a.dtype) or transA or alpha != 1 or b.rank != 2:
        raise Unsupported("it is not a dense layer with constant float weights")
    weights = b.const if transB else b.const.T
    bias = None
    if c is not None and beta:
        if c.const is None or beta != 1 or c.const.shape[:-1] not in ((), (1,)):
            raise Unsupported("it does not add one constant bias to each output")
        bias = g.weight(np.broadcast_to(c.const.ravel(), len(weights)), c.name)
    return _dense(g, a, g.weight(weights, b.name), len(weights), bias)


@onnx_to_mxnet("MatMul")
def mat_mul(g: MxnetBuilder, a: Value, b: Value) -> Value:
    if b.const is not None and b.rank == 2 and not is_integer(a.dtype):
        return _dense(g, a, g.weight(b.const.T, b.name), b.size(1))
    if is_integer(a.dtype):  # MXNet multiplies only floats
        y = _product(g, g.cast(a, DOUBLE), g.cast(b, DOUBLE), a.shape, b.shape)
        return wrapped(g, g.cast(y, INT), a.dtype)
    return _product(g, a, b, a.shape, b.shape)


def _product(g: MxnetBuilder, a: Value, b: Value, left: Shape, right: Shape) -> Value:
    if len(right) <= 2:
        return g.dot(a, b)
    if left[:-2] == right[:-2]:
        return g.batch_dot(a, b)
    if len(left) > 1:
        return g.op("_npi_matmul", a, b)
    return g.squeeze(g.op("_npi_matmul", g.unsqueeze(a, [0]), b), [len(right) - 2], len(right))


@onnx_to_mxnet("Det")
def det(g: MxnetBuilder, x: Value) -> Value:
    if x.size(-1) <= 4:
        raise Unsupported("small matrices are expanded by minors, which every build of MXNet runs")
    return g.op("_linalg_det", x)
