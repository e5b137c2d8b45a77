import numpy as np

from registry import Unsupported, onnx_to_mxnet
from translators.builders.mxnet import MxnetBuilder
from translators.builders.mxnet_limits import DOUBLE
from translators.graph import Value, is_integer, present


def _dense(g: MxnetBuilder, x: Value, weights: Value, count: int, bias: Value | None = None) -> Value:
    """`weights` has a row for each of the `count` outputs."""
    rows = g.unsqueeze(x, [0] * (x.rank == 1))
    y = g.FullyConnected(*present([rows, weights, bias]), num_hidden=count, flatten=False, no_bias=bias is None)
    return g.squeeze(y, [0] * (x.rank == 1), 2)


@onnx_to_mxnet("Gemm")
def gemm(
    g: MxnetBuilder, a: Value, b: Value, c: Value | None = None, *, alpha: float, beta: float, transA: int, transB: int
) -> Value:
    if b.const is None or is_integer(a.dtype) or transA or alpha != 1 or b.rank != 2:
        raise Unsupported("it is not a dense layer with constant float weights")
    weights, bias = b.const if transB else b.const.T, None
    if c is not None and beta:
        if c.const is None or beta != 1 or c.const.shape[:-1] not in ((), (1,)):
            raise Unsupported("it does not add one constant bias to each output")
        bias = g.weight(np.broadcast_to(c.const.ravel(), len(weights)), c.name)
    return _dense(g, a, g.weight(weights, b.name), len(weights), bias)


@onnx_to_mxnet("MatMul")
def mat_mul(g: MxnetBuilder, a: Value, b: Value) -> Value:
    if b.const is not None and b.rank == 2 and not is_integer(a.dtype):
        return _dense(g, a, g.weight(b.const.T, b.name), b.size(1))
    # MXNet multiplies only floats.
    left, right = (g.cast(x, DOUBLE) if is_integer(x.dtype) else x for x in (a, b))
    if b.rank <= 2:
        return g.dot(left, right)
    if a.shape[:-2] == b.shape[:-2]:
        return g.batch_dot(left, right)
    y = g.op("_npi_matmul", g.unsqueeze(left, [0] * (a.rank == 1)), right)
    return g.squeeze(y, [b.rank - 2] * (a.rank == 1), b.rank)


@onnx_to_mxnet("Det")
def det(g: MxnetBuilder, x: Value) -> Value:
    if x.size(-1) <= 4:
        raise Unsupported("small matrices are expanded by minors, which every build of MXNet runs")
    return g.op("_linalg_det", x)
