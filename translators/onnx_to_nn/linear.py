import numpy as np

from registry import Array, Unsupported, onnx_to_nn
from translators.builders.coreml.nn import NeuralNetworkBuilder
from translators.ir.graph import Value, is_integer
from translators.ir.packing import multiplied


@onnx_to_nn("Gemm")
def gemm(
    g: NeuralNetworkBuilder,
    a: Value,
    b: Array,
    c: Array | None = None,
    *,
    alpha: float,
    beta: float,
    transA: int,
    transB: int,
) -> Value:
    weights = b if transB else b.T
    outputs, inputs = weights.shape
    if is_integer(a.dtype) or a.rank != 2 or (c is not None and c.ndim == 2 and c.shape[0] != 1):
        raise Unsupported("it is not a dense layer on floats with one bias for each output")
    return g.innerProduct(
        g.transpose(a, axes=[1, 0]) if transA else a,
        inputChannels=inputs,
        outputChannels=outputs,
        weights=multiplied(weights, alpha),
        hasBias=c is not None and beta != 0,
        bias=None if c is None or not beta else np.broadcast_to(c.ravel() * np.float32(beta), outputs),
    )


@onnx_to_nn("MatMul")
def mat_mul(g: NeuralNetworkBuilder, a: Value, b: Value) -> Value:
    if b.const is not None and b.rank == 2:
        rows, columns = b.const.shape
        return g.batchedMatmul(
            a, weightMatrixFirstDimension=rows, weightMatrixSecondDimension=columns, weights=b.const.T
        )
    # A vector becomes a matrix of one row or one column, and the result loses that axis again.
    left = g.unsqueeze(a, [0]) if a.rank == 1 else a
    right = g.unsqueeze(b, [1]) if b.rank == 1 else b
    y = g.batchedMatmul(left, right)
    added = []
    if a.rank == 1:
        added.append(y.rank - 2)
    if b.rank == 1:
        added.append(y.rank - 1)
    return g.squeeze(y, added)
