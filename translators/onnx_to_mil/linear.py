import numpy as np

from registry import Array, Unsupported, onnx_to_mil
from translators.builders.coreml.mil import MilBuilder
from translators.ir.graph import Value, is_integer
from translators.ir.match import made_by
from translators.ir.packing import multiplied

_LARGEST_LINEAR_RANK = 3


def _linear(g: MilBuilder, x: Value, weight: Array, bias: Array | None) -> Value:
    """`weight` is [out, in]."""
    is_stored_as_in_out = x.rank > 1 and g.holds(weight.T) and not g.holds(weight)
    if is_stored_as_in_out or x.rank > _LARGEST_LINEAR_RANK:
        stored = weight.T if is_stored_as_in_out else weight
        y = g.matmul(x=x, y=stored, transpose_x=False, transpose_y=not is_stored_as_in_out)
        return y if bias is None else g.add(x=y, y=bias)
    return g.linear(x=x, weight=weight, bias=np.zeros(len(weight), np.float32) if bias is None else bias)


@onnx_to_mil("Gemm")
def gemm(g: MilBuilder, a: Value, b: Array, c: Array | None = None, *, alpha: float, beta: float, transB: int) -> Value:
    weight = b if transB else b.T
    if is_integer(a.dtype) or (c is not None and c.ndim and c.size != c.shape[-1]):
        raise Unsupported("it is not a dense layer on floats with one bias for each output")
    bias = None if c is None or not beta else np.broadcast_to(c.ravel() * np.float32(beta), len(weight))
    return _linear(g, a, multiplied(weight, alpha), bias)


@onnx_to_mil("MatMul")
def mat_mul(g: MilBuilder, a: Value, b: Value) -> Value:
    if b.const is not None and b.rank == 2 and not is_integer(b.dtype):
        return _linear(g, a, b.const.T, None)
    x, swap_x = _before_swap(a)
    y, swap_y = _before_swap(b)
    # A 1-D operand is reported to give wrong results. It becomes a matrix, and the result loses that axis again.
    if a.rank == 1:
        x = g.unsqueeze(x, [0])
    if b.rank == 1:
        y = g.unsqueeze(y, [1])
    z = g.matmul(x=x, y=y, transpose_x=swap_x, transpose_y=swap_y)
    added = []
    if a.rank == 1:
        added.append(z.rank - 2)
    if b.rank == 1:
        added.append(z.rank - 1)
    return g.squeeze(z, added)


def _before_swap(x: Value) -> tuple[Value, bool]:
    """The operand to give `matmul`, and whether to transpose it. That saves a Transpose of the last two axes."""
    node = made_by(x, "Transpose")
    swap = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    if node and node.attributes.get("perm") == swap and (source := node.inputs[0]):
        return source, True
    return x, False


@onnx_to_mil("ScaledDotProductAttention")
def attention(g: MilBuilder, query: Value, key: Value, value: Value, mask: Value | None = None) -> Value:
    """Not an ONNX operator: the fusion pass makes it."""
    return g.scaled_dot_product_attention(query=query, key=key, value=value, attn_mask=mask)
